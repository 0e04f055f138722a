package ledger

// Rows is somewhere to keep encoded rows. Get returns nil for a new key.
type Rows interface {
	Get(key string) ([]byte, error)
	Set(key string, row []byte) error
}

// Memory is Rows in a map.
type Memory map[string][]byte

// Get implements Rows.
func (m Memory) Get(key string) ([]byte, error) { return m[key], nil }

// Set implements Rows.
func (m Memory) Set(key string, row []byte) error { m[key] = row; return nil }

// Fold takes deliveries through the same steps as the processor, with a queue
// in place of the loop topic. It recomputes a table without a broker.
type Fold struct {
	Rows Rows
	// Sealed, if set, sees the output of each row.
	Sealed func(*Row, Output)

	open  map[string]*Row
	order []*Row
	next  int64
}

// Row returns a key's row, for Receive or for reading.
func (f *Fold) Row(key string) (*Row, error) {
	if row := f.open[key]; row != nil {
		return row, nil
	}
	data, err := f.Rows.Get(key)
	if err != nil {
		return nil, err
	}
	row, err := DecodeRow(key, data)
	if err != nil {
		return nil, err
	}
	if f.open == nil {
		f.open = map[string]*Row{}
	}
	f.open[key], f.order = row, append(f.order, row)
	return row, nil
}

// Settle seals and stores the rows handed out so far, and delivers their
// messages until there are none left. Outside of tests, derive is Derive.
func (f *Fold) Settle(derive func(*Row) *Gift) error {
	for len(f.order) > 0 {
		var messages []Message
		for _, row := range f.order {
			out := row.Seal(derive)
			messages = append(messages, out.Messages...)
			if out.Row != nil {
				if err := f.Rows.Set(row.Key(), out.Row); err != nil {
					return err
				}
			}
			if f.Sealed != nil {
				f.Sealed(row, out)
			}
		}
		f.open, f.order = nil, nil
		for i := range messages {
			row, err := f.Row(messages[i].To)
			if err != nil {
				return err
			}
			f.next++
			row.Handle(&messages[i], Position{Next: f.next})
		}
	}
	return nil
}
