package processor

import (
	"context"
	"sync"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/twmb/franz-go/pkg/kgo"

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

func (s *session) topics() [inputs]string { return [inputs]string{s.cluster.Events, s.cluster.Loop} }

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
	for _, topic := range []string{c.Events, c.Loop, c.Subscriptions, c.Contributions} {
		if ends[topic], err = c.Ends(group.Context(), topic); err != nil {
			return err
		}
	}
	s := &session{
		Processor: m.Processor, partitions: map[int32]*partition{}, table: c.Epoch(c.Table), loop: c.Epoch(c.Loop), finish: make(chan struct{}),
	}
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
	claimed, published := group.Claims()[c.Events], ends[c.Subscriptions].Sum()+ends[c.Contributions].Sum() > 0
	for _, id := range claimed {
		p := newPartition(s, id, len(claimed))
		for i, topic := range p.topics() {
			if p.next[i] = committed[topic][id]; published {
				p.doubtful[i] = min(committed[topic][id]+maxBatch, ends[topic][id])
			}
		}
		p.committed, s.partitions[id] = p.next, p
	}
	m.ready.Store(true)
	if err := s.catchUp(group.Context()); err != nil {
		s.abort(err)
		return err
	}
	for id, p := range s.partitions {
		for input, topic := range s.topics() {
			// One only moves back, as for outputs that were deleted, and the other only on.
			group.ResetOffset(topic, id, p.next[input], "")
			group.MarkOffset(topic, id, p.next[input], "")
		}
		p.limit = queueBytes / max(p.siblings, 3)
		s.committing.Go(p.run)
	}
	return nil
}

// ConsumeClaim implements sarama.ConsumerGroupHandler.
func (m *member) ConsumeClaim(group sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	if m.session == nil {
		return nil // the generation ended during recovery
	}
	p := m.session.partitions[claim.Partition()]
	for input, topic := range p.topics() {
		if topic == claim.Topic() {
			p.claims[input].Store(&claim)
		}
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
	headers := ctx.Headers()
	m.session.partitions[ctx.Partition()].joinEvent(ctx.Key(), value.([]byte), ctx.Offset(), func(name string) []byte { return headers[name] })
}

func (m *member) onMessage(ctx goka.Context, value any) {
	m.session.partitions[ctx.Partition()].joinMessage(ctx.Key(), value.([]byte), ctx.Offset())
}
