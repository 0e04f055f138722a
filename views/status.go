package views

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/views/index"
)

const (
	settleWait = 2 * time.Second
	lagWait    = 400 * time.Millisecond
)

// Status is the answer of /v1/status.
type Status struct {
	Settled   bool                      `json:"settled" jsonschema:"Every event acknowledged before this request shows in this view and in the two derived topics."`
	Loading   bool                      `json:"loading" jsonschema:"The view cannot answer yet."`
	Lag       *Lag                      `json:"lag" jsonschema:"Null while the broker does not answer."`
	Counts    *index.Counts             `json:"counts" jsonschema:"Null while the view is loading. Unless settled, they can be half a minute old."`
	Providers map[string]ProviderStatus `json:"providers"`
	Ledger    LedgerStatus              `json:"ledger"`
}

// Lag counts the records that each stage has yet to read.
type Lag struct {
	Events int64 `json:"events" jsonschema:"Deliveries that the processor has yet to commit."`
	Loop   int64 `json:"loop" jsonschema:"Messages on their way to a subscription."`
	View   int64 `json:"view" jsonschema:"Changed rows that this view has yet to read."`
}

// ProviderStatus tells when a provider was last heard from.
type ProviderStatus struct {
	Configured           bool        `json:"configured" jsonschema:"This process has settings for it."`
	LastWebhookAt        ledger.Time `json:"last_webhook_at" jsonschema:"When its newest event first arrived."`
	LastReconciliationAt ledger.Time `json:"last_reconciliation_at" jsonschema:"When its last complete reconciliation began."`
}

// LedgerStatus names the ledger and the rules that read it.
type LedgerStatus struct {
	ID         string      `json:"id"`
	CreatedAt  ledger.Time `json:"created_at"`
	Derivation int         `json:"derivation" jsonschema:"This release's revision of the rules."`
}

func (s *Service) getStatus(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), settleWait)
	defer cancel()
	status := Status{
		Settled: s.table.Settle(ctx) == nil,
		Ledger:  LedgerStatus{ID: s.cluster.Ledger.ID, CreatedAt: s.cluster.Ledger.CreatedAt, Derivation: ledger.Revision},
	}
	status.Lag = s.measureLag(context.WithoutCancel(ctx), lagWait)
	counts, err := s.Index.RecentCounts(time.Now())
	if err == nil {
		status.Counts = &counts
	} else {
		status.Settled, status.Loading = false, true
	}
	status.Providers = s.ProviderStatuses(counts)
	c.JSON(http.StatusOK, status)
}

// ProviderStatuses returns the providers that are configured or have been heard from.
func (s *Service) ProviderStatuses(counts index.Counts) map[string]ProviderStatus {
	providers := map[string]ProviderStatus{}
	for _, name := range s.Providers {
		providers[name] = ProviderStatus{Configured: true}
	}
	for name, at := range counts.LastWebhook {
		providers[name] = ProviderStatus{Configured: providers[name].Configured, LastWebhookAt: at}
	}
	if s.Reconciled != nil {
		for name, at := range s.Reconciled() {
			provider := providers[name]
			provider.LastReconciliationAt = at
			providers[name] = provider
		}
	}
	return providers
}

// Lag returns the lag as last measured, or nil if the broker did not tell.
func (s *Service) Lag() *Lag { return s.lag.Load() }

func (s *Service) measureLag(ctx context.Context, wait time.Duration) (lag *Lag) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer func() { s.lag.Store(lag) }()
	events, loop, err := s.cluster.Lag(ctx)
	if err != nil {
		return nil
	}
	ends, err := s.cluster.Ends(ctx, s.cluster.Table)
	if err != nil {
		return nil
	}
	return &Lag{Events: events, Loop: loop, View: s.table.Position().Behind(ends)}
}
