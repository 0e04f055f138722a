package console

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/topics"
)

const reportsPerPage = 30

type reportView struct {
	*topics.Report
	Result label
	Link   string
}

func viewOf(r *topics.Report) reportView {
	v := reportView{Report: r, Link: "/reconciliations/" + url.PathEscape(r.ID)}
	switch {
	case r.Outcome == topics.Failed:
		v.Result = label{"Failed", bad}
	case r.Unresolved > 0:
		v.Result = label{number(r.Unresolved) + " unresolved", bad}
	case r.Outcome == topics.Partial:
		v.Result = label{"Partly checked", warn}
	case r.Found > 0 && r.DryRun:
		v.Result = label{number(r.Found) + " to correct", warn}
	case r.Found > 0:
		v.Result = label{number(r.Found) + " corrected", info}
	default:
		v.Result = label{"All agrees", good}
	}
	return v
}

// difference is a topics.Difference, ready to read.
type difference struct {
	Kind, Object, Link, Field, Ours, Theirs string
	Result                                  label
}

// OpenDifferences returns the first few that no correction removed.
func (v reportView) OpenDifferences() (open []difference) {
	for _, d := range v.Differences {
		if d.Unresolved && len(open) < itemsShown {
			open = append(open, v.difference(d))
		}
	}
	return open
}

func (v reportView) difference(d topics.Difference) difference {
	out := difference{Kind: capital(d.Kind), Object: d.Object, Field: fieldName(d.Field), Ours: side(d.Ours), Theirs: side(d.Theirs)}
	switch d.Kind {
	case "subscription":
		out.Kind = "Gift"
	case "contribution":
		out.Kind = "Payment"
	case "payment":
		out.Kind = "Charge"
	}
	if d.Subscription != "" {
		out.Link = giftPath(v.Provider, string(d.Subscription))
	}
	switch {
	case d.Currency != "":
		out.Ours, out.Theirs = amountIn(d.Ours, string(d.Currency)), amountIn(d.Theirs, string(d.Currency))
	case isMoney(d.Field):
		out.Field += ", in the currency’s smallest unit"
	case d.Field == "status":
		out.Ours, out.Theirs = words(out.Ours), words(out.Theirs)
	}
	switch {
	case d.Unresolved:
		out.Result = label{"Unresolved", bad}
	case v.DryRun:
		out.Result = label{"Not corrected", warn}
	default:
		out.Result = label{"Corrected", good}
	}
	return out
}

func amountIn(raw json.RawMessage, currency string) string {
	amount, err := strconv.ParseInt(string(raw), 10, 64)
	if err != nil {
		return side(raw)
	}
	return money(amount, currency)
}

// side writes what one side of a difference holds.
func side(raw json.RawMessage) string {
	var v any
	if len(raw) > 0 && json.Unmarshal(raw, &v) != nil {
		return string(raw)
	}
	switch v := v.(type) {
	case map[string]any, []any:
		return string(raw)
	case bool:
		return map[bool]string{true: "yes", false: "no"}[v]
	case string:
		if t, err := time.Parse(time.RFC3339, v); err == nil {
			return moment(ledger.TimeOf(t))
		}
	}
	return value(v)
}

func (con *console) showReports(c *gin.Context) {
	before, ok := con.position(c)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(c.Request.Context(), brokerWait)
	defer cancel()
	reports, err := con.Reports.Reports(ctx, "", before, reportsPerPage+1)
	if err != nil {
		con.fail(c, err)
		return
	}
	var next string
	if len(reports) > reportsPerPage {
		reports, next = reports[:reportsPerPage], reports[reportsPerPage-1].ID
	}
	con.render(c, http.StatusOK, "reports", "Reconciliation", struct {
		Reports []reportView
		Page    pager
	}{column(reports, func(r topics.Report) reportView { return viewOf(&r) }), onward(c, next)})
}

func (con *console) showReport(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), brokerWait)
	defer cancel()
	r, err := con.Reports.Report(ctx, c.Param("id"))
	if err != nil {
		con.fail(c, err)
		return
	}
	if r == nil {
		con.say(c, http.StatusNotFound, message{
			Title: "There is no such report", Text: "The link may have been cut short.", Next: link{Text: "See all reports", URL: "/reconciliations"},
		})
		return
	}
	v := viewOf(r)
	var open, settled []difference
	for _, d := range r.Differences {
		if d.Unresolved {
			open = append(open, v.difference(d))
		} else {
			settled = append(settled, v.difference(d))
		}
	}
	con.render(c, http.StatusOK, "report", "Reconciliation with "+providerName(r.Provider), struct {
		Report      reportView
		Differences []difference
	}{v, append(open, settled...)})
}
