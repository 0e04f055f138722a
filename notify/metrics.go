package notify

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	issued *prometheus.CounterVec
	posts  *prometheus.HistogramVec
	held   prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, j *journal) *metrics {
	with := promauto.With(registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pledger_notices_failed", Help: "Notices whose last POST failed, whether or not another is coming.",
	}, func() float64 { return float64(j.countFailed()) })
	return &metrics{
		issued: with.NewCounterVec(prometheus.CounterOpts{
			Name: "pledger_notices_issued_total", Help: "Notices that this process wrote to the notices topic.",
		}, []string{"type"}),
		posts: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "pledger_notices_post_seconds", Help: "This process's POSTs of notices, by outcome: sent or failed.",
		}, []string{"outcome"}),
		held: with.NewGauge(prometheus.GaugeOpts{
			Name: "pledger_notices_waiting_gifts", Help: "Gifts with a notice that has not been issued yet. Only the owner counts them.",
		}),
	}
}
