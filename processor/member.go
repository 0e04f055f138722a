package processor

import (
	"context"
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
	for _, topic := range []string{c.Events, c.Loop, c.Subscriptions, c.Contributions} {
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
	claimed, published := group.Claims()[c.Events], ends[c.Subscriptions].Sum()+ends[c.Contributions].Sum() > 0
	for _, id := range claimed {
		p := newPartition(s, id, len(claimed))
		for i, topic := range p.topics() {
			// This rewinds an offset whose outputs have been deleted since.
			group.ResetOffset(topic, id, committed[topic][id], "")
			if p.next[i] = committed[topic][id]; published {
				p.doubtful[i] = min(committed[topic][id]+maxBatch, ends[topic][id])
			}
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
	p, headers := m.session.partitions[ctx.Partition()], ctx.Headers()
	r := record{key: ctx.Key(), input: eventsInput, delivery: ledger.Delivery{Offset: ctx.Offset()}}
	if event, err := topics.DecodeEvent(r.key, value.([]byte), ctx.Offset(), func(name string) []byte { return headers[name] }); err == nil {
		r.delivery, r.data = event.Delivery, ledger.NewReading(m.rules.read(&event))
	} else if err := p.skip(&r, err); err != nil {
		p.abort(err)
	}
	p.join(r)
}

func (m *member) onMessage(ctx goka.Context, value any) {
	// The copy is never nil, so an empty message is reported like any bad one.
	data := append([]byte{}, value.([]byte)...)
	m.session.partitions[ctx.Partition()].join(record{key: ctx.Key(), data: data, input: loopInput, delivery: ledger.Delivery{Offset: ctx.Offset()}})
}
