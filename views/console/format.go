package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"pledger/ledger"
)

const (
	day     = 24 * time.Hour
	unknown = "Not known"
)

// symbols has one currency for each sign. The others go by their code, so that
// no two currencies look alike.
var symbols = map[string]string{"USD": "$", "EUR": "€", "GBP": "£", "INR": "₹", "JPY": "¥"}

// money writes an amount in minor units with its currency's own decimals.
func money(amount int64, currency string) string {
	digits, negative := strings.CutPrefix(ledger.Decimal(amount, currency), "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	text := cmp.Or(symbols[currency], currency+"\u00a0") + grouped(whole)
	if fraction != "" {
		text += "." + fraction
	}
	if negative {
		return "−" + text
	}
	return text
}

func grouped(digits string) string {
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func number[N int | int64](n N) string { return grouped(strconv.FormatInt(int64(n), 10)) }

// count writes "1 gift" or "1,200 gifts".
func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func times(n int) string {
	switch n {
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return number(n) + " times"
}

func date(t ledger.Time) string { return formatTime(t, "2 January 2006") }

func shortDate(t ledger.Time) string { return formatTime(t, "2 Jan 2006") }

func moment(t ledger.Time) string { return formatTime(t, "2 Jan 2006, 15:04:05 UTC") }

func formatTime(t ledger.Time, layout string) string {
	if t == 0 {
		return unknown
	}
	return t.Std().Format(layout)
}

// span writes a duration in its largest whole unit.
func span(d time.Duration) string {
	switch {
	case d >= 2*day:
		return count(int(d/day), "day")
	case d >= time.Hour:
		return count(int(d/time.Hour), "hour")
	case d >= time.Minute:
		return count(int(d/time.Minute), "minute")
	}
	return "less than a minute"
}

func between(a, b ledger.Time) time.Duration { return b.Std().Sub(a.Std()).Abs() }

// pledge writes the standing instruction, such as "$25.00 a month", as far as it is known.
func pledge(amount *int64, currency, interval ledger.Text, every *int) string {
	if amount == nil || currency == "" {
		return ""
	}
	text := money(*amount, string(currency))
	switch {
	case interval == "":
		return text
	case every == nil || *every <= 1:
		return text + " a " + string(interval)
	}
	return text + " every " + count(*every, string(interval))
}

func pledgeOf(s *ledger.Subscription) string {
	return pledge(s.Amount, s.Currency, s.Interval, s.IntervalCount)
}

func donorName(d ledger.Donor) string {
	return cmp.Or(strings.TrimSpace(string(d.Name)), strings.TrimSpace(string(d.Email)), "Name not known")
}

func providerName(provider string) string {
	if provider == "paypal" {
		return "PayPal"
	}
	return capital(provider)
}

func capital(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

// words turns a code such as INSUFFICIENT_FUNDS into words. What is already a
// sentence only loses its full stop.
func words[S ~string](code S) string {
	text := strings.TrimSpace(string(code))
	if strings.Contains(text, " ") {
		return strings.TrimSuffix(text, ".")
	}
	return strings.ToLower(strings.NewReplacer("_", " ", ".", " ").Replace(text))
}

// value writes a field of a document that may be of any type.
func value(v any) string {
	switch v := v.(type) {
	case nil:
		return "none"
	case ledger.Time:
		return moment(v)
	case json.RawMessage:
		return string(v)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(v)
}

// tone names the colours that something is drawn in. Words always say the same.
type tone string

const (
	good  tone = "good"
	warn  tone = "warn"
	bad   tone = "bad"
	info  tone = "info"
	plain tone = "plain"
)

// label is a few words with a tone.
type label struct {
	Text string
	Tone tone
}

var statusLabels = map[ledger.Status]label{
	ledger.Pending:   {"Pending", plain},
	ledger.Trialing:  {"In trial", info},
	ledger.Active:    {"Active", good},
	ledger.PastDue:   {"Past due", warn},
	ledger.Lapsed:    {"Lapsed", bad},
	ledger.Paused:    {"Paused", info},
	ledger.Cancelled: {"Cancelled", plain},
	ledger.Completed: {"Completed", plain},
}

var paymentLabels = map[ledger.ContributionStatus]label{
	ledger.ContributionPending:           {"Waiting", plain},
	ledger.ContributionFailed:            {"Failed", bad},
	ledger.ContributionVoid:              {"Called off", plain},
	ledger.ContributionChargedBack:       {"Charged back", bad},
	ledger.ContributionDisputed:          {"Disputed", warn},
	ledger.ContributionRefunded:          {"Refunded", info},
	ledger.ContributionPartiallyRefunded: {"Partly refunded", info},
	ledger.ContributionPaid:              {"Paid", good},
}
