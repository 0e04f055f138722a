package reconcile

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"pledger/topics"
)

// metrics count the work of this process.
type metrics struct {
	runs, found, appended *prometheus.CounterVec
	compared              *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer, accounts []Account) *metrics {
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "pledger_reconcile_" + name, Help: help}, append([]string{"provider"}, labels...))
	}
	m := &metrics{
		runs:     counter("runs_total", "Reconciliations, by outcome. Dry runs are left out.", "outcome"),
		found:    counter("corrected_total", "Differences that reconciliation corrected."),
		appended: counter("appended_total", "Events that reconciliation appended."),
		compared: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "pledger_reconcile_progress_objects", Help: "Events and objects that the run under way has read, or 0.",
		}, []string{"provider"}),
	}
	for _, account := range accounts {
		with.NewCounterFunc(prometheus.CounterOpts{
			Name: "pledger_reconcile_api_calls_total", Help: "Requests to the provider's API.", ConstLabels: prometheus.Labels{"provider": account.Name()},
		}, func() float64 { return float64(account.Calls()) })
		// A series that starts at zero lets an alert see its first rise.
		for _, outcome := range []topics.Outcome{topics.Complete, topics.Partial, topics.Failed} {
			m.runs.WithLabelValues(account.Name(), string(outcome))
		}
		m.found.WithLabelValues(account.Name())
		m.appended.WithLabelValues(account.Name())
	}
	return m
}

func (m *metrics) advanced(r *topics.Report) {
	m.compared.WithLabelValues(r.Provider).Set(float64(r.Compared))
}

func (m *metrics) finished(r *topics.Report) {
	m.compared.WithLabelValues(r.Provider).Set(0)
	if !r.DryRun {
		m.runs.WithLabelValues(r.Provider, string(r.Outcome)).Inc()
		m.found.WithLabelValues(r.Provider).Add(float64(r.Found - r.Unresolved))
		m.appended.WithLabelValues(r.Provider).Add(float64(r.Appended))
	}
}

var (
	completeDesc = prometheus.NewDesc("pledger_reconcile_last_complete_timestamp_seconds",
		"When the provider's last complete reconciliation began.", []string{"provider"}, nil)
	unresolvedDesc = prometheus.NewDesc("pledger_reconcile_unresolved_differences",
		"Differences that the provider's last reconciliation left.", []string{"provider"}, nil)
)

// Describe implements prometheus.Collector.
func (d *Desk) Describe(descs chan<- *prometheus.Desc) {
	descs <- completeDesc
	descs <- unresolvedDesc
}

// Collect implements prometheus.Collector. These two come from the reports, so
// every process has them, also after a restart.
func (d *Desk) Collect(metrics chan<- prometheus.Metric) {
	for provider, at := range d.Completed() {
		metrics <- prometheus.MustNewConstMetric(completeDesc, prometheus.GaugeValue, float64(at)/1000, provider)
	}
	var newest map[string]*record
	d.look(func() { newest = d.newest(false) })
	for provider, r := range newest {
		metrics <- prometheus.MustNewConstMetric(unresolvedDesc, prometheus.GaugeValue, float64(r.Unresolved), provider)
	}
}
