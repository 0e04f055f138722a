package sim

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// client calls one provider's simulated API.
type client struct {
	t            *testing.T
	origin, auth string
}

func serve(t *testing.T, w *World) (s *Server, stripe, paypal, razorpay client) {
	s, err := Serve(w)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	_, token := client{t, s.PayPalURL, basic(PayPalClientID, PayPalClientSecret)}.do("POST", tokenPath)
	return s, client{t, s.StripeURL, "Bearer " + StripeKey}, client{t, s.PayPalURL, "Bearer " + token.Get("access_token").Str},
		client{t, s.RazorpayURL, basic(RazorpayKeyID, RazorpayKeySecret)}
}

func basic(user, password string) string {
	r := http.Request{Header: http.Header{}}
	r.SetBasicAuth(user, password)
	return r.Header.Get("Authorization")
}

func (c client) do(method, path string) (int, gjson.Result) {
	c.t.Helper()
	req := must(http.NewRequest(method, c.origin+strings.TrimPrefix(path, c.origin), strings.NewReader(onlyIf(method == "POST", "grant_type=client_credentials"))))
	req.Header.Set("Authorization", c.auth)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp := must(http.DefaultClient.Do(req))
	defer resp.Body.Close()
	body := must(io.ReadAll(resp.Body))
	if !gjson.ValidBytes(body) {
		c.t.Fatalf("%s is not JSON:\n%s", path, body)
	}
	return resp.StatusCode, gjson.ParseBytes(body)
}

func (c client) get(path string) gjson.Result {
	c.t.Helper()
	status, body := c.do("GET", path)
	if status != http.StatusOK {
		c.t.Fatalf("%s: %d %s", path, status, body.Raw)
	}
	return body
}

func (c client) expect(want int, path string) {
	c.t.Helper()
	if status, body := c.do("GET", path); status != want {
		c.t.Errorf("%s: got %d, want %d: %.200s", path, status, want, body.Raw)
	}
}

func (c client) stripeList(path string) (items []gjson.Result) {
	for cursor := ""; ; cursor = "&starting_after=" + items[len(items)-1].Get("id").Str {
		page := c.get(path + cursor)
		if items = append(items, page.Get("data").Array()...); !page.Get("has_more").Bool() {
			return items
		}
	}
}

func (c client) razorpayList(path string) (items []gjson.Result) {
	for {
		page := c.get(path + "?count=100&skip=" + strconv.Itoa(len(items))).Get("items").Array()
		if items = append(items, page...); len(page) < 100 {
			return items
		}
	}
}

func (c client) paypalList(path, member string) (items []gjson.Result) {
	for path != "" {
		page := c.get(path)
		items, path = append(items, page.Get(member).Array()...), page.Get(`links.#(rel=="next").href`).Str
	}
	return items
}

func ids(items []gjson.Result, path string) (found []string) {
	for _, item := range items {
		found = append(found, item.Get(path).Str)
	}
	return found
}

func TestTheAPIsListEveryObjectOfTheTruthOnce(t *testing.T) {
	w := busyWorld(2)
	s, stripe, paypal, razorpay := serve(t, w)
	at := w.Config.End.AddDate(0, -2, 0)
	s.SetTime(at.Add(reportLag * time.Second))

	listed := slices.Concat(
		ids(stripe.stripeList("/v1/subscriptions?status=all&expand[]=data.customer"), "id"),
		ids(stripe.stripeList("/v1/invoices?limit=100&expand[]=data.payments"), "id"),
		ids(stripe.stripeList("/v1/charges?limit=100&expand[]=data.balance_transaction"), "id"),
		ids(paypal.paypalList("/v1/billing/subscriptions?page_size=20", "subscriptions"), "id"),
		ids(razorpay.razorpayList("/v1/subscriptions"), "id"),
		ids(razorpay.razorpayList("/v1/invoices"), "id"),
	)
	for _, name := range []string{"refunds", "disputes", "invoice_payments", "payment_intents", "events"} {
		listed = append(listed, ids(stripe.stripeList("/v1/"+name+"?limit=30"), "id")...)
	}
	for _, name := range []string{"refunds", "disputes", "payments"} {
		listed = append(listed, ids(razorpay.razorpayList("/v1/"+name), "id")...)
	}
	for from := w.Config.Start; from.Before(at); from = from.AddDate(0, 0, 30) {
		dates := url.Values{"start_date": {from.Format(time.RFC3339)}, "end_date": {from.AddDate(0, 0, 30).Add(-time.Second).Format(time.RFC3339)}}
		listed = append(listed, ids(paypal.paypalList("/v1/reporting/transactions?page_size=9&"+dates.Encode(), "transaction_details"), "transaction_info.transaction_id")...)
	}
	times := map[string]int{}
	for _, id := range listed {
		if times[id]++; times[id] > 1 {
			t.Errorf("%s is listed twice", id)
		}
	}

	for _, g := range w.Gifts {
		truth := g.Truth(at, Reconciled)
		if (truth != nil) != (times[g.ID] == 1) && g.stepAt(s.Now().Unix()) == g.stepAt(at.Unix()) {
			t.Errorf("%s is listed %d times, and exists: %t", g.ID, times[g.ID], truth != nil)
		}
		if truth == nil {
			continue
		}
		for _, c := range truth.Contributions {
			for _, e := range slices.Concat([]Entry{{ID: c.ID}, c.Payment}, c.Refunds, onlyIf(g.Provider != PayPal, c.Disputes)) {
				if e.ID != "" && times[e.ID] == 0 {
					t.Errorf("%s of %s is not listed", e.ID, g.ID)
				}
			}
		}
	}
}

func TestObjectsAreReadByID(t *testing.T) {
	w := New(Config{End: time.Date(2025, 1, 20, 0, 0, 0, 0, time.UTC)})
	life := paidThen(func(s *Story, p Payment) { s.RefundNow(p, 40); s.Lose(s.ChargeBack(p)) })
	st, pp, rz := w.Tell(Stripe, life), w.Tell(PayPal, life), w.Tell(Razorpay, life)
	_, stripe, paypal, razorpay := serve(t, w)
	sale, dates := pp.id(paymentID, 0), "?start_time=2020-01-01T00:00:00Z&end_time=2030-01-01T00:00:00Z"

	for _, test := range []struct {
		client
		path, field, want string
	}{
		{stripe, "/v1/charges/" + st.id(paymentID, 0) + "?expand[0]=balance_transaction", "balance_transaction.fee", "102"},
		{stripe, "/v1/invoices?subscription=" + st.ID, "data.0.amount_paid", "2500"},
		{stripe, "/v1/invoice_payments?payment[type]=payment_intent&payment[payment_intent]=" + st.id(intentID, 0), "data.0.invoice", st.id(invoiceID, 0)},
		{stripe, "/v1/refunds?charge=" + st.id(paymentID, 0), "data.0.amount", "1000"},
		{stripe, "/v1/disputes/" + st.id(disputeID, 0), "status", "lost"},
		{stripe, "/v1/events?limit=1&ending_before=" + st.id(eventID, 0), "data.0.id", st.id(eventID, 1)},
		{stripe, "/v1/events?type=charge.dispute.*", "data.#", "2"},
		{paypal, "/v1/billing/subscriptions/" + pp.ID + "?fields=plan", "plan.billing_cycles.0.pricing_scheme.fixed_price.value", "25.00"},
		{paypal, "/v1/billing/plans/" + pp.terms[0].plan.id, "billing_cycles.0.frequency.interval_unit", "MONTH"},
		{paypal, "/v1/billing/subscriptions/" + pp.ID + "/transactions" + dates, "transactions.0.status", "PARTIALLY_REFUNDED"},
		{paypal, "/v2/payments/captures/" + sale, "seller_receivable_breakdown.paypal_fee.value", "1.02"},
		{paypal, "/v2/payments/refunds/" + pp.id(refundID, 0), "amount.value", "10.00"},
		{paypal, "/v2/payments/refunds/" + pp.id(reversalID, 0), "amount.value", "25.00"},
		{paypal, "/v1/customer/disputes", "items.0.dispute_id", pp.id(disputeID, 0)},
		{paypal, "/v1/customer/disputes/" + pp.id(disputeID, 0), "disputed_transactions.0.seller_transaction_id", sale},
		{paypal, "/v1/notifications/webhooks-events?event_type=PAYMENT.SALE.COMPLETED", "events.0.resource.id", sale},
		{paypal, "/v1/notifications/webhooks-events/" + pp.id(eventID, 0), "status", "SUCCESS"},
		{razorpay, "/v1/plans/" + rz.terms[0].plan.id, "item.amount", "200000"},
		{razorpay, "/v1/invoices?payment_id=" + rz.id(paymentID, 0), "items.0.subscription_id", rz.ID},
		{razorpay, "/v1/orders/" + rz.id(intentID, 0) + "/payments", "items.0.amount_refunded", "80000"},
	} {
		if got := test.get(test.path).Get(test.field).String(); got != test.want {
			t.Errorf("%s: %s is %q, want %q", test.path, test.field, got, test.want)
		}
	}
}

func TestTheAPIsKeepTheirTrapsAndLimits(t *testing.T) {
	w := New(Config{})
	g := w.Tell(Stripe, paidThen(func(s *Story, _ Payment) { s.Cancel() }))
	s, stripe, paypal, razorpay := serve(t, w)

	for path, want := range map[string]int{"/v1/subscriptions?": 0, "/v1/subscriptions?status=all": 1, "/v1/events?": 0} {
		if got := len(stripe.stripeList(path)); got != want {
			t.Errorf("%s lists %d, want %d", path, got, want)
		}
	}
	stripe.expect(404, "/v1/events/"+g.Events()[0].ID())
	stripe.expect(400, "/v1/events?"+strings.Repeat("types[]=invoice.paid&", 21))
	stripe.expect(400, "/v1/charges?limit=101")
	stripe.expect(400, "/v1/charges?subscription="+g.ID)
	client{t, s.StripeURL, "Bearer " + StripeTestKey}.expect(404, "/v1/subscriptions/"+g.ID)
	client{t, s.StripeURL, "Bearer wrong"}.expect(401, "/v1/charges")
	razorpay.expect(400, "/v1/subscriptions/sub_00000000000000")
	paypal.expect(400, "/v1/billing/subscriptions?page_size=21")
	paypal.expect(400, "/v1/customer/disputes?start_time=2025-01-01T00:00:00Z")
	paypal.expect(400, "/v1/reporting/transactions?start_date=2025-01-01T00:00:00Z&end_date=2025-02-02T00:00:00Z")

	paypal.expect(200, "/v1/customer/disputes")
	s.ExpireTokens()
	paypal.expect(401, "/v1/customer/disputes")

	before := s.Calls(Razorpay)
	s.Inject(Razorpay, Fault{Status: 429, Path: "/v1/payments", After: 1, Times: 2})
	for _, want := range []int{200, 429, 429, 200} {
		razorpay.expect(200, "/v1/refunds")
		razorpay.expect(want, "/v1/payments")
	}
	if status, _ := stripe.do("POST", "/v1/refunds"); status != 403 || s.Writes() != 1 || s.Calls(Razorpay) != before+8 {
		t.Errorf("a write got %d; counted %d writes and %d calls", status, s.Writes(), s.Calls(Razorpay)-before)
	}
}
