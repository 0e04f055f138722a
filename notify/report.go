package notify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"pledger/ledger"
)

// patience is how long a request waits for the journal to catch up.
const patience = 5 * time.Second

func (d *Desk) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return d.journal.catchUp(ctx)
}

// Failed returns the newest of the notices whose last POST failed, and how many there are.
func (d *Desk) Failed(ctx context.Context, limit int) (newest []ledger.NoticeReport, total int, err error) {
	if err := d.refresh(ctx); err != nil {
		return nil, 0, err
	}
	records := d.journal.failures("")
	slices.SortFunc(records, func(a, b *record) int { return ledger.CompareIssued(b.Issued, a.Issued) })
	for _, rec := range records[:min(limit, len(records))] {
		newest = append(newest, rec.report())
	}
	return newest, len(records), nil
}

// Retry asks the owner to POST a failed notice again now, or all of them if id
// is "". It returns how many that is.
func (d *Desk) Retry(ctx context.Context, id string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.journal.catchUp(ctx); err != nil {
		return 0, err
	}
	n := len(d.journal.failures(id))
	if n == 0 {
		return 0, nil
	}
	return n, d.cluster.PutControl(ctx, retryPrefix+id, retry{At: now()})
}

// List returns a page of notices, gift by gift and oldest first within each. It
// covers those issued, and the facts received, while the journal remembers.
// Next is where the following page begins, and "" after the last.
func (d *Desk) List(ctx context.Context, filter ledger.NoticeFilter, after string, limit int) (page []ledger.NoticeReport, next string, err error) {
	if err := d.refresh(ctx); err != nil {
		return nil, "", err
	}
	t := cmp.Or(d.journal.declared(), &terms{Policy: d.policy})
	visit := func(gift string) bool {
		provider, id := ledger.SplitKey(gift)
		if !picks(filter.Provider, provider) || !picks(filter.SubscriptionID, id) {
			return true
		}
		var reports []ledger.NoticeReport
		reports, err = d.reports(gift, t, filter.Status)
		for _, r := range reports {
			if picks(filter.Status, r.Status) && picks(filter.Type, r.Type) && position(&r) > after {
				page = append(page, r)
			}
		}
		err = cmp.Or(err, ctx.Err())
		return err == nil && len(page) <= limit
	}
	first, _, _ := strings.Cut(after, "\x00")
	if first == "" || visit(first) {
		if failure := d.walk(filter.Status, t, first, visit); failure != nil {
			err = failure
		}
	}
	if len(page) > limit {
		page, next = page[:limit], position(&page[limit-1])
	}
	return page, next, err
}

func picks[T ~string](wanted, value T) bool { return wanted == "" || wanted == value }

func position(r *ledger.NoticeReport) string {
	return fmt.Sprintf("%s/%s\x00%019d%02d%s", r.Provider, r.SubscriptionID, r.OccurredAt, slices.Index(ledger.NoticeTypes, r.Type), r.ID)
}

// recordedOnly reports whether only issued notices can have a status.
func recordedOnly(s ledger.NoticeStatus) bool { return s == ledger.Sent || s == ledger.Failed }

// walk visits, in order, the gifts after a key that may have a notice of a status.
func (d *Desk) walk(status ledger.NoticeStatus, t *terms, after string, visit func(gift string) bool) error {
	if !recordedOnly(status) {
		horizon := t.horizon(now())
		return d.table.Gifts(after, func(gift string, newest ledger.Time) bool {
			return status == ledger.Waiting && newest < horizon && len(d.journal.of(gift)) == 0 || visit(gift)
		})
	}
	var gifts []string
	for _, rec := range d.journal.all(func(rec *record) bool { return rec.Gift > after && rec.status() == status }) {
		gifts = append(gifts, rec.Gift)
	}
	slices.Sort(gifts)
	for _, gift := range slices.Compact(gifts) {
		if !visit(gift) {
			break
		}
	}
	return nil
}

// reports returns a gift's notices in order: at least those of a status.
func (d *Desk) reports(key string, t *terms, status ledger.NoticeStatus) (reports []ledger.NoticeReport, err error) {
	if !recordedOnly(status) {
		gift, err := d.gift(key)
		if err != nil {
			return nil, err
		}
		at := now()
		for _, v := range t.judge(gift, d.journal, at) {
			// Of an older fact, the journal may have forgotten that it was announced.
			if v.unissued() && (v.due != 0 || v.Entry.ReceivedAt >= at-d.journal.keep) {
				reports = append(reports, v.report(key, at))
			}
		}
	}
	for _, rec := range d.journal.of(key) {
		if rec.State != claimed { // and if it was issued a moment ago, it is listed once
			reports = append(slices.DeleteFunc(reports, func(r ledger.NoticeReport) bool { return r.ID == rec.ID }), rec.report())
		}
	}
	slices.SortFunc(reports, func(a, b ledger.NoticeReport) int {
		if a.OccurredAt != b.OccurredAt {
			return cmp.Compare(a.OccurredAt, b.OccurredAt)
		}
		return strings.Compare(position(&a), position(&b))
	})
	return reports, nil
}

func (v *verdict) report(gift string, now ledger.Time) ledger.NoticeReport {
	rec := record{Issued: v.Issue(), Gift: gift, State: queued, UpdatedAt: v.Entry.ReceivedAt, Next: v.due}
	if v.record != nil {
		rec.Issued = v.record.Issued
	}
	switch {
	case v.suppressed != "":
		rec.State, rec.Reason = dropped, v.suppressed
	case v.due <= now:
		rec.Reason = "it is due, and goes out once a notifier runs and the processor has caught up"
	case late(v.Earned):
		rec.Reason = "it is bad news that arrived late, and is held for --notify-late-delay"
	default:
		rec.Reason = "it is held for --notify-delay"
	}
	return rec.report()
}

func (rec *record) status() ledger.NoticeStatus {
	switch rec.State {
	case sent:
		return ledger.Sent
	case failed:
		return ledger.Failed
	case dropped:
		return ledger.Suppressed
	}
	return ledger.Waiting
}

func (rec *record) report() ledger.NoticeReport {
	r := ledger.NoticeReport{
		ID: rec.ID, Type: rec.Type, ContributionID: ledger.Text(rec.Contribution), OccurredAt: rec.At, Event: rec.Event,
		Status: rec.status(), Reason: ledger.Text(rec.Reason), Attempts: rec.Attempts, UpdatedAt: rec.UpdatedAt, NextAttemptAt: rec.Next,
	}
	if r.Provider, r.SubscriptionID = ledger.SplitKey(rec.Gift); rec.State == queued && rec.Reason == "" {
		r.Reason = "it is in the topic, and in line to be POSTed"
	}
	return r
}
