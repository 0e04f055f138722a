package reconcile_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/topics"
)

// BenchmarkReconcile brings three years of -gifts monthly gifts into an empty
// ledger, and then runs again: at once, after an ordinary hour of webhooks, and
// as a full pass. The service is a process of its own, so that the memory is
// all pledger's, embedded broker included. No rate limit holds it back.
func BenchmarkReconcile(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "pledger")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../cmd/pledger").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	for _, p := range sim.Providers {
		b.Run(string(p), func(b *testing.B) {
			ctx, hour := b.Context(), end.Add(time.Hour)
			w := sim.New(sim.Config{
				Seed: seed, Providers: []sim.Provider{p}, Gifts: gifts, Start: end.AddDate(-3, 0, 1), End: hour,
				SignUps: 30 * day, Interval: sim.Monthly, Eventful: 1, Lasting: true,
			})
			api, err := sim.Serve(w)
			check(b, err)
			defer api.Close()
			sender, views := serveApart(b, binary, api)
			measure := func(name, query string) topics.Report {
				peak, started := watchMemory(ctx, views), time.Now()
				answer, err := views.Post(ctx, "/v1/reconcile"+query)
				check(b, err)
				report := reportIn(b, answer)
				if report.Outcome != topics.Complete || !report.Clean() || (name == "quiet" || name == "full") && report.Appended > 0 {
					b.Errorf("the %s run: %s", name, brief(report))
				}
				b.ReportMetric(time.Since(started).Seconds(), name+"-s")
				b.ReportMetric(float64(report.Calls), name+"-calls")
				b.ReportMetric(peak(), name+"-MB")
				return report
			}
			api.SetTime(end)
			b.ReportMetric(float64(measure("first", "").Appended), "first-events")
			measure("quiet", "")
			api.SetTime(hour)
			_, err = sender.Send(ctx, sim.InOrder(w.Between(end, hour)))
			check(b, err)
			hourly, weekly := measure("hour", "").Calls, measure("full", "?full=true").Calls
			b.ReportMetric(float64(720*hourly+weekly*30/7), "month-calls")
			b.ReportMetric(0, "ns/op")
			found, err := sim.Judge{World: w, At: hour, Grade: sim.Reconciled, SkipContributions: true}.Check(ctx, views)
			check(b, err)
			check(b, found.Err())
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func serveApart(b *testing.B, binary string, api *sim.Server) (sim.Sender, sim.Views) {
	dir, ingest, address := b.TempDir(), freeAddress(b), freeAddress(b)
	flags, err := api.Flags(dir)
	check(b, err)
	serve := exec.CommandContext(b.Context(), binary, slices.Concat([]string{
		"serve", "--data-dir=" + dir, "--ingest-addr=" + ingest, "--views-addr=" + address, "--reconcile-every=0", "--reconcile-rate=1e6",
	}, flags, api.KeyFlags())...)
	if testing.Verbose() {
		serve.Stderr = os.Stderr
	}
	check(b, serve.Start())
	b.Cleanup(func() { _ = serve.Wait() })
	views := sim.Views{URL: "http://" + address}
	testkit.Eventually(b, "the service is ready", func() bool {
		_, err := views.Get(b.Context(), "/readyz")
		return err == nil
	})
	return sim.Sender{URL: "http://" + ingest, PayPalURL: api.PayPalURL, Connections: 16}, views
}

var resident = regexp.MustCompile(`\nprocess_resident_memory_bytes (\S+)`)

// watchMemory returns a function that stops watching, and gives the most memory
// that the service has held meanwhile, in MB.
func watchMemory(ctx context.Context, views sim.Views) (stop func() float64) {
	var peak float64
	sample := func() {
		if metrics, err := views.Get(ctx, "/metrics"); err == nil && resident.Match(metrics) {
			bytes, _ := strconv.ParseFloat(string(resident.FindSubmatch(metrics)[1]), 64)
			peak = max(peak, bytes/1e6)
		}
	}
	watching, cancel := context.WithCancel(ctx)
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for topics.Pause(watching, 250*time.Millisecond) == nil {
			sample()
		}
	})
	return func() float64 {
		cancel()
		sampling.Wait()
		sample()
		return peak
	}
}
