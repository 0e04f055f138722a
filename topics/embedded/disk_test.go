package embedded

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestNobodyHearsOfARecordBeforeItIsSynced(t *testing.T) {
	syncing, proceed := make(chan struct{}), make(chan struct{})
	r := start(t, Config{syncFile: func(*os.File) error { close(syncing); <-proceed; return nil }})
	reader := r.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{events: {0: kgo.NewOffset().At(0)}}))
	acked := make(chan error, 1)
	go func() { _, err := r.send(events, "key", nil); acked <- err }()
	<-syncing
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	early := reader.PollFetches(ctx).NumRecords() > 0 || len(acked) > 0
	close(proceed)
	if early {
		t.Fatal("the record was fetched or acknowledged during its sync")
	}
	check(t, <-acked)
	check(t, reader.PollFetches(limit(t)).Err())
}

func TestFailedSyncIsNeverAcknowledged(t *testing.T) {
	for name, segmentBytes := range map[string]int64{"within a segment": 0, "first of a segment": 1} {
		t.Run(name, func(t *testing.T) {
			var failing atomic.Bool
			r := start(t, Config{segmentBytes: segmentBytes, syncFile: func(*os.File) error {
				if failing.Load() {
					return syscall.EIO
				}
				return nil
			}})
			r.fill(events, 2)
			failing.Store(true)
			once := r.newClient(kgo.RecordRetries(1))
			if once.ProduceSync(limit(t), &kgo.Record{Topic: events, Key: []byte("doomed")}).FirstErr() == nil {
				t.Fatal("acknowledged")
			}
			once.Close()
			failing.Store(false)
			must(r.send(events, "after", nil))
			for _, r := range []*running{r, start(t, Config{Dir: r.killedCopy()})} {
				if got := r.read(events); len(got) != 3 || string(got[2].Key) != "after" {
					t.Errorf("got %d records, the third %q", len(got), got[2].Key)
				}
			}
		})
	}
}

// A folder in a file's place makes kfake's own write fail, as a full disk would.
func TestTopicThatWasNotSavedIsNotAcknowledged(t *testing.T) {
	r := start(t, Config{})
	obstacle := topicsPath(r.cfg.Dir) + ".tmp"
	check(t, os.Mkdir(obstacle, 0o700))
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := r.admin.CreateTopic(ctx, 1, 1, nil, "new"); err == nil {
		t.Error("acknowledged")
	}
	check(t, os.Remove(obstacle))
	r.fill(events, 1)
}

func TestFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	disk := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small disk: %s", out)
	}
	t.Cleanup(func() { check(t, exec.Command("umount", disk).Run()) })
	ballast := filepath.Join(disk, "ballast")
	check(t, os.WriteFile(ballast, make([]byte, 2<<20), 0o600))
	r := start(t, Config{Dir: filepath.Join(disk, "broker"), segmentBytes: 200_000})

	var acked [][]byte
	send := func() error {
		value := make([]byte, 50_000)
		rand.Read(value)
		_, err := r.send(events, "key", value)
		if err == nil {
			acked = append(acked, value)
		}
		return err
	}
	for send() == nil {
	}
	must(r.send(table, "key", make([]byte, 50_000))) // accepted events can still be processed
	check(t, r.commit(1))

	// Something else takes the reserve too, and the broker must still start and serve reads.
	if os.WriteFile(ballast, make([]byte, 4<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	r.stop()
	r = start(t, r.cfg)
	if send() == nil || len(r.read(events)) != len(acked) {
		t.Fatal("want writes refused and reads served")
	}

	check(t, os.Remove(ballast))
	check(t, send())
	got := start(t, Config{Dir: r.killedCopy()}).read(events)
	for i := range max(len(got), len(acked)) {
		if i >= len(got) || i >= len(acked) || !bytes.Equal(got[i].Value, acked[i]) {
			t.Fatalf("stored %d records and acknowledged %d; they differ at %d", len(got), len(acked), i)
		}
	}
}

// A limit on file size fails kfake's write halfway, past the check for room.
func TestFailedWriteIsNeverAcknowledged(t *testing.T) {
	for name, c := range map[string]struct {
		segmentBytes int64
		idempotent   bool
	}{"within a segment": {}, "first of a segment": {segmentBytes: 1}, "idempotent producer": {idempotent: true}} {
		t.Run(name, func(t *testing.T) {
			r := start(t, Config{segmentBytes: c.segmentBytes})
			r.fill(events, 2)
			producer := r.newClient(kgo.RecordRetries(1))
			if c.idempotent {
				producer = must(kgo.NewClient(kgo.SeedBrokers(r.Seeds()...), kgo.Dialer(r.Dial), kgo.MetadataMinAge(10*time.Millisecond)))
				defer producer.Close()
			}
			var usual syscall.Rlimit
			check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
			check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
			defer syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual) //nolint:errcheck // the same call is checked below
			value := make([]byte, 900_000)
			rand.Read(value)
			if c.segmentBytes == 0 {
				must(r.send(events, "padding", value))
			} else {
				value = append(value, value...)
			}
			first, before := r.current(), r.end(events)
			result := make(chan error, 1)
			go func() { result <- producer.ProduceSync(limit(t), &kgo.Record{Topic: events, Value: value}).FirstErr() }()
			eventually(t, "the write fails", func() bool { return len(result) > 0 || r.current() != first })
			check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))

			want := before + 1
			if <-result == nil { // a retry, once the limit was lifted
				want++
			}
			r.fill(events, 1)
			if got := len(start(t, Config{Dir: r.killedCopy()}).read(events)); int64(got) != want {
				t.Errorf("%d records are stored and %d were acknowledged", got, want)
			}
		})
	}
}
