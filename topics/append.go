package topics

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// AppendTimeout is how long the broker has to confirm an event. Razorpay gives
// up after 5 s, and an answer must reach it before that.
const AppendTimeout = 3 * time.Second

// Append returns nil once the events are durably in the events topic. After an
// error some may still get there, and their bodies may still be in use.
func (c *Cluster) Append(ctx context.Context, events ...Event) error {
	acks := make(chan error, len(events))
	promise := func(r *kgo.Record, err error) { c.events.acknowledged(r, err, acks) }
	for i := range events {
		c.events.client.Produce(ctx, events[i].record(c.Events), promise)
	}
	for range events {
		select {
		case err := <-acks:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// appender produces to the events topic. On the embedded broker it also has
// each group of acknowledged records confirmed, with one call for all of them.
type appender struct {
	client   *kgo.Client
	embedded Embedded

	mu         sync.Mutex
	waiting    []chan<- error
	ends       map[int32]int64
	confirming sync.WaitGroup
	busy       bool
}

func newAppender(c *Cluster) (*appender, error) {
	// Without idempotence a write can be abandoned at its deadline. A retry may
	// then store a delivery twice, which its ID makes harmless.
	client, err := c.NewClient(kgo.DisableIdempotentWrite(), kgo.RecordDeliveryTimeout(AppendTimeout),
		kgo.ProduceRequestTimeout(AppendTimeout), kgo.MaxBufferedBytes(64<<20),
		kgo.ProducerBatchMaxBytes(2<<20)) // a body of 1 MiB fits; a reader unpacks little to get at one event
	return &appender{client: client, embedded: c.Config.Embedded, ends: map[int32]int64{}}, err
}

func (a *appender) acknowledged(r *kgo.Record, err error, ack chan<- error) {
	if err != nil || a.embedded == nil {
		ack <- err
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting, a.ends[r.Partition] = append(a.waiting, ack), r.Offset+1
	if !a.busy {
		a.busy = true
		a.confirming.Go(a.confirm)
	}
}

func (a *appender) confirm() {
	for {
		a.mu.Lock()
		waiting, ends := a.waiting, a.ends
		if a.busy = len(waiting) > 0; !a.busy {
			a.mu.Unlock()
			return
		}
		a.waiting, a.ends = nil, map[int32]int64{}
		a.mu.Unlock()

		var err error
		for partition, end := range ends {
			if err == nil {
				err = a.embedded.Confirm(partition, end)
			}
		}
		for _, ack := range waiting {
			ack <- err
		}
	}
}

func (a *appender) close() {
	a.client.Close()
	a.confirming.Wait()
}
