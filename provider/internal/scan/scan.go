// Package scan reads the few fields that pledger needs from a provider's JSON,
// in one pass and without copying. It is strict about syntax and lenient about
// types: a value of the wrong type reads as absent.
package scan

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"
	"unsafe"

	"github.com/go-faster/jx"
)

// maxDepth is how deep a body may nest.
const maxDepth = 128

// The reasons to refuse a body. Each is safe to show to the sender.
var (
	ErrNotObject = errors.New("the body is not a JSON object")
	ErrTooDeep   = errors.New("the body nests deeper than 128 levels")
	ErrNoID      = errors.New(`the body has no event ID in "id"`)
)

// Scanner is a position in a JSON text. Each method consumes the value there.
// The strings that they return may point into the text.
type Scanner struct {
	d      jx.Decoder
	broken bool
	unread bool // the loop body has not consumed the current value
}

// New starts at the beginning of a text.
func New(text []byte) *Scanner {
	s := new(Scanner)
	s.d.ResetBytes(text)
	return s
}

// Body starts at the beginning of a delivery, which must be an object.
func Body(body []byte) (*Scanner, error) {
	s := New(body)
	if s.d.Next() != jx.Object {
		return nil, ErrNotObject
	}
	if tooDeep(body) {
		return nil, ErrTooDeep
	}
	return s, nil
}

// End fails unless all of the text was consumed and is valid JSON.
func (s *Scanner) End() error {
	if s.broken || s.d.Skip() != io.EOF { //nolint:errorlint // a wrapped EOF is a value that was cut short
		return ErrNotObject
	}
	return nil
}

func tooDeep(body []byte) bool {
	if bytes.Count(body, []byte{'{'})+bytes.Count(body, []byte{'['}) <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(body) && depth <= maxDepth; i++ {
		switch c := body[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxDepth
}

func (s *Scanner) check(err error) {
	if err != nil {
		s.broken = true
	}
}

// take reports whether the value is of that type, and skips it if it is not.
func (s *Scanner) take(want jx.Type) bool {
	s.unread = false
	if s.broken {
		return false
	}
	if s.d.Next() == want {
		return true
	}
	s.check(s.d.Skip())
	return false
}

// finish skips the value if the loop body left it.
func (s *Scanner) finish() {
	if s.unread {
		s.unread = false
		s.check(s.d.Skip())
	}
}

// IsObject reports whether the value is an object, without consuming it.
func (s *Scanner) IsObject() bool { return s.d.Next() == jx.Object }

// IsString reports whether the value is a string, without consuming it.
func (s *Scanner) IsString() bool { return s.d.Next() == jx.String }

// Fields yields an object's keys, with the scanner at each one's value. It
// skips the values that the loop leaves. The loop must run to its end.
func (s *Scanner) Fields() iter.Seq[string] {
	return func(yield func(string) bool) {
		if !s.take(jx.Object) {
			return
		}
		fields, err := s.d.ObjIter()
		for s.check(err); !s.broken && fields.Next(); s.finish() {
			if s.unread = true; !yield(view(fields.Key())) {
				return
			}
		}
		s.check(fields.Err())
	}
}

// Items is Fields for an array, and yields indexes.
func (s *Scanner) Items() iter.Seq[int] {
	return func(yield func(int) bool) {
		if !s.take(jx.Array) {
			return
		}
		items, err := s.d.ArrIter()
		s.check(err)
		for i := 0; !s.broken && items.Next(); i++ {
			if s.unread = true; !yield(i) {
				return
			}
			s.finish()
		}
		s.check(items.Err())
	}
}

// Within calls read at the value of one key of an object.
func (s *Scanner) Within(key string, read func()) {
	for k := range s.Fields() {
		if k == key {
			read()
		}
	}
}

// Raw returns the value's JSON, or nil for null.
func (s *Scanner) Raw() []byte {
	s.unread = false
	if s.broken {
		return nil
	}
	raw, err := s.d.Raw()
	s.check(err)
	if raw = bytes.TrimSpace(raw); string(raw) == "null" {
		return nil
	}
	return raw
}

// String returns a string as it is, or "".
func (s *Scanner) String() string {
	if !s.take(jx.String) {
		return ""
	}
	text, err := s.d.StrBytes()
	s.check(err)
	return view(text)
}

// Scalar returns a string, or the JSON of a number or boolean, or "".
func (s *Scanner) Scalar() string {
	if next := s.d.Next(); next == jx.Number || next == jx.Bool {
		return view(s.Raw())
	}
	return s.String()
}

// Bool reports whether the value is true, or one of its spellings 1 and "1".
func (s *Scanner) Bool() bool {
	word := s.Scalar()
	return word == "true" || word == "1"
}

// Int is a whole number that may be absent.
type Int struct {
	N     int64
	Known bool
}

// Or returns the number, or otherwise if it is absent.
func (i Int) Or(otherwise int64) int64 {
	if i.Known {
		return i.N
	}
	return otherwise
}

// Int returns a whole number, which may be in quotes.
func (s *Scanner) Int() Int {
	digits := s.Scalar()
	if digits == "" {
		return Int{}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return Int{}
	}
	return Int{n, true}
}

// view spares a copy. It is safe because nothing edits a stored body.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
