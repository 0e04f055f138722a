package ledger

import "encoding/json"

// Status is a subscription's status, in words common to all providers.
type Status string

// The statuses of a subscription.
const (
	Pending   Status = "pending"
	Trialing  Status = "trialing"
	Active    Status = "active"
	PastDue   Status = "past_due"
	Lapsed    Status = "lapsed"
	Paused    Status = "paused"
	Cancelled Status = "cancelled"
	Completed Status = "completed"
)

// Statuses lists every Status.
var Statuses = []Status{Pending, Trialing, Active, PastDue, Lapsed, Paused, Cancelled, Completed}

// ContributionStatus says what became of one billing cycle's payment.
type ContributionStatus string

// The statuses of a contribution. The first three are unpaid.
const (
	ContributionPending           ContributionStatus = "pending"
	ContributionFailed            ContributionStatus = "failed"
	ContributionVoid              ContributionStatus = "void"
	ContributionChargedBack       ContributionStatus = "charged_back"
	ContributionDisputed          ContributionStatus = "disputed"
	ContributionRefunded          ContributionStatus = "refunded"
	ContributionPartiallyRefunded ContributionStatus = "partially_refunded"
	ContributionPaid              ContributionStatus = "paid"
)

// Donor is who gives. Each field comes from the latest event that has it.
type Donor struct {
	ID    Text `json:"id"`
	Email Text `json:"email"`
	Name  Text `json:"name"`
}

// Total sums a subscription's paid contributions in one currency.
type Total struct {
	Count    int   `json:"count"`
	Gross    int64 `json:"gross"`
	Refunded int64 `json:"refunded"`
	Disputed int64 `json:"disputed"`
	Retained int64 `json:"retained"`
}

// Subscription is the document of one recurring gift. Amounts are in the
// currency's ISO 4217 minor unit.
type Subscription struct {
	Provider         string           `json:"provider"`
	ID               string           `json:"id"`
	Live             bool             `json:"live"`
	Derivation       int              `json:"derivation"`
	Version          int              `json:"version"`
	Status           Status           `json:"status"`
	ProviderStatus   Text             `json:"provider_status"`
	StatusReason     Text             `json:"status_reason"`
	StatusSince      Time             `json:"status_since"`
	StatusEvent      string           `json:"status_event"`
	FailureCount     int              `json:"failure_count"`
	NextRetryAt      Time             `json:"next_retry_at"`
	Donor            Donor            `json:"donor"`
	Plan             Text             `json:"plan"`
	Amount           *int64           `json:"amount"`
	Currency         Text             `json:"currency"`
	Interval         Text             `json:"interval"`
	IntervalCount    *int             `json:"interval_count"`
	StartedAt        Time             `json:"started_at"`
	LastPaidAt       Time             `json:"last_paid_at"`
	CurrentPeriodEnd Time             `json:"current_period_end"`
	NextPaymentAt    Time             `json:"next_payment_at"`
	CancelAt         Time             `json:"cancel_at"`
	EndedAt          Time             `json:"ended_at"`
	Totals           map[string]Total `json:"totals"`
	Metadata         json.RawMessage  `json:"metadata"`
}

// Contribution is the document of one billing cycle's payment, however many
// attempts and events it took.
type Contribution struct {
	Provider       string             `json:"provider"`
	ID             string             `json:"id"`
	SubscriptionID string             `json:"subscription_id"`
	Live           bool               `json:"live"`
	Donor          Donor              `json:"donor"`
	Derivation     int                `json:"derivation"`
	Version        int                `json:"version"`
	Events         []string           `json:"events"`
	Status         ContributionStatus `json:"status"`
	Amount         int64              `json:"amount"`
	Currency       string             `json:"currency"`
	DueAt          Time               `json:"due_at"`
	PaidAt         Time               `json:"paid_at"`
	Payments       []Transaction      `json:"payments"`
	Refunds        []Transaction      `json:"refunds"`
	Disputes       []Transaction      `json:"disputes"`
	Refunded       int64              `json:"refunded"`
	Disputed       int64              `json:"disputed"`
	Retained       int64              `json:"retained"`
	Fee            *int64             `json:"fee"`
	FeeCurrency    Text               `json:"fee_currency"`
}

// Transaction is one payment attempt, refund or dispute of a contribution.
type Transaction struct {
	ID     Text   `json:"id"`
	Amount int64  `json:"amount"`
	Status string `json:"status"`
	At     Time   `json:"at"`
	Reason Text   `json:"reason"`
}
