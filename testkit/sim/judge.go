package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Difference is one way in which a document departs from the truth.
type Difference struct {
	Object    string // provider/ID of the subscription or contribution
	Field     string
	Got, Want string
}

func (d Difference) String() string {
	return fmt.Sprintf("%s: %s is %s, want %s", d.Object, d.Field, d.Got, d.Want)
}

// Differences is a judge's verdict. It is empty if all is right.
type Differences []Difference

// String lists the first twenty.
func (ds Differences) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d differences from the truth", len(ds))
	for _, d := range ds[:min(len(ds), 20)] {
		b.WriteString("\n  " + d.String())
	}
	return b.String()
}

// Err returns the differences as an error, or nil if there are none.
func (ds Differences) Err() error {
	if len(ds) == 0 {
		return nil
	}
	return fmt.Errorf("%s", ds)
}

// Judge compares documents with the truth of a world.
type Judge struct {
	World *World
	At    time.Time // the zero time means the end
	Grade Grade
	Gifts []*Gift // judge only these; default all, and then a stranger's document is a difference
	// SkipContributions judges only the subscriptions, totals included, so that
	// Check reads one list and not one for each gift.
	SkipContributions bool

	// Excuse, if set, drops the differences for which it returns true.
	Excuse func(*Gift, Difference) bool
}

// Gift judges one gift's JSON documents. subscription is nil if there is none.
func (j Judge) Gift(g *Gift, subscription []byte, contributions [][]byte) Differences {
	var found Differences
	t := g.Truth(j.At, j.Grade)
	doc := document{&found, string(g.Provider) + "/" + g.ID, string(subscription)}
	switch {
	case t == nil && subscription != nil:
		doc.differ("document", "present", "none")
	case t != nil && subscription == nil:
		doc.differ("document", "missing", "one")
	case t != nil:
		if doc.subscription(t); !j.SkipContributions {
			doc.contributions(t, contributions)
		}
	}
	if j.Excuse != nil {
		found = slices.DeleteFunc(found, func(d Difference) bool { return j.Excuse(g, d) })
	}
	return found
}

// Documents judges the newest values of the two derived topics, by their keys.
// A nil value is a tombstone.
func (j Judge) Documents(subscriptions, contributions map[string][]byte) Differences {
	owned := map[string][][]byte{}
	for _, body := range contributions {
		if body != nil {
			key := gjson.GetBytes(body, "provider").Str + "/" + gjson.GetBytes(body, "subscription_id").Str
			owned[key] = append(owned[key], body)
		}
	}
	var found Differences
	for _, g := range j.gifts() {
		key := string(g.Provider) + "/" + g.ID
		found = append(found, j.Gift(g, subscriptions[key], owned[key])...)
	}
	for key := range owned {
		if subscriptions[key] == nil {
			found = append(found, Difference{key, "document", "missing", "one, as it has contributions"})
		}
	}
	return append(found, j.strangers(subscriptions)...)
}

func (j Judge) gifts() []*Gift { return either(j.Gifts != nil, j.Gifts, j.World.Gifts) }

func (j Judge) strangers(subscriptions map[string][]byte) (found Differences) {
	for key, body := range subscriptions {
		provider, id, _ := strings.Cut(key, "/")
		if j.Gifts == nil && body != nil && j.World.Gift(Provider(provider), id) == nil {
			found = append(found, Difference{key, "document", "present", "none: the provider has no such gift"})
		}
	}
	return found
}

// document is one JSON document under judgment.
type document struct {
	found  *Differences
	object string
	json   string
}

func (d document) differ(field, got, want string) {
	*d.found = append(*d.found, Difference{d.object, field, got, want})
}

// raw expects a field to be this very JSON.
func (d document) raw(field, want string) {
	if got := gjson.Get(d.json, field); got.Raw != want {
		d.differ(field, either(got.Exists(), got.Raw, "absent"), want)
	}
}

func (d document) text(field, want string) {
	if want == "" {
		d.raw(field, "null")
	} else if gjson.Get(d.json, field).Str != want {
		d.raw(field, strconv.Quote(want))
	}
}

func (d document) number(field string, want int64) { d.raw(field, strconv.FormatInt(want, 10)) }

func (d document) numberOrNull(field string, want int64) {
	d.raw(field, either(want == 0, "null", strconv.FormatInt(want, 10)))
}

func (d document) time(field string, want time.Time) {
	d.text(field, onlyIf(!want.IsZero(), want.Format(time.RFC3339)))
}

// owner checks what both kinds of document say about the gift.
func (d document) owner(t *Truth) {
	g := t.Gift
	d.text("provider", string(g.Provider))
	d.raw("live", strconv.FormatBool(g.Live))
	if g.Provider != Razorpay || t.ProviderStatus != "created" && t.ProviderStatus != "expired" {
		d.text("donor.id", g.Donor.ID)
	}
	if t.DonorName != "" {
		d.text("donor.name", t.DonorName)
	}
}

func (d document) subscription(t *Truth) {
	g := t.Gift
	d.owner(t)
	d.text("id", g.ID)
	if t.DonorEmail != "" {
		d.text("donor.email", t.DonorEmail)
	}
	d.text("status", t.Status)
	d.text("provider_status", t.ProviderStatus)
	d.text("plan", t.Plan)
	d.numberOrNull("amount", t.Amount)
	if t.Currency != "" {
		d.text("currency", t.Currency)
	}
	d.text("interval", t.Interval.Unit)
	d.numberOrNull("interval_count", int64(t.Interval.Count))
	d.time("last_paid_at", t.LastPaidAt)
	d.time("ended_at", t.EndedAt)
	if t.Status != "pending" {
		d.time("started_at", t.StartedAt)
	}
	if t.EndedAt.IsZero() {
		d.time("cancel_at", t.CancelAt)
		if !t.CurrentPeriodEnd.IsZero() {
			d.time("current_period_end", t.CurrentPeriodEnd)
		}
	} else if t.StatusReason != "" {
		d.text("status_reason", t.StatusReason)
	}
	// Of PayPal's and Razorpay's dates, a reconciliation need not refresh the forecasts.
	if !t.EndedAt.IsZero() || !t.NextPaymentAt.IsZero() && (t.Grade == Webhooks || g.Provider == Stripe) {
		d.time("next_payment_at", t.NextPaymentAt)
	}
	if metadata := gjson.Get(d.json, "metadata").Raw; g.hasMetadata() && !strings.Contains(metadata, g.Donor.Reference) {
		d.differ("metadata", metadata, "one that holds "+g.Donor.Reference)
	}

	d.raw("totals.@keys", either(t.Totals.Count == 0, "[]", `["`+t.Currency+`"]`))
	if in := "totals." + t.Currency; t.Totals.Count > 0 {
		d.number(in+".count", t.Totals.Count)
		d.number(in+".gross", t.Totals.Gross)
		d.number(in+".refunded", t.Totals.Refunded)
		d.number(in+".disputed", t.Totals.Disputed)
		d.number(in+".retained", t.Totals.Retained)
	}
	if t.Grade != Webhooks {
		return
	}
	d.number("version", int64(len(t.Events)))
	d.number("failure_count", int64(t.FailureCount))
	d.time("next_retry_at", t.NextRetryAt)
	d.time("status_since", t.StatusSince)
	cause := gjson.Get(d.json, "status_event")
	if !slices.ContainsFunc(t.Events, func(e Event) bool { return e.at() == t.StatusSince.Unix() && e.ID() == cause.Str }) {
		d.differ("status_event", cause.Raw, "an event of "+t.StatusSince.Format(time.RFC3339))
	}
}

// hasMetadata is false for the Razorpay gifts whose notes are an empty array.
func (g *Gift) hasMetadata() bool { return g.Provider != Razorpay || g.coin(1) }

func (d document) contributions(t *Truth, bodies [][]byte) {
	byID := make(map[string][]byte, len(bodies))
	for _, body := range bodies {
		id := gjson.GetBytes(body, "id").Str
		if byID[id] != nil {
			d.differ("contributions", id+" twice", "it once")
		}
		byID[id] = body
	}
	for i := range t.Contributions {
		c := &t.Contributions[i]
		if body := byID[c.ID]; body == nil {
			d.differ("contributions", "without "+c.ID, "it "+c.Status)
		} else {
			document{d.found, d.object + " " + c.ID, string(body)}.contribution(t, c)
		}
		delete(byID, c.ID)
	}
	for id, body := range byID {
		d.differ("contributions", "with "+id+" "+gjson.GetBytes(body, "status").Str, "no such one")
	}
}

func (d document) contribution(t *Truth, c *Contribution) {
	d.owner(t)
	if t.DonorEmail == t.Gift.Donor.Email { // once there are two, a contribution may show either
		d.text("donor.email", t.DonorEmail)
	}
	d.text("subscription_id", t.Gift.ID)
	d.text("status", c.Status)
	d.text("currency", c.Currency)
	d.number("amount", c.Amount)
	d.number("refunded", c.Refunded)
	d.number("disputed", c.Disputed)
	d.number("retained", c.Retained)
	d.time("paid_at", c.PaidAt)
	if !c.PaidAt.IsZero() {
		d.numberOrNull("fee", c.Fee)
		d.text("fee_currency", c.FeeCurrency)
	}
	if c.Payment.ID != "" {
		d.entry("payments", c.Payment)
	}
	for _, e := range c.Declined {
		if entry := entryPath("payments", e); gjson.Get(d.json, entry+".status").Str == "failed" {
			if d.entry("payments", e); gjson.Get(d.json, entry+".reason").Str == "" {
				d.differ(entry+".reason", "empty", "why it failed")
			}
		}
	}
	// A Razorpay invoice may be dated by its period, which starts an hour before it is issued.
	if t.Gift.Provider != Razorpay || gjson.Get(d.json, "due_at").Str != c.DueAt.Add(-time.Hour).Format(time.RFC3339) {
		d.time("due_at", c.DueAt)
	}
	d.number("refunds.#", int64(len(c.Refunds)))
	for _, e := range c.Refunds {
		d.entry("refunds", e)
	}
	for _, e := range c.Disputes {
		// PayPal does not list older disputes, though their reversals still count.
		if t.Grade == Webhooks || t.Gift.Provider != PayPal || t.AsOf.Unix()-e.At.Unix() < disputeWindow-day {
			d.entry("disputes", e)
		}
	}
	if t.Grade != Webhooks {
		return
	}
	d.number("version", int64(len(c.Events)))
	d.number("events.#", int64(len(c.Events)))
	listed := gjson.Get(d.json, "events").Raw
	for _, e := range c.Events {
		if !strings.Contains(listed, e.ID()) {
			d.differ("events", "without "+e.ID(), "it, a "+e.Type())
		}
	}
}

func entryPath(list string, e Entry) string { return list + `.#(id=="` + e.ID + `")` }

func (d document) entry(list string, e Entry) {
	entry := entryPath(list, e)
	if !gjson.Get(d.json, entry).Exists() {
		d.differ(list, "without "+e.ID, "it")
		return
	}
	d.number(entry+".amount", e.Amount)
	d.time(entry+".at", e.At)
	if e.Status != "" && !strings.EqualFold(gjson.Get(d.json, entry+".status").Str, e.Status) {
		d.text(entry+".status", e.Status)
	}
}
