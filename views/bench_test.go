package views_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"pledger/testkit/sim"
	"pledger/testkit/viewtest"
)

// loaded returns a changelog of monthly gifts, and how many deliveries made it.
func loaded(b *testing.B, config sim.Config, months int) (*sim.World, *viewtest.Changelog, int) {
	config.Seed, config.Interval, config.SignUps = 1, sim.Monthly, 28*24*time.Hour
	config.Start = time.Now().AddDate(0, -months, -4) // so that some gifts are overdue
	config.End = config.Start.AddDate(0, months, 0)
	w := sim.New(config)
	deliveries := sim.Usual.Schedule(w.Events())
	log := viewtest.NewChangelog(b, b.TempDir(), 1)
	log.Deliver(deliveries)
	clear(log.Rows)
	return w, log, len(deliveries)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkUpdates fills a view from a changelog of every change. The CPU time
// includes the broker's in serving it. With -cpuprofile, -tagfocus=view picks
// this work out from the set-up's.
func BenchmarkUpdates(b *testing.B) {
	for _, size := range []struct{ gifts, months int }{{500, 12}, {5000, 12}, {500, 120}, {50000, 12}} {
		b.Run(fmt.Sprintf("gifts=%d/months=%d", size.gifts, size.months), func(b *testing.B) {
			_, log, deliveries := loaded(b, sim.Config{Gifts: size.gifts, Eventful: 1, Lasting: true, Shape: sim.BasilShape}, size.months)
			pprof.SetGoroutineLabels(pprof.WithLabels(b.Context(), pprof.Labels("role", "view")))
			before := cpuTime()
			for b.Loop() {
				viewtest.Must(b, os.RemoveAll(log.Cluster.Config.CacheDir))
				log.Open().Start().CatchUp().Stop()
			}
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N*deliveries), "cpu-ns/delivery")
		})
	}
}

// BenchmarkReads times each route at two sizes. No route should take more than
// three times as long at the larger.
func BenchmarkReads(b *testing.B) {
	for _, gifts := range []int{500, 50000} {
		b.Run(fmt.Sprintf("gifts=%d", gifts), func(b *testing.B) {
			w, log, _ := loaded(b, sim.Config{Gifts: gifts, OneOffs: gifts / 10, Eventful: 1, Providers: sim.Providers}, 3)
			log.Open().Start().CatchUp().Stop()
			b.Run("start", func(b *testing.B) {
				for b.Loop() {
					log.Open().Start().CatchUp().Stop()
				}
			})
			v := log.Open().Start().CatchUp()
			b.Run("totals", func(b *testing.B) {
				for b.Loop() {
					_, err := v.Index.Counts(time.Now())
					viewtest.Must(b, err)
					_, err = v.Index.Trend(true, time.Now(), 24)
					viewtest.Must(b, err)
				}
			})
			var some []*sim.Gift // a different gift each time, so that no cache flatters the larger size
			for _, g := range w.Gifts {
				if g.Provider == sim.Stripe && len(some) < 5000 && g.Truth(w.Config.End, sim.Webhooks).Totals.Count > 0 {
					some = append(some, g)
				}
			}
			const list, search = "/v1/subscriptions?limit=20", "/v1/subscriptions?limit=1&search="
			for _, route := range []struct {
				name string
				path func(*sim.Gift) string
			}{
				{"list", func(*sim.Gift) string { return list }},
				{"filter", func(*sim.Gift) string { return list + "&status=active&provider=paypal&live=true" }},
				{"live", func(*sim.Gift) string { return list + "&live=true" }},
				{"overdue", func(*sim.Gift) string { return "/v1/subscriptions?limit=5&overdue=true" }},
				{"unlinked", func(*sim.Gift) string { return "/v1/unlinked?limit=20" }},
				{"donor", func(g *sim.Gift) string { return list + "&donor=" + url.QueryEscape(g.Donor.Email) }},
				{"word", func(g *sim.Gift) string { return list + "&search=" + url.QueryEscape(string([]rune(g.Donor.Name)[:1])) }},
				{"name", func(g *sim.Gift) string { return search + url.QueryEscape(strings.ToLower(g.Donor.Name)) }},
				{"event", func(g *sim.Gift) string { return search + g.Events()[0].ID() }},
				{"document", func(g *sim.Gift) string { return "/v1/subscriptions/stripe/" + g.ID }},
				{"history", func(g *sim.Gift) string { return "/v1/subscriptions/stripe/" + g.ID + "/events" }},
			} {
				var paths []string
				for _, g := range some {
					paths = append(paths, route.path(g))
				}
				b.Run(route.name, func(b *testing.B) {
					for i := 0; b.Loop(); i++ {
						if answer := v.Get(paths[i%len(paths)]); answer.Code != http.StatusOK {
							b.Fatal(answer.Body)
						}
					}
				})
			}
		})
	}
}
