// Package stripe verifies and reads Stripe's events, in the shapes before and
// after API version 2025-03-31. It tells them by their fields, so one gift can
// have both.
package stripe

import (
	"cmp"
	"net/http"
	"strings"

	"pledger/ledger"
	"pledger/provider"
	"pledger/provider/internal/scan"
)

// Name is the provider's name in keys and routes.
const Name = "stripe"

// Reader implements provider.Reader.
type Reader struct{}

// Name implements provider.Reader.
func (Reader) Name() string { return Name }

// families pairs the prefixes of the types that pledger uses with their objects.
var families = [...][2]string{
	{"invoice.", "invoice"},
	{"customer.subscription.", "subscription"},
	{"charge.dispute.", "dispute"},
	{"charge.refund.", "refund"},
	{"charge.", "charge"},
	{"invoice_payment.", "invoice_payment"},
	{"payment_intent.", "payment_intent"},
	{"refund.", "refund"},
	{"checkout.session.", "checkout.session"},
	{ledger.ObservationType, "observation"},
}

// subject returns the kind of the event's object, or "" if pledger does not
// use the event.
func (e *event) subject() string {
	for _, family := range families {
		if strings.HasPrefix(e.kind, family[0]) && !e.thin {
			kind := cmp.Or(e.object.kind, family[1])
			if e.subscription == "" && (kind == "checkout.session" || e.kind == "invoice.upcoming") {
				return ""
			}
			return kind
		}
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
	switch o := &e.object; e.subject() {
	case "subscription":
		object = o.id
	case "invoice", "checkout.session":
		object = cmp.Or(o.subscription, o.id)
	case "invoice_payment", "charge":
		object = cmp.Or(o.invoice, o.intent, o.id)
	case "payment_intent":
		object = cmp.Or(o.invoice, o.id)
	case "refund", "dispute":
		object = cmp.Or(o.intent, o.charge, o.id)
	case "balance_transaction":
		object = o.source
	}
	read := func(stored provider.Event) (ledger.Facts, error) { return e.facts(stored, nil) }
	return provider.Identity{EventID: e.id, Object: cmp.Or(object, e.id), Read: read}, nil
}

// Read implements provider.Reader.
func (Reader) Read(stored provider.Event) (ledger.Facts, error) {
	var e event
	err := parse(stored.Body, &e)
	return e.facts(stored, err)
}

// facts returns what the event says, as far as it could be parsed before err.
func (e *event) facts(stored provider.Event, err error) (ledger.Facts, error) {
	f := ledger.Facts{Type: e.kind, At: e.created, Live: e.live || !e.hasMode && stored.Live, Observed: e.kind == ledger.ObservationType}
	kind := e.subject()
	switch {
	case err != nil:
		return f, err
	case kind == "":
		f.Ignored = true
		return f, nil
	case f.At == 0:
		return f, scan.Missing("created")
	case e.object.id == "" && e.kind != "invoice.upcoming":
		return f, scan.Missing("data.object.id")
	}
	f.Donor = e.donor
	switch kind {
	case "subscription":
		err = e.readSubscription(&f)
	case "invoice":
		err = e.readInvoice(&f)
	case "invoice_payment":
		err = e.readInvoicePayment(&f)
	case "payment_intent":
		e.readIntent(&f)
	case "charge":
		err = e.readCharge(&f)
	case "refund", "dispute":
		err = e.readReturn(&f, kind)
	case "balance_transaction":
		err = e.readBalanceTransaction(&f)
	case "checkout.session":
		f.Subscription, f.Bill = e.subscription, named(e.invoice)
	default:
		err = scan.Unknown("data.object.object", kind)
	}
	if f.Observed {
		f.Seq = e.millis
	}
	return f, err
}

func named(invoice string) *ledger.Bill {
	if invoice == "" {
		return nil
	}
	return &ledger.Bill{ID: invoice}
}

// minor converts an amount from Stripe's unit to that of ISO 4217.
func minor(amount scan.Int, currency string) (int64, bool) {
	n, ok := amount.Amount()
	switch {
	case !ok || currency == "":
		return 0, false
	case currency == "ISK" || currency == "UGX":
		n = (n + 50) / 100
	case currency == "MGA":
		n *= 100
	}
	return n, n <= ledger.MaxAmount
}

// money converts an amount of the object that must be there.
func (o *object) money(amount scan.Int, field string) (int64, error) {
	n, ok := minor(amount, o.currency)
	switch {
	case o.currency == "":
		return 0, scan.Missing("data.object.currency")
	case !ok:
		return 0, scan.Missing("data.object." + field)
	}
	return n, nil
}
