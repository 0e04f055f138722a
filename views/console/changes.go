package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pledger/ledger"
)

// change is a field that an event changed, ready to read.
type change struct {
	Link, Field, From, To string
}

var fieldNames = map[string]string{
	"provider_status": "Provider’s word for the status", "failure_count": "Failed attempts", "donor.id": "Donor’s ID",
	"retained": "Kept", "exists": "On record", "gross": "Given", "count": "Payments", "metadata": "References",
	// These take the middle and the last part of a nested field.
	"totals.": "Total %[2]s, %[1]s", "payments.": "Charge %s: %s", "refunds.": "Refund %s: %s", "disputes.": "Dispute %s: %s",
}

func fieldName(field string) string {
	if group, rest, nested := strings.Cut(field, "."); nested && fieldNames[group+"."] != "" {
		at := strings.LastIndexByte(rest, '.')
		return fmt.Sprintf(fieldNames[group+"."], rest[:max(at, 0)], strings.ToLower(fieldName(rest[at+1:])))
	}
	return cmp.Or(fieldNames[field], capital(words(strings.TrimSuffix(field, "_at"))))
}

func isMoney(field string) bool {
	return slices.Contains([]string{"amount", "gross", "refunded", "disputed", "retained", "fee"}, field)
}

func changesOf(g *ledger.Gift, i int) (changes []change) {
	s := &g.Subscription
	for _, k := range g.Changes(i, i+1)[0] {
		ch, currency := change{Field: fieldName(k.Field)}, ""
		if at := slices.IndexFunc(g.Contributions, func(c ledger.Contribution) bool { return c.ID == k.Contribution }); at >= 0 {
			ch.Link, currency = paymentPath(s, k.Contribution), g.Contributions[at].Currency
			if k.Field == "fee" {
				currency = string(g.Contributions[at].FeeCurrency)
			}
		}
		parts := strings.Split(k.Field, ".")
		if len(parts) == 3 && parts[0] == "totals" {
			currency = parts[1]
		}
		ch.From = fieldValue(parts[len(parts)-1], k.From, cmp.Or(currency, pledgedIn(g, i)))
		ch.To = fieldValue(parts[len(parts)-1], k.To, cmp.Or(currency, pledgedIn(g, i+1)))
		changes = append(changes, ch)
	}
	return changes
}

// pledgedIn returns the currency of the standing instruction before History[i].
func pledgedIn(g *ledger.Gift, i int) string {
	for _, a := range g.Amendments {
		if a.From.Currency != "" && a.From.Currency != a.To.Currency && slices.Contains(g.History[i:], a.Entry) {
			return a.From.Currency
		}
	}
	return string(g.Subscription.Currency)
}

// fieldValue writes a document's field, as money if it is that.
func fieldValue(field string, v any, currency string) string {
	amount, whole := v.(int64)
	switch {
	case whole && currency != "" && isMoney(field):
		return money(amount, currency)
	case field == "status":
		return words(value(v))
	}
	return value(v)
}
