package ledger

// Facts is what one event says, in terms common to all providers.
type Facts struct {
	// Type is the provider's name for the event.
	Type string
	// At is when it happened, by the provider's clock.
	At   Time
	Live bool
	// Ignored marks a type that pledger stores but does not use.
	Ignored bool
	// Subscription is the subscription that the event itself names, if any.
	Subscription string
	// Bill is the billing cycle that the event describes, if any.
	Bill *Bill
}

// Bill is a snapshot of one billing cycle: what becomes a contribution.
type Bill struct {
	ID string
}

// Objects appends the IDs of the bills, payments, refunds and disputes that
// the event names. They belong to the event's subscription, so events filed
// under them follow it there.
func (f *Facts) Objects(ids []string) []string {
	if f.Bill != nil {
		ids = append(ids, f.Bill.ID)
	}
	return ids
}

func (f *Facts) walk(c *coder) {
	c.origin(&f.At)
	c.text(&f.Type)
	c.flag(&f.Live)
	c.text(&f.Subscription)
	part(c, &f.Bill)
	c.flag(&f.Ignored)
}

func (b *Bill) walk(c *coder) {
	c.text(&b.ID)
}
