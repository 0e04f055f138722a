package table_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/viewtest"
	"pledger/topics/store"
	"pledger/topics/table"
)

var must = viewtest.Must

func tell(log *viewtest.Changelog, id string, second int64) {
	facts := ledger.Facts{At: ledger.Unix(second), Subscription: id, Bill: &ledger.Bill{ID: "in_" + id}}
	log.Tell("stripe/"+id, "evt_"+facts.At.Std().String(), time.Now(), facts, nil)
}

func keys(t *testing.T, v *viewtest.View) (keys []string) {
	t.Helper()
	must(t, v.Table.Each("", func(key string, _ *ledger.Row, damage error) error {
		keys = append(keys, key)
		return damage
	}))
	return keys
}

func same(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// counter is an index that notes the rows that it is shown.
type counter struct {
	version string
	held    sync.Map
	failing atomic.Bool
	busy    sync.Mutex
	shown   []string
}

func (c *counter) Version() string       { return c.version }
func (*counter) Load(*store.Store) error { return nil }

func (c *counter) Holds(key string) bool {
	_, held := c.held.Load(key)
	return held
}

func (c *counter) Update(_ *store.Store, changes table.Changes, set func(string, []byte)) error {
	c.busy.Lock()
	defer c.busy.Unlock()
	for row, damage := range changes {
		if damage != nil {
			return damage
		}
		c.held.Store(row.Key(), true)
		c.shown = append(c.shown, row.Key())
		set("\x01"+row.Key(), []byte(c.version))
	}
	if len(c.shown) > 0 && c.failing.Swap(false) {
		return errors.New("a fault in the index")
	}
	return nil
}

func (c *counter) take() (shown []string) {
	c.busy.Lock()
	defer c.busy.Unlock()
	shown, c.shown = c.shown, nil
	return shown
}

func startWith(log *viewtest.Changelog, index table.Index) *viewtest.View {
	v := log.OpenTable()
	v.Table.SetIndex(index)
	return v.Start()
}

func TestRowsGiftsAndWatches(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 2)
	v := log.OpenTable()
	if _, err := v.Table.Row("stripe/a"); !errors.Is(err, table.ErrLoading) {
		t.Errorf("before it has loaded: %v", err)
	}
	all, recent := v.Table.WatchGifts(0), v.Table.WatchGifts(ledger.Unix(20))
	tell(log, "a", 10)
	tell(log, "b", 10)
	tell(log, "b", 20)
	v.Start().CatchUp()

	same(t, "rows", keys(t, v), "stripe/a", "stripe/b", "stripe/in_a", "stripe/in_b")
	same(t, "all changes", all.Take(), "stripe/a", "stripe/b")
	same(t, "changes taken twice", all.Take())
	same(t, "recent changes", recent.Take(), "stripe/b")
	var gifts []string
	must(t, v.Table.Gifts("stripe/a", func(key string, newest ledger.Time) bool {
		gifts = append(gifts, key+newest.Std().Format(" 05"))
		return true
	}))
	same(t, "gifts after a", gifts, "stripe/b 20")
}

func TestARestartIndexesOnlyWhatChangedUnlessTheVersionDid(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	rowsShown := func(version string, want ...string) {
		t.Helper()
		index := &counter{version: version}
		startWith(log, index).CatchUp().Stop()
		same(t, "index "+version, index.take(), want...)
	}
	for second := range int64(5) {
		tell(log, "a", 1+second)
	}
	rowsShown("one", "stripe/a") // five rewrites of a row count once
	rowsShown("one")
	tell(log, "b", 1)
	rowsShown("one", "stripe/b")
	rowsShown("two", "stripe/a", "stripe/b")
}

func TestAFailedSaveLosesNoRow(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	tell(log, "a", 1)
	index := &counter{version: "one"}
	index.failing.Store(true)
	v := startWith(log, index).CatchUp()
	same(t, "rows", keys(t, v), "stripe/a", "stripe/in_a")
	must(t, v.Table.Read(func(s *store.Store) error {
		entry, err := s.Get("\x01stripe/a")
		same(t, "the entry", []string{string(entry)}, "one")
		return err
	}))
}

func TestACacheAheadOfARestoredBrokerIsThrownAway(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), t.TempDir()
	log := viewtest.NewChangelog(t, dir, 1)
	tell(log, "a", 1)
	log.Close()
	must(t, os.CopyFS(filepath.Join(backup, "broker"), os.DirFS(filepath.Join(dir, "broker"))))

	log = viewtest.NewChangelog(t, dir, 1)
	tell(log, "b", 1)
	log.OpenTable().Start().CatchUp().Stop()
	must(t, os.Rename(filepath.Join(dir, "cache"), filepath.Join(backup, "cache")))

	same(t, "rows", keys(t, viewtest.NewChangelog(t, backup, 1).OpenTable().Start().CatchUp()), "stripe/a", "stripe/in_a")
}

func TestAViewThatCannotSaveStopsAnswering(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	index := &counter{version: "one"}
	v := startWith(log, index).CatchUp()
	index.busy.Lock()
	tell(log, "a", 1)
	testkit.Eventually(t, "a save has been stuck for long", v.Table.AgeSave)
	if _, err := v.Table.Row("stripe/a"); !errors.Is(err, table.ErrLoading) {
		t.Errorf("while it is stuck: %v", err)
	}
	index.busy.Unlock()
	same(t, "rows afterwards", keys(t, v.CatchUp()), "stripe/a", "stripe/in_a")
}

// A payment that is linked before the next save costs the index nothing, and
// one that the index has listed as unlinked must be shown to it again.
func TestAForwardedRowReachesOnlyAnIndexThatHoldsIt(t *testing.T) {
	t.Parallel()
	log, index := viewtest.NewChangelog(t, t.TempDir(), 1), &counter{version: "one"}
	unlinked := func(id string) {
		log.Tell("stripe/in_"+id, "evt_in_"+id, time.Now(), ledger.Facts{At: 1, Bill: &ledger.Bill{ID: "in_" + id}}, nil)
	}
	unlinked("a")
	tell(log, "a", 1)
	unlinked("b")
	v := startWith(log, index).CatchUp()
	same(t, "shown at first", index.take(), "stripe/a", "stripe/in_b")
	tell(log, "b", 1)
	v.CatchUp()
	same(t, "shown once linked", index.take(), "stripe/b", "stripe/in_b")
}
