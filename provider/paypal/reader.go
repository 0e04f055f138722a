// Package paypal verifies and reads the events of PayPal Subscriptions, in
// their current shape and in that of billing agreements.
package paypal

import (
	"cmp"
	"net/http"
	"strings"

	"pledger/ledger"
	"pledger/provider"
	"pledger/provider/internal/scan"
)

// Name is the provider's name in keys and routes.
const Name = "paypal"

// Reader implements provider.Reader.
type Reader struct{}

// Name implements provider.Reader.
func (Reader) Name() string { return Name }

const (
	subscriptionPrefix = "BILLING.SUBSCRIPTION."
	riskDispute        = "RISK.DISPUTE.CREATED"
)

// classify returns what the event's resource is, or "" if pledger does not use
// it, and settles its links. A sale counts as a KindTransaction.
func (e *event) classify() Kind {
	kind := e.subject()
	switch kind {
	case KindSubscription:
		e.subscription = e.resource.id
	case KindDispute:
		e.resource.id = cmp.Or(e.disputeID, e.resource.id)
	case KindRefund, KindReversal:
		e.sale = cmp.Or(e.sale, e.linked)
		if word := strings.ToLower(e.status); kind == KindRefund && e.sale == "" && strings.HasSuffix(word, "refunded") {
			return KindTransaction // the sale itself, in place of its refund
		}
	case KindCapture:
		return KindTransaction
	case KindReport:
		return e.classifyReport()
	}
	return kind
}

func (e *event) subject() Kind {
	switch e.kind {
	case "PAYMENT.SALE.COMPLETED", "PAYMENT.SALE.PENDING", "PAYMENT.SALE.DENIED":
		return KindTransaction
	case "PAYMENT.SALE.REFUNDED", "PAYMENT.CAPTURE.REFUNDED":
		return KindRefund
	case "PAYMENT.SALE.REVERSED", "PAYMENT.CAPTURE.REVERSED":
		return KindReversal
	case riskDispute:
		return KindDispute
	case ledger.ObservationType:
		return e.observed
	}
	switch {
	case strings.HasPrefix(e.kind, subscriptionPrefix):
		return KindSubscription
	case strings.HasPrefix(e.kind, "CUSTOMER.DISPUTE."):
		return KindDispute
	}
	return ""
}

// reportStatuses spells out the letters of the transaction report.
var reportStatuses = map[string]string{"S": "completed", "P": "pending", "D": "denied", "V": "refunded", "F": "partially_refunded"}

func (e *event) classifyReport() Kind {
	e.status = cmp.Or(reportStatuses[e.status], e.status)
	if e.code == "T0002" {
		e.subscription = cmp.Or(e.subscription, e.reference)
		return KindTransaction
	}
	if e.sale = e.reference; e.status == "refunded" { // the refund was itself undone
		e.status = "cancelled"
	}
	switch e.code {
	case "T1107":
		return KindRefund
	case "T1106", "T1201":
		return KindReversal
	}
	return ""
}

// Identify implements provider.Reader.
func (Reader) Identify(_ http.Header, body []byte) (provider.Identity, error) {
	var e event
	if err := parse(body, &e); err != nil {
		return provider.Identity{}, err
	}
	if e.id == "" {
		return provider.Identity{}, scan.ErrNoID
	}
	var object string
	kind := e.classify()
	switch kind {
	case "":
	case KindTransaction:
		object = cmp.Or(e.subscription, e.resource.id)
	default:
		object = cmp.Or(e.subscription, e.sale, e.resource.id)
	}
	read := func(stored provider.Event) (ledger.Facts, error) { return e.facts(stored, kind, nil) }
	return provider.Identity{EventID: e.id, Object: cmp.Or(object, e.id), Read: read}, nil
}

// Read implements provider.Reader.
func (Reader) Read(stored provider.Event) (ledger.Facts, error) {
	var e event
	err := parse(stored.Body, &e)
	return e.facts(stored, e.classify(), err)
}

// facts returns what a classified event says, as far as it could be parsed before err.
func (e *event) facts(stored provider.Event, kind Kind, err error) (ledger.Facts, error) {
	sent := e.created / 1000 * 1000
	f := ledger.Facts{
		Type: e.kind, At: cmp.Or(sent, e.updated, e.resource.created), Live: stored.Live, Observed: e.kind == ledger.ObservationType,
	}
	switch {
	case err != nil:
		return f, err
	case kind == "":
		f.Ignored = true
		return f, nil
	case e.resource.id == "":
		return f, scan.Missing("the ID of resource")
	}
	if !f.Observed {
		f.At = cmp.Or(e.happened(kind), f.At)
	}
	if f.At == 0 {
		return f, scan.Missing("create_time")
	}
	f.Subscription = e.subscription
	switch kind {
	case KindSubscription:
		err = e.readSubscription(&f)
	case KindTransaction:
		err = e.readSale(&f)
	case KindRefund, KindReversal:
		err = e.readRefund(&f, kind)
	case KindDispute:
		err = e.readDispute(&f)
	default:
		err = scan.Unknown("resource_type", string(kind))
	}
	if kind == KindSubscription || kind == KindTransaction {
		if f.Donor = e.donor; e.custom != "" {
			f.Metadata = string(append(scan.AppendQuoted([]byte(`{"custom_id":`), e.custom), '}'))
		}
	}
	if e.created != 0 && (f.Observed || kind == KindSubscription) {
		f.Seq = int64(e.created - f.At)
	}
	return f, err
}

// happened returns the resource's own time for the event, or 0 if only the
// envelope's will do. The envelope's trails it by up to minutes.
func (e *event) happened(kind Kind) ledger.Time {
	switch e.kind {
	case subscriptionPrefix + "CREATED":
		return cmp.Or(e.statusAt, e.resource.created)
	case subscriptionPrefix + "PAYMENT.FAILED":
		return e.failedAt
	case subscriptionPrefix + "UPDATED", subscriptionPrefix + "RE-ACTIVATED":
		return max(e.updated, e.statusAt)
	case "PAYMENT.SALE.PENDING", "PAYMENT.SALE.DENIED":
		return 0
	case "CUSTOMER.DISPUTE.UPDATED", "CUSTOMER.DISPUTE.RESOLVED":
		return e.updated
	}
	if kind == KindSubscription {
		return e.statusAt
	}
	return max(e.updated, e.resource.created)
}
