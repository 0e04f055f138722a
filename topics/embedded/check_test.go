package embedded

import (
	"bytes"
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func edit(t *testing.T, path string, change func([]byte) []byte) {
	check(t, os.WriteFile(path, change(must(os.ReadFile(path))), 0o600))
}

func segmentFiles(dir string) map[string]string {
	files := map[string]string{}
	for _, path := range must(filepath.Glob(filepath.Join(partitionsDir(dir), "*", "*.dat"))) {
		files[path] = string(must(os.ReadFile(path)))
	}
	return files
}

func TestDamagedLogIsRefusedAndLeftAlone(t *testing.T) {
	r := start(t, Config{segmentBytes: 300})
	r.fill(events, 15)
	segments := r.current().byName[events].partitions[0].segments
	path := func(dir string, i int) string {
		return segmentPath(filepath.Join(partitionsDir(dir), "events-0"), segments[i].Base)
	}
	last := len(segments) - 1
	flip := func(at int) func([]byte) []byte {
		return func(b []byte) []byte { b[(at+len(b))%len(b)] ^= 1; return b }
	}
	for name, c := range map[string]struct {
		damage func(dir string)
		want   string
	}{
		"bit in the first segment": {func(d string) { edit(t, path(d, 0), flip(70)) }, "0.dat is corrupt"},
		"bit in the last record":   {func(d string) { edit(t, path(d, last), flip(-2)) }, "is corrupt"},
		"bit in an offset":         {func(d string) { edit(t, path(d, last), flip(7)) }, "is corrupt"},
		"cut short":                {func(d string) { check(t, os.Truncate(path(d, last), segments[last].Size-1)) }, "cut short"},
		"first segment gone":       {func(d string) { os.Remove(path(d, 0)) }, "0.dat is missing"},
		"middle segment gone":      {func(d string) { os.Remove(path(d, 1)) }, "is missing"},
		"last segment gone":        {func(d string) { os.Remove(path(d, last)) }, "15 records were confirmed"},
		"partition gone":           {func(d string) { os.RemoveAll(filepath.Dir(path(d, 0))) }, "15 records were confirmed"},
		"log gone":                 {func(d string) { os.RemoveAll(logDir(d)) }, "does not list events-0"},
		"topics garbled":           {func(d string) { edit(t, topicsPath(d), flip(0)) }, "topics.json is damaged"},
		"meta gone":                {func(d string) { os.Remove(filepath.Join(logDir(d), "meta.json")) }, "meta.json is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := r.killedCopy()
			c.damage(dir)
			before := segmentFiles(dir)
			for range 2 { // a refusal must not clear the way for the next start
				_, err := Open(Config{Dir: dir, Events: events})
				wantError(t, err, c.want, "pledger import")
			}
			if !maps.Equal(before, segmentFiles(dir)) {
				t.Error("the refused start changed the log")
			}
		})
	}
}

func TestUnconfirmedTailIsDropped(t *testing.T) {
	r := start(t, Config{})
	r.fill(events, 3)
	check(t, r.commit(1))
	dir := r.killedCopy()
	tear := func(b []byte) []byte { return append(b, b[:len(b)/4]...) }
	edit(t, segmentPath(filepath.Join(partitionsDir(dir), "events-0"), 0), tear)
	edit(t, offsetsPath(dir), tear)

	r = start(t, Config{Dir: dir})
	r.fill(events, 1)
	check(t, r.commit(4))
	r = start(t, Config{Dir: r.killedCopy()})
	if records, offset := len(r.read(events)), r.committed(); records != 4 || offset != 4 {
		t.Errorf("got %d records and offset %d, want 4 and 4", records, offset)
	}
}

func TestDamagedDerivedTopicCanBeDropped(t *testing.T) {
	r := start(t, Config{})
	r.fill(events, 2)
	r.fill(table, 2)
	id := must(r.admin.ListTopics(limit(t)))[table].ID
	r.stop()
	dir := filepath.Join(partitionsDir(r.cfg.Dir), "table-0")
	check(t, os.Truncate(segmentPath(dir, 0), 10))
	_, err := Open(r.cfg)
	wantError(t, err, "No event is lost", "table-*")

	check(t, os.RemoveAll(dir))
	r = start(t, r.cfg)
	if must(r.admin.ListTopics(limit(t)))[table].ID == id || r.end(table) != 0 || r.end(events) != 2 {
		t.Error("want a new, empty topic beside the old events")
	}
}

// kfake takes a partition's age from the snapshot, or else from its first
// record after reading every segment into memory. It writes back what it took.
func TestStartAfterAKillLoadsOneSegmentAtATime(t *testing.T) {
	r := start(t, Config{segmentBytes: 1000})
	value := make([]byte, 400)
	for range 10 {
		rand.Read(value)
		must(r.send(events, "key", value))
	}
	r = start(t, Config{Dir: r.killedCopy()})
	r.stop()
	snapshot := must(os.ReadFile(filepath.Join(partitionsDir(r.cfg.Dir), "events-0", "snapshot.json")))
	if !bytes.Contains(snapshot, []byte(`"created_at":"0001-01-01`)) || !bytes.Contains(snapshot, []byte(`"high_watermark":10`)) {
		t.Errorf("kfake did not load from the snapshot: %s", snapshot)
	}
}

func TestGroupDoesNotWaitForMembersOfTheLastRun(t *testing.T) {
	join := func(r *running) {
		member := r.newClient(kgo.ConsumerGroup("group"), kgo.ConsumeTopics(events), kgo.DisableAutoCommit(),
			kgo.SessionTimeout(5*time.Minute), kgo.RebalanceTimeout(5*time.Minute), kgo.RequestRetries(0))
		check(t, member.PollFetches(limit(t)).Err())
	}
	r := start(t, Config{})
	r.fill(events, 1)
	join(r)
	r.stop()
	join(start(t, r.cfg))
}
