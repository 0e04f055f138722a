package console

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/views/index"
)

const (
	paymentsPerPage = 12
	eventsPerPage   = 40
)

// about names the gift that a page belongs to.
type about struct {
	*ledger.Subscription
	Name, Link string
}

func aboutGift(g *ledger.Gift) about {
	s := &g.Subscription
	return about{s, donorName(s.Donor), giftPath(s.Provider, s.ID)}
}

type giftPage struct {
	Gift        about
	Why         explanation
	WhyLink     string
	Overdue     bool
	Expected    ledger.Time
	Unreadable  int
	Twice       verdict
	Totals      [][]total
	Payments    []payment
	PaymentPage pager
	// Failures are the latest of those that name no payment.
	Failures []ledger.Failure
	Timeline timeline
	Others   []about
	// References are the provider's metadata, such as the donor's ID in a CRM.
	References map[string]json.RawMessage
}

type timeline struct {
	Events []happening
	Page   pager
}

// withGift answers for a gift that cannot be shown.
func (con *console) withGift(show func(*gin.Context, *ledger.Row, *ledger.Gift)) gin.HandlerFunc {
	return func(c *gin.Context) {
		switch row, g, err := con.Views.Gift(c.Param("provider"), c.Param("id")); {
		case err != nil:
			con.fail(c, err)
		case g != nil:
			show(c, row, g)
		default:
			con.say(c, http.StatusNotFound, message{
				Title: "There is no such gift",
				Text:  "pledger has no gift with this ID. It may be mistyped, or be the ID of a payment, or the gift may be so new that its provider has not reported it yet.",
				Next:  link{Text: "Search for this ID", URL: "/subscriptions?q=" + url.QueryEscape(row.ID)},
			})
		}
	}
}

func (con *console) notInGift(c *gin.Context, g *ledger.Gift, what string) {
	con.say(c, http.StatusNotFound, message{
		Title: "There is no such " + what, Text: "This gift has no such " + what + ". The link may have been cut short.",
		Next: link{Text: "Open the gift", URL: aboutGift(g).Link},
	})
}

func (con *console) showGift(c *gin.Context, row *ledger.Row, g *ledger.Gift) {
	others, complete, err := con.otherGifts(&g.Subscription)
	if err != nil {
		con.fail(c, err)
		return
	}
	s, now := &g.Subscription, ledger.TimeOf(con.Now())
	p := giftPage{
		Gift: aboutGift(g), Why: explain(g, now), WhyLink: eventPath(s, s.StatusEvent), Overdue: index.Overdue(s, con.Now()),
		Expected: index.Expected(s), Twice: chargedTwice(g, others), Timeline: timelineOf(c, g, g.History),
		PaymentPage: paginate(c, "payments", len(g.Contributions), paymentsPerPage),
	}
	_ = json.Unmarshal(s.Metadata, &p.References) // an object, or nothing
	for _, e := range row.Entries {
		if e.Unreadable != "" {
			p.Unreadable++
		}
	}
	if !complete {
		p.Twice.Notes = append(p.Twice.Notes, "This donor has many gifts, and only "+number(len(others))+" of the others were compared.")
	}
	for _, currency := range slices.Sorted(maps.Keys(s.Totals)) {
		p.Totals = append(p.Totals, totalsOf(s, currency))
	}
	for i := p.PaymentPage.To - 1; i >= p.PaymentPage.From; i-- {
		p.Payments = append(p.Payments, paymentOf(g, i))
	}
	for _, f := range slices.Backward(g.Failures) {
		if f.Contribution == "" && len(p.Failures) < paymentsPerPage {
			p.Failures = append(p.Failures, f)
		}
	}
	for _, other := range others {
		p.Others = append(p.Others, aboutGift(other))
	}
	con.render(c, http.StatusOK, "gift", p.Gift.Name, p)
}

func timelineOf(c *gin.Context, g *ledger.Gift, entries []*ledger.Entry) timeline {
	t, n := timeline{Page: paginate(c, "timeline", len(entries), eventsPerPage)}, newNarrator(g)
	for _, e := range entries[t.Page.From:t.Page.To] {
		t.Events = append(t.Events, n.tell(e))
	}
	return t
}

func (con *console) showPayment(c *gin.Context, _ *ledger.Row, g *ledger.Gift) {
	i := slices.IndexFunc(g.Contributions, func(k ledger.Contribution) bool { return k.ID == c.Param("payment") })
	if i < 0 {
		con.notInGift(c, g, "payment")
		return
	}
	behind := map[string]bool{}
	for _, id := range g.Contributions[i].Events {
		behind[id] = true
	}
	entries := slices.DeleteFunc(slices.Clone(g.History), func(e *ledger.Entry) bool { return !behind[e.ID] })
	con.render(c, http.StatusOK, "payment", "A payment", struct {
		Gift     about
		Payment  payment
		Timeline timeline
	}{aboutGift(g), paymentOf(g, i), timelineOf(c, g, entries)})
}

func (con *console) showEvent(c *gin.Context, _ *ledger.Row, g *ledger.Gift) {
	i := slices.IndexFunc(g.History, func(e *ledger.Entry) bool { return e.ID == c.Param("event") })
	if i < 0 {
		con.notInGift(c, g, "event")
		return
	}
	con.render(c, http.StatusOK, "event", "An event", struct {
		Gift    about
		Event   happening
		Changes []change
	}{aboutGift(g), newNarrator(g).tell(g.History[i]), changesOf(g, i)})
}
