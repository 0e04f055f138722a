package processor_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/sim"
)

// The broker refuses each step of a commit in turn. No later step may have
// happened, and nothing may be missing once it relents.
func TestACommitStopsAtTheStepThatFails(t *testing.T) {
	produce := []kmsg.Key{kmsg.Produce}
	for name, step := range map[string]struct {
		fault   kfake.Fault
		hasRows bool
	}{
		"subscriptions": {kfake.Fault{Keys: produce, Topic: names.Subscriptions}, false},
		"contributions": {kfake.Fault{Keys: produce, Topic: names.Contributions}, false},
		"loop":          {kfake.Fault{Keys: produce, Topic: names.Loop}, false},
		"changelog":     {kfake.Fault{Keys: produce, Topic: names.Table}, false},
		"offsets":       {kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}}, true},
	} {
		for _, when := range []string{"catching up", "keeping up"} {
			t.Run(name+" while "+when, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, 0, func(s *app.Settings) { s.Partitions, s.Roles = 1, []string{app.RoleIngest} })
				gift := r.world.Tell(sim.Stripe, func(s *sim.Story) { s.SignUp(); s.RefundNow(s.Pay(), 40) })
				// Duplicates write no outputs, and their offsets must wait all the same.
				stream := sim.Chaos{Twice: 1}.Schedule(gift.Events())
				all := func(s *app.Settings) { s.Roles = []string{app.RoleIngest, app.RoleProcessor, app.RoleViews} }
				if when == "keeping up" {
					r.restart(all)
				}
				step := step
				step.fault.Count = -1
				fault := r.broker.Fault(step.fault)
				if r.Send(stream); when == "catching up" {
					r.restart(all)
				}
				testkit.Eventually(t, "the processor has failed", func() bool { return !r.hasMetric("pledger_processor_restarts_total 0") })
				// Batches of live traffic can be too small to need the step, and then commit.
				committed, err := r.Cluster().Committed(t.Context())
				if err != nil || when == "catching up" && committed[names.Events].Sum() != 0 {
					t.Errorf("offsets were committed past a failed step: %v, %v", committed, err)
				}
				if rows := len(r.latest(names.Table)); when == "catching up" && rows > 0 != step.hasRows {
					t.Errorf("the changelog has %d rows", rows)
				}

				r.Stop() // this saves the local store, which must not be ahead of the changelog
				fault.Remove()
				r.restart()
				r.mustBeRight()
				if got := r.deliveries(); got != len(stream) {
					t.Errorf("%d deliveries noted, want %d", got, len(stream))
				}
			})
		}
	}
}

// A row in another partition than its events is lost at the next recovery.
func TestEveryTopicIsPartitionedAlike(t *testing.T) {
	t.Parallel()
	r := newRig(t, 12)
	stream := r.stream()
	r.Send(stream[:len(stream)/2])
	r.Settle()
	r.restart(r.forget)
	r.Send(stream[len(stream)/2:])
	r.mustBeRight()
	for _, topic := range []string{names.Events, names.Loop, names.Table, names.Subscriptions, names.Contributions} {
		if err := r.Cluster().Scan(t.Context(), topic, func(record *kgo.Record) error {
			if want := r.Cluster().PartitionOf(string(record.Key)); record.Partition != want {
				t.Fatalf("%s has %s in partition %d, want %d", topic, record.Key, record.Partition, want)
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
}

// The broker takes no write until the processor has been cut off from its group
// for longer than its lease. The batch that it held must never arrive.
func TestAProcessorOutOfTouchDropsItsBatch(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, func(s *app.Settings) { s.SessionTimeout = time.Second })
	var cutOff atomic.Bool
	r.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat, kmsg.JoinGroup}, TopLevel: true, Err: kerr.CoordinatorLoadInProgress, Count: -1,
		When: func(kmsg.Request) bool { return cutOff.Load() }})
	retried := r.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: names.Table, Err: kerr.NotEnoughReplicas, Count: -1})
	r.Send(r.stream())
	testkit.Eventually(t, "a batch is being retried", func() bool { return retried.Hits() > 0 })
	cutOff.Store(true)
	testkit.Eventually(t, "the processor gives up", func() bool { return !r.Ready() })
	retried.Remove()
	if rows := len(r.latest(names.Table)); rows > 0 {
		t.Errorf("%d rows were written without a lease", rows)
	}
	cutOff.Store(false)
	r.mustBeRight()
}

func TestRecordsOfOtherWritersStopNoPartition(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	for _, topic := range []string{names.Events, names.Loop} {
		r.produce(topic, "stripe/sub_x", []byte("not pledger's"))
		r.produce(topic, "", nil)
	}
	r.Send(r.stream())
	r.mustBeRight()
	if !r.hasMetric(`pledger_processor_faults_total{kind="foreign_record"} 4`) {
		t.Error("the foreign records were not counted")
	}
}

func TestACacheThatIsAheadOfARestoredBrokerIsNotTrusted(t *testing.T) {
	t.Parallel()
	world := sim.New(sim.Config{Seed: 4, Gifts: 4})
	stream := sim.InOrder(world.Events())
	p := testkit.Start(t)
	p.Send(stream[:10])
	p.Settle()
	p.Stop()
	broker, kept := filepath.Join(p.Settings.DataDir, "broker"), filepath.Join(t.TempDir(), "copy")
	if err := os.CopyFS(kept, os.DirFS(broker)); err != nil {
		t.Fatal(err)
	}
	p = p.Restart()
	p.Send(stream[10:])
	p.Settle()
	p.Stop()
	if err := errors.Join(os.RemoveAll(broker), os.Rename(kept, broker)); err != nil {
		t.Fatal(err)
	}
	p = p.Restart()
	p.Send(stream[10:])
	p.Judge(sim.Judge{World: world})
}

// As from a processor that froze and wrote after its successor.
func TestAStaleRowFromAnotherWriterIsMended(t *testing.T) {
	t.Parallel()
	r := newRig(t, 6, func(s *app.Settings) { s.Partitions = 1 })
	stream := sim.InOrder(r.world.Events())
	r.Send(stream[:len(stream)/3])
	r.Settle()
	stale := r.latest(names.Table)
	r.Send(stream[len(stream)/3 : len(stream)-1])
	r.Settle()
	for key, row := range stale {
		r.produce(names.Table, key, row)
	}
	r.Send(stream[len(stream)-1:])
	testkit.Eventually(t, "the rows are mended", func() bool { return r.verify().Count == 0 })
	r.mustBeRight()
	if !r.hasMetric(`pledger_processor_faults_total{kind="second_writer"} 1`) {
		t.Error("the other writer went unnoticed")
	}
}
