package ledgertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"pledger/ledger"
	"pledger/provider"
)

// Stories count time in seconds from Start, which is 2025-01-01 in UTC.
const (
	Start = 1735689600
	Hour  = 3600
	Day   = 24 * Hour
	Month = 30 * Day
)

// At returns a story's time as a standard one.
func At(seconds int) time.Time { return time.Unix(int64(Start+seconds), 0).UTC() }

// J is a JSON object.
type J = map[string]any

// With returns a copy of an object with more fields.
func With(object J, more ...J) J {
	object = maps.Clone(object)
	for _, fields := range more {
		maps.Copy(object, fields)
	}
	return object
}

// Event makes a body with the given event ID.
type Event func(t testing.TB, id string) []byte

// Story is some events of one gift, in the order they happened, and their outcome.
type Story struct {
	Name   string
	Events []Event
	// Want holds values by their paths in the subscription, which also has:
	// c, its contributions; history, its events' types; runs, amendments and
	// moves, each as text; and failure_runs. "#n" in a string is event n's ID.
	Want J
}

// Tell checks each story under rising and falling event IDs, in several orders
// and with repeats. One set of IDs must always give the very same outcome.
func Tell(t *testing.T, r provider.Reader, subscription string, stories []Story) {
	for _, story := range stories {
		t.Run(story.Name, func(t *testing.T) {
			for _, falling := range []bool{false, true} {
				first := story.outcome(t, r, subscription, falling, 0)
				for path, value := range story.Want {
					if got, want := gjson.GetBytes(first, path).Raw, string(JSON(t, value)); got != want {
						t.Errorf("%s is %s, want %s (falling IDs: %t)", path, got, want, falling)
					}
				}
				for order := 1; order < 6; order++ {
					if other := story.outcome(t, r, subscription, falling, order); !bytes.Equal(first, other) {
						t.Fatalf("order %d gives\n%s\nbut order 0 gave\n%s", order, other, first)
					}
				}
			}
		})
	}
}

func (s *Story) outcome(t *testing.T, r provider.Reader, subscription string, falling bool, order int) []byte {
	arrivals := make([]int, len(s.Events))
	for i := range arrivals {
		arrivals[i] = i
	}
	switch order {
	case 0:
	case 1:
		slices.Reverse(arrivals)
	default:
		arrivals = append(arrivals, arrivals[order%len(arrivals):]...)
		rand.New(rand.NewPCG(1, uint64(order))).Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
	}
	table := NewTable(t)
	var names []string
	for _, i := range arrivals {
		id := fmt.Sprint("evt_", 1000+i)
		if falling {
			id = fmt.Sprint("evt_", 9000-i)
		}
		names = append(names, id, fmt.Sprint("#", i))
		table.Deliver(r, id, s.Events[i](t, id), true)
		table.Settle()
	}
	if reasons := table.Unreadable(); len(reasons) > 0 {
		t.Fatalf("unreadable: %q", reasons)
	}
	g := table.Gift(ledger.Key(r.Name(), subscription))
	if g == nil || len(table.Contributions) != len(g.Contributions) {
		t.Fatalf("the gift is %v, with %d contributions published", g, len(table.Contributions))
	}
	return []byte(strings.NewReplacer(names...).Replace(string(Summary(t, g))))
}

// Summary returns all that a gift says, as the JSON that Story.Want describes.
func Summary(t testing.TB, g *ledger.Gift) []byte {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(JSON(t, g.Subscription), &fields); err != nil {
		t.Fatal(err)
	}
	second := func(at ledger.Time) int64 { return int64(at)/1000 - Start }
	fields["c"] = JSON(t, g.Contributions)
	fields["ids"] = list(t, g.History, func(e *ledger.Entry) any { return e.ID })
	fields["history"] = list(t, g.History, func(e *ledger.Entry) any { return e.Type })
	fields["runs"] = list(t, g.Runs, func(r ledger.Run) any {
		if r.FirstSight {
			return fmt.Sprintf("seen %s at %d", r.Status, second(r.Since))
		}
		return strings.TrimSpace(fmt.Sprintf("%s to %s at %d", r.From, r.Status, second(r.Since)))
	})
	fields["amendments"] = list(t, g.Amendments, func(a ledger.Amendment) any { return a.Entry.ID })
	fields["moves"] = list(t, g.Movements(), func(m ledger.Movement) any { return fmt.Sprintf("%s %d at %d", m.Kind, m.Amount, second(m.At)) })
	fields["failure_runs"] = list(t, g.FailureRuns, func(r ledger.FailureRun) any { return J{"n": len(r.Failures), "open": r.Open} })
	fields["echoes"] = list(t, g.Cycles, func(c ledger.Cycle) any {
		return list(t, c.Disputes, func(o ledger.Origin) any { return o.Echo })
	})
	return JSON(t, fields)
}

func list[T any](t testing.TB, items []T, show func(T) any) json.RawMessage {
	shown := make([]any, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return JSON(t, shown)
}

// Refusals checks that each event is accepted, and unreadable for a reason
// that holds its key.
func Refusals(t *testing.T, r provider.Reader, events map[string]Event) {
	for cause, event := range events {
		table := NewTable(t)
		table.Deliver(r, "evt_1", event(t, "evt_1"), true)
		table.Settle()
		if reasons := table.Unreadable(); len(reasons) != 1 || !strings.Contains(reasons[0], cause) || len(table.Subscriptions) > 0 {
			t.Errorf("want only an unreadable event that names %s, got %q", cause, reasons)
		}
	}
}

// List is short for a slice of strings.
func List(items ...string) []string { return append([]string{}, items...) }

// Events is short for a slice of events.
func Events(events ...Event) []Event { return events }
