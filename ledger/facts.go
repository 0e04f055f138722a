package ledger

// ObservationType is the type of an event that reconciliation made from what
// it read in a provider's API.
const ObservationType = "pledger.observation"

// Facts is what one event says, in terms common to all providers. Amounts are
// in the currency's ISO 4217 minor unit.
type Facts struct {
	// Type is the provider's name for the event.
	Type string
	// At is when it happened by the provider's clock, in whole seconds. For an
	// observation it is when the API was asked.
	At Time
	// Seq orders events of one second that say the same kind of thing.
	Seq  int64
	Live bool
	// Ignored marks a type that pledger stores but does not use.
	Ignored bool
	// Observed marks an observation. It tells how things stood at At, and not
	// that anything happened then.
	Observed bool

	// Subscription is the subscription that the event itself names, if any.
	Subscription string
	// State is a snapshot of that subscription, if the event has one.
	State *State
	Donor Donor
	// Metadata is the subscription's, as a canonical JSON object.
	Metadata string

	// Currency is that of the bill, the payments and the returns.
	Currency string
	// Bill is the billing cycle that the event names or describes, if any.
	Bill *Bill
	// Payments are attempts to pay Bill, if the event names one. One that comes
	// with a snapshot of Bill and is not hearsay is itself money; the others
	// only add links and detail.
	Payments []Payment
	Returns  []Return
}

// Stage is how far along its life a subscription is. It never goes back, so a
// snapshot of an earlier stage loses to one of a later, whatever their times.
type Stage uint8

// The stages of a subscription. Their numbers are stored in rows.
const (
	StageCreated Stage = iota
	StageSigningUp
	StageRunning
	StageEnded
)

// Terms is the standing instruction. Zero fields are not known.
type Terms struct {
	Plan string
	// Price counts only if Priced. The amount is Price times Quantity.
	Price         int64
	Priced        bool
	Quantity      int64
	Currency      string
	Interval      string
	IntervalCount int
}

// Standing is the part of a snapshot by which two of one second are ordered.
type Standing struct {
	Status Status
	// Word is the provider's own word for the status.
	Word string
	Terms
	PeriodEnd, CancelAt Time
}

// State is a snapshot of a subscription.
type State struct {
	Standing
	Stage  Stage
	Reason string
	// Since is the provider's own date for the status, if it gives one.
	Since                             Time
	StartedAt, NextPaymentAt, RetryAt Time

	// Entered says that the event announces the entry into Status, and From
	// which status that was, if the event tells.
	Entered bool
	From    Status
	// Reminder marks an event that changes nothing, and so loses a tie.
	Reminder bool
	// Before and MetadataBefore are what the event changed from, if it tells.
	Before         *Standing
	MetadataBefore string

	// Failures is the provider's count of failed attempts in a row.
	Failures int
	// FailedAt dates the latest failure, where failures name no bill. Such a
	// provider has no word for past due, so the ledger works that out.
	FailedAt      Time
	FailureReason string
	// Unexplained marks a pause that does not say whether failures caused it.
	Unexplained bool
	// PaidAt and PaidCount are what the snapshot says of payments. They can end
	// a run of failures, but are never money.
	PaidAt    Time
	PaidCount int
}

// BillState is how far a bill has come. A later state beats an earlier one,
// whatever the times of their events.
type BillState uint8

// The states of a bill. Their numbers are stored in rows.
const (
	// BillNamed is a link to the bill that says nothing about it.
	BillNamed BillState = iota
	BillDraft
	BillOpen
	BillWrittenOff
	BillVoid
	BillPaid
)

// Dating says how well an event knows when a bill was paid. Lower is better.
type Dating uint8

// The grades of dating. Their numbers are stored in rows.
const (
	DatedExactly Dating = iota
	DatedByInvoice
	DatedByAttempt
	DatedByLaterEvent
)

// Bill is a snapshot of one billing cycle: what becomes a contribution.
type Bill struct {
	ID    string
	State BillState
	// Amount is what was paid or, until then, what is due.
	Amount                 int64
	DueAt, PaidAt, RetryAt Time
	Dating                 Dating
	// Implied marks a snapshot made from a payment, for want of the bill itself.
	Implied bool
	// Token marks a payment that only proves a mandate. It is no gift, unless
	// a running subscription is charged with it.
	Token bool
	// Failures is at least 1 if the snapshot shows that an attempt failed.
	Failures int
	// Attempt is not zero if the event announces a failed attempt, and is the
	// same in every event that announces the same one.
	Attempt uint32
}

// Outcome is how far a payment has come. A later outcome beats an earlier one,
// whatever the times of their events.
type Outcome uint8

// The outcomes of a payment. Their numbers are stored in rows.
const (
	// PaymentNamed is a link to the payment that does not say how it went.
	PaymentNamed Outcome = iota
	PaymentWaiting
	PaymentFailed
	PaymentAuthorized
	// PaymentReleased is an authorisation that was given back uncaptured.
	PaymentReleased
	PaymentSucceeded
)

// Payment is a snapshot of one attempt to pay.
type Payment struct {
	// ID names the attempt, and Intent the provider's group of attempts, if it
	// has such. One of them may be empty.
	ID, Intent string
	Outcome    Outcome
	// Word is the provider's own word for the outcome.
	Word   string
	Amount int64
	At     Time
	Reason string
	// Hearsay marks what another object says of the payment.
	Hearsay bool

	// Refunded is the running total of refunds, if HasRefunded. With Mixed it
	// also counts what disputes and reversals took.
	Refunded           int64
	HasRefunded, Mixed bool
	// Fee is known if FeeCurrency is.
	Fee         int64
	FeeCurrency string
}

// ReturnKind says how money goes back to a donor.
type ReturnKind uint8

// The kinds of return. Their numbers are stored in rows.
const (
	Refund ReturnKind = iota
	Dispute
	// Reversal is a payment that the provider took back.
	Reversal
)

// Effect is what a return does to the money.
type Effect uint8

// The effects of a return. Their numbers are stored in rows.
const (
	// NoEffect is a failed refund, an inquiry, or a dispute that was won.
	NoEffect Effect = iota
	// Held is an open dispute.
	Held
	// Taken is a refund, a lost dispute or a reversal.
	Taken
)

// Return is a snapshot of a refund, a dispute or a reversal.
type Return struct {
	ID   string
	Kind ReturnKind
	// Payment and Intent name what it takes money from, as far as is known.
	Payment, Intent string
	Effect          Effect
	// Word is the provider's own word for the status.
	Word string
	// Rank lets a snapshot beat those of a lower rank, whatever their times.
	Rank   uint8
	Amount int64
	At     Time
	Reason string
}

// Objects appends the IDs of the bills, payments, refunds and disputes that
// the event names. They belong to the event's subscription, so events filed
// under them follow it there.
func (f *Facts) Objects(ids []string) []string {
	if f.Bill != nil {
		ids = append(ids, f.Bill.ID)
	}
	for i := range f.Payments {
		ids = appendKnown(appendKnown(ids, f.Payments[i].ID), f.Payments[i].Intent)
	}
	for i := range f.Returns {
		r := &f.Returns[i]
		ids = appendKnown(appendKnown(append(ids, r.ID), r.Payment), r.Intent)
	}
	return ids
}

func appendKnown(ids []string, id string) []string {
	if id == "" {
		return ids
	}
	return append(ids, id)
}
