package provider

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"pledger/ledger"
)

// API reads one provider's account for reconciliation. It only reads.
type API interface {
	Reader
	// Live is false if the account is configured as a sandbox.
	Live() bool
	// Calls counts the requests made so far.
	Calls() int
	// Now is the time, held back to the provider's clock if ours runs ahead.
	Now() time.Time
	// Survey starts reading for one run.
	Survey(Run) Survey
	// Rest is the time to leave between full passes that take so many calls, in
	// an account that had so many payments in the last 30 days.
	Rest(calls, payments int) time.Duration
}

// Survey is one run's reading of an account. It hands what it reads to the Run.
type Survey interface {
	// Check refuses credentials of the wrong mode, and those of an account that
	// knows none of the ledger's subscriptions, of which it gets a sample.
	Check(ctx context.Context, sample []string) error
	// Stages go from subscriptions down to refunds, because an object counts
	// only once something ties it to a subscription.
	Stages() []Stage
	// Lookup reads back an object that the ledger holds and no stage showed. It
	// fails with ErrNotFound or ErrCannotTell if the provider does not show it.
	Lookup(ctx context.Context, o Object) error
	// Spare is how many unfinished objects a run may still look up, after so
	// many calls.
	Spare(calls int) int
}

// Stage reads one of the provider's lists.
type Stage struct {
	// Name says what it reads. Checkpoints are kept under it.
	Name string
	// Optional marks a part of the API that a sound account may lack.
	Optional bool
	// Read covers what is new or changed since a time, or everything if that is
	// zero. Position is "" or what it last gave to Run.Mark.
	Read func(ctx context.Context, since time.Time, position string) error
}

// Run is the reconciler, as a Survey sees it. Its view of the ledger includes
// the run's corrections so far. It is not safe for concurrent use.
type Run interface {
	// Event appends a listed event if the ledger lacks it. One that is not
	// expected as a webhook is appended only if it changes a gift.
	Event(ctx context.Context, body []byte, expected bool) error
	// Observe compares an object with the ledger, appends the observation if
	// they differ, and reports whether they did.
	Observe(ctx context.Context, s Sighting) (differs bool, err error)
	// Mark says that the stage could go on from a position after an interruption.
	Mark(ctx context.Context, position string) error

	// Subscriptions returns the IDs of the ledger's gifts, sorted, and Changed
	// those that got an event since the last run.
	Subscriptions() []string
	Changed() []string
	// Gift returns the gift that a subscription or one of its objects belongs
	// to, or nil.
	Gift(id string) (*ledger.Gift, error)
	// Seen reports whether the provider showed an event, or an object of a gift,
	// in this run.
	Seen(id string) bool

	// Limit reports something that the provider does not show.
	Limit(what, why string)
	// Skip reports that one object could not be read, and has the next run look
	// it up. It returns the error if going on without it is hopeless.
	Skip(o Object, err error) error
	// Unexplained reports a difference that nothing read so far can correct. It
	// is dropped if solved says so at the end of the run.
	Unexplained(o Object, field string, ours, theirs any, solved func(*ledger.Gift) bool)
}

// Sighting is an object as the API showed it.
type Sighting struct {
	// ID is the object's, and Alias another ID that the ledger may know it by.
	ID, Alias string
	// Asked is a time before the request.
	Asked time.Time
	// Body is the observation, which Reader can read.
	Body []byte
}

// Settling is how long after its delivery a provider may fail to find an event.
const Settling = time.Minute

// ObservationID returns a fresh event ID for an observation.
func ObservationID() string { return "obs_" + rand.Text()[:20] }

// Kind is a kind of object, by its name in reports.
type Kind string

// The kinds of object.
const (
	KindSubscription Kind = "subscription"
	KindContribution Kind = "contribution"
	// KindIntent is a group of attempts to pay, none of which is known by ID.
	KindIntent   Kind = "intent"
	KindPayment  Kind = "payment"
	KindRefund   Kind = "refund"
	KindReversal Kind = "reversal"
	KindDispute  Kind = "dispute"
	KindEvent    Kind = "event"
)

// Object is something that the ledger holds.
type Object struct {
	Kind Kind
	ID   string
	// Subscription is empty for an object that is not linked.
	Subscription string
	// At is the provider's date for it, if known, and Received when it came.
	At, Received ledger.Time
}

var (
	// ErrNotFound means that the provider does not know an object.
	ErrNotFound = errors.New("the provider does not know it")
	// ErrCannotTell means that the provider need not show an object even if it
	// is genuine.
	ErrCannotTell = errors.New("the provider cannot tell whether it exists")
	// ErrRefused marks credentials that no retry will make usable.
	ErrRefused = errors.New("the credentials are refused")
	// ErrMalformed marks a reply that is not what the provider documents.
	ErrMalformed = errors.New("malformed reply")
)
