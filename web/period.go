package web

import (
	"fmt"
	"strings"
	"time"
)

// ParsePeriod reads a month or a date in a time zone, or an RFC 3339 time, and
// returns its first instant and the one after its last. For a time they are equal.
func ParsePeriod(text string, zone *time.Location) (start, end time.Time, err error) {
	text = strings.TrimSpace(text)
	if t, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
		return t, t, nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return dawn(day, zone), dawn(day.AddDate(0, 0, 1), zone), nil
	}
	if month, err := time.Parse("2006-01", text); err == nil {
		return dawn(month, zone), dawn(month.AddDate(0, 1, 0), zone), nil
	}
	return start, end, fmt.Errorf("%.60q is not a date like 2026-01-31, a month like 2026-01 or a time like 2026-01-31T09:00:00Z", text)
}

// dawn returns the first instant of a date in a zone. That is not midnight
// where the clocks skip it, and is the earlier one where they repeat it.
func dawn(date time.Time, zone *time.Location) time.Time {
	t := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	since, until := t.ZoneBounds()
	if t.Day() != date.Day() {
		return until
	}
	if before := since.Add(-time.Second); !since.IsZero() && before.Format(time.DateOnly) == date.Format(time.DateOnly) {
		_, offset := before.Zone()
		return date.Add(-time.Duration(offset) * time.Second)
	}
	return t
}
