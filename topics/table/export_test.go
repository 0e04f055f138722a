package table

import "time"

// AgeSave makes the save that has taken its rows look stuck, and reports
// whether there is one.
func (t *Table) AgeSave() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leaving != nil {
		t.savingSince.Store(new(time.Now().Add(-stuckAfter)))
	}
	return t.leaving != nil
}
