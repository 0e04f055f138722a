package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// filed is an event in the events topic, with what a reader makes of it.
type filed struct {
	home string
	Delivery
	facts Facts
}

func paidBill(subscription, bill string) Facts {
	return Facts{Type: "paid", At: Unix(1000), Subscription: subscription, Currency: "USD", Bill: &Bill{ID: bill, State: BillPaid, Amount: 1000, PaidAt: Unix(1000)}}
}

func billPaidBy(bill, intent string) Facts {
	return Facts{Type: "link", At: Unix(1001), Currency: "USD", Bill: &Bill{ID: bill}, Payments: []Payment{{Intent: intent}}}
}

func chargeOf(intent, charge string) Facts {
	return Facts{Type: "charge", At: Unix(1000), Currency: "USD", Payments: []Payment{{ID: charge, Intent: intent, Outcome: PaymentSucceeded, Amount: 1000}}}
}

func refundOf(charge, refund string) Facts {
	return Facts{Type: "refund", At: Unix(2000), Currency: "USD", Returns: []Return{{ID: refund, Payment: charge, Effect: Taken, Amount: 300}}}
}

func file(home, id string, received Time, facts Facts) filed {
	return filed{home, Delivery{EventID: id, ID: uint64(received), ReceivedAt: received, Offset: int64(received)}, facts}
}

func (f filed) into(row *Row, revision int) Arrival {
	return row.Receive(f.Delivery, revision, func() (Facts, error) { return f.facts, nil })
}

func foldAll(t testing.TB, fold *Fold, revision int, events ...filed) {
	t.Helper()
	for _, e := range events {
		row, err := fold.Row(Key("p", e.home))
		if err != nil {
			t.Fatal(err)
		}
		e.into(row, revision)
		if err := fold.Settle(Derive); err != nil {
			t.Fatal(err)
		}
	}
}

func storedRow(t testing.TB, rows Rows, id string) *Row {
	t.Helper()
	data, _ := rows.Get(Key("p", id))
	row, err := DecodeRow(Key("p", id), data)
	if err != nil {
		t.Fatal(err)
	}
	return row
}

func TestThreeKindsOfArrival(t *testing.T) {
	row := NewRow("p/sub")
	first, later, earlier := file("sub", "e", 20, paidBill("sub", "a")), file("sub", "e", 30, paidBill("sub", "b")), file("sub", "e", 10, paidBill("sub", "c"))
	fixed := first
	fixed.facts = paidBill("sub", "fixed")
	for i, step := range []struct {
		event     filed
		revision  int
		arrival   Arrival
		bill      string
		repeats   int
		published bool
	}{
		{first, 1, First, "a", 0, true},
		{later, 1, Duplicate, "a", 1, false}, // the first content stays
		{later, 1, Replay, "a", 1, false},
		{first, 1, Replay, "a", 1, true},
		{fixed, 2, Replay, "fixed", 1, true},
		{first, 1, Replay, "fixed", 1, true},  // older rules replace nothing
		{earlier, 2, Duplicate, "c", 2, true}, // as from an import
		{fixed, 2, Replay, "c", 2, false},
	} {
		arrival := step.event.into(row, step.revision)
		out, e := row.Seal(Derive), row.Entries[0]
		if arrival != step.arrival || e.Bill.ID != step.bill || e.Repeats != step.repeats || (out.Subscription != nil) != step.published || len(row.Entries) != 1 {
			t.Fatalf("step %d: arrival %d, bill %s, %d repeats, published %v; want %+v", i, arrival, e.Bill.ID, e.Repeats, out.Subscription != nil, step)
		}
	}
}

func TestRefundFindsItsSubscriptionInEveryOrder(t *testing.T) {
	events := []filed{
		file("sub", "e1", 1, paidBill("sub", "in")), file("in", "e2", 2, billPaidBy("in", "pi")),
		file("pi", "e3", 3, chargeOf("pi", "ch")), file("ch", "e4", 4, refundOf("ch", "re")), file("ch", "e4", 5, refundOf("ch", "re")),
	}
	var try func(done, left []filed)
	try = func(done, left []filed) {
		for i := range left {
			try(append(slices.Clone(done), left[i]), slices.Delete(slices.Clone(left), i, i+1))
		}
		if len(left) > 0 {
			return
		}
		fold := &Fold{Rows: Memory{}}
		foldAll(t, fold, 1, done...)
		gift := Derive(storedRow(t, fold.Rows, "sub"))
		if got, last := gift.Subscription.Totals["USD"], gift.History[len(gift.History)-1]; got.Retained != 700 || len(gift.History) != 4 || last.Repeats != 1 || last.ReceivedAt != 4 {
			t.Fatalf("order %v: totals %+v from %d events, the last %+v", done, got, len(gift.History), last)
		}
	}
	try(nil, events)
}

func TestAnEventLeavesOneSubscriptionBeforeItJoinsAnother(t *testing.T) {
	fold := &Fold{Rows: Memory{}}
	refunded := map[string]int64{}
	fold.Sealed = func(row *Row, out Output) {
		if out.Subscription != nil {
			refunded[row.ID] = out.Subscription.Totals["USD"].Refunded
		}
		if refunded["sub1"]+refunded["sub2"] > 300 {
			t.Errorf("the refund counts twice: %v", refunded)
		}
	}
	foldAll(t, fold, 1, file("sub2", "e1", 1, paidBill("sub2", "in2")), file("in2", "e2", 2, billPaidBy("in2", "pi")),
		file("pi", "e3", 3, chargeOf("pi", "ch")), file("ch", "e4", 4, refundOf("ch", "re")))
	if refunded["sub2"] != 300 {
		t.Fatalf("with one parent: %v", refunded)
	}
	foldAll(t, fold, 1, file("sub1", "e5", 5, paidBill("sub1", "in1")), file("in1", "e6", 6, billPaidBy("in1", "pi")))
	if refunded["sub1"] != 300 || refunded["sub2"] != 0 {
		t.Fatalf("the lowest parent did not win: %v", refunded)
	}
}

func TestAnEventFiledUnderTwoKeysCountsOnce(t *testing.T) {
	fold := &Fold{Rows: Memory{}}
	foldAll(t, fold, 1, file("sub", "e1", 1, paidBill("sub", "in")), file("in", "e2", 2, billPaidBy("in", "pi")),
		file("pi", "twin", 9, chargeOf("pi", "later")), file("in", "twin", 8, chargeOf("pi", "earlier")))
	events := storedRow(t, fold.Rows, "sub").Events()
	twin := events[slices.IndexFunc(events, func(e *Entry) bool { return e.ID == "twin" })]
	if len(events) != 3 || twin.Repeats != 1 || twin.Payments[0].ID != "earlier" {
		t.Fatalf("%d events; the twin is %+v", len(events), twin)
	}
}

func TestAnUnreadableEventIsKeptAndJoinsNoHistory(t *testing.T) {
	row := NewRow("p/sub")
	row.Receive(Delivery{EventID: "e", ID: 1}, 1, func() (Facts, error) { return paidBill("sub", "in"), errors.New("no amount") })
	out := row.Seal(Derive)
	if e := row.Entries[0]; out.Row == nil || out.Subscription != nil || len(out.Messages) > 0 || e.Unreadable != "no amount" || e.Type != "paid" || e.Unlinked() {
		t.Fatalf("output %+v, entry %+v", out, e)
	}
}

func TestAPanicInDerivationWithdrawsNothing(t *testing.T) {
	row := NewRow("p/sub")
	file("sub", "e1", 1, paidBill("sub", "a")).into(row, 1)
	row.Seal(Derive)
	file("sub", "e2", 2, paidBill("sub", "b")).into(row, 1)
	if out := row.Seal(func(*Row) *Gift { panic("bug") }); out.Fault == nil || out.Row == nil || out.Unlisted || len(out.Removed) > 0 {
		t.Fatalf("%+v", out)
	}
}

func TestWhatOverflowsARowIsListedInItsOwn(t *testing.T) {
	fold := &Fold{Rows: Memory{}}
	for i := range 6 {
		facts := paidBill("sub", fmt.Sprint("in", i))
		facts.Metadata = `{"n":"` + strings.Repeat(fmt.Sprint(i), 900<<10) + `"}`
		foldAll(t, fold, 1, file("sub", fmt.Sprint("e", i), Time(i+1), facts))
	}
	row, overflow := storedRow(t, fold.Rows, "sub"), storedRow(t, fold.Rows, "overflow/e5")
	if row.Size() > MaxRowBytes || len(row.Entries) != 4 {
		t.Fatalf("the row has %d bytes and %d entries", row.Size(), len(row.Entries))
	}
	if len(overflow.Entries) != 1 || overflow.Entries[0].Unreadable != reasonFull || overflow.HomeKey(overflow.Entries[0]) != "p/sub" || Derive(overflow) != nil {
		t.Fatalf("the overflow row holds %+v", overflow.Entries)
	}
}

// A crashWorld is a broker and a processor of three partitions, as plain data.
type crashWorld struct {
	chance    *rand.Rand
	revision  int
	events    [3][]filed
	loop      [3][]sent
	committed [3][2]int
	doubtful  [3][2]int
	rows      Memory
	published map[string]any
	arena     Arena
}

func partitionOf(key string) int { return int(key[len(key)-1]+key[len(key)-2]) % 3 }

// batch processes some records of one partition and commits them. With crash
// it stops at a random point of the commit. It reports whether it had any.
func (w *crashWorld) batch(t *testing.T, p int, crash bool) bool {
	defer w.arena.Reset()
	at, open := w.committed[p], []*Row{}
	row := func(key string) *Row {
		i := slices.IndexFunc(open, func(r *Row) bool { return r.Key() == key })
		if i < 0 {
			stored, err := w.arena.DecodeRow(key, w.rows[key])
			if err != nil {
				t.Fatal(err)
			}
			open, i = append(open, stored), len(open)
		}
		return open[i]
	}
	for range 1 + w.chance.IntN(16) {
		events, messages := at[0] < len(w.events[p]), at[1] < len(w.loop[p])
		if events && (!messages || w.chance.IntN(2) == 0) {
			e := w.events[p][at[0]]
			if r := row(Key("p", e.home)); e.into(r, w.revision) != Replay && at[0] < w.doubtful[p][0] {
				r.Doubt()
			}
			at[0]++
		} else if messages {
			sent := w.loop[p][at[1]]
			m, err := w.arena.DecodeMessage(sent.To, sent.data)
			if err != nil {
				t.Fatal(err)
			}
			if r := row(m.To); r.Handle(m, Position{Next: int64(at[1] + 1)}) && at[1] < w.doubtful[p][1] {
				r.Doubt()
			}
			at[1]++
		}
		if len(open) > 0 && w.chance.IntN(2) == 0 {
			for _, m := range open[w.chance.IntN(len(open))].Route() {
				w.send(m)
			}
		}
	}
	var documents, messages, rows []func()
	for _, r := range open {
		out := r.Seal(Derive)
		if out.Subscription != nil {
			document := jsonOf(t, out.Subscription)
			documents = append(documents, func() { w.published[r.ID] = document })
		} else if out.Unlisted {
			out.Removed = append(out.Removed, r.ID)
		}
		for _, c := range out.Contributions {
			id, document := c.ID, jsonOf(t, c)
			documents = append(documents, func() { w.published[id] = document })
		}
		for _, id := range out.Removed {
			documents = append(documents, func() { delete(w.published, id) })
		}
		for _, m := range out.Messages {
			messages = append(messages, func() { w.send(m) })
		}
		if out.Row != nil {
			rows = append(rows, func() { w.rows[r.Key()] = out.Row })
		}
	}
	writes := slices.Concat(documents, messages, rows, []func(){func() { w.committed[p] = at }})
	if crash {
		writes = writes[:w.chance.IntN(len(writes))]
	}
	for _, write := range writes {
		write()
	}
	if crash {
		w.doubtful[p] = [2]int{len(w.events[p]), len(w.loop[p])}
	}
	return len(open) > 0
}

func (w *crashWorld) send(m Message) {
	w.loop[partitionOf(m.To)] = append(w.loop[partitionOf(m.To)], sent{m.To, m.Encode()})
}

type sent struct {
	To   string
	data []byte
}

func jsonOf(t *testing.T, document any) string {
	data, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (w *crashWorld) run(t *testing.T) {
	for idle, steps := 0, 0; idle < 3; steps++ {
		if steps > 5000 {
			t.Fatal("the loop never comes to rest")
		}
		w.batch(t, w.chance.IntN(3), w.chance.IntN(3) == 0)
		if idle++; w.batch(t, steps%3, false) || w.busy() {
			idle = 0
		}
	}
}

func (w *crashWorld) busy() (busy bool) {
	for p, at := range w.committed {
		busy = busy || at != [2]int{len(w.events[p]), len(w.loop[p])}
	}
	return busy
}

// tangledFacts gives an event whose links may be shared, wrong or circular. A
// bill's own events always agree on its subscription, as a provider's do.
func tangledFacts(chance *rand.Rand, kind, n, shift int) (home string, facts Facts) {
	name := func(prefix string, n int) string { return fmt.Sprint(prefix, n) }
	switch kind {
	case 0:
		facts = paidBill(name("sub", (n+shift)%3), name("in", n))
		facts.Bill.State, facts.Bill.Amount = []BillState{BillDraft, BillOpen, BillPaid}[chance.IntN(3)], 1000*int64(chance.IntN(3))
		facts.Donor.Name, facts.At = Text(name("donor", chance.IntN(2))), Unix(int64(1000+chance.IntN(3)))
		return name("sub", n%3), facts
	case 1:
		return name("in", n), billPaidBy(name("in", n), name("pi", chance.IntN(4)))
	case 2:
		return name("pi", n), chargeOf(name("pi", chance.IntN(4)), name("ch", chance.IntN(4)))
	case 3:
		return name("ch", n), chargeOf(name("pi", chance.IntN(4)), name("ch", n))
	}
	return name("ch", n), refundOf(name("ch", n), name("re", chance.IntN(99)))
}

// Whatever the order, the batches and the crashes, and also after the rules
// have changed and the offsets were reset, the table and the published
// documents must end up as one undisturbed pass gives them.
func TestCrashesAndResetsConverge(t *testing.T) {
	for seed := range uint64(1500) {
		chance := rand.New(rand.NewPCG(seed, 0))
		w := &crashWorld{chance: chance, rows: Memory{}, published: map[string]any{}}
		size := 4 + chance.IntN(24)
		for w.revision = 1; w.revision <= 2; w.revision++ {
			shape, content := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, uint64(1+w.revision)))
			var all []filed
			w.events = [3][]filed{}
			for i := range size {
				home, facts := tangledFacts(content, shape.IntN(5), shape.IntN(4), (w.revision-1)*int(seed%2))
				e := file(home, fmt.Sprint(home, "e", shape.IntN(4)), Time(1+i+100*shape.IntN(9)), facts)
				p := partitionOf(home)
				all, w.events[p] = append(all, e), append(w.events[p], e)
			}
			for p := range w.committed {
				if w.committed[p][0] = 0; seed%3 == 0 {
					w.committed[p][1] = 0
				}
			}
			w.run(t)

			clean, want := &Fold{Rows: Memory{}}, map[string]any{}
			foldAll(t, clean, w.revision, all...)
			for key := range w.rows {
				if _, id := SplitKey(key); storedRow(t, w.rows, id).Digest() != storedRow(t, clean.Rows, id).Digest() {
					t.Fatalf("seed %d, revision %d: row %s differs from a clean pass", seed, w.revision, id)
				}
			}
			for key := range clean.Rows.(Memory) {
				_, id := SplitKey(key)
				if gift := Derive(storedRow(t, clean.Rows, id)); gift != nil {
					want[id] = jsonOf(t, gift.Subscription)
					for _, c := range gift.Contributions {
						want[c.ID] = jsonOf(t, c)
					}
				}
			}
			if !reflect.DeepEqual(w.published, want) {
				t.Fatalf("seed %d, revision %d: published\n%+v\nwant\n%+v", seed, w.revision, w.published, want)
			}
		}
	}
}
