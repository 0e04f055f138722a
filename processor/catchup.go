package processor

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"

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
	// maxCatchingUp bounds the batches in memory, however many cores there are.
	maxCatchingUp = 8
)

// catchUp commits rounds of batches until the session is no longer far behind,
// or ctx ends. The first is made for any backlog: it is over before goka's
// callbacks would have begun.
func (s *session) catchUp(ctx context.Context) error {
	for little := int64(0); ; little = farBehind {
		if made, err := s.rounds(ctx, little); !made || err != nil {
			return err
		}
	}
}

// rounds starts a batch of each partition in turn while more than a little is
// unread, and waits for them. Their messages can leave more than that again.
func (s *session) rounds(ctx context.Context, little int64) (made bool, err error) {
	batches, ctx := errgroup.WithContext(ctx)
	batches.SetLimit(min(runtime.GOMAXPROCS(0), maxCatchingUp))
	for ; ctx.Err() == nil && s.ctx.Err() == nil; made, little = true, farBehind {
		var unread int64
		if unread, err = s.unread(); err != nil || unread <= little {
			break
		}
		for _, id := range slices.Sorted(maps.Keys(s.partitions)) {
			p := s.partitions[id]
			p.skimming.Lock()
			batches.Go(func() error { return p.catchUp(ctx) })
		}
	}
	return made, errors.Join(err, batches.Wait())
}

// unread counts the records that the session's partitions have yet to read.
func (s *session) unread() (n int64, err error) {
	for input, topic := range s.topics() {
		ends, err := s.cluster.Ends(s.ctx, topic)
		if err != nil {
			return 0, err
		}
		for id, p := range s.partitions {
			p.mu.Lock()
			n += max(ends[id]-p.next[input], 0)
			p.mu.Unlock()
		}
	}
	return n, nil
}

// catchUp commits all that the broker has for the partition, or as much as fits.
// It unlocks p.skimming, so that the next batch is read while this one is written.
func (p *partition) catchUp(ctx context.Context) error {
	err := p.skim(ctx)
	p.writing.Lock()
	defer p.writing.Unlock()
	q := p.take(true)
	p.skimming.Unlock()
	if err == nil {
		err = p.commit(q)
	}
	if err != nil {
		p.abort(err) // before the next batch can commit offsets past this one
	}
	return err
}

// skim fills the queue. If ctx ends, it leaves it with what it has.
func (p *partition) skim(ctx context.Context) error {
	// Links come first: an event that finds its link is written once.
	for _, input := range []int{loopInput, eventsInput} {
		if p.full() {
			break
		}
		topic := p.topics()[input]
		ends, err := p.cluster.Ends(ctx, topic)
		if err == nil {
			err = p.cluster.Skim(ctx, topic, p.id, p.next[input], ends[p.id], func(r *kgo.Record) bool {
				if input == loopInput {
					p.joinMessage(text(r.Key), r.Value, r.Offset)
				} else {
					p.joinEvent(text(r.Key), r.Value, r.Offset, func(name string) []byte { return topics.Header(r, name) })
				}
				return !p.full() && p.ctx.Err() == nil
			})
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}
