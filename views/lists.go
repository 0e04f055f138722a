package views

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/views/index"
	"pledger/web"
)

func statusNames() (names []string) {
	for _, status := range ledger.Statuses {
		names = append(names, string(status))
	}
	return names
}

func (s *Service) addListRoutes(port *Port) {
	provider := Param{Name: "provider", Description: "Only this provider's."}
	live := Param{Name: "live", Type: "boolean", Description: "Only live data, or only test data."}
	filters := Paged(provider,
		Param{Name: "status", Description: "Only those with this status.", Enum: statusNames()},
		Param{Name: "donor", Description: "A donor's whole ID or e-mail address."},
		live,
		Param{Name: "overdue", Type: "boolean", Description: "If true, only those with a payment that was expected and has not been heard of, longest overdue first."},
		Param{Name: "search", Description: "The beginnings of words of a donor's name, the beginning of an e-mail address, or the provider's ID of a subscription, customer, invoice, payment, refund, dispute or event."},
	)
	port.Handle(Route{
		Method: http.MethodGet, Path: "/v1/subscriptions", Summary: "Subscriptions, by provider and ID",
		Query: filters, Answer: List[ledger.Subscription]{},
	}, serveList(s, filters, func(q index.Query) ([]json.RawMessage, string, error) {
		page, err := s.Index.Find(q)
		return page.Documents, page.Next, err
	}))

	filters = Paged(provider, live)
	port.Handle(Route{
		Method: http.MethodGet, Path: "/v1/unlinked", Summary: "Payment events whose subscription is not known, newest first",
		Query: filters, Answer: List[index.Stray]{},
	}, serveList(s, filters, s.Index.Unlinked))
	port.Handle(Route{
		Method: http.MethodGet, Path: "/v1/unreadable", Summary: "Events that could not be interpreted, newest first",
		Query: filters, Answer: List[index.Stray]{},
	}, serveList(s, filters, s.Index.Unreadable))
}

func serveList[T any](s *Service, params []Param, list func(index.Query) ([]T, string, error)) gin.HandlerFunc {
	return func(c *gin.Context) {
		q, err := s.readQuery(c.Request.URL.RawQuery, params)
		if err != nil {
			web.Fail(c, http.StatusBadRequest, "bad_filter", err.Error())
			return
		}
		paging, ok := ReadPaging(c)
		if !ok {
			return
		}
		order := orderOf(q)
		if q.After, ok = strings.CutPrefix(paging.After, order); !ok && paging.After != "" {
			web.Fail(c, http.StatusBadRequest, "bad_cursor", "cursor is from a list with another donor, search or overdue; repeat the filters on every page")
			return
		}
		q.Limit = paging.Limit
		items, next, err := list(q)
		if err != nil {
			Unavailable(c, err)
			return
		}
		if next != "" {
			next = order + next
		}
		WriteList(c, items, next)
	}
}

// orderOf names the filters that decide a list's order. A position means
// nothing under others.
func orderOf(q index.Query) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Appendf(nil, "%q %q %t", q.Donor, q.Search, q.Overdue)))
}

// readQuery refuses what it would otherwise have to ignore: a list that drops
// a misspelt filter looks like an answer to it.
func (s *Service) readQuery(raw string, params []Param) (q index.Query, err error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, fmt.Errorf("the query string is malformed: %w", err)
	}
	var names []string
	for _, p := range params {
		names = append(names, p.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(names, name) {
			return q, fmt.Errorf("%.40q is no parameter of this list, which takes %s", name, strings.Join(names, ", "))
		}
		if len(values[name]) > 1 {
			return q, fmt.Errorf("%s may be given only once", name)
		}
	}
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(values.Get(name))) }

	q.Provider, q.Search = word("provider"), values.Get("search")
	if q.Provider != "" && !s.knows(q.Provider) {
		return q, fmt.Errorf("provider must be one of %s", strings.Join(s.Known, ", "))
	}
	q.Status = ledger.Status(strings.NewReplacer(" ", "_", "-", "_", "canceled", "cancelled").Replace(word("status")))
	if q.Status != "" && !slices.Contains(ledger.Statuses, q.Status) {
		return q, fmt.Errorf("status must be one of %s", strings.Join(statusNames(), ", "))
	}
	if q.Donor = word("donor"); strings.Contains(q.Donor, "@") {
		q.Donor = strings.ReplaceAll(q.Donor, " ", "+") // a plus that was not escaped
	}
	if values.Has("donor") && q.Donor == "" {
		// A CRM that looks up a donor with no address must not get everybody's gifts.
		return q, errors.New("donor is empty; give an ID or an e-mail address, or leave it out")
	}
	if text := word("live"); text != "" {
		live, err := strconv.ParseBool(text)
		if q.Live = &live; err != nil {
			return q, errors.New("live must be true or false")
		}
	}
	if text := word("overdue"); text != "" {
		if q.Overdue, _ = strconv.ParseBool(text); !q.Overdue {
			return q, errors.New("overdue must be true, or left out")
		}
	}
	return q, nil
}
