package main

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"pledger/testkit/sim"
)

const (
	crowd = 2000
	// refusalLimit is the time within which pledger promises its 503.
	refusalLimit = 4 * time.Second
)

func (b *bench) overload(ctx context.Context, t *table) error {
	events := newStream(sim.Stripe, b.scaled(usualGifts), 1)
	return b.repeat(func() error {
		result, err := b.runPledger(ctx, t, trial{label: "2,000 connections", events: events, load: load{connections: crowd}})
		if err == nil {
			b.scoreLimits("2,000 connections", result)
		}
		return err
	})
}

// stall freezes the broker a quarter of the way through the stream, for long
// enough that pledger must refuse each waiting delivery more than once.
func (b *bench) stall(ctx context.Context, t *table) error {
	events := newStream(sim.Stripe, b.scaled(usualGifts), 1)
	broker, err := b.startKafka(ctx)
	if err != nil {
		return err
	}
	defer broker.close()
	return b.repeat(func() error {
		var frozen sync.WaitGroup
		defer frozen.Wait()
		freeze := func(delivery int, _ time.Time) {
			if delivery == events.len()/4 {
				frozen.Go(func() {
					if err := broker.freeze(ctx, 3*refusalLimit); err != nil {
						log.Printf("  cannot freeze the broker: %v", err)
					}
				})
			}
		}
		result, err := b.runPledger(ctx, t, trial{
			label: "Stalled broker", events: events, load: load{connections: crowd, accepted: freeze}, broker: broker,
		})
		if err != nil {
			return err
		}
		if result.refusals == 0 {
			return errors.New("no delivery got a 503: either pledger kept them waiting, or -scale is too small to meet the stall")
		}
		b.scoreLimits("Stalled broker", result)
		return nil
	})
}

func (b *bench) scoreLimits(label string, result outcome) {
	b.scores.add(label+": peak memory, MB", megabytes(result.server.peak), atMost(1000))
	b.scores.add(label+": slowest answer, ms", millis(result.slowest), atMost(millis(refusalLimit)))
}
