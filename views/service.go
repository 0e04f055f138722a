package views

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/table"
)

// Service is the views role: the API over the group table. Set its exported
// fields before the first request.
type Service struct {
	// Providers are the configured ones, which status lists even if they have
	// sent nothing.
	Providers []string
	// Reconciled, if set, returns when each provider's last complete
	// reconciliation began. It must not wait for the broker.
	Reconciled func() map[string]ledger.Time

	cluster *topics.Cluster
	table   *table.Table
}

// New adds the API's routes to the port. Call it before the table runs.
func New(port *Port, cluster *topics.Cluster, t *table.Table) (*Service, error) {
	s := &Service{cluster: cluster, table: t}
	port.Handle(Route{
		Method: http.MethodGet, Path: "/v1/status", Answer: Status{},
		Summary:     "Lag, counts, and whether the ledger has settled",
		Description: "It waits up to 2 s for settled, and answers also while the view is loading or the broker is away.",
	}, s.getStatus)
	s.addGiftRoutes(port)
	return s, nil
}

// Run does the role's background work until ctx ends.
func (s *Service) Run(ctx context.Context) { <-ctx.Done() }

// Describe implements prometheus.Collector.
func (s *Service) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *Service) Collect(chan<- prometheus.Metric) {}
