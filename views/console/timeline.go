package console

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"pledger/ledger"
	"pledger/views/index"
)

// happening is one event in plain words.
type happening struct {
	*ledger.Entry
	label
	// Also holds whatever else it was the first to show.
	Also []string
	// Marks tell how it arrived, if that was not once and on time.
	Marks []label
	Link  string
}

// narrator puts a gift's events into words. Only the first event to show a
// payment reads as one, so that several about one charge do not look like several charges.
type narrator struct {
	gift *ledger.Gift
	news map[*ledger.Entry][]label
	// overtaken holds the events that arrived after one that happened later.
	overtaken map[*ledger.Entry]bool
}

var movementLabels = map[ledger.MovementKind]label{
	ledger.MovementPayment:         {"Payment of %s received", good},
	ledger.MovementRefund:          {"%s refunded", info},
	ledger.MovementRefundReversed:  {"Refund of %s did not go through", warn},
	ledger.MovementDispute:         {"%s taken back in a dispute", bad},
	ledger.MovementDisputeReversed: {"%s returned after a dispute", good},
}

func movementLabel(m ledger.Movement) label {
	l := movementLabels[m.Kind]
	return label{fmt.Sprintf(l.Text, money(max(m.Amount, -m.Amount), m.Currency)), l.Tone}
}

func newNarrator(g *ledger.Gift) narrator {
	n := narrator{g, map[*ledger.Entry][]label{}, map[*ledger.Entry]bool{}}
	for i, late := range index.Late(g.History) {
		n.overtaken[g.History[i]] = late
	}
	tell := func(e *ledger.Entry, l label) { n.news[e] = append(n.news[e], l) }
	for _, m := range g.Movements() {
		tell(m.Entry, movementLabel(m))
	}
	for i, cycle := range g.Cycles {
		for k, charge := range chargesOf(g, i) {
			if e := firstToShow(cycle, charge); k > 0 && e != nil {
				tell(e, label{"Charged again for the same payment: " + money(charge.Amount, g.Contributions[i].Currency), bad})
			}
		}
	}
	for _, f := range g.Failures {
		text := "An attempt to collect a payment failed"
		if f.Reason != "" {
			text += ": " + quoted(f.Reason)
		}
		tell(f.Entry, label{text, bad})
	}
	for i, run := range g.Runs {
		status, text := statusLabels[run.Status], "Status changed to "
		if i == 0 {
			text = "First seen, as "
		}
		tell(run.Entry, label{text + strings.ToLower(status.Text), status.Tone})
	}
	for _, a := range g.Amendments {
		text := "The gift’s plan changed"
		if from, to := terms(a.From), terms(a.To); from != to && from != "" && to != "" {
			text = fmt.Sprintf("Changed from %s to %s", from, to)
		}
		tell(a.Entry, label{text, info})
	}
	return n
}

func firstToShow(cycle ledger.Cycle, charge ledger.Transaction) *ledger.Entry {
	for _, e := range cycle.Entries {
		for _, p := range e.Payments {
			if p.Outcome == ledger.PaymentSucceeded && cmp.Or(p.ID, p.Intent) == string(charge.ID) {
				return e
			}
		}
	}
	return nil
}

func terms(t ledger.Terms) string {
	amount, known := t.Amount()
	if !known {
		return ""
	}
	return pledge(&amount, ledger.Text(t.Currency), ledger.Text(t.Interval), &t.IntervalCount)
}

func (n narrator) tell(e *ledger.Entry) happening {
	h := happening{Entry: e, label: label{routine(e), plain}, Link: eventPath(&n.gift.Subscription, e.ID)}
	if news := n.news[e]; len(news) > 0 {
		h.label = news[0]
		for _, l := range news[1:] {
			h.Also = append(h.Also, l.Text)
		}
	}
	switch {
	case e.Source == ledger.Reconciliation:
		h.Marks = append(h.Marks, label{"Found by reconciliation", info})
	case e.ReceivedAt.Std().Sub(e.At.Std()) > time.Hour:
		h.Marks = append(h.Marks, label{"Arrived " + span(between(e.At, e.ReceivedAt)) + " late", warn})
	case n.overtaken[e]:
		h.Marks = append(h.Marks, label{"Arrived late, out of order", plain})
	}
	if e.Repeats > 0 {
		h.Marks = append(h.Marks, label{"Sent " + times(1+e.Repeats) + ", counted once", plain})
	}
	return h
}

var outcomeWords = map[ledger.Outcome]string{
	ledger.PaymentWaiting:    "Payment under way",
	ledger.PaymentFailed:     "Another report of a failed attempt",
	ledger.PaymentAuthorized: "Payment approved by the bank",
	ledger.PaymentReleased:   "Approved payment released uncollected",
	ledger.PaymentSucceeded:  "Confirmation of a payment, counted once",
}

var billWords = map[ledger.BillState]string{
	ledger.BillDraft:      "Payment being prepared",
	ledger.BillOpen:       "Payment due",
	ledger.BillWrittenOff: "Payment written off",
	ledger.BillVoid:       "Payment called off",
	ledger.BillPaid:       outcomeWords[ledger.PaymentSucceeded],
}

// routine describes an event that moved no money and changed no status.
func routine(e *ledger.Entry) string {
	var text string
	switch {
	case e.Observed:
		return "Checked against the provider’s records"
	case len(e.Returns) > 0 && e.Returns[0].Kind == ledger.Refund:
		return "Update on a refund: " + words(cmp.Or(e.Returns[0].Word, "no change"))
	case len(e.Returns) > 0:
		return "Update on a dispute or inquiry: " + words(cmp.Or(e.Returns[0].Word, "no change"))
	case len(e.Payments) > 0 && e.Payments[0].Refunded > 0:
		return "Update on how much was refunded"
	case e.Bill != nil && e.Bill.State == ledger.BillPaid && e.Bill.Amount == 0:
		return "Nothing was due"
	case e.Bill != nil && e.Bill.Attempt != 0:
		return outcomeWords[ledger.PaymentFailed]
	case e.Bill != nil && !e.Bill.Implied:
		text = billWords[e.Bill.State]
	}
	if text == "" && len(e.Payments) > 0 {
		text = outcomeWords[e.Payments[0].Outcome]
	}
	if text == "" && (e.Bill != nil || len(e.Payments) > 0) {
		return "Update on a payment"
	}
	return cmp.Or(text, "Update on the gift, with no change of status")
}
