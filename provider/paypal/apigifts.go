package paypal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"pledger/ledger"
	"pledger/provider"
)

// listSize is the largest page of subscriptions that PayPal gives.
const listSize = 20

// readList visits the listed subscriptions: all, or those whose status changed.
func (s *survey) readList(ctx context.Context, since time.Time, position string) error {
	number, _ := strconv.Atoi(position)
	number = max(number, 1)
	query := url.Values{"page": {strconv.Itoa(number)}, "page_size": {strconv.Itoa(listSize)}}
	if !since.IsZero() && !s.few {
		query.Set("status_updated_after", stamp(since.Add(-overlap)))
	}
	l := list{path: subscriptionsPath, array: "subscriptions", id: "id", query: query, numbered: listSize}
	return s.api.pages(ctx, l, func(_ provider.Reply, rows []gjson.Result) error {
		var ids []string
		for _, row := range rows {
			id := provider.Keep(row.Get("id"))
			// A pass has visited the ledger's gifts, if before an interruption. The
			// snapshot comes last, so one that has none may have been cut short.
			if _, visited := s.visited[id]; !visited && since.IsZero() {
				g, err := s.run.Gift(id)
				if err != nil {
					return err
				}
				if g != nil && slices.ContainsFunc(g.History, func(e *ledger.Entry) bool { return e.Observed && e.State != nil }) {
					continue
				}
			}
			ids = append(ids, id)
		}
		if err := s.visitAll(ctx, ids); err != nil {
			return err
		}
		number++
		return s.run.Mark(ctx, strconv.Itoa(number))
	})
}

// readGifts visits the ledger's own subscriptions, which the list may not show.
func (s *survey) readGifts(ctx context.Context, since time.Time, position string) error {
	ids := s.run.Changed()
	if since.IsZero() || s.few {
		ids = s.run.Subscriptions()
	}
	start, _ := slices.BinarySearch(ids, position)
	for group := range slices.Chunk(ids[start:], listSize) {
		if err := s.visitAll(ctx, group); err != nil {
			return err
		}
		if err := s.run.Mark(ctx, group[len(group)-1]); err != nil {
			return err
		}
	}
	return nil
}

// gift is what a visit to one subscription reads.
type gift struct {
	subscription provider.Reply
	plan         json.RawMessage
	transactions []gjson.Result
}

// visitAll leaves one that PayPal does not know for Lookup to report.
func (s *survey) visitAll(ctx context.Context, ids []string) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, visited := s.visited[id]
		return visited
	})
	return provider.Visit(ctx, ids, s.fetch, func(id string, g gift, err error) error {
		if err = s.use(ctx, id, g, err); err == nil || errors.Is(err, provider.ErrNotFound) {
			return nil
		}
		return s.run.Skip(provider.Object{Kind: provider.KindSubscription, ID: id, Subscription: id}, err)
	})
}

func (s *survey) visit(ctx context.Context, id string) error {
	if err, visited := s.visited[id]; visited || id == "" {
		return err
	}
	g, err := s.fetch(ctx, id)
	return s.use(ctx, id, g, err)
}

func (s *survey) fetch(ctx context.Context, id string) (g gift, err error) {
	g.subscription, err = s.api.one(ctx, subscriptionsPath, "id", id, url.Values{"fields": {"last_failed_payment,plan"}})
	if err != nil {
		return g, err
	}
	plan := g.subscription.Get("plan_id").Str
	g.plan, err = s.plans.Get(plan, func() (provider.Reply, error) { return s.api.one(ctx, "/v1/billing/plans", "id", plan, nil) })
	if err != nil {
		return g, err
	}
	// A subscription that PayPal migrated can be younger than its payments.
	from := cmp.Or(timeOf(g.subscription.Get("create_time")), time.Date(2010, 1, 1, 0, 0, 0, 0, time.UTC))
	if start := timeOf(g.subscription.Get("start_time")); !start.IsZero() && start.Before(from) {
		from = start
	}
	g.transactions, err = s.transactions(ctx, id, from.AddDate(-1, 0, 0), s.api.Now().Add(time.Minute))
	return g, err
}

// transactions halves the range while the reply is cut short, since the call
// has no way to ask for a second page.
func (s *survey) transactions(ctx context.Context, id string, from, to time.Time) ([]gjson.Result, error) {
	reply, err := s.api.get(ctx, provider.PathTo(subscriptionsPath, id)+"/transactions", url.Values{"start_time": {stamp(from)}, "end_time": {stamp(to)}})
	if err != nil {
		return nil, err
	}
	found, err := items(reply, "transactions", "id")
	if err != nil || reply.Get("total_pages").Int() <= 1 && reply.Get("total_items").Int() <= int64(len(found)) {
		return found, err
	}
	if to.Sub(from) < 2*time.Second {
		return nil, reply.Malformed("it is cut short, however small the range")
	}
	middle := from.Add(to.Sub(from) / 2).Truncate(time.Second)
	older, err := s.transactions(ctx, id, from, middle)
	if err != nil {
		return nil, err
	}
	newer, err := s.transactions(ctx, id, middle, to)
	return append(newer, older...), err
}

// use observes the payments first: what the subscription's status means
// depends on them.
func (s *survey) use(ctx context.Context, id string, g gift, err error) error {
	if err == nil || errors.Is(err, provider.ErrNotFound) {
		s.visited[id] = err
	}
	if err != nil {
		return err
	}
	asked := g.subscription.Asked
	for _, t := range g.transactions {
		differs, err := s.observe(ctx, t.Get("id").Str, asked, Observation{Kind: KindTransaction, Resource: json.RawMessage(t.Raw), Subscription: id})
		if err != nil {
			return err
		}
		if differs {
			s.doubt(timeOf(t.Get("time")))
		}
		if refunded(t.Get("status").Str) {
			if err := s.expectRefunds(id, t); err != nil {
				return err
			}
		}
	}
	if plan := g.subscription.Get("plan_id").Str; plan != "" && g.plan == nil {
		s.run.Limit("the price and interval of plan "+plan, "PayPal does not show that plan")
	}
	_, err = s.observe(ctx, id, asked, Observation{Kind: KindSubscription, Resource: json.RawMessage(g.subscription.Raw), Plan: g.plan})
	return err
}

// expectRefunds deals with a sale that says it was refunded, but not by how
// much. Only the transaction report can tell.
func (s *survey) expectRefunds(subscription string, sale gjson.Result) error {
	id, at := provider.Keep(sale.Get("id")), timeOf(sale.Get("time"))
	contribution := func(g *ledger.Gift) *ledger.Contribution {
		for i := 0; g != nil && i < len(g.Contributions); i++ {
			if g.Contributions[i].ID == id {
				return &g.Contributions[i]
			}
		}
		return new(ledger.Contribution)
	}
	g, err := s.run.Gift(subscription)
	if c := contribution(g); err != nil || c.Disputed > 0 || slices.ContainsFunc(c.Refunds, func(r ledger.Transaction) bool { return r.ID != "" }) {
		return err
	}
	if s.api.Now().Sub(at) > reportWindow {
		return nil // the report of every full pass says so
	}
	s.doubt(at)
	o := provider.Object{Kind: provider.KindContribution, ID: id, Subscription: subscription}
	s.run.Unexplained(o, "refunded", 0, "more than 0", func(g *ledger.Gift) bool {
		c := contribution(g)
		return c.Refunded > 0 || c.Disputed > 0
	})
	return nil
}
