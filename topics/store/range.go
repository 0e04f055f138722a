package store

import (
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// After returns the first key past all those that begin with prefix.
func After(prefix string) string { return prefix + "\xff" }

// Range calls see, in order, for the keys from from up to but not including
// to, as they stood when it began, until see returns false. The value is valid
// only during that call.
func (s *Store) Range(from, to string, see func(key string, value []byte) bool) error {
	if err := s.flush(); err != nil || from >= to {
		return err
	}
	var db *pebble.DB
	var iter *pebble.Iterator
	if err := s.use(func() (err error) {
		db = s.db
		iter, err = db.NewIter(&pebble.IterOptions{LowerBound: []byte(from), UpperBound: []byte(to)})
		if err == nil {
			s.ranges.Add(1)
		}
		return err
	}); err != nil {
		return err
	}
	defer s.ranges.Done()
	for iter.First(); iter.Valid(); iter.Next() {
		if s.closing.Load() {
			return errors.Join(ErrClosed, iter.Close())
		}
		if !see(string(iter.Key()), iter.Value()) {
			break
		}
	}
	steps := iter.Stats().ForwardStepCount
	if steps[pebble.InternalIterCall] > 10*steps[pebble.InterfaceCall]+sweepSteps {
		s.sweep(db, from, to)
	}
	return iter.Close()
}

const (
	sweepSteps = 2000
	sweepEvery = time.Minute
)

// sweep compacts, in the background, a range that is mostly deleted keys. A
// list that entries pass through, such as the unlinked events, would otherwise
// take as long as all that it ever held.
func (s *Store) sweep(db *pebble.DB, from, to string) {
	now, last := time.Now().Unix(), s.swept.Load()
	if now-last >= int64(sweepEvery.Seconds()) && s.swept.CompareAndSwap(last, now) {
		s.ranges.Go(func() { _ = db.Compact(s.life, []byte(from), []byte(to), false) })
	}
}
