package faults

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// onBothBrokers runs a scenario on the embedded broker and, if asked for, on Kafka.
func onBothBrokers(t *testing.T, scenario func(t *testing.T, brokers []string)) {
	t.Run("embedded", func(t *testing.T) { scenario(t, nil) })
	t.Run("kafka", func(t *testing.T) { scenario(t, startKafka(t, 1).addresses("PLAINTEXT")) })
}

// kills returns how many to make: the given part of PLEDGER_TEST_KILLS.
func kills(t *testing.T, part int) int { return max(setting(t, "KILLS", 8)/part, 2) }

// writesTo signals, to whoever is waiting at that moment, each write to a topic.
func (r *rig) writesTo(topic string) <-chan struct{} {
	written := make(chan struct{})
	client := r.client(kgo.ConsumeTopics(topic), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))
	go func() {
		for fetches := client.PollFetches(context.Background()); !fetches.IsClientClosed(); fetches = client.PollFetches(context.Background()) {
			if fetches.NumRecords() > 0 {
				select {
				case written <- struct{}{}:
				default:
				}
			}
		}
	}()
	return written
}

// No reprocess runs here: it would mend whatever a kill had lost.
func TestKillsUnderTraffic(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, brokers []string) {
		n := kills(t, 1)
		r := newRig(t, brokers, 40+8*n)
		pledger := r.serve(allRoles)
		stages := []<-chan struct{}{r.writesTo(r.names.Contributions), r.writesTo(r.names.Loop), r.writesTo(r.names.Table)}
		for i := range n {
			r.during(n, time.Millisecond, func() {
				r.afterAcks(1 + r.random.IntN(len(r.all)/n/2))
				if i%2 == 0 {
					r.jitter(20 * time.Millisecond)
				} else {
					select { // in the middle of a commit, which chance alone seldom hits
					case <-stages[i/2%len(stages)]:
					case <-time.After(time.Second):
					}
				}
				pledger.kill()
				if i%4 == 3 { // once more, while it recovers
					pledger.launch()
					r.jitter(300 * time.Millisecond)
					pledger.kill()
				}
				pledger.start()
			})
		}
		t.Logf("%d kills under traffic, and %d more during start-up", n, n/4)
		r.judge(pledger)
	})
}

// Each reprocess must finish by itself after the kill, and put back the
// documents that were deleted before it.
func TestKillsDuringReprocess(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, brokers []string) {
		n := kills(t, 5)
		r := newRig(t, brokers, 150)
		pledger := r.serve(allRoles)
		r.sendRest()
		for landed := 0; landed < n; {
			pledger.settle()
			r.spoilDocuments()
			admin := r.admin()
			reprocess := pledger.command(patient(t), "reprocess")
			check(t, reprocess.Start())
			ended := make(chan error, 1)
			go func() { ended <- reprocess.Wait() }()
			eventually(t, "the offsets are reset", time.Millisecond, func() bool { return len(ended) > 0 || r.backlog(admin) > 0 })
			r.jitter(150 * time.Millisecond)
			pledger.kill()
			if <-ended != nil {
				landed++
			}
			pledger.start().settle()
			r.judgeTopics()
		}
		t.Logf("%d kills during a reprocess", n)
		r.judge(pledger)
	})
}

func TestKillsDuringCompaction(t *testing.T) {
	n := kills(t, 5)
	r := newRig(t, nil, 30)
	pledger := r.serve(allRoles, "COMPACT_BYTES=1")
	for landed := 0; landed < n; {
		r.during(n, 10*time.Millisecond, func() {
			r.afterAcks(burst)
			eventually(t, "a compaction starts", 100*time.Microsecond, pledger.compacting)
			r.jitter(30 * time.Millisecond)
			if pledger.kill(); pledger.compacting() {
				landed++
			}
			pledger.start()
		})
	}
	r.during(1, 10*time.Millisecond, func() {
		before := pledger.count("compacted the")
		eventually(t, "a compaction ends under traffic", 20*time.Millisecond, func() bool { return pledger.count("compacted the") > before })
	})
	t.Logf("%d kills during a compaction, and %d compactions that finished", n, pledger.count("compacted the"))
	r.judge(pledger)
}
