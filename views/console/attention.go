package console

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/topics"
	"pledger/views/index"
)

const (
	itemsShown    = 10
	straysPerPage = 50
	// backlog is more waiting messages than steady traffic explains.
	backlog = 1000
	// A provider has gone quiet after quietAfter, or sooner if payments are overdue.
	quietAfter        = 7 * day
	quietAfterOverdue = day
)

// concerns is whatever somebody should look at.
type concerns struct {
	Providers []providerHealth
	// Headlines has a few words for each kind of concern that there is.
	Headlines []string

	Unreadable, Overdue int
	Notices             []ledger.NoticeReport
	NoticeCount         int
	// Reports are each provider's latest, if it failed or left differences.
	Reports []reportView
	// NoNotices and NoReports say that these could not be read.
	NoNotices, NoReports bool
}

type providerHealth struct {
	Name        string
	LastWebhook ledger.Time
	Silence     string
	Quiet       bool
	Report      *reportView
}

func (con *console) concerns(c *gin.Context, counts index.Counts) (concerns, error) {
	k := concerns{Unreadable: counts.Live.Unreadable + counts.Test.Unreadable, Overdue: counts.Live.Overdue}
	ctx, cancel := context.WithTimeout(c.Request.Context(), brokerWait)
	defer cancel()
	latest, err := con.Reports.Latest(ctx)
	k.NoReports = err != nil
	k.Notices, k.NoticeCount, err = con.Notices.Failed(ctx, itemsShown)
	k.NoNotices = err != nil

	if !con.Connected() {
		k.headline(1, "pledger cannot reach its storage, so it takes in nothing new")
	}
	if lag := con.Views.Lag(); lag != nil && lag.Events+lag.Loop+lag.View > backlog {
		k.headline(1, "pledger is working through "+count(lag.Events+lag.Loop+lag.View, "message")+", so figures may be behind")
	}
	statuses := con.Views.ProviderStatuses(counts)
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		h := providerHealth{Name: name, LastWebhook: statuses[name].LastWebhookAt}
		if h.LastWebhook != 0 {
			silence := con.Now().Sub(h.LastWebhook.Std())
			h.Silence = span(silence)
			if h.Quiet, err = con.isQuiet(name, silence); err != nil {
				return k, err
			}
		}
		if h.Quiet {
			k.headline(1, providerName(name)+" has gone quiet")
		}
		if i := slices.IndexFunc(latest, func(r topics.Report) bool { return r.Provider == name }); i >= 0 {
			h.Report = new(viewOf(&latest[i]))
		}
		k.Providers = append(k.Providers, h)
	}
	for i := range latest {
		if r := viewOf(&latest[i]); !r.Clean() {
			k.Reports = append(k.Reports, r)
			k.headline(r.Unresolved, count(r.Unresolved, "unresolved difference")+" with "+providerName(r.Provider))
			k.headline(len(r.Error), fmt.Sprintf("reconciliation with %s met an error", providerName(r.Provider)))
		}
	}
	k.headline(k.Unreadable, count(k.Unreadable, "unreadable event"))
	k.headline(k.NoticeCount, count(k.NoticeCount, "failed notice"))
	k.headline(k.Overdue, count(k.Overdue, "overdue gift"))
	if k.NoNotices || k.NoReports {
		k.headline(1, "notices or reports could not be read")
	}
	return k, nil
}

func (k *concerns) headline(cases int, text string) {
	if cases > 0 {
		k.Headlines = append(k.Headlines, text)
	}
}

// isQuiet asks for evidence before a week is up, since a small charity can go
// days without a payment falling due.
func (con *console) isQuiet(provider string, silence time.Duration) (bool, error) {
	if silence < quietAfterOverdue || silence >= quietAfter {
		return silence >= quietAfter, nil
	}
	page, err := con.Views.Index.Find(index.Query{Provider: provider, Live: new(true), Overdue: true, Now: con.Now(), Limit: 1})
	return len(page.Documents) > 0, err
}

// strayList is some of the events that are in no gift's history.
type strayList struct {
	Name, Title, About string
	Total              int
	Events             []index.Stray
	Page               pager
	// Admin says whether the reader may open raw bodies.
	Admin bool
}

func (con *console) strays(c *gin.Context, name string, counts index.Counts, q index.Query) (list strayList, next string, err error) {
	list = strayList{Name: name, Admin: con.isAdmin(c)}
	if name == "unreadable" {
		list.Title, list.Total = "Unreadable events", counts.Live.Unreadable+counts.Test.Unreadable
		list.About = "These are stored safely, but pledger could not make sense of them, so a gift’s figures may be incomplete. Tell whoever runs pledger."
		list.Events, next, err = con.Views.Index.Unreadable(q)
		return list, next, err
	}
	list.Title, list.Total = "Events with no gift", counts.Live.Unlinked+counts.Test.Unlinked
	list.About = "These payment events are not linked to a regular gift. One-off donations stay here and need no action. Any other joins its gift by itself once the provider’s remaining messages arrive."
	list.Events, next, err = con.Views.Index.Unlinked(q)
	return list, next, err
}

func (con *console) showAttention(c *gin.Context) {
	var p struct {
		Concerns             concerns
		Unreadable, Unlinked strayList
	}
	counts, err := con.Views.Index.Counts(con.Now())
	if err == nil {
		p.Concerns, err = con.concerns(c, counts)
	}
	for name, list := range map[string]*strayList{"unreadable": &p.Unreadable, "unlinked": &p.Unlinked} {
		var next string
		if err == nil {
			*list, next, err = con.strays(c, name, counts, index.Query{Limit: itemsShown})
		}
		if next != "" {
			list.Page = pager{Summary: "The newest " + number(len(list.Events)), Links: []link{{Text: "See all", URL: "/attention/" + name}}}
		}
	}
	if err != nil {
		con.fail(c, err)
		return
	}
	con.render(c, http.StatusOK, "attention", "Needs attention", p)
}

func (con *console) showStrays(c *gin.Context) {
	name := c.Param("list")
	if name != "unreadable" && name != "unlinked" {
		con.notFound(c)
		return
	}
	after, ok := con.position(c)
	if !ok {
		return
	}
	var list strayList
	var next string
	counts, err := con.Views.Index.Counts(con.Now())
	if err == nil {
		list, next, err = con.strays(c, name, counts, index.Query{Limit: straysPerPage, After: after})
	}
	if err != nil {
		con.fail(c, err)
		return
	}
	list.Page = onward(c, next)
	con.render(c, http.StatusOK, "strays", list.Title, list)
}
