package provider_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"pledger/provider/internal/ledgertest"
	"pledger/testkit/sim"
)

func FuzzStripe(f *testing.F)   { fuzz(f, subjects[0]) }
func FuzzRazorpay(f *testing.F) { fuzz(f, subjects[1]) }
func FuzzPayPal(f *testing.F)   { fuzz(f, subjects[2]) }

// eventful returns the bodies of a short life in which much goes wrong.
func (s subject) eventful() (bodies [][]byte) {
	gift := s.world(sim.Config{Shape: sim.MixedShape}).Tell(sim.Provider(s.Name()), func(story *sim.Story) {
		story.SignUp()
		payment := story.Pay()
		story.RefundNow(payment, 40)
		story.Lose(story.ChargeBack(payment))
		story.Renew()
		story.RefundNow(story.Pay(), 100)
		story.Renew()
		story.Fail(0)
		story.Lapse(true)
	})
	for _, e := range gift.Events() {
		bodies = append(bodies, e.Body())
	}
	return bodies
}

// survive checks what holds whatever the bodies say: only valid JSON is
// accepted, nothing panics, and the documents can be written and add up.
func (s subject) survive(t *testing.T, bodies [][]byte, order func(int) int) map[string][]byte {
	table := ledgertest.NewTable(t)
	for i := range bodies {
		id, body := string(rune('A'+order(i))), bodies[order(i)]
		if _, err := s.Identify(ledgertest.Header(id), body); err != nil {
			continue
		}
		if !json.Valid(body) {
			t.Fatalf("accepted %q", body)
		}
		checkKey(t, s, id, body)
		table.Deliver(s, id, body, true)
	}
	table.Settle()
	if len(table.Subscriptions) > 1 {
		return nil // two gifts may now claim one invoice, whose topic key they would share
	}
	gifts := map[string][]byte{}
	for key := range table.Subscriptions {
		gifts[key] = ledgertest.Summary(t, table.Gift(key))
	}
	return gifts
}

func forwards(i int) int { return i }

func fuzz(f *testing.F, s subject) {
	history := s.eventful()
	for _, body := range history {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) { s.survive(t, append([][]byte{body}, history...), forwards) })
}

// Fuzzing seldom gets past the syntax. This keeps it, and gives fields odd
// values and those of other events, which tangles links, times and statuses.
func TestOddValues(t *testing.T) {
	field := regexp.MustCompile(`"(\w+)": ?("[^"\\]*"|-?\d+|true|false|null)`)
	odd := []string{`null`, `""`, `0`, `1`, `-1`, `1.5`, `9223372036854775807`, `10000000000000`, `253402300799`, `[]`, `{}`, `"\ud800\u0000"`, `"JPY"`}
	forAll(t, func(t *testing.T, s subject) {
		history, seen := s.eventful(), map[string][]string{}
		first, _ := s.Identify(nil, history[0])
		places := make([][][]int, len(history))
		for i, body := range history {
			// The first is the event's ID. Changing that would make arrival order count.
			places[i] = slices.DeleteFunc(field.FindAllSubmatchIndex(body, -1)[1:], func(at []int) bool {
				return string(body[at[4]:at[5]]) == `"`+first.Object+`"`
			})
			for _, at := range places[i] {
				key := string(body[at[2]:at[3]])
				seen[key] = append(seen[key], string(body[at[4]:at[5]]))
			}
		}
		for seed := range uint64(150) {
			chance, bodies := rand.New(rand.NewPCG(seed, 0)), make([][]byte, len(history))
			for i, body := range history {
				done := 0
				for _, at := range places[i] {
					values := seen[string(body[at[2]:at[3]])]
					if roll := chance.IntN(100); roll < 3 {
						values = odd
					} else if roll > int(seed%30) {
						continue
					}
					bodies[i] = append(append(bodies[i], body[done:at[4]]...), values[chance.IntN(len(values))]...)
					done = at[5]
				}
				bodies[i] = append(bodies[i], body[done:]...)
			}
			backwards := func(i int) int { return len(bodies) - 1 - i }
			if !maps.EqualFunc(s.survive(t, bodies, forwards), s.survive(t, bodies, backwards), bytes.Equal) || t.Failed() {
				t.Fatalf("seed %d fails, or depends on the order", seed)
			}
		}
	})
}
