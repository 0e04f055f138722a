package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is the garbage that may gather between two collections, besides a
// quarter of the live heap.
const headroom = 64 << 20

// paceCollector replaces Go's rule of letting the heap double, unless GOGC is
// set. That rule collects too often while the heap is small, and doubles the
// buffers of a reprocess, which hold no pointers and are cheap to collect around.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// Go takes a heap under 4 MiB for one of that size.
	debug.SetGCPercent(25 + int(100*headroom/max(live[0].Value.Uint64(), 4<<20)))
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceCollector() }, struct{}{}) // after the next collection
}

// minThreads is how many goroutines may run at once beside the embedded broker.
const minThreads = 4

// spareThreads keeps a small machine's cores busy, unless GOMAXPROCS is set. A
// goroutine that waits for the broker's disk holds on to its thread's turn.
func spareThreads() {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < minThreads {
		runtime.GOMAXPROCS(minThreads)
	}
}
