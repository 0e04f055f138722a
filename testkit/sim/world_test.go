package sim

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func busyWorld(seed uint64) *World {
	return New(Config{Seed: seed, Providers: Providers, Gifts: 150, OneOffs: 9, Eventful: 5, Oddities: true, AllEvents: true, Replayed: 0.02})
}

func TestEveryBodyIsJSONUnderItsOwnID(t *testing.T) {
	w, seen := busyWorld(1), map[string]bool{}
	for _, e := range w.Events() {
		if body := e.Body(); !json.Valid(body) {
			t.Fatalf("%s is not JSON:\n%s", e.Type(), body)
		}
		if seen[e.ID()] {
			t.Fatalf("two events have the ID %s", e.ID())
		}
		seen[e.ID()] = true
		if g, n := w.find(e.Gift.Provider, eventID, e.ID()); g != e.Gift || n != int(e.index) {
			t.Fatalf("%s does not lead back to its event", e.ID())
		}
	}
}

func TestStripeBodiesAreIndentedAndFullSize(t *testing.T) {
	events, size := New(Config{Gifts: 30, Eventful: 5}).Events(), 0
	for _, e := range events {
		var want bytes.Buffer
		body := e.Body()
		if err := json.Indent(&want, body, "", "  "); err != nil || !bytes.Equal(want.Bytes(), body) {
			t.Fatalf("%s is not laid out as Stripe's are (%v):\n%s", e.Type(), err, body)
		}
		if bytes.Equal(body, e.AppendBody(nil, 1)) {
			t.Fatalf("a second delivery of %s has the same bytes", e.Type())
		}
		size += len(body)
	}
	if mean := size / len(events); mean < 3800 || mean > 5200 {
		t.Errorf("the mean body is %d bytes, want about 4 KB", mean)
	}
}

func TestASeedDecidesEverything(t *testing.T) {
	stream := func(seed uint64) (all []byte) {
		for _, d := range Usual.Schedule(busyWorld(seed).Events())[:500] {
			all = d.Append(all)
		}
		return all
	}
	first := stream(1)
	if !bytes.Equal(first, stream(1)) || bytes.Equal(first, stream(2)) {
		t.Error("want the same bytes from the same seed, and others from another")
	}
}

func TestAnEventfulWorldMeetsEveryStatus(t *testing.T) {
	w, seen := New(Config{Providers: Providers, Gifts: 600, Eventful: 5}), map[string]bool{}
	for _, g := range w.Gifts {
		for _, s := range g.steps {
			if truth := g.Truth(moment(s.at), Reconciled); truth != nil {
				seen[string(g.Provider)+" "+truth.Status] = true
				for _, c := range truth.Contributions {
					seen[string(g.Provider)+" contribution "+c.Status] = true
				}
			}
		}
	}
	const (
		common = "pending active past_due lapsed paused cancelled "
		paid   = "pending failed paid partially_refunded refunded disputed charged_back "
	)
	for prefix, statuses := range map[string]string{
		"stripe": common + "trialing", "paypal": common + "completed", "razorpay": common + "completed",
		"stripe contribution": paid + "void", "paypal contribution": paid, "razorpay contribution": paid,
	} {
		for status := range strings.FieldsSeq(statuses) {
			if !seen[prefix+" "+status] {
				t.Errorf("no %s is ever %s", prefix, status)
			}
		}
	}
}

func TestLastingGiftsPayEveryMonth(t *testing.T) {
	start := time.Date(2015, 1, 31, 9, 0, 0, 0, time.UTC)
	w := New(Config{Providers: Providers, Gifts: 30, Start: start, End: start.AddDate(10, 0, -3), SignUps: time.Hour, Interval: Monthly, Eventful: 5, Lasting: true})
	for _, g := range w.Gifts {
		// A trial can cost the last payment, and so can retries that run past the end.
		if n := g.Truth(time.Time{}, Webhooks).Totals.Count; n < 119 || n > 120 {
			t.Errorf("%s paid %d times in ten years", g.ID, n)
		}
	}
}

func BenchmarkAppendBody(b *testing.B) {
	events := New(Config{Gifts: 200, Eventful: 1}).Events()
	var body []byte
	size := 0
	for i := 0; b.Loop(); i++ {
		body = events[i%len(events)].AppendBody(body[:0], 0)
		size += len(body)
	}
	b.ReportMetric(float64(size)/float64(b.N), "bytes/body")
}

func BenchmarkYearOf5000Gifts(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		w := New(Config{Gifts: 5000, SignUps: 30 * 24 * time.Hour, Eventful: 1, Lasting: true})
		b.ReportMetric(float64(len(Usual.Schedule(w.Events()))), "deliveries")
	}
}
