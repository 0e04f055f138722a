package faults

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"pledger/testkit/sim"
)

// BenchmarkEmbeddedLimits measures the disk that a ledger of PLEDGER_TEST_EVENTS
// events takes, and the time and memory to start it after a kill. It needs Linux.
func BenchmarkEmbeddedLimits(b *testing.B) {
	const eventsPerGift = 72 // a year of monthly Stripe renewals
	world := sim.New(sim.Config{
		Seed: 1, Gifts: max(setting(b, "EVENTS", 100_000)/eventsPerGift, 1),
		SignUps: 30 * 24 * time.Hour, Interval: sim.Monthly, Eventful: 1, Lasting: true,
	})
	deliveries := sim.Chaos{Seed: 1, Late: 0.05}.Schedule(world.Events())
	r := newRig(b, nil, 0)
	pledger := r.serve(allRoles)
	_, err := sim.Sender{URL: pledger.ingest, Connections: 64}.Send(b.Context(), deliveries)
	check(b, err)
	check(b, pledger.api().Settle(b.Context()))
	busy := folderBytes(pledger.brokerDir())

	var peak uint64
	for b.Loop() {
		b.StopTimer()
		pledger.kill()
		b.StartTimer()
		pledger.start().settle()
		process, err := procfs.NewProc(pledger.cmd.Process.Pid)
		check(b, err)
		status, err := process.NewStatus()
		check(b, err)
		peak = max(peak, status.VmHWM)
	}
	perStart := b.Elapsed().Seconds() / float64(b.N)

	// A quiet broker compacts within a second, and the work folder shows it doing so.
	time.Sleep(2 * time.Second)
	eventually(b, "compaction ends", 100*time.Millisecond, func() bool { return !pledger.compacting() })
	found, err := sim.Judge{World: world, SkipContributions: true}.Check(b.Context(), pledger.api())
	check(b, err)
	check(b, found.Err())

	var pause time.Duration
	for _, match := range regexp.MustCompile(`paused=(\S+)`).FindAllStringSubmatch(pledger.output(), -1) {
		paused, err := time.ParseDuration(match[1])
		check(b, err)
		pause = max(pause, paused)
	}
	var bodies int
	var body []byte
	for _, d := range deliveries {
		body = d.Append(body[:0])
		bodies += len(body)
	}
	events, log := float64(len(deliveries)), folderBytes(pledger.brokerDir())
	for unit, value := range map[string]float64{
		"ns/op": 0, "events": events, "start-s": perStart, "pause-s": pause.Seconds(), "start-peak-MB": float64(peak) / 1e6,
		"body-B/event":     float64(bodies) / events,
		"ledger-B/event":   folderBytes(pledger.brokerDir("log", "partitions", r.names.Events+"-0")) / events,
		"log-busy-B/event": busy / events,
		"log-B/event":      log / events,
		"cache-B/event":    (folderBytes(pledger.dataDir) - log) / events,
	} {
		b.ReportMetric(value, unit)
	}
}

// folderBytes leaves out files that vanish while it counts.
func folderBytes(dir string) (total float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += float64(info.Size())
		}
		return nil
	})
	return total
}
