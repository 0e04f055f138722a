package paypal

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"pledger/provider"
)

const (
	subscriptionsPath = "/v1/billing/subscriptions"
	eventsPath        = "/v1/notifications/webhooks-events"
	disputesPath      = "/v1/customer/disputes"

	// overlap allows for objects that show in a list a while after their date.
	overlap = time.Hour
	// disputeWindow is a little under the 180 days that PayPal lists.
	disputeWindow = 179 * day
	// fewGifts is how many gifts cost so little that every run reads them all.
	fewGifts = 10
)

// WebhookEvents are the types that the webhook should have ticked.
var WebhookEvents = []string{
	"BILLING.SUBSCRIPTION.CREATED", "BILLING.SUBSCRIPTION.ACTIVATED", "BILLING.SUBSCRIPTION.UPDATED", "BILLING.SUBSCRIPTION.RE-ACTIVATED",
	"BILLING.SUBSCRIPTION.SUSPENDED", "BILLING.SUBSCRIPTION.CANCELLED", "BILLING.SUBSCRIPTION.EXPIRED", "BILLING.SUBSCRIPTION.PAYMENT.FAILED",
	"PAYMENT.SALE.COMPLETED", "PAYMENT.SALE.PENDING", "PAYMENT.SALE.DENIED", "PAYMENT.SALE.REFUNDED", "PAYMENT.SALE.REVERSED",
	"PAYMENT.CAPTURE.REFUNDED", "PAYMENT.CAPTURE.REVERSED",
	"CUSTOMER.DISPUTE.CREATED", "CUSTOMER.DISPUTE.UPDATED", "CUSTOMER.DISPUTE.RESOLVED",
}

// survey implements provider.Survey. PayPal lists payments by subscription, so
// the events, the list of subscriptions and the report say which to visit.
type survey struct {
	api   *API
	run   provider.Run
	plans provider.Plans
	// visited holds the outcome of each visit: nil, or provider.ErrNotFound.
	visited map[string]error
	// oldestEvent is the date of the oldest event that PayPal has listed.
	oldestEvent time.Time
	// noEvents says that the account may not read its events.
	noEvents bool
	// doubtedSince is the date of the oldest sale that differed, or whose refunds
	// are not known. The report and the disputes are read back to it.
	doubtedSince time.Time
	few          bool
}

// Survey implements provider.API.
func (a *API) Survey(run provider.Run) provider.Survey {
	return &survey{api: a, run: run, visited: map[string]error{}, few: len(run.Subscriptions()) <= fewGifts}
}

func (*survey) Spare(int) int { return 25 }

func (s *survey) Check(ctx context.Context, sample []string) error {
	if err := checkOrigin(s.api.Origin(), s.api.Live()); err != nil {
		return err
	}
	if _, err := s.api.bearer(ctx, ""); err != nil {
		return err
	}
	return provider.CheckAccount(sample, func(id string) error {
		_, err := s.api.one(ctx, subscriptionsPath, "id", id, nil)
		return err
	})
}

func (s *survey) Stages() []provider.Stage {
	return []provider.Stage{
		{Name: "events", Optional: true, Read: s.readEvents},
		{Name: "the ledger's subscriptions", Read: s.readGifts},
		{Name: "the list of subscriptions", Optional: true, Read: s.readList},
		{Name: "the transaction report", Optional: true, Read: s.readReport},
		{Name: "disputes", Optional: true, Read: s.readDisputes},
	}
}

func (s *survey) readEvents(ctx context.Context, since time.Time, _ string) error {
	query := url.Values{"page_size": {"100"}}
	if !since.IsZero() && !s.few {
		query.Set("start_time", stamp(since.Add(-overlap)))
		query.Set("end_time", stamp(s.api.Now().Add(time.Minute)))
	}
	see := func(_ provider.Reply, events []gjson.Result) error {
		s.noteKept(events)
		for _, event := range events {
			if slices.Contains(WebhookEvents, event.Get("event_type").Str) {
				if err := s.run.Event(ctx, []byte(event.Raw), true); err != nil {
					return err
				}
			}
		}
		return s.run.Mark(ctx, "")
	}
	events := list{path: eventsPath, array: "events", id: "id", query: query}
	err := s.api.pages(ctx, events, see)
	if provider.HasStatus(err, http.StatusBadRequest) { // the largest page is not documented
		query.Del("page_size")
		err = s.api.pages(ctx, events, see)
	}
	s.noEvents = provider.Lacking(err) || provider.HasStatus(err, http.StatusUnauthorized)
	return err
}

func (s *survey) noteKept(events []gjson.Result) {
	for _, event := range events {
		if at := timeOf(event.Get("create_time")); !at.IsZero() && (s.oldestEvent.IsZero() || at.Before(s.oldestEvent)) {
			s.oldestEvent = at
		}
	}
}

// lookupEvent reads an event back: a signature covers too little of the body
// to prove it. PayPal does not say how long it keeps events, so a missing one
// counts only if one as old is still there.
func (s *survey) lookupEvent(ctx context.Context, o provider.Object) error {
	at := min(o.At, o.Received).Std()
	if s.noEvents || s.api.Now().Sub(at) > 25*day {
		return provider.ErrCannotTell
	}
	_, err := s.api.one(ctx, eventsPath, "id", o.ID, nil)
	if provider.Lacking(err) {
		return provider.ErrCannotTell
	}
	if !errors.Is(err, provider.ErrNotFound) {
		return err
	}
	if s.api.Now().Sub(at) < provider.Settling { // PayPal can deliver an event before it can find it
		return provider.ErrCannotTell
	}
	at = at.Add(10 * time.Minute) // an event is dated a little after what it reports
	if s.oldestEvent.IsZero() || s.oldestEvent.After(at) {
		query := url.Values{"start_time": {stamp(at.Add(-30 * day))}, "end_time": {stamp(at)}, "page_size": {"100"}}
		reply, err := s.api.get(ctx, eventsPath, query)
		if err != nil && !provider.Lacking(err) {
			return err
		}
		s.noteKept(reply.Get("events").Array())
	}
	if s.oldestEvent.IsZero() || s.oldestEvent.After(at) {
		return provider.ErrCannotTell
	}
	return provider.ErrNotFound
}

// readDisputes reads each one, since the rows of the list name no sale.
func (s *survey) readDisputes(ctx context.Context, since time.Time, _ string) error {
	query, earliest := url.Values{"page_size": {"50"}}, s.api.Now().Add(-disputeWindow)
	if since.IsZero() {
		s.run.Limit("disputes opened more than 180 days ago", "PayPal does not list them; one that was lost shows as a reversal")
	}
	if since = s.widen(since).Add(-overlap); since.After(earliest) && !s.few {
		query.Set("update_time_after", since.UTC().Format("2006-01-02T15:04:05.000Z")) // this list's own format
	}
	return s.api.pages(ctx, list{path: disputesPath, array: "items", id: "dispute_id", query: query}, func(_ provider.Reply, rows []gjson.Result) error {
		for _, row := range rows {
			o := provider.Object{Kind: provider.KindDispute, ID: row.Get("dispute_id").Str}
			if err := s.read(ctx, o, disputesPath, "dispute_id", KindDispute); err != nil {
				if err := s.run.Skip(o, err); err != nil {
					return err
				}
			}
		}
		return s.run.Mark(ctx, "")
	})
}

func (s *survey) Lookup(ctx context.Context, o provider.Object) error {
	switch o.Kind {
	case provider.KindSubscription:
		return s.visit(ctx, o.ID)
	case provider.KindContribution, provider.KindPayment:
		if err := s.visit(ctx, o.Subscription); err != nil && !errors.Is(err, provider.ErrNotFound) {
			return err
		}
		if s.run.Seen(o.ID) {
			return nil
		}
		return s.read(ctx, o, "/v2/payments/captures", "id", KindCapture)
	case provider.KindRefund:
		return s.read(ctx, o, "/v2/payments/refunds", "id", KindRefund)
	case provider.KindReversal:
		return s.read(ctx, o, "/v2/payments/refunds", "id", KindReversal)
	case provider.KindDispute:
		err := s.read(ctx, o, disputesPath, "dispute_id", KindDispute)
		if errors.Is(err, provider.ErrNotFound) && s.api.Now().Sub(o.At.Std()) > disputeWindow || provider.Lacking(err) {
			return provider.ErrCannotTell
		}
		return err
	case provider.KindEvent:
		return s.lookupEvent(ctx, o)
	}
	return provider.ErrCannotTell
}

// read observes one object by its ID.
func (s *survey) read(ctx context.Context, o provider.Object, collection, field string, kind Kind) error {
	reply, err := s.api.one(ctx, collection, field, o.ID, nil)
	if err != nil {
		return err
	}
	observation := Observation{Kind: kind, Resource: json.RawMessage(reply.Raw)}
	if kind == KindCapture {
		observation.Subscription = o.Subscription
	}
	_, err = s.observe(ctx, o.ID, reply.Asked, observation)
	return err
}

func (s *survey) observe(ctx context.Context, id string, asked time.Time, o Observation) (differs bool, err error) {
	body, err := Observe(provider.ObservationID(), asked, o)
	if err != nil {
		return false, err
	}
	return s.run.Observe(ctx, provider.Sighting{ID: id, Asked: asked, Body: body})
}

// widen moves a time back to the oldest doubted sale.
func (s *survey) widen(since time.Time) time.Time {
	if !s.doubtedSince.IsZero() && s.doubtedSince.Before(since) {
		return s.doubtedSince
	}
	return since
}

func (s *survey) doubt(sale time.Time) {
	if !sale.IsZero() {
		s.doubtedSince = s.widen(sale)
	}
}

func refunded(status string) bool { return strings.HasSuffix(strings.ToUpper(status), "REFUNDED") }
