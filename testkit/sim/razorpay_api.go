package sim

import (
	"fmt"
	"math"
)

var (
	rzSubscription = razorpayDialect.template(razorpaySubscription)
	rzInvoice      = razorpayDialect.template(razorpayInvoice)
	rzPayment      = razorpayDialect.template(razorpayPayment)
	rzRefund       = razorpayDialect.template(razorpayRefund)
	rzDispute      = razorpayDialect.template(razorpayDispute)
)

var razorpayAPI = &api{
	provider: Razorpay,
	admit: func(c *call) bool {
		id, secret, _ := c.request.BasicAuth()
		c.live = id == RazorpayKeyID
		return (c.live || id == RazorpayTestKeyID) && secret == RazorpayKeySecret
	},
	problem: func(status int, message string) string {
		return fmt.Sprintf(`{"error":{"code":%q,"description":%q,"source":"NA","step":"NA","reason":"NA","metadata":{}}}`,
			either(status >= 500, "SERVER_ERROR", "BAD_REQUEST_ERROR"), message)
	},
	routes: map[string]func(*call){
		"GET /v1/subscriptions": func(c *call) {
			refs := c.all(allSubscriptions)
			if id := c.query.Get("plan_id"); id != "" {
				refs = c.filter(allSubscriptions, refs, func(v *view) bool { return v.plan.id == id })
			}
			razorpayList(c, allSubscriptions, rzSubscription, refs, "plan_id")
		},
		"GET /v1/invoices": func(c *call) {
			refs := c.all(allInvoices)
			for name, parent := range map[string]*collection{"subscription_id": allSubscriptions, "payment_id": allPayments} {
				if c.query.Has(name) {
					refs = c.sameCycle(allInvoices, parent, c.query.Get(name))
				}
			}
			razorpayList(c, allInvoices, rzInvoice, refs, "subscription_id", "payment_id")
		},
		"GET /v1/payments": func(c *call) { razorpayList(c, allPayments, rzPayment, c.all(allPayments)) },
		"GET /v1/refunds":  func(c *call) { razorpayList(c, allRefunds, rzRefund, c.all(allRefunds)) },
		"GET /v1/disputes": func(c *call) { razorpayList(c, allDisputes, rzDispute, c.all(allDisputes)) },

		"GET /v1/orders/{id}/payments":  razorpayChildren(allIntents, allPayments, rzPayment),
		"GET /v1/payments/{id}/refunds": razorpayChildren(allPayments, allRefunds, rzRefund),

		"GET /v1/subscriptions/{id}": one(allSubscriptions, rzSubscription),
		"GET /v1/invoices/{id}":      one(allInvoices, rzInvoice),
		"GET /v1/orders/{id}":        one(allIntents, razorpayDialect.template(razorpayOrder)),
		"GET /v1/payments/{id}":      one(allPayments, rzPayment),
		"GET /v1/refunds/{id}":       one(allRefunds, rzRefund),
		"GET /v1/disputes/{id}":      one(allDisputes, rzDispute),
		"GET /v1/plans/{id}":         onePlan(razorpayDialect.template(razorpayPlan)),
	},
}

func razorpayChildren(parent, k *collection, t *template) func(*call) {
	return func(c *call) {
		id := c.request.PathValue("id")
		if _, found := c.lookUp(parent, id); !found {
			c.missing()
		}
		razorpayList(c, k, t, c.sameCycle(k, parent, id))
	}
}

// razorpayList pages by offset, so an object made between two pages shifts the
// rest unless the caller has fixed "to".
func razorpayList(c *call, k *collection, t *template, refs []ref, filters ...string) {
	c.only(append(filters, "from", "to", "count", "skip")...)
	const earliest, latest = 946684800, 4765046400 // Razorpay refuses other dates
	refs = within(refs, c.integer("from", earliest, earliest, latest), c.integer("to", latest, earliest, latest))
	page := newestFirst(refs, c.integer("skip", 0, 0, math.MaxInt32), c.integer("count", 10, 1, 100))
	c.printf(`{"entity":"collection","count":%d,"items":`, len(page))
	c.writeAll(k, t, page)
	c.printf("}")
}
