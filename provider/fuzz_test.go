package provider_test

import (
	"encoding/json"
	"testing"

	"pledger/provider/internal/ledgertest"
	"pledger/testkit/sim"
)

func FuzzStripe(f *testing.F)   { fuzz(f, subjects[0]) }
func FuzzRazorpay(f *testing.F) { fuzz(f, subjects[1]) }
func FuzzPayPal(f *testing.F)   { fuzz(f, subjects[2]) }

// fuzz adds one body to a sound history. Whatever it says, only valid JSON is
// accepted, nothing panics, and the documents can be written and add up.
func fuzz(f *testing.F, s subject) {
	gift := s.world(sim.Config{Shape: sim.MixedShape}).Tell(sim.Provider(s.Name()), func(story *sim.Story) {
		story.SignUp()
		payment := story.Pay()
		story.RefundNow(payment, 40)
		story.Lose(story.ChargeBack(payment))
		story.Renew()
		story.Fail(0)
		story.Lapse(true)
	})
	for _, e := range gift.Events() {
		f.Add(e.Body())
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, _, err := s.Identify(ledgertest.Header("fuzzed"), body); err != nil {
			return
		}
		if !json.Valid(body) {
			t.Fatalf("accepted %q", body)
		}
		checkKey(t, s, "fuzzed", body)
		table := ledgertest.NewTable(t)
		table.Deliver(s, "fuzzed", body, true)
		for _, e := range gift.Events() {
			s.deliver(table, e, 0)
		}
		table.Settle()
		for key := range table.Rows {
			table.Gift(key)
		}
	})
}
