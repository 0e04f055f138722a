package export_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pledger/app"
	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/sim"
)

type row map[string]string

func download(t *testing.T, p *testkit.Pledger, path string) (rows []row) {
	t.Helper()
	status, body := p.Do(http.MethodGet, "/v1/export/"+path, nil)
	body, marked := bytes.CutPrefix(body, []byte("\xef\xbb\xbf"))
	records, err := csv.NewReader(bytes.NewReader(body)).ReadAll()
	if status != http.StatusOK || !marked || err != nil || !bytes.HasSuffix(body, []byte("\r\n")) {
		t.Fatalf("%s: %d, %v, %.300s", path, status, err, body)
	}
	for _, record := range records[1:] {
		r := row{}
		for i, name := range records[0] {
			r[name] = record[i]
		}
		rows = append(rows, r)
	}
	return rows
}

// sums adds a column up by subscription and currency.
func sums(t *testing.T, rows []row, subscription, column, currency string) map[string]int64 {
	t.Helper()
	all := map[string]int64{}
	for _, r := range rows {
		amount, ok := ledger.ParseDecimal(r[column], r[currency])
		if !ok {
			t.Fatalf("%s in %v", column, r)
		}
		all[r[subscription]+" "+r[currency]] += amount
	}
	maps.DeleteFunc(all, func(_ string, sum int64) bool { return sum == 0 })
	return all
}

func TestExportsAddUpToTheDocuments(t *testing.T) {
	t.Parallel()
	w := sim.New(sim.Config{Seed: 5, Providers: sim.Providers, Gifts: 90, Eventful: 5, StripeTestShare: 0.3})
	p := testkit.StartFor(t, w, func(s *app.Settings) { s.APIToken, s.ReadToken = "all", "read" })
	p.Send(sim.Usual.Schedule(w.Events()))
	subscriptions, contributions := p.Documents()
	p.Settings.APIToken = "read"

	for _, query := range []string{"", "?include_test=true"} {
		want, names, test := map[string]int64{}, map[string]string{}, 0
		for _, document := range subscriptions {
			var s ledger.Subscription
			if err := json.Unmarshal(document, &s); err != nil {
				t.Fatal(err)
			}
			if !s.Live {
				if test++; query == "" {
					continue
				}
			}
			names[s.ID] = string(s.Donor.Name)
			for currency, total := range s.Totals {
				if total.Retained != 0 {
					want[s.ID+" "+currency] = total.Retained
				}
			}
		}
		gifts, paid, moved := download(t, p, "subscriptions"+query), download(t, p, "contributions"+query), download(t, p, "movements"+query)
		for name, got := range map[string]map[string]int64{
			"subscriptions": sums(t, gifts, "id", "retained", "totals_currency"),
			"contributions": sums(t, paid, "subscription_id", "retained", "currency"),
			"movements":     sums(t, moved, "subscription_id", "amount", "currency"),
		} {
			if !maps.Equal(got, want) {
				t.Errorf("%s%s sum to\n%v, want\n%v", name, query, got, want)
			}
		}
		if test == 0 || len(gifts) != len(names) || query != "" && len(paid) != len(contributions) {
			t.Errorf("%q gives %d gifts and %d contributions; %d gifts are test data", query, len(gifts), len(paid), test)
		}
		for _, r := range gifts {
			if got := strings.ReplaceAll(r["donor_name"], "'", ""); got != strings.ReplaceAll(names[r["id"]], "'", "") {
				t.Errorf("%q is exported as %q", names[r["id"]], r["donor_name"])
			}
		}
		if !slices.IsSortedFunc(moved, func(a, b row) int { return strings.Compare(a["occurred_at"], b["occurred_at"]) }) {
			t.Error("the movements are not in order")
		}
	}
}

func TestAMonthOnceClosedStaysAsItWas(t *testing.T) {
	t.Parallel()
	// In Kolkata this is already February.
	w := sim.New(sim.Config{Start: time.Date(2025, 1, 31, 18, 30, 0, 0, time.UTC)})
	w.Tell(sim.Stripe, func(s *sim.Story) {
		s.SignUp()
		payment := s.Pay()
		s.Wait(48 * time.Hour)
		refund := s.Refund(payment, 40)
		s.Wait(48 * time.Hour)
		s.FailRefund(refund)
	})
	p := testkit.StartFor(t, w)
	p.Send(sim.InOrder(w.Between(time.Time{}, w.Config.Start)))
	january := download(t, p, "movements?to=2025-01-31")
	p.Send(sim.InOrder(w.Events()))
	if again := download(t, p, "movements?to=2025-01-31"); len(january) != 1 || !slices.EqualFunc(january, again, maps.Equal) {
		t.Errorf("January was %v, and is %v", january, again)
	}
	for query, want := range map[string]string{
		"from=2025-02&to=2025-02":                             "2025-02-02 refund -10.00, 2025-02-04 refund_reversed 10.00",
		"from=2025-02-01&to=2025-02-03&timezone=Asia/Kolkata": "2025-02-01 payment 25.00, 2025-02-03 refund -10.00",
		"to=2025-01&timezone=Asia/Kolkata":                    "",
		"from=2025-01-31T18:30:00Z&to=2025-02-02T18:30:00Z":   "2025-01-31 payment 25.00",
	} {
		var got []string
		for _, r := range download(t, p, "movements?"+query) {
			got = append(got, r["date"]+" "+r["type"]+" "+r["amount"])
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s gives %v, want %s", query, got, want)
		}
	}
}

func TestABadParameterIsNamed(t *testing.T) {
	t.Parallel()
	p := testkit.Start(t)
	for path, want := range map[string]string{
		"movements?from=31/01/2025": `from: \"31/01/2025\"`, "movements?to=2025-02-30": `to: \"2025-02-30\"`,
		"movements?timezone=Mars/Base": `timezone: \"Mars/Base\"`, "movements?timezone=Local": `timezone: \"Local\"`,
		"movements?from=2025-02-01&to=2025-01-31": "is not after from", "contributions?include_test=maybe": "include_test", "subscriptions?from=2025-01": "from: only",
	} {
		if status, answer := p.Do(http.MethodGet, "/v1/export/"+path, nil); status != http.StatusBadRequest || !bytes.Contains(answer, []byte(want)) {
			t.Errorf("%s: %d %s", path, status, answer)
		}
	}
	if rows := download(t, p, "movements?timezone=utc"); len(rows) > 0 {
		t.Errorf("an empty ledger has %v", rows)
	}
}
