package console

import (
	"cmp"
	"fmt"
	"slices"

	"pledger/ledger"
)

// payment is a contribution with the steps that it went through.
type payment struct {
	*ledger.Contribution
	At    ledger.Time
	Steps []step
	Link  string
}

// step is one attempt, refund or dispute.
type step struct {
	label
	At ledger.Time
	ID ledger.Text
}

var attemptLabels = map[ledger.Outcome]label{
	ledger.PaymentNamed:      {"Attempt to charge %s", plain},
	ledger.PaymentWaiting:    {"Charge of %s under way", plain},
	ledger.PaymentFailed:     {"Attempt to charge %s failed", bad},
	ledger.PaymentAuthorized: {"%s approved, not yet collected", plain},
	ledger.PaymentReleased:   {"%s approved, then released", plain},
	ledger.PaymentSucceeded:  {"Charged %s", good},
}

func paymentOf(g *ledger.Gift, i int) payment {
	c, cycle := &g.Contributions[i], &g.Cycles[i]
	outcomes := cycle.Outcomes()
	p := payment{Contribution: c, At: cmp.Or(c.PaidAt, c.DueAt), Link: paymentPath(&g.Subscription, c.ID)}
	add := func(t ledger.Transaction, l label, suffix string) {
		l.Text = fmt.Sprintf(l.Text, money(t.Amount, c.Currency)) + suffix
		if t.Reason != "" {
			l.Text += ": " + quoted(string(t.Reason))
		}
		p.Steps = append(p.Steps, step{l, t.At, t.ID})
	}
	// Some providers announce a failed attempt on the bill and name no charge.
	var failures []ledger.Failure
	for _, f := range g.Failures {
		if f.Contribution == c.ID {
			failures = append(failures, f)
		}
	}
	var failed int
	for _, outcome := range outcomes {
		if outcome == ledger.PaymentFailed {
			failed++
		}
	}
	if len(failures) > failed {
		for _, f := range failures {
			add(ledger.Transaction{Amount: c.Amount, At: f.At, Reason: ledger.Text(f.Reason)}, attemptLabels[ledger.PaymentFailed], "")
		}
	}
	for k, t := range c.Payments {
		if outcomes[k] != ledger.PaymentFailed || len(failures) <= failed {
			add(t, attemptLabels[outcomes[k]], "")
		}
	}
	if cycle.Paid != nil && !slices.Contains(outcomes, ledger.PaymentSucceeded) {
		add(ledger.Transaction{Amount: c.Amount, At: c.PaidAt}, label{"Paid %s", good}, "")
	}
	for k, t := range c.Refunds {
		add(t, label{"Refund of %s", info}, returnStatus(t, cycle.Refunds[k]))
	}
	for k, t := range c.Disputes {
		add(t, label{"Dispute over %s", warn}, returnStatus(t, cycle.Disputes[k]))
	}
	slices.SortStableFunc(p.Steps, func(a, b step) int { return cmp.Compare(a.At, b.At) })
	return p
}

// Routine reports whether the payment went through at once, and stayed.
func (p payment) Routine() bool { return len(p.Steps) == 1 && p.Status == ledger.ContributionPaid }

func returnStatus(t ledger.Transaction, origin ledger.Origin) string {
	var text string
	if t.Status != "" {
		text = ", " + words(t.Status)
	}
	switch {
	case origin.Echo:
		text += " (the same money, counted once)"
	case !origin.Counts:
		text += " (nothing taken off)"
	}
	return text
}

func fee(c *ledger.Contribution) string {
	if c.Fee == nil {
		return ""
	}
	return money(*c.Fee, string(c.FeeCurrency))
}
