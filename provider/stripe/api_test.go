package stripe

import (
	"net"
	"net/http"
	"os/exec"
	"testing"
	"time"

	"pledger/provider"
)

func TestAMonthOfDefaultRunsFitsTheReadAllowance(t *testing.T) {
	const month = 30 * 24 * time.Hour
	for _, account := range []struct{ passCalls, payments int }{{7, 0}, {10, 1}, {11, 0}, {500, 0}, {2000, 3}, {15_000, 0}, {1500, 2000}, {15_000, 20_000}} {
		rest := (&API{}).Rest(account.passCalls, account.payments)
		// A payment costs a run up to three lookups, and as many spare calls as a quiet one.
		calls := 720*quietCalls + account.payments*(3+quietCalls)
		if rest > 0 {
			calls += int(float64(account.passCalls) * float64(month) / float64(rest))
		}
		if allowance := max(10_000, 500*account.payments); calls > allowance {
			t.Errorf("%+v: %d calls in a month, of %d allowed", account, calls, allowance)
		}
	}
}

// emptyLedger is as much of a run as the test needs.
type emptyLedger struct{ provider.Run }

func (emptyLedger) Subscriptions() []string { return nil }
func (emptyLedger) Limit(string, string)    {}

// stripe-mock checks each request against Stripe's OpenAPI description. Install
// it with: go install github.com/stripe/stripe-mock@latest
func TestStripeMockAcceptsEveryRequest(t *testing.T) {
	path, err := exec.LookPath("stripe-mock")
	if err != nil {
		t.Skip("stripe-mock is not installed")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	mock := exec.CommandContext(t.Context(), path, "-http-addr", listener.Addr().String(), "-https-addr", "127.0.0.1:0")
	if err := mock.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = mock.Wait() })
	api := NewAPI(provider.APIConfig{URL: "http://" + listener.Addr().String(), Backoff: time.Second}, "sk_test_123")
	s, ctx := api.Survey(emptyLedger{}).(*survey), t.Context()
	if err := s.Check(ctx, nil); err != nil { // its retries wait for the mock to start
		t.Fatal(err)
	}
	for _, c := range []collection{
		events, subscriptions, invoices, invoicePayments, invoicePayments.where("invoice", "in_1"), charges, charges.where("payment_intent", "pi_1"), refunds, disputes,
	} {
		for _, after := range []string{"", "id_1"} {
			if _, items, err := s.page(ctx, c, after); err != nil || len(items) == 0 {
				t.Errorf("%s gave %d objects: %v", c.path, len(items), err)
			}
		}
	}
	for _, c := range []collection{subscriptions, invoices, charges, refunds, disputes, balanceTransactions} {
		if _, err := s.one(ctx, c, "id_1"); err != nil {
			t.Errorf("%s: %v", c.path, err)
		}
	}
	if _, _, err := s.page(ctx, refunds.where("no_such_filter", "1"), ""); !provider.HasStatus(err, http.StatusBadRequest) {
		t.Errorf("the mock does not check parameters: %v", err)
	}
	if len(s.denied) > 0 {
		t.Errorf("the mock refused expansions: %v", s.denied)
	}
}
