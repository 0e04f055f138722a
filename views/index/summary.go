package index

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"pledger/ledger"
)

// summary is all that one row puts in the index.
type summary struct {
	entries []entry // sorted by key
	tallies []tally
	// events and eventHash tell which of a gift's event IDs are indexed.
	events    int
	eventHash uint64
	gift      bool // not stored
}

// entry is a key of the store. A stored summary has only its value's hash.
type entry struct {
	key   string
	value []byte
	hash  uint64
}

func (s *summary) reset() { *s = summary{entries: s.entries[:0], tallies: s.tallies[:0]} }

func (s *summary) empty() bool { return len(s.entries)+len(s.tallies) == 0 }

func (s *summary) put(key string, value []byte) {
	s.entries = append(s.entries, entry{key, value, xxhash.Sum64(value)})
}

// fill makes the summary of a row. It fails if the rules do, so that one odd
// gift cannot stop the view of all the others.
func (s *summary) fill(row *ledger.Row) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("deriving row %s: %v", row.Key(), cause)
		}
	}()
	s.reset()
	if gift := ledger.Derive(row); gift != nil {
		if err := s.addGift(row.Key(), gift); err != nil {
			return err
		}
	}
	for _, e := range row.Entries {
		switch {
		case e.Unreadable != "":
			s.addStray(unreadable, row, e)
		case e.Ignored:
			s.count(cell{measure: ignoredEvents, live: e.Live}, 1, int64(e.Repeats))
		case e.Unlinked():
			s.addStray(unlinked, row, e)
		}
	}
	s.sort()
	return nil
}

// fillDamaged lists a row that cannot be read among the unreadable events.
func (s *summary) fillDamaged(row *ledger.Row, damage error) {
	s.reset()
	e := &ledger.Entry{ID: row.ID, Facts: ledger.Facts{Type: "pledger.row", Live: true}, Unreadable: damage.Error() + "; run pledger verify"}
	s.addStray(unreadable, row, e)
	s.sort()
}

func (s *summary) sort() {
	slices.SortFunc(s.entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	s.entries = slices.CompactFunc(s.entries, func(a, b entry) bool { return a.key == b.key })
}

func (s *summary) addGift(key string, gift *ledger.Gift) error {
	doc := &gift.Subscription
	document, err := json.Marshal(doc)
	if err != nil {
		return err
	}
	s.gift = true
	f := facet{doc.Live, doc.Status, doc.Provider}
	text := f.String()
	s.put(documents+key, document)
	s.put(statusList(f)+key, present)
	for _, id := range [...]ledger.Text{doc.Donor.ID, doc.Donor.Email} {
		if term := donorTerm(string(id)); term != "" {
			s.put(byDonor+donorPosition(term)+key, []byte(text))
		}
	}
	if words := nameWords(string(doc.Donor.Name)); len(words) > 0 {
		value := []byte(text + " " + strings.Join(words, " "))
		for _, word := range words {
			s.put(byName+word+sep+key, value)
		}
	}
	s.countGift(f, gift)
	if expected := Expected(doc); expected != 0 {
		s.put(dueList(f)+sortable(int64(expected))+sep+key, present)
		s.count(cell{giftsDue, f.live, dayOf(expected), f.label()}, 1, 0)
	}
	return nil
}

func statusList(f facet) string { return byStatus + modeOf(f.live) + string(f.status) + sep }

func dueList(f facet) string { return byDue + f.String() + sep }
