package processor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
)

// View is the group table as a view shows it.
type View interface {
	Settle(context.Context) error
	Row(key string) (*ledger.Row, error)
	Each(prefix string, see func(key string, row *ledger.Row, damage error) error) error
}

// Verified is the outcome of Verify.
type Verified struct {
	Deliveries int64 `json:"deliveries"`
	Rows       int64 `json:"rows"`
	Documents  int64 `json:"documents"`
	// Busy counts the keys that new events kept changing while they were being
	// compared. Their rows were only checked for missing events.
	Busy int `json:"busy"`
	// Count is the number of differences, and Differences the first of them.
	Count       int          `json:"count"`
	Differences []Difference `json:"differences"`
}

// Difference is one place where stored state is not what the events give.
type Difference struct {
	Topic   string `json:"topic"`
	Key     string `json:"key"`
	Problem string `json:"problem"`
}

const (
	maxDifferences = 200
	// A round looks again at this many differing keys, up to maxLooks times each.
	roundSize = 20000
	maxLooks  = 5
)

type verification struct {
	*recomputation
	view   View
	result Verified
}

// suspect is a key that differed, perhaps only because traffic moved it.
type suspect struct {
	place
	row string // the key of the row that accounts for it
}

// Verify recomputes all state from the events topic, and compares it with the
// group table and the derived topics. It changes nothing, and works under traffic.
func (p *Processor) Verify(ctx context.Context, view View, progress topics.Progress) (_ Verified, err error) {
	if !p.verifying.TryLock() {
		return Verified{}, errors.New("a verification is already running")
	}
	defer p.verifying.Unlock()
	r, err := p.newRecomputation()
	if err != nil {
		return Verified{}, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	v := &verification{recomputation: r, view: view, result: Verified{Differences: []Difference{}}}
	r.foreign = func(record *kgo.Record, err error) {
		p.cluster.Log.Warn("verify skipped a record", "partition", record.Partition, "offset", record.Offset, "error", err)
	}
	progress("recomputing", 0, 0)
	if err := v.readEvents(ctx, func(done, total int64) { progress("recomputing", done, total) }); err != nil {
		return v.result, err
	}
	v.result.Deliveries = v.readers[p.cluster.Events].Next.Sum()
	for _, stage := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"waiting for the processor", v.catchUp},
		{"comparing", v.compareExpected},
		{"looking for strays", v.findStrays},
		{"looking for shared event IDs", v.findSharedIDs},
		{"looking again at what differed", v.confirm},
	} {
		progress(stage.name, 0, 0)
		if err := stage.run(ctx); err != nil {
			return v.result, err
		}
	}
	return v.result, nil
}

func (v *verification) report(at place, problem string) {
	if v.result.Count++; v.result.Count <= maxDifferences {
		v.result.Differences = append(v.result.Differences, Difference{at.topic, at.key, problem})
	}
}

func (v *verification) suspect(at place, row string) error {
	return v.scratch.Set(spaceSuspect+at.topic+"\x00"+at.key, append([]byte{}, row...))
}

// catchUp brings the stored state at least as far as the recomputed one.
func (v *verification) catchUp(ctx context.Context) error {
	for before := int64(-1); ; {
		attempt, cancel := context.WithTimeout(ctx, 30*time.Second)
		err := v.view.Settle(attempt)
		cancel()
		if err == nil {
			return v.readDocuments(ctx)
		} else if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		committed, err := v.cluster.Committed(ctx)
		if err != nil {
			return err
		}
		now := committed[v.cluster.Events].Sum() + committed[v.cluster.Loop].Sum()
		if now == before {
			return errors.New("the ledger does not settle; is a processor running?")
		}
		before = now
	}
}

// damagedHash stands for a row that cannot be decoded.
const damagedHash = 1

// actual returns the hash of what is stored at a place, or zero, and the row
// if the place is one.
func (v *verification) actual(at place) (uint64, *ledger.Row, error) {
	if at.topic != v.cluster.Table {
		hash, err := v.published(at.topic, at.key)
		return hash, nil, err
	}
	row, err := v.view.Row(at.key)
	if errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ledger.ErrNewerFormat) {
		return damagedHash, ledger.NewRow(at.key), nil
	} else if err != nil {
		return 0, nil, err
	}
	return row.Digest(), row, nil
}

func (v *verification) compareExpected(ctx context.Context) error {
	return v.each(ctx, spaceRows, func(key string, data []byte) error {
		row, err := ledger.DecodeRow(key, data)
		if err != nil {
			return err
		}
		want, err := v.expected(row)
		v.result.Rows++
		v.result.Documents += int64(len(want) - 1)
		for at, hash := range want {
			got, _, failed := v.actual(at)
			if err = errors.Join(err, failed); got != hash {
				err = errors.Join(err, v.suspect(at, key))
			}
			if at.topic != v.cluster.Table {
				err = errors.Join(err, v.scratch.Set(spaceWanted+at.topic+"\x00"+at.key, []byte{}))
			}
		}
		for _, e := range row.Entries {
			if e.Home == "" {
				err = errors.Join(err, v.scratch.Set(spaceIDs+ledger.Key(row.Provider, e.ID)+"\x00"+row.Owner(e), []byte{}))
			}
		}
		return err
	})
}

// findStrays looks for rows and documents that no event accounts for.
func (v *verification) findStrays(ctx context.Context) error {
	err := v.view.Each("", func(key string, row *ledger.Row, damage error) error {
		known, err := v.fold.Rows.Get(key)
		if known == nil && (damage != nil || row.Digest() != 0) {
			err = errors.Join(err, v.suspect(place{v.cluster.Table, key}, key))
		}
		return errors.Join(err, ctx.Err())
	})
	for _, topic := range []string{v.cluster.Subscriptions, v.cluster.Contributions} {
		err = errors.Join(err, v.each(ctx, topic+"\x00", func(key string, note []byte) error {
			if wanted, err := v.cursor.Get(spaceWanted + topic + "\x00" + key); wanted != nil || err != nil {
				return err
			}
			row := key
			if provider, _ := ledger.SplitKey(key); topic == v.cluster.Contributions {
				row = ledger.Key(provider, string(note[8:]))
			}
			return v.suspect(place{topic, key}, row)
		}))
	}
	return err
}

func (v *verification) findSharedIDs(ctx context.Context) error {
	var lastID, lastOwner string
	return v.each(ctx, spaceIDs, func(key string, _ []byte) error {
		id, owner, _ := strings.Cut(key, "\x00")
		if id == lastID {
			v.report(place{v.cluster.Events, id}, fmt.Sprintf("this event ID is under both %s and %s, and counts in each", lastOwner, owner))
		}
		lastID, lastOwner = id, owner
		return nil
	})
}

func (v *verification) confirm(ctx context.Context) error {
	var suspects []suspect
	flush := func() (err error) {
		for look := 0; look < maxLooks && len(suspects) > 0 && err == nil; look++ {
			suspects, err = v.lookAgain(ctx, suspects)
		}
		v.result.Busy, suspects = v.result.Busy+len(suspects), nil
		return err
	}
	err := v.each(ctx, spaceSuspect, func(key string, row []byte) error {
		topic, key, _ := strings.Cut(key, "\x00")
		if suspects = append(suspects, suspect{place{topic, key}, string(row)}); len(suspects) < roundSize {
			return nil
		}
		return flush()
	})
	return errors.Join(err, flush())
}

// lookAgain reads each suspect between two recomputations: one that the stored
// state has reached, and one that it cannot have passed. A key that is the
// same in both must be stored just so. It returns those that traffic changed.
func (v *verification) lookAgain(ctx context.Context, suspects []suspect) (busy []suspect, err error) {
	before, err := v.expectedNow(ctx, suspects)
	if err != nil {
		return nil, err
	}
	if err := v.catchUp(ctx); err != nil {
		return nil, err
	}
	got, lacking := make([]uint64, len(suspects)), make([]string, len(suspects))
	for i, s := range suspects {
		var row *ledger.Row
		if got[i], row, err = v.actual(s.place); err != nil {
			return nil, err
		}
		if row != nil && got[i] != before[i] {
			want, err := v.row(s.key)
			if err != nil {
				return nil, err
			}
			lacking[i] = row.Lacks(want)
		}
	}
	after, err := v.expectedNow(ctx, suspects)
	if err != nil {
		return nil, err
	}
	for i, s := range suspects {
		switch {
		case got[i] == before[i] || got[i] == after[i]:
		case got[i] == damagedHash:
			v.report(s.place, "it cannot be decoded")
		case lacking[i] != "":
			v.report(s.place, "it lacks event "+lacking[i])
		case before[i] != after[i]:
			busy = append(busy, s)
		case got[i] == 0:
			v.report(s.place, "it is missing")
		case after[i] == 0:
			v.report(s.place, "no event accounts for it")
		default:
			v.report(s.place, "it differs from what its events give")
		}
	}
	return busy, nil
}

func (v *verification) expectedNow(ctx context.Context, suspects []suspect) ([]uint64, error) {
	if err := v.readEvents(ctx, func(int64, int64) {}); err != nil {
		return nil, err
	}
	byRow := map[string][]int{}
	for i, s := range suspects {
		byRow[s.row] = append(byRow[s.row], i)
	}
	hashes := make([]uint64, len(suspects))
	for key, places := range byRow {
		row, err := v.row(key)
		if err != nil {
			return nil, err
		}
		want, err := v.expected(row)
		if err != nil {
			return nil, err
		}
		for _, i := range places {
			hashes[i] = want[suspects[i].place]
		}
	}
	return hashes, nil
}
