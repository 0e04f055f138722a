package main

import (
	"bytes"
	"context"
	"time"

	"pledger/testkit/sim"
)

// awaitReadable polls a gift's history until it lists the event.
func (s *server) awaitReadable(ctx context.Context, event sim.Event, every time.Duration) error {
	path := giftPath(event.Gift) + "/events?limit=1000"
	return s.await(ctx, "showing "+event.ID(), every, func() bool {
		body, err := get(ctx, s.views, path)
		return err == nil && bytes.Contains(body, []byte(`"`+event.ID()+`"`))
	})
}

// probe samples the time from sending a delivery until it is readable. The
// samples are spread over the stream, not taken when the probe is free, so a
// backlog counts for every delivery that it holds up.
type probe struct {
	sampled map[int]bool
	queue   chan sample
	done    chan error
	times   []time.Duration
}

type sample struct {
	delivery int
	sent     time.Time
}

func startProbe(ctx context.Context, s *server, events *stream) *probe {
	// Each look takes CPU from the run that is being timed.
	const samples, minSpacing, interval = 200, 200, 10 * time.Millisecond
	p := &probe{sampled: map[int]bool{}, queue: make(chan sample, samples+1), done: make(chan error, 1)}
	spacing := max(minSpacing, events.len()/samples+1)
	for i := 0; i < events.len(); i++ {
		if showsAtOnce(events.deliveries[i]) {
			p.sampled[i] = true
			i += spacing - 1
		}
	}
	go func() {
		defer close(p.done)
		for next := range p.queue {
			if err := s.awaitReadable(ctx, events.deliveries[next.delivery].Event, interval); err != nil {
				p.done <- err
				return
			}
			p.times = append(p.times, time.Since(next.sent))
		}
	}()
	return p
}

func (p *probe) accepted(delivery int, sent time.Time) {
	if p.sampled[delivery] {
		p.queue <- sample{delivery, sent}
	}
}

// finish waits for the samples taken so far.
func (p *probe) finish() ([]time.Duration, error) {
	close(p.queue)
	err := <-p.done
	return p.times, err
}
