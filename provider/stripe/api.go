package stripe

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"pledger/provider"
)

const (
	// APIURL is the origin of Stripe's API, in both modes.
	APIURL = "https://api.stripe.com"
	// APIVersion is the shape that pledger asks for. It reads the older one too.
	APIVersion = "2026-05-27.dahlia"

	pageSize = 100
	// overlap allows for objects that show in a list a little after their date.
	overlap = 10 * time.Minute
	// quietCalls is what a run may cost when nothing has happened. Each hour,
	// that is 7,440 of the 10,000 reads a month that every account has.
	quietCalls = 10
)

// API implements provider.API.
type API struct {
	Reader
	*provider.Client
	key string
}

// NewAPI returns a client for a secret or restricted key.
func NewAPI(config provider.APIConfig, key string) *API {
	config.URL = cmp.Or(config.URL, APIURL)
	return &API{Client: provider.NewClient(config), key: key}
}

// Rest implements provider.API. Stripe allows 500 reads for each payment in 30
// days, and at least 10,000. Full passes get a fifth of that.
func (a *API) Rest(calls, payments int) time.Duration {
	if calls <= quietCalls {
		return 0
	}
	const day = 24 * time.Hour
	share := max(10_000, 500*payments) / 5
	return max(7*day, time.Duration(30*calls/share+1)*day)
}

func (a *API) get(ctx context.Context, path string, query url.Values) (provider.Reply, error) {
	header := http.Header{"Authorization": {"Bearer " + a.key}, "Stripe-Version": {APIVersion}}
	return a.Do(ctx, provider.Request{Path: path, Query: query, Header: header})
}

// checkKey refuses a key whose prefix names the other mode.
func (a *API) checkKey() error {
	_, rest, _ := strings.Cut(a.key, "_")
	if a.Live() && strings.HasPrefix(rest, "test_") || !a.Live() && strings.HasPrefix(rest, "live_") {
		return provider.WrongMode(Name, !a.Live())
	}
	return nil
}

// checkMode refuses the key if a subscription that it lists is of the other mode.
func (a *API) checkMode(object gjson.Result) error {
	if live := object.Get("livemode"); live.IsBool() && live.Bool() != a.Live() {
		return provider.WrongMode(Name, live.Bool())
	}
	return nil
}

// collection is one kind of Stripe's objects.
type collection struct {
	path string
	// filter goes with every request for the list.
	filter url.Values
	// expand is a field to ask for in full, and gives says what is lost without
	// it, if no other call makes up for that.
	expand, gives string
}

var (
	events              = collection{path: "/v1/events"}
	subscriptions       = collection{path: "/v1/subscriptions", filter: url.Values{"status": {"all"}}, expand: "customer", gives: "donors' current names and addresses"}
	invoices            = collection{path: "/v1/invoices", expand: "payments"}
	invoicePayments     = collection{path: "/v1/invoice_payments"}
	charges             = collection{path: "/v1/charges", expand: "balance_transaction"}
	balanceTransactions = collection{path: "/v1/balance_transactions"}
	refunds             = collection{path: "/v1/refunds"}
	disputes            = collection{path: "/v1/disputes"}
)

// where returns the part of the collection that has a value in a field.
func (c collection) where(field, value string) collection {
	c.filter = url.Values{field: {value}}
	return c
}

// expanded asks with the collection's expansion, and without it from the
// moment that a restricted key turns out to be denied it.
func (s *survey) expanded(ctx context.Context, c collection, path, prefix string, query url.Values) (provider.Reply, error) {
	if c.expand == "" || s.denied[c.expand] {
		return s.api.get(ctx, path, query)
	}
	query.Set("expand[]", prefix+c.expand)
	reply, denial := s.api.get(ctx, path, query)
	if !provider.HasStatus(denial, http.StatusBadRequest, http.StatusForbidden) {
		return reply, denial
	}
	query.Del("expand[]")
	reply, err := s.api.get(ctx, path, query)
	if s.denied[c.expand] = err == nil; err == nil && c.gives != "" {
		s.run.Limit(c.gives, fmt.Sprintf("Stripe does not expand %s for this key: %v", c.expand, denial))
	}
	return reply, err
}

// page reads the objects after one, newest first.
func (s *survey) page(ctx context.Context, c collection, after string) (reply provider.Reply, items []gjson.Result, err error) {
	query := url.Values{"limit": {fmt.Sprint(pageSize)}}
	for field, values := range c.filter {
		query[field] = values
	}
	if after != "" {
		query.Set("starting_after", after)
	}
	if reply, err = s.expanded(ctx, c, c.path, "data.", query); err == nil {
		items, err = reply.Items("data", "id")
	}
	for i := 0; i < len(items) && err == nil && c.path == subscriptions.path; i++ {
		err = s.api.checkMode(items[i])
	}
	return reply, items, err
}

// list hands a collection's objects to see, back to a time, and calls mark
// after each page. It sends no date filter: the first page costs one call
// either way, and in a small account it shows every change.
func (s *survey) list(ctx context.Context, c collection, since time.Time, after string, see seeFunc, mark func(context.Context, string) error) error {
	cursors := map[string]bool{after: true}
	for {
		reply, items, err := s.page(ctx, c, after)
		if len(cursors) == 1 && after != "" && provider.HasStatus(err, http.StatusBadRequest, http.StatusNotFound) {
			return s.list(ctx, c, since, "", see, mark) // the checkpoint's object is gone, as a deleted draft is
		}
		if err != nil {
			return err
		}
		for _, item := range items {
			if err := see(ctx, item, reply.Asked); err != nil {
				return err
			}
		}
		if !reply.Get("has_more").Bool() {
			return nil
		}
		if len(items) == 0 {
			return reply.Malformed("it has_more, but is empty")
		}
		newest, oldest := items[0].Get("created").Int(), items[len(items)-1].Get("created").Int()
		if !since.IsZero() && (newest < since.Unix() || oldest < since.Add(-overlap).Unix()) {
			return nil
		}
		if after = provider.Keep(items[len(items)-1].Get("id")); cursors[after] {
			return reply.Malformed("it repeats a page")
		}
		cursors[after] = true
		if mark != nil {
			if err := mark(ctx, after); err != nil {
				return err
			}
		}
	}
}

// one reads an object by its ID.
func (s *survey) one(ctx context.Context, c collection, id string) (provider.Reply, error) {
	reply, err := s.expanded(ctx, c, provider.PathTo(c.path, id), "", url.Values{})
	switch {
	case provider.HasStatus(err, http.StatusNotFound):
		return reply, provider.ErrNotFound
	case err != nil:
		return reply, err
	}
	return reply, reply.Is("id", id)
}
