package ledgertest

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"pledger/ledger"
)

// Gift derives a key's gift, which may be nil, and checks what holds for any.
func (m *Table) Gift(key string) *ledger.Gift {
	m.t.Helper()
	g := ledger.Derive(m.Row(key))
	if g == nil {
		return nil
	}
	if derived := JSON(m.t, g.Subscription); !bytes.Equal(derived, m.Subscriptions[key]) {
		m.t.Errorf("published %s\nbut derived %s", m.Subscriptions[key], derived)
	}
	for _, c := range g.Contributions {
		if derived, published := JSON(m.t, c), m.Contributions[ledger.Key(c.Provider, c.ID)]; !bytes.Equal(derived, published) {
			m.t.Errorf("published %s\nbut derived %s", published, derived)
		}
	}
	if !slices.IsSortedFunc(g.History, func(a, b *ledger.Entry) int { return cmp.Compare(a.At, b.At) }) {
		m.t.Errorf("%s: the history is out of order", key)
	}
	if s := g.Subscription; len(g.Runs) == 0 || !slices.Contains(ledger.Statuses, s.Status) || s.StatusEvent == "" || s.StatusSince == 0 {
		m.t.Errorf("%s: status %q since %d by %q", key, s.Status, s.StatusSince, s.StatusEvent)
	}
	checkMoney(m.t, g)
	checkChanges(m.t, g)
	return g
}

// checkMoney sees that the movements and the lists add up to the documents,
// and that nothing is in two contributions.
func checkMoney(t testing.TB, g *ledger.Gift) {
	t.Helper()
	moved := make([]int64, len(g.Contributions))
	for _, m := range g.Movements() {
		moved[m.Contribution] += m.Amount
		if m.At == 0 || m.Entry == nil || m.Amount == 0 {
			t.Errorf("%s: incomplete movement %+v", g.Subscription.ID, m)
		}
	}
	seen, retained := map[string]bool{}, map[string]int64{}
	for i, c := range g.Contributions {
		retained[c.Currency] += c.Retained
		var refunded int64
		for j, origin := range g.Cycles[i].Refunds {
			if origin.Counts {
				refunded += c.Refunds[j].Amount
			}
		}
		if moved[i] != c.Retained || refunded != c.Refunded {
			t.Errorf("%s: movements give %d for %d retained, refunds %d for %d refunded", c.ID, moved[i], c.Retained, refunded, c.Refunded)
		}
		names := slices.Clone(c.Events)
		for _, back := range slices.Concat(c.Refunds, c.Disputes) {
			if back.ID != "" {
				names = append(names, "return "+string(back.ID))
			}
		}
		for _, name := range names {
			if seen[name] {
				t.Errorf("%s counts twice", name)
			}
			seen[name] = true
		}
	}
	for currency, sum := range retained {
		if total := g.Subscription.Totals[currency]; total.Retained != sum || total.Gross-total.Refunded-total.Disputed != sum {
			t.Errorf("%s: totals are %+v, but contributions retain %d", g.Subscription.ID, total, sum)
		}
	}
}

// checkChanges sees that each change starts where the last one ended, that
// they lead to the documents, and that a page has the same as the whole.
func checkChanges(t testing.TB, g *ledger.Gift) {
	t.Helper()
	n := len(g.History)
	all, last := g.Changes(0, n), map[[2]string]string{}
	if !bytes.Equal(JSON(t, all[n/2:]), JSON(t, g.Changes(n/2, n))) {
		t.Errorf("%s: a page of changes differs from the whole", g.Subscription.ID)
	}
	for _, c := range slices.Concat(all...) {
		if strings.HasSuffix(c.Field, ".status") {
			continue
		}
		field := [2]string{c.Contribution, c.Field}
		if was, known := last[field]; known && was != string(JSON(t, c.From)) {
			t.Errorf("%v changes from %v, but was %s", field, c.From, was)
		}
		last[field] = string(JSON(t, c.To))
	}
	documents := map[string]string{"": string(JSON(t, g.Subscription))}
	for _, c := range g.Contributions {
		documents[c.ID] = string(JSON(t, c))
	}
	for field, value := range last {
		if got := gjson.Get(documents[field[0]], field[1]); got.Exists() && got.Raw != value {
			t.Errorf("%v is %s, but its last change was to %s", field, got.Raw, value)
		}
	}
}
