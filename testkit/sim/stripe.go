package sim

import (
	"slices"
	"strconv"
)

func stripeEvent(name string, s scope, object string) *eventKind {
	return &eventKind{name: name, scope: s, body: stripeDialect.template(stripeEnvelope(object))}
}

// stamped dates a kind of event some seconds after the fact.
func (k *eventKind) stamped(lag int64) *eventKind {
	k.lag = lag
	return k
}

var (
	stCustomerCreated = stripeEvent("customer.created", optional, stripeCustomer)

	stCreated      = stripeEvent("customer.subscription.created", describes|names, stripeSubscription)
	stUpdated      = stripeEvent("customer.subscription.updated", describes|names, stripeSubscription+stripeSubscriptionBefore)
	stDeleted      = stripeEvent("customer.subscription.deleted", describes|names, stripeSubscription)
	stTrialWillEnd = stripeEvent("customer.subscription.trial_will_end", describes|names|optional, stripeSubscription)

	stDrafted        = stripeEvent("invoice.created", names|ofCycle|optional, stripeInvoice)
	stFinalized      = stripeEvent("invoice.finalized", names|ofCycle, stripeInvoice)
	stInvoiceUpdated = stripeEvent("invoice.updated", names|ofCycle, stripeInvoice+stripeInvoiceBefore)
	stPaid           = stripeEvent("invoice.paid", names|ofCycle, stripeInvoice)
	stSucceeded      = stripeEvent("invoice.payment_succeeded", names|ofCycle|optional, stripeInvoice)
	stFailed         = stripeEvent("invoice.payment_failed", names|ofCycle, stripeInvoice)
	stWrittenOff     = stripeEvent("invoice.marked_uncollectible", names|ofCycle, stripeInvoice)
	stVoided         = stripeEvent("invoice.voided", names|ofCycle, stripeInvoice)
	stLinked         = stripeEvent("invoice_payment.paid", ofCycle, stripeInvoicePayment).stamped(20)

	stIntentSucceeded = stripeEvent("payment_intent.succeeded", ofCycle|optional, stripeIntent)
	stIntentFailed    = stripeEvent("payment_intent.payment_failed", ofCycle|optional, stripeIntent)
	stChargePending   = stripeEvent("charge.pending", ofCycle|optional, stripeCharge)
	stChargeSucceeded = stripeEvent("charge.succeeded", ofCycle, stripeCharge)
	stChargeFailed    = stripeEvent("charge.failed", ofCycle|optional, stripeCharge)
	stChargeRefunded  = stripeEvent("charge.refunded", ofCycle, stripeCharge+stripeChargeBefore)

	stRefundCreated       = stripeEvent("refund.created", ofCycle, stripeRefund)
	stRefundUpdated       = stripeEvent("refund.updated", ofCycle, stripeRefund+stripeRefundBefore)
	stChargeRefundUpdated = stripeEvent("charge.refund.updated", ofCycle, stripeRefund+stripeRefundBefore)
	stRefundFailed        = stripeEvent("refund.failed", ofCycle, stripeRefund)

	stDisputeCreated  = stripeEvent("charge.dispute.created", ofCycle, stripeDispute)
	stDisputeUpdated  = stripeEvent("charge.dispute.updated", ofCycle, stripeDispute+stripeDisputeBefore)
	stDisputeClosed   = stripeEvent("charge.dispute.closed", ofCycle, stripeDispute)
	stFundsWithdrawn  = stripeEvent("charge.dispute.funds_withdrawn", ofCycle|optional, stripeDispute)
	stFundsReinstated = stripeEvent("charge.dispute.funds_reinstated", ofCycle, stripeDispute)
)

func announceStripe(g *Gift, now int32, send func(...*eventKind)) {
	s := &g.steps[now]
	was, is := g.termsAt(now-1), g.termsAt(now)
	if g.oneOff && s.action < refundOpen {
		if s.action == pay {
			send(stChargeSucceeded, stIntentSucceeded)
		}
		return
	}
	switch s.action {
	case signUp:
		if send(stCustomerCreated); g.trialEnd == 0 {
			send(stCreated)
		}
	case startTrial:
		send(stCreated, stDrafted, stFinalized, stPaid, stSucceeded)
		return
	case remind:
		send(stTrialWillEnd)
	case open:
		if send(stDrafted); is.state == pending {
			return // the first invoice comes with the subscription
		}
	case issue:
		send(stFinalized)
	case hold:
		send(stChargePending)
	case pay:
		if g.cycles[s.cycle].outside {
			send(stInvoiceUpdated, stPaid)
		} else if send(stChargeSucceeded, stIntentSucceeded, stInvoiceUpdated, stPaid, stSucceeded); g.basilAt(s.at) {
			send(stLinked)
		}
	case fail:
		send(stChargeFailed, stIntentFailed, stInvoiceUpdated, stFailed)
	case writeOff:
		send(stWrittenOff)
	case void:
		send(stVoided)
	case refundOpen:
		send(stRefundCreated, stChargeRefunded)
	case refundSettle:
		send(stRefundUpdated, stChargeRefundUpdated)
	case refundFail:
		send(stRefundUpdated, stChargeRefundUpdated, stRefundFailed)
	case disputeOpen, disputeEscalate:
		if send(either(s.action == disputeOpen, stDisputeCreated, stDisputeUpdated)); g.disputes[s.n].escalated == now {
			send(stFundsWithdrawn)
		}
	case disputeReview:
		send(stDisputeUpdated)
	case disputeClose:
		if send(stDisputeClosed); g.disputes[s.n].escalated < now && !g.disputes[s.n].lost {
			send(stFundsReinstated)
		}
	case disputeOverturn:
		send(stDisputeClosed, stFundsReinstated)
	}
	if was != is {
		send(either(is.endedAt != 0 && is.state != abandoned, stDeleted, stUpdated))
	}
}

// basilAt gives the shape of a second's events. They share one, as at a real endpoint.
func (g *Gift) basilAt(unix int64) bool {
	return g.shape == BasilShape || g.shape == MixedShape && g.coin(unix)
}

// previous is the view one step earlier.
func (v *view) previous() *view {
	earlier := *v
	earlier.now--
	return &earlier
}

func (v *view) stripeInvoiceStatus() string {
	switch c := v.cycle; {
	case v.paid():
		return "paid"
	case v.after(c.closed):
		return either(c.voided, "void", "uncollectible")
	}
	return either(v.after(v.cycle.issued), "open", "draft")
}

func (v *view) stripeLinkStatus() string {
	return either(v.collected(), "paid", either(v.intentCancelled(), "canceled", "open"))
}

func (v *view) collected() bool { return v.paid() && !v.cycle.outside }

func (v *view) intentCancelled() bool {
	return v.stripeInvoiceStatus() == "void" || v.paid() && v.cycle.outside
}

func (v *view) stripeDisputeStatus() string {
	switch d := v.dispute; {
	case !v.after(d.escalated):
		return either(v.after(d.closed), "warning_closed", "warning_needs_response")
	case v.after(d.closed):
		return either(v.lost(), "lost", "won")
	}
	return either(v.after(v.dispute.reviewed), "under_review", "needs_response")
}

// attempts counts the charges that were made for the cycle.
func (v *view) attempts() int {
	c, n := v.cycle, v.cycle.failuresBy(v.now)
	if c.amount > 0 && v.after(c.attempted(n)) {
		n++
	}
	return n
}

func (g *Gift) stripeReason(t *terms) string {
	if t.askedAt == 0 {
		return ""
	}
	return either(t.state == lapsed, "payment_failed", "cancellation_requested")
}

func expands(path string) condition {
	return func(v *view) bool { return slices.Contains(v.expand, path) }
}

var stripeDialect = &dialect{
	indented: true,
	fields: map[string]field{
		"live":     flag(func(v *view) bool { return v.g.Live }),
		"owed":     number(func(v *view) int64 { return int64(1 + v.delivery) }),
		"request":  ident(requestID, func(v *view) int { return int(v.now) }),
		"currency": text(func(v *view) string { return v.plan.currency.lower }),
		"interval": text(func(v *view) string { return v.plan.interval.Unit }),

		"item":          ident(itemID, byGift),
		"anchor":        date(func(v *view) int64 { return max(v.g.trialEnd, v.g.steps[0].at) }),
		"trialEnd":      date(func(v *view) int64 { return v.g.trialEnd }),
		"cancelAt":      date(func(v *view) int64 { return v.terms.cancelAt }),
		"askedAt":       date(func(v *view) int64 { return v.terms.askedAt }),
		"atPeriodEnd":   flag(func(v *view) bool { return v.terms.cancelAt != 0 }),
		"reason":        text(func(v *view) string { return v.g.stripeReason(v.terms) }),
		"latestInvoice": ident(invoiceID, func(v *view) int { return int(max(v.terms.latest, 0)) }),

		// These two write nothing: they point the fields that follow at other terms.
		"before": func(b []byte, v *view) []byte { v.terms, v.plan = v.before(), v.before().plan; return b },
		"billed": func(b []byte, v *view) []byte { v.plan = v.cycle.plan; return b },

		"invoiceStatus":       text((*view).stripeInvoiceStatus),
		"invoiceStatusBefore": text(func(v *view) string { return v.previous().stripeInvoiceStatus() }),
		"attempts":            number(func(v *view) int64 { return int64(v.attempts()) }),
		"attemptsBefore":      number(func(v *view) int64 { return int64(v.previous().attempts()) }),
		"attempted":           flag(func(v *view) bool { return v.paid() || v.attempts() > 0 }),
		"paid":                flag((*view).paid),
		"outside":             flag(func(v *view) bool { return v.paid() && v.cycle.outside }),
		"amountCharged":       money(func(v *view) int64 { return onlyIf(v.collected(), v.cycle.amount) }),
		"latestCharge":        ident(paymentID, func(v *view) int { return attemptNumber(v.cycleN, v.attempts()-1) }),
		"nextAttempt":         date(func(v *view) int64 { return onlyIf(v.cycleN == v.terms.latest, v.retryAt()) }),
		"voidedAt":            date(func(v *view) int64 { return onlyIf(v.cycle.voided, v.when(v.cycle.closed)) }),
		"writtenOffAt":        date(func(v *view) int64 { return onlyIf(!v.cycle.voided, v.when(v.cycle.closed)) }),
		"serial":              number(func(v *view) int64 { return int64(v.cycleN) + 1001 }),
		"linkStatus":          text((*view).stripeLinkStatus),
		"link":                ident(linkID, byCycle),

		"amountCaptured": money(func(v *view) int64 { return onlyIf(v.captured(), v.cycle.amount) }),
		"refundedBefore": money(func(v *view) int64 { return v.previous().refunded() }),
		"allRefunded":    flag(func(v *view) bool { return v.refunded() == v.cycle.amount }),
		"disputed": flag(func(v *view) bool {
			return v.captured() && slices.ContainsFunc(v.g.disputes, func(d dispute) bool { return d.cycle == v.cycleN && v.after(d.opened) })
		}),
		"balance":     ident(balanceID, byAttempt),
		"settled":     number(func(v *view) int64 { amount, _ := v.g.settled(v.cycle); return amount }),
		"net":         number(func(v *view) int64 { amount, _ := v.g.settled(v.cycle); return amount - v.fee() }),
		"fee":         func(b []byte, v *view) []byte { return strconv.AppendInt(b, v.fee(), 10) },
		"feeCurrency": text(func(v *view) string { _, in := v.g.fee(v.cycle); return in.lower }),

		"refundStatusBefore":  text(func(v *view) string { return v.previous().refundStatus() }),
		"disputeStatus":       text((*view).stripeDisputeStatus),
		"disputeStatusBefore": text(func(v *view) string { return v.previous().stripeDisputeStatus() }),
	},
	conditions: map[string]condition{
		"basil": func(v *view) bool { return v.basil },
		"byHand": func(v *view) bool {
			a := v.step.action
			return a == signUp || a == pause || a == resume || a == change || a == scheduleEnd || a == refundOpen
		},
		"paused": func(v *view) bool { return v.terms.state == paused },
		"asked":  func(v *view) bool { return v.terms.askedAt != 0 },

		"newStatus":  func(v *view) bool { return v.g.providerStatus(v.before()) != v.g.providerStatus(v.g.termsAt(v.now)) },
		"newPause":   func(v *view) bool { return (v.before().state == paused) != (v.g.termsAt(v.now).state == paused) },
		"newPeriod":  func(v *view) bool { return v.step.action == open },
		"newPlan":    func(v *view) bool { return v.step.action == change },
		"newEnd":     func(v *view) bool { return v.step.action == scheduleEnd },
		"expired":    func(v *view) bool { return v.step.action == end },
		"firstCycle": func(v *view) bool { return v.cycleN == 0 },
		"issued":     func(v *view) bool { return v.after(v.cycle.issued) },
		"payable":    func(v *view) bool { return v.after(v.cycle.issued) && v.cycle.amount > 0 },
		"charged":    func(v *view) bool { return v.attempts() > 0 },
		"voided":     (*view).intentCancelled,
		"collected":  (*view).collected,
		"bounced":    func(v *view) bool { return v.after(v.refund.failed) },
		"contested":  func(v *view) bool { return v.after(v.dispute.reviewed) },

		"withPayments": expands("payments"),
		"withBalance":  expands("balance_transaction"),
		"withCustomer": expands("customer"),
	},
}
