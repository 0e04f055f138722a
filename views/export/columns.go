package export

import (
	"strings"
	"time"

	"pledger/ledger"
)

// subscription is a subscription with its totals in one currency.
type subscription struct {
	*ledger.Subscription
	paidIn string
	total  ledger.Total
}

var subscriptionColumns = []column[*subscription]{
	{"provider", func(l *line, s *subscription) { l.text(s.Provider) }},
	{"id", func(l *line, s *subscription) { l.text(s.ID) }},
	{"live", func(l *line, s *subscription) { l.flag(s.Live) }},
	{"status", func(l *line, s *subscription) { l.text(string(s.Status)) }},
	{"provider_status", func(l *line, s *subscription) { l.text(string(s.ProviderStatus)) }},
	{"status_reason", func(l *line, s *subscription) { l.text(string(s.StatusReason)) }},
	{"status_since", func(l *line, s *subscription) { l.time(s.StatusSince) }},
	{"status_event", func(l *line, s *subscription) { l.text(s.StatusEvent) }},
	{"failure_count", func(l *line, s *subscription) { l.number(s.FailureCount) }},
	{"next_retry_at", func(l *line, s *subscription) { l.time(s.NextRetryAt) }},
	{"donor_id", func(l *line, s *subscription) { l.text(string(s.Donor.ID)) }},
	{"donor_email", func(l *line, s *subscription) { l.text(string(s.Donor.Email)) }},
	{"donor_name", func(l *line, s *subscription) { l.text(string(s.Donor.Name)) }},
	{"plan", func(l *line, s *subscription) { l.text(string(s.Plan)) }},
	{"amount", func(l *line, s *subscription) { l.moneyIfKnown(s.Amount, s.Currency) }},
	{"currency", func(l *line, s *subscription) { l.text(string(s.Currency)) }},
	{"interval", func(l *line, s *subscription) { l.text(string(s.Interval)) }},
	{"interval_count", func(l *line, s *subscription) {
		if s.IntervalCount != nil {
			l.number(*s.IntervalCount)
		}
	}},
	{"started_at", func(l *line, s *subscription) { l.time(s.StartedAt) }},
	{"last_paid_at", func(l *line, s *subscription) { l.time(s.LastPaidAt) }},
	{"current_period_end", func(l *line, s *subscription) { l.time(s.CurrentPeriodEnd) }},
	{"next_payment_at", func(l *line, s *subscription) { l.time(s.NextPaymentAt) }},
	{"cancel_at", func(l *line, s *subscription) { l.time(s.CancelAt) }},
	{"ended_at", func(l *line, s *subscription) { l.time(s.EndedAt) }},
	{"totals_currency", func(l *line, s *subscription) { l.text(s.paidIn) }},
	{"count", func(l *line, s *subscription) { l.number(s.total.Count) }},
	{"gross", func(l *line, s *subscription) { l.money(s.total.Gross, s.paidIn) }},
	{"refunded", func(l *line, s *subscription) { l.money(s.total.Refunded, s.paidIn) }},
	{"disputed", func(l *line, s *subscription) { l.money(s.total.Disputed, s.paidIn) }},
	{"retained", func(l *line, s *subscription) { l.money(s.total.Retained, s.paidIn) }},
	{"metadata", func(l *line, s *subscription) { l.text(string(s.Metadata)) }},
	{"derivation", func(l *line, s *subscription) { l.number(s.Derivation) }},
	{"version", func(l *line, s *subscription) { l.number(s.Version) }},
}

var contributionColumns = []column[*ledger.Contribution]{
	{"provider", func(l *line, c *ledger.Contribution) { l.text(c.Provider) }},
	{"id", func(l *line, c *ledger.Contribution) { l.text(c.ID) }},
	{"subscription_id", func(l *line, c *ledger.Contribution) { l.text(c.SubscriptionID) }},
	{"live", func(l *line, c *ledger.Contribution) { l.flag(c.Live) }},
	{"donor_id", func(l *line, c *ledger.Contribution) { l.text(string(c.Donor.ID)) }},
	{"donor_email", func(l *line, c *ledger.Contribution) { l.text(string(c.Donor.Email)) }},
	{"donor_name", func(l *line, c *ledger.Contribution) { l.text(string(c.Donor.Name)) }},
	{"status", func(l *line, c *ledger.Contribution) { l.text(string(c.Status)) }},
	{"amount", func(l *line, c *ledger.Contribution) { l.money(c.Amount, c.Currency) }},
	{"currency", func(l *line, c *ledger.Contribution) { l.text(c.Currency) }},
	{"due_at", func(l *line, c *ledger.Contribution) { l.time(c.DueAt) }},
	{"paid_at", func(l *line, c *ledger.Contribution) { l.time(c.PaidAt) }},
	{"refunded", func(l *line, c *ledger.Contribution) { l.money(c.Refunded, c.Currency) }},
	{"disputed", func(l *line, c *ledger.Contribution) { l.money(c.Disputed, c.Currency) }},
	{"retained", func(l *line, c *ledger.Contribution) { l.money(c.Retained, c.Currency) }},
	{"fee", func(l *line, c *ledger.Contribution) { l.moneyIfKnown(c.Fee, c.FeeCurrency) }},
	{"fee_currency", func(l *line, c *ledger.Contribution) { l.text(string(c.FeeCurrency)) }},
	{"payments", func(l *line, c *ledger.Contribution) { l.ids(c.Payments) }},
	{"refunds", func(l *line, c *ledger.Contribution) { l.ids(c.Refunds) }},
	{"disputes", func(l *line, c *ledger.Contribution) { l.ids(c.Disputes) }},
	{"events", func(l *line, c *ledger.Contribution) { l.text(strings.Join(c.Events, " ")) }},
	{"derivation", func(l *line, c *ledger.Contribution) { l.number(c.Derivation) }},
	{"version", func(l *line, c *ledger.Contribution) { l.number(c.Version) }},
}

// movement is a movement with its contribution, and its time in the export's zone.
type movement struct {
	ledger.Movement
	of    *ledger.Contribution
	local time.Time
}

var movementColumns = []column[*movement]{
	{"date", func(l *line, m *movement) { *l = m.local.AppendFormat(*l, time.DateOnly) }},
	{"occurred_at", func(l *line, m *movement) { *l = m.local.AppendFormat(*l, time.RFC3339) }},
	{"type", func(l *line, m *movement) { l.text(string(m.Kind)) }},
	{"amount", func(l *line, m *movement) { l.money(m.Amount, m.Currency) }},
	{"currency", func(l *line, m *movement) { l.text(m.Currency) }},
	{"provider", func(l *line, m *movement) { l.text(m.of.Provider) }},
	{"id", func(l *line, m *movement) { l.text(m.ID) }},
	{"contribution_id", func(l *line, m *movement) { l.text(m.of.ID) }},
	{"subscription_id", func(l *line, m *movement) { l.text(m.of.SubscriptionID) }},
	{"live", func(l *line, m *movement) { l.flag(m.of.Live) }},
	{"donor_id", func(l *line, m *movement) { l.text(string(m.of.Donor.ID)) }},
	{"donor_email", func(l *line, m *movement) { l.text(string(m.of.Donor.Email)) }},
	{"donor_name", func(l *line, m *movement) { l.text(string(m.of.Donor.Name)) }},
	{"event", func(l *line, m *movement) { l.text(m.Entry.ID) }},
}
