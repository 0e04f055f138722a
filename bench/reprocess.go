package main

import (
	"context"
	"log"
	"os"
	"time"

	"pledger/testkit/sim"
	"pledger/topics"
)

// replay is one reading of the whole events topic.
type replay struct {
	outcome
	brokerCPU float64
	// pausedMillis is a JVM's time collecting garbage, which shows whether its heap was too small.
	pausedMillis float64
}

func (r replay) figures() []figure {
	return append(r.outcome.figures(), figure{"Broker CPU µs", r.brokerCPU * 1e6 / float64(r.deliveries)})
}

// timeReplay times read, which returns what its own process used.
func timeReplay(broker *kafka, events *stream, read func() (usage, error)) (result replay, err error) {
	brokerUse, began := meter(broker.pid), time.Now()
	if result.server, err = read(); err != nil {
		return result, err
	}
	result.deliveries, result.seconds = events.len(), time.Since(began).Seconds()
	used, err := brokerUse()
	result.brokerCPU = used.cpu
	return result, err
}

// reprocess fills one events topic through pledger, and has everyone read it.
func (b *bench) reprocess(ctx context.Context, t *table) error {
	events := streamOfAbout(sim.Stripe, b.scaled(1_000_000))
	broker, err := b.startKafka(ctx)
	if err != nil {
		return err
	}
	defer broker.close()
	log.Printf("  filling the topic with %d deliveries of %d events", events.len(), events.events)
	names := topics.NamesFor("pledger")
	s, err := b.loaded(ctx, events, broker.settings(names.Prefix)...)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.stop(); err != nil {
		return err
	}
	ways := []struct {
		label string
		run   func(label string) (replay, error)
	}{
		{"pledger reprocess", func(label string) (replay, error) { return s.timeReprocess(ctx, label, broker, events) }},
		{"pledger from nothing", func(label string) (replay, error) { return s.timeRebuild(ctx, label, broker, names, events) }},
	}
	return b.repeat(func() (err error) {
		ours := make([]replay, len(ways))
		for i, way := range ways {
			if ours[i], err = way.run(way.label); err != nil {
				return err
			}
			if err := s.judge(ctx, events); err != nil {
				return err
			}
			if err := s.stop(); err != nil {
				return err
			}
			record(t, way.label, ours[i].figures()...)
		}
		if b.alone {
			return nil
		}
		theirs, err := b.runStreams(ctx, broker, names.Events, events)
		if err != nil {
			return err
		}
		record(t, "Kafka Streams", append(theirs.figures(), figure{"GC pauses %", theirs.pausedMillis / 10 / theirs.seconds})...)
		for i, way := range ways {
			b.scores.add(way.label+": rate ÷ Kafka Streams'", ours[i].rate()/theirs.rate(), atLeast(2))
			b.scores.add(way.label+": peak memory ÷ Kafka Streams'", ours[i].server.peak/theirs.server.peak, atMost(0.25))
		}
		return nil
	})
}

// timeReprocess times `pledger reprocess` on a service that has just started.
func (s *server) timeReprocess(ctx context.Context, label string, broker *kafka, events *stream) (replay, error) {
	if err := s.serveTimed(ctx, label); err != nil {
		return replay{}, err
	}
	if err := s.settle(ctx); err != nil {
		return replay{}, err
	}
	return timeReplay(broker, events, func() (usage, error) {
		used := meter(s.pid())
		if _, err := run(s.command(ctx, "reprocess")); err != nil {
			return usage{}, err
		}
		return used()
	})
}

// timeRebuild deletes all that comes from the events, and times the service
// from its launch until it has settled.
func (s *server) timeRebuild(ctx context.Context, label string, broker *kafka, names topics.Names, events *stream) (replay, error) {
	if err := broker.deleteTopics(ctx, names.Table, names.Loop, names.Subscriptions, names.Contributions); err != nil {
		return replay{}, err
	}
	if err := os.RemoveAll(s.dataDir()); err != nil {
		return replay{}, err
	}
	return timeReplay(broker, events, func() (usage, error) {
		c, err := s.timeStart(ctx, func(ctx context.Context) error { return s.serveTimed(ctx, label) })
		return c.server, err
	})
}
