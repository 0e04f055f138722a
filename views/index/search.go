package index

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"pledger/ledger"
	"pledger/topics/store"
)

// search takes the text as the first of these that anything has: an object's
// or event's ID, a donor's ID or address, the words of a name, and the
// beginning of an address.
func (f *finder) search() error {
	text := addressIn(f.q.Search)
	if strings.Contains(text, " ") {
		_, err := f.searchNames(text)
		return err
	}
	if found, err := f.searchIDs(text); found || err != nil {
		return err
	}
	term := donorTerm(text)
	in := span{q: f.q, within: donorPosition(term)}
	whole, err := f.size(byDonor+in.within, 1)
	if err != nil || term == "" {
		return err
	}
	if whole == 0 {
		if !strings.Contains(text, "@") {
			if found, err := f.searchNames(text); found || err != nil {
				return err
			}
		}
		in.within = addresses + term
	}
	return f.list([]string{byDonor}, in, f.keepDonor)
}

// addressIn returns the address in what a mail program copies, such as
// "Name <address>" or "mailto:address", and any other text as it is.
func addressIn(text string) string {
	for _, field := range strings.Fields(text) {
		if strings.Contains(field, "@") {
			return strings.TrimPrefix(strings.Trim(field, `<>,;"`), "mailto:")
		}
	}
	return strings.Join(strings.Fields(text), " ")
}

// size counts the keys that begin with prefix, up to most.
func (f *finder) size(prefix string, most int) (n int, err error) {
	err = f.store.Range(prefix, store.After(prefix), func(string, []byte) bool { n++; return n < most })
	return n, err
}

// searchIDs reports whether an object or an event has the ID.
func (f *finder) searchIDs(id string) (found bool, err error) {
	gifts := map[string]bool{}
	// PayPal's IDs are in capitals however they are typed.
	for _, id := range slices.Compact([]string{id, strings.ToUpper(id)}) {
		for _, search := range []func(string, map[string]bool) error{f.searchObjects, f.searchEvents} {
			if !found {
				if err := search(id, gifts); err != nil {
					return false, err
				}
				found = len(gifts)+len(f.page.Strays) > 0
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(gifts)) {
		if key <= f.q.After || !f.passes(key) {
			continue
		}
		if len(f.page.Documents) == f.q.Limit {
			return true, nil
		}
		f.page.Documents, f.page.Next = append(f.page.Documents, f.document(key)), key
	}
	f.page.Next = ""
	return found, nil
}

// searchObjects needs no entries for invoices, payments, refunds and disputes:
// each has a row that names its subscription.
func (f *finder) searchObjects(id string, gifts map[string]bool) error {
	for _, provider := range f.providers() {
		row, err := f.table.Row(ledger.Key(provider, id))
		if err != nil {
			return err
		}
		f.follow(row, row.Entries, gifts)
	}
	return nil
}

func (f *finder) searchEvents(id string, gifts map[string]bool) error {
	prefix := eventKey(id, "")
	return f.store.Range(prefix, store.After(prefix), func(key string, _ []byte) bool {
		row, err := f.table.Row(key[len(prefix):])
		if err != nil {
			f.failure = err
			return false
		}
		if i := slices.IndexFunc(row.Entries, func(e *ledger.Entry) bool { return e.ID == id }); i >= 0 {
			f.follow(row, row.Entries[i:i+1], gifts)
		}
		return true
	})
}

// follow notes the gift that a row is or belongs to, and the strays among the entries.
func (f *finder) follow(row *ledger.Row, entries []*ledger.Entry, gifts map[string]bool) {
	if len(row.Events()) > 0 {
		gifts[row.Key()] = true
	} else if id := row.Subscription(); id != "" {
		gifts[ledger.Key(row.Provider, id)] = true
	}
	for _, e := range entries {
		if (e.Unreadable != "" || e.Unlinked()) && len(f.page.Strays) < f.q.Limit {
			f.page.Strays = append(f.page.Strays, strayOf(row, e))
		}
	}
}

// providers returns those that have gifts or strays.
func (f *finder) providers() []string {
	var names []string
	for c := range f.totals {
		switch c.measure {
		case gifts:
			names = append(names, facetOf(c.live, c.label).provider)
		case unlinkedEvents, unreadableEvents:
			names = append(names, c.label)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// rare is the number of names up to which the words of a search are compared.
const rare = 256

// searchNames walks the names that have the search's rarest word, and checks
// the other words in each entry. It reports whether any name has that word.
func (f *finder) searchNames(text string) (found bool, err error) {
	words := queryWords(text)
	if len(words) == 0 {
		return false, nil
	}
	// A position begins with the word that was chosen, which later pages keep to.
	q := f.q
	place, after, _ := strings.Cut(q.After, " ")
	chosen, err := strconv.Atoi(place)
	if q.After = after; err != nil || chosen < 0 || chosen >= len(words) {
		fewest := rare + 1
		for i, word := range words {
			n, err := f.size(byName+word, min(fewest, 1+(len(words)-1)*rare))
			if err != nil || n == 0 {
				return false, err
			}
			if i == 0 || n < fewest {
				chosen, fewest = i, n
			}
		}
	}
	err = f.list([]string{byName}, span{q: q, within: words[chosen]}, func(position string, value []byte) bool {
		facet, name, _ := strings.Cut(string(value), " ")
		if !q.admits(parseFacet(facet)) || slices.ContainsFunc(words, func(word string) bool { return firstWith(name, word) == "" }) {
			return false
		}
		// Anna Annand has two entries under "ann", and only the first counts.
		word, key, _ := strings.Cut(position, sep)
		return word == firstWith(name, words[chosen]) && (!q.Overdue && q.Donor == "" || f.passes(key))
	})
	if f.page.Next != "" {
		f.page.Next = strconv.Itoa(chosen) + " " + f.page.Next
	}
	return true, err
}

// firstWith returns the first of a name's words that begins with prefix, or "".
func firstWith(name, prefix string) string {
	for word := range strings.SplitSeq(name, " ") {
		if strings.HasPrefix(word, prefix) {
			return word
		}
	}
	return ""
}
