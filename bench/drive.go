package main

import (
	"context"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

// roundSize is how many requests are prepared at once. They take about a
// gigabyte, and the slowest peer gets through them before Stripe's five-minute
// limit on a signature.
const roundSize = 200_000

// contender is a running server that takes webhooks.
type contender struct {
	addr string
	pids []int
	// settle waits for work that follows the answers, if there is any.
	settle func(context.Context) error
}

// load says how a stream is delivered.
type load struct {
	connections int
	// accepted, if set, is told of each 200 by the connection that got it.
	accepted func(delivery int, sent time.Time)
}

// outcome is what one run measured.
type outcome struct {
	answers
	// readable holds sampled times from sending a delivery to seeing it.
	readable   []time.Duration
	deliveries int
	seconds    float64
	server     usage
	loadCPU    float64
}

func (o outcome) rate() float64 { return float64(o.deliveries) / o.seconds }

func (o outcome) figures() []figure {
	microsEach := 1e6 / float64(o.deliveries)
	figures := []figure{{"Deliveries", float64(o.deliveries)}, {"Per second", o.rate()}}
	if len(o.accepted) > 0 {
		figures = append(figures, figure{"p99 answer ms", p99(o.accepted)})
	}
	if len(o.readable) > 0 {
		figures = append(figures, figure{"p99 readable ms", p99(o.readable)})
	}
	figures = append(figures, figure{"Server CPU µs", o.server.cpu * microsEach})
	if len(o.accepted) > 0 {
		figures = append(figures, figure{"Load CPU µs", o.loadCPU * microsEach})
	}
	figures = append(figures, figure{"Peak MB", megabytes(o.server.peak)})
	if o.refusals > 0 {
		figures = append(figures, figure{"503s", float64(o.refusals)}, figure{"Slowest answer ms", millis(o.slowest)})
	}
	return figures
}

func p99(times []time.Duration) float64 { return millis(percentile(times, 99)) }
func millis(d time.Duration) float64    { return d.Seconds() * 1000 }
func megabytes(bytes float64) float64   { return bytes / 1e6 }

// drive delivers a stream and times it until the contender has settled.
//
// A long stream goes in rounds, each timed until settled. The clock stops
// while the next is prepared, but for the CPU time that the contender uses
// meanwhile, so that work which it has put off is not free.
func drive(ctx context.Context, c contender, events *stream, l load) (result outcome, err error) {
	result.deliveries = events.len()
	for first := 0; first < events.len(); first += roundSize {
		pause := meter(c.pids...)
		requests := prepareRound(events, first, min(first+roundSize, events.len()))
		meanwhile, err := pause()
		if err != nil {
			return result, err
		}
		if first > 0 {
			result.seconds += meanwhile.cpu
			result.server.add(meanwhile)
		}
		err = result.round(ctx, c, requests, l.connections, func(i int, sent time.Time) {
			if l.accepted != nil {
				l.accepted(first+i, sent)
			}
		})
		if err != nil {
			return result, err
		}
	}
	return result, nil
}

func (o *outcome) round(ctx context.Context, c contender, requests [][]byte, connections int, accepted func(int, time.Time)) error {
	// One thread keeps up with any contender, and a second would only spin.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	server, cpuBefore, began := meter(c.pids...), ownCPU(), time.Now()
	got, err := send(ctx, c.addr, connections, requests, accepted)
	if err == nil && c.settle != nil {
		err = c.settle(ctx)
	}
	if err != nil {
		return err
	}
	o.seconds += time.Since(began).Seconds()
	o.loadCPU += ownCPU() - cpuBefore
	o.add(got)
	used, err := server()
	o.server.add(used)
	return err
}

// prepareRound renders and signs deliveries on every core.
func prepareRound(events *stream, first, end int) [][]byte {
	requests := make([][]byte, end-first)
	var workers sync.WaitGroup
	for worker := range runtime.NumCPU() {
		workers.Go(func() {
			scratch := make([]byte, 64<<10)
			for i := worker; i < len(requests); i += runtime.NumCPU() {
				requests[i] = events.request(first+i, scratch)
			}
		})
	}
	workers.Wait()
	// Collected now, the garbage takes no time from the contender.
	runtime.GC()
	return requests
}

func ownCPU() float64 {
	self, _ := procfs.NewProc(os.Getpid())
	stat, _ := self.Stat()
	return stat.CPUTime()
}
