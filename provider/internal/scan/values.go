package scan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"pledger/ledger"
)

const (
	maxID    = 255
	maxText  = 1024
	maxCount = 1_000_000
)

// ID returns a string that is fit for keys and URLs. See CleanID.
func (s *Scanner) ID() string { return CleanID(s.String()) }

// CleanID replaces an ID that is too long or not printable by its digest,
// which tells it from others just as well.
func CleanID(id string) string {
	if len(id) <= maxID && (plain(id) || utf8.ValidString(id) && !strings.ContainsFunc(id, unicode.IsControl)) {
		return id
	}
	return Digest([]byte(id))
}

func plain(text string) bool {
	for i := range len(text) {
		if text[i]-' ' > '~'-' ' {
			return false
		}
	}
	return true
}

// Digest returns the SHA-256 of data, in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Text returns a string as valid UTF-8 of at most 1 KiB, without space around it.
func (s *Scanner) Text() string {
	text := strings.TrimSpace(s.String())
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "")
	}
	return text
}

// Count returns a small number that is not negative, or 0.
func (s *Scanner) Count() int { return s.Int().Count() }

// Count returns the number, kept between 0 and a million.
func (i Int) Count() int { return int(min(max(i.N, 0), maxCount)) }

// Unix returns a time given in Unix seconds, or 0.
func (s *Scanner) Unix() ledger.Time { return ledger.Unix(s.Int().N) }

// Time returns a time in RFC 3339, cut to whole seconds, or 0.
func (s *Scanner) Time() ledger.Time { return ParseTime(s.String()) / 1000 * 1000 }

// ParseTime reads RFC 3339, also with no colon in the zone or, for UTC, no
// zone. It returns 0 for anything else.
func ParseTime(text string) ledger.Time {
	if text == "" {
		return 0
	}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil && ledger.Unix(t.Unix()) != 0 {
			return ledger.TimeOf(t)
		}
	}
	return 0
}

// Currency returns a three-letter code in upper case, or "".
func (s *Scanner) Currency() string {
	code := s.String()
	if len(code) != 3 || (code[0]|' ')-'a' > 25 || (code[1]|' ')-'a' > 25 || (code[2]|' ')-'a' > 25 {
		return ""
	}
	return strings.ToUpper(code)
}

// Amount returns the number if it is one that an event may state.
func (i Int) Amount() (int64, bool) { return i.N, i.Known && i.N >= 0 && i.N <= ledger.MaxAmount }

// Missing is the reason why an event is unreadable if it lacks a field.
func Missing(field string) error { return fmt.Errorf("%s is missing or not valid", field) }

// Unknown is the reason why an event is unreadable if a status is new to pledger.
func Unknown(field, word string) error {
	if word == "" {
		return Missing(field)
	}
	return fmt.Errorf("%s %.40q is not one that pledger knows", field, word)
}
