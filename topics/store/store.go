// Package store is the local cache of a table: a Pebble database behind a
// write-behind map. A row is rewritten for each event of a burst, and the map
// lets only the last of those reach the disk.
//
// After a crash the store holds what it held at some earlier moment, and never
// part of one Write. Its owner reads the rest again from the changelog.
package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
)

// ErrClosed is returned by a store that has been closed.
var ErrClosed = errors.New("the local store is closed")

// Store maps strings to bytes. It is safe for concurrent use. Values passed in
// or handed out are shared, and must not be modified.
type Store struct {
	// HeldBytes is how much may wait in the map before it is written out. Change
	// it only before the first Write.
	HeldBytes int

	db      *pebble.DB
	path    string
	opts    *pebble.Options
	lock    *flock.Flock
	life    context.Context // ends when the store begins to close
	end     context.CancelFunc
	closing atomic.Bool
	open    sync.RWMutex // held for reading while db is in use
	ranges  sync.WaitGroup
	swept   atomic.Int64 // when the last sweep began, in Unix seconds
	saving  sync.Mutex   // held while frozen is being written out

	mu     sync.RWMutex
	held   map[string][]byte // a nil value is a deletion
	frozen map[string][]byte
	size   int
	saves  int
	err    error
}

// Open opens the store that holds one version of some data, and deletes those
// of other versions in dir. A version must change with the data's format and
// with the ID of the topic that it comes from.
func Open(dir, version string) (_ *Store, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(dir + ".lock")
	if locked, err := lock.TryLock(); !locked {
		return nil, errors.Join(fmt.Errorf("%s is in use by another process; give each its own --data-dir", dir), err)
	}
	defer func() {
		if err != nil {
			_ = lock.Unlock()
		}
	}()
	others, err := os.ReadDir(dir)
	for _, other := range others {
		if other.Name() != version {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, other.Name())))
		}
	}
	if err != nil {
		return nil, err
	}
	s, path := &Store{HeldBytes: 8 << 20, lock: lock, held: map[string][]byte{}}, filepath.Join(dir, version)
	s.path, s.opts = path, s.options()
	if s.db, err = pebble.Open(path, s.opts); err != nil {
		return nil, fmt.Errorf("opening the cache (it is safe to delete %s): %w", path, err)
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

func (s *Store) options() *pebble.Options {
	o := &pebble.Options{
		// The changelog is the write-ahead log.
		DisableWAL: true,
		CacheSize:  20 << 20, MemTableSize: 2 << 20, L0CompactionThreshold: 16, L0StopWritesThreshold: 64,
		LBaseMaxBytes: 256 << 20, FormatMajorVersion: pebble.FormatNewest,
		Logger: quiet{pebble.DefaultLogger}, FS: patient(vfs.Default, &s.closing),
	}
	o.Levels[0].FilterPolicy, o.Levels[0].BlockSize = bloom.FilterPolicy(10), 4<<10
	// Rows are mostly random IDs, so compression would cost much and save little.
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	o.TargetFileSizes[0] = 16 << 20
	o.EnsureDefaults()
	return o
}

// quiet keeps only Pebble's fatal messages. Other failures surface as errors.
type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any)  {}
func (quiet) Errorf(string, ...any) {}

func (s *Store) use(f func() error) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.db == nil {
		return ErrClosed
	}
	return f()
}

// Get returns a key's value, or nil.
func (s *Store) Get(key string) (value []byte, err error) {
	value, held, _ := s.inMemory(key)
	if held {
		return value, nil
	}
	err = s.use(func() error {
		stored, closer, err := s.db.Get([]byte(key))
		if err != nil {
			return err
		}
		value = append([]byte{}, stored...)
		return closer.Close()
	})
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	return value, err
}

// inMemory looks in the maps, and tells how many have been written out.
func (s *Store) inMemory(key string) (value []byte, held bool, saves int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if value, held = s.held[key]; !held {
		value, held = s.frozen[key]
	}
	return value, held, s.saves
}

// Set writes one key. A nil value deletes it.
func (s *Store) Set(key string, value []byte) error {
	return s.Write(func(set func(string, []byte)) { set(key, value) })
}

// Write applies all that fill sets as one change. fill must not use the store.
func (s *Store) Write(fill func(set func(key string, value []byte))) error {
	s.mu.Lock()
	fill(func(key string, value []byte) {
		if old, ok := s.held[key]; ok {
			s.size -= cap(old)
		} else {
			s.size += len(key) + 64
		}
		s.held[key], s.size = value, s.size+cap(value)
	})
	full, err := s.size > s.HeldBytes, s.err
	s.mu.Unlock()
	if full || err != nil {
		s.freeze()
		go s.save()
	}
	return err
}

// freeze sets the map aside for save, after waiting for the one before it. If
// that one failed, it stays, to be tried again.
func (s *Store) freeze() {
	s.saving.Lock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.frozen == nil {
		s.frozen, s.held, s.size = s.held, map[string][]byte{}, 0
	}
}

func (s *Store) save() {
	defer s.saving.Unlock()
	err := s.use(func() error { return s.writeOut(s.frozen) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err = err; err == nil {
		s.frozen = nil
		s.saves++
	}
}

// flush writes the map out, if it holds anything, and waits until that is done.
func (s *Store) flush() error {
	s.mu.RLock()
	empty, failed := len(s.held) == 0 && s.frozen == nil, s.err != nil
	s.mu.RUnlock()
	if empty {
		return nil
	}
	if failed {
		s.freeze()
		s.save()
	}
	s.freeze()
	s.save()
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.err
}

// Clear deletes every key. It must not overlap with a Write.
func (s *Store) Clear() error {
	if err := s.flush(); err != nil {
		return err
	}
	return s.use(func() error { return s.db.DeleteRange([]byte{}, []byte(After("\xff")), pebble.NoSync) })
}

// Close writes everything out and closes the store.
func (s *Store) Close() error {
	if s.closing.Swap(true) {
		return nil
	}
	s.end()
	_ = s.flush() // what is not written is read from the changelog again
	s.open.Lock()
	db := s.db
	s.db = nil
	s.open.Unlock()
	s.ranges.Wait()
	return errors.Join(db.Flush(), db.Close(), s.lock.Unlock())
}
