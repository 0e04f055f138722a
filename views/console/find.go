package console

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/views/index"
)

const (
	giftsPerPage = 25
	maxSearch    = 200
	// maxOtherGifts bounds the histories that one gift's page derives.
	maxOtherGifts = 12
)

// option is one value that a filter can take.
type option struct{ Value, Text string }

var (
	modes    = []option{{"live", "Real gifts"}, {"test", "Test data"}}
	ticked   = []option{{"true", "Yes"}, {"false", "No"}}
	statuses = column(ledger.Statuses, func(s ledger.Status) option { return option{string(s), statusLabels[s].Text} })
)

// choice reads a filter. If that is neither empty nor an option, it says so and returns false.
func (con *console) choice(c *gin.Context, name string, options []option) (string, bool) {
	given := strings.ToLower(typed(c, name))
	values := column(options, func(o option) string { return o.Value })
	if given == "" || slices.Contains(values, given) {
		return given, true
	}
	con.badFilter(c, fmt.Sprintf("“%s” is not a choice for %s. The choices are: %s.", typed(c, name), name, strings.Join(values, ", ")))
	return "", false
}

func (con *console) badFilter(c *gin.Context, why string) {
	con.say(c, http.StatusBadRequest, message{
		Title: "That filter cannot be used", Text: why, Next: link{Text: "Start again", URL: c.Request.URL.EscapedPath()},
	})
}

// filter is a menu in the search form.
type filter struct {
	Name, Label, Chosen string
	Options             []option
}

type findPage struct {
	Search  string
	Filters []filter
	Overdue bool
	// Narrowed says that anything was searched for or filtered.
	Narrowed bool
	Gifts    []foundGift
	Strays   strayList
	Page     pager
}

type foundGift struct {
	ledger.Subscription
	Overdue bool
}

func (con *console) showFind(c *gin.Context) {
	now := con.Now()
	p := findPage{Search: typed(c, "q"), Filters: []filter{
		{Name: "status", Label: "Status", Options: statuses},
		{Name: "provider", Label: "Provider", Options: con.providers()},
		{Name: "mode", Label: "Show", Options: modes},
	}}
	for i := range p.Filters {
		f, ok := &p.Filters[i], false
		if f.Chosen, ok = con.choice(c, f.Name, f.Options); !ok {
			return
		}
	}
	overdue, ok := con.choice(c, "overdue", ticked)
	if !ok {
		return
	}
	if utf8.RuneCountInString(p.Search) > maxSearch {
		con.badFilter(c, fmt.Sprintf("A search can be up to %d characters long. Type just a name, an e-mail address or one ID.", maxSearch))
		return
	}
	p.Overdue = overdue == "true"
	q := index.Query{Search: p.Search, Status: ledger.Status(p.Filters[0].Chosen), Provider: p.Filters[1].Chosen, Overdue: p.Overdue}
	if mode := p.Filters[2].Chosen; mode != "" {
		q.Live = new(mode == "live")
	}
	p.Narrowed = q != index.Query{}
	q.Now, q.Limit = now, giftsPerPage
	if q.After, ok = con.position(c); !ok {
		return
	}

	page, gifts, err := con.find(q)
	if err != nil {
		con.fail(c, err)
		return
	}
	p.Gifts = column(gifts, func(s ledger.Subscription) foundGift { return foundGift{s, index.Overdue(&s, now)} })
	p.Strays, p.Page = strayList{Events: page.Strays, Admin: con.isAdmin(c)}, onward(c, page.Next)
	switch {
	case page.Total >= 0:
		p.Page.Summary = count(page.Total, "gift")
	case page.Next == "" && q.After == "":
		p.Page.Summary = count(len(gifts), "gift")
	default:
		p.Page.Summary = "More than " + count(giftsPerPage, "gift")
	}
	con.render(c, http.StatusOK, "find", "Find a gift", p)
}

func (con *console) providers() []option {
	return column(con.Views.Known, func(name string) option { return option{name, providerName(name)} })
}

func (con *console) find(q index.Query) (index.Page, []ledger.Subscription, error) {
	page, err := con.Views.Index.Find(q)
	if err != nil {
		return page, nil, err
	}
	gifts, err := page.Subscriptions()
	return page, gifts, err
}

// otherGifts returns the gifts of the same mode that share a gift's donor ID or
// e-mail address, and whether those are all of them.
func (con *console) otherGifts(s *ledger.Subscription) (others []*ledger.Gift, complete bool, err error) {
	keys := map[string]bool{}
	complete = true
	for _, q := range []index.Query{{Donor: string(s.Donor.ID), Provider: s.Provider}, {Donor: string(s.Donor.Email)}} {
		if strings.TrimSpace(q.Donor) == "" {
			continue
		}
		q.Live, q.Now, q.Limit = &s.Live, con.Now(), maxOtherGifts+1
		page, gifts, err := con.find(q)
		if err != nil {
			return nil, false, err
		}
		complete = complete && page.Next == ""
		for i := range gifts {
			keys[ledger.Key(gifts[i].Provider, gifts[i].ID)] = true
		}
	}
	delete(keys, ledger.Key(s.Provider, s.ID))
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		_, g, err := con.Views.Gift(ledger.SplitKey(key))
		if err != nil {
			return nil, false, err
		}
		if g != nil {
			others = append(others, g)
		}
	}
	return others, complete, nil
}
