package reconcile

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"pledger/topics"
)

const (
	// maxListed and maxGaps keep a report far below the size of a record.
	maxListed = 1000
	maxGaps   = 50
)

// findings gathers a run's differences: all of them in the counts, and the
// first ones in lists.
type findings struct {
	mended, open     []topics.Difference
	places           map[differenceKey]int // in mended, or -1 for an open one
	count, openCount int
}

type differenceKey struct{ kind, object, field string }

func keyOf(d *topics.Difference) differenceKey { return differenceKey{d.Kind, d.Object, d.Field} }

// corrected notes a difference. A field that several missed events change is
// listed once, from its first value to its last.
func (f *findings) corrected(d topics.Difference) {
	if i, listed := f.places[keyOf(&d)]; listed && i >= 0 {
		f.mended[i].Theirs, f.mended[i].Correction = d.Theirs, d.Correction
		return
	}
	if f.count++; len(f.mended) < maxListed {
		f.places[keyOf(&d)], f.mended = len(f.mended), append(f.mended, d)
	}
}

// unresolved notes a difference that remains.
func (f *findings) unresolved(d topics.Difference) {
	if f.places[keyOf(&d)] < 0 {
		return
	}
	f.count, f.openCount, d.Unresolved = f.count+1, f.openCount+1, true
	if len(f.open) < maxListed {
		f.places[keyOf(&d)], f.open = -1, append(f.open, d)
	}
}

// lost takes back the corrections that could not be appended.
func (f *findings) lost(events []topics.Event) {
	for i := range f.mended {
		if d := &f.mended[i]; slices.ContainsFunc(events, func(e topics.Event) bool { return e.EventID == string(d.Correction) }) {
			d.Correction = ""
		}
	}
}

// list returns the differences to show, the unresolved ones first.
func (f *findings) list() []topics.Difference {
	all := append(append([]topics.Difference{}, f.open...), f.mended...)
	return slices.Clone(all[:min(len(all), maxListed)])
}

// marks is what a run knows of each ID. It holds hashes, because a first run
// meets millions; two that collide could only hide one read-back.
type marks struct {
	seed  maphash.Seed
	flags map[shortHash]mark
}

// shortHash leaves a byte of each slot of the map for its mark.
type shortHash [7]byte

func (m *marks) hash(id string) shortHash {
	var sum [8]byte
	binary.LittleEndian.PutUint64(sum[:], maphash.String(m.seed, id))
	return shortHash(sum[:])
}

type mark uint8

const (
	// seen means that the provider showed it, or was asked for it.
	seen mark = 1 << iota
	// examined means that the run has its own verdict on it.
	examined
	// added means that the ledger lacked it before the run.
	added
	// failed means that asking for it did.
	failed
)

func (m *marks) set(id string, flags mark) {
	if id != "" {
		m.flags[m.hash(id)] |= flags
	}
}

func (m *marks) has(id string, flag mark) bool { return m.flags[m.hash(id)]&flag != 0 }
