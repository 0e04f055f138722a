package razorpay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"pledger/provider"
)

const (
	// overlap allows for objects that show in a list a while after their date.
	overlap = time.Hour
	// refundOverlap covers the time that a refund stays pending. Listing them
	// again costs a hundredth of looking each one up.
	refundOverlap = 30 * 24 * time.Hour
)

// survey implements provider.Survey. Razorpay lists no events and has no filter
// for changes, so each run lists every subscription and every dispute.
type survey struct {
	api   *API
	run   provider.Run
	plans provider.Plans
	// standalone holds invoices that turned out to belong to no subscription.
	standalone map[string]bool
}

// Survey implements provider.API.
func (a *API) Survey(run provider.Run) provider.Survey {
	return &survey{api: a, run: run, standalone: map[string]bool{}}
}

func (*survey) Spare(int) int { return 25 }

func (s *survey) Check(ctx context.Context, sample []string) error {
	if err := s.api.checkKey(); err != nil {
		return err
	}
	if len(sample) == 0 {
		_, err := s.api.get(ctx, "/v1/subscriptions", url.Values{"count": {"1"}})
		return err
	}
	return provider.CheckAccount(sample, func(id string) error {
		_, err := s.api.one(ctx, "subscription", id)
		return err
	})
}

func (s *survey) Stages() []provider.Stage {
	each := func(entity string, see func(context.Context, string, gjson.Result, time.Time) error) func(context.Context, time.Time, string) error {
		return func(ctx context.Context, since time.Time, position string) error {
			return s.walk(ctx, entity, since, position, func(p page) (err error) {
				for i := 0; i < len(p.items) && err == nil; i++ {
					err = see(ctx, entity, p.items[i], p.asked)
				}
				return err
			})
		}
	}
	return []provider.Stage{
		{Name: "subscriptions and their invoices", Read: s.readSubscriptions},
		{Name: "payments", Read: each("payment", s.seePayment)},
		{Name: "refunds", Read: each("refund", s.see)},
		{Name: "disputes", Read: each("dispute", s.see)},
	}
}

// walk reads a list up to a fixed time, so that new objects shift no page. Its
// positions hold that time and the number read.
func (s *survey) walk(ctx context.Context, entity string, since time.Time, position string, see func(page) error) error {
	var to int64
	var skip int
	if _, err := fmt.Sscan(position, &to, &skip); err != nil {
		to, skip = s.api.Now().Unix()+1, 0
	}
	query := url.Values{}
	if entity != "dispute" {
		query.Set("to", strconv.FormatInt(to, 10))
		from := since.Add(-overlap)
		if entity == "refund" {
			from = since.Add(-refundOverlap)
		}
		if !since.IsZero() {
			query.Set("from", strconv.FormatInt(from.Unix(), 10))
		}
	}
	err := s.api.list(ctx, entity, query, skip, func(p page) error {
		step := len(p.items)
		if entity == "subscription" { // each one takes a call of its own
			step = 20
		}
		for items := range slices.Chunk(p.items, step) {
			skip += len(items)
			if err := see(page{items, p.asked}); err != nil {
				return err
			}
			if err := s.run.Mark(ctx, fmt.Sprint(to, skip)); err != nil {
				return err
			}
		}
		return nil
	})
	if entity == "dispute" && errors.Is(err, errUnpaged) {
		s.run.Limit("any disputes beyond the first page", err.Error())
		return nil
	}
	return err
}

// readSubscriptions reads the invoices of every subscription in a full pass,
// and otherwise of those that changed or have been paid more often than we know.
func (s *survey) readSubscriptions(ctx context.Context, since time.Time, position string) error {
	changed := s.run.Changed()
	return s.walk(ctx, "subscription", time.Time{}, position, func(p page) error {
		var due []string
		for _, item := range p.items {
			id := item.Get("id").Str
			differs, err := s.seeSubscription(ctx, item, p.asked)
			if err != nil {
				if err := s.skip(id, err); err != nil {
					return err
				}
				continue
			}
			_, touched := slices.BinarySearch(changed, id)
			if differs = differs || touched || since.IsZero(); !differs {
				if differs, err = s.lacksPayments(id, item); err != nil {
					return err
				}
			}
			if differs {
				due = append(due, id)
			}
		}
		return provider.Visit(ctx, due, s.fetchInvoices, func(id string, pages []page, err error) error {
			if err = s.seeInvoices(ctx, id, pages, err); err != nil {
				return s.skip(id, err)
			}
			return nil
		})
	})
}

func (s *survey) skip(subscription string, err error) error {
	return s.run.Skip(provider.Object{Kind: provider.KindSubscription, ID: subscription, Subscription: subscription}, err)
}

func (s *survey) lacksPayments(id string, subscription gjson.Result) (bool, error) {
	gift, err := s.run.Gift(id)
	if gift == nil {
		return false, err
	}
	paid := 0
	for _, total := range gift.Subscription.Totals {
		paid += total.Count
	}
	return int64(paid) < subscription.Get("paid_count").Int(), nil
}

func (s *survey) seeSubscription(ctx context.Context, subscription gjson.Result, asked time.Time) (differs bool, err error) {
	id := subscription.Get("plan_id").Str
	plan, err := s.plans.Get(id, func() (provider.Reply, error) { return s.api.one(ctx, "plan", id) })
	if err != nil {
		return false, err
	}
	entities := map[string]json.RawMessage{"subscription": json.RawMessage(subscription.Raw)}
	if plan != nil {
		entities["plan"] = plan
	} else if id != "" {
		s.run.Limit("the price and interval of plan "+id, "Razorpay does not show that plan")
	}
	return s.observe(ctx, subscription.Get("id").Str, asked, entities)
}

func (s *survey) fetchInvoices(ctx context.Context, subscription string) (pages []page, err error) {
	err = s.api.list(ctx, "invoice", url.Values{"subscription_id": {subscription}}, 0, func(p page) error {
		pages = append(pages, p)
		return nil
	})
	return pages, err
}

func (s *survey) seeInvoices(ctx context.Context, subscription string, pages []page, err error) error {
	if errors.Is(err, errUnpaged) {
		s.run.Limit("any unpaid invoices of "+subscription+" beyond the first page", err.Error())
	} else if err != nil {
		return err
	}
	for _, p := range pages {
		for _, invoice := range p.items {
			if err := s.see(ctx, "invoice", invoice, p.asked); err != nil {
				return err
			}
		}
	}
	return nil
}

// seePayment first reads the invoice if that is not known: a payment names no
// subscription, and a failed one may be in no event that does.
func (s *survey) seePayment(ctx context.Context, entity string, payment gjson.Result, asked time.Time) error {
	if invoice := provider.Keep(payment.Get("invoice_id")); invoice != "" && !s.run.Seen(invoice) && !s.standalone[invoice] {
		gift, err := s.run.Gift(invoice)
		if gift == nil && err == nil {
			err = s.read(ctx, "invoice", invoice)
			s.standalone[invoice] = !s.run.Seen(invoice)
		}
		if err != nil && !errors.Is(err, provider.ErrNotFound) {
			return err
		}
	}
	return s.see(ctx, entity, payment, asked)
}

func (s *survey) see(ctx context.Context, entity string, object gjson.Result, asked time.Time) error {
	_, err := s.observe(ctx, object.Get("id").Str, asked, map[string]json.RawMessage{entity: json.RawMessage(object.Raw)})
	return err
}

func (s *survey) observe(ctx context.Context, id string, asked time.Time, entities map[string]json.RawMessage) (bool, error) {
	body, err := Observe(provider.ObservationID(), asked, entities)
	if err != nil {
		return false, err
	}
	return s.run.Observe(ctx, provider.Sighting{ID: id, Asked: asked, Body: body})
}

// read observes one object by its ID.
func (s *survey) read(ctx context.Context, entity, id string) error {
	reply, err := s.api.one(ctx, entity, id)
	if err != nil {
		return err
	}
	return s.see(ctx, entity, reply.Result, reply.Asked)
}

func (s *survey) Lookup(ctx context.Context, o provider.Object) error {
	switch o.Kind {
	case provider.KindSubscription:
		reply, err := s.api.one(ctx, "subscription", o.ID)
		if err == nil {
			_, err = s.seeSubscription(ctx, reply.Result, reply.Asked)
		}
		if err != nil {
			return err
		}
		pages, err := s.fetchInvoices(ctx, o.ID)
		return s.seeInvoices(ctx, o.ID, pages, err)
	case provider.KindContribution:
		if strings.HasPrefix(o.ID, "pay_") { // one with no invoice goes by its payment
			return s.read(ctx, "payment", o.ID)
		}
		return s.read(ctx, "invoice", o.ID)
	case provider.KindPayment, provider.KindRefund, provider.KindDispute:
		return s.read(ctx, string(o.Kind), o.ID)
	}
	return provider.ErrCannotTell
}
