package console

import (
	"fmt"
	"strconv"

	"github.com/gin-gonic/gin"

	"pledger/views"
)

// pager is a window on a long list that is ordered oldest first.
type pager struct {
	From, To int
	Summary  string
	Links    []link
}

// paginate reads a page's number from a parameter, which is also the list's
// anchor. The first page is the newest, and a number out of range gives the nearest.
func paginate(c *gin.Context, name string, total, size int) pager {
	last := max(1, (total+size-1)/size)
	page, _ := strconv.Atoi(typed(c, name))
	page = min(max(page, 1), last)
	p := pager{From: max(0, total-page*size), To: total - (page-1)*size}
	p.Summary = fmt.Sprintf("Showing %s to %s of %s", number(p.From+1), number(p.To), number(total))
	add := func(text string, to int, offered bool) {
		if offered {
			p.Links = append(p.Links, link{Text: text, URL: withQuery(c, name, strconv.Itoa(to)) + "#" + name})
		}
	}
	add("Earliest", last, page < last-1)
	add("Earlier", page+1, page < last)
	add("Later", page-1, page > 1)
	add("Latest", 1, page > 2)
	return p
}

// onward links a list that can only be read forwards to its next page, given
// that page's position, and back to its first.
func onward(c *gin.Context, next string) (p pager) {
	if typed(c, "cursor") != "" {
		p.Links = append(p.Links, link{Text: "First page", URL: withQuery(c, "cursor", "")})
	}
	if next != "" {
		p.Links = append(p.Links, link{Text: "Next page", URL: withQuery(c, "cursor", views.CursorFor(c, next))})
	}
	return p
}

// position reads what onward put in a link. If that is damaged, it says so and returns false.
func (con *console) position(c *gin.Context) (string, bool) {
	position, ok := views.ReadCursor(c)
	if !ok {
		con.badFilter(c, "The link to this page of the list has been cut short or changed.")
	}
	return position, ok
}
