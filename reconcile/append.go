package reconcile

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/store"
)

const (
	// batchEvents is how many corrections wait before they are appended.
	batchEvents = 500
	// draftBytes is how far, in rows rewritten, a run may get ahead of the
	// processor. Much more would swell its batches, and delay the webhooks.
	draftBytes = 3 << 20
	// settlePatience outlasts a reprocess of a large ledger.
	settlePatience = 30 * time.Minute
)

// queue has a correction appended.
func (r *run) queue(ctx context.Context, e topics.Event) error {
	if !r.request.DryRun {
		r.pending = append(r.pending, e)
	}
	full := r.draft.keptBytes >= draftBytes
	if len(r.pending) < batchEvents && !full {
		return nil
	}
	if !full {
		return r.flush(ctx)
	}
	if err := r.settling.Wait(); err != nil {
		return err
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	if !r.request.DryRun {
		r.settling.Go(func() error { return r.settle(ctx) })
	}
	return r.draft.age()
}

// flush appends the corrections. One that a retry stores twice is one delivery.
func (r *run) flush(ctx context.Context) (err error) {
	for attempt := range 5 {
		if err = topics.Pause(ctx, time.Duration(attempt)*time.Second); err != nil || len(r.pending) == 0 {
			break
		}
		if err = r.append(ctx); err == nil {
			r.progress(func(t *topics.Tally) { t.Appended += len(r.pending) })
			r.pending = nil
			break
		}
	}
	return ledgerError(err)
}

func (r *run) append(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*topics.AppendTimeout)
	defer cancel()
	// The client counts a record's time to live from its receipt time.
	now := ledger.TimeOf(time.Now())
	for i := range r.pending {
		r.pending[i].ReceivedAt = now
	}
	return r.cluster.Append(ctx, r.pending...)
}

// save writes the checkpoint, after the corrections that it accounts for.
func (r *run) save(ctx context.Context) error {
	if r.request.DryRun {
		return nil
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	r.charge()
	return ledgerError(r.cluster.PutControl(ctx, checkpointKey+r.api.Name(), r.saved))
}

func (r *run) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, settlePatience, errors.New("it did not settle in 30 minutes; is a processor running?"))
	defer cancel()
	if err := r.table.Settle(ctx); err != nil {
		return ledgerError(cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

// openSpill gives a dry run a place on disk for what it would have appended,
// which in a first run is the whole history.
func (r *run) openSpill() (closeSpill func(), err error) {
	if !r.request.DryRun {
		return func() {}, nil
	}
	dir := filepath.Join(r.cluster.Config.CacheDir, "dry-run-"+r.api.Name())
	if r.draft.spill, err = store.Open(dir, r.report.ID); err != nil {
		return nil, ledgerError(err)
	}
	return func() { _ = errors.Join(r.draft.spill.Close(), os.RemoveAll(dir)) }, nil // the next dry run removes what is left
}
