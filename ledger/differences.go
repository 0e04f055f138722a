package ledger

import "slices"

// SubscriptionChanges lists the fields in which two versions of a document
// differ, short of its totals and of which events lie behind it.
func SubscriptionChanges(from, to *Subscription) []Change {
	var d diff
	d.subscription(from, to)
	return d.list
}

// ContributionChanges is SubscriptionChanges for a contribution.
func ContributionChanges(from, to *Contribution) []Change {
	d := diff{document: to.ID}
	text(&d, "currency", from.Currency, to.Currency)
	d.time("due_at", from.DueAt, to.DueAt)
	d.contribution(from, to)
	d.details("payments.", from.Payments, to.Payments)
	d.details("refunds.", from.Refunds, to.Refunds)
	d.details("disputes.", from.Disputes, to.Disputes)
	return d.list
}

// details compares the transactions that both versions have. One API of a
// provider can date a payment some seconds from another, which is no difference.
func (d *diff) details(prefix string, from, to []Transaction) {
	const minute = 60_000
	for _, t := range to {
		if i := slices.IndexFunc(from, func(old Transaction) bool { return old.ID == t.ID }); i >= 0 && t.ID != "" && from[i] != t {
			d.number(prefix+string(t.ID)+".amount", from[i].Amount, t.Amount)
			if max(from[i].At-t.At, t.At-from[i].At) > minute {
				d.time(prefix+string(t.ID)+".at", from[i].At, t.At)
			}
		}
	}
}
