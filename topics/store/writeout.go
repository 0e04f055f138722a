package store

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// ownFileBytes is the size from which changes become a table file directly. As
// a batch they would be copied twice, and push the block cache out meanwhile.
const ownFileBytes = 1 << 20

// writeOut hands some changes to Pebble, all or none.
func (s *Store) writeOut(changes map[string][]byte) error {
	size := 0
	for key, value := range changes {
		size += len(key) + len(value)
	}
	if size < ownFileBytes {
		batch := s.db.NewBatch()
		err := inOrder(changes, func(key, value []byte) error { return batch.Set(key, value, nil) }, func(key []byte) error { return batch.Delete(key, nil) })
		if err == nil {
			err = batch.Commit(pebble.NoSync)
		}
		return errors.Join(err, batch.Close())
	}
	path := filepath.Join(s.path, "incoming")
	file, err := s.opts.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.opts.MakeWriterOptions(0, s.db.TableFormat()))
	// The file is durable at once, so earlier batches must be on disk before it.
	if err := errors.Join(inOrder(changes, table.Set, table.Delete), table.Close(), s.db.Flush()); err != nil {
		return err
	}
	return s.db.Ingest(context.Background(), []string{path})
}

func inOrder(changes map[string][]byte, set func(key, value []byte) error, remove func(key []byte) error) (err error) {
	var buffer []byte
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if buffer = append(buffer[:0], key...); changes[key] == nil {
			err = remove(buffer)
		} else {
			err = set(buffer, changes[key])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
