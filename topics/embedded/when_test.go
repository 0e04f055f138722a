package embedded

import (
	"testing"
	"time"
)

func TestARushPutsCompactionOffUntilItIsOver(t *testing.T) {
	var seen traffic
	now, logBytes := time.Unix(1e9, 0), int64(4<<30)
	for _, stretch := range []struct {
		name      string
		perSecond int64
		diskLow   bool
		want      bool
	}{
		{"a trickle", 100 << 10, false, true},
		{"a rush", 10 << 20, false, false},
		{"a rush on a full disk", 10 << 20, true, true},
		{"a trickle again", 100 << 10, false, true},
	} {
		var rush bool
		for range 30 {
			now, logBytes = now.Add(time.Second), logBytes+stretch.perSecond
			rush = seen.rush(now, logBytes)
		}
		if got := logBytes/5*3 >= growthToCompact(logBytes, false, rush, stretch.diskLow); got != stretch.want {
			t.Errorf("%s: compacts a log that is three fifths growth: %v", stretch.name, got)
		}
	}
}
