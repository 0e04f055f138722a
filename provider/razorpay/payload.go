package razorpay

import (
	"cmp"

	"pledger/ledger"
	"pledger/provider/internal/scan"
)

// event holds the fields that pledger reads.
type event struct {
	id, kind string
	created  ledger.Time
	millis   int64

	subscription, plan, invoice, payment, refund, dispute *entity
}

// entity has the fields of every kind of object.
type entity struct {
	id, status, currency string
	created              ledger.Time
	amount               scan.Int
	donor                ledger.Donor

	subscriptionID, planID, invoiceID, paymentID string

	// Subscriptions and plans.
	notes                                  []byte
	quantity, paidCount, attempts, every   int
	period                                 string
	startAt, currentEnd, chargeAt, endedAt ledger.Time

	// Invoices.
	paid                           scan.Int
	billingStart, issuedAt, paidAt ledger.Time

	// Payments and disputes.
	uncaptured                  bool
	refunded, fee, deducted     scan.Int
	baseCurrency, reason, phase string
	errorCode                   string
}

func parse(body []byte, e *event) error {
	s, err := scan.Body(body)
	if err != nil {
		return err
	}
	var misplaced ledger.Time
	for key := range s.Fields() {
		switch key {
		case "id":
			e.id = s.ID()
		case "event":
			e.kind = s.ID()
		case "created_at":
			e.created = s.Unix()
		case "created_ms":
			e.millis = s.Int().N
		case "payload":
			for key := range s.Fields() {
				switch key {
				case "created_at":
					misplaced = s.Unix()
				case "subscription":
					e.subscription = readEntity(s)
				case "plan":
					e.plan = readEntity(s)
				case "invoice":
					e.invoice = readEntity(s)
				case "payment":
					e.payment = readEntity(s)
				case "refund":
					e.refund = readEntity(s)
				case "dispute":
					e.dispute = readEntity(s)
				}
			}
		}
	}
	e.created = cmp.Or(e.created, misplaced)
	return s.End()
}

// readEntity returns nil for an object without an ID.
func readEntity(s *scan.Scanner) *entity {
	o := new(entity)
	s.Within("entity", func() { o.read(s) })
	if o.id == "" {
		return nil
	}
	return o
}

func (o *entity) read(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "id":
			o.id = s.ID()
		case "status":
			o.status = s.String()
		case "currency":
			o.currency = s.Currency()
		case "created_at":
			o.created = s.Unix()
		case "amount":
			o.amount = s.Int()
		case "customer_id":
			o.donor.ID = ledger.Text(s.ID())
		case "email":
			o.readEmail(s)
		case "customer_details":
			o.readCustomer(s)
		case "subscription_id":
			o.subscriptionID = s.ID()
		case "plan_id":
			o.planID = s.ID()
		case "invoice_id":
			o.invoiceID = s.ID()
		case "payment_id":
			o.paymentID = s.ID()

		case "notes":
			o.notes = s.Raw()
		case "quantity":
			o.quantity = s.Count()
		case "paid_count":
			o.paidCount = s.Count()
		case "auth_attempts":
			o.attempts = s.Count()
		case "start_at":
			o.startAt = s.Unix()
		case "current_end":
			o.currentEnd = s.Unix()
		case "charge_at":
			o.chargeAt = s.Unix()
		case "ended_at":
			o.endedAt = s.Unix()
		case "period":
			o.period = s.String()
		case "interval":
			o.every = s.Count()
		case "item":
			o.readItem(s)

		case "amount_paid":
			o.paid = s.Int()
		case "billing_start":
			o.billingStart = s.Unix()
		case "issued_at":
			o.issuedAt = s.Unix()
		case "paid_at":
			o.paidAt = s.Unix()

		case "captured":
			word := s.Scalar()
			o.uncaptured = word == "false" || word == "0"
		case "amount_refunded":
			o.refunded = s.Int()
		case "fee":
			o.fee = s.Int()
		case "base_currency":
			o.baseCurrency = s.Currency()
		case "error_reason", "reason_code":
			o.reason = s.Text()
		case "error_code":
			o.errorCode = s.Text()
		case "amount_deducted":
			o.deducted = s.Int()
		case "phase":
			o.phase = s.String()
		}
	}
}

// noEmail is what Razorpay puts in a payment when checkout asked for none.
const noEmail = "void@razorpay.com"

func (o *entity) readEmail(s *scan.Scanner) {
	if email := s.Text(); email != "" && email != noEmail {
		o.donor.Email = ledger.Text(email)
	}
}

func (o *entity) readCustomer(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "email", "customer_email":
			o.readEmail(s)
		case "name", "customer_name":
			o.donor.Name = cmp.Or(ledger.Text(s.Text()), o.donor.Name)
		}
	}
}

func (o *entity) readItem(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "amount":
			o.amount = s.Int()
		case "currency":
			o.currency = s.Currency()
		}
	}
}
