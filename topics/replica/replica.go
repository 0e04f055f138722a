// Package replica is a process's copy of the group table, which its processor
// and its view share.
//
// Of each partition it holds the changelog up to some offset, and nothing else.
// Whoever has the next records first adds them, be it the processor when the
// broker has acknowledged its write, or a goka reader.
package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"pledger/topics"
	"pledger/topics/store"
)

// format numbers the layout of the store. A partition's keys lie together, so
// that a processor which goes through one reads no other's.
const format = 1

func offsetKey(partition int32) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(partition)))
}

// ErrGap means that records were to be added without those before them.
var ErrGap = errors.New("the local copy of the table lacks earlier records of the changelog")

// Replica is safe for concurrent use. Rows passed in or handed out are shared,
// and must not be modified.
type Replica struct {
	cluster  *topics.Cluster
	store    *store.Store
	prefixes []string // of each partition's rows

	mu   sync.Mutex
	next topics.Offsets
}

// Open opens the copy in the cluster's cache folder.
func Open(cluster *topics.Cluster) (*Replica, error) {
	version := fmt.Sprintf("%d-%x", format, [16]byte(cluster.TopicID(cluster.Table)))
	s, err := store.Open(filepath.Join(cluster.Config.CacheDir, "rows"), version)
	if err != nil {
		return nil, err
	}
	s.HeldBytes *= 2 // a gift's row is large, and is rewritten soon after for duplicates
	r := &Replica{cluster: cluster, store: s}
	for partition := range int32(cluster.Partitions) {
		value, err := s.Get(offsetKey(partition))
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		next, _ := binary.Varint(value)
		r.next, r.prefixes = append(r.next, next), append(r.prefixes, offsetKey(partition)+"/")
	}
	return r, nil
}

// Close closes the copy, after all its users have stopped.
func (r *Replica) Close() error { return r.store.Close() }

// Position returns the offsets of the first records that the copy lacks.
func (r *Replica) Position() topics.Offsets {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.next)
}

// Check empties a copy that is ahead of the changelog, as after a broker is
// restored from a backup. It would take events for stored that no longer are.
func (r *Replica) Check(ctx context.Context) error {
	position := r.Position() // before the ends, since both may be growing
	ends, err := r.cluster.Ends(ctx, r.cluster.Table)
	if err != nil || ends.Behind(position) == 0 {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if ends.Behind(r.next) == 0 {
		return nil // another user has emptied it meanwhile
	}
	if err := r.store.Clear(); err != nil {
		return err
	}
	clear(r.next)
	return nil
}

// Record is one record of the changelog. A nil Row is a deletion.
type Record struct {
	Offset int64
	Key    string
	Row    []byte
}

// Add takes records that are all of a partition's from offset from on, as far
// as they go. It skips those that the copy has.
func (r *Replica) Add(partition int32, from int64, records ...Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := &r.next[partition]
	if from > *next {
		return ErrGap
	}
	for len(records) > 0 && records[0].Offset < *next {
		records = records[1:]
	}
	if len(records) == 0 {
		return nil
	}
	*next = records[len(records)-1].Offset + 1
	return r.store.Write(func(set func(string, []byte)) {
		for _, record := range records {
			set(r.prefixes[partition]+record.Key, record.Row)
		}
		set(offsetKey(partition), binary.AppendVarint(nil, *next))
	})
}

// Get returns a key's row, or nil.
func (r *Replica) Get(key string) ([]byte, error) {
	return r.store.Get(r.prefixes[r.cluster.PartitionOf(key)] + key)
}

// A Cursor reads many rows, fastest by partition and then by key. It is for one
// goroutine, and must be closed.
type Cursor struct {
	cursor   *store.Cursor
	prefixes []string
}

// NewCursor returns a cursor.
func (r *Replica) NewCursor() Cursor { return Cursor{r.store.NewCursor(), r.prefixes} }

// Get returns the row of a key of a partition, or nil.
func (c Cursor) Get(partition int32, key string) ([]byte, error) {
	return c.cursor.Get(c.prefixes[partition] + key)
}

// Close lets go of the store's files. The cursor can be used again.
func (c Cursor) Close() error { return c.cursor.Close() }

// Each calls see for the rows whose keys begin with prefix, and stops at its
// first error. A row is valid only during that call.
func (r *Replica) Each(prefix string, see func(key string, row []byte) error) (stopped error) {
	for _, partition := range r.prefixes {
		err := r.store.Range(partition+prefix, store.After(partition+prefix), func(key string, row []byte) bool {
			stopped = see(key[len(partition):], row)
			return stopped == nil
		})
		if err := errors.Join(stopped, err); err != nil {
			return err
		}
	}
	return nil
}
