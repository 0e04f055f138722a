// Package changes serves the two derived topics over HTTP, for a CRM that has
// no Kafka client.
package changes

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
	"pledger/views"
	"pledger/views/schema"
	"pledger/web"
)

const (
	// pageBytes ends a page early, so that large documents cannot make a huge one.
	pageBytes = 8 << 20
	patience  = 10 * time.Second
)

// Kind says which kind of document changed.
type Kind string

// The kinds of document.
const (
	Subscription Kind = "subscription"
	Contribution Kind = "contribution"
)

// JSONSchema implements schema.Describer.
func (Kind) JSONSchema() *jsonschema.Schema { return schema.Enum(Subscription, Contribution) }

// Change is one record of a derived topic.
type Change struct {
	Type     Kind            `json:"type"`
	Provider string          `json:"provider"`
	ID       string          `json:"id"`
	Deleted  bool            `json:"deleted"`
	Document json.RawMessage `json:"document" jsonschema:"The whole subscription or contribution, or null if it was deleted."`
}

// Page is the changes that follow a cursor.
type Page struct {
	Data []Change `json:"data"`
	Next string   `json:"next" jsonschema:"The cursor to resume from. It is never null."`
	More bool     `json:"more" jsonschema:"Whether more changes are there already."`
}

// Register adds the route.
func Register(port *views.Port, cluster *topics.Cluster) {
	port.Handle(views.Route{
		Method: http.MethodGet, Path: "/v1/changes", Summary: "Changed documents and deletions, from a cursor on",
		Description: "Without a cursor it begins with every document. One document's changes come in order, and a change can come twice.",
		Query:       views.Paged(), Answer: Page{},
		Errors: map[int]string{http.StatusGone: "The cursor is another ledger's, or the derived topics were rebuilt. Start again with no cursor."},
	}, feed{cluster}.serve)
}

type feed struct{ *topics.Cluster }

func (f feed) start() cursor {
	return cursor{ledger: f.Epoch(f.Events), topics: f.Epoch(f.Subscriptions, f.Contributions), next: make(topics.Offsets, 2*f.Partitions)}
}

func gone(c *gin.Context, code, cause string) {
	web.Fail(c, http.StatusGone, code, cause+"; start again with no cursor, and drop the documents that do not come again")
}

// readCursor reads the request's cursor. If that is bad, it answers and returns false.
func (f feed) readCursor(c *gin.Context) (cursor, bool) {
	start, text := f.start(), strings.TrimSpace(c.Query("cursor"))
	if text == "" {
		return start, true
	}
	switch at, ok := parseCursor(text); {
	case !ok:
		web.Fail(c, http.StatusBadRequest, "bad_cursor", "cursor must be the value of next from an earlier page of /v1/changes")
	case at.ledger != start.ledger || len(at.next) != len(start.next):
		gone(c, "other_ledger", "the cursor is another ledger's")
	case at.topics != start.topics:
		// A rebuilt topic has every document again, but not the old deletions.
		gone(c, "rebuilt", "a derived topic has been rebuilt since the cursor was given")
	default:
		return at, true
	}
	return start, false
}

func (f feed) serve(c *gin.Context) {
	limit, ok := views.ReadLimit(c)
	if !ok {
		return
	}
	at, ok := f.readCursor(c)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(c.Request.Context(), patience)
	defer cancel()
	ends, err := f.ends(ctx)
	if err == nil && ends.Behind(at.next) > 0 {
		if err = f.Unchanged(ctx); err == nil {
			gone(c, "rewound", "the cursor is past the end of the derived topics, as after a restore of older files")
			return
		}
	}
	page := Page{Data: []Change{}}
	if err == nil {
		err = f.fill(ctx, &page, at.next, ends, limit)
	}
	if err != nil {
		views.Unavailable(c, err)
		return
	}
	page.Next, page.More = at.String(), at.next.Behind(ends) > 0
	c.JSON(http.StatusOK, &page)
}

func (f feed) ends(ctx context.Context) (topics.Offsets, error) {
	subscriptions, err := f.Ends(ctx, f.Subscriptions)
	if err != nil {
		return nil, err
	}
	contributions, err := f.Ends(ctx, f.Contributions)
	return append(subscriptions, contributions...), err
}

// fill adds changes to a page, and moves next past them.
func (f feed) fill(ctx context.Context, page *Page, next, ends topics.Offsets, limit int) error {
	size := 0
	room := func() bool { return len(page.Data) < limit && size < pageBytes }
	for i := range next {
		kind, topic := Subscription, f.Subscriptions
		if i >= f.Partitions {
			kind, topic = Contribution, f.Contributions
		}
		for next[i] < ends[i] && room() {
			records, after, err := f.ReadAt(ctx, topic, int32(i%f.Partitions), next[i])
			if err != nil {
				return fmt.Errorf("reading %s: %w", topic, err)
			}
			for _, r := range records {
				if !room() {
					after = r.Offset
					break
				}
				page.Data, size = append(page.Data, changeOf(kind, r)), size+len(r.Value)
			}
			next[i] = after
		}
	}
	return nil
}

func changeOf(kind Kind, r *kgo.Record) Change {
	provider, id := ledger.SplitKey(string(r.Key))
	return Change{Type: kind, Provider: provider, ID: id, Deleted: r.Value == nil, Document: r.Value}
}
