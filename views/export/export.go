// Package export serves subscriptions, contributions and movements as CSV files
// that a spreadsheet opens correctly. It holds one gift in memory at a time.
package export

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"pledger/ledger"
	"pledger/topics/table"
)

// The kinds of export.
const (
	Subscriptions = "subscriptions"
	Contributions = "contributions"
	Movements     = "movements"
)

// Kinds lists every kind of export.
var Kinds = []string{Subscriptions, Contributions, Movements}

// job is one export.
type job struct {
	table       *table.Table
	includeTest bool
	// Movements are those from from until before to, where those are not zero.
	from, to time.Time
	zone     *time.Location
	tempDir  string
	log      *slog.Logger

	line line
}

// each calls see for the gifts that the export covers, in the order of their keys.
func (j *job) each(ctx context.Context, see func(*ledger.Gift) error) (err error) {
	walked := j.table.Gifts("", func(key string, _ ledger.Time) bool {
		var row *ledger.Row
		if err = ctx.Err(); err == nil {
			row, err = j.table.Row(key)
		}
		if err != nil {
			return false
		}
		if gift := ledger.Derive(row); gift != nil && (gift.Subscription.Live || j.includeTest) {
			err = see(gift)
		}
		return err == nil
	})
	return cmp.Or(err, walked)
}

func put[T any](w io.Writer, l *line, columns []column[T], value T) error {
	fill(l, columns, value)
	_, err := w.Write(*l)
	return err
}

// subscriptions gives a gift that was paid in several currencies a row for each.
func (j *job) subscriptions(ctx context.Context, w io.Writer) error {
	return j.each(ctx, func(gift *ledger.Gift) error {
		s := &gift.Subscription
		currencies := slices.Sorted(maps.Keys(s.Totals))
		if len(currencies) == 0 {
			currencies = []string{string(s.Currency)}
		}
		for _, currency := range currencies {
			if err := put(w, &j.line, subscriptionColumns, &subscription{s, currency, s.Totals[currency]}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *job) contributions(ctx context.Context, w io.Writer) error {
	return j.each(ctx, func(gift *ledger.Gift) error {
		for i := range gift.Contributions {
			if err := put(w, &j.line, contributionColumns, &gift.Contributions[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *job) movements(ctx context.Context, w io.Writer) error {
	byDate := sorter{dir: j.tempDir, limit: runBytes}
	defer byDate.close()
	var m movement
	err := j.each(ctx, func(gift *ledger.Gift) error {
		for _, m.Movement = range gift.Movements() {
			m.of, m.local = &gift.Contributions[m.Contribution], m.At.Std().In(j.zone)
			if m.local.Before(j.from) || !j.to.IsZero() && !m.local.Before(j.to) {
				continue
			}
			fill(&j.line, movementColumns, &m)
			if err := byDate.add(m.At, j.line); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return byDate.drain(w)
}

// write writes an export of a kind.
func (j *job) write(ctx context.Context, kind string, w io.Writer) error {
	head, rows := heading(movementColumns), j.movements
	switch kind {
	case Subscriptions:
		head, rows = heading(subscriptionColumns), j.subscriptions
	case Contributions:
		head, rows = heading(contributionColumns), j.contributions
	}
	if _, err := w.Write(head); err != nil {
		return err
	}
	return rows(ctx, w)
}
