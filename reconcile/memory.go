package reconcile

import (
	"runtime/debug"
	"sync"
)

// frugalPercent is the collector's headroom while history is being brought in.
// That fills every buffer of the pipeline for a long time, and the usual
// headroom would double them all. They hold no pointers, so collecting is cheap.
const frugalPercent = 25

// frugal counts the runs that want the lower headroom, which is the process's.
var frugal struct {
	sync.Mutex
	runs, usual int
}

// saveMemory lowers the collector's headroom until its result is called. It
// leaves a lower one alone, and a collector that is turned off.
func saveMemory() (restore func()) {
	frugal.Lock()
	defer frugal.Unlock()
	if frugal.runs++; frugal.runs == 1 {
		frugal.usual = debug.SetGCPercent(frugalPercent)
		debug.SetGCPercent(min(frugal.usual, frugalPercent))
	}
	return func() {
		frugal.Lock()
		defer frugal.Unlock()
		if frugal.runs--; frugal.runs == 0 {
			debug.SetGCPercent(frugal.usual)
		}
	}
}
