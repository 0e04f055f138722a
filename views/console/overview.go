package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/views/index"
)

const monthsShown = 12

type overviewPage struct {
	// Mode is live or test. Other is the number of gifts of the other mode.
	Mode              string
	Other             int
	Count             index.Count
	Unpriced          int
	Concerns          concerns
	Currencies        []currencyTab
	Currency          string
	Recurring, Giving *chart
	Flow              *chart
	Shares            []share
}

type currencyTab struct {
	index.Currency
	Link    string
	Current bool
}

// share is the gifts of one status.
type share struct {
	label
	Gifts   int
	Percent float64
	Link    string
}

func (con *console) showOverview(c *gin.Context) {
	now := con.Now()
	counts, err := con.Views.Index.Counts(now)
	if err != nil {
		con.fail(c, err)
		return
	}
	mode, ok := con.choice(c, "mode", modes)
	if !ok {
		return
	}
	p := overviewPage{Mode: "live", Count: counts.Live, Other: counts.Test.Subscriptions}
	if mode == "test" || mode == "" && counts.Live.Subscriptions == 0 && counts.Test.Subscriptions > 0 {
		p = overviewPage{Mode: "test", Count: counts.Test, Other: counts.Live.Subscriptions}
	}
	trend, err := con.Views.Index.Trend(p.Mode == "live", now, monthsShown)
	if err == nil {
		p.Concerns, err = con.concerns(c, counts)
	}
	if err != nil {
		con.fail(c, err)
		return
	}
	if !p.plot(c, trend) {
		con.badFilter(c, "No gift here is in the currency “"+typed(c, "currency")+"”.")
		return
	}
	for _, status := range ledger.Statuses {
		gifts := p.Count.ByStatus[status]
		percent := hundredths(100 * float64(gifts) / float64(max(1, p.Count.Subscriptions)))
		p.Shares = append(p.Shares, share{statusLabels[status], gifts, percent, "/subscriptions?mode=" + p.Mode + "&status=" + string(status)})
	}
	con.render(c, http.StatusOK, "overview", "Overview", p)
}

// plot draws the charts. It fails if the currency asked for has no gifts.
func (p *overviewPage) plot(c *gin.Context, trend index.Trend) bool {
	months := column(trend.Months, func(m index.Month) time.Time { return m.Start })
	p.Unpriced = trend.Unpriced
	p.Flow = barChart("New and lapsed gifts by month", "", months,
		series{Name: "New", Values: column(trend.Months, func(m index.Month) int64 { return int64(m.New) })},
		series{Name: "Lapsed", Tone: bad, Values: column(trend.Months, func(m index.Month) int64 { return int64(m.Lapsed) })},
		series{Name: "Cancelled", Unplotted: true, Values: column(trend.Months, func(m index.Month) int64 { return int64(m.Cancelled) })})

	asked := typed(c, "currency")
	shown := slices.IndexFunc(trend.Currencies, func(k index.Currency) bool { return asked == "" || strings.EqualFold(k.Code, asked) })
	if shown < 0 {
		return asked == ""
	}
	for i, k := range trend.Currencies {
		p.Currencies = append(p.Currencies, currencyTab{k, "/?mode=" + p.Mode + "&currency=" + url.QueryEscape(k.Code), i == shown})
	}
	k := trend.Currencies[shown]
	p.Currency = k.Code
	p.Recurring = lineChart("Monthly recurring amount in "+k.Code, k.Code, months,
		series{Name: "Monthly amount", Values: column(k.Months, func(m index.Giving) int64 { return m.Recurring })})
	p.Giving = barChart("Giving by month in "+k.Code, k.Code, months,
		series{Name: "Given", Unplotted: true, Values: column(k.Months, func(m index.Giving) int64 { return m.Gross })},
		series{Name: "Refunded", Unplotted: true, Values: column(k.Months, func(m index.Giving) int64 { return m.Refunded })},
		series{Name: "Disputed", Unplotted: true, Values: column(k.Months, func(m index.Giving) int64 { return m.Disputed })},
		series{Name: "Kept", Values: column(k.Months, func(m index.Giving) int64 { return m.Net })})
	return true
}

func column[Row, Cell any](rows []Row, cell func(Row) Cell) []Cell {
	cells := make([]Cell, len(rows))
	for i, row := range rows {
		cells[i] = cell(row)
	}
	return cells
}
