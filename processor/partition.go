package processor

import (
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/replica"
)

const (
	// maxBatch is the most records in a batch. It also bounds how far past the
	// committed offsets a crashed process can have published, so a release that
	// lowers it needs a clean stop before it.
	maxBatch = 1 << 17
	// queueBytes bounds the records that wait in all of a process's partitions.
	queueBytes = 24 << 20
)

// partition gathers one partition's records into batches and commits them.
// goka's callbacks only add to the queue; one goroutine does all the rest.
type partition struct {
	*session
	id       int32
	siblings int
	doubtful [inputs]int64 // records before these may have been published and not stored
	claims   [inputs]atomic.Pointer[sarama.ConsumerGroupClaim]
	wake     chan struct{}

	// While catching up, each lets one batch at a time be read, and be written.
	skimming, writing sync.Mutex

	mu    sync.Mutex
	room  sync.Cond
	queue queue
	limit int           // the size at which the queue is full
	count int           // records since the last batch, with those that were skipped
	next  [inputs]int64 // the offset after each input's newest record

	batch     batch
	cursor    replica.Cursor
	committed [inputs]int64
	stored    int64 // the offset that its next row will get in the changelog
}

func newPartition(s *session, id int32, siblings int) *partition {
	p := &partition{
		session: s, id: id, siblings: siblings, wake: make(chan struct{}, 1), limit: catchUpBytes,
		batch: batch{open: map[string]*ledger.Row{}}, cursor: s.rows.NewCursor(), stored: s.rows.Position()[id],
	}
	p.room.L = &p.mu
	return p
}

// joinEvent adds a record of the events topic to the queue.
func (p *partition) joinEvent(key string, body []byte, offset int64, header func(string) []byte) {
	r := record{input: eventsInput, delivery: ledger.Delivery{Offset: offset}}
	if event, err := topics.DecodeEvent(key, body, offset, header); err == nil {
		r.delivery, r.data = event.Delivery, p.read(key, &event)
	} else if err := p.skip(&r, err); err != nil {
		p.abort(err)
	}
	p.join(key, &r)
}

// read returns an event's reading, and parses its body only if it must.
func (p *partition) read(key string, e *topics.Event) ledger.Reading {
	reading := p.foresight.take(e)
	if reading == nil {
		p.mu.Lock()
		reading = p.queue.earlier(key, &e.Delivery)
		p.mu.Unlock()
	}
	if reading == nil {
		reading = ledger.NewReading(p.rules.read(e))
	}
	return reading
}

// joinMessage adds a record of the loop topic to the queue.
func (p *partition) joinMessage(key string, data []byte, offset int64) {
	if data == nil {
		data = []byte{} // to be reported like any bad message
	}
	p.join(key, &record{data: data, input: loopInput, delivery: ledger.Delivery{Offset: offset}})
}

// join is the one way in: it makes a record and its offset part of the batch,
// as one step. A record with no data only moves the offset.
func (p *partition) join(key string, r *record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.full() && p.ctx.Err() == nil {
		p.room.Wait()
	}
	if p.ctx.Err() != nil {
		return
	}
	if r.data != nil {
		p.queue.add(key, r)
	}
	p.next[r.input] = r.delivery.Offset + 1
	if p.count++; p.count == 1 || p.full() {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func (p *partition) full() bool { return p.count >= maxBatch || p.queue.bytes >= p.limit }

// take empties the queue into the open batch. If that is its last, the records
// that follow belong to the next.
func (p *partition) take(last bool) queue {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := p.queue
	if p.queue, p.batch.next = (queue{}), p.next; last {
		p.count = 0
	}
	p.room.Broadcast()
	return q
}

// load is a partition's input at one moment.
type load struct {
	count, queued int   // records since the last batch, and those of them in the queue
	unfetched     int64 // records that the broker had at the last fetch, and the queue has not seen
	full          bool
}

func (p *partition) look() load {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := load{count: p.count, queued: p.queue.records, full: p.full()}
	for input := range p.claims {
		if claim := p.claims[input].Load(); claim != nil {
			l.unfetched += max((*claim).HighWaterMarkOffset()-p.next[input], 0)
		}
	}
	return l
}
