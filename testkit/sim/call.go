package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sort"
	"strconv"
	"sync"
)

// call is one request to a provider's API, and its answer.
type call struct {
	*Server
	api     *api
	request *http.Request
	query   url.Values
	now     int64

	live, basil bool
	expand      []string

	status int
	body   []byte
}

// refuse makes the answer an error. The first one stands, and later output is dropped.
func (c *call) refuse(status int, format string, args ...any) {
	if c.ok() {
		c.status, c.body = status, []byte(c.api.problem(status, fmt.Sprintf(format, args...)))
	}
}

func (c *call) ok() bool { return c.status == http.StatusOK }

func (c *call) printf(format string, args ...any) {
	if c.ok() {
		c.body = fmt.Appendf(c.body, format, args...)
	}
}

// integer reads a parameter that must lie between low and high.
func (c *call) integer(name string, fallback, low, high int64) int64 {
	if !c.query.Has(name) {
		return fallback
	}
	n, err := strconv.ParseInt(c.query.Get(name), 10, 64)
	if err != nil || n < low || n > high {
		c.refuse(http.StatusBadRequest, "%s must be an integer from %d to %d.", name, low, high)
		return fallback
	}
	return n
}

// only refuses parameters that the route does not know, which a real API might
// ignore and so hide a client's mistake.
func (c *call) only(known ...string) {
	for name := range c.query {
		if !slices.Contains(known, name) {
			c.refuse(http.StatusBadRequest, "Received unknown parameter: %s", name)
		}
	}
}

// ref is one object of a collection.
type ref struct {
	at      int64 // its creation
	gift, n int32
}

func compareRefs(a, b ref) int {
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.gift, b.gift), cmp.Compare(a.n, b.n))
}

// collection is a kind of object that an API lists.
type collection struct {
	kind idKind
	// each calls add with the step that creates each of a gift's objects, and its number.
	each func(g *Gift, add func(step int32, n int))
	// focus points a view at the object with that number.
	focus func(v *view, n int) *view
}

func cyclesFrom(kind idKind, created func(*Gift, *cycle) int32) *collection {
	return &collection{kind, func(g *Gift, add func(int32, int)) {
		for n := range g.cycles {
			add(created(g, &g.cycles[n]), n)
		}
	}, func(v *view, n int) *view { return v.ofCycle(int32(n)) }}
}

func oncePerGift(kind idKind) *collection {
	return &collection{kind, func(g *Gift, add func(int32, int)) {
		add(either[int32](g.oneOff && kind == subscriptionID, never, 0), 0)
	}, func(v *view, _ int) *view { return v }}
}

var (
	allSubscriptions = oncePerGift(subscriptionID)
	allCustomers     = oncePerGift(customerID)
	allInvoices      = cyclesFrom(invoiceID, func(g *Gift, c *cycle) int32 {
		return either(g.oneOff, never, either(g.Provider == Stripe, c.opened, c.issued))
	})
	allIntents = cyclesFrom(intentID, func(g *Gift, c *cycle) int32 {
		return either(g.oneOff, c.opened, either(c.amount == 0, never, c.issued))
	})
	allLinks = cyclesFrom(linkID, func(_ *Gift, c *cycle) int32 { return either(c.amount == 0, never, c.issued) })

	allPayments = &collection{paymentID, func(g *Gift, add func(int32, int)) {
		for n := range g.cycles {
			c := &g.cycles[n]
			for attempt := 0; attempt <= c.payer() && c.amount > 0; attempt++ {
				// A PayPal failure leaves no sale, unless the sale was pending first.
				if g.Provider != PayPal || attempt == c.payer() || attempt == 0 && c.held != never {
					add(c.attempted(attempt), attemptNumber(int32(n), attempt))
				}
			}
		}
	}, func(v *view, n int) *view { return v.ofAttempt(int32(n>>8), n&0xff) }}

	allRefunds = &collection{refundID, func(g *Gift, add func(int32, int)) {
		for n, r := range g.refunds {
			add(r.opened, n)
		}
	}, (*view).ofRefund}

	allDisputes = &collection{disputeID, func(g *Gift, add func(int32, int)) {
		for n, d := range g.disputes {
			add(either(g.Provider == PayPal && d.sudden(), never, d.opened), n)
		}
	}, (*view).ofDispute}

	allEvents = &collection{eventID, func(g *Gift, add func(int32, int)) {
		for n, e := range g.events {
			add(e.step, n)
		}
	}, func(v *view, n int) *view {
		// An event keeps the shape and the state that it was made with.
		own := Event{v.g, int32(n)}.view()
		own.origin = v.origin
		return own
	}}
)

func (k *collection) appendRefs(refs []ref, g *Gift) []ref {
	k.each(g, func(step int32, n int) {
		if int(step) < len(g.steps) {
			at := g.steps[step].at
			if k.kind == eventID {
				at = Event{g, int32(n)}.created()
			}
			refs = append(refs, ref{at, int32(g.index), int32(n)})
		}
	})
	return refs
}

type indexKey struct {
	*collection
	provider Provider
	live     bool
}

// all returns the objects that exist by now, oldest first.
func (c *call) all(k *collection) []ref {
	key, w := indexKey{k, c.api.provider, c.live}, c.world
	index, _ := c.indexes.LoadOrStore(key, sync.OnceValue(func() (refs []ref) {
		for _, g := range w.all {
			if g.Provider == key.provider && g.Live == key.live {
				refs = k.appendRefs(refs, g)
			}
		}
		slices.SortFunc(refs, compareRefs)
		return refs
	}))
	return within(index.(func() []ref)(), 0, c.now)
}

// of returns one gift's objects that exist by now, oldest first. g may be nil.
func (c *call) of(k *collection, g *Gift) []ref {
	if g == nil || g.Live != c.live {
		return nil
	}
	refs := k.appendRefs(nil, g)
	slices.SortFunc(refs, compareRefs)
	return within(refs, 0, c.now)
}

// within returns the objects created from one time to another, both included.
func within(refs []ref, from, to int64) []ref {
	refs = refs[sort.Search(len(refs), func(i int) bool { return refs[i].at >= from }):]
	return refs[:sort.Search(len(refs), func(i int) bool { return refs[i].at > to })]
}

// lookUp finds an object by its ID.
func (c *call) lookUp(k *collection, id string) (ref, bool) {
	g, n := c.world.find(c.api.provider, k.kind, id)
	for _, r := range c.of(k, g) {
		if int(r.n) == n {
			return r, true
		}
	}
	return ref{}, false
}

func (c *call) view(k *collection, r ref) *view {
	g := c.world.all[r.gift]
	v := g.view(g.stepAt(c.now))
	v.basil, v.expand, v.origin = c.basil, c.expand, "http://"+c.request.Host
	return k.focus(v, int(r.n))
}

// sameCycle narrows a list to the objects that share a billing cycle with the
// one whose ID is given, and to one attempt if that is a payment.
func (c *call) sameCycle(k, parent *collection, id string) []ref {
	r, found := c.lookUp(parent, id)
	if !found {
		return nil
	}
	want := c.view(parent, r)
	return c.filter(k, c.of(k, want.g), func(v *view) bool {
		return v.cycle == nil || want.cycle == nil || v.cycleN == want.cycleN && (parent != allPayments || v.attempt == want.attempt)
	})
}

func (c *call) filter(k *collection, refs []ref, keep func(*view) bool) (kept []ref) {
	for _, r := range refs {
		if keep(c.view(k, r)) {
			kept = append(kept, r)
		}
	}
	return kept
}

// newestFirst returns count objects, after skipping some of the newest.
func newestFirst(refs []ref, skip, count int64) []ref {
	end := max(0, int64(len(refs))-skip)
	page := slices.Clone(refs[max(0, end-count):end])
	slices.Reverse(page)
	return page
}

// write appends one object. A nil template means the event's own.
func (c *call) write(t *template, v *view) {
	if t == nil {
		t = v.g.events[v.event.index].kind.body
	}
	if c.ok() {
		c.body = t.render(c.body, v)
	}
}

func (c *call) writeAll(k *collection, t *template, refs []ref) {
	c.printf("[")
	for i, r := range refs {
		if i > 0 {
			c.printf(",")
		}
		c.write(t, c.view(k, r))
	}
	c.printf("]")
}

const eventRetention = 30 * day

// one answers with the object that the path names.
func one(k *collection, t *template) func(*call) {
	return func(c *call) {
		r, found := c.lookUp(k, c.request.PathValue("id"))
		if !found || k == allEvents && r.at < c.now-eventRetention {
			c.missing()
			return
		}
		c.write(t, c.view(k, r))
	}
}

// missing answers for an unknown ID, which to Razorpay is a bad request.
func (c *call) missing() {
	c.refuse(either(c.api.provider == Razorpay, http.StatusBadRequest, http.StatusNotFound), "The id provided does not exist")
}

func onePlan(t *template) func(*call) {
	return func(c *call) {
		for _, p := range c.world.plans {
			if p.provider == c.api.provider && p.id == c.request.PathValue("id") {
				c.write(t, &view{plan: p})
				return
			}
		}
		c.missing()
	}
}
