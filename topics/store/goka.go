package store

import (
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/lovoo/goka/storage"
)

// OffsetKey is where a store keeps the last changelog offset of a partition
// that it reflects. No row's key begins with a control character.
func OffsetKey(partition int32) string { return "\x00offset/" + strconv.Itoa(int(partition)) }

// OffsetValue is the stored form of an offset.
func OffsetValue(offset int64) []byte { return binary.AppendVarint(nil, offset) }

// Offset returns the offset kept under OffsetKey, or -1.
func (s *Store) Offset(partition int32) (int64, error) {
	value, err := s.Get(OffsetKey(partition))
	if value == nil {
		return -1, err
	}
	offset, _ := binary.Varint(value)
	return offset, nil
}

// Partition is the part of a store that goka fills from one partition of the
// changelog. Keys do not repeat between partitions, so they share one space.
type Partition struct {
	*Store
	ID int32
}

// Open implements storage.Storage. The store's owner opens it.
func (Partition) Open() error { return nil }

// Close implements storage.Storage. The store's owner closes it.
func (Partition) Close() error { return nil }

// MarkRecovered implements storage.Storage.
func (Partition) MarkRecovered() error { return nil }

// Has implements storage.Storage.
func (p Partition) Has(key string) (bool, error) {
	value, err := p.Get(key)
	return value != nil, err
}

// Set implements storage.Storage. It copies the value, which would otherwise
// keep the whole of a fetched batch in memory.
func (p Partition) Set(key string, value []byte) error {
	return p.Store.Set(key, append([]byte{}, value...))
}

// Delete implements storage.Storage.
func (p Partition) Delete(key string) error { return p.Store.Set(key, nil) }

// GetOffset implements storage.Storage.
func (p Partition) GetOffset(fallback int64) (int64, error) {
	offset, err := p.Offset(p.ID)
	if offset < 0 {
		return fallback, err
	}
	return offset, nil
}

// SetOffset implements storage.Storage.
func (p Partition) SetOffset(offset int64) error {
	return p.Store.Set(OffsetKey(p.ID), OffsetValue(offset))
}

// Iterator implements storage.Storage. pledger uses Store.Range instead.
func (Partition) Iterator() (storage.Iterator, error) { return nil, errors.ErrUnsupported }

// IteratorWithRange implements storage.Storage. pledger uses Store.Range instead.
func (p Partition) IteratorWithRange(_, _ []byte) (storage.Iterator, error) { return p.Iterator() }
