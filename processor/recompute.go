package processor

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/store"
)

// recomputation is what Verify compares with, kept on disk so that its memory
// does not grow with the ledger: the rows as the events topic gives them, and a
// hash of each published document.
type recomputation struct {
	rules   Rules
	cluster *topics.Cluster
	dir     string
	scratch *store.Store
	cursor  *store.Cursor
	fold    ledger.Fold
	readers map[string]*topics.Reader
	foreign func(*kgo.Record, error)
}

// The key spaces of the scratch store. Those of published documents are their
// topics' names.
const (
	spaceRows    = "row\x00"
	spaceIDs     = "id\x00"
	spaceWanted  = "wanted\x00"
	spaceSuspect = "suspect\x00"
)

func (p *Processor) newRecomputation() (r *recomputation, err error) {
	c := p.cluster
	r = &recomputation{rules: p.rules, cluster: c, dir: filepath.Join(c.Config.CacheDir, "verify"), readers: map[string]*topics.Reader{}}
	if r.scratch, err = store.Open(r.dir, rand.Text()); err != nil {
		return nil, err
	}
	r.cursor = r.scratch.NewCursor()
	r.fold.Rows = scratchRows{r.scratch, r.cursor}
	for _, topic := range []string{c.Events, c.Subscriptions, c.Contributions} {
		reader, err := c.NewReader(topic, nil)
		if err != nil {
			return nil, errors.Join(err, r.close())
		}
		r.readers[topic] = reader
	}
	return r, nil
}

func (r *recomputation) close() error {
	for _, reader := range r.readers {
		reader.Close()
	}
	return errors.Join(r.cursor.Close(), r.scratch.Close(), os.RemoveAll(r.dir))
}

type scratchRows struct {
	store  *store.Store
	cursor *store.Cursor
}

func (s scratchRows) Get(key string) ([]byte, error)   { return s.cursor.Get(spaceRows + key) }
func (s scratchRows) Set(key string, row []byte) error { return s.store.Set(spaceRows+key, row) }

func (r *recomputation) row(key string) (*ledger.Row, error) {
	data, err := r.fold.Rows.Get(key)
	if err != nil {
		return nil, err
	}
	return ledger.DecodeRow(key, data)
}

// readEvents folds in the events that have been appended since the last call.
func (r *recomputation) readEvents(ctx context.Context, progress func(done, total int64)) error {
	reader := r.readers[r.cluster.Events]
	ends, err := r.cluster.Ends(ctx, r.cluster.Events)
	if err != nil {
		return err
	}
	// Documents are derived once, at the end, from the finished rows.
	later := func(*ledger.Row) *ledger.Gift { return nil }
	open, total := map[*ledger.Row]bool{}, ends.Sum()
	size := 0
	err = reader.ReadTo(ctx, ends, func(record *kgo.Record) error {
		event, err := topics.EventOf(record)
		if errors.Is(err, topics.ErrForeign) {
			r.foreign(record, err)
			return nil
		} else if err != nil {
			return err
		}
		row, err := r.fold.Row(string(record.Key))
		if err != nil {
			return err
		}
		row.Receive(event.Delivery, r.rules.Revision, func() (ledger.Facts, error) { return r.rules.read(&event) })
		if size += 128; !open[row] {
			open[row], size = true, size+row.Size()
		}
		if size < 2*openBytes {
			return nil
		}
		open, size = map[*ledger.Row]bool{}, 0
		progress(total-reader.Next.Behind(ends), total)
		return r.fold.Settle(later)
	})
	return errors.Join(err, r.fold.Settle(later))
}

// readDocuments notes the documents that have been published since the last call.
func (r *recomputation) readDocuments(ctx context.Context) error {
	for _, topic := range []string{r.cluster.Subscriptions, r.cluster.Contributions} {
		err := r.readers[topic].CatchUp(ctx, func(record *kgo.Record) error {
			var note []byte
			if record.Value != nil {
				note = binary.BigEndian.AppendUint64(nil, xxhash.Sum64(record.Value))
				note = append(note, gjson.GetBytes(record.Value, "subscription_id").Str...)
			}
			return r.scratch.Set(topic+"\x00"+string(record.Key), note)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// published returns the hash of a document in a derived topic, or zero.
func (r *recomputation) published(topic, key string) (uint64, error) {
	note, err := r.cursor.Get(topic + "\x00" + key)
	if note == nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(note), nil
}

// place is one key of one topic.
type place struct{ topic, key string }

// expected returns the hashes of all that a recomputed row accounts for.
func (r *recomputation) expected(row *ledger.Row) (map[place]uint64, error) {
	c := r.cluster
	want := map[place]uint64{{c.Table, row.Key()}: row.Digest()}
	gift := r.rules.Derive(row)
	if gift == nil {
		return want, nil
	}
	var err error
	add := func(at place, document any) {
		data, failed := json.Marshal(document)
		want[at], err = xxhash.Sum64(data), errors.Join(err, failed)
	}
	add(place{c.Subscriptions, row.Key()}, &gift.Subscription)
	for i := range gift.Contributions {
		add(place{c.Contributions, ledger.Key(row.Provider, gift.Contributions[i].ID)}, &gift.Contributions[i])
	}
	return want, err
}

// each calls see for a key space, and stops at its first error.
func (r *recomputation) each(ctx context.Context, space string, see func(key string, value []byte) error) error {
	var stopped error
	err := r.scratch.Range(space, store.After(space), func(key string, value []byte) bool {
		stopped = errors.Join(ctx.Err(), see(key[len(space):], value))
		return stopped == nil
	})
	return errors.Join(stopped, err)
}
