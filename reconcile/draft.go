package reconcile

import (
	"errors"
	"fmt"
	"maps"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/store"
	"pledger/topics/table"
)

// draft is the table as it will be once the processor has taken a run's
// corrections. It tries an event through the processor's own steps, so what it
// predicts needs no knowledge of any provider.
type draft struct {
	table    *table.Table
	provider string
	fold     ledger.Fold
	// trial holds the rows that the event being tried has changed, and kept those
	// of the accepted events. The processor is at work on the events of older.
	trial, kept, older ledger.Memory
	keptBytes          int
	// spill takes kept's rows in a dry run, where the table never will.
	spill *store.Store
}

func newDraft(t *table.Table, provider string) *draft {
	d := &draft{table: t, provider: provider, trial: ledger.Memory{}, kept: ledger.Memory{}, older: ledger.Memory{}}
	d.fold.Rows = d
	return d
}

// errLedger marks a failure on pledger's side, after which a run cannot go on.
var errLedger = errors.New("the ledger cannot be used")

// Get implements ledger.Rows.
func (d *draft) Get(key string) ([]byte, error) {
	if data, found := d.trial[key]; found {
		return data, nil
	}
	return d.before(key)
}

// Set implements ledger.Rows.
func (d *draft) Set(key string, row []byte) error { return d.trial.Set(key, row) }

// before is Get without the event being tried.
func (d *draft) before(key string) ([]byte, error) {
	for _, rows := range [...]ledger.Memory{d.kept, d.older} {
		if data, found := rows[key]; found {
			return data, nil
		}
	}
	if d.spill != nil {
		if data, err := d.spill.Get(key); data != nil || err != nil {
			return data, err
		}
	}
	return d.table.Get(key)
}

func (d *draft) decode(id string, get func(string) ([]byte, error)) (*ledger.Row, error) {
	key := ledger.Key(d.provider, id)
	data, err := get(key)
	if err != nil {
		return nil, ledgerError(err)
	}
	row, err := ledger.DecodeRow(key, data)
	return row, ledgerError(err)
}

// row returns an object's row without the event being tried, and tried with it.
func (d *draft) row(id string) (*ledger.Row, error)   { return d.decode(id, d.before) }
func (d *draft) tried(id string) (*ledger.Row, error) { return d.decode(id, d.Get) }

// gift returns the gift that a subscription or one of its objects belongs to.
func (d *draft) gift(id string) (*ledger.Gift, error) {
	row, err := d.row(id)
	if err == nil && row.Subscription() != "" {
		row, err = d.row(row.Subscription())
	}
	if err != nil {
		return nil, err
	}
	return ledger.Derive(row), nil
}

// try applies an event in place of the last one tried, and returns the gifts
// that it reaches, by subscription ID.
func (d *draft) try(e *topics.Event, facts ledger.Facts) (map[string]*ledger.Gift, error) {
	clear(d.trial)
	row, err := d.fold.Row(e.Key())
	if err != nil {
		return nil, ledgerError(err)
	}
	row.Receive(e.Delivery, ledger.Revision, func() (ledger.Facts, error) { return facts, nil })
	gifts := map[string]*ledger.Gift{}
	err = d.fold.Settle(func(row *ledger.Row) *ledger.Gift {
		gift := ledger.Derive(row)
		if gifts[row.ID] = gift; gift == nil {
			delete(gifts, row.ID)
		}
		return gift
	})
	return gifts, ledgerError(err)
}

// overflowed reports whether the event being tried met a row that is full.
func (d *draft) overflowed(eventID string) bool {
	return d.trial[ledger.Key(d.provider, "overflow/"+eventID)] != nil
}

// accept keeps the event that was tried last.
func (d *draft) accept() {
	for key, row := range d.trial {
		if d.keptBytes += len(row) - len(d.kept[key]); d.kept[key] == nil {
			d.keptBytes += 128 // the key and the map's share
		}
	}
	maps.Copy(d.kept, d.trial)
}

// age makes the kept rows the older ones. The table must show those before them
// by now, unless there is a spill.
func (d *draft) age() (err error) {
	if d.spill != nil {
		err = d.spill.Write(func(set func(string, []byte)) {
			for key, row := range d.kept {
				set(key, row)
			}
		})
	}
	clear(d.older)
	d.kept, d.older, d.keptBytes = d.older, d.kept, 0
	return ledgerError(err)
}

func ledgerError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errLedger, err)
}
