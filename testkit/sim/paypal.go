package sim

import (
	"strings"
	"time"
)

// paypalEvent is stamped some seconds late, as PayPal's envelopes are.
func paypalEvent(name string, s scope, resourceType, resource string) *eventKind {
	body := paypalDialect.template(paypalEnvelope(resourceType, resource))
	return &eventKind{name: name, scope: s, body: body, lag: 7 + int64(len(name)%9)}
}

func paypalSubscriptionEvent(verb string) *eventKind {
	return paypalEvent("BILLING.SUBSCRIPTION."+verb, describes|names, "subscription", paypalSubscription)
}

var (
	ppCreated     = paypalSubscriptionEvent("CREATED")
	ppActivated   = paypalSubscriptionEvent("ACTIVATED")
	ppReactivated = paypalSubscriptionEvent("RE-ACTIVATED")
	ppUpdated     = paypalSubscriptionEvent("UPDATED")
	ppSuspended   = paypalSubscriptionEvent("SUSPENDED")
	ppCancelled   = paypalSubscriptionEvent("CANCELLED")
	ppExpired     = paypalSubscriptionEvent("EXPIRED")
	ppFailed      = paypalSubscriptionEvent("PAYMENT.FAILED")

	ppSalePending   = paypalEvent("PAYMENT.SALE.PENDING", names|ofCycle, "sale", paypalSale)
	ppSaleCompleted = paypalEvent("PAYMENT.SALE.COMPLETED", names|ofCycle, "sale", paypalSale)
	ppSaleDenied    = paypalEvent("PAYMENT.SALE.DENIED", names|ofCycle, "sale", paypalSale)

	ppSaleRefunded    = paypalEvent("PAYMENT.SALE.REFUNDED", ofCycle, "sale", paypalSaleRefund)
	ppSaleReversed    = paypalEvent("PAYMENT.SALE.REVERSED", ofCycle, "sale", paypalSaleRefund)
	ppCaptureRefunded = paypalEvent("PAYMENT.CAPTURE.REFUNDED", ofCycle, "refund", paypalRefund)
	ppCaptureReversed = paypalEvent("PAYMENT.CAPTURE.REVERSED", ofCycle, "refund", paypalRefund)

	ppDisputeCreated  = paypalEvent("CUSTOMER.DISPUTE.CREATED", ofCycle, "dispute", paypalDispute)
	ppDisputeUpdated  = paypalEvent("CUSTOMER.DISPUTE.UPDATED", ofCycle, "dispute", paypalDispute)
	ppDisputeResolved = paypalEvent("CUSTOMER.DISPUTE.RESOLVED", ofCycle, "dispute", paypalDispute)
)

func announcePayPal(g *Gift, now int32, send func(...*eventKind)) {
	s := &g.steps[now]
	// Either family of events may report money that goes back, or both.
	giveBack := func(sale, capture *eventKind) {
		send(either(g.coin(s.at), []*eventKind{sale}, either(g.coin(s.at+1), []*eventKind{capture}, []*eventKind{sale, capture}))...)
	}
	switch was := g.termsAt(now - 1).state; s.action {
	case signUp:
		send(ppCreated)
	case startTrial:
		send(ppActivated)
	case hold:
		send(ppSalePending)
	case pay:
		if send(ppSaleCompleted); !g.oneOff && (was == pending || was == lapsed) {
			send(ppActivated)
		}
	case release:
		send(ppSaleCompleted)
	case fail:
		if s.n == 0 && g.cycles[s.cycle].held != never {
			send(ppSaleDenied)
		}
		send(ppFailed)
	case lapse, pause:
		send(ppSuspended)
	case resume:
		send(either(g.coin(s.at), ppActivated, ppReactivated))
	case change, move:
		send(ppUpdated)
	case end:
		send(either(g.termsAt(now).state == completed, ppExpired, ppCancelled))
	case refundOpen:
		giveBack(ppSaleRefunded, ppCaptureRefunded)
	case disputeOpen:
		send(ppDisputeCreated)
	case disputeEscalate, disputeReview:
		send(ppDisputeUpdated)
	case disputeClose:
		if !g.disputes[s.n].sudden() {
			send(ppDisputeResolved)
		}
		if g.disputes[s.n].lost {
			giveBack(ppSaleReversed, ppCaptureReversed)
		}
	}
}

func (v *view) paypalStatusUpdated() int64 {
	return v.g.unchangedSince(v.now, func(a, b *terms) bool { return v.g.providerStatus(a) == v.g.providerStatus(b) })
}

func (v *view) paypalUpdated() int64 {
	return max(v.paypalStatusUpdated(), v.when(v.g.moved), v.g.unchangedSince(v.now, func(a, b *terms) bool { return a.plan == b.plan }))
}

// lastCycle returns the cycle of the latest step of an action.
func (v *view) lastCycle(a action) *cycle { return &v.g.cycles[v.g.steps[v.g.last(a, v.now)].cycle] }

// saleState words a sale for each of PayPal's APIs.
func (v *view) saleState(declined, pending, completed, partlyRefunded, refunded string) string {
	switch back := v.refunded(); {
	case v.declined():
		return declined
	case !v.captured():
		return pending
	case back == 0:
		return completed
	default:
		return either(back < v.cycle.amount, partlyRefunded, refunded)
	}
}

func (v *view) disputeUpdated() int64 {
	d := v.dispute
	return max(v.when(d.opened), v.when(d.escalated), v.when(d.reviewed), v.when(d.closed))
}

// givenBack returns the amount and time of the view's refund, or of its lost dispute's reversal.
func (v *view) givenBack() (amount, at int64) {
	if v.dispute != nil {
		return v.dispute.amount, v.when(v.dispute.closed)
	}
	return v.refund.amount, v.when(v.refund.opened)
}

func (v *view) givenBackAt() int64 { _, at := v.givenBack(); return at }

// layout writes a time in one of the other forms that PayPal uses.
func layout(format string, in *time.Location, f func(*view) int64) field {
	return func(b []byte, v *view) []byte { return moment(f(v)).In(in).AppendFormat(b, format) }
}

const (
	withMillis = "2006-01-02T15:04:05.000Z07:00"
	reportTime = "2006-01-02T15:04:05-0700"
)

var paypalDialect = &dialect{
	fields: map[string]field{
		"api": text(func(v *view) string {
			return either(v.origin != "", v.origin, either(v.g.Live, "https://api.paypal.com", "https://api.sandbox.paypal.com"))
		}),
		"eventCreated": layout(withMillis, time.UTC, func(v *view) int64 { return v.event.created() }),
		"given":        text(func(v *view) string { return v.g.Donor.given }),
		"family":       text(func(v *view) string { return v.g.Donor.family }),
		"interval":     text(func(v *view) string { return strings.ToUpper(v.plan.interval.Unit) }),

		"statusUpdated":  date((*view).paypalStatusUpdated),
		"updated":        date((*view).paypalUpdated),
		"lastPaidAmount": money(func(v *view) int64 { return v.lastCycle(pay).amount }),
		"lastPaidAt": date(func(v *view) int64 {
			c := v.lastCycle(pay)
			return v.when(c.attempted(c.payer()))
		}),
		"lastFailedAmount": money(func(v *view) int64 { return v.lastCycle(fail).amount }),
		"lastFailedAt":     date(func(v *view) int64 { return v.when(v.g.last(fail, v.now)) }),
		"retryAt":          date((*view).retryAt),

		"saleState": text(func(v *view) string {
			return v.saleState("denied", "pending", "completed", "partially_refunded", "refunded")
		}),
		"captureStatus": text(func(v *view) string {
			return v.saleState("DECLINED", "PENDING", "COMPLETED", "PARTIALLY_REFUNDED", "REFUNDED")
		}),
		"reportStatus": text(func(v *view) string { return v.saleState("D", "P", "S", "S", "V") }),
		"reportedAt":   layout(reportTime, time.UTC, func(v *view) int64 { return v.when(v.cycle.attempted(v.attempt)) }),
		"stepAt":       date(func(v *view) int64 { return v.step.at }),
		"net":          money(func(v *view) int64 { return v.cycle.amount - v.fee() }),

		"back": func(b []byte, v *view) []byte {
			return v.g.appendID(b, either(v.dispute != nil, reversalID, refundID), v.n)
		},
		"backAmount":     money(func(v *view) int64 { amount, _ := v.givenBack(); return amount }),
		"backAt":         date((*view).givenBackAt),
		"backAtPacific":  layout(time.RFC3339, time.FixedZone("", -7*hour), (*view).givenBackAt),
		"backReportedAt": layout(reportTime, time.UTC, (*view).givenBackAt),

		"buyerPayment":   ident(linkID, byCycle),
		"disputeAt":      layout(withMillis, time.UTC, func(v *view) int64 { return v.when(v.dispute.opened) }),
		"disputeUpdated": layout(withMillis, time.UTC, (*view).disputeUpdated),
		"disputeStatus": text(func(v *view) string {
			return either(v.after(v.dispute.closed), "RESOLVED", either(v.after(v.dispute.reviewed), "UNDER_REVIEW", "WAITING_FOR_SELLER_RESPONSE"))
		}),
	},
	conditions: map[string]condition{
		"listed":   func(v *view) bool { return v.origin != "" && v.event.Gift != nil },
		"approved": func(v *view) bool { return v.terms.state != pending },
		"billing":  func(v *view) bool { return v.g.providerStatus(v.terms) == "ACTIVE" },
		"everPaid": func(v *view) bool { return v.step.paid > 0 },
		// The API leaves the last failure out unless asked for it.
		"everFailed": func(v *view) bool {
			return v.g.last(fail, v.now) != never && (v.event.Gift != nil || expands("last_failed_payment")(v))
		},
		"retrying": func(v *view) bool { return v.retryAt() != 0 },
		"released": func(v *view) bool { return v.step.action == release },
		"back":     func(v *view) bool { return v.dispute != nil || v.refund != nil },
		"reversal": func(v *view) bool { return v.dispute != nil },
		"minus":    func(v *view) bool { return v.dispute != nil || v.g.coin(int64(v.n)) },
		"withPlan": expands("plan"),
	},
}

func paypalEnvelope(resourceType, resource string) string {
	return `{"id":"$eventID","event_version":"1.0","create_time":"$eventCreated","resource_type":"` + resourceType + `",
	"event_type":"$eventType","summary":"A simulated $eventType event","resource":` + resource + `,
	<listed>"status":"SUCCESS","transmissions":[{"webhook_url":"https://example.org/webhooks/paypal","status":"SUCCESS"}],</>
	"links":[{"href":"$api/v1/notifications/webhooks-events/$eventID","rel":"self","method":"GET"},
	{"href":"$api/v1/notifications/webhooks-events/$eventID/resend","rel":"resend","method":"POST"}]}`
}

func paypalMoney(value string) string { return `{"currency_code":"$currency","value":"` + value + `"}` }

var (
	paypalCycles = `"billing_cycles":[{"pricing_scheme":{"version":1,"fixed_price":` + paypalMoney("$unit") + `},
	"frequency":{"interval_unit":"$interval","interval_count":$intervalCount},"tenure_type":"REGULAR","sequence":1,"total_cycles":0}],
	"payment_preferences":{"auto_bill_outstanding":true,"setup_fee_failure_action":"CANCEL","payment_failure_threshold":4}`

	paypalPlan = `{"id":"$plan","product_id":"PROD-REGULARGIFT00001","name":"Regular gift","status":"ACTIVE",` + paypalCycles + `,
	"quantity_supported":true,"create_time":"2015-01-01T00:00:00Z","update_time":"2015-01-01T00:00:00Z"}`

	paypalSubscription = `{"id":"$subscription","status":"$status","status_update_time":$statusUpdated,"plan_id":"$plan",
	"plan_overridden":false,"custom_id":"$reference","start_time":$signedUp,"quantity":"$quantity",
	"subscriber":{"name":{"given_name":"$given","surname":"$family"},"email_address":"$emailNow","payer_id":"$customer"},
	<approved>"billing_info":{"outstanding_balance":{"currency_code":"$currency","value":"0.0"},
	"cycle_executions":[{"tenure_type":"REGULAR","sequence":1,"cycles_completed":$paidCount,"cycles_remaining":0,"total_cycles":0}],
	<everPaid>"last_payment":{"amount":` + paypalMoney("$lastPaidAmount") + `,"time":$lastPaidAt},</>
	<everFailed>"last_failed_payment":{"amount":` + paypalMoney("$lastFailedAmount") + `,"time":$lastFailedAt,
	"reason_code":"PAYMENT_DENIED"<retrying>,"next_payment_retry_time":$retryAt</>},</>
	<billing>"next_billing_time":$periodEnd,</>"failed_payments_count":$failures},"update_time":$updated,</>
	<withPlan>"plan":{"product_id":"PROD-REGULARGIFT00001","name":"Regular gift",` + paypalCycles + `},</>
	"create_time":$signedUp,"links":[{"href":"$api/v1/billing/subscriptions/$subscription","rel":"self","method":"GET"}]}`

	paypalSale = `{"id":"$payment","state":"$saleState",<oneOff><else>"billing_agreement_id":"$subscription","custom":"$reference",</>
	"amount":{"total":"$amount","currency":"$currency","details":{"subtotal":"$amount"}},"payment_mode":"INSTANT_TRANSFER",
	<captured>"transaction_fee":{"value":"$fee","currency":"$currency"},</><released>"payment_hold_status":"RELEASED",</>
	"protection_eligibility":"ELIGIBLE","invoice_number":"","create_time":$attemptedAt,"update_time":$stepAt,
	"links":[{"href":"$api/v1/payments/sale/$payment","rel":"self","method":"GET"},
	{"href":"$api/v1/payments/sale/$payment/refund","rel":"refund","method":"POST"}]}`

	// A reversal has no sale_id: only a link names its sale.
	paypalSaleRefund = `{"id":"$back","state":"completed","amount":{"total":"<minus>-</>$backAmount","currency":"$currency"},
	<reversal>"reason_code":"CHARGEBACK",<else>"sale_id":"$payment",</>"create_time":$backAt,"update_time":$backAt,
	"links":[{"href":"$api/v1/payments/refund/$back","rel":"self","method":"GET"},
	{"href":"$api/v1/payments/sale/$payment","rel":"sale","method":"GET"}]}`

	paypalRefund = `{"id":"$back","amount":` + paypalMoney("$backAmount") + `,
	"seller_payable_breakdown":{"gross_amount":` + paypalMoney("$backAmount") + `,"paypal_fee":` + paypalMoney("0") + `,
	"net_amount":` + paypalMoney("$backAmount") + `<reversal><else>,"total_refunded_amount":` + paypalMoney("$refunded") + `</>},
	"status":"COMPLETED","create_time":"$backAtPacific","update_time":"$backAtPacific",
	"links":[{"href":"$api/v2/payments/refunds/$back","rel":"self","method":"GET"},
	{"href":"$api/v2/payments/captures/$payment","rel":"up","method":"GET"}]}`

	paypalDisputeFields = `"dispute_id":"$dispute","create_time":"$disputeAt","update_time":"$disputeUpdated",
	"reason":"CANCELED_RECURRING_BILLING","status":"$disputeStatus","dispute_amount":` + paypalMoney("$disputeAmount") + `,
	"dispute_life_cycle_stage":"<escalated>CHARGEBACK<else>INQUIRY</>","dispute_channel":"INTERNAL",
	"links":[{"href":"$api/v1/customer/disputes/$dispute","rel":"self","method":"GET"}]`

	paypalDispute = `{` + paypalDisputeFields + `,"disputed_transactions":[{"buyer_transaction_id":"$buyerPayment",
	"seller_transaction_id":"$payment","create_time":$attemptedAt,"gross_amount":` + paypalMoney("$amount") + `,
	"buyer":{"name":"$name"},"seller":{"name":"Example Charity"}}]<decided>,"dispute_outcome":{"outcome_code":
	<lost>"RESOLVED_BUYER_FAVOUR","amount_refunded":` + paypalMoney("$disputeAmount") + `
	<else><escalated>"RESOLVED_SELLER_FAVOUR"<else>"CANCELED_BY_BUYER"</></>}</>}`
)
