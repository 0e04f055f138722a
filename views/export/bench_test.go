package export_test

import (
	"bufio"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"pledger/testkit/sim"
	"pledger/testkit/viewtest"
	"pledger/views/export"
)

var contributions = flag.Int("contributions", 1_000_000, "size of the ledger in BenchmarkExport")

// peakMB returns the process's highest resident memory since the last call.
func peakMB(b *testing.B) float64 {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil || os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) != nil {
		b.Skip("it reads memory as Linux reports it")
	}
	var kilobytes float64
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &kilobytes)
	viewtest.Must(b, err)
	return kilobytes * 1024 / 1e6
}

// BenchmarkExport downloads each export, and reports how far resident memory
// rises above that of the idle process with its garbage returned. It should be
// under 100 MB.
func BenchmarkExport(b *testing.B) {
	const months, step = 20, 2000
	log := viewtest.NewChangelog(b, b.TempDir(), 1)
	gifts := max(*contributions/months, 1)
	for done := 0; done < gifts; done += step { // PayPal, because one event makes a contribution
		start := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
		w := sim.New(sim.Config{
			Seed: uint64(done), Providers: []sim.Provider{sim.PayPal}, Gifts: min(step, gifts-done),
			Start: start, End: start.AddDate(0, months, 0), SignUps: 25 * 24 * time.Hour, Interval: sim.Monthly, Lasting: true,
		})
		var events []sim.Event
		for _, g := range w.Gifts { // gift by gift, so that the changelog has each row about once
			events = append(events, g.Events()...)
		}
		log.Deliver(sim.InOrder(events))
		clear(log.Rows)
	}
	view := log.Open()
	export.Register(view.Port, log.Cluster, view.Table)
	view.Start().CatchUp()
	server := httptest.NewServer(view.Port.Engine)
	defer server.Close()

	for kind, want := range map[string]int{export.Subscriptions: gifts, export.Contributions: gifts * months, export.Movements: gifts * months} {
		b.Run(kind, func(b *testing.B) {
			debug.FreeOSMemory()
			peakMB(b)
			idle := peakMB(b)
			for b.Loop() {
				response, err := http.Get(server.URL + "/v1/export/" + kind)
				viewtest.Must(b, err)
				lines, count := bufio.NewScanner(response.Body), 0
				for lines.Scan() {
					count++
				}
				if response.Body.Close(); lines.Err() != nil || count <= want {
					b.Fatalf("%d lines for %d rows: %v", count, want, lines.Err())
				}
			}
			b.ReportMetric(float64(want*b.N)/b.Elapsed().Seconds(), "rows/s")
			b.ReportMetric(peakMB(b)-idle, "added-MB")
		})
	}
}
