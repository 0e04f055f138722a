// Package processor runs the ledger's step over the events topic as a goka
// group, and holds the tools that redo and check its work.
//
// goka assigns the partitions, recovers the group table and calls back for
// each record. Its own write path is not used, because it loses events in a
// crash: it stores a row locally before the changelog has it, orders nothing
// between topics, and commits offsets past unfinished records. Callbacks add
// to a partition's batch instead, and commit.go writes that in a safe order.
// catchup.go fills the same batches from a backlog, before the callbacks start.
package processor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/prometheus/client_golang/prometheus"

	"pledger/topics"
	"pledger/topics/replica"
)

// Processor is this process's member of the consumer group. One that is never
// run still serves Reprocess and Verify.
type Processor struct {
	cluster  *topics.Cluster
	rules    Rules
	metrics  *metrics
	clientID string
	rows     *replica.Replica // set by Run

	foresight foresight

	started atomic.Bool
	ready   atomic.Bool
	damaged chan struct{} // a row could not be decoded, or may be stale

	verifying    sync.Mutex
	reprocessing sync.Mutex
	running      sync.Mutex // held by a run, or by whoever has paused the processor
	mu           sync.Mutex
	interrupt    context.CancelFunc
	paused       bool
}

// New returns a processor that is not running yet.
func New(cluster *topics.Cluster, rules Rules, registry prometheus.Registerer) *Processor {
	host, _ := os.Hostname()
	return &Processor{
		cluster: cluster, rules: rules, metrics: newMetrics(registry), damaged: make(chan struct{}, 1), interrupt: func() {},
		clientID: fmt.Sprintf("pledger-%s-pid%d-%s", host, os.Getpid(), rand.Text()[:4]),
	}
}

// Ready reports whether the processor has recovered its partitions, or is
// paused on purpose.
func (p *Processor) Ready() bool { return p.ready.Load() }

// Run processes until ctx ends, and then commits what it has in hand.
func (p *Processor) Run(ctx context.Context, rows *replica.Replica) {
	c := p.cluster
	p.rows = rows
	p.started.Store(true)
	var repairing sync.WaitGroup
	repairing.Go(func() { p.repair(ctx) })
	c.Supervise(ctx, "processor", func(ctx context.Context) error {
		p.running.Lock()
		defer p.running.Unlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		p.mu.Lock()
		p.interrupt = cancel
		paused := p.paused
		p.mu.Unlock()
		if paused {
			return nil
		}
		err := p.runOnce(ctx)
		if ctx.Err() == nil {
			p.ready.Store(false)
			p.metrics.restarts.Inc()
			return err
		}
		return nil
	})
	repairing.Wait()
}

// pause makes the processor commit and leave the group until resume is called.
func (p *Processor) pause() (resume func()) {
	p.mu.Lock()
	p.paused = true
	p.interrupt()
	p.mu.Unlock()
	p.running.Lock()
	return func() {
		p.mu.Lock()
		p.paused = false
		p.mu.Unlock()
		p.running.Unlock()
	}
}

// runOnce runs one goka processor, which cannot be used again.
func (p *Processor) runOnce(ctx context.Context) error {
	c := p.cluster
	if err := p.rows.Check(ctx); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m := &member{Processor: p, fail: fail}
	feed := p.rows.NewFeed(p.rows.Position, func(int32, replica.Record) error { return nil })
	graph := goka.DefineGroup(goka.Group(c.Group),
		goka.Input(goka.Stream(c.Events), topics.Bytes{}, m.onEvent),
		goka.Loop(topics.Bytes{}, m.onMessage),
		goka.Persist(topics.Bytes{}))
	processor, err := goka.NewProcessor(c.Seeds(), graph,
		goka.WithLogger(topics.GokaLog{Logger: c.Log}),
		goka.WithNilHandling(goka.NilDecode), goka.WithPartitionChannelSize(64),
		goka.WithTopicManagerBuilder(c.TopicManager(ctx)),
		goka.WithConsumerSaramaBuilder(goka.SaramaConsumerBuilderWithConfig(c.Sarama(""))),
		goka.WithConsumerGroupBuilder(func(seeds []string, group, _ string) (_ sarama.ConsumerGroup, err error) {
			config := c.Sarama(p.clientID)
			config.Consumer.MaxWaitTime = 100 * time.Millisecond // a pause or a handover waits out the fetch under way
			m.ConsumerGroup, err = sarama.NewConsumerGroup(seeds, group, config)
			return m, err
		}),
		goka.WithStorageBuilder(feed.Storage), goka.WithUpdateCallback(feed.Update),
		goka.WithProducerBuilder(func([]string, string, func() hash.Hash32) (goka.Producer, error) { return noProducer{}, nil }))
	if err != nil {
		return err
	}
	err = processor.Run(ctx)
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

// noProducer shuts goka's write path: a callback that emits by it would panic.
type noProducer struct{ goka.Producer }

func (noProducer) Close() error { return nil }
