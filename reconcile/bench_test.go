package reconcile_test

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"pledger/testkit/sim"
)

// BenchmarkReconcile brings three years of -gifts monthly gifts into an empty
// ledger, and then runs again: at once, after an ordinary hour of webhooks, and
// as a full pass. The simulated provider shares the process and its cores.
func BenchmarkReconcile(b *testing.B) {
	for _, p := range sim.Providers {
		b.Run(string(p), func(b *testing.B) {
			hour := end.Add(time.Hour)
			r := start(b, sim.New(sim.Config{
				Seed: seed, Providers: []sim.Provider{p}, Gifts: gifts, Start: end.AddDate(-3, 0, 1), End: hour,
				SignUps: 30 * day, Interval: sim.Monthly, Eventful: 1, Lasting: true,
			}))
			r.Providers.SetTime(end)
			measure := func(name, query string) int {
				peak := watchMemory()
				started := time.Now()
				report := r.repair(query)
				b.ReportMetric(time.Since(started).Seconds(), name+"-s")
				b.ReportMetric(float64(report.Calls), name+"-calls")
				b.ReportMetric(peak(), name+"-MB")
				return report.Appended
			}
			b.ReportMetric(float64(measure("first", "")), "first-events")
			appended := measure("quiet", "")
			r.Providers.SetTime(hour)
			r.deliver(r.world.Between(end, hour))
			measure("hour", "")
			if appended += measure("full", "?full=true"); appended > 0 {
				b.Errorf("runs with nothing to find appended %d events", appended)
			}
			b.ReportMetric(0, "ns/op")
			r.Judge(sim.Judge{World: r.world, At: hour, Grade: sim.Reconciled, SkipContributions: true})
		})
	}
}

// watchMemory returns a function that stops watching, and gives the most memory
// that the Go runtime has held meanwhile, in MB.
func watchMemory() (stop func() float64) {
	debug.FreeOSMemory()
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	var peak uint64
	var watching sync.WaitGroup
	done := make(chan struct{})
	watching.Go(func() {
		for {
			metrics.Read(samples)
			peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	return func() float64 {
		close(done)
		watching.Wait()
		return float64(peak) / 1e6
	}
}
