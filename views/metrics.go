package views

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pledger/views/index"
)

func metric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("pledger_"+name, help, labels, nil)
}

var (
	readyMetric   = metric("view_ready", "1 once the view has loaded.")
	lagMetric     = metric("lag_records", "Records that a stage has yet to read: events, loop or view. Absent while the broker is away.", "stage")
	giftsMetric   = metric("subscriptions", "Subscriptions by status.", "mode", "status")
	overdueMetric = metric("overdue_subscriptions", "Subscriptions with a payment that was expected and has not been heard of.", "mode")
	eventsMetric  = metric("ledger_events", "Distinct events in the ledger.", "mode")
	repeatsMetric = metric("ledger_duplicates", "Deliveries in the ledger after an event's first.", "mode")
	lateMetric    = metric("late_events", "Webhooks that arrived after a later event of their subscription.", "mode")
	unlinkMetric  = metric("unlinked_events", "Payment events whose subscription is not known.", "mode")
	unreadMetric  = metric("unreadable_events", "Events that could not be interpreted.", "mode")
	webhookMetric = metric("last_webhook_timestamp_seconds", "When a provider's newest event first arrived, or 0 if none has.", "provider")
)

// Describe implements prometheus.Collector.
func (s *Service) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		readyMetric, lagMetric, giftsMetric, overdueMetric, eventsMetric, repeatsMetric, lateMetric, unlinkMetric, unreadMetric, webhookMetric,
	} {
		out <- d
	}
}

// Collect implements prometheus.Collector. A loading view leaves its counts
// out, since a partial count would look like a loss.
func (s *Service) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
	}
	if lag := s.Lag(); lag != nil {
		gauge(lagMetric, lag.Events, "events")
		gauge(lagMetric, lag.Loop, "loop")
		gauge(lagMetric, lag.View, "view")
	}
	counts, err := s.Index.RecentCounts(time.Now())
	if err != nil {
		gauge(readyMetric, 0)
		return
	}
	gauge(readyMetric, 1)
	for mode, count := range map[string]index.Count{"live": counts.Live, "test": counts.Test} {
		for status, n := range count.ByStatus {
			gauge(giftsMetric, int64(n), mode, string(status))
		}
		for d, n := range map[*prometheus.Desc]int{
			overdueMetric: count.Overdue, eventsMetric: count.Events, repeatsMetric: count.Duplicates,
			lateMetric: count.Late, unlinkMetric: count.Unlinked, unreadMetric: count.Unreadable,
		} {
			gauge(d, int64(n), mode)
		}
	}
	for name, provider := range s.ProviderStatuses(counts) {
		// A foreign record's key can be any bytes, which a label cannot.
		if s.knows(name) {
			gauge(webhookMetric, int64(provider.LastWebhookAt)/1000, name)
		}
	}
}
