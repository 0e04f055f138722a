package app

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"pledger/ingest"
	"pledger/notify"
	"pledger/processor"
	"pledger/reconcile"
	"pledger/topics"
	"pledger/topics/replica"
	"pledger/topics/table"
	"pledger/views"
	"pledger/web"
)

// wiring is the roles of a process, joined up on one set of topics.
type wiring struct {
	*Settings
	cluster   *topics.Cluster
	log       *slog.Logger
	endpoints []ingest.Endpoint

	registry   *prometheus.Registry
	webhooks   *gin.Engine
	port       *views.Port
	processor  *processor.Processor
	rows       *replica.Replica      // nil if no role needs the table
	table      *table.Table          // nil if no role reads the table
	views      *views.Service        // nil without the views role
	desk       *notify.Desk          // nil without the views and the notifier role
	reports    *reconcile.Desk       // nil without the views role and a reconciler
	reconciler *reconcile.Reconciler // nil without that role and credentials

	// jobs run until their context ends. An error stops the whole service.
	jobs []func(context.Context) error
	// checks must all hold for the process to be ready.
	checks []func() bool
}

func (w *wiring) wire() error {
	w.registry = prometheus.NewRegistry()
	w.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	w.webhooks = web.NewEngine(w.ready)
	w.port = views.NewPort(views.PortConfig{
		APIToken: w.APIToken, ReadToken: w.ReadToken, Ready: w.ready, Metrics: w.registry, Version: w.Version, Log: w.log,
	})
	w.jobs, w.checks = append(w.jobs, w.cluster.Watch), append(w.checks, w.cluster.Reachable)
	for _, wire := range []func() error{w.wireRows, w.wireProcessor, w.wireIngest, w.wireTable, w.wireViews, w.wireNotices, w.wireReconciliation, w.wireFeeds, w.wireCommands, w.wireConsole} {
		if err := wire(); err != nil {
			return err
		}
	}
	return nil
}

// background adds a job that cannot fail.
func (w *wiring) background(run func(context.Context)) {
	w.jobs = append(w.jobs, func(ctx context.Context) error { run(ctx); return nil })
}

func (w *wiring) ready() bool {
	for _, holds := range w.checks {
		if !holds() {
			return false
		}
	}
	return true
}

func (w *wiring) close() (err error) {
	if w.table != nil {
		err = w.table.Close()
	}
	if w.rows != nil {
		err = errors.Join(err, w.rows.Close())
	}
	return err
}

func (w *wiring) wireIngest() error {
	if !w.has(RoleIngest) {
		return nil
	}
	endpoints := slices.Clone(w.endpoints)
	if w.has(RoleProcessor) && w.Rules == nil { // the two then have the same readers
		for i := range endpoints {
			endpoints[i].Foresee = w.processor.Foresee
		}
	}
	ingest.Register(w.webhooks, w.cluster, endpoints, w.registry, w.log)
	return nil
}

func (w *wiring) readsTable() bool {
	return w.has(RoleViews) || w.has(RoleReconciler) || w.has(RoleNotifier)
}

func (w *wiring) wireRows() (err error) {
	if w.has(RoleProcessor) || w.readsTable() {
		w.rows, err = replica.Open(w.cluster)
	}
	return err
}

func (w *wiring) wireProcessor() error {
	rules := processor.CurrentRules(Readers()...)
	if w.Rules != nil {
		rules = *w.Rules
	}
	w.processor = processor.New(w.cluster, rules, w.registry)
	if w.has(RoleProcessor) {
		w.checks = append(w.checks, w.processor.Ready)
		w.background(func(ctx context.Context) { w.processor.Run(ctx, w.rows) })
	}
	return nil
}

func (w *wiring) wireTable() error {
	if !w.readsTable() {
		return nil
	}
	t, err := table.Open(w.cluster, w.rows)
	if err != nil {
		return err
	}
	w.table, w.checks = t, append(w.checks, t.Ready)
	w.background(t.Run)
	return nil
}

func (w *wiring) wireViews() (err error) {
	if !w.has(RoleViews) {
		return nil
	}
	if w.views, err = views.New(w.port, w.cluster, w.table); err != nil {
		return err
	}
	for _, endpoint := range w.endpoints {
		w.views.Providers = append(w.views.Providers, endpoint.Name())
	}
	for _, known := range providers {
		w.views.Known = append(w.views.Known, known.Name())
	}
	w.background(w.views.Run)
	return w.registry.Register(w.views)
}
