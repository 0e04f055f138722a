package reconcile

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"pledger/ledger"
	"pledger/provider"
	"pledger/topics"
)

// The audit is the other direction: from what the ledger holds to the provider.

const (
	// sampleSize is how many subscriptions an account may fail to know before
	// it counts as another account.
	sampleSize = 50
	// unfinishedFor is how long an unfinished object is looked up between passes.
	unfinishedFor = 90 * 24 * time.Hour
	// fewGifts is a number of gifts whose rows take no time to go through.
	fewGifts = 1000
)

// takeStock notes the ledger's gifts and which of them have changed, and
// returns a sample of them.
func (r *run) takeStock(ctx context.Context) (sample []string, err error) {
	prefix := ledger.Key(r.api.Name(), "")
	var ids []string
	err = r.table.Gifts(prefix, func(key string, _ ledger.Time) bool {
		id, ours := strings.CutPrefix(key, prefix)
		if ours {
			ids = append(ids, strings.Clone(id))
		}
		return ours
	})
	if err != nil {
		return nil, ledgerError(err)
	}
	second := ledger.TimeOf(time.Now().Truncate(time.Second))
	var tied bool
	newest := map[string]ledger.Time{}
	for _, id := range ids {
		row, err := r.draft.row(id)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		events := row.Events()
		if len(events) == 0 || slices.ContainsFunc(events, func(e *ledger.Entry) bool { return e.Live }) != r.api.Live() {
			continue
		}
		r.subscriptions[id] = true
		for _, e := range events {
			tied = tied || !e.Observed && e.At >= second && e.At <= second+1000
			newest[id] = max(newest[id], e.At)
			if r.unheard(e) {
				r.changed[id] = true
			}
		}
	}
	ids = r.Subscriptions()
	// The liveliest gifts are the surest to be the account's, in a ledger that
	// has seen another. The order varies, so that one bad reply stops one run.
	slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(newest[b], newest[a]) })
	lively := min(len(ids), sampleSize/2)
	for _, part := range [][]string{ids[:lively], ids[lively:]} {
		rand.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
	}
	sample = ids[:min(len(ids), sampleSize)]
	if tied { // an observation would lose to an event of its own second
		err = topics.Pause(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	}
	return sample, err
}

// unheard reports whether an event has come since its objects were last read.
func (r *run) unheard(e *ledger.Entry) bool {
	if e.Source == ledger.Webhook {
		return e.ReceivedAt >= r.saved.Started
	}
	return !e.Observed && e.ReceivedAt >= r.fresh
}

// audit looks up what the stages did not show: after a whole pass all of it,
// and otherwise what has changed, and some of what is unfinished.
func (r *run) audit(ctx context.Context, whole bool) error {
	r.skipped = 0
	for _, o := range r.retry {
		if !r.marks.has(o.ID, failed) {
			r.saved.Retry = slices.DeleteFunc(r.saved.Retry, func(other provider.Object) bool { return other.ID == o.ID })
		}
		if _, err := r.lookUp(ctx, o, nil); err != nil {
			return err
		}
	}
	waiting := rota{turn: r.saved.Turn}
	for _, id := range r.Subscriptions() {
		if err := cmp.Or(ctx.Err(), r.auditGift(ctx, id, whole, &waiting)); err != nil {
			return err
		}
	}
	if whole || len(r.subscriptions) <= fewGifts {
		if err := r.auditOrphans(ctx, whole); err != nil {
			return err
		}
	}
	for _, d := range r.open {
		waiting.add(provider.Object{Kind: provider.Kind(d.Kind), ID: d.Object, Subscription: string(d.Subscription)})
	}
	calls := r.api.Calls()
	last := calls + r.survey.Spare(calls-r.calls)
	for _, o := range waiting.next() {
		if r.api.Calls() >= last {
			break
		}
		if _, err := r.lookUp(ctx, o, r.eventsOf(o)); err != nil {
			return err
		}
		if r.saved.Turn = o.ID; r.corrected[o.Subscription] { // a refund that failed also changes its payment
			if err := r.auditGift(ctx, o.Subscription, false, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// auditGift goes from the subscription down, since each lookup can show or
// name the objects below it. Waiting is nil when a gift is audited again.
func (r *run) auditGift(ctx context.Context, id string, whole bool, waiting *rota) error {
	gift, err := r.draft.gift(id)
	if err != nil || gift == nil || r.marks.has(id, failed) {
		return err
	}
	if waiting != nil {
		month := ledger.TimeOf(r.api.Now().AddDate(0, 0, -30))
		for i := range gift.Contributions {
			if gift.Contributions[i].PaidAt >= month {
				r.payments++
			}
		}
	}
	held := r.holdings(gift, whole)
	for level, unknown := levels, false; len(level) > 0; level = level[1:] {
		compared := r.report.Compared
		for _, h := range held {
			switch {
			case !slices.Contains(level[0], h.Kind) || r.Seen(h.ID):
			case unknown && h.Kind == provider.KindContribution:
				r.unknown(h.Object, delivered(h.entries))
			case unknown:
			case h.due:
				missing, err := r.lookUp(ctx, h.Object, delivered(h.entries))
				if err != nil || r.marks.has(id, failed) {
					return err
				}
				unknown = missing && h.Kind == provider.KindSubscription
			case h.unfinished && waiting != nil:
				waiting.add(h.Object)
			}
		}
		if r.report.Compared != compared {
			if gift, err = r.draft.gift(id); err != nil || gift == nil {
				return err
			}
			held = r.holdings(gift, whole)
		}
	}
	return nil
}

// auditOrphans looks up the refunds and reversals whose events name no payment.
func (r *run) auditOrphans(ctx context.Context, whole bool) error {
	var orphans []provider.Object
	err := r.table.Each(ledger.Key(r.api.Name(), ""), func(_ string, row *ledger.Row, damage error) error {
		for i := 0; damage == nil && i < len(row.Entries); i++ {
			e := row.Entries[i]
			for _, back := range e.Returns {
				if e.Unlinked() && back.Payment == "" && back.Intent == "" && e.Live == r.api.Live() && (whole || r.unheard(e)) {
					orphans = append(orphans, detach(provider.Object{Kind: returnKinds[back.Kind], ID: back.ID, At: e.At, Received: e.ReceivedAt}))
				}
			}
		}
		return ctx.Err()
	})
	err = ledgerError(err)
	for i := 0; i < len(orphans) && err == nil; i++ {
		_, err = r.lookUp(ctx, orphans[i], nil)
	}
	return err
}

// lookUp asks for an object that the run has not met, and reports whether the
// provider does not know it.
func (r *run) lookUp(ctx context.Context, o provider.Object, events []string) (unknown bool, err error) {
	if r.marks.has(o.ID, seen|failed) {
		return false, nil
	}
	switch err := r.survey.Lookup(ctx, o); {
	case err == nil:
		r.marks.set(o.ID, seen|examined)
	case errors.Is(err, provider.ErrCannotTell):
	case errors.Is(err, provider.ErrNotFound):
		if o.Subscription != "" { // else it counts nowhere
			r.unknown(o, events)
		}
		return true, nil
	default:
		return false, r.Skip(o, err)
	}
	return false, nil
}

// unknown reports an object that only the ledger holds. Nothing removes it.
func (r *run) unknown(o provider.Object, events []string) {
	d := difference(o, exists, true, false)
	d.Events = events
	r.marks.set(o.ID, seen|examined)
	r.found.unresolved(d)
}

// eventsOf returns the events that the last report gave for an object.
func (r *run) eventsOf(o provider.Object) []string {
	return r.open[differenceKey{string(o.Kind), o.ID, exists}].Events
}

// detach copies an object's strings out of the row or reply that they point into.
func detach(o provider.Object) provider.Object {
	o.ID, o.Subscription = strings.Clone(o.ID), strings.Clone(o.Subscription)
	return o
}

// rota picks the objects whose IDs follow turn, going round.
type rota struct {
	turn    string
	objects []provider.Object
}

const rotaSize = 100

func (q *rota) add(o provider.Object) {
	if q.objects = append(q.objects, detach(o)); len(q.objects) >= 10*rotaSize {
		q.objects = q.next()
	}
}

func (q *rota) next() []provider.Object {
	slices.SortFunc(q.objects, func(a, b provider.Object) int {
		order := cmp.Compare(a.ID, b.ID)
		if (a.ID > q.turn) != (b.ID > q.turn) {
			return -order
		}
		return order
	})
	return q.objects[:min(len(q.objects), rotaSize)]
}
