package processor

import "time"

// A longer batch writes each row once for more of its events, and a shorter one
// makes them readable sooner. This file decides when a batch closes.

const (
	// While a partition keeps up, a batch stays open as long as the last ones took
	// to commit, so that batches grow only when time is short. It closes sooner if
	// its input pauses, and until then sends its messages at every tick.
	maxAge        = 500 * time.Millisecond
	ticksPerBatch = 12
	minTick       = 3 * time.Millisecond

	// With more than farBehind records to go, nobody waits for any one of them, and
	// a batch stays open until it is full.
	farBehind    = 5000
	maxAgeBehind = 5 * time.Second
	tickBehind   = 50 * time.Millisecond
)

// run commits batches until the session finishes or fails.
func (p *partition) run() {
	defer p.take(true) // releases a callback that waits for room
	var took time.Duration
	for last := false; !last; {
		last = p.gather(min(took, maxAge))
		began := time.Now()
		if err := p.commit(p.take(true)); err != nil {
			p.abort(err)
			return
		}
		took = (took + time.Since(began)) / 2
	}
}

// gather waits until the open batch is due, and reports whether the session is over.
func (p *partition) gather(due time.Duration) (over bool) {
	var tick <-chan time.Time
	var opened time.Time
	for seen := 0; ; {
		ticked := false
		select {
		case <-p.finish:
			return true
		case <-p.ctx.Done():
			return true
		case <-p.wake:
		case <-tick:
			ticked = true
		}
		l := p.look()
		if l.count == 0 {
			continue
		}
		if opened.IsZero() {
			opened = time.Now()
		}
		age, wait := time.Since(opened), max(due/ticksPerBatch, minTick)
		switch {
		case l.full || age >= maxAgeBehind:
			return false
		case l.unfetched > farBehind:
			wait = tickBehind
		case age >= due || ticked && l.count == seen || l.queued > farBehind || p.crowded():
			return false
		default:
			if err := p.forward(); err != nil {
				p.abort(err)
			}
		}
		seen, tick = l.count, time.After(wait)
	}
}
