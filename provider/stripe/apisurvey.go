package stripe

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"pledger/ledger"
	"pledger/provider"
)

// WebhookEvents are the types that the webhook endpoint should have ticked.
var WebhookEvents = []string{
	"customer.subscription.created", "customer.subscription.updated", "customer.subscription.deleted",
	"customer.subscription.paused", "customer.subscription.resumed",
	"invoice.finalized", "invoice.updated", "invoice.paid", "invoice.payment_failed", "invoice.marked_uncollectible", "invoice.voided",
	"invoice_payment.paid", "charge.succeeded", "charge.refunded", "charge.refund.updated",
	"refund.created", "refund.updated", "refund.failed",
	"charge.dispute.created", "charge.dispute.updated", "charge.dispute.closed", "charge.dispute.funds_reinstated",
}

type seeFunc func(ctx context.Context, object gjson.Result, asked time.Time) error

// survey implements provider.Survey. Stripe's lists go by creation, so after
// the first run its events tell which older objects have changed.
type survey struct {
	api *API
	run provider.Run
	// denied holds the expansions that the key may not use.
	denied map[string]bool
	// noFees says that balance transactions cannot be read.
	noFees bool
	// unlinked says that an invoice came without its payments.
	unlinked bool
}

// Survey implements provider.API.
func (a *API) Survey(run provider.Run) provider.Survey {
	return &survey{api: a, run: run, denied: map[string]bool{}}
}

func (s *survey) Spare(calls int) int {
	if calls > quietCalls { // something happened, and each payment adds to the allowance
		return quietCalls
	}
	return quietCalls - calls - 1 // a lookup can take two
}

func (s *survey) Check(ctx context.Context, sample []string) error {
	if err := s.api.checkKey(); err != nil {
		return err
	}
	_, newest, err := s.page(ctx, collection{path: subscriptions.path, filter: subscriptions.filter}, "")
	if err != nil {
		return err
	}
	held := s.run.Subscriptions()
	for _, item := range newest {
		if _, found := slices.BinarySearch(held, item.Get("id").Str); found {
			return nil
		}
	}
	return provider.CheckAccount(sample, func(id string) error {
		_, err := s.one(ctx, collection{path: subscriptions.path}, id)
		return err
	})
}

func (s *survey) Stages() []provider.Stage {
	all := func(c collection, see seeFunc) func(context.Context, time.Time, string) error {
		return func(ctx context.Context, since time.Time, position string) error {
			return s.list(ctx, c, since, position, see, s.run.Mark)
		}
	}
	return []provider.Stage{
		{Name: "events", Read: all(events, s.seeEvent)},
		{Name: "subscriptions", Read: s.readSubscriptions},
		{Name: "invoices", Read: s.readInvoices},
		{Name: "charges", Read: all(charges, s.seeCharge)},
		{Name: "refunds", Read: all(refunds, s.see)},
		{Name: "disputes", Read: all(disputes, s.see)},
	}
}

// seeEvent takes the ticked types, and others that name their subscription.
// What remains is not missed, and the objects say all that it does.
func (s *survey) seeEvent(ctx context.Context, event gjson.Result, _ time.Time) error {
	kind := event.Get("type").Str
	expected := slices.Contains(WebhookEvents, kind)
	if !expected && !strings.HasPrefix(kind, "invoice.") && !strings.HasPrefix(kind, "customer.subscription.") {
		return nil
	}
	return s.run.Event(ctx, []byte(event.Raw), expected)
}

// readSubscriptions lists them all if that is about as cheap as reading back
// those that changed.
func (s *survey) readSubscriptions(ctx context.Context, since time.Time, position string) error {
	if len(s.run.Subscriptions()) <= pageSize*max(2, len(s.run.Changed())) {
		since = time.Time{}
	}
	return s.list(ctx, subscriptions, since, position, s.see, s.run.Mark)
}

// linksAt begins the positions in the list of invoice payments.
const linksAt = "links:"

// readInvoices goes on to the list of invoice payments if the invoices came
// without them, since nothing else ties a charge to its invoice.
func (s *survey) readInvoices(ctx context.Context, since time.Time, position string) error {
	after, linking := strings.CutPrefix(position, linksAt)
	if !linking {
		if err := s.list(ctx, invoices, since, position, s.seeInvoice, s.run.Mark); err != nil || !s.unlinked {
			return err
		}
		after = ""
	}
	return s.list(ctx, invoicePayments, since, after, s.see, func(ctx context.Context, after string) error {
		return s.run.Mark(ctx, linksAt+after)
	})
}

// bare reports whether an invoice says nothing of its payments, in either shape.
func bare(invoice gjson.Result) bool {
	return !invoice.Get("payments.data").IsArray() && !invoice.Get("payment_intent").Exists() && !invoice.Get("charge").Exists()
}

func (s *survey) seeInvoice(ctx context.Context, invoice gjson.Result, asked time.Time) error {
	if err := s.see(ctx, invoice, asked); err != nil {
		return err
	}
	if invoice.Get("payments.has_more").Bool() {
		return s.readPayments(ctx, invoice.Get("id").Str)
	}
	s.unlinked = s.unlinked || bare(invoice)
	return nil
}

func (s *survey) readPayments(ctx context.Context, invoice string) error {
	return s.list(ctx, invoicePayments.where("invoice", invoice), time.Time{}, "", s.see, nil)
}

// seeCharge reads the fee by itself if it was not expanded and a gift lacks it.
func (s *survey) seeCharge(ctx context.Context, charge gjson.Result, asked time.Time) error {
	if err := s.see(ctx, charge, asked); err != nil {
		return err
	}
	id, transaction := charge.Get("id").Str, charge.Get("balance_transaction").Str
	if transaction == "" || s.noFees {
		return nil
	}
	gift, err := s.run.Gift(id)
	if err != nil || gift == nil || !slices.ContainsFunc(gift.Contributions, func(c ledger.Contribution) bool {
		return c.Fee == nil && slices.ContainsFunc(c.Payments, func(p ledger.Transaction) bool { return string(p.ID) == id && p.Status == succeeded })
	}) {
		return err
	}
	reply, err := s.one(ctx, balanceTransactions, transaction)
	if s.noFees = errors.Is(err, provider.ErrNotFound) || provider.Lacking(err); s.noFees {
		s.run.Limit("fees", "Stripe does not show this key the balance transaction of "+id)
		return nil
	}
	if err != nil {
		return err
	}
	// The transaction goes inside its charge, as if it had been expanded.
	field := gjson.Get(charge.Raw, "balance_transaction")
	return s.see(ctx, gjson.Parse(charge.Raw[:field.Index]+reply.Raw+charge.Raw[field.Index+len(field.Raw):]), asked)
}

func (s *survey) see(ctx context.Context, object gjson.Result, asked time.Time) error {
	sighting := provider.Sighting{ID: object.Get("id").Str, Asked: asked}
	if object.Get("object").Str == "charge" {
		sighting.Alias = object.Get("payment_intent").Str
	}
	var err error
	if sighting.Body, err = Observe(provider.ObservationID(), asked, s.api.Live(), json.RawMessage(object.Raw)); err == nil {
		_, err = s.run.Observe(ctx, sighting)
	}
	return err
}

func (s *survey) Lookup(ctx context.Context, o provider.Object) error {
	c, see := subscriptions, s.see
	switch o.Kind {
	case provider.KindSubscription:
	case provider.KindContribution:
		c, see = invoices, func(ctx context.Context, invoice gjson.Result, asked time.Time) error {
			if err := s.seeInvoice(ctx, invoice, asked); err != nil || !bare(invoice) {
				return err
			}
			return s.readPayments(ctx, o.ID)
		}
	case provider.KindIntent:
		return s.list(ctx, charges.where("payment_intent", o.ID), time.Time{}, "", s.seeCharge, nil)
	case provider.KindPayment:
		c, see = charges, s.seeCharge
	case provider.KindRefund:
		c = refunds
	case provider.KindDispute:
		c = disputes
	default: // a signature proves an event, and its objects are read back
		return provider.ErrCannotTell
	}
	reply, err := s.one(ctx, c, o.ID)
	if err != nil {
		return err
	}
	return see(ctx, reply.Result, reply.Asked)
}
