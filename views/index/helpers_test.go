package index_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"pledger/ledger"
	"pledger/testkit/sim"
	"pledger/testkit/viewtest"
	"pledger/views/index"
)

var (
	must  = viewtest.Must
	start = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
)

func eventfulWorld(seed uint64, gifts int) *sim.World {
	return sim.New(sim.Config{
		Seed: seed, Providers: sim.Providers, Gifts: gifts, OneOffs: 9, Eventful: 5, AllEvents: true,
		StripeTestShare: 0.3, Start: start, End: start.AddDate(0, 8, 0),
	})
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// find returns the IDs on all pages of a query, and checks its total.
func find(t *testing.T, v *viewtest.View, q index.Query) (ids []string) {
	t.Helper()
	for {
		page, err := v.Index.Find(q)
		must(t, err)
		docs, err := page.Subscriptions()
		must(t, err)
		if q.Limit > 0 && (len(docs) > q.Limit || len(docs) < q.Limit && page.Next != "") || q.After != "" && len(docs) == 0 {
			t.Fatalf("%+v gave a page of %d", q, len(docs))
		}
		for _, doc := range docs {
			ids = append(ids, doc.ID)
		}
		if q.After = page.Next; q.After == "" {
			if page.Total >= 0 {
				equal(t, fmt.Sprintf("the total of %+v", q), page.Total, len(ids))
			}
			return ids
		}
	}
}

// running returns the facts of a monthly gift of 25.00 USD that is active at a time.
func running(id string, at time.Time, donor ledger.Donor) ledger.Facts {
	return ledger.Facts{
		Type: "customer.subscription.updated", At: ledger.TimeOf(at), Live: true, Subscription: id, Donor: donor,
		State: &ledger.State{Stage: ledger.StageRunning, NextPaymentAt: ledger.TimeOf(at.AddDate(0, 1, 0)), Standing: ledger.Standing{
			Status: ledger.Active, Word: "active",
			Terms: ledger.Terms{Plan: "price_1", Price: 2500, Priced: true, Quantity: 1, Currency: "USD", Interval: "month", IntervalCount: 1},
		}},
	}
}

func tell(log *viewtest.Changelog, facts ledger.Facts) {
	id := fmt.Sprintf("evt_%s_%d", facts.Subscription, facts.At)
	log.Tell(ledger.Key("stripe", facts.Subscription), id, facts.At.Std(), facts, nil)
}
