package index

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"pledger/topics/store"
)

// hit is an entry of a list. Its position is its key without the list's prefix.
type hit struct {
	position string
	value    []byte
}

// span is the part of some lists that a page is taken from.
type span struct {
	// q gives the page's start and size.
	q Query
	// Positions must begin with within and, unless until is "", come before it.
	within, until string
}

// merge returns one page of the entries of several lists that keep admits, in
// the order of their positions, and where the next page begins. A nil keep
// admits all.
func merge(s *store.Store, lists []string, in span, keep func(position string, value []byte) bool) (hits []hit, next string, err error) {
	from, until, wanted := in.within, cmp.Or(in.until, store.After(in.within)), in.q.Limit+1
	if in.q.After != "" {
		from = max(from, in.q.After+"\x00")
	}
	for _, list := range lists {
		taken := 0
		if err := s.Range(list+from, list+until, func(key string, value []byte) bool {
			if position := key[len(list):]; keep == nil || keep(position, value) {
				hits, taken = append(hits, hit{position, bytes.Clone(value)}), taken+1
			}
			return taken < wanted
		}); err != nil {
			return nil, "", err
		}
		slices.SortFunc(hits, func(a, b hit) int { return strings.Compare(a.position, b.position) })
		if len(hits) >= wanted {
			hits, until = hits[:wanted], hits[wanted-1].position // the other lists need be read only this far
		}
	}
	if len(hits) == wanted {
		hits, next = hits[:in.q.Limit], hits[in.q.Limit-1].position
	}
	return hits, next, nil
}
