package export

import (
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"pledger/ledger"
)

// byteOrderMark is what makes Excel read a CSV file as UTF-8.
const byteOrderMark = "\ufeff"

// A column is a heading and the way to fill its cell from a value.
type column[T any] struct {
	name string
	cell func(*line, T)
}

func heading[T any](columns []column[T]) []byte {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return []byte(byteOrderMark + strings.Join(names, ",") + "\r\n")
}

// line builds one record of RFC 4180. Package csv would leave a semicolon or a
// tab unquoted, and LibreOffice splits at those too.
type line []byte

// fill replaces a line with a value's record.
func fill[T any](l *line, columns []column[T], value T) {
	*l = (*l)[:0]
	for i, c := range columns {
		if i > 0 {
			*l = append(*l, ',')
		}
		c.cell(l, value)
	}
	*l = append(*l, '\r', '\n')
}

// breaks are where a spreadsheet can start a cell inside quotes: one that is
// set to split at semicolons or tabs does not see the quotes as such.
const breaks = ";\t\r\n"

// text writes a string, with an apostrophe wherever a formula could begin.
func (l *line) text(s string) {
	quoted := strings.ContainsAny(s, `,"`+breaks) || s != strings.TrimSpace(s)
	if quoted {
		*l = append(*l, '"')
	}
	if strings.IndexAny(s, "\t\r\n") == 0 || formula(s) {
		*l = append(*l, '\'')
	}
	for i, r := range s { // this also replaces bytes that are not UTF-8
		switch r {
		case 0:
			*l = utf8.AppendRune(*l, utf8.RuneError) // some importers stop at a zero byte
		case '"':
			*l = append(*l, '"', '"')
		default:
			*l = utf8.AppendRune(*l, r)
		}
		if quoted && strings.ContainsRune(breaks, r) && formula(s[i+1:]) {
			*l = append(*l, '\'')
		}
	}
	if quoted {
		*l = append(*l, '"')
	}
}

// formula reports whether a cell that began with s could be taken for one.
func formula(s string) bool {
	for _, r := range s {
		// An importer may drop these before it looks. A break is looked at in its turn.
		if dropped := r == '"' || unicode.IsSpace(r) || !unicode.IsGraphic(r); !dropped || strings.ContainsRune(breaks, r) {
			return strings.ContainsRune("=+-@＝＋－＠", r)
		}
	}
	return false
}

func (l *line) number(n int) { *l = strconv.AppendInt(*l, int64(n), 10) }

func (l *line) flag(b bool) { *l = strconv.AppendBool(*l, b) }

func (l *line) money(amount int64, currency string) {
	*l = append(*l, ledger.Decimal(amount, currency)...)
}

func (l *line) moneyIfKnown(amount *int64, currency ledger.Text) {
	if amount != nil {
		l.money(*amount, string(currency))
	}
}

func (l *line) time(t ledger.Time) {
	if t != 0 {
		*l = t.Std().AppendFormat(*l, time.RFC3339Nano)
	}
}

// ids writes the known IDs of some transactions, with spaces between them.
func (l *line) ids(transactions []ledger.Transaction) {
	var ids []string
	for _, t := range transactions {
		if t.ID != "" {
			ids = append(ids, string(t.ID))
		}
	}
	l.text(strings.Join(ids, " "))
}
