package views

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/web"
)

// fetchWait bounds the wait for the broker to hand back a raw body.
const fetchWait = 5 * time.Second

// Event is one event of a subscription's history.
type Event struct {
	ID         string          `json:"id"`
	Type       string          `json:"type"`
	OccurredAt ledger.Time     `json:"occurred_at"`
	ReceivedAt ledger.Time     `json:"received_at"`
	Deliveries int             `json:"deliveries" jsonschema:"How often it arrived, the first time included."`
	Source     ledger.Source   `json:"source"`
	Changes    []ledger.Change `json:"changes" jsonschema:"The fields of the documents that it changed, at its place in the history."`
}

func (s *Service) addGiftRoutes(port *Port) {
	const path = "/v1/subscriptions/:provider/:id"
	unknown := map[int]string{http.StatusNotFound: "There is no such subscription."}
	port.Handle(Route{Method: http.MethodGet, Path: path, Summary: "One subscription", Answer: ledger.Subscription{}, Errors: unknown},
		s.withGift(func(c *gin.Context, _ *ledger.Row, gift *ledger.Gift) { c.JSON(http.StatusOK, &gift.Subscription) }))
	port.Handle(Route{
		Method: http.MethodGet, Path: path + "/contributions", Summary: "A subscription's contributions, oldest first",
		Query: Paged(), Answer: List[ledger.Contribution]{}, Errors: unknown,
	}, s.withGift(listContributions))
	port.Handle(Route{
		Method: http.MethodGet, Path: path + "/events", Summary: "A subscription's history, in the order it happened",
		Query: Paged(), Answer: List[Event]{}, Errors: unknown,
	}, s.withGift(listEvents))
	port.Handle(Route{
		Method: http.MethodGet, Path: path + "/events/:event/raw", Admin: true, Summary: "An event's body, as it was received",
		Description: "For an unlinked or unreadable event, id is its object.",
		Answer:      object{}, Errors: map[int]string{http.StatusNotFound: "There is no such event."},
	}, s.getRaw)
}

// Gift returns a subscription's row and all that follows from it, as of the
// newest change. The gift is nil if there is no such subscription.
func (s *Service) Gift(provider, id string) (*ledger.Row, *ledger.Gift, error) {
	row, err := s.table.Row(ledger.Key(strings.ToLower(strings.TrimSpace(provider)), strings.TrimSpace(id)))
	if err != nil {
		return nil, nil, err
	}
	return row, ledger.Derive(row), nil
}

func (s *Service) withGift(answer func(*gin.Context, *ledger.Row, *ledger.Gift)) gin.HandlerFunc {
	return func(c *gin.Context) {
		switch row, gift, err := s.Gift(c.Param("provider"), c.Param("id")); {
		case err != nil:
			Unavailable(c, err)
		case gift != nil:
			answer(c, row, gift)
		case row.Subscription() != "":
			web.Fail(c, http.StatusNotFound, "not_found", fmt.Sprintf("%s is no subscription; it belongs to the subscription %s", row.ID, row.Subscription()))
		default:
			web.Fail(c, http.StatusNotFound, "not_found", "there is no such subscription")
		}
	}
}

// window returns the bounds of the page that a request asks for among n items.
// A position names the last item served, so a late event that lands before it
// repeats nothing. If that item is gone, the next page begins at its place.
func window(c *gin.Context, n int, id func(int) string) (from, to int, next string, ok bool) {
	paging, ok := ReadPaging(c)
	if !ok {
		return 0, 0, "", false
	}
	if place, last, found := strings.Cut(paging.After, " "); found {
		from, _ = strconv.Atoi(place)
		from = min(max(from, 0), n)
		for i := range n {
			if id(i) == last {
				from = i + 1
			}
		}
	}
	if to = min(from+paging.Limit, n); to < n {
		next = strconv.Itoa(to-1) + " " + id(to-1)
	}
	return from, to, next, true
}

func listContributions(c *gin.Context, _ *ledger.Row, gift *ledger.Gift) {
	all := gift.Contributions
	if from, to, next, ok := window(c, len(all), func(i int) string { return all[i].ID }); ok {
		WriteList(c, all[from:to], next)
	}
}

func listEvents(c *gin.Context, _ *ledger.Row, gift *ledger.Gift) {
	from, to, next, ok := window(c, len(gift.History), func(i int) string { return gift.History[i].ID })
	if !ok {
		return
	}
	events := make([]Event, to-from)
	for i, changes := range gift.Changes(from, to) {
		e := gift.History[from+i]
		events[i] = Event{
			ID: e.ID, Type: e.Type, OccurredAt: e.At, ReceivedAt: e.ReceivedAt, Deliveries: 1 + e.Repeats, Source: e.Source,
			Changes: append([]ledger.Change{}, changes...),
		}
	}
	WriteList(c, events, next)
}

func (s *Service) getRaw(c *gin.Context) {
	row, _, err := s.Gift(c.Param("provider"), c.Param("id"))
	if err != nil {
		Unavailable(c, err)
		return
	}
	// The history comes first: of an event filed under two keys, it has the copy that counts.
	entries := append(row.Events(), row.Entries...)
	i := slices.IndexFunc(entries, func(e *ledger.Entry) bool { return e.ID == strings.TrimSpace(c.Param("event")) })
	if i < 0 {
		web.Fail(c, http.StatusNotFound, "not_found", "there is no such event under that subscription or object")
		return
	}
	ctx, cancel := context.WithTimeout(c.Request.Context(), fetchWait)
	defer cancel()
	event, err := s.cluster.Fetch(ctx, row.HomeKey(entries[i]), entries[i].Offset)
	if err != nil {
		Unavailable(c, err)
		return
	}
	c.Data(http.StatusOK, "application/json", event.Body)
}
