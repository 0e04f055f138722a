package processor

import (
	"context"
	"errors"
	"sync"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
)

// member stands between goka and its consumer group, to start and end a
// session with each generation of the group.
type member struct {
	*Processor
	sarama.ConsumerGroup
	goka    sarama.ConsumerGroupHandler
	fail    context.CancelCauseFunc // ends the run
	session *session
}

// session is one generation's hold on some partitions.
type session struct {
	*Processor
	// ctx ends when the session may write no more. It outlives a request to
	// stop, so that the last batches get written.
	ctx        context.Context
	abort      context.CancelCauseFunc // also ends the run
	end        func()
	lease      *lease
	writer     *kgo.Client
	partitions map[int32]*partition
	table      uint32 // epoch of the changelog
	loop       uint32 // epoch of the loop topic

	finish     chan struct{}
	committing sync.WaitGroup
}

// Consume rejoins at once after a rebalance, where goka would wait 5 s.
func (m *member) Consume(ctx context.Context, inputs []string, handler sarama.ConsumerGroupHandler) (err error) {
	m.goka = handler
	for err == nil && ctx.Err() == nil {
		err = m.ConsumerGroup.Consume(ctx, inputs, m)
	}
	m.fail(err)
	return err
}

// Setup implements sarama.ConsumerGroupHandler.
func (m *member) Setup(group sarama.ConsumerGroupSession) error {
	c := m.cluster
	if err := m.goka.Setup(group); err != nil || group.Context().Err() != nil {
		return err
	}
	committed, err := c.Committed(group.Context())
	if err != nil {
		return err
	}
	ends := map[string]topics.Offsets{}
	for topic := range committed {
		if ends[topic], err = c.Ends(group.Context(), topic); err != nil {
			return err
		}
	}
	s := &session{Processor: m.Processor, partitions: map[int32]*partition{}, finish: make(chan struct{}), table: c.Epoch(c.Table), loop: c.Epoch(c.Loop)}
	ctx, abort := context.WithCancelCause(context.Background())
	s.ctx, s.abort = ctx, func(err error) { abort(err); m.fail(err) }
	s.lease = &lease{cluster: c, member: group.MemberID(), generation: group.GenerationID(), lose: s.abort}
	if s.writer, err = c.NewClient(kgo.Dialer(s.lease.dial), kgo.MaxBufferedRecords(1<<20)); err != nil {
		abort(err)
		return err
	}
	m.session, s.end = s, func() { abort(nil); s.writer.Close() }
	if err := s.lease.renew(group.Context()); err != nil {
		return err
	}
	go s.lease.keep(ctx)
	claimed := group.Claims()[c.Events]
	for _, id := range claimed {
		p := newPartition(s, id, len(claimed))
		for i, topic := range p.topics() {
			// This rewinds an offset whose outputs have been deleted since.
			group.ResetOffset(topic, id, committed[topic][id], "")
			p.doubtful[i] = min(committed[topic][id]+maxBatch, ends[topic][id])
		}
		if p.stored, err = m.store.Offset(id); err != nil {
			return err
		}
		s.partitions[id] = p
		s.committing.Go(p.run)
	}
	m.ready.Store(true)
	return nil
}

// ConsumeClaim implements sarama.ConsumerGroupHandler.
func (m *member) ConsumeClaim(group sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	if m.session == nil {
		return nil // the generation ended during recovery
	}
	return m.goka.ConsumeClaim(group, claim)
}

// Cleanup implements sarama.ConsumerGroupHandler. The group waits for it, so
// the next owner of a partition starts from what is committed here.
func (m *member) Cleanup(group sarama.ConsumerGroupSession) error {
	err := m.goka.Cleanup(group)
	if s := m.session; s != nil {
		m.session = nil
		if err != nil {
			s.abort(err)
		}
		close(s.finish)
		s.committing.Wait()
		s.end()
	}
	return err
}

func (m *member) onEvent(ctx goka.Context, value any) {
	p := m.session.partitions[ctx.Partition()]
	headers := ctx.Headers()
	event, err := topics.DecodeEvent(ctx.Key(), value.([]byte), ctx.Offset(), func(name string) []byte { return headers[name] })
	p.join(ctx, eventsInput, err, func(row *ledger.Row) (fresh bool) {
		arrival, at := m.rules.receive(row, &event)
		m.metrics.arrived(&event, arrival, at)
		return arrival != ledger.Replay
	})
}

func (m *member) onMessage(ctx goka.Context, value any) {
	s := m.session
	message, err := ledger.DecodeMessage(ctx.Key(), value.([]byte))
	if err == nil && message.Table != s.table {
		err = errObsolete
	}
	s.partitions[ctx.Partition()].join(ctx, loopInput, err, func(row *ledger.Row) bool {
		return row.Handle(message, ledger.Position{Topic: s.loop, Next: ctx.Offset() + 1})
	})
}

var errObsolete = errors.New("sent for an earlier group table")
