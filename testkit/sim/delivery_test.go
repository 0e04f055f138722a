package sim

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestChaosKeepsToItsShares(t *testing.T) {
	w := busyWorld(1)
	c := Chaos{Late: 0.1, Twice: 0.2, Dropped: 0.3, OutageTo: w.Config.Start.AddDate(0, 6, 0)}
	events := float64(len(w.Between(c.OutageTo, time.Time{})))
	var first, late, again, overtaken float64
	var previous Delivery
	for _, d := range c.Schedule(w.Events()) {
		if d.At().Before(c.OutageTo) || d.Due().Before(d.At()) || d.due < previous.due {
			t.Fatalf("an event of %s arrives at %s, after one at %s", d.At(), d.Due(), previous.Due())
		}
		if d.Attempt > 0 {
			again++
			continue
		}
		first++
		late += onlyIf(d.Due().Sub(d.At()) >= time.Hour, 1.0)
		overtaken += onlyIf(d.Gift == previous.Gift && d.index < previous.index, 1.0)
		previous = d
	}
	for name, share := range map[string][2]float64{
		"dropped": {1 - first/events, c.Dropped}, "late": {late / first, c.Late}, "twice": {again / first, c.Twice},
	} {
		if math.Abs(share[0]-share[1]) > 0.03 {
			t.Errorf("%.2f are %s, want %.2f", share[0], name, share[1])
		}
	}
	if overtaken < first/10 {
		t.Errorf("only %.0f of %.0f arrive out of order", overtaken, first)
	}
}

func TestPermutationsYieldsEachOrderOnce(t *testing.T) {
	seen, n := map[string]bool{}, 0
	for order := range Permutations([]int{1, 2, 3, 4, 5}) {
		seen[fmt.Sprint(order)] = true
		n++
	}
	if n != 120 || len(seen) != 120 {
		t.Errorf("got %d orders, %d of them different; want 120", n, len(seen))
	}
}

func TestSenderRetriesOnlyWhatAProviderCouldCure(t *testing.T) {
	answers := []int{503, 0, 200, 200, 401} // 0 breaks the connection
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		status := answers[calls.Add(1)-1]
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(status)
	}))
	defer server.Close()

	deliveries := InOrder(New(Config{Gifts: 1}).Events())
	receipt, err := Sender{URL: server.URL, Connections: 1}.Send(t.Context(), deliveries)
	if err == nil || !strings.Contains(err.Error(), "401") || len(receipt.Acked) != 2 || receipt.Retries != 2 {
		t.Errorf("got %d acknowledged, %d retries and %v; want 2, 2 and a 401", len(receipt.Acked), receipt.Retries, err)
	}
}
