package topics

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// AppendTimeout is how long the broker has to confirm an event. Razorpay gives
// up after 5 s, and an answer must reach it before that.
const AppendTimeout = 3 * time.Second

// appendLinger lets deliveries that arrive together share one write and sync.
const appendLinger = time.Millisecond

// Append returns nil once the events are durably in the events topic. After an
// error some may still get there, and their bodies may still be in use.
func (c *Cluster) Append(ctx context.Context, events ...Event) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 10*AppendTimeout)
		defer cancel()
	}
	acks := make(chan error, len(events))
	promise := func(_ *kgo.Record, err error) { acks <- err }
	for i := range events {
		c.appender.Produce(ctx, events[i].record(c.Events), promise)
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

func (c *Cluster) newAppender() (*kgo.Client, error) {
	// Without idempotence a write can be abandoned at its deadline. A retry may
	// then store a delivery twice, which its ID makes harmless. The deadline is
	// the context's: franz-go's own counts from a record's timestamp, and would
	// refuse every imported event.
	return c.NewClient(kgo.DisableIdempotentWrite(),
		kgo.ProducerLinger(appendLinger), kgo.ProduceRequestTimeout(AppendTimeout), kgo.MaxBufferedBytes(64<<20),
		kgo.ProducerBatchMaxBytes(2<<20)) // a body of 1 MiB fits; a reader unpacks little to get at one event
}
