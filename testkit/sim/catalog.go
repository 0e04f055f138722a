package sim

import (
	"fmt"
	"strconv"
	"time"
)

// Interval is how often a gift is paid.
type Interval struct {
	Unit  string // day, week, month or year
	Count int
}

// The intervals that gifts use.
var (
	Daily     = Interval{"day", 1}
	Weekly    = Interval{"week", 1}
	Monthly   = Interval{"month", 1}
	Quarterly = Interval{"month", 3}
	Yearly    = Interval{"year", 1}
)

const (
	hour = 3600
	day  = 24 * hour
)

// after returns the time n intervals after anchor. Like the providers, it
// bills on the month's last day when the month is too short.
func (i Interval) after(anchor int64, n int) int64 {
	n *= i.Count
	switch i.Unit {
	case "day":
		return anchor + int64(n)*day
	case "week":
		return anchor + int64(n)*7*day
	case "year":
		n *= 12
	}
	from := time.Unix(anchor, 0).UTC()
	to := from.AddDate(0, n, 0)
	if to.Day() != from.Day() {
		to = to.AddDate(0, 0, -to.Day())
	}
	return to.Unix()
}

// currency holds amounts in the ISO 4217 minor unit.
type currency struct {
	code, lower string
	exponent    int
	perDollar   int64 // minor units worth about a dollar
	grain       int64 // the provider takes only multiples of this
	stripeScale int64 // Stripe's units in one ISO minor unit
}

var (
	usd = &currency{"USD", "usd", 2, 100, 1, 1}
	eur = &currency{"EUR", "eur", 2, 100, 1, 1}
	gbp = &currency{"GBP", "gbp", 2, 100, 1, 1}
	inr = &currency{"INR", "inr", 2, 8000, 1, 1}
	jpy = &currency{"JPY", "jpy", 0, 150, 1, 1}
	kwd = &currency{"KWD", "kwd", 3, 300, 10, 1}
	isk = &currency{"ISK", "isk", 0, 140, 1, 100}
	huf = &currency{"HUF", "huf", 2, 36000, 100, 1}
)

// currencies lists each provider's home currency first.
var currencies = map[Provider][]*currency{
	Stripe:   {usd, eur, eur, gbp, gbp, jpy, kwd, isk},
	PayPal:   {usd, eur, eur, gbp, jpy, huf},
	Razorpay: {inr, inr, inr, usd, jpy, kwd},
}

func (c *currency) round(amount int64) int64 { return amount - amount%c.grain }

// appendDecimal writes an amount in major units, as PayPal does.
func (c *currency) appendDecimal(b []byte, amount int64) []byte {
	if c.exponent == 0 {
		return strconv.AppendInt(b, amount, 10)
	}
	b = strconv.AppendInt(b, amount/100, 10) // PayPal has no currency with three decimals
	if c.grain == 100 {
		return b
	}
	return append(b, '.', byte('0'+amount/10%10), byte('0'+amount%10))
}

// plan is a Stripe price, or a PayPal or Razorpay plan. Gifts share them.
type plan struct {
	provider Provider
	currency *currency
	unit     int64
	interval Interval
	id       string
}

func (w *World) plan(p Provider, c *currency, unit int64, every Interval) *plan {
	key := plan{provider: p, currency: c, unit: unit, interval: every}
	if w.byKey[key] == nil {
		made := key
		made.id = string(appendID(nil, w.key, p, planID, 0, len(w.plans)))
		w.byKey[key], w.plans = &made, append(w.plans, &made)
	}
	return w.byKey[key]
}

// Donor is a made-up person.
type Donor struct {
	ID, Email, Name string
	Reference       string // the CRM's ID, which the gift carries as metadata

	given, family string
}

// No name needs escaping in JSON, so templates write them as they are.
var (
	givenNames  = []string{"Amber", "Birch", "Cedar", "Dune", "Élan", "Fern", "Garnet", "Hazel", "Indigo", "Juniper", "Kestrel", "Linden", "Maple"}
	familyNames = []string{"Example", "Sample", "Specimen", "Placeholder", "O'Test", "Müster", "Exemplar"}
	oddNames    = [][2]string{
		{"<b>Bold</b>", "<script>alert(1)</script>"},
		{"=SUM(1,2)", "Formula"},
		{"見本", "花子"},
		{"Пример", "Тестова"},
		{"उदाहरण", "दाता"},
		{"مثال", "متبرع"},
		{"Δείγμα", "Δωρητής"},
	}
)

func newDonor(g *Gift) Donor {
	n := g.index
	d := Donor{
		ID:        g.id(customerID, 0),
		Email:     fmt.Sprintf("donor%d@example.org", n+1),
		Reference: fmt.Sprintf("CRM-%06d", n+1),
		given:     givenNames[n%len(givenNames)],
		family:    familyNames[n%len(familyNames)],
	}
	if n%8 == 7 {
		odd := oddNames[n/8%len(oddNames)]
		d.given, d.family = odd[0], odd[1]
	}
	d.Name = d.given + " " + d.family
	return d
}
