package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"pledger/ledger"
	"pledger/provider"
	"pledger/topics"
)

const (
	// These many stages, or objects, may fail in a row before a run
	// takes it for an outage.
	maxFailedStages, maxSkipped = 2, 4
	// maxRetries caps the objects that a checkpoint remembers.
	maxRetries = 500
)

// run is one reconciliation of one provider. It implements provider.Run.
type run struct {
	*Reconciler
	api      provider.API
	request  Request
	started  time.Time
	began    ledger.Time // the same, by the provider's clock
	survey   provider.Survey
	saved    *checkpoint
	draft    *draft
	pending  []topics.Event // corrections that have yet to be appended
	settling errgroup.Group // waits for the table to show the draft's older rows

	// subscriptions holds the ledger's gifts of the account's mode. Of these,
	// changed got an event since the last run, and corrected one in this run.
	subscriptions, changed, corrected map[string]bool
	// payments counts those of the last 30 days.
	payments int
	// fresh is from when the ledger's own missed events have to be read back.
	fresh ledger.Time

	marks       marks
	found       findings
	unexplained []unexplained
	// open holds the last run's unresolved differences, and retry what it skipped.
	open    map[differenceKey]topics.Difference
	retry   []provider.Object
	skipped int
	// reading is the state of the stage under way, if it reads everything.
	reading      *stageState
	calls, spent int // the API's count at the start, and the part put down to the pass

	mu     sync.Mutex // guards what others may read: the rest
	stage  string
	report topics.Report
}

type unexplained struct {
	topics.Difference
	solved func(*ledger.Gift) bool
}

func (r *Reconciler) newRun(api provider.API, request Request, saved *checkpoint, open []topics.Difference) *run {
	now := time.Now()
	run := &run{
		Reconciler: r, api: api, request: request, started: now, saved: saved, open: map[differenceKey]topics.Difference{}, calls: api.Calls(),
		draft:         newDraft(r.table, api.Name()),
		subscriptions: map[string]bool{}, changed: map[string]bool{}, corrected: map[string]bool{},
		marks: marks{seed: maphash.MakeSeed(), flags: map[shortHash]mark{}},
		found: findings{places: map[differenceKey]int{}},
		stage: "waiting for the ledger to settle",
		report: topics.Report{
			ID: reportID(api.Name(), now), Provider: api.Name(), StartedAt: ledger.TimeOf(now), DryRun: request.DryRun, NotCovered: []topics.Gap{},
		},
	}
	for _, d := range open {
		run.open[keyOf(&d)] = d
	}
	return run
}

// do reconciles, and returns the report whatever happens.
func (r *run) do(ctx context.Context) topics.Report {
	closeSpill, err := r.openSpill()
	if err == nil {
		defer closeSpill()
		comparing, stop := context.WithCancel(ctx)
		err = r.compare(comparing)
		stop()
		_ = r.settling.Wait()
	}
	if ctx.Err() != nil {
		err = errInterrupted
	}
	if len(r.pending) > 0 && !errors.Is(err, errLedger) {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), topics.AppendTimeout)
		defer cancel()
		err = cmp.Or(err, r.flush(last))
	}
	if err != nil {
		r.fault("the rest of the run", err)
	}
	r.conclude()
	return r.snapshot().Report
}

var errInterrupted = errors.New("it was interrupted; the next run goes on from its checkpoint")

func (r *run) compare(ctx context.Context) error {
	if err := r.settle(ctx); err != nil {
		return err
	}
	r.plan()
	r.enter("reading the ledger")
	sample, err := r.takeStock(ctx)
	if err != nil {
		return err
	}
	r.enter("checking the credentials")
	r.survey = r.api.Survey(r)
	if err := r.survey.Check(ctx, sample); err != nil {
		return err
	}
	r.began = ledger.TimeOf(r.api.Now().Add(-time.Since(r.started)))
	whole, sound, err := r.readStages(ctx)
	if err == nil && sound {
		r.enter("reading back what only the ledger holds")
		if err = r.audit(ctx, whole); err == nil {
			r.advance(whole)
			err = r.explain()
		}
	}
	if err == nil {
		err = r.save(ctx)
	}
	if err == nil && r.report.Appended > 0 {
		r.enter("waiting for the corrections to show")
		err = r.settle(ctx)
	}
	return err
}

// plan decides between a full pass, the rest of one, and what is recent.
func (r *run) plan() {
	c := r.saved
	resumed := c.Pass != nil
	if r.fresh = c.Finished; resumed { // the pass has read, or will read, what it appended
		r.fresh = ledger.TimeOf(r.started)
	} else if r.request.Full || c.passDue(r.started) {
		c.Pass, c.Stages = new(pass), map[string]*stageState{}
		c.Started = ledger.TimeOf(r.started)
	}
	r.retry = slices.Clone(c.Retry)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Full, r.report.Resumed = c.Pass != nil, resumed
}

// readStages reports whether this run has read all that the account shows, and
// whether no stage failed.
func (r *run) readStages(ctx context.Context) (whole, sound bool, err error) {
	stages, failures := r.survey.Stages(), 0
	whole, sound = true, true
	for i, stage := range stages {
		r.enter("reading " + stage.Name)
		state := r.saved.stage(stage.Name)
		all := state.Since == 0 && state.Position == ""
		switch err := r.readStage(ctx, stages[i:]); {
		case err == nil:
			whole, failures = whole && all, 0
		case stage.Optional && (provider.Lacking(err) || provider.HasStatus(err, http.StatusUnauthorized)):
			r.gap(topics.GapUnavailable, stage.Name, err.Error())
		case hopeless(ctx, err):
			return false, false, err
		case provider.Lacking(err):
			r.fault(stage.Name, err)
		default:
			r.fault(stage.Name, err)
			if sound, failures = false, failures+1; failures == maxFailedStages && i < len(stages)-1 {
				return false, false, errors.New("the provider keeps failing; the next run goes on from the checkpoint")
			}
		}
	}
	return whole, sound, nil
}

func hopeless(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, errLedger) || errors.Is(err, provider.ErrRefused)
}

// readStage reads the first of the stages.
func (r *run) readStage(ctx context.Context, stages []provider.Stage) error {
	state := r.saved.stage(stages[0].Name)
	since, position := state.Since, state.Position
	began := r.began
	if r.reading = nil; since == 0 {
		r.reading = state
	}
	if position != "" {
		began = state.Began
	} else if since == 0 {
		state.Began = began
	}
	if err := stages[0].Read(ctx, standard(since), position); err != nil {
		return err
	}
	if position != "" { // what has come since the interruption lies before the position
		r.saved.finish(stages, 0, began)
		return r.readStage(ctx, stages)
	}
	r.saved.finish(stages, since, began)
	if since == 0 {
		return r.save(ctx)
	}
	return nil
}

// advance notes in the checkpoint that the run got to its end.
func (r *run) advance(whole bool) {
	c, now := r.saved, time.Now()
	c.Started, c.Began, c.Finished = ledger.TimeOf(r.started), r.began, ledger.TimeOf(now)+1
	if c.Pass == nil {
		return
	}
	r.charge()
	rest := r.api.Rest(c.Pass.Calls, r.payments)
	if !whole {
		rest /= 7
		r.Limit("older objects that only the ledger holds", "a pass that was interrupted cannot tell them; the next one comes early")
	}
	c.Pass, c.NextPass = nil, ledger.TimeOf(now.Add(rest))
}

// charge puts the calls made so far down to the pass under way.
func (r *run) charge() {
	if calls := r.api.Calls() - r.calls; r.saved.Pass != nil {
		r.saved.Pass.Calls, r.spent = r.saved.Pass.Calls+calls-r.spent, calls
	}
}

// Mark implements provider.Run.
func (r *run) Mark(ctx context.Context, position string) error {
	if r.reading == nil || position == "" {
		return r.flush(ctx)
	}
	r.reading.Position = position
	return r.save(ctx)
}

// Subscriptions implements provider.Run.
func (r *run) Subscriptions() []string { return slices.Sorted(maps.Keys(r.subscriptions)) }

// Changed implements provider.Run.
func (r *run) Changed() []string { return slices.Sorted(maps.Keys(r.changed)) }

// Gift implements provider.Run.
func (r *run) Gift(id string) (*ledger.Gift, error) { return r.draft.gift(id) }

// Seen implements provider.Run.
func (r *run) Seen(id string) bool { return r.marks.has(id, seen) }

// Limit implements provider.Run.
func (r *run) Limit(what, why string) { r.gap(topics.GapLimit, what, why) }

// Skip implements provider.Run.
func (r *run) Skip(o provider.Object, err error) error {
	r.skipped++
	if errors.Is(err, context.Canceled) || errors.Is(err, errLedger) || errors.Is(err, provider.ErrRefused) ||
		r.skipped >= maxSkipped || len(r.saved.Retry) >= maxRetries {
		return err
	}
	r.fault(fmt.Sprint(o.Kind, " ", o.ID), err)
	r.marks.set(o.ID, failed)
	if !slices.ContainsFunc(r.saved.Retry, func(other provider.Object) bool { return other.ID == o.ID }) {
		r.saved.Retry = append(r.saved.Retry, detach(o))
	}
	return nil
}

// Unexplained implements provider.Run.
func (r *run) Unexplained(o provider.Object, field string, ours, theirs any, solved func(*ledger.Gift) bool) {
	r.unexplained = append(r.unexplained, unexplained{difference(o, field, ours, theirs), solved})
}

// explain reports the differences that nothing in the whole run has corrected.
func (r *run) explain() error {
	for _, u := range r.unexplained {
		gift, err := r.draft.gift(string(u.Subscription))
		if err != nil {
			return err
		}
		if !u.solved(gift) {
			r.found.unresolved(u.Difference)
		}
	}
	return nil
}

// fault reports an error. The first becomes the run's own.
func (r *run) fault(what string, err error) {
	r.gap(topics.GapError, what, err.Error())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Error = cmp.Or(r.report.Error, ledger.Text(err.Error()))
}

func (r *run) gap(kind topics.GapKind, what, why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	gap, gaps := topics.Gap{Kind: kind, What: strings.Clone(what), Why: why}, &r.report.NotCovered
	alike := 0
	for _, other := range *gaps {
		if other.Kind == kind {
			alike++
		}
	}
	if alike >= maxGaps {
		gap.What, gap.Why = "more", "too many to list"
	}
	if !slices.Contains(*gaps, gap) {
		*gaps = append(*gaps, gap)
	}
}

// conclude adds what remains open, and decides the outcome.
func (r *run) conclude() {
	for _, d := range slices.SortedFunc(maps.Values(r.open), func(a, b topics.Difference) int { return cmp.Compare(a.Object, b.Object) }) {
		if !r.marks.has(d.Object, examined) {
			r.found.unresolved(d)
		}
	}
	r.found.lost(r.pending)
	r.progress(func(*topics.Tally) {})

	r.mu.Lock()
	defer r.mu.Unlock()
	report := &r.report
	report.FinishedAt, report.Differences, report.Outcome = ledger.TimeOf(time.Now()), r.found.list(), topics.Complete
	if slices.ContainsFunc(report.NotCovered, func(g topics.Gap) bool { return g.Kind != topics.GapLimit }) {
		report.Outcome = topics.Partial
	}
	if report.Error != "" && report.Compared == 0 {
		report.Outcome = topics.Failed
	}
}

func (r *run) enter(stage string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stage = stage
}

// progress updates the counts that others can read.
func (r *run) progress(update func(*topics.Tally)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Found, r.report.Unresolved = r.found.count, r.found.openCount
	update(&r.report.Tally)
}

// snapshot is the one method that another goroutine may call.
func (r *run) snapshot() record {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Calls = r.api.Calls() - r.calls
	now := record{Report: r.report, Request: r.request.ID, Stage: r.stage}
	now.NotCovered = slices.Clone(now.NotCovered)
	return now
}
