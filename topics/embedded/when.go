package embedded

import "time"

// A compaction ends with a pause that grows with the log, so it takes more
// growth to earn one the more webhooks would have to wait.
const (
	leastGrowth = 1 << 20
	quietGrowth = 16 << 20
	busyGrowth  = 256 << 20
	rushGrowth  = 1 << 30

	quietAfter = 5 * time.Second
	// A rush is a window in which the log grew by as much as about 10,000 webhooks.
	rushWindow, rushBytes = 10 * time.Second, 20 << 20
)

// traffic follows the log's size to tell a rush.
type traffic struct {
	since  time.Time
	bytes  int64 // the log's, then
	rushed bool  // in the window before
}

func (t *traffic) rush(now time.Time, logBytes int64) bool {
	grown := !t.since.IsZero() && logBytes-t.bytes >= rushBytes
	if now.Sub(t.since) >= rushWindow {
		*t = traffic{now, logBytes, grown}
	}
	return grown || t.rushed
}

func growthToCompact(logBytes int64, quiet, rush, diskLow bool) int64 {
	switch {
	case diskLow:
		return max(leastGrowth, logBytes/64)
	case quiet:
		return max(quietGrowth, logBytes/16)
	case rush:
		return max(rushGrowth, logBytes/4*3)
	}
	return max(busyGrowth, logBytes/2)
}
