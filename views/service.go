package views

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/table"
	"pledger/views/index"
)

// Service is the views role: the API over the group table. Set its exported
// fields before the first request.
type Service struct {
	// Providers are the configured ones, which status lists even if they have
	// sent nothing.
	Providers []string
	// Known are all the providers that this release reads. If it is set, a
	// filter that names another is refused.
	Known []string
	// Reconciled, if set, returns when each provider's last complete
	// reconciliation began. It must not wait for the broker.
	Reconciled func() map[string]ledger.Time
	// Index answers lists, searches and totals.
	Index *index.Index

	cluster *topics.Cluster
	table   *table.Table
	lag     atomic.Pointer[Lag] // nil while the broker does not tell
}

// New adds the API's routes to the port. Call it before the table runs.
func New(port *Port, cluster *topics.Cluster, t *table.Table) (*Service, error) {
	s := &Service{Index: index.New(t, cluster.Log), cluster: cluster, table: t}
	port.Handle(Route{
		Method: http.MethodGet, Path: "/v1/status", Answer: Status{},
		Summary:     "Lag, counts, and whether the ledger has settled",
		Description: "It waits up to 2 s for settled, and answers also while the view is loading or the broker is away.",
	}, s.getStatus)
	s.addGiftRoutes(port)
	s.addListRoutes(port)
	return s, nil
}

const lagEvery = 5 * time.Second

// Run measures the lag until ctx ends, so that a scrape never waits for the broker.
func (s *Service) Run(ctx context.Context) {
	for ctx.Err() == nil {
		s.measureLag(ctx, lagEvery)
		_ = topics.Pause(ctx, lagEvery)
	}
}

func (s *Service) knows(provider string) bool {
	return len(s.Known) == 0 || slices.Contains(s.Known, provider)
}
