package web

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParsePeriod(t *testing.T) {
	for _, c := range []struct{ text, zone, start, end string }{
		{" 2024-02 ", "UTC", "2024-02-01T00:00:00Z", "2024-03-01T00:00:00Z"},
		{"2025-03-30", "Europe/London", "2025-03-30T00:00:00Z", "2025-03-30T23:00:00Z"},
		{"2025-01-01t09:00:00+01:00", "Asia/Tokyo", "2025-01-01T08:00:00Z", "2025-01-01T08:00:00Z"},
		// These days skip their midnight, and the last has it twice.
		{"2024-09-08", "America/Santiago", "2024-09-08T04:00:00Z", "2024-09-09T03:00:00Z"},
		{"2024-03-31", "Asia/Beirut", "2024-03-30T22:00:00Z", "2024-03-31T21:00:00Z"},
		{"2020-10-30", "Asia/Amman", "2020-10-29T21:00:00Z", "2020-10-30T22:00:00Z"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		start, end, err := ParsePeriod(c.text, zone)
		if err != nil || start.UTC().Format(time.RFC3339) != c.start || end.UTC().Format(time.RFC3339) != c.end {
			t.Errorf("%s in %s is %s to %s, %v", c.text, c.zone, start.UTC(), end.UTC(), err)
		}
	}
}
