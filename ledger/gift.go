package ledger

// Gift is everything that follows from one subscription's events. All of it
// depends on the set of events alone, and not on how they arrived.
type Gift struct {
	Subscription Subscription
	// Contributions are oldest first.
	Contributions []Contribution
	// Cycles[i] tells which events lie behind Contributions[i].
	Cycles []Cycle
	// History has each event once, in the order things happened.
	History []*Entry
	// Runs are the unbroken runs of one status, oldest first. The last is the
	// current one, and there is always one.
	Runs []Run
	// Amendments are the changes of plan, amount or interval, oldest first.
	Amendments []Amendment
	// Failures are the failed attempts to pay, in the order of the history.
	Failures []Failure
	// FailureRuns groups the failures that name no contribution.
	FailureRuns []FailureRun

	cycles []*cycle // one for each contribution
}

// Run is an unbroken run of one status.
type Run struct {
	Status Status
	// From is the status that it was entered from, or "" if that is not known.
	From Status
	// Entry is the run's first event. Since is its time or, for an
	// observation, the provider's own date for the status if there is one.
	Entry *Entry
	Since Time
	// FirstSight says that the gift may have had this status all along: no
	// event shows the entry into it.
	FirstSight bool
	// Inferred says that no event of the run describes the subscription
	// itself, so the status only follows the contributions.
	Inferred bool
}

// Amendment is a change of plan, amount or interval. Learning a price that was
// not known is none.
type Amendment struct {
	Entry    *Entry
	At       Time
	From, To Terms
}

// Failure is one failed attempt to pay.
type Failure struct {
	// Entry is the first event that showed it, and At the provider's date.
	Entry *Entry
	At    Time
	// Contribution is "" for a failure that names none.
	Contribution string
	Reason       string
}

// FailureRun is a series of failures that name no contribution, with no
// payment between them.
type FailureRun struct {
	// Entry and At are those of its first failure.
	Entry *Entry
	At    Time
	// Failures holds all of them.
	Failures []Failure
	// Open says that no payment has followed.
	Open bool
}

// Cycle tells which events lie behind a contribution.
type Cycle struct {
	// Entries are those of Contribution.Events.
	Entries []*Entry
	// Paid first showed it paid, and is nil while it is not.
	Paid *Entry
	// Failed first showed a failed attempt, dated FailedAt by the provider. It
	// is nil if none failed, even if the bill was written off.
	Failed   *Entry
	FailedAt Time
	// Refunds[i] and Disputes[i] go with those of the contribution.
	Refunds, Disputes []Origin

	cycle *cycle
}

// Outcomes returns the outcome of each of the contribution's payments.
func (c *Cycle) Outcomes() (outcomes []Outcome) {
	for _, a := range c.cycle.listed() {
		outcomes = append(outcomes, a.Outcome)
	}
	return outcomes
}

// Origin tells where a refund or dispute came from. A refund that is known
// only from a payment's running total has no ID in the contribution.
type Origin struct {
	// Entry first showed it taking money or, if none did, first showed it.
	Entry *Entry
	// At is the provider's date for that.
	At Time
	// Counts says that it is part of the contribution's refunded or disputed.
	Counts bool
	// Echo marks a dispute or reversal that is the same money as an earlier one.
	Echo bool
}

// MovementKind says why money moved.
type MovementKind string

// The kinds of movement.
const (
	MovementPayment         MovementKind = "payment"
	MovementRefund          MovementKind = "refund"
	MovementRefundReversed  MovementKind = "refund_reversed"
	MovementDispute         MovementKind = "dispute"
	MovementDisputeReversed MovementKind = "dispute_reversed"
)

// Movement is one dated change of what a gift has retained.
type Movement struct {
	Kind MovementKind
	At   Time
	// Amount is positive for money in, and negative for money out.
	Amount   int64
	Currency string
	// Contribution is an index into Gift.Contributions.
	Contribution int
	// ID is the provider's ID of the payment, refund or dispute, if known.
	ID string
	// Entry is the event that first showed it.
	Entry *Entry
}

// Change is one field of a document that an event changed.
type Change struct {
	// Contribution is the document's ID, or empty for the subscription.
	Contribution string `json:"contribution,omitempty"`
	// Field is the name in the document, with dots for nested ones.
	Field string `json:"field"`
	// From and To are nil, or a string, an int64, a Time or a json.RawMessage.
	From any `json:"from"`
	To   any `json:"to"`
}
