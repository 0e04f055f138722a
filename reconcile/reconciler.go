// Package reconcile compares the ledger with the providers' APIs, and corrects
// it by appending what it lacks.
//
// Whatever a provider shows is read by the same Reader as a webhook and tried
// on a draft of the table. It is appended only if that changes a gift, so the
// comparison needs no rule of its own for any provider.
package reconcile

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"pledger/ledger"
	"pledger/provider"
	"pledger/topics"
	"pledger/topics/table"
)

const (
	// heartbeat is the longest that a run goes without writing its progress.
	heartbeat = 5 * time.Second
	// keptReports and keptBytes cap the reports of one provider.
	keptReports, keptBytes = 500, 8 << 20
)

// Account is one provider's account.
type Account struct {
	provider.API
	// Credential tells one set of credentials from another. New ones start a
	// full pass: they may be allowed more, or be those of another account.
	Credential string
}

// Reconciler runs reconciliations, in the one process that owns the role.
type Reconciler struct {
	cluster  *topics.Cluster
	table    *table.Table
	desk     *Desk
	accounts []Account
	every    time.Duration
	metrics  *metrics
}

// New returns a reconciler that starts a run for each account every so often,
// or only on request if that is zero.
func New(desk *Desk, t *table.Table, accounts []Account, every time.Duration, registry prometheus.Registerer) *Reconciler {
	return &Reconciler{cluster: desk.cluster, table: t, desk: desk, accounts: accounts, every: every, metrics: newMetrics(registry, accounts)}
}

// Providers returns the names of the accounts' providers.
func (r *Reconciler) Providers() (names []string) {
	for _, account := range r.accounts {
		names = append(names, account.Name())
	}
	return names
}

// Run reconciles whenever this process is the owner, until ctx ends.
func (r *Reconciler) Run(ctx context.Context) error {
	// Requests can come before there is an owner. It writes this too, and retries.
	_ = r.cluster.PutControl(ctx, providersKey, r.Providers())
	return r.cluster.Own(ctx, "reconciler", func(ctx context.Context) error {
		if err := r.cluster.PutControl(ctx, providersKey, r.Providers()); err != nil {
			return err
		}
		// One provider's long first run must not hold up the others.
		serving, ctx := errgroup.WithContext(ctx)
		for _, account := range r.accounts {
			serving.Go(func() error { return r.serve(ctx, account) })
		}
		return serving.Wait()
	})
}

func (r *Reconciler) serve(ctx context.Context, account Account) error {
	if err := r.takeOver(ctx, account.Name()); err != nil {
		return err
	}
	for {
		request, err := r.await(ctx, account.Name())
		if err == nil {
			err = r.reconcile(ctx, account, request)
		}
		if err != nil {
			return err
		}
	}
}

// takeOver files the report of a run whose process died, and drops the requests
// that nobody can still be waiting for.
func (r *Reconciler) takeOver(ctx context.Context, name string) error {
	var died *record
	var stale []string
	err := r.desk.current(ctx, func() {
		if running := r.desk.running[name]; running != nil {
			died = new(*running)
			died.Differences = r.desk.unresolved(name)
			if finished := r.desk.reports[died.ID]; finished != nil {
				died = new(*finished)
			}
		}
		for id, request := range r.desk.requests {
			if request.Provider == name && time.Since(request.At.Std()) > 10*time.Minute {
				stale = append(stale, id)
			}
		}
	})
	for i := 0; i < len(stale) && err == nil; i++ {
		err = r.cluster.PutControl(ctx, requestKey+stale[i], nil)
	}
	if err != nil || died == nil {
		return err
	}
	if died.Outcome == "" {
		died.Outcome, died.Error, died.Unresolved = topics.Partial, ledger.Text(errInterrupted.Error()), len(died.Differences)
		died.NotCovered = append(slices.Clone(died.NotCovered), topics.Gap{
			Kind: topics.GapError, What: "the rest of the run, and the list of what it corrected", Why: "its process died while " + died.Stage,
		})
	}
	return r.file(ctx, *died)
}

// unresolved returns a provider's open differences. The lock is held.
func (d *Desk) unresolved(name string) []topics.Difference {
	open := []topics.Difference{}
	if last := d.newest(false)[name]; last != nil {
		open = slices.DeleteFunc(append(open, last.Differences...), func(d topics.Difference) bool { return !d.Unresolved })
	}
	return open
}

// await returns the oldest request, or an empty one when a run is due.
func (r *Reconciler) await(ctx context.Context, name string) (request Request, err error) {
	if err := r.desk.current(ctx, func() {}); err != nil {
		return request, err
	}
	for {
		var due time.Time
		changed := r.desk.look(func() {
			for _, waiting := range r.desk.requests {
				if waiting.Provider == name && (request.ID == "" || waiting.At < request.At) {
					request = *waiting
				}
			}
			if last := r.desk.newest(false)[name]; last != nil && string(last.Error) != errInterrupted.Error() {
				due = last.FinishedAt.Std().Add(r.every)
			}
		})
		if request.ID != "" {
			return request, nil
		}
		var timer <-chan time.Time
		if r.every > 0 {
			timer = time.After(time.Until(due))
		}
		select {
		case <-timer:
			return request, nil
		case <-changed:
		case <-ctx.Done():
			return request, ctx.Err()
		}
	}
}

// reconcile makes one run and files its report.
func (r *Reconciler) reconcile(ctx context.Context, account Account, request Request) error {
	name := account.Name()
	sum := sha256.Sum256(fmt.Append(nil, r.cluster.TopicID(r.cluster.Events), account.Live(), account.Credential))
	scope := fmt.Sprintf("%x", sum[:4]) // too short to tell anything of the credential
	var saved checkpoint
	var open []topics.Difference
	r.desk.look(func() {
		if data := r.desk.checkpoints[name]; data == nil || json.Unmarshal(*data, &saved) != nil || saved.Scope != scope {
			saved = checkpoint{Scope: scope}
		}
		open = r.desk.unresolved(name)
	})
	run := r.newRun(account.API, request, &saved, open)
	if err := r.put(ctx, entry{requestKey + request.ID, nil}, entry{runningKey + name, run.snapshot()}); err != nil {
		return err
	}

	done := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() { r.show(ctx, run, done) })
	report := run.do(ctx)
	close(done)
	showing.Wait()
	r.metrics.finished(&report)
	r.log(&report)

	// The report of a run that a shutdown cut short is worth a moment more.
	filing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })()
	if err := r.file(filing, record{Report: report, Request: request.ID}); err != nil {
		return err
	}
	return ctx.Err()
}

// show publishes a run's progress until it is done.
func (r *Reconciler) show(ctx context.Context, run *run, done <-chan struct{}) {
	var shown record
	wrote, logged := time.Now(), time.Now()
	for {
		select {
		case <-done:
			return
		case <-time.After(500 * time.Millisecond):
		}
		now := run.snapshot()
		r.metrics.advanced(&now.Report)
		if now.Stage != shown.Stage || now.Tally != shown.Tally || time.Since(wrote) >= heartbeat {
			shown, wrote = now, time.Now()
			_ = r.cluster.PutControl(ctx, runningKey+now.Provider, now) // the run notices a broker that is away
		}
		if time.Since(logged) >= 30*time.Second {
			logged = time.Now()
			r.cluster.Log.Info("reconciling", "provider", now.Provider, "stage", now.Stage, "calls", now.Calls, "compared", now.Compared, "appended", now.Appended)
		}
	}
}

func (r *Reconciler) log(report *topics.Report) {
	log := r.cluster.Log.Info
	if report.Error != "" || report.Unresolved > 0 {
		log = r.cluster.Log.With("error", string(report.Error)).Warn
	}
	log("reconciled", "provider", report.Provider, "outcome", report.Outcome, "dry_run", report.DryRun, "calls", report.Calls,
		"found", report.Found, "appended", report.Appended, "unresolved", report.Unresolved, "report", report.ID)
}

// file keeps a report, and prunes old ones.
func (r *Reconciler) file(ctx context.Context, report record) error {
	report.Stage = ""
	entries := []entry{{runningKey + report.Provider, nil}}
	for _, id := range r.desk.surplus(report.Provider) {
		entries = append(entries, entry{reportKey + id, nil})
	}
	// A deletion never comes last: once compacted away, it would leave an end
	// offset that no reader reaches.
	return r.put(ctx, append(entries, entry{reportKey + report.ID, report})...)
}

// surplus returns the reports that must go to make room for another. The newest
// run and the newest complete one stay: the next run and the status rest on them.
func (d *Desk) surplus(provider string) (ids []string) {
	d.look(func() {
		last, complete, size := d.newest(false)[provider], d.newest(true)[provider], 0
		for i, old := range d.newestFirst(provider) {
			if size += old.size; (i+1 >= keptReports || size > keptBytes) && old != last && old != complete {
				ids = append(ids, old.ID)
			}
		}
	})
	return ids
}

// entry sets a key of the control topic, or deletes it if the value is nil.
type entry struct {
	key   string
	value any
}

func (r *Reconciler) put(ctx context.Context, entries ...entry) (err error) {
	records := make([]*kgo.Record, len(entries))
	for i, e := range entries {
		if records[i], err = r.cluster.ControlRecord(e.key, e.value); err != nil {
			return err
		}
	}
	return r.cluster.Produce(ctx, records...)
}
