// Package notify holds, sends and records notices.
//
// It stores no timers. What is waiting follows from the table, the policy and
// the journal of notices already issued, and is worked out again at each start.
// A notice is issued once, to the notices topic, and is then POSTed until the
// endpoint takes it.
package notify

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/table"
)

const (
	role = "notifier"
	// tick is how often the owner looks for changed gifts and for what is due.
	tick = 50 * time.Millisecond
	// grace is how long a stopping owner lets work in flight finish. Whatever
	// it cannot record, the next owner repeats.
	grace = 5 * time.Second
)

// Desk is a process's access to the notices. Any number can list and retry
// them; of those that also Notify, one at a time does the work.
type Desk struct {
	cluster  *topics.Cluster
	table    *table.Table
	policy   Policy
	endpoint *Endpoint
	journal  *journal
	metrics  *metrics
	opened   ledger.Time
}

// New returns a desk, which needs Follow running. Without an endpoint, notices
// go to the topic only.
func New(cluster *topics.Cluster, t *table.Table, policy Policy, endpoint *Endpoint, registry prometheus.Registerer) *Desk {
	d := &Desk{cluster: cluster, table: t, policy: policy, endpoint: endpoint, opened: now()}
	d.policy.Created = cluster.Ledger.CreatedAt
	d.journal = newJournal(cluster, policy.MaxAge)
	d.metrics = newMetrics(registry, d.journal)
	return d
}

// Follow keeps the desk's journal up to date until ctx ends.
func (d *Desk) Follow(ctx context.Context) { d.cluster.Supervise(ctx, "notices", d.journal.follow) }

// Notify sends notices whenever this process is the owner, until ctx ends.
func (d *Desk) Notify(ctx context.Context) error { return d.cluster.Own(ctx, role, d.serveTerm) }

func (d *Desk) serveTerm(ctx context.Context) error {
	if err := d.journal.catchUp(ctx); err != nil {
		return err
	}
	terms, err := d.declare(ctx)
	if err != nil {
		return err
	}
	settled := &gate{settle: d.table.Settle}
	h := &holder{Desk: d, terms: terms, gate: settled}
	work, ctx := errgroup.WithContext(ctx)
	if d.endpoint != nil {
		h.poster = newPoster(d, settled)
		work.Go(func() error { return h.poster.run(ctx) })
	}
	work.Go(func() error { return h.run(ctx) })
	return work.Wait()
}

// declare records the terms that this owner works under.
func (d *Desk) declare(ctx context.Context) (terms, error) {
	t := terms{Policy: d.policy, Posting: d.endpoint != nil}
	if before := d.journal.declared(); before != nil {
		if t.PostFrom = before.PostFrom; !before.Posting {
			t.PostFrom = d.opened
		}
	}
	return t, d.cluster.PutControl(ctx, termsKey, t)
}

// gift derives a gift as the table has it now, and is nil if there is none.
func (d *Desk) gift(key string) (*ledger.Gift, error) {
	row, err := d.table.Row(key)
	if errors.Is(err, ledger.ErrDamaged) {
		// One damaged row must not silence every other gift. Verify reports it.
		d.cluster.Log.Warn("no notices for a gift whose row cannot be read", "error", err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return ledger.Derive(row), nil
}

func now() ledger.Time { return ledger.TimeOf(time.Now()) }

func millis(d time.Duration) ledger.Time { return ledger.Time(d.Milliseconds()) }

// outlive returns a context that ends some time after ctx does.
func outlive(ctx context.Context, by time.Duration) (context.Context, func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return longer, func() { stop(); cancel() }
}
