package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"pledger/testkit/sim"
)

// usualGifts is the size of a stream wherever the scenario is not about size.
const usualGifts = 2000

// trial is one delivery of a whole stream to an empty pledger.
type trial struct {
	label  string
	events *stream
	load
	// probed also samples the time until a delivery is readable.
	probed bool
	// settings are environment variables for the service.
	settings []string
	// broker, if set, takes the place of the embedded one.
	broker *kafka
}

// runPledger runs a trial, has its result judged and records it.
func (b *bench) runPledger(ctx context.Context, t *table, trial trial) (outcome, error) {
	if trial.broker != nil {
		trial.settings = append(trial.settings, trial.broker.settings(fmt.Sprint("trial", time.Now().UnixMilli()))...)
	}
	s, err := b.newServer(trial.settings...)
	if err != nil {
		return outcome{}, err
	}
	defer s.close()
	if err := s.serveTimed(ctx, trial.label); err != nil {
		return outcome{}, err
	}
	if trial.connections == 0 {
		trial.connections = b.connections
	}
	var sampler *probe
	if trial.probed {
		sampler = startProbe(ctx, s, trial.events)
		trial.accepted = sampler.accepted
	}
	result, err := drive(ctx, s.contender(), trial.events, trial.load)
	if err != nil {
		return result, s.explain(err)
	}
	if trial.probed {
		if result.readable, err = sampler.finish(); err != nil {
			return result, err
		}
	}
	figures := result.figures()
	if trial.broker == nil {
		figures = append(figures, figure{"Disk B/event", float64(folderSize(s.dataDir())) / float64(trial.events.events)})
	}
	if err := s.judge(ctx, trial.events); err != nil {
		return result, err
	}
	record(t, trial.label, figures...)
	return result, nil
}

// peer is a server that is measured beside pledger.
type peer struct {
	name string
	run  func(context.Context, *stream) (outcome, error)
	// compare scores a run of each.
	compare func(ours, theirs outcome)
}

func (b *bench) beside(ctx context.Context, t *table, p peer, probed bool) error {
	events := newStream(sim.Stripe, b.scaled(usualGifts), 1)
	return b.repeat(func() error {
		ours, err := b.runPledger(ctx, t, trial{label: "pledger", events: events, probed: probed})
		if err != nil || b.alone {
			return err
		}
		theirs, err := p.run(ctx, events)
		if err != nil {
			return err
		}
		record(t, p.name, theirs.figures()...)
		p.compare(ours, theirs)
		return nil
	})
}

func (b *bench) besideGin(ctx context.Context, t *table) error {
	return b.beside(ctx, t, peer{"Empty Gin handler", b.runGin, func(ours, theirs outcome) {
		b.scores.add("Rate ÷ an empty Gin handler's", ours.rate()/theirs.rate(), atLeast(0.4))
		b.scores.add("Peak memory, MB", megabytes(ours.server.peak), atMost(400))
	}}, false)
}

func (b *bench) besideSyncEngine(ctx context.Context, t *table) error {
	return b.beside(ctx, t, peer{"Sync Engine", b.runSyncEngine, func(ours, theirs outcome) {
		b.scores.add("Rate ÷ Sync Engine's", ours.rate()/theirs.rate(), atLeast(5))
		b.scores.add("p99 to the answer ÷ Sync Engine's", p99(ours.accepted)/p99(theirs.accepted), atMost(0.25))
		b.scores.add("p99 to readable ÷ Sync Engine's", p99(ours.readable)/p99(theirs.readable), atMost(0.25))
	}}, true)
}

// against runs a base trial and some others in turn, and scores each other against the base.
func (b *bench) against(ctx context.Context, t *table, base trial, others []trial, compare func(label string, base, other outcome)) error {
	return b.repeat(func() error {
		baseResult, err := b.runPledger(ctx, t, base)
		if err != nil {
			return err
		}
		for _, other := range others {
			result, err := b.runPledger(ctx, t, other)
			if err != nil {
				return err
			}
			compare(other.label, baseResult, result)
		}
		return nil
	})
}

func (b *bench) decade(ctx context.Context, t *table) error {
	long := newStream(sim.Stripe, b.scaled(usualGifts/10), 10)
	short := streamOfAbout(sim.Stripe, long.events)
	base, other := trial{label: "One-year gifts", events: short}, trial{label: "Ten-year gifts", events: long}
	return b.against(ctx, t, base, []trial{other}, func(_ string, short, long outcome) {
		b.scores.add("Ten-year gifts: rate ÷ one-year gifts'", long.rate()/short.rate(), atLeast(0.5))
	})
}

func (b *bench) large(ctx context.Context, t *table) error {
	var trials []trial
	for _, gifts := range []int{b.scaled(5000), b.scaled(50_000)} {
		events := newStream(sim.Stripe, gifts, 1)
		trials = append(trials, trial{label: fmt.Sprint(gifts, " gifts"), events: events})
	}
	return b.against(ctx, t, trials[0], trials[1:], func(label string, small, large outcome) {
		b.scores.add(label+": rate ÷ that with "+trials[0].label, large.rate()/small.rate(), atLeast(0.8))
		b.scores.add(label+": peak memory, MB", megabytes(large.server.peak), atMost(1000))
	})
}

func (b *bench) providers(ctx context.Context, t *table) error {
	var trials []trial
	for _, provider := range sim.Providers {
		// Equal events, since a renewal takes one at PayPal and several at Stripe.
		events := streamOfAbout(provider, b.scaled(50_000))
		trials = append(trials, trial{label: string(provider), events: events})
		if provider == sim.PayPal {
			api, err := sim.Serve(events.world)
			if err != nil {
				return err
			}
			defer api.Close()
			roots, err := sim.WritePayPalCA(b.scratch)
			if err != nil {
				return err
			}
			events.paypalURL = api.PayPalURL
			trials[len(trials)-1].settings = []string{
				"PLEDGER_PAYPAL_WEBHOOK_ID=" + sim.PayPalWebhookID, "PLEDGER_PAYPAL_API_URL=" + events.paypalURL, "PLEDGER_PAYPAL_CA_FILE=" + roots,
			}
		}
	}
	return b.against(ctx, t, trials[0], trials[1:], func(label string, stripe, other outcome) {
		b.scores.add(label+": rate ÷ stripe's", other.rate()/stripe.rate(), atLeast(0.5))
		b.scores.add(label+": peak memory ÷ stripe's", other.server.peak/stripe.server.peak, atMost(1))
	})
}

// single loads a ledger, and then sends the stream's last deliveries one at a time.
func (b *bench) single(ctx context.Context, t *table) error {
	events := newStream(sim.Stripe, b.scaled(500), 1)
	return b.repeat(func() error {
		split := max(events.len()-400, events.len()/2)
		s, err := b.loaded(ctx, events.upTo(split))
		if err != nil {
			return err
		}
		defer s.close()
		if err := s.restartTimed(ctx, "one at a time"); err != nil {
			return err
		}
		result, gaps, err := s.trickle(ctx, events, split)
		if err == nil {
			err = s.judge(ctx, events)
		}
		if err != nil {
			return err
		}
		record(t, "pledger", append(result.figures(), figure{"Median gap ms", millis(percentile(gaps, 50))}, figure{"p99 gap ms", p99(gaps)})...)
		b.scores.add("One at a time: p99 from the 200 to readable, ms", p99(gaps), atMost(100))
		return nil
	})
}

// trickle sends each delivery from first on once the one before is readable.
// It also returns the gaps between a 200 and that moment.
func (s *server) trickle(ctx context.Context, events *stream, first int) (result outcome, gaps []time.Duration, err error) {
	connection := sender{addr: s.ingest}
	defer connection.close()
	requests := prepareRound(events, first, events.len())
	server, cpuBefore, began := meter(s.pid()), ownCPU(), time.Now()
	for i, request := range requests {
		sent := time.Now()
		if err := connection.deliver(ctx, request); err != nil {
			return result, nil, err
		}
		answered := time.Now()
		result.accepted = append(result.accepted, answered.Sub(sent))
		if d := events.deliveries[first+i]; showsAtOnce(d) {
			if err := s.awaitReadable(ctx, d.Event, 2*time.Millisecond); err != nil {
				return result, nil, err
			}
			result.readable, gaps = append(result.readable, time.Since(sent)), append(gaps, time.Since(answered))
		}
	}
	result.deliveries, result.seconds, result.loadCPU = len(requests), time.Since(began).Seconds(), ownCPU()-cpuBefore
	result.server, err = server()
	return result, gaps, err
}

// loaded returns a running pledger that has settled on a stream. The caller closes it.
func (b *bench) loaded(ctx context.Context, events *stream, settings ...string) (*server, error) {
	s, err := b.newServer(settings...)
	if err != nil {
		return nil, err
	}
	var result outcome
	if err = s.serve(ctx); err == nil {
		// Loading is not what is timed, and more connections make larger batches.
		result, err = drive(ctx, s.contender(), events, load{connections: 256})
		err = s.explain(err)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	log.Printf("  loaded %d deliveries in %s s, at a peak of %s MB", result.deliveries, number(result.seconds), number(megabytes(result.server.peak)))
	return s, nil
}
