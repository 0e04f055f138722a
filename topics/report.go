package topics

import (
	"encoding/json"

	"pledger/ledger"
)

// Outcome says how much of the provider's API a reconciliation read.
type Outcome string

// The outcomes of a reconciliation.
const (
	// Complete read all that it set out to, as far as the provider shows it.
	Complete Outcome = "complete"
	// Partial compared some of it. Report.NotCovered says what is missing.
	Partial Outcome = "partial"
	// Failed compared nothing. Report.Error says why.
	Failed Outcome = "failed"
)

// Report is the record of one reconciliation of one provider, as the control
// topic keeps it and the API shows it.
type Report struct {
	// ID sorts in the order that runs started.
	ID         string      `json:"id"`
	Provider   string      `json:"provider"`
	StartedAt  ledger.Time `json:"started_at"`
	FinishedAt ledger.Time `json:"finished_at"`
	Outcome    Outcome     `json:"outcome" jsonschema:"complete, partial or failed"`
	Error      ledger.Text `json:"error" jsonschema:"The first thing that went wrong"`
	DryRun     bool        `json:"dry_run"`
	Full       bool        `json:"full" jsonschema:"Whether it read the whole history, and not only what is recent or unfinished"`
	Resumed    bool        `json:"resumed" jsonschema:"Whether it went on from where an interrupted run stopped"`
	Tally
	NotCovered  []Gap        `json:"not_covered"`
	Differences []Difference `json:"differences" jsonschema:"At most 1000; found counts them all"`
}

// Tally counts what a reconciliation has done.
type Tally struct {
	Calls      int `json:"calls" jsonschema:"Requests to the provider"`
	Compared   int `json:"compared" jsonschema:"Events and objects read"`
	Found      int `json:"found" jsonschema:"Differences, listed or not"`
	Appended   int `json:"appended" jsonschema:"Events added to the ledger"`
	Unresolved int `json:"remaining" jsonschema:"Differences that no correction removes"`
}

// GapKind says why a reconciliation did not cover something.
type GapKind string

// The kinds of gap. All but GapLimit make the outcome partial.
const (
	// GapLimit is something that the provider shows to nobody, or not in this run.
	GapLimit GapKind = "limit"
	// GapUnavailable is an optional part of the API that the account lacks.
	GapUnavailable GapKind = "unavailable"
	// GapError is a request that failed, or a reply that made no sense.
	GapError GapKind = "error"
)

// Gap is something that a reconciliation could not cover.
type Gap struct {
	Kind GapKind `json:"kind" jsonschema:"limit, unavailable or error"`
	What string  `json:"what"`
	Why  string  `json:"why"`
}

// Difference is one thing on which the ledger and the provider disagreed.
type Difference struct {
	Kind         string      `json:"kind" jsonschema:"subscription, contribution, payment, refund, dispute, reversal or event"`
	Object       string      `json:"object" jsonschema:"The provider's ID of it"`
	Subscription ledger.Text `json:"subscription_id"`
	Field        string      `json:"field" jsonschema:"A field of the document, or exists if only one side has the object"`
	// Ours and Theirs are JSON values, and null for the side that has nothing.
	Ours       json.RawMessage `json:"ours"`
	Theirs     json.RawMessage `json:"theirs"`
	Currency   ledger.Text     `json:"currency,omitempty" jsonschema:"The currency of ours and theirs, where they are amounts in one"`
	Correction ledger.Text     `json:"correction" jsonschema:"The ID of the event that was appended for it"`
	// Events are those in the ledger that an unresolved difference rests on.
	Events     []string `json:"events,omitempty"`
	Unresolved bool     `json:"unresolved,omitempty"`
}

// Clean reports whether the run met no error and left no difference behind.
func (r *Report) Clean() bool {
	return r.Error == "" && r.Unresolved == 0 && (!r.DryRun || r.Found == 0)
}
