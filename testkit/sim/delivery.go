package sim

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// Delivery is one arrival of an event.
type Delivery struct {
	Event
	Attempt int32 // earlier deliveries of the same event
	due     int64 // Unix milliseconds
}

// Due returns when the delivery arrives, on the world's clock.
func (d Delivery) Due() time.Time { return time.UnixMilli(d.due).UTC() }

// Append appends the delivery's body to b.
func (d Delivery) Append(b []byte) []byte { return d.AppendBody(b, int(d.Attempt)) }

// Chaos says how badly a provider delivers. Even its zero value delays each
// event by up to five seconds, so the events of one payment come in any order.
type Chaos struct {
	Seed    uint64
	Late    float64 // share that is hours or days late
	Twice   float64 // share that is delivered again, up to a day later
	Dropped float64 // share that never arrives
	Shuffle bool    // any order at all, whatever the times

	// Events that happen from OutageFrom until OutageTo never arrive.
	OutageFrom, OutageTo time.Time
}

// Usual is a provider on an ordinary day: a twentieth late and a fifth twice.
var Usual = Chaos{Late: 0.05, Twice: 0.2}

// Schedule returns the deliveries of events in their order of arrival.
func (c Chaos) Schedule(events []Event) []Delivery {
	rng := rand.New(rand.NewPCG(mix(c.Seed), scrambler))
	// Squaring twice favours short delays, as a provider's back-off does.
	upTo := func(secs float64) int64 { x := rng.Float64(); x *= x; return int64(x * x * secs * 1000) }

	deliveries := make([]Delivery, 0, int(float64(len(events))*(1.01+c.Twice)))
	for _, e := range events {
		if rng.Float64() < c.Dropped || c.OutageFrom.Unix() <= e.at() && e.at() < c.OutageTo.Unix() {
			continue
		}
		due := e.created()*1000 + rng.Int64N(5000)
		if rng.Float64() < c.Late {
			due += hour*1000 + upTo(3*day-hour)
		}
		deliveries = append(deliveries, Delivery{e, 0, due})
		if rng.Float64() < c.Twice {
			deliveries = append(deliveries, Delivery{e, 1, due + 1 + upTo(day)})
		}
	}
	if c.Shuffle {
		rng.Shuffle(len(deliveries), func(i, j int) { deliveries[i], deliveries[j] = deliveries[j], deliveries[i] })
	} else {
		slices.SortFunc(deliveries, func(a, b Delivery) int { return cmp.Compare(a.due, b.due) })
	}
	return deliveries
}

// InOrder delivers each event once, on time, in the order given.
func InOrder(events []Event) []Delivery {
	deliveries := make([]Delivery, len(events))
	for i, e := range events {
		deliveries[i] = Delivery{Event: e, due: e.created() * 1000}
	}
	return deliveries
}

// Permutations yields every order of items. It reuses the slice that it yields.
func Permutations[T any](items []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		order := slices.Clone(items)
		var fill func(from int) bool
		fill = func(from int) bool {
			if from >= len(order)-1 {
				return yield(order)
			}
			for i := from; i < len(order); i++ {
				order[from], order[i] = order[i], order[from]
				if !fill(from + 1) {
					return false
				}
				order[from], order[i] = order[i], order[from]
			}
			return true
		}
		fill(0)
	}
}
