package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"pledger/testkit"
	"pledger/testkit/sim"
)

func TestEmptyLedgerSaysWhatToDoNext(t *testing.T) {
	v := visitor{t: t, origin: testkit.Start(t).ViewsURL()}
	v.get("/", http.StatusOK).says("No gifts yet", "pledger demo").omits("Sign out")
	v.get("/subscriptions", http.StatusOK).says("No gifts yet")
	v.get("/attention", http.StatusOK).says("Nothing needs attention")
	v.get("/reconciliations", http.StatusOK).says("No reports yet", "--stripe-api-key")
	v.get("/sign-in", http.StatusSeeOther)

	v.get("/subscriptions/stripe/sub_none", http.StatusNotFound).says("There is no such gift")
	v.get("/reconciliations/none", http.StatusNotFound).says("There is no such report")
	v.get("/attention/none", http.StatusNotFound).says("There is no such page")
	v.get("/none", http.StatusNotFound).says("There is no such page")
	v.get("/v1/none", http.StatusNotFound).says(`"code":"not_found"`)
	for path, why := range map[string]string{
		"/subscriptions?status=gone":                   "“gone” is not a choice for status. The choices are: pending,",
		"/subscriptions?provider=%3Cb%3E":              "“<b>” is not a choice for provider",
		"/subscriptions?overdue=maybe":                 "is not a choice for overdue",
		"/subscriptions?cursor=abc":                    "cut short",
		"/subscriptions?q=" + strings.Repeat("a", 201): "up to 200 characters",
		"/?currency=XYZ":                               "“XYZ”",
	} {
		v.get(path, http.StatusBadRequest).says("That filter cannot be used", why)
	}
}

func TestFindAGift(t *testing.T) {
	w := sim.New(sim.Config{Providers: sim.Providers, Gifts: 60, OneOffs: 1, Start: time.Now().AddDate(0, -2, 0), End: time.Now()})
	lapsed := w.Tell(sim.Stripe, func(s *sim.Story) { paidOnce(s); s.Renew(); s.Fail(0); s.Lapse(true) })
	silent, odd := w.Tell(sim.Stripe, paidOnce), w.Tell(sim.Stripe, paidOnce)
	p := testkit.StartFor(t, w)
	sendEdited(t, p, odd.Events(), odd.Donor.Name, markup)
	p.Settle()
	p.Send(sim.InOrder(w.Events()))
	p.Settle()

	v := visitor{t: t, origin: p.ViewsURL()}
	finds := func(query string, g *sim.Gift) page {
		t.Helper()
		shown := v.get("/subscriptions?"+query, http.StatusOK)
		if !strings.Contains(shown.html, `"`+pathOf(g)+`"`) {
			t.Errorf("%s does not find %s:\n%s", query, g.ID, shown.text())
		}
		return shown
	}
	paid := lapsed.Truth(time.Time{}, sim.Webhooks).Contributions[0]
	for _, text := range []string{" " + strings.ToUpper(lapsed.Donor.Email) + " ", lapsed.ID, lapsed.Donor.ID, paid.ID, paid.Payment.ID, lapsed.Events()[0].ID()} {
		finds("q="+url.QueryEscape(text), lapsed).says("1 gift ")
	}
	finds("q="+url.QueryEscape(strings.ToLower(lapsed.Donor.Name)), lapsed)
	finds("status=Lapsed&provider=stripe", lapsed).says("1 gift ")
	finds("overdue=true", silent).omits(lapsed.Donor.Email, w.Gifts[0].Donor.Email)
	v.get(pathOf(silent), http.StatusOK).says("A payment was expected on")
	v.get("/subscriptions?status=lapsed&provider=paypal", http.StatusOK).says("No gift matches")
	v.get("/subscriptions?q="+w.OneOffs[0].Events()[0].ID(), http.StatusOK).says("This ID is known, but is in no gift")

	for _, shown := range []page{finds("q="+odd.ID, odd), v.get(pathOf(odd), http.StatusOK)} {
		if shown.says(markup); strings.Contains(shown.html, "<script") {
			t.Errorf("%s holds the donor's markup", shown.Request.URL)
		}
	}

	seen := map[string]bool{}
	for next := []string{"/subscriptions"}; len(next) > 0; {
		shown := v.get(next[0], http.StatusOK)
		for _, path := range shown.links("") {
			if strings.HasPrefix(path, "/subscriptions/") {
				seen[path] = true
			}
		}
		next = shown.links("Next page")
	}
	if len(seen) != len(w.Gifts) {
		t.Errorf("the pages list %d gifts of %d", len(seen), len(w.Gifts))
	}
}

func TestOverviewKeepsCurrenciesAndTestDataApart(t *testing.T) {
	now := time.Now().UTC()
	start := time.Date(now.Year(), now.Month()-3, 10, 0, 0, 0, 0, time.UTC)
	w := sim.New(sim.Config{Providers: sim.Providers, TestMode: []sim.Provider{sim.PayPal}, Start: start, End: now})
	w.Tell(sim.Stripe, paidTwoMonths)
	w.Tell(sim.Stripe, func(s *sim.Story) { s.SignUp(); s.RefundNow(s.Pay(), 40) })
	w.Tell(sim.Razorpay, paidOnce)
	w.Tell(sim.PayPal, paidOnce)
	p := testkit.StartFor(t, w)
	p.Send(sim.InOrder(w.Events()))
	p.Send(sim.InOrder(w.Gifts[0].Events()[:2]))
	p.Settle()

	v, month := visitor{t: t, origin: p.ViewsURL()}, start.Format("Jan 2006")
	live := v.get("/", http.StatusOK).says("3 regular gifts", "USD a month $50.00", "Active 3", "Duplicates absorbed 2",
		fmt.Sprintf("%s $50.00 $10.00 $0.00 $40.00", month), month+" 3 0 0").omits("This is test data")
	if n := strings.Count(live.html, `<svg role="img" aria-label=`); n != 3 {
		t.Errorf("the overview has %d charts", n)
	}
	v.get(live.link("INR"), http.StatusOK).says("Giving by month, INR", month+" ₹2,000.00 ₹0.00")
	v.get(live.link("1 test gift"), http.StatusOK).says("This is test data", "1 regular gift", month+" $25.00 $0.00").omits("INR")
	v.get(live.link("Active"), http.StatusOK).says("3 gifts").omits(w.Gifts[3].Donor.Email)

	file := v.get("/downloads/movements?from=&to=&timezone=UTC", http.StatusSeeOther).Header.Get("Location")
	v.get(file, http.StatusOK).says("-10.00", "2000.00").omits("paypal")
	v.get("/downloads/movements?from=2025-02-01&to=2025-01-01", http.StatusBadRequest).says("is not after")
	v.get("/downloads/events", http.StatusNotFound)
}
