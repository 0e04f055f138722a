package sim

import (
	"fmt"
	"math"
	"net/http"
	"path"
	"slices"
	"strings"
)

var stripeAPI = &api{
	provider: Stripe,
	admit: func(c *call) bool {
		key, version := strings.TrimPrefix(c.request.Header.Get("Authorization"), "Bearer "), c.request.Header.Get("Stripe-Version")
		c.live, c.basil = key == StripeKey, version == "" || version >= "2025-03-31"
		return key == StripeKey || key == StripeTestKey
	},
	problem: func(status int, message string) string {
		code := map[int]string{http.StatusNotFound: "resource_missing", http.StatusTooManyRequests: "rate_limit"}[status]
		return fmt.Sprintf(`{"error":{"type":%q,"code":%q,"message":%q}}`, either(status >= 500, "api_error", "invalid_request_error"), code, message)
	},
	routes: stripeRoutes(map[string]stripeResource{
		"subscriptions": {
			objects: allSubscriptions, body: stripeDialect.template(stripeSubscription), expands: []string{"customer"},
			parents: map[string]*collection{"customer": allCustomers},
			filters: []string{"status"}, keep: keepSubscription,
		},
		"customers": {objects: allCustomers, body: stripeDialect.template(stripeCustomer)},
		"invoices": {
			objects: allInvoices, body: stripeDialect.template(stripeInvoice), expands: []string{"payments"},
			parents: map[string]*collection{"subscription": allSubscriptions, "customer": allCustomers},
			filters: []string{"status"}, keep: keepStatus((*view).stripeInvoiceStatus),
		},
		"invoice_payments": {
			objects: allLinks, body: stripeDialect.template(stripeInvoicePayment),
			parents: map[string]*collection{"invoice": allInvoices, "payment[payment_intent]": allIntents},
			filters: []string{"status", "payment[type]"}, keep: keepStatus((*view).stripeLinkStatus),
		},
		"payment_intents": {
			objects: allIntents, body: stripeDialect.template(stripeIntent),
			parents: map[string]*collection{"customer": allCustomers},
		},
		"charges": {
			objects: allPayments, body: stripeDialect.template(stripeCharge), expands: []string{"balance_transaction"},
			parents: map[string]*collection{"customer": allCustomers, "payment_intent": allIntents},
		},
		"balance_transactions": {
			objects: &collection{balanceID, allPayments.each, allPayments.focus}, body: stripeDialect.template(stripeBalance),
			keep: func(*call) func(*view) bool { return (*view).captured },
		},
		"refunds": {
			objects: allRefunds, body: stripeDialect.template(stripeRefund),
			parents: map[string]*collection{"charge": allPayments, "payment_intent": allIntents},
		},
		"disputes": {
			objects: allDisputes, body: stripeDialect.template(stripeDispute),
			parents: map[string]*collection{"charge": allPayments, "payment_intent": allIntents},
		},
		"events": {objects: allEvents, filters: []string{"type", "types[]"}, keep: keepEvent},
	}),
}

// stripeResource is one kind of object, which can be listed and read by its ID.
type stripeResource struct {
	objects *collection
	body    *template
	expands []string
	parents map[string]*collection // filters that take another object's ID
	filters []string
	keep    func(*call) func(*view) bool
}

func stripeRoutes(resources map[string]stripeResource) map[string]func(*call) {
	routes := map[string]func(*call){}
	for name, r := range resources {
		routes["GET /v1/"+name] = r.list
		routes["GET /v1/"+name+"/{id}"] = func(c *call) {
			r.readParameters(c, "")
			one(r.objects, r.body)(c)
		}
	}
	return routes
}

// readParameters accepts an array as name[] or as name[0], and notes the expansions.
func (r stripeResource) readParameters(c *call, prefix string, known ...string) {
	for _, array := range []string{"expand", "types"} {
		for i := 0; c.query.Has(fmt.Sprintf("%s[%d]", array, i)); i++ {
			name := fmt.Sprintf("%s[%d]", array, i)
			c.query.Add(array+"[]", c.query.Get(name))
			c.query.Del(name)
		}
	}
	c.only(append(known, "expand[]")...)
	for _, asked := range c.query["expand[]"] {
		name, found := strings.CutPrefix(asked, prefix)
		if !found || !slices.Contains(r.expands, name) || name == "payments" && !c.basil {
			c.refuse(http.StatusBadRequest, "This property cannot be expanded (%s).", asked)
		}
		c.expand = append(c.expand, name)
	}
}

func (r stripeResource) list(c *call) {
	known := append([]string{"limit", "starting_after", "ending_before", "created[gt]", "created[gte]", "created[lt]", "created[lte]"}, r.filters...)
	refs := c.all(r.objects)
	for name, parent := range r.parents {
		if known = append(known, name); c.query.Has(name) {
			refs = c.sameCycle(r.objects, parent, c.query.Get(name))
		}
	}
	r.readParameters(c, "data.", known...)

	bound := func(name string, fallback int64) int64 { return c.integer(name, fallback, 0, math.MaxInt64-1) }
	from := max(bound("created[gt]", 0)+1, bound("created[gte]", 0), onlyIf(r.objects == allEvents, c.now-eventRetention))
	refs = within(refs, from, min(bound("created[lt]", c.now+1)-1, bound("created[lte]", c.now)))

	// ending_before walks towards the newest, yet its page too is newest first.
	forwards := c.query.Has("ending_before")
	if cursor := either(forwards, "ending_before", "starting_after"); c.query.Has(cursor) {
		at, found := c.lookUp(r.objects, c.query.Get(cursor))
		if !found || forwards && c.query.Has("starting_after") {
			c.refuse(http.StatusBadRequest, "%s must be the only cursor, and name an object of this list.", cursor)
		}
		i, listed := slices.BinarySearchFunc(refs, at, compareRefs)
		refs = either(forwards, refs[i+onlyIf(listed, 1):], refs[:i])
	}

	keep := func(*view) bool { return true }
	if r.keep != nil {
		keep = r.keep(c)
	}
	limit, more := int(c.integer("limit", 10, 1, 100)), false
	var page []ref
	for i := 0; i < len(refs) && !more; i++ {
		if next := refs[either(forwards, i, len(refs)-1-i)]; keep(c.view(r.objects, next)) {
			if more = len(page) == limit; !more {
				page = append(page, next)
			}
		}
	}
	if forwards {
		slices.Reverse(page)
	}
	c.printf(`{"object":"list","data":`)
	c.writeAll(r.objects, r.body, page)
	c.printf(`,"has_more":%t,"url":%q}`, more, c.request.URL.Path)
}

func keepStatus(status func(*view) string) func(*call) func(*view) bool {
	return func(c *call) func(*view) bool {
		want := c.query.Get("status")
		return func(v *view) bool { return want == "" || status(v) == want }
	}
}

// keepSubscription hides the cancelled ones unless they are asked for.
func keepSubscription(c *call) func(*view) bool {
	want := c.query.Get("status")
	return func(v *view) bool {
		status := v.g.providerStatus(v.terms)
		return want == "all" || want == status || want == "" && status != "canceled" || want == "ended" && v.terms.endedAt != 0
	}
}

func keepEvent(c *call) func(*view) bool {
	pattern, types := c.query.Get("type"), c.query["types[]"]
	if len(types) > 20 || len(types) > 0 && pattern != "" {
		c.refuse(http.StatusBadRequest, "Give either type, or at most 20 types.")
	}
	return func(v *view) bool {
		if pattern != "" {
			matches, _ := path.Match(pattern, v.event.Type())
			return matches
		}
		return len(types) == 0 || slices.Contains(types, v.event.Type())
	}
}
