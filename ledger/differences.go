package ledger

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
	d.contribution(from, to)
	return d.list
}
