package processor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"pledger/ledger"
)

const (
	// maxBatch is the most records in a batch. It also bounds how far past the
	// committed offsets a crashed process can have published, so a release that
	// lowers it needs a clean stop before it.
	maxBatch = 1 << 17
	// queueBytes bounds the records waiting in all of a process's partitions.
	queueBytes = 32 << 20
	// openBytes bounds the rows that all batches hold open, by their stored size.
	openBytes = 4 << 20

	// The faster records come, the longer a batch stays open, so that each write
	// of a row covers more of them: agePerRate for each record a second, and at
	// most maxAge. It closes sooner if its input pauses. Until then it sends its
	// messages at every tick.
	agePerRate       = 20 * time.Microsecond
	maxAge           = 500 * time.Millisecond
	minTick, maxTick = 2 * time.Millisecond, 25 * time.Millisecond

	// Further than farBehind records from the topics' ends, nobody waits for any
	// one event, and a longer batch reads and writes each row fewer times.
	farBehind    = 2000
	maxAgeBehind = 5 * time.Second
)

// The processor's two inputs.
const (
	eventsInput = iota
	loopInput
	inputs
)

// record is an event or a loop message that waits to be applied to its row.
type record struct {
	key      string
	data     []byte // a ledger.Reading, or an encoded message
	delivery ledger.Delivery
	input    uint8
}

// queue is records in the order they came.
type queue struct {
	records []record
	next    [inputs]int64 // the offset after each input's last record, or zero
	count   int           // includes those that were skipped
	bytes   int
}

// partition gathers one partition's records into batches and commits them.
// goka's callbacks only add to the queue; one goroutine does all the rest.
type partition struct {
	*session
	id       int32
	siblings int
	doubtful [inputs]int64 // records before these may have been published and not stored
	claims   [inputs]atomic.Pointer[sarama.ConsumerGroupClaim]
	wake     chan struct{}

	mu    sync.Mutex
	room  sync.Cond
	queue queue
	taken int           // records that the open batch has had from the queue
	next  [inputs]int64 // the offset after each input's newest record

	batch  batch
	stored int64 // the last changelog offset that the store reflects
}

func newPartition(s *session, id int32, siblings int) *partition {
	p := &partition{session: s, id: id, siblings: siblings, wake: make(chan struct{}, 1)}
	p.room.L = &p.mu
	return p
}

func (p *partition) topics() [inputs]string { return [inputs]string{p.cluster.Events, p.cluster.Loop} }

func (p *partition) full() bool {
	return p.taken+p.queue.count >= maxBatch || p.queue.bytes >= queueBytes/max(p.siblings, 4)
}

// join is the one way in: it makes a record and its offset part of the batch,
// as one step. A record with no data only moves the offset.
func (p *partition) join(r record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.full() && p.ctx.Err() == nil {
		p.room.Wait()
	}
	if p.ctx.Err() != nil {
		return
	}
	q := &p.queue
	if r.data != nil {
		q.records, q.bytes = append(q.records, r), q.bytes+len(r.data)+200
	}
	p.next[r.input], q.next[r.input] = r.delivery.Offset+1, r.delivery.Offset+1
	if q.count++; p.taken+q.count == 1 || p.full() {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

// take empties the queue into the open batch. If that is its last, the records
// that follow belong to the next.
func (p *partition) take(last bool) []record {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := p.queue
	if p.queue, p.taken = (queue{}), p.taken+q.count; last {
		p.taken = 0
	}
	p.room.Broadcast()
	for input, next := range q.next {
		p.batch.next[input] = max(p.batch.next[input], next)
	}
	return q.records
}

// behind counts the records that the broker has and the queue has not seen.
func (p *partition) behind() (n int64) {
	for input := range p.claims {
		if claim := p.claims[input].Load(); claim != nil {
			n += max((*claim).HighWaterMarkOffset()-p.next[input], 0)
		}
	}
	return n
}

// run commits batches until the session finishes or fails.
func (p *partition) run() {
	defer p.take(true) // releases a callback that waits for room
	for last := false; !last; {
		last = p.gather()
		if err := p.commit(); err != nil {
			p.abort(err)
			return
		}
	}
}

// gather waits until the open batch is due, and reports whether the session is over.
func (p *partition) gather() (over bool) {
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
		p.mu.Lock()
		count, waiting, full, behind := p.taken+p.queue.count, p.queue.count, p.full(), p.behind() > farBehind
		p.mu.Unlock()
		if count == 0 {
			continue
		}
		if opened.IsZero() {
			opened = time.Now()
		}
		age := time.Since(opened)
		rate := float64(count*p.siblings) / max(age, minTick).Seconds()
		due := min(time.Duration(rate)*agePerRate, maxAge)
		switch {
		case full || age >= maxAgeBehind:
			return false
		case behind || !ticked:
		case age >= due || count == seen || waiting > 2*farBehind || p.crowded():
			return false
		default:
			if err := p.forward(); err != nil {
				p.abort(err)
			}
		}
		if seen, tick = count, time.After(min(max(due/16, minTick), maxTick)); behind {
			tick = time.After(2 * maxTick)
		}
	}
}
