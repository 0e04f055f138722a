package notify

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"pledger/ledger"
)

// The schedule of retries: each wait is three times the one before.
const (
	firstWait   = 2 * time.Second
	longestWait = 3 * time.Hour
	retryFor    = 72 * time.Hour
)

// keptBodies bounds the bodies that wait in memory for a first attempt. The
// others are made again from the table when their turn comes.
const keptBodies = 4096

// poster POSTs issued notices: those of different gifts in parallel, and those
// of one gift one after another.
type poster struct {
	*Desk
	gate     *gate
	outcomes chan outcome
	wake     chan struct{}
	complain rate.Sometimes

	mu     sync.Mutex
	agenda agenda
	busy   map[string]bool // gifts with an outcome that is not recorded yet
	bodies map[string][]byte
}

// An outcome is a notice's new record or, without one, the end of a gift's turn.
type outcome struct {
	record *record
	gift   string
}

func newPoster(d *Desk, settled *gate) *poster {
	return &poster{
		Desk: d, gate: settled, outcomes: make(chan outcome, batchNotices), wake: make(chan struct{}, 1),
		complain: rate.Sometimes{Interval: time.Minute}, busy: map[string]bool{}, bodies: map[string][]byte{},
	}
}

// keep holds on to the bodies of notices that are about to be queued.
func (p *poster) keep(records []*record, bodies [][]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, rec := range records {
		if rec.State == queued && len(p.bodies) < keptBodies {
			p.bodies[rec.ID] = bodies[i]
		}
	}
}

// add puts the gifts of some records on the agenda.
func (p *poster) add(records []*record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, rec := range records {
		p.schedule(rec.Gift)
	}
}

// schedule puts a gift on the agenda by its records. The caller holds mu.
func (p *poster) schedule(gift string) {
	if p.busy[gift] {
		return // the end of its turn schedules it
	}
	var next ledger.Time
	for _, rec := range p.journal.of(gift) {
		next = sooner(next, rec.Next)
	}
	if p.agenda.set(gift, next); next != 0 {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func (p *poster) addAll() { p.add(p.journal.all(func(rec *record) bool { return rec.Next != 0 })) }

// take starts the turn of a gift that has something due, if there is one.
func (p *poster) take() (gift string, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ok = p.agenda.due(now()); ok {
		gift = p.agenda.take()
		p.busy[gift] = true
	}
	return gift, ok
}

func (p *poster) run(ctx context.Context) error {
	recording, done := outlive(ctx, grace+2*time.Second)
	defer done()
	recorded := make(chan error, 1)
	go func() { recorded <- p.record(recording) }()

	turns, ctx := errgroup.WithContext(ctx)
	turns.SetLimit(p.endpoint.Connections)
	sending, done := outlive(ctx, grace)
	defer done()
	p.addAll()
	for ctx.Err() == nil {
		if p.journal.takeRetried() {
			p.addAll()
		}
		if gift, ok := p.take(); ok {
			turns.Go(func() error { return p.turn(ctx, sending, gift) })
			continue
		}
		select {
		case <-ctx.Done():
		case <-p.wake:
		case <-time.After(tick):
		}
	}
	err := turns.Wait()
	close(p.outcomes)
	return cmp.Or(<-recorded, err)
}

// record writes outcomes in batches of whatever gathered during the last write.
func (p *poster) record(ctx context.Context) (err error) {
	for first := range p.outcomes {
		var records []*record
		var finished []string
		for o, more := first, len(p.outcomes); ; o, more = <-p.outcomes, more-1 {
			if o.record != nil {
				records = append(records, o.record)
			} else {
				finished = append(finished, o.gift)
			}
			if more == 0 {
				break
			}
		}
		// A write fails only once the term is over, and then turns must still be able to end.
		err = cmp.Or(err, p.journal.write(ctx, records))
		p.mu.Lock()
		for _, gift := range finished {
			delete(p.busy, gift)
			p.schedule(gift)
		}
		p.mu.Unlock()
	}
	return err
}

// turn makes one attempt at each of a gift's notices that is due. It begins no
// POST once ctx has ended, and breaks one off only when sending has.
func (p *poster) turn(ctx, sending context.Context, gift string) error {
	at := now()
	due := slices.DeleteFunc(p.journal.of(gift), func(rec *record) bool { return rec.Next == 0 || rec.Next > at })
	slices.SortFunc(due, func(a, b *record) int {
		return cmp.Or(cmp.Compare(a.IssuedAt, b.IssuedAt), ledger.CompareIssued(a.Issued, b.Issued))
	})
	for _, rec := range due {
		body, untrue, err := p.body(ctx, rec)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		next := *rec
		if next.Next = 0; untrue != "" {
			next.State, next.Reason = dropped, untrue
		} else if p.attempt(sending, &next, body); next.State == failed && sending.Err() != nil {
			return sending.Err()
		}
		next.UpdatedAt = now()
		p.outcomes <- outcome{record: &next}
	}
	p.outcomes <- outcome{gift: gift}
	return nil
}

// body returns a notice as things stand, or why it is no longer true.
func (p *poster) body(ctx context.Context, rec *record) (body []byte, untrue string, err error) {
	p.mu.Lock()
	body = p.bodies[rec.ID]
	delete(p.bodies, rec.ID)
	p.mu.Unlock()
	if body != nil && now()-rec.IssuedAt < millis(stale) {
		return body, "", nil
	}
	if err := p.gate.pass(ctx, min(rec.Next, now())); err != nil {
		return nil, "", err
	}
	gift, err := p.gift(rec.Gift)
	if err != nil {
		return nil, "", err
	}
	for _, v := range p.journal.pair(gift) {
		if v.record == nil || v.record.ID != rec.ID {
			continue
		}
		if untrue = v.Untrue; untrue == "" {
			body, err = render(rec, gift, v.Earned)
			return body, "", err
		}
	}
	return nil, cmp.Or(untrue, "the history no longer shows it"), nil
}

// attempt POSTs a notice, and notes in its record how that went.
func (p *poster) attempt(ctx context.Context, rec *record, body []byte) {
	began := time.Now()
	asked, err := p.endpoint.post(ctx, rec.ID, body)
	rec.Attempts++
	rec.State, rec.Reason = sent, ""
	if err != nil {
		rec.State, rec.Reason, rec.FailedAt = failed, err.Error(), cmp.Or(rec.FailedAt, now())
		rec.Next = nextAttempt(rec.Attempts, rec.FailedAt, now(), asked)
		p.complain.Do(func() {
			p.cluster.Log.Warn("--notify-url did not take a notice; `pledger notices --status failed` lists all such", "notice", rec.ID, "error", err)
		})
	}
	p.metrics.posts.WithLabelValues(string(rec.State)).Observe(time.Since(began).Seconds())
}

// nextAttempt returns when to try again after some failed attempts, or zero
// once they have gone on for long enough. The endpoint can ask for a longer
// wait, but not before the first retry.
func nextAttempt(attempts int, firstFailed, now ledger.Time, asked time.Duration) ledger.Time {
	if now-firstFailed >= millis(retryFor) {
		return 0
	}
	wait := firstWait
	for i := 1; i < attempts && wait < longestWait; i++ {
		wait = min(3*wait, longestWait)
	}
	wait -= rand.N(wait / 4) // so that an outage's notices do not all return at once
	if attempts > 1 {
		wait = max(wait, min(asked, longestWait))
	}
	return now + millis(wait)
}
