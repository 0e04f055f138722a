package replica_test

import (
	"errors"
	"testing"

	"pledger/testkit/viewtest"
	"pledger/topics/replica"
)

var must = viewtest.Must

func TestTheCopyIsAlwaysAPrefixOfTheChangelog(t *testing.T) {
	cluster := viewtest.NewChangelog(t, t.TempDir(), 1).Cluster
	rows, err := replica.Open(cluster)
	must(t, err)
	holds := func(what, want string, next int64) {
		t.Helper()
		if row, err := rows.Get("p/a"); err != nil || string(row) != want || rows.Position()[0] != next {
			t.Fatalf("%s: row %q at %v, %v; want %q at %d", what, row, rows.Position(), err, want, next)
		}
	}
	record := func(offset int64, row string) replica.Record {
		return replica.Record{Offset: offset, Key: "p/a", Row: []byte(row)}
	}

	must(t, rows.Add(0, 0, record(0, "first"), record(5, "after a compacted stretch")))
	holds("two records", "after a compacted stretch", 6)
	must(t, rows.Add(0, 0, record(0, "first")))
	holds("a slower reader's record", "after a compacted stretch", 6)
	if err := rows.Add(0, 7, record(7, "too far")); !errors.Is(err, replica.ErrGap) {
		t.Errorf("a record past a gap: %v", err)
	}
	must(t, rows.Add(0, 5, record(5, "known"), record(6, "next")))
	holds("an overlap", "next", 7)

	must(t, rows.Close())
	rows, err = replica.Open(cluster)
	must(t, err)
	defer rows.Close()
	holds("after a restart", "next", 7)
	must(t, rows.Check(t.Context()))
	holds("ahead of an empty changelog", "", 0)
	if err := rows.Add(0, 7, record(7, "from a reader that was not told")); !errors.Is(err, replica.ErrGap) {
		t.Errorf("after it was emptied: %v", err)
	}
}
