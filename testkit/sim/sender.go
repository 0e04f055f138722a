package sim

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Sender POSTs deliveries as a provider does.
type Sender struct {
	URL         string        // the ingest port's origin, such as http://127.0.0.1:8080
	PayPalURL   string        // [Server.PayPalURL], if there are PayPal events
	Connections int           // default 16; with 1, deliveries arrive strictly in order
	Patience    time.Duration // how long one delivery is retried; default a minute

	// OnAck, if set, is called from any goroutine after each 200.
	OnAck func(d Delivery, took time.Duration)
}

// Receipt says what came of a Send.
type Receipt struct {
	Acked   []Delivery // answered with 200
	Retries int        // after a 503 or a broken connection
}

// Send delivers all, retrying after a 503 or a broken connection. It stops at
// any other answer but 200. The receipt is valid even with an error.
func (s Sender) Send(ctx context.Context, deliveries []Delivery) (Receipt, error) {
	connections := cmp.Or(s.Connections, 16)
	transport := &http.Transport{MaxIdleConnsPerHost: connections, DisableCompression: true, WriteBufferSize: 16 << 10}
	defer transport.CloseIdleConnections()

	var next, retries atomic.Int64
	acked := make([]bool, len(deliveries))
	group, ctx := errgroup.WithContext(ctx)
	for range min(connections, len(deliveries)) {
		group.Go(func() error {
			var body []byte
			for i := next.Add(1) - 1; i < int64(len(deliveries)); i = next.Add(1) - 1 {
				body = deliveries[i].Append(body[:0])
				retried, err := s.deliver(ctx, transport, deliveries[i], body)
				retries.Add(retried)
				if err != nil {
					return fmt.Errorf("delivering %s %s: %w", deliveries[i].Type(), deliveries[i].ID(), err)
				}
				if acked[i] = true; retried > 0 {
					body = nil // a failed request may still be reading it
				}
			}
			return nil
		})
	}
	err := group.Wait()

	receipt := Receipt{Acked: deliveries, Retries: int(retries.Load())}
	if err != nil {
		receipt.Acked = nil
		for i, ok := range acked {
			if ok {
				receipt.Acked = append(receipt.Acked, deliveries[i])
			}
		}
	}
	return receipt, err
}

func (s Sender) deliver(ctx context.Context, via http.RoundTripper, d Delivery, body []byte) (retries int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(s.Patience, time.Minute))
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+d.Path(), bytes.NewReader(body))
		if err != nil {
			return retries, err
		}
		d.Sign(req.Header, body, s.PayPalURL)
		start := time.Now()
		resp, err := via.RoundTrip(req)
		if err == nil {
			answer, _ := io.ReadAll(resp.Body)
			resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				if s.OnAck != nil {
					s.OnAck(d, time.Since(start))
				}
				return retries, nil
			}
			if err = fmt.Errorf("%s: %s", resp.Status, answer); resp.StatusCode != http.StatusServiceUnavailable {
				return retries, err
			}
		}
		select {
		case <-ctx.Done():
			return retries, fmt.Errorf("%w, after: %w", ctx.Err(), err)
		case <-time.After(pause):
			retries++
		}
	}
}
