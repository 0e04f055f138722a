package console

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
)

// total is one of a gift's sums in one currency.
type total struct {
	Name, Note, Currency, Link string
	Amount                     int64

	field string
	// kinds are the movements that add up to it; nil means all.
	kinds []ledger.MovementKind
	// sign is -1 for a sum of money that left.
	sign int64
}

func totalsOf(s *ledger.Subscription, currency string) []total {
	t := s.Totals[currency]
	all := []total{
		{Name: "Given", Note: count(t.Count, "payment"), Amount: t.Gross, field: "gross", sign: 1,
			kinds: []ledger.MovementKind{ledger.MovementPayment}},
		{Name: "Refunded", Note: "To the donor", Amount: t.Refunded, field: "refunded", sign: -1,
			kinds: []ledger.MovementKind{ledger.MovementRefund, ledger.MovementRefundReversed}},
		{Name: "Disputed", Note: "Open or lost", Amount: t.Disputed, field: "disputed", sign: -1,
			kinds: []ledger.MovementKind{ledger.MovementDispute, ledger.MovementDisputeReversed}},
		{Name: "Kept", Note: "Before fees", Amount: t.Retained, field: "retained", sign: 1},
	}
	for i := range all {
		all[i].Currency = currency
		all[i].Link = giftPath(s.Provider, s.ID) + "/totals/" + url.PathEscape(currency) + "/" + all[i].field
	}
	return all
}

// line is one movement within a total, with the total so far.
type line struct {
	At              ledger.Time
	Text, Link      string
	Amount, Balance int64
}

// showTotal lists the movements that add up to a total, each with its event.
func (con *console) showTotal(c *gin.Context, _ *ledger.Row, g *ledger.Gift) {
	s, currency := &g.Subscription, c.Param("currency")
	totals := totalsOf(s, currency)
	i := slices.IndexFunc(totals, func(t total) bool { return t.field == c.Param("total") })
	if _, known := s.Totals[currency]; !known || i < 0 {
		con.notInGift(c, g, "total")
		return
	}
	t := totals[i]
	var lines []line
	var balance int64
	for _, m := range g.Movements() {
		if m.Currency == currency && (t.kinds == nil || slices.Contains(t.kinds, m.Kind)) {
			balance += t.sign * m.Amount
			lines = append(lines, line{m.At, movementLabel(m).Text, eventPath(s, m.Entry.ID), t.sign * m.Amount, balance})
		}
	}
	page := paginate(c, "lines", len(lines), eventsPerPage)
	con.render(c, http.StatusOK, "total", t.Name, struct {
		Gift  about
		Total total
		Lines []line
		Page  pager
	}{aboutGift(g), t, lines[page.From:page.To], page})
}
