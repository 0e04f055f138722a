package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// A Cursor reads many keys faster than Get does, most of all in ascending order,
// because it keeps its place in Pebble's files. It sees every finished Write.
// It is for one goroutine, and must be closed before the store is.
type Cursor struct {
	store *Store
	iter  *pebble.Iterator
	saves int // the store's count when iter was opened
	key   []byte
}

// NewCursor returns a cursor. It holds nothing until its first Get.
func (s *Store) NewCursor() *Cursor { return &Cursor{store: s} }

// Get returns a key's value, or nil.
func (c *Cursor) Get(key string) (value []byte, err error) {
	value, held, saves := c.store.inMemory(key)
	if held {
		return value, nil
	}
	// An iterator does not see what has left the map since it was opened.
	if c.iter == nil || c.saves != saves {
		c.saves = saves
		if err := errors.Join(c.Close(), c.store.use(func() (err error) {
			c.iter, err = c.store.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
			return err
		})); err != nil {
			return nil, err
		}
	}
	if c.key = append(c.key[:0], key...); !c.iter.SeekPrefixGE(c.key) {
		return nil, c.iter.Error()
	}
	stored, err := c.iter.ValueAndErr()
	return append([]byte{}, stored...), err
}

// Close lets go of Pebble's files. The cursor can be used again.
func (c *Cursor) Close() error {
	iter := c.iter
	if c.iter = nil; iter == nil {
		return nil
	}
	return iter.Close()
}
