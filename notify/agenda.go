package notify

import (
	"container/heap"

	"pledger/ledger"
)

// agenda holds gifts, each with the time at which it next needs attention.
type agenda struct {
	items  []appointment
	places map[string]int
}

type appointment struct {
	gift string
	at   ledger.Time
}

// set gives a gift a time, or takes it off the agenda if that is zero.
func (a *agenda) set(gift string, at ledger.Time) {
	switch i, listed := a.places[gift]; {
	case listed && at == 0:
		heap.Remove(a, i)
	case listed:
		a.items[i].at = at
		heap.Fix(a, i)
	case at != 0:
		heap.Push(a, appointment{gift, at})
	}
}

// due reports whether a gift's time has come.
func (a *agenda) due(now ledger.Time) bool { return len(a.items) > 0 && a.items[0].at <= now }

// take removes and returns the gift with the earliest time.
func (a *agenda) take() string { return heap.Pop(a).(appointment).gift }

// The rest is heap.Interface.

func (a *agenda) Len() int           { return len(a.items) }
func (a *agenda) Less(i, j int) bool { return a.items[i].at < a.items[j].at }

func (a *agenda) Swap(i, j int) {
	a.items[i], a.items[j] = a.items[j], a.items[i]
	a.places[a.items[i].gift], a.places[a.items[j].gift] = i, j
}

func (a *agenda) Push(item any) {
	if a.places == nil {
		a.places = map[string]int{}
	}
	a.places[item.(appointment).gift], a.items = len(a.items), append(a.items, item.(appointment))
}

func (a *agenda) Pop() any {
	last := a.items[len(a.items)-1]
	a.items = a.items[:len(a.items)-1]
	delete(a.places, last.gift)
	return last
}

// sooner returns the earlier of two times, of which zero is none.
func sooner(a, b ledger.Time) ledger.Time {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
