package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// headroom is the garbage that may gather between two collections, besides a
	// quarter of the live heap. The embedded broker makes as much again of it.
	headroom, embeddedHeadroom = 48 << 20, 112 << 20
	// mostPercent keeps a small ledger's process small.
	mostPercent = 300
	// embeddedThreads keeps a small machine's cores busy: a goroutine that waits
	// for the broker's disk holds on to its thread's turn for a while.
	embeddedThreads = 4
)

// tuneRuntime fits Go's runtime to a service, except where GOGC or GOMAXPROCS is set.
func tuneRuntime(embedded bool) {
	room := uint64(headroom)
	if embedded {
		room = embeddedHeadroom
	}
	if os.Getenv("GOGC") == "" {
		paceCollector(room)
	}
	if embedded && os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < embeddedThreads {
		runtime.GOMAXPROCS(embeddedThreads)
	}
}

// paceCollector replaces Go's rule of letting the heap double. That collects too
// often while the heap is small, and doubles the buffers of a reprocess, which
// hold no pointers and are cheap to collect around.
func paceCollector(room uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(25+100*room/max(live[0].Value.Uint64(), 1), mostPercent)))
	runtime.AddCleanup(new([32]byte), paceCollector, room) // runs after the next collection
}
