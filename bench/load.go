package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// retryPause is how long a connection rests after a 503.
const retryPause = 100 * time.Millisecond

// prepare returns a POST as it goes on the wire.
func prepare(path string, header http.Header, body []byte) []byte {
	var head bytes.Buffer
	fmt.Fprintf(&head, "POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n", path, len(body))
	_ = header.Write(&head) // a Buffer takes every write
	return bytes.Join([][]byte{head.Bytes(), body}, []byte("\r\n"))
}

// sender is one keep-alive connection. It leaves net/http out, whose client
// would take more of the shared cores than an empty handler does.
type sender struct {
	addr    string
	conn    net.Conn
	replies *bufio.Reader
	answers
}

// deliver sends a request until it gets a 200, as a provider would. Any answer
// but 200 and 503 is an error, and so is none.
func (s *sender) deliver(ctx context.Context, request []byte) error {
	for ctx.Err() == nil {
		began := time.Now()
		status, body, err := s.exchange(request)
		s.slowest = max(s.slowest, time.Since(began))
		switch {
		case err != nil:
			return err
		case status == http.StatusOK:
			return nil
		case status != http.StatusServiceUnavailable:
			return fmt.Errorf("a delivery was answered with %d %s", status, body)
		}
		s.refusals++
		time.Sleep(retryPause)
	}
	return ctx.Err()
}

// exchange returns the reply's status, and its body until the next call.
func (s *sender) exchange(request []byte) (status int, body []byte, err error) {
	if s.conn == nil {
		if s.conn, err = net.Dial("tcp", s.addr); err != nil {
			return 0, nil, err
		}
		s.replies = bufio.NewReader(s.conn)
		if err := s.conn.SetDeadline(time.Now().Add(patience)); err != nil {
			return 0, nil, err
		}
	}
	if _, err := s.conn.Write(request); err != nil {
		return 0, nil, err
	}
	status, body, closing, err := readReply(s.replies)
	if closing {
		s.close()
	}
	return status, body, err
}

func (s *sender) close() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}

// readReply reads a short reply that states its length, as every contender's do.
func readReply(r *bufio.Reader) (status int, body []byte, closing bool, err error) {
	length := -1
	for {
		line, err := r.ReadSlice('\n')
		if err != nil {
			return 0, nil, true, fmt.Errorf("reading a reply: %w", err)
		}
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			break
		}
		if rest, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 ")); ok && len(rest) >= 3 {
			status, _ = strconv.Atoi(string(rest[:3]))
		} else if rest, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, _ = strconv.Atoi(string(rest))
		} else if string(line) == "Connection: close" {
			closing = true
		}
	}
	if length < 0 {
		return 0, nil, true, errors.New("a reply has no Content-Length")
	}
	if body, err = r.Peek(length); err == nil {
		_, err = r.Discard(length)
	}
	return status, body, closing, err
}

// answers is how a server answered a load.
type answers struct {
	// accepted holds each delivery's time to its 200, retries included.
	accepted []time.Duration
	// refusals counts the 503s.
	refusals int
	// slowest is the longest wait for one answer, be it 200 or 503.
	slowest time.Duration
}

func (a *answers) add(more answers) {
	a.accepted = append(a.accepted, more.accepted...)
	a.refusals += more.refusals
	a.slowest = max(a.slowest, more.slowest)
}

// send delivers the requests in their order over the given number of
// connections. It calls accepted after each 200, from that connection.
func send(ctx context.Context, addr string, connections int, requests [][]byte, accepted func(i int, sent time.Time)) (answers, error) {
	result := answers{accepted: make([]time.Duration, len(requests))}
	senders := make([]sender, connections)
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for n := range senders {
		s := &senders[n]
		s.addr = addr
		group.Go(func() error {
			defer s.close()
			for {
				i := int(taken.Add(1)) - 1
				if i >= len(requests) {
					return nil
				}
				sent := time.Now()
				if err := s.deliver(ctx, requests[i]); err != nil {
					return err
				}
				result.accepted[i] = time.Since(sent)
				accepted(i, sent)
			}
		})
	}
	err := group.Wait()
	for _, s := range senders {
		result.add(s.answers)
	}
	return result, err
}

// get returns the body of a 200.
func get(ctx context.Context, addr, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s %s", path, reply.Status, tail(body))
	}
	return body, err
}
