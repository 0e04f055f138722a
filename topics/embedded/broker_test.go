package embedded

import (
	"bytes"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func (r *running) commit(offset int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(events, 0, offset, -1)
	return r.admin.CommitAllOffsets(limit(r.t), "group", offsets)
}

func (r *running) committed() int64 {
	offset, _ := must(r.admin.FetchOffsets(limit(r.t), "group")).Lookup(events, 0)
	return offset.At
}

func TestRestartKeepsRecordsOffsetsAndTopicIDs(t *testing.T) {
	r := start(t, Config{segmentBytes: 500})
	r.fill(events, 20)
	large := make([]byte, MaxMessageBytes)
	rand.Read(large)
	must(r.send(events, "large", large))
	check(t, r.commit(7))
	id := must(r.admin.ListTopics(limit(t)))[events].ID
	r.stop()

	r = start(t, r.cfg)
	r.fill(events, 1)
	if got := r.read(events); len(got) != 22 || !bytes.Equal(got[20].Value, large) {
		t.Errorf("got %d records, want 22 with the large one intact", len(got))
	}
	if got := must(r.admin.ListTopics(limit(t)))[events].ID; got != id {
		t.Errorf("the topic's ID changed from %v to %v", id, got)
	}
	if got := r.committed(); got != 7 {
		t.Errorf("committed offset is %d, want 7", got)
	}
}

func TestFolderIsPrivateAndLocked(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o755))
	r := start(t, Config{Dir: dir})
	if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o700 {
		t.Errorf("mode is %o", mode)
	}
	_, err := Open(r.cfg)
	wantError(t, err, "another pledger process", "--data-dir")
	r.fill(events, 1)
}
