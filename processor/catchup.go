package processor

import (
	"context"
	"runtime"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"pledger/topics"
)

// A generation that begins far behind, as after an offset reset, works that off
// before goka's callbacks start. Those feed all partitions at once, so that each
// batch spans a small part of a gift's life and its row is written many times.
// Here a few partitions at a time have that memory to themselves.

const (
	// catchUpBytes bounds the records of one partition's batch.
	catchUpBytes = 32 << 20
	// maxCatchingUp bounds the partitions at work, however many cores there are.
	maxCatchingUp = 8
)

// catchUp commits a batch of each partition in turn, until the session is no
// longer far behind or ctx ends. The messages of one round are input of the next.
func (s *session) catchUp(ctx context.Context) error {
	// The first round is made for any backlog: it is done before goka would begin.
	for little := int64(0); ctx.Err() == nil; little = farBehind {
		var ends [inputs]topics.Offsets
		var behind int64
		for input, topic := range s.topics() {
			var err error
			if ends[input], err = s.cluster.Ends(s.ctx, topic); err != nil {
				return err
			}
			for id, p := range s.partitions {
				behind += max(ends[input][id]-p.next[input], 0)
			}
		}
		if behind <= little {
			break
		}
		round, ctx := errgroup.WithContext(ctx)
		round.SetLimit(min(runtime.GOMAXPROCS(0), maxCatchingUp))
		for _, p := range s.partitions {
			round.Go(func() error { return p.catchUp(ctx) })
		}
		if err := round.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// catchUp commits all that the broker has for the partition, or as much as fits.
func (p *partition) catchUp(ctx context.Context) error {
	p.limit = catchUpBytes
	// Links come first: an event that finds its link is written once.
	for _, input := range []int{loopInput, eventsInput} {
		topic := p.topics()[input]
		ends, err := p.cluster.Ends(ctx, topic)
		if err == nil && !p.full() {
			err = p.cluster.Skim(ctx, topic, p.id, p.next[input], ends[p.id], func(r *kgo.Record) bool {
				if input == loopInput {
					p.joinMessage(text(r.Key), r.Value, r.Offset)
				} else {
					p.joinEvent(text(r.Key), r.Value, r.Offset, func(name string) []byte { return topics.Header(r, name) })
				}
				return !p.full()
			})
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return p.commit()
}
