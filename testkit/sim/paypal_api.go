package sim

import (
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	tokenPath     = "/v1/oauth2/token"
	tokenLife     = 9 * time.Hour
	disputeWindow = 180 * day
	reportWindow  = 1096 * day // three years
	reportLag     = 3 * hour
	reportRows    = 10000 // the most that one range of dates may hold
)

var paypalAPI = &api{
	provider: PayPal,
	admit: func(c *call) (ok bool) {
		c.live = !slices.Contains(c.world.Config.TestMode, PayPal)
		switch path := c.request.URL.Path; {
		case strings.HasPrefix(path, certsPath):
			return true
		case path == tokenPath:
			id, secret, _ := c.request.BasicAuth()
			return id == PayPalClientID && secret == PayPalClientSecret
		}
		token := strings.TrimPrefix(c.request.Header.Get("Authorization"), "Bearer ")
		c.locked(func() { ok = time.Now().Before(c.tokens[token]) })
		return ok
	},
	problem: func(status int, message string) string {
		name, named := map[int]string{
			400: "INVALID_REQUEST", 401: "AUTHENTICATION_FAILURE", 403: "NOT_AUTHORIZED", 404: "RESOURCE_NOT_FOUND", 429: "RATE_LIMIT_REACHED",
		}[status]
		if own, rest, found := strings.Cut(message, ": "); found && own == strings.ToUpper(own) {
			name, message = own, rest
		}
		return fmt.Sprintf(`{"name":%q,"message":%q,"debug_id":"simulated"}`, either(named, name, "INTERNAL_SERVER_ERROR"), message)
	},
	routes: map[string]func(*call){
		"POST " + tokenPath: issueToken,
		"GET " + certsPath + "{id}": func(c *call) {
			if c.body = paypalKeys().leaves[c.request.PathValue("id")]; c.body == nil {
				c.missing()
			}
		},
		"GET /v1/billing/subscriptions": listPayPalSubscriptions,
		"GET /v1/billing/subscriptions/{id}": func(c *call) {
			c.only("fields")
			c.expand = strings.Split(c.query.Get("fields"), ",")
			one(allSubscriptions, ppSubscription)(c)
		},
		"GET /v1/billing/subscriptions/{id}/transactions": listTransactions,
		"GET /v1/billing/plans/{id}":                      onePlan(paypalDialect.template(paypalPlan)),
		"GET /v1/reporting/transactions":                  listReport,
		"GET /v2/payments/captures/{id}":                  one(allPayments, ppCapture),
		"GET /v2/payments/refunds/{id}": func(c *call) {
			_, reversed := c.lookUp(allReversals, c.request.PathValue("id"))
			one(either(reversed, allReversals, allRefunds), ppRefund)(c)
		},
		"GET /v1/customer/disputes":                  listDisputes,
		"GET /v1/customer/disputes/{id}":             one(allDisputes, paypalDialect.template(paypalDispute)),
		"GET /v1/notifications/webhooks-events":      listPayPalEvents,
		"GET /v1/notifications/webhooks-events/{id}": one(allEvents, nil),
	},
}

var (
	ppSubscription = paypalDialect.template(paypalSubscription)
	ppRefund       = paypalDialect.template(paypalRefund)
	ppDisputeRow   = paypalDialect.template(`{` + paypalDisputeFields + `}`)

	ppCapture = paypalDialect.template(`{"id":"$payment","status":"$captureStatus","amount":` + paypalMoney("$amount") + `,
	"final_capture":true,<captured>"seller_receivable_breakdown":{"gross_amount":` + paypalMoney("$amount") + `,
	"paypal_fee":` + paypalMoney("$fee") + `,"net_amount":` + paypalMoney("$net") + `},</>
	"create_time":$attemptedAt,"update_time":<captured>$paidAt<else>$attemptedAt</>,
	"links":[{"href":"$api/v2/payments/captures/$payment","rel":"self","method":"GET"}]}`)

	ppTransaction = paypalDialect.template(`{"id":"$payment","status":"$captureStatus",
	"amount_with_breakdown":{"gross_amount":` + paypalMoney("$amount") + `<captured>,"fee_amount":` + paypalMoney("$fee") + `,
	"net_amount":` + paypalMoney("$net") + `</>},"payer_name":{"given_name":"$given","surname":"$family"},"payer_email":"$email",
	"time":$attemptedAt}`)

	ppReportRow = paypalDialect.template(`{"transaction_info":{"paypal_account_id":"$customer",
	<back>"transaction_id":"$back","paypal_reference_id":"$payment","paypal_reference_id_type":"TXN",
	"transaction_event_code":"<reversal>T1106<else>T1107</>","transaction_initiation_date":"$backReportedAt",
	"transaction_updated_date":"$backReportedAt","transaction_amount":` + paypalMoney("-$backAmount") + `,"transaction_status":"S"
	<else>"transaction_id":"$payment",<oneOff>"transaction_event_code":"T0013",
	<else>"paypal_reference_id":"$subscription","paypal_reference_id_type":"RP","transaction_event_code":"T0002",
	"custom_field":"$reference",</>"transaction_initiation_date":"$reportedAt","transaction_updated_date":"$reportedAt",
	"transaction_amount":` + paypalMoney("$amount") + `,<captured>"fee_amount":` + paypalMoney("-$fee") + `,</>
	"transaction_status":"$reportStatus"</>,"protection_eligibility":"01"}}`)
)

var allReversals = &collection{reversalID, func(g *Gift, add func(int32, int)) {
	for n, d := range g.disputes {
		add(either(d.lost, d.closed, never), n)
	}
}, (*view).ofDispute}

// allMovements is sales, refunds and reversals in one list. The number's two lowest bits say which.
var (
	movementKinds = []*collection{allPayments, allRefunds, allReversals}
	allMovements  = &collection{paymentID, func(g *Gift, add func(int32, int)) {
		for i, k := range movementKinds {
			k.each(g, func(step int32, n int) { add(step, n<<2|i) })
		}
	}, func(v *view, n int) *view { return movementKinds[n&3].focus(v, n>>2) }}
)

func issueToken(c *call) {
	if c.request.PostFormValue("grant_type") != "client_credentials" {
		c.refuse(http.StatusBadRequest, "The grant type is not supported.")
	}
	token := rand.Text()
	c.locked(func() { c.tokens[token] = time.Now().Add(tokenLife) })
	c.printf(`{"scope":"simulated","access_token":%q,"token_type":"Bearer","expires_in":%d}`, token, seconds(tokenLife))
}

const required = -1

// instant reads an RFC 3339 parameter. Its fallback may be required.
func (c *call) instant(name string, fallback int64) int64 {
	if !c.query.Has(name) && fallback != required {
		return fallback
	}
	t, err := time.Parse(time.RFC3339, c.query.Get(name))
	if err != nil {
		c.refuse(http.StatusBadRequest, "%s must be a time in RFC 3339.", name)
	}
	return t.Unix()
}

// writeNext closes a list with a link to its next page, if there is one.
func (c *call) writeNext(more bool, name string, value int64) {
	link := func(rel string) string {
		return fmt.Sprintf(`{"href":"http://%s%s?%s","rel":%q,"method":"GET"}`, c.request.Host, c.request.URL.Path, c.query.Encode(), rel)
	}
	c.printf(`,"links":[%s`, link("self"))
	if more {
		c.query.Set(name, strconv.FormatInt(value, 10))
		c.printf(",%s", link("next"))
	}
	c.printf("]}")
}

func listPayPalSubscriptions(c *call) {
	c.only("plan_ids", "statuses", "created_after", "created_before", "status_updated_after", "status_updated_before", "page", "page_size")
	refs := within(c.all(allSubscriptions), c.instant("created_after", 0), c.instant("created_before", c.now))
	plans, statuses := c.query.Get("plan_ids"), c.query.Get("statuses")
	if strings.Count(plans, ",") >= 70 {
		c.refuse(http.StatusBadRequest, "plan_ids takes at most 70 IDs.")
	}
	from, to := c.instant("status_updated_after", 0), c.instant("status_updated_before", math.MaxInt64)
	if plans != "" || statuses != "" || from != 0 || to != math.MaxInt64 {
		refs = c.filter(allSubscriptions, refs, func(v *view) bool {
			updated := v.paypalStatusUpdated()
			return from <= updated && updated <= to && (plans == "" || strings.Contains(plans, v.plan.id)) &&
				(statuses == "" || strings.Contains(statuses, v.g.providerStatus(v.terms)))
		})
	}
	page, size := c.integer("page", 1, 1, 1e7), c.integer("page_size", 10, 1, 20)
	c.printf(`{"subscriptions":`)
	c.writeAll(allSubscriptions, ppSubscription, newestFirst(refs, (page-1)*size, size))
	c.writeNext(page*size < int64(len(refs)), "page", page+1)
}

func listTransactions(c *call) {
	c.only("start_time", "end_time")
	id := c.request.PathValue("id")
	if _, found := c.lookUp(allSubscriptions, id); !found {
		c.missing()
	}
	refs := within(c.sameCycle(allPayments, allSubscriptions, id), c.instant("start_time", required), c.instant("end_time", required))
	if len(refs) == 0 {
		c.printf("{}") // PayPal leaves out an empty list
		return
	}
	c.printf(`{"total_items":%d,"total_pages":1,"transactions":`, len(refs))
	c.writeAll(allPayments, ppTransaction, newestFirst(refs, 0, int64(len(refs))))
	c.writeNext(false, "", 0)
}

func listReport(c *call) {
	c.only("start_date", "end_date", "transaction_id", "transaction_type", "fields", "balance_affecting_records_only", "page", "page_size")
	from, to, refreshed := c.instant("start_date", required), c.instant("end_date", required), c.now-reportLag
	switch {
	case to < from || to-from > 31*day:
		c.refuse(http.StatusBadRequest, "Date range is greater than 31 days")
	case from < c.now-reportWindow:
		c.refuse(http.StatusBadRequest, "Start date must be within the last 3 years")
	case from > refreshed:
		c.refuse(http.StatusNotFound, "INVALID_REQUEST: Data for the given start date is not available.")
	}
	refs := within(c.all(allMovements), from, min(to, refreshed))
	if id, code := c.query.Get("transaction_id"), c.query.Get("transaction_type"); id != "" || code != "" {
		refs = c.filter(allMovements, refs, func(v *view) bool {
			row := string(ppReportRow.render(nil, v))
			return strings.Contains(row, `"transaction_id":"`+id) && strings.Contains(row, `"transaction_event_code":"`+code)
		})
	}
	if len(refs) > reportRows {
		c.refuse(http.StatusBadRequest, "RESULTSET_TOO_LARGE: Result set size is greater than the maximum limit. Change the filter criteria and try again.")
	}
	page, size, total := c.integer("page", 1, 1, math.MaxInt32), c.integer("page_size", 100, 1, 500), int64(len(refs))
	c.printf(`{"transaction_details":`)
	c.writeAll(allMovements, ppReportRow, refs[min(total, (page-1)*size):min(total, page*size)])
	c.printf(`,"account_number":"SIMULATED0001","start_date":%q,"end_date":%q,"last_refreshed_datetime":%q,"page":%d,"total_items":%d,"total_pages":%d`,
		moment(from).Format(reportTime), moment(min(to, refreshed)).Format(reportTime), moment(refreshed).Format(reportTime), page, total, (total+size-1)/size)
	c.writeNext(page*size < total, "page", page+1)
}

func listDisputes(c *call) {
	c.only("start_time", "disputed_transaction_id", "update_time_after", "update_time_before", "next_page_token", "page_size")
	refs, earliest := c.all(allDisputes), c.now-disputeWindow
	if c.query.Has("disputed_transaction_id") {
		refs = c.sameCycle(allDisputes, allPayments, c.query.Get("disputed_transaction_id"))
	}
	from, after, before := c.instant("start_time", earliest), c.instant("update_time_after", earliest), c.instant("update_time_before", c.now)
	if from < earliest || after < earliest || c.query.Has("start_time") && c.query.Has("disputed_transaction_id") {
		c.refuse(http.StatusBadRequest, "Times must lie in the last 180 days, and start_time cannot go with disputed_transaction_id.")
	}
	refs = c.filter(allDisputes, within(refs, from, c.now), func(v *view) bool { return after <= v.disputeUpdated() && v.disputeUpdated() <= before })
	skip, size := c.integer("next_page_token", 0, 0, math.MaxInt32), c.integer("page_size", 10, 1, 50)
	c.printf(`{"items":`)
	c.writeAll(allDisputes, ppDisputeRow, newestFirst(refs, skip, size))
	c.writeNext(skip+size < int64(len(refs)), "next_page_token", skip+size)
}

// listPayPalEvents has no documented cursor: only the link leads to the next page.
func listPayPalEvents(c *call) {
	c.only("start_time", "end_time", "event_type", "transaction_id", "page_size", "index")
	refs := c.all(allEvents)
	if c.query.Has("transaction_id") {
		refs = c.filter(allEvents, c.sameCycle(allEvents, allPayments, c.query.Get("transaction_id")), func(v *view) bool { return v.cycle != nil })
	}
	refs = within(refs, max(c.instant("start_time", 0), c.now-eventRetention), c.instant("end_time", c.now))
	if name := c.query.Get("event_type"); name != "" {
		refs = c.filter(allEvents, refs, func(v *view) bool { return v.is(name) })
	}
	skip, size := c.integer("index", 0, 0, math.MaxInt32), c.integer("page_size", 10, 1, 300)
	page := newestFirst(refs, skip, size)
	c.printf(`{"count":%d,"events":`, len(page))
	c.writeAll(allEvents, nil, page)
	c.writeNext(skip+size < int64(len(refs)), "index", skip+size)
}
