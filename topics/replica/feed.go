package replica

import (
	"bytes"
	"errors"

	"github.com/lovoo/goka"
	"github.com/lovoo/goka/storage"

	"pledger/topics"
)

// A Feed lets one goka processor or view fill the copy from the changelog.
type Feed struct {
	replica    *Replica
	resume     func() topics.Offsets
	see        func(partition int32, record Record) error
	partitions []*feed
}

// NewFeed returns a feed that starts where resume says, or earlier if the copy
// needs it. It calls see after the copy has each record.
func (r *Replica) NewFeed(resume func() topics.Offsets, see func(partition int32, record Record) error) *Feed {
	return &Feed{replica: r, resume: resume, see: see, partitions: make([]*feed, len(r.prefixes))}
}

// Storage is the storage.Builder.
func (f *Feed) Storage(_ string, partition int32) (storage.Storage, error) {
	f.partitions[partition] = &feed{f.replica, min(f.resume()[partition], f.replica.Position()[partition])}
	return f.partitions[partition], nil
}

// Update is the goka.UpdateCallback.
func (f *Feed) Update(at goka.UpdateContext, _ storage.Storage, key string, row []byte) error {
	p, record := f.partitions[at.Partition()], Record{Offset: at.Offset(), Key: key, Row: row}
	if !f.replica.has(at.Partition(), record.Offset) {
		record.Row = bytes.Clone(row) // or it keeps the whole of a fetched batch in memory
		if err := f.replica.Add(at.Partition(), p.next, record); err != nil {
			return err
		}
	}
	p.next = record.Offset + 1
	return f.see(at.Partition(), record)
}

// feed is goka's storage for one partition.
type feed struct {
	replica *Replica
	next    int64
}

func (r *Replica) has(partition int32, offset int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return offset < r.next[partition]
}

// GetOffset implements storage.Storage.
func (f *feed) GetOffset(fallback int64) (int64, error) {
	if f.next == 0 {
		return fallback, nil
	}
	return f.next - 1, nil
}

// SetOffset implements storage.Storage. The copy stores its offset with its rows.
func (*feed) SetOffset(int64) error { return nil }

// Open implements storage.Storage. The copy's owner opens it.
func (*feed) Open() error { return nil }

// Close implements storage.Storage. The copy's owner closes it.
func (*feed) Close() error { return nil }

// MarkRecovered implements storage.Storage.
func (*feed) MarkRecovered() error { return nil }

// Get implements storage.Storage.
func (f *feed) Get(key string) ([]byte, error) { return f.replica.Get(key) }

// Has implements storage.Storage.
func (f *feed) Has(key string) (bool, error) {
	row, err := f.Get(key)
	return row != nil, err
}

// Set implements storage.Storage. A row may come only from the changelog.
func (*feed) Set(string, []byte) error { return errors.ErrUnsupported }

// Delete implements storage.Storage. A deletion may come only from the changelog.
func (*feed) Delete(string) error { return errors.ErrUnsupported }

// Iterator implements storage.Storage. pledger uses Replica.Each instead.
func (*feed) Iterator() (storage.Iterator, error) { return nil, errors.ErrUnsupported }

// IteratorWithRange implements storage.Storage. pledger uses Replica.Each instead.
func (f *feed) IteratorWithRange(_, _ []byte) (storage.Iterator, error) { return f.Iterator() }
