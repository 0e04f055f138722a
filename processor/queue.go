package processor

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"unsafe"

	"pledger/ledger"
)

// The processor's two inputs.
const (
	eventsInput = iota
	loopInput
	inputs
)

// record is an event or a loop message that waits to be applied to its row.
type record struct {
	data     []byte // a ledger.Reading, or an encoded message
	delivery ledger.Delivery
	input    uint8
}

// queue is records by key. A hundred thousand can wait in it, so it packs them
// into blocks that the collector need not look into.
type queue struct {
	blocks  [][]byte // what is in them never changes
	chains  []chain
	places  map[string]int // in chains
	records int
	bytes   int
}

// chain is one key's records. Each begins with the spot of the one before it.
type chain struct {
	key  string
	last spot
}

// spot is where a record is: its block, counted from 1, above its offset there.
type spot uint64

const (
	blockBytes = 32 << 10
	// headBytes bounds what a packed record has besides its texts and its data.
	headBytes = 6*binary.MaxVarintLen64 + 2
	// chainBytes is about what a key takes in chains and places.
	chainBytes = 96
)

// add copies a record into the queue.
func (q *queue) add(key string, r *record) {
	d, n := &r.delivery, len(q.blocks)
	if most := headBytes + len(key) + len(d.EventID) + len(r.data); n == 0 || len(q.blocks[n-1])+most > cap(q.blocks[n-1]) {
		q.blocks, n = append(q.blocks, make([]byte, 0, max(most, min(4*q.bytes, blockBytes)))), n+1
	}
	b := q.blocks[n-1]
	before := len(b)
	place, known := q.places[key]
	if !known {
		if q.places == nil {
			q.places = map[string]int{}
		}
		b = append(b, key...)
		key, place = text(b[before:]), len(q.chains)
		q.places[key], q.chains, q.bytes = place, append(q.chains, chain{key: key}), q.bytes+chainBytes
	}
	at := spot(n)<<32 | spot(len(b))
	b = binary.AppendUvarint(b, uint64(q.chains[place].last))
	b = append(binary.AppendUvarint(b, uint64(len(d.EventID))), d.EventID...)
	for _, number := range [...]uint64{d.ID, uint64(d.ReceivedAt), uint64(d.Offset), uint64(d.Source), uint64(r.input), uint64(len(r.data))} {
		b = binary.AppendUvarint(b, number)
	}
	b = append(b, r.data...)
	q.blocks[n-1], q.chains[place].last, q.records, q.bytes = b, at, q.records+1, q.bytes+len(b)-before
}

// at unpacks a record, and returns the spot of its key's one before, or zero.
func (q *queue) at(at spot) (r record, before spot) {
	b, d := q.blocks[at>>32-1][uint32(at):], &r.delivery
	number := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return n
	}
	before = spot(number())
	size := number()
	d.EventID, b = text(b[:size]), b[size:]
	d.ID, d.ReceivedAt, d.Offset = number(), ledger.Time(number()), int64(number())
	d.Source, r.input, size = ledger.Source(number()), uint8(number()), number()
	r.data = b[:size:size]
	return r, before
}

func text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// repeatWindow is how many of a key's newest records are searched for an event.
const repeatWindow = 8

// earlier returns the reading of a delivery of the same event that was received
// before this one, if it is at hand. The row will keep that one in any case.
func (q *queue) earlier(key string, d *ledger.Delivery) ledger.Reading {
	place, known := q.places[key]
	if !known {
		return nil
	}
	var r record
	for at, n := q.chains[place].last, 0; at != 0 && n < repeatWindow; n++ {
		if r, at = q.at(at); r.input == eventsInput && r.delivery.EventID == d.EventID && r.delivery.ReceivedAt < d.ReceivedAt {
			return r.data
		}
	}
	return nil
}

// drain yields each key with its records in the order they came, valid until
// the next key. The keys ascend, which is how the replica reads fastest.
func (q *queue) drain() iter.Seq2[string, []record] {
	return func(yield func(string, []record) bool) {
		q.places = nil
		slices.SortFunc(q.chains, func(a, b chain) int { return strings.Compare(a.key, b.key) })
		var records []record
		for _, c := range q.chains {
			records = records[:0]
			for at := c.last; at != 0; {
				records = append(records, record{})
				records[len(records)-1], at = q.at(at)
			}
			if slices.Reverse(records); !yield(c.key, records) {
				return
			}
		}
	}
}

func (q *queue) addAll(key string, records []record) {
	for i := range records {
		q.add(key, &records[i])
	}
}
