package paypal

import (
	"cmp"
	"path"
	"strings"

	"pledger/ledger"
	"pledger/provider/internal/scan"
)

// event holds the fields that pledger reads.
type event struct {
	id, kind string
	created  ledger.Time // to the millisecond
	// These come with an observation.
	observed Kind
	catalog  plan
	resource
}

// resource has the fields of every kind of object. PayPal's APIs spell one
// thing in several ways, which all land in one field here.
type resource struct {
	id, status       string
	created, updated ledger.Time
	amount, fee      money
	donor            ledger.Donor
	custom, reason   string

	subscription, sale string

	// Subscriptions.
	planID                         string
	plan                           plan
	quantity, regular              int
	failures                       scan.Int
	statusAt, startAt, nextBilling ledger.Time
	paidAt, failedAt, retryAt      ledger.Time
	failureReason                  string

	// Refunds and disputes.
	linked                    string // the sale among its links
	refunded                  money
	disputeID, stage, outcome string

	// Rows of the transaction report.
	code, reference string
}

// money is an amount as it was written.
type money struct{ value, currency string }

type plan struct {
	id, currency string
	cycles       []billingCycle
}

type billingCycle struct {
	tenure, unit    string
	sequence, count int
	price           money
}

func parse(body []byte, e *event) error {
	s, err := scan.Body(body)
	if err != nil {
		return err
	}
	var subscription string
	for key := range s.Fields() {
		switch key {
		case "id":
			e.id = s.ID()
		case "event_type":
			e.kind = s.ID()
		case "create_time":
			e.created = scan.ParseTime(s.String())
		case "resource_type":
			e.observed = Kind(s.String())
		case "subscription_id":
			subscription = s.ID()
		case "plan":
			e.catalog.read(s)
		case "resource":
			e.read(s)
		}
	}
	if e.kind == ledger.ObservationType {
		e.subscription = cmp.Or(subscription, e.subscription)
	}
	return s.End()
}

func (r *resource) read(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "id", "transaction_id":
			r.id = s.ID()
		case "status", "state", "transaction_status":
			r.status = cmp.Or(s.String(), r.status)
		case "create_time", "time", "transaction_initiation_date":
			r.created = s.Time()
		case "dispute_creation_date":
			r.created = ledger.Unix(s.Int().N / 1000)
		case "update_time":
			r.updated = s.Time()
		case "amount", "dispute_amount", "transaction_amount":
			r.amount.read(s)
		case "transaction_fee", "fee_amount":
			r.fee.read(s)
		case "amount_with_breakdown", "seller_receivable_breakdown", "seller_payable_breakdown":
			r.readBreakdown(s)
		case "custom_id", "custom", "custom_field":
			r.custom = cmp.Or(s.Text(), r.custom)
		case "status_change_note", "reason_code", "reason":
			r.reason = s.Text()
		case "subscriber", "payer", "payer_info", "payer_name":
			r.readDonor(s)
		case "payer_email":
			r.donor.Email = ledger.Text(s.Text())

		case "billing_agreement_id":
			r.subscription = s.ID()
		case "sale_id", "capture_id", "seller_payment_id":
			r.sale = cmp.Or(s.ID(), r.sale)
		case "links":
			r.readLinks(s)

		case "plan_id":
			r.planID = s.ID()
		case "plan":
			r.plan.read(s)
		case "quantity":
			r.quantity = s.Count()
		case "status_update_time":
			r.statusAt = s.Time()
		case "start_time", "start_date":
			r.startAt = s.Time()
		case "billing_info", "agreement_details":
			r.readBilling(s)

		case "total_refunded_amount":
			r.refunded.read(s)
		case "dispute_id":
			r.disputeID = s.ID()
		case "dispute_life_cycle_stage":
			r.stage = s.String()
		case "dispute_outcome":
			r.readOutcome(s)
		case "disputed_transactions":
			for range s.Items() {
				s.Within("seller_transaction_id", func() {
					if id := s.ID(); id != "" && (r.sale == "" || id < r.sale) {
						r.sale = id
					}
				})
			}

		case "transaction_info":
			r.read(s)
		case "transaction_event_code":
			r.code = s.String()
		case "paypal_reference_id":
			r.reference = s.ID()
		}
	}
}

func (m *money) read(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "value", "total":
			m.value = s.Scalar()
		case "currency", "currency_code":
			m.currency = s.Currency()
		}
	}
}

// minor returns the amount without its sign, which PayPal does not use consistently.
func (m money) minor() (int64, bool) {
	n, ok := ledger.ParseDecimal(m.value, m.currency)
	return max(n, -n), ok && m.currency != ""
}

func (r *resource) readBreakdown(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "gross_amount":
			if r.amount.value == "" {
				r.amount.read(s)
			}
		case "fee_amount", "paypal_fee":
			r.fee.read(s)
		case "total_refunded_amount":
			r.refunded.read(s)
		}
	}
}

func (r *resource) readDonor(s *scan.Scanner) {
	var given, surname string
	for key := range s.Fields() {
		switch key {
		case "payer_id", "account_id":
			r.donor.ID = ledger.Text(s.ID())
		case "email_address", "email":
			r.donor.Email = ledger.Text(s.Text())
		case "given_name", "first_name":
			given = s.Text()
		case "surname", "last_name":
			surname = s.Text()
		case "name", "payer_name", "payer_info":
			r.readDonor(s)
		}
	}
	if given != "" || surname != "" {
		r.donor.Name = ledger.Text(strings.TrimSpace(given + " " + surname))
	}
}

// readLinks finds the sale that a refund belongs to. Nothing is fetched.
func (r *resource) readLinks(s *scan.Scanner) {
	for range s.Items() {
		var rel, href string
		for key := range s.Fields() {
			switch key {
			case "rel":
				rel = s.String()
			case "href":
				href, _, _ = strings.Cut(s.String(), "?")
			}
		}
		if rel == "sale" || rel == "capture" || rel == "up" && strings.Contains(href, "/captures/") {
			_, id := path.Split(strings.TrimRight(href, "/"))
			r.linked = scan.CleanID(id)
		}
	}
}

func (r *resource) readBilling(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "failed_payments_count", "failed_payment_count":
			r.failures = s.Int()
		case "next_billing_time", "next_billing_date":
			r.nextBilling = s.Time()
		case "last_payment_date":
			r.paidAt = s.Time()
		case "last_payment":
			s.Within("time", func() { r.paidAt = s.Time() })
		case "last_failed_payment":
			r.readFailure(s)
		case "cycle_executions":
			for range s.Items() {
				if c := readCycle(s); c.regular() {
					r.regular = c.sequence
				}
			}
		}
	}
}

func (r *resource) readFailure(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "time":
			r.failedAt = s.Time()
		case "reason_code":
			r.failureReason = s.Text()
		case "next_payment_retry_time", "next_payment_retry_date":
			r.retryAt = s.Time()
		}
	}
}

func (r *resource) readOutcome(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "outcome_code":
			r.outcome = s.Text()
		case "amount_refunded":
			r.refunded.read(s)
		}
	}
}

// maxCycles bounds the memory that a plan takes. PayPal allows 12.
const maxCycles = 100

func (p *plan) read(s *scan.Scanner) {
	for key := range s.Fields() {
		switch key {
		case "id":
			p.id = s.ID()
		case "curr_code", "currency_code":
			p.currency = s.Currency()
		case "billing_cycles", "payment_definitions":
			for range s.Items() {
				if len(p.cycles) < maxCycles {
					p.cycles = append(p.cycles, readCycle(s))
				}
			}
		}
	}
}

func readCycle(s *scan.Scanner) (c billingCycle) {
	for key := range s.Fields() {
		switch key {
		case "tenure_type", "type":
			c.tenure = s.String()
		case "sequence":
			c.sequence = s.Count()
		case "amount":
			c.price.read(s)
		case "pricing_scheme":
			s.Within("fixed_price", func() { c.price.read(s) })
		case "frequency_interval":
			c.count = s.Count()
		case "frequency":
			c.readFrequency(s)
		}
	}
	return c
}

func (c *billingCycle) readFrequency(s *scan.Scanner) {
	if s.IsString() {
		c.unit = s.Text()
		return
	}
	for key := range s.Fields() {
		switch key {
		case "interval_unit":
			c.unit = s.Text()
		case "interval_count":
			c.count = s.Count()
		}
	}
}

func (c *billingCycle) regular() bool { return strings.EqualFold(c.tenure, "REGULAR") }
