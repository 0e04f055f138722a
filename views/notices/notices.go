// Package notices serves the list of notices and the retry of failed ones.
package notices

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/views"
	"pledger/web"
)

// Desk knows what has become of notices, in any process.
type Desk interface {
	List(ctx context.Context, filter ledger.NoticeFilter, after string, limit int) (page []ledger.NoticeReport, next string, err error)
	Retry(ctx context.Context, id string) (int, error)
}

// Retried is the answer to a retry.
type Retried struct {
	Retried int `json:"retried" jsonschema:"How many failed notices will be POSTed again."`
}

// Register adds the routes.
func Register(port *views.Port, desk Desk) {
	port.Handle(views.Route{
		Method: http.MethodGet, Path: "/v1/notices", Summary: "Notices that are waiting, sent, failed and suppressed, with the reason",
		Description: "Gift by gift, and oldest first within each. The list reaches back a week further than --notify-max-age; failed notices stay in it.",
		Answer:      views.List[ledger.NoticeReport]{},
		Query: views.Paged(
			views.Param{Name: "status", Enum: words(ledger.NoticeStatuses), Description: "Only notices with this status."},
			views.Param{Name: "type", Enum: words(ledger.NoticeTypes), Description: "Only notices of this type."},
			views.Param{Name: "provider", Description: "Only this provider's."},
			views.Param{Name: "subscription", Description: "Only those of the subscription with this ID."}),
	}, func(c *gin.Context) { list(c, desk) })
	port.Handle(views.Route{
		Method: http.MethodPost, Path: "/v1/notices/retry", Admin: true, Summary: "POST failed notices again now",
		Description: "Each keeps its ID, and goes out only if it is still true.",
		Query:       []views.Param{{Name: "id", Description: "Only this notice."}},
		Answer:      Retried{}, Errors: map[int]string{http.StatusNotFound: "No failed notice has that ID."},
	}, func(c *gin.Context) { retry(c, desk) })
}

func words[T ~string](all []T) []string {
	list := make([]string, len(all))
	for i, word := range all {
		list[i] = string(word)
	}
	return list
}

// choose reads a parameter that is empty or one of some words. If it is
// neither, it answers 400 and returns false.
func choose[T ~string](c *gin.Context, name string, all []T, into *T) bool {
	*into = T(strings.ToLower(strings.TrimSpace(c.Query(name))))
	if *into == "" || slices.Contains(all, *into) {
		return true
	}
	web.Fail(c, http.StatusBadRequest, "bad_"+name, fmt.Sprintf("%s must be one of %s", name, strings.Join(words(all), ", ")))
	return false
}

func list(c *gin.Context, desk Desk) {
	filter := ledger.NoticeFilter{
		Provider: strings.ToLower(strings.TrimSpace(c.Query("provider"))), SubscriptionID: strings.TrimSpace(c.Query("subscription")),
	}
	paging, ok := views.ReadPaging(c)
	if !ok || !choose(c, "status", ledger.NoticeStatuses, &filter.Status) || !choose(c, "type", ledger.NoticeTypes, &filter.Type) {
		return
	}
	page, next, err := desk.List(c.Request.Context(), filter, paging.After, paging.Limit)
	if err != nil {
		views.Unavailable(c, err)
		return
	}
	views.WriteList(c, page, next)
}

func retry(c *gin.Context, desk Desk) {
	id := strings.TrimSpace(c.Query("id"))
	switch n, err := desk.Retry(c.Request.Context(), id); {
	case err != nil:
		views.Unavailable(c, err)
	case n == 0 && id != "":
		web.Fail(c, http.StatusNotFound, "not_failed", fmt.Sprintf("no failed notice has the ID %.60q", id))
	default:
		c.JSON(http.StatusOK, Retried{n})
	}
}
