package index

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"pledger/ledger"
	"pledger/topics/store"
)

// Query asks for a page of subscriptions. A zero field filters nothing.
type Query struct {
	Provider string
	Status   ledger.Status
	Live     *bool
	// Donor is a donor's whole ID or e-mail address.
	Donor string
	// Search is the beginnings of words of a donor's name, the beginning of an
	// e-mail address, or any of the provider's IDs.
	Search string
	// Overdue is judged at Now, or at the present time if that is zero.
	Overdue bool
	Now     time.Time
	// Limit is the page's size, and After the previous page's Next.
	Limit int
	After string
}

const defaultLimit = 50

func (q Query) tidy() Query {
	q.Provider, q.Donor, q.Search = strings.ToLower(strings.TrimSpace(q.Provider)), donorTerm(q.Donor), strings.TrimSpace(q.Search)
	if q.Limit < 1 {
		q.Limit = defaultLimit
	}
	if q.Now.IsZero() {
		q.Now = time.Now()
	}
	return q
}

func (q Query) admits(f facet) bool {
	return (q.Provider == "" || q.Provider == f.provider) && (q.Status == "" || q.Status == f.status) && (q.Live == nil || *q.Live == f.live)
}

// Page is one page of subscriptions: in the order of provider and ID or, for
// the overdue and for searches, of the due date and of what matched.
type Page struct {
	// Documents holds the subscriptions' JSON.
	Documents []json.RawMessage
	// Next is "" on the last page.
	Next string
	// Total counts all pages, and is -1 for a search or a donor.
	Total int
	// Strays are the unlinked and unreadable events that Search is the ID of, or
	// that are filed under it.
	Strays []Stray
}

// Subscriptions decodes the page's documents.
func (p Page) Subscriptions() ([]ledger.Subscription, error) {
	docs := make([]ledger.Subscription, len(p.Documents))
	for i, document := range p.Documents {
		if err := json.Unmarshal(document, &docs[i]); err != nil {
			return nil, err
		}
	}
	return docs, nil
}

// Find returns the page that a query asks for, as of the newest change.
func (x *Index) Find(q Query) (Page, error) {
	f := finder{Index: x, q: q.tidy(), page: Page{Total: -1}}
	err := x.table.Read(func(s *store.Store) error {
		f.store = s
		if err := f.find(); err != nil {
			return err
		}
		return f.failure
	})
	return f.page, err
}

// finder answers one query.
type finder struct {
	*Index
	store   *store.Store
	q       Query
	page    Page
	failure error // from a filter, which cannot return it
}

func (f *finder) find() error {
	q := f.q
	facets, total := f.facets()
	switch {
	case q.Search != "":
		return f.search()
	case q.Donor != "":
		return f.list([]string{byDonor}, span{q: q, within: donorPosition(q.Donor)}, f.keepDonor)
	}
	f.page.Total = total
	in, list := span{q: q}, statusList
	if q.Overdue {
		in.until, list = sortable(int64(overdueBefore(q.Now))), dueList
	} else if q.Provider != "" {
		in.within = ledger.Key(q.Provider, "")
	}
	if !q.Overdue && q.Status == "" && q.Live == nil {
		hits, next, err := merge(f.store, []string{documents}, in, nil)
		for _, h := range hits {
			f.page.Documents = append(f.page.Documents, h.value)
		}
		f.page.Next = next
		return err
	}
	var lists []string
	for facet := range facets {
		lists = append(lists, list(facet))
	}
	slices.Sort(lists)
	return f.list(slices.Compact(lists), in, nil)
}

// facets returns the facets that the query's filters admit and that hold any
// gifts, and the number of those gifts.
func (f *finder) facets() (facets map[facet]bool, total int) {
	facets = map[facet]bool{}
	wanted, firstInTime := gifts, dayOf(overdueBefore(f.q.Now))
	if f.q.Overdue {
		wanted = giftsDue
	}
	for c, s := range f.totals {
		if c.measure == wanted && (wanted == gifts || c.period < firstInTime) {
			if facet := facetOf(c.live, c.label); f.q.admits(facet) {
				facets[facet], total = true, total+int(s.count)
			}
		}
	}
	return facets, total
}

// rowOf returns the row's key that a position ends with.
func rowOf(position string) string {
	if _, row, found := strings.Cut(position, sep); found {
		return row
	}
	return position
}

// list fills the page from lists whose positions end with a row's key.
func (f *finder) list(lists []string, in span, keep func(string, []byte) bool) error {
	hits, next, err := merge(f.store, lists, in, keep)
	f.page.Next = next
	for _, h := range hits {
		f.page.Documents = append(f.page.Documents, f.document(rowOf(h.position)))
	}
	return err
}

// document returns a subscription's JSON, or nil if the row is none.
func (f *finder) document(key string) json.RawMessage {
	document, err := f.store.Get(documents + key)
	if err != nil {
		f.failure = err
	}
	return document
}

func (f *finder) keepDonor(position string, value []byte) bool {
	return f.q.admits(parseFacet(string(value))) && (!f.q.Overdue && f.q.Search == "" || f.passes(rowOf(position)))
}

// passes tests a subscription's document against the query's filters.
func (f *finder) passes(key string) bool {
	document := f.document(key)
	if q := f.q; document == nil || q.Provider == "" && q.Status == "" && q.Live == nil && q.Donor == "" && !q.Overdue {
		return document != nil
	}
	var doc ledger.Subscription
	if err := json.Unmarshal(document, &doc); err != nil {
		f.failure = err
	}
	return f.q.admits(facet{doc.Live, doc.Status, doc.Provider}) && (!f.q.Overdue || Overdue(&doc, f.q.Now)) &&
		(f.q.Donor == "" || f.q.Donor == donorTerm(string(doc.Donor.ID)) || f.q.Donor == donorTerm(string(doc.Donor.Email)))
}
