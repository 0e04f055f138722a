package sim

import "strings"

var razorpayEntities = map[string]string{
	"subscription": razorpaySubscription, "payment": razorpayPayment, "order": razorpayOrder,
	"invoice": razorpayInvoice, "refund": razorpayRefund, "dispute": razorpayDispute,
}

// razorpayEvent takes the event's scope from the objects that it holds.
func razorpayEvent(name string, contains ...string) *eventKind {
	kind := &eventKind{name: name}
	var payload []string
	for _, entity := range contains {
		payload = append(payload, `"`+entity+`":{"entity":`+razorpayEntities[entity]+`}`)
		kind.scope |= either(entity == "subscription", describes|names, ofCycle|onlyIf(entity == "invoice", names))
	}
	kind.scope |= onlyIf(name == "order.paid", optional)
	kind.body = razorpayDialect.template(`{"entity":"event","account_id":"acc_SimulatedAcct1","event":"$eventType",
	"contains":["` + strings.Join(contains, `","`) + `"],"payload":{` + strings.Join(payload, ",") + `},"created_at":$eventCreated}`)
	return kind
}

var (
	rzAuthenticated = razorpayEvent("subscription.authenticated", "subscription")
	rzActivated     = razorpayEvent("subscription.activated", "subscription")
	rzActivatedPaid = razorpayEvent("subscription.activated", "subscription", "payment")
	rzCharged       = razorpayEvent("subscription.charged", "subscription", "payment")
	rzPending       = razorpayEvent("subscription.pending", "subscription")
	rzPendingTried  = razorpayEvent("subscription.pending", "subscription", "payment")
	rzHalted        = razorpayEvent("subscription.halted", "subscription")
	rzHaltedTried   = razorpayEvent("subscription.halted", "subscription", "payment")
	rzPaused        = razorpayEvent("subscription.paused", "subscription")
	rzResumed       = razorpayEvent("subscription.resumed", "subscription")
	rzUpdated       = razorpayEvent("subscription.updated", "subscription")
	rzCancelled     = razorpayEvent("subscription.cancelled", "subscription")
	rzCompleted     = razorpayEvent("subscription.completed", "subscription", "payment")

	rzAuthorized  = razorpayEvent("payment.authorized", "payment")
	rzCaptured    = razorpayEvent("payment.captured", "payment")
	rzFailed      = razorpayEvent("payment.failed", "payment")
	rzOrderPaid   = razorpayEvent("order.paid", "payment", "order")
	rzInvoicePaid = razorpayEvent("invoice.paid", "payment", "order", "invoice")

	rzRefundCreated   = razorpayEvent("refund.created", "refund", "payment")
	rzRefundProcessed = razorpayEvent("refund.processed", "refund", "payment")
	rzRefundFailed    = razorpayEvent("refund.failed", "refund", "payment")

	rzDisputeCreated  = razorpayEvent("payment.dispute.created", "payment", "dispute")
	rzDisputeReopened = razorpayEvent("payment.dispute.action_required", "payment", "dispute")
	rzDisputeReviewed = razorpayEvent("payment.dispute.under_review", "payment", "dispute")
	rzDisputeWon      = razorpayEvent("payment.dispute.won", "payment", "dispute")
	rzDisputeLost     = razorpayEvent("payment.dispute.lost", "payment", "dispute")
	rzDisputeClosed   = razorpayEvent("payment.dispute.closed", "payment", "dispute")
)

func announceRazorpay(g *Gift, now int32, send func(...*eventKind)) {
	s := &g.steps[now]
	if g.oneOff && s.action < refundOpen {
		if s.action == pay {
			send(rzAuthorized, rzCaptured, rzOrderPaid)
		}
		return
	}
	// Where the subscription's events leave the failed payment out, no webhook
	// ties it to the gift until its invoice is paid.
	withPayment := g.coin(2)
	switch was, is := g.termsAt(now-1).state, g.termsAt(now).state; s.action {
	case startTrial:
		send(rzAuthenticated)
	case open:
		if was == pending || was == trialing {
			send(either(was == pending, rzAuthenticated, rzActivated))
		}
	case pay:
		if send(rzAuthorized, rzCaptured, rzOrderPaid, rzInvoicePaid); was != is {
			send(rzActivatedPaid)
		}
		send(rzCharged)
	case fail:
		if send(rzFailed); s.retryIn > 0 {
			send(either(withPayment, rzPendingTried, rzPending))
		}
	case lapse:
		send(either(withPayment, rzHaltedTried, rzHalted))
	case pause:
		send(rzPaused)
	case resume:
		send(rzResumed)
	case change:
		send(rzUpdated)
	case end:
		if is != abandoned {
			send(either(is == completed, rzCompleted, rzCancelled))
		}
	case refundOpen:
		if send(rzRefundCreated); g.refunds[s.n].settled == now {
			send(rzRefundProcessed)
		}
	case refundSettle:
		send(rzRefundProcessed)
	case refundFail:
		send(rzRefundFailed)
	case disputeOpen:
		send(rzDisputeCreated)
	case disputeEscalate:
		send(rzDisputeReopened)
	case disputeReview:
		send(rzDisputeReviewed)
	case disputeClose:
		d := &g.disputes[s.n]
		send(either(d.escalated == never, rzDisputeClosed, either(d.lost, rzDisputeLost, rzDisputeWon)))
	}
}

// is tells whether the view is of an event of that type.
func (v *view) is(eventType string) bool { return v.event.Gift != nil && v.event.Type() == eventType }

func (v *view) razorpayCaptured() bool { return v.captured() && !v.is("payment.authorized") }

func (v *view) razorpayPaymentStatus() string {
	switch {
	case v.declined():
		return "failed"
	case !v.razorpayCaptured():
		return either(v.captured(), "authorized", "created")
	}
	return either(v.refunded() == v.cycle.amount, "refunded", "captured")
}

func (v *view) razorpayDisputeStatus() string {
	switch d := v.dispute; {
	case !v.after(d.closed):
		return either(v.after(d.reviewed), "under_review", "open")
	case d.escalated == never:
		return "closed"
	}
	return either(v.lost(), "lost", "won")
}

func (v *view) razorpayChargeAt() int64 {
	switch v.terms.state {
	case pending:
		return v.g.startedAt()
	case trialing, active:
		return v.terms.periodEnd
	}
	return v.retryAt()
}

func (g *Gift) razorpayTotal() int64 { return int64(either(g.term > 0, g.term, 36500)) }

var razorpayPeriods = map[string]string{"day": "daily", "week": "weekly", "month": "monthly", "year": "yearly"}

var razorpayDialect = &dialect{
	fields: map[string]field{
		"startAt":   date(func(v *view) int64 { return v.g.startedAt() }),
		"chargeAt":  date((*view).razorpayChargeAt),
		"total":     number(func(v *view) int64 { return v.g.razorpayTotal() }),
		"remaining": number(func(v *view) int64 { return v.g.razorpayTotal() - int64(v.step.paid) }),
		"period":    text(func(v *view) string { return razorpayPeriods[v.plan.interval.Unit] }),

		"paymentStatus": text((*view).razorpayPaymentStatus),
		"captured": text(func(v *view) string {
			if v.event.Gift != nil && strings.HasPrefix(v.event.Type(), "subscription.") {
				return either(v.captured(), `"1"`, `"0"`)
			}
			return either(v.razorpayCaptured(), "true", "false")
		}),
		"refundState": text(func(v *view) string {
			return either(v.refunded() == 0, "null", either(v.refunded() < v.cycle.amount, `"partial"`, `"full"`))
		}),
		"tax":           money(func(v *view) int64 { return v.fee() * 18 / 118 }),
		"attempts":      number(func(v *view) int64 { return int64(v.attempts()) }),
		"payer":         ident(paymentID, func(v *view) int { return attemptNumber(v.cycleN, v.cycle.payer()) }),
		"disputeStatus": text((*view).razorpayDisputeStatus),
	},
	conditions: map[string]condition{
		"captured":   (*view).razorpayCaptured,
		"noted":      func(v *view) bool { return v.g.hasMetadata() },
		"begun":      func(v *view) bool { return v.terms.state >= active && v.terms.state != abandoned },
		"identified": func(v *view) bool { return v.terms.latest != none || v.g.trialEnd != 0 },
		"paused":     func(v *view) bool { return v.terms.state == paused },
	},
}

const razorpaySubscription = `{"id":"$subscription","entity":"subscription","plan_id":"$plan",
	"customer_id":<identified>"$customer"<else>null</>,"status":"$status",
	<begun>"current_start":$periodStart,"current_end":$periodEnd<else>"current_start":null,"current_end":null</>,
	"ended_at":$endedAt,"quantity":$quantity,"notes":<noted>{"crm_id":"$reference"}<else>[]</>,"charge_at":$chargeAt,
	"start_at":$startAt,"end_at":4891363200,"auth_attempts":$failures,"total_count":$total,"paid_count":$paidCount,
	"customer_notify":true,"created_at":$signedUp,"expire_by":null,"short_url":null,"has_scheduled_changes":false,
	"change_scheduled_at":null,"source":"api","payment_method":"card","offer_id":null,
	<paused>"pause_initiated_by":"self",</>"remaining_count":$remaining}`

const razorpayPlan = `{"id":"$plan","entity":"plan","interval":$intervalCount,"period":"$period",
	"item":{"id":"item_RegularGift001","active":true,"name":"Regular gift","description":null,"amount":$unit,"unit_amount":$unit,
	"currency":"$currency","type":"plan"},"notes":[],"created_at":1420070400}`

const razorpayPayment = `{"id":"$payment","entity":"payment","amount":$amount,"currency":"$currency","status":"$paymentStatus",
	"order_id":"$intent","invoice_id":<oneOff>null<else>"$invoice"</>,"international":false,"method":"card",
	"amount_refunded":$refunded,"refund_status":$refundState,"captured":$captured,"description":null,"card_id":"$method",
	"card":{"id":"$method","entity":"card","name":"$name","last4":"1111","network":"Visa","type":"credit","issuer":null,
	"international":false,"emi":false,"expiry_month":12,"expiry_year":2040},"bank":null,"wallet":null,"vpa":null,"email":"$email",
	"contact":"+910000000000","customer_id":"$customer","token_id":null,"notes":[],
	<captured>"fee":$fee,"tax":$tax<else>"fee":null,"tax":null</>,
	<declined>"error_code":"BAD_REQUEST_ERROR","error_description":"The card has too little money on it.","error_source":"bank",
	"error_step":"payment_authorization","error_reason":"insufficient_funds"
	<else>"error_code":null,"error_description":null,"error_source":null,"error_step":null,"error_reason":null</>,
	"acquirer_data":{"auth_code":"000000"},"created_at":$attemptedAt}`

const razorpayOrder = `{"id":"$intent","entity":"order","amount":$amount,"amount_paid":$amountPaid,"amount_due":$amountOwed,
	"currency":"$currency","receipt":null,"offer_id":null,"status":"<paid>paid<else>attempted</>","attempts":$attempts,"notes":[],
	"created_at":$openedAt}`

const razorpayInvoice = `{"id":"$invoice","entity":"invoice","receipt":null,"invoice_number":null,"customer_id":"$customer",
	"customer_details":{"id":"$customer","name":"$name","email":"$email","contact":"+910000000000","gstin":null,
	"billing_address":null,"shipping_address":null,"customer_name":"$name","customer_email":"$email",
	"customer_contact":"+910000000000"},"order_id":"$intent","subscription_id":"$subscription",
	"line_items":[{"id":"$line","item_id":null,"name":"Regular gift","amount":$amount,"currency":"$currency","type":"plan","quantity":1}],
	"payment_id":<paid>"$payer"<else>null</>,"status":"<paid>paid<else>issued</>","expire_by":null,"issued_at":$issuedAt,
	"paid_at":$paidAt,"cancelled_at":null,"expired_at":null,"sms_status":null,"email_status":null,"date":$issuedAt,"terms":null,
	"partial_payment":false,"gross_amount":$amount,"tax_amount":0,"amount":$amount,"amount_paid":$amountPaid,
	"amount_due":$amountOwed,"currency":"$currency","description":null,"notes":[],"comment":null,"short_url":null,"view_less":true,
	"billing_start":$cycleStart,"billing_end":$cycleEnd,"type":"invoice","created_at":$issuedAt}`

const razorpayRefund = `{"id":"$refund","entity":"refund","amount":$refundAmount,"currency":"$currency","payment_id":"$payment",
	"notes":[],"receipt":null,"acquirer_data":{"arn":null},"created_at":$refundAt,"batch_id":null,"status":"$refundStatus",
	"speed_processed":"normal","speed_requested":"normal"}`

const razorpayDispute = `{"id":"$dispute","entity":"dispute","payment_id":"$payment","amount":$disputeAmount,"currency":"$currency",
	"amount_deducted":<lost>$disputeAmount<else>0</>,"reason_code":"cancelled_recurring_transaction","respond_by":$respondBy,
	"status":"$disputeStatus","evidence":{"amount":$disputeAmount,"summary":null,"submitted_at":null},
	"phase":"<escalated>chargeback<else>retrieval</>","created_at":$disputeAt}`
