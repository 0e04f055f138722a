package embedded

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A session carries one client's requests to whichever engine is running, one
// at a time, as Kafka does.
type session struct {
	broker *Broker
	engine *engine // the one that link leads to
	link   net.Conn
}

func (b *Broker) relay(client net.Conn, maxProduce int) {
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { client.Close() })
	s := &session{broker: b}
	defer s.unlink()

	for {
		req, err := readRequest(client, maxProduce)
		if err != nil {
			if errors.Is(err, errBadFrame) {
				b.current().warn("closed a connection to --kafka-addr", "error", err)
			}
			return
		}
		resp, err := s.serve(req)
		req.release()
		if err == nil && resp != nil {
			_, err = client.Write(resp.bytes)
			resp.release()
		}
		if err != nil {
			return
		}
	}
}

// serve returns the response to req, if it gets one. An error drops the
// connection, which every client takes as "outcome unknown".
func (s *session) serve(req *frame) (*frame, error) {
	b := s.broker
	b.awaitRecovery()
	switch req.key() {
	case kmsg.Fetch, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.ShareFetch:
		return s.await(req)
	case kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs:
		b.mu.Lock()
		defer b.mu.Unlock()
		return s.changeTopics(req)
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	if err := s.connect(); err != nil {
		return nil, err
	}
	switch req.key() {
	case kmsg.Produce:
		return s.produce(req)
	case kmsg.OffsetCommit, kmsg.OffsetDelete, kmsg.DeleteGroups:
		return s.changeOffsets(req)
	case kmsg.DescribeTopicPartitions:
		return s.describePartitions(req)
	case kmsg.ListGroups:
		return s.listGroups(req)
	case kmsg.ListOffsets:
		resp, err := s.exchange(req)
		return resp, errors.Join(err, s.engine.waitForDisk())
	}
	return s.exchange(req)
}

// connect links the session to the running engine. The caller holds the Broker's lock.
func (s *session) connect() (err error) {
	e := s.broker.engine
	if err := errors.Join(s.broker.ctx.Err(), e.failure()); err != nil {
		return err
	}
	if s.engine != e || s.link == nil {
		s.unlink()
		s.engine = e
		s.link, err = e.listener.dial()
	}
	return err
}

func (s *session) unlink() {
	if s.link != nil {
		s.link.Close()
		s.link = nil
	}
}

func (s *session) exchange(req *frame) (*frame, error) {
	if _, err := s.link.Write(req.bytes); err != nil {
		return nil, err
	}
	return readResponse(s.link)
}

// await serves a request that kfake may hold for long. It must not keep a
// restart waiting, so it runs without the lock and is sent again after one.
func (s *session) await(req *frame) (*frame, error) {
	for ; ; s.broker.awaitRecovery() {
		s.broker.mu.RLock()
		err := s.connect()
		s.broker.mu.RUnlock()
		if err != nil {
			return nil, err
		}
		resp, err := s.exchange(req)
		if err == nil {
			// kfake shows a record as soon as it is written. A reader that acted
			// on it before the sync would be ahead of the log after a power cut.
			if s.engine.waitForDisk() == nil {
				return resp, nil
			}
		} else if s.broker.current() == s.engine && s.engine.failure() == nil {
			return nil, err
		}
	}
}

func (s *session) changeTopics(req *frame) (*frame, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	e := s.engine
	resp, err := s.exchange(req)
	if why := e.lostTopics.Swap(nil); why != nil && !e.createsNothing(req) {
		e.fail(errors.New(*why)) // or records would be acknowledged for a topic that a crash forgets
	} else if err := e.refreshTopics(); err != nil {
		e.fail(err)
	}
	return resp, errors.Join(err, e.failure())
}

// createsNothing reports a request to create only topics that exist, which
// must get its answer on a full disk too.
func (e *engine) createsNothing(req *frame) bool {
	var create kmsg.CreateTopicsRequest
	if req.key() != kmsg.CreateTopics {
		return false
	}
	_, err := req.decodeRequest(&create)
	return err == nil && !slices.ContainsFunc(create.Topics, func(t kmsg.CreateTopicsRequestTopic) bool { return e.byName[t.Topic] == nil })
}

// changeOffsets answers only once the change is on disk: an offset reset that
// a crash undid would leave a rebuild half done.
func (s *session) changeOffsets(req *frame) (*frame, error) {
	lost := s.engine.lostCommits.Load()
	resp, err := s.exchange(req)
	if err != nil {
		return nil, err
	}
	if s.engine.lostCommits.Load() != lost {
		return nil, errors.New("consumer offsets could not be written")
	}
	return resp, s.engine.syncOffsets()
}
