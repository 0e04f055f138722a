package ledger

import (
	"encoding/json"
	"fmt"
	"time"
)

// Time is a moment in Unix milliseconds. Zero means unknown, and is null in JSON.
type Time int64

// lastSecond ends the year 9999, the last that RFC 3339 can write.
const lastSecond = 253402300799

// Unix converts Unix seconds. A time before 1970 or after 9999 is unknown.
func Unix(seconds int64) Time {
	if seconds < 0 || seconds > lastSecond {
		return 0
	}
	return Time(seconds * 1000)
}

// TimeOf converts a standard time. The zero time gives the zero Time.
func TimeOf(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Std returns t as a standard time in UTC.
func (t Time) Std() time.Time { return time.UnixMilli(int64(t)).UTC() }

// MarshalJSON writes RFC 3339 in UTC, or null.
func (t Time) MarshalJSON() ([]byte, error) {
	if t == 0 {
		return []byte("null"), nil
	}
	return t.Std().MarshalJSON()
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (t *Time) UnmarshalJSON(data []byte) error {
	var std time.Time
	err := std.UnmarshalJSON(data)
	*t = TimeOf(std)
	return err
}

// Text is a string that is null in JSON when it is empty.
type Text string

// MarshalJSON writes the string, or null.
func (t Text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(t))
}

// Source says how an event reached the ledger.
type Source uint8

// The sources of events. Their numbers are stored in rows.
const (
	Webhook Source = iota
	Reconciliation
)

func (s Source) String() string {
	if s == Reconciliation {
		return "reconciliation"
	}
	return "webhook"
}

// MarshalText writes the source's name.
func (s Source) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the source's name.
func (s *Source) UnmarshalText(name []byte) error {
	switch string(name) {
	case Webhook.String():
		*s = Webhook
	case Reconciliation.String():
		*s = Reconciliation
	default:
		return fmt.Errorf("unknown source %q", name)
	}
	return nil
}
