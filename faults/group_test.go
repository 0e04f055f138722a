package faults

import (
	"syscall"
	"testing"
	"time"
)

func TestProcessorsJoinLeaveAndDie(t *testing.T) {
	r := newRig(t, startKafka(t, 1).addresses("PLAINTEXT"), 200)
	front := r.serve("ingest,views")
	first, second, third := r.node("processor").start(), r.node("processor"), r.node("processor")
	steps := []struct {
		change  func()
		members int
	}{
		{func() { second.start() }, 2},
		{func() { third.start() }, 3},
		{first.stop, 2},
		{second.kill, 1},
		{func() { first.start() }, 2}, // with a cache that others' writes have passed
		{third.stop, 1},
	}
	for _, step := range steps {
		r.during(len(steps), 30*time.Millisecond, func() {
			r.afterAcks(2 * burst)
			step.change()
			r.awaitProcessors(step.members)
		})
	}
	r.judge(front)
}

// The frozen processor wakes with old rows in hand, after the other has taken
// its partitions and written newer ones.
func TestProcessorFrozenPastItsTimeout(t *testing.T) {
	n := kills(t, 5)
	r := newRig(t, startKafka(t, 1).addresses("PLAINTEXT"), 80*n)
	front := r.serve("ingest,views")
	processors := []*node{r.node("processor").start(), r.node("processor").start()}
	for i := range n {
		frozen := processors[i%2]
		r.awaitProcessors(2)
		front.settle()
		r.during(n, time.Millisecond, func() {
			r.afterAcks(1 + r.random.IntN(len(r.all)/n/2))
			frozen.signal(syscall.SIGSTOP)
			r.awaitProcessors(1)
		})
		front.settle()
		frozen.signal(syscall.SIGCONT)
	}
	r.awaitProcessors(2)
	t.Logf("%d freezes", n)
	r.judge(front)
}

func TestRollingRestartOfSeparateRoles(t *testing.T) {
	r := newRig(t, startKafka(t, 1).addresses("PLAINTEXT"), 150)
	var nodes []*node
	for _, roles := range []string{"ingest", "processor", "views,reconciler,notifier"} {
		nodes = append(nodes, r.node(roles).launch(), r.node(roles).launch()) // all race to create the topics
	}
	for _, n := range nodes {
		n.awaitReady()
	}
	r.ingests = nodes[:2]
	for _, n := range nodes {
		r.during(len(nodes), 10*time.Millisecond, func() {
			r.afterAcks(2 * burst)
			n.stop()
			n.start()
		})
	}
	r.sendRest()

	// A drain answers every request that it has taken, so nothing was stored twice.
	stored := r.storedDeliveries()
	for event, acked := range r.acked {
		if stored[event] != acked {
			t.Errorf("%s was stored %d times and acknowledged %d times", event, stored[event], acked)
		}
	}
	r.judgeAPI("the other view", nodes[5], stored)
	r.judge(nodes[4])
}
