package console_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime"
	"testing"
	"time"

	"pledger/testkit/sim"
	"pledger/testkit/viewtest"
	"pledger/views/console"
)

// consoleOf serves a world's gifts with no ingest and no processor.
func consoleOf(t testing.TB, w *sim.World) *viewtest.View {
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	log.Deliver(sim.Usual.Schedule(w.Events()))
	clear(log.Rows)
	v := log.Open()
	v.Known = []string{"stripe", "paypal", "razorpay"}
	console.Register(v.Port, console.Config{
		Views: v.Service, Reports: desk{}, Notices: desk{}, Connected: func() bool { return true }, Now: time.Now, Log: slog.Default(),
	})
	return v.Start().CatchUp()
}

func timePages(b *testing.B, v *viewtest.View, paths ...string) {
	for i := 0; b.Loop(); i++ {
		if answer := v.Get(paths[i%len(paths)]); answer.Code != http.StatusOK {
			b.Fatal(answer.Body)
		}
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapInuse)/1e6, "heap-MB")
}

// BenchmarkPages times each page at two sizes. None should take more than three
// times as long at the larger. The heap includes the broker's and the simulator's.
func BenchmarkPages(b *testing.B) {
	for _, gifts := range []int{500, 50000} {
		b.Run(fmt.Sprintf("gifts=%d", gifts), func(b *testing.B) {
			start := time.Now().AddDate(0, -3, -10) // so that some gifts are overdue
			w := sim.New(sim.Config{
				Seed: 1, Providers: sim.Providers, Gifts: gifts, OneOffs: gifts / 10, Eventful: 1, Interval: sim.Monthly,
				Start: start, SignUps: 28 * 24 * time.Hour, End: start.AddDate(0, 3, 0),
			})
			v := consoleOf(b, w)
			// Each turn reads a different gift, so that no cache flatters the larger size.
			var pages, searches []string
			for _, g := range w.Gifts[:min(gifts, 5000)] {
				if g.Truth(w.Config.End, sim.Webhooks) != nil {
					pages, searches = append(pages, pathOf(g)), append(searches, "/subscriptions?q="+url.QueryEscape(g.Donor.Email))
				}
			}
			b.Run("gift", func(b *testing.B) { timePages(b, v, pages...) })
			b.Run("search", func(b *testing.B) { timePages(b, v, searches...) })
			for _, page := range [][2]string{
				{"overview", "/"}, {"list", "/subscriptions"}, {"filter", "/subscriptions?status=active&provider=paypal&mode=live"},
				{"overdue", "/subscriptions?overdue=true"}, {"attention", "/attention"}, {"unlinked", "/attention/unlinked"},
			} {
				b.Run(page[0], func(b *testing.B) { timePages(b, v, page[1]) })
			}
		})
	}
}

// BenchmarkLongGift times the page of a gift that was paid daily for ten years.
func BenchmarkLongGift(b *testing.B) {
	w := sim.New(sim.Config{Gifts: 1, Interval: sim.Daily, Eventful: 1, Lasting: true, SignUps: time.Hour, Start: time.Now().AddDate(-10, 0, 0), End: time.Now()})
	timePages(b, consoleOf(b, w), pathOf(w.Gifts[0]))
}
