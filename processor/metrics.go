package processor

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"pledger/ledger"
)

type metrics struct {
	events   *prometheus.CounterVec
	lateness *prometheus.HistogramVec
	faults   *prometheus.CounterVec
	commits  prometheus.Histogram
	restarts prometheus.Counter
}

// The values of the label of faults.
const (
	faultRecord     = "foreign_record"
	faultRow        = "damaged_row"
	faultDerivation = "derivation"
	faultWriter     = "second_writer"
)

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	m := &metrics{
		events: with.NewCounterVec(prometheus.CounterOpts{
			Name: "pledger_deliveries_processed_total",
			Help: "Deliveries that the processor read: an event's first, a duplicate, or a replay after a crash or reset.",
		}, []string{"provider", "arrival"}),
		lateness: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "pledger_webhook_lateness_seconds", Help: "Time from an event to its first webhook.",
			Buckets: []float64{5, 60, 600, 3600, 6 * 3600, 86400, 3 * 86400},
		}, []string{"provider"}),
		faults: with.NewCounterVec(prometheus.CounterOpts{
			Name: "pledger_processor_faults_total", Help: "Faults that the processor logged and went past. Each calls for `pledger verify`.",
		}, []string{"kind"}),
		commits: with.NewHistogram(prometheus.HistogramOpts{
			Name: "pledger_processor_commit_seconds", Help: "Time to derive, write and commit one batch.",
		}),
		restarts: with.NewCounter(prometheus.CounterOpts{
			Name: "pledger_processor_restarts_total", Help: "Times that the processor dropped its batch and started again.",
		}),
	}
	for _, kind := range []string{faultRecord, faultRow, faultDerivation, faultWriter} {
		m.faults.WithLabelValues(kind)
	}
	return m
}

var arrivalNames = [...]string{ledger.First: "first", ledger.Duplicate: "duplicate", ledger.Replay: "replay"}

// arrived counts a delivery that a row has just received.
func (m *metrics) arrived(row *ledger.Row, arrival ledger.Arrival) {
	m.events.WithLabelValues(row.Provider, arrivalNames[arrival]).Inc()
	if arrival != ledger.First || len(row.Entries) == 0 {
		return
	}
	if e := row.Entries[len(row.Entries)-1]; e.Source == ledger.Webhook && e.At != 0 {
		m.lateness.WithLabelValues(row.Provider).Observe(float64(max(e.ReceivedAt-e.At, 0)) / 1000)
	}
}

func (p *Processor) fault(kind string, err error, details ...any) {
	p.metrics.faults.WithLabelValues(kind).Inc()
	p.cluster.Log.Error("the processor went past a fault; run `pledger verify`", append([]any{"kind", kind, "error", err}, details...)...)
}
