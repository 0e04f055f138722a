package stripe

import (
	"pledger/ledger"
	"pledger/provider/internal/scan"
)

// event holds the fields that pledger reads, in both of Stripe's shapes.
type event struct {
	id, kind, request string
	created           ledger.Time
	millis            int64
	live, hasMode     bool
	thin              bool
	previous          []byte
	object
}

// object has the fields of every kind of object, since the key that tells the
// kind can come last. Reading a second JSON object into it changes only the
// keys that are there, which is how previous_attributes is applied.
type object struct {
	id, kind, status, currency string
	created                    ledger.Time
	donor                      ledger.Donor
	metadata                   []byte
	reason, failure            string

	subscription, invoice, intent, charge string

	// Subscriptions.
	items                        []item
	single                       item // the plan and quantity at the top level
	moreItems, paused, endsAtEnd bool
	startDate, periodEnd         ledger.Time
	cancelAt, canceledAt, endAt  ledger.Time

	// Invoices and their payments.
	due, paid                                 scan.Int
	attempts                                  int
	outOfBand                                 bool
	dueDate, finalizedAt, paidAt, nextAttempt ledger.Time
	giftMetadata                              []byte
	payments                                  []byte

	// Charges, intents, refunds, disputes and balance transactions.
	amount, refunded, fee scan.Int
	feeCurrency, source   string
	uncaptured            bool
	refunds               []byte
}

// item is one line of a subscription.
type item struct {
	price, plan price
	quantity    scan.Int
	periodEnd   ledger.Time
}

type price struct {
	id, currency, interval string
	decimal                string
	unit                   scan.Int
	count                  int
	metered, roundUp       bool
	divideBy               int64
}

func parse(body []byte, e *event) error {
	s, err := scan.Body(body)
	if err != nil {
		return err
	}
	for key := range s.Fields() {
		switch key {
		case "id":
			e.id = s.ID()
		case "object":
			e.thin = s.String() == "v2.core.event"
		case "type":
			e.kind = s.ID()
		case "created":
			e.created = s.Unix()
		case "created_ms":
			e.millis = s.Int().N
		case "livemode":
			word := s.Scalar()
			e.live, e.hasMode = word == "true", word == "true" || word == "false"
		case "request":
			e.request = reference(s)
		case "data":
			for key := range s.Fields() {
				switch key {
				case "object":
					e.read(s)
				case "previous_attributes":
					e.previous = s.Raw()
				}
			}
		}
	}
	return s.End()
}

// reference reads an ID that the API may have expanded into an object.
func reference(s *scan.Scanner) (id string) {
	if !s.IsObject() {
		return s.ID()
	}
	s.Within("id", func() { id = s.ID() })
	return id
}

func (o *object) read(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "id":
			o.id = s.ID()
		case "object":
			o.kind = s.String()
		case "status":
			o.status = s.String()
		case "currency":
			o.currency = s.Currency()
		case "created":
			o.created = s.Unix()
		case "metadata":
			o.metadata = s.Raw()
		case "customer", "customer_details":
			o.readCustomer(s)
		case "customer_email":
			keep(&o.donor.Email, ledger.Text(s.Text()))
		case "customer_name":
			keep(&o.donor.Name, ledger.Text(s.Text()))
		case "reason":
			o.reason = s.Text()
		case "failure_code", "failure_reason":
			keep(&o.failure, s.Text())
		case "last_payment_error":
			s.Within("code", func() { o.failure = s.Text() })

		case "subscription":
			keep(&o.subscription, reference(s))
		case "invoice":
			o.invoice = reference(s)
		case "payment_intent":
			o.intent = reference(s)
		case "charge", "latest_charge":
			keep(&o.charge, reference(s))
		case "parent":
			o.readParent(s)
		case "subscription_details":
			s.Within("metadata", func() { o.giftMetadata = s.Raw() })
		case "payment":
			o.readPayment(s)

		case "items":
			o.readItems(s)
		case "plan":
			o.single.plan.read(s)
		case "quantity":
			o.single.quantity = s.Int()
		case "pause_collection":
			o.paused = s.IsObject()
		case "cancel_at_period_end":
			o.endsAtEnd = s.Bool()
		case "start_date":
			o.startDate = s.Unix()
		case "current_period_end":
			o.periodEnd = s.Unix()
		case "cancel_at":
			o.cancelAt = s.Unix()
		case "canceled_at":
			o.canceledAt = s.Unix()
		case "ended_at":
			o.endAt = s.Unix()
		case "cancellation_details":
			s.Within("reason", func() { o.reason = s.Text() })

		case "amount_due":
			o.due = s.Int()
		case "amount_paid":
			o.paid = s.Int()
		case "attempt_count":
			o.attempts = s.Count()
		case "paid_out_of_band":
			o.outOfBand = s.Bool()
		case "due_date":
			o.dueDate = s.Unix()
		case "next_payment_attempt":
			o.nextAttempt = s.Unix()
		case "status_transitions":
			o.readTransitions(s)
		case "payments":
			o.payments = s.Raw()

		case "amount":
			o.amount = s.Int()
		case "amount_refunded":
			o.refunded = s.Int()
		case "captured":
			o.uncaptured = s.Scalar() == "false"
		case "refunds":
			o.refunds = s.Raw()
		case "balance_transaction":
			o.readFee(s)
		case "fee":
			o.fee = s.Int()
		case "source":
			o.source = reference(s)
		}
	}
}

// keep sets a field that several keys can fill, unless the value is empty.
func keep[T ~string](field *T, value T) {
	if value != "" {
		*field = value
	}
}

func (o *object) readCustomer(s *scan.Scanner) {
	if !s.IsObject() {
		keep(&o.donor.ID, ledger.Text(s.ID()))
		return
	}
	for key := range s.Fields() {
		switch key {
		case "id":
			keep(&o.donor.ID, ledger.Text(s.ID()))
		case "email":
			keep(&o.donor.Email, ledger.Text(s.Text()))
		case "name":
			keep(&o.donor.Name, ledger.Text(s.Text()))
		}
	}
}

func (o *object) readParent(s *scan.Scanner) {
	var kind, subscription string
	for key := range s.Fields() {
		switch key {
		case "type":
			kind = s.String()
		case "subscription_details":
			for key := range s.Fields() {
				switch key {
				case "subscription":
					subscription = reference(s)
				case "metadata":
					o.giftMetadata = s.Raw()
				}
			}
		}
	}
	if kind == "" || kind == "subscription_details" {
		keep(&o.subscription, subscription)
	}
}

func (o *object) readPayment(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "payment_intent":
			o.intent = reference(s)
		case "charge":
			o.charge = reference(s)
		}
	}
}

func (o *object) readTransitions(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "finalized_at":
			o.finalizedAt = s.Unix()
		case "paid_at":
			o.paidAt = s.Unix()
		}
	}
}

func (o *object) readFee(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "fee":
			o.fee = s.Int()
		case "currency":
			o.feeCurrency = s.Currency()
		}
	}
}

func (o *object) readItems(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "has_more":
			o.moreItems = s.Bool()
		case "data":
			o.items = nil
			for range s.Items() {
				if len(o.items) < maxListed {
					o.items = append(o.items, readItem(s))
				}
			}
		}
	}
}

// maxListed bounds the memory that a list takes. Stripe's hold 100 at most.
const maxListed = 1000

func readItem(s *scan.Scanner) (it item) {
	for key := range s.Fields() {
		switch key {
		case "price":
			it.price.read(s)
		case "plan":
			it.plan.read(s)
		case "quantity":
			it.quantity = s.Int()
		case "current_period_end":
			it.periodEnd = s.Unix()
		}
	}
	return it
}

// read takes a price or a plan, which is its older form.
func (p *price) read(s *scan.Scanner) {
	if !s.IsObject() {
		p.id = s.ID()
		return
	}
	for key := range s.Fields() {
		switch key {
		case "id":
			p.id = s.ID()
		case "currency":
			p.currency = s.Currency()
		case "unit_amount", "amount":
			p.unit = s.Int()
		case "unit_amount_decimal", "amount_decimal":
			p.decimal = s.String()
		case "interval":
			p.interval = s.ID()
		case "interval_count":
			p.count = s.Count()
		case "usage_type":
			p.metered = s.String() == "metered"
		case "divide_by":
			p.divideBy = s.Int().N
		case "round":
			p.roundUp = s.String() == "up"
		case "recurring", "transform_quantity", "transform_usage":
			if s.IsObject() {
				p.read(s)
			}
		}
	}
}

// each calls visit for the objects of one of Stripe's lists.
func each(list []byte, visit func(*object)) {
	if list == nil {
		return
	}
	s := scan.New(list)
	s.Within("data", func() {
		for i := range s.Items() {
			if i < maxListed {
				var o object
				o.read(s)
				visit(&o)
			}
		}
	})
}
