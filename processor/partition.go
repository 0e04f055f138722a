package processor

import (
	"errors"
	"sync"
	"time"

	"github.com/lovoo/goka"

	"pledger/ledger"
)

const (
	// maxBatch is the most records in a batch. It also bounds how far past the
	// committed offsets a crashed process can have published, so it must never
	// be lowered without a clean stop.
	maxBatch = 32768
	// batchBytes bounds the rows in all open batches, by their stored size.
	batchBytes = 8 << 20

	// A batch is written once its input has paused for quiet, and at the latest
	// after maxAge. Far behind the ledger's end nobody waits for any one event,
	// and a longer batch writes each row fewer times.
	quiet        = 2 * time.Millisecond
	maxAge       = 200 * time.Millisecond
	maxAgeBehind = 2 * time.Second
	// forwardEvery is how often a batch that is still open sends its messages.
	forwardEvery = 10 * time.Millisecond
)

// The processor's two inputs.
const (
	eventsInput = iota
	loopInput
	inputs
)

// partition gathers one partition's records into batches and commits them, one
// batch at a time.
type partition struct {
	*session
	id       int32
	maxBytes int
	doubtful [inputs]int64 // records before these may have been published and not stored
	stored   int64         // the last changelog offset that the store reflects
	wake     chan struct{}

	mu   sync.Mutex
	room sync.Cond
	open batch
	// sealed holds the rows of the batch before. The store lacks them until the
	// changelog has acknowledged them.
	sealed map[string][]byte
}

// batch is input that has been applied to rows in memory only.
type batch struct {
	rows    map[string]*ledger.Row
	order   []*ledger.Row
	fresh   []*ledger.Row // those with input whose messages have not been sent
	next    [inputs]int64 // the offsets to commit, or zero
	records int
	bytes   int
	newest  time.Time // the receipt of its last event
}

func newPartition(s *session, id int32, siblings int) *partition {
	p := &partition{session: s, id: id, maxBytes: max(batchBytes/siblings, 1<<19), wake: make(chan struct{}, 1)}
	p.room.L, p.open.rows = &p.mu, map[string]*ledger.Row{}
	return p
}

func (p *partition) topics() [inputs]string { return [inputs]string{p.cluster.Events, p.cluster.Loop} }

func (p *partition) full() bool { return p.open.records >= maxBatch || p.open.bytes >= p.maxBytes }

// join is the one way in for a record: it applies it to its row and makes its
// offset part of the batch, as one step. apply reports whether the record was
// new to the row. A record that could not be decoded only moves the offset.
func (p *partition) join(ctx goka.Context, input int, undecoded error, apply func(*ledger.Row) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.full() && p.ctx.Err() == nil {
		p.room.Wait()
	}
	if p.ctx.Err() != nil {
		return
	}
	switch {
	case undecoded == nil:
		row, err := p.row(ctx.Key())
		if err != nil {
			p.abort(err)
			return
		}
		if apply(row) && ctx.Offset() < p.doubtful[input] {
			row.Doubt()
		}
		p.open.fresh = append(p.open.fresh, row)
	case errors.Is(undecoded, ledger.ErrNewerFormat):
		p.abort(undecoded)
		return
	case !errors.Is(undecoded, errObsolete):
		p.fault(faultRecord, undecoded, "topic", ctx.Topic(), "partition", p.id, "offset", ctx.Offset())
	}
	if input == eventsInput {
		p.open.newest = ctx.Timestamp()
	}
	p.open.next[input] = ctx.Offset() + 1
	p.open.records++
	if p.open.bytes += 128; p.open.records == 1 || p.full() {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

// row returns a key's row and makes it part of the open batch.
func (p *partition) row(key string) (*ledger.Row, error) {
	row := p.open.rows[key]
	if row != nil {
		return row, nil
	}
	var err error
	data, ok := p.sealed[key]
	if !ok {
		if data, err = p.store.Get(key); err != nil {
			return nil, err
		}
	}
	if row, err = ledger.DecodeRow(key, data); errors.Is(err, ledger.ErrNewerFormat) {
		return nil, err
	} else if err != nil {
		p.fault(faultRow, err)
		row = ledger.NewRow(key)
		row.Doubt()
		p.requestRepair()
	}
	p.open.rows[key], p.open.order = row, append(p.open.order, row)
	p.open.bytes += row.Size()
	return row, nil
}

// run commits batches until the session finishes or fails.
func (p *partition) run() {
	defer func() {
		p.mu.Lock()
		p.room.Broadcast()
		p.mu.Unlock()
	}()
	var rest time.Duration
	for last := false; !last; {
		last = p.gather(rest)
		started := time.Now()
		if err := p.commit(); err != nil {
			p.abort(err)
			return
		}
		// The busier the partition, the more input each write of a row covers.
		rest = min(4*time.Since(started), maxAge)
	}
}

// gather waits until the open batch is due, giving it at least rest to grow.
// It reports whether the session is over.
func (p *partition) gather(rest time.Duration) (over bool) {
	var timer <-chan time.Time
	idle, opened, seen := time.Now(), time.Time{}, 0
	for {
		woken := false
		select {
		case <-p.finish:
			return true
		case <-p.ctx.Done():
			return true
		case <-p.wake:
			woken = true
		case <-timer:
		}
		p.mu.Lock()
		records, full, newest := p.open.records, p.full(), p.open.newest
		p.mu.Unlock()
		if records == 0 {
			continue
		}
		if opened.IsZero() {
			opened = time.Now()
		}
		limit := maxAge
		if !newest.IsZero() && time.Since(newest) > time.Second {
			limit = maxAgeBehind
		}
		if full || !woken && (records == seen && time.Since(idle) >= rest || time.Since(opened) >= limit) {
			return false
		}
		if !woken {
			if err := p.forward(); err != nil {
				p.abort(err)
			}
		}
		seen, timer = records, time.After(min(max(quiet, rest/8), forwardEvery))
	}
}
