package notify_test

import (
	"bytes"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/sim"
)

var renewals = flag.Int("renewals", 40_000, "gifts that renew on one day in BenchmarkRenewalDay")

// BenchmarkRenewalDay renews every gift on one day, with the sender, pledger and
// the receiver in one process. Its ratio should be 0.2 or more.
//
// In "held", the delay passes only after the last webhook, and the ratio is of
// notices to webhooks a second. In "live" there is no delay, and since notices
// cannot outrun the six webhooks behind each, it is of notices to renewals.
func BenchmarkRenewalDay(b *testing.B) {
	for _, mode := range []string{"held", "live"} {
		b.Run(mode, func(b *testing.B) {
			for b.Loop() {
				renewalDay(b, mode == "held")
			}
		})
	}
}

func renewalDay(b *testing.B, held bool) {
	start := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	day := start.AddDate(0, 1, 0)
	w := sim.New(sim.Config{
		Gifts: *renewals, Start: start, End: day.AddDate(0, 0, 7), SignUps: 20 * time.Hour, Interval: sim.Monthly, Lasting: true, Shape: sim.BasilShape,
	})
	var thanked, last atomic.Int64
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil && bytes.Contains(body, []byte(`"type":"contribution.paid"`)) {
			last.Store(time.Now().UnixNano())
			thanked.Add(1)
		}
	}))
	defer endpoint.Close()
	p := testkit.StartFor(b, w, (&receiver{Server: endpoint}).to, func(s *app.Settings) {
		if s.NotifyFrom = day.Format(time.DateOnly); held {
			s.NotifyDelay = time.Hour
		}
	})
	p.Send(sim.Usual.Schedule(w.Between(time.Time{}, day.Add(-time.Second))))
	p.Settle()

	deliveries := sim.Chaos{}.Schedule(w.Between(day.Add(-time.Second), time.Time{}))
	began := time.Now()
	p.Send(deliveries)
	ingesting, ingested := time.Since(began).Seconds(), *renewals
	if held {
		p.Settle()
		p = p.Restart(delay(0))
		began, ingested = time.Now(), len(deliveries)
	}
	for seen := int64(0); seen < int64(*renewals); seen = thanked.Load() {
		testkit.Eventually(b, "more notices come", func() bool { return thanked.Load() > seen })
	}
	p.Stop()
	if thanked.Load() != int64(*renewals) {
		b.Fatalf("%d thanks for %d renewals", thanked.Load(), *renewals)
	}
	rate := float64(*renewals) / time.Unix(0, last.Load()).Sub(began).Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(deliveries))/ingesting, "webhooks/s")
	b.ReportMetric(rate, "notices/s")
	b.ReportMetric(rate/(float64(ingested)/ingesting), "ratio")
}
