package index

import (
	"encoding/json"
	"net/url"

	"pledger/ledger"
	"pledger/topics/store"
)

// Stray is an event that is in no subscription's history.
type Stray struct {
	Provider   string        `json:"provider"`
	ID         string        `json:"id" jsonschema:"The event's ID."`
	Type       string        `json:"type"`
	Object     string        `json:"object" jsonschema:"The ID of the payment, refund or other object that it is filed under."`
	Live       bool          `json:"live"`
	OccurredAt ledger.Time   `json:"occurred_at"`
	ReceivedAt ledger.Time   `json:"received_at"`
	Deliveries int           `json:"deliveries"`
	Source     ledger.Source `json:"source"`
	Amount     *int64        `json:"amount" jsonschema:"That of its refund or dispute, else of its payment or invoice."`
	Currency   ledger.Text   `json:"currency"`
	Reason     ledger.Text   `json:"reason" jsonschema:"Why it is unreadable."`
	Raw        string        `json:"raw" jsonschema:"The path of its body in this API."`
}

func strayOf(row *ledger.Row, e *ledger.Entry) Stray {
	_, object := ledger.SplitKey(row.HomeKey(e))
	stray := Stray{
		Provider: row.Provider, ID: e.ID, Type: e.Type, Object: object, Live: e.Live,
		OccurredAt: e.At, ReceivedAt: e.ReceivedAt, Deliveries: 1 + e.Repeats, Source: e.Source,
		Currency: ledger.Text(e.Currency), Reason: ledger.Text(e.Unreadable),
		Raw: "/v1/subscriptions/" + url.PathEscape(row.Provider) + "/" + url.PathEscape(row.ID) + "/events/" + url.PathEscape(e.ID) + "/raw",
	}
	switch {
	case len(e.Returns) > 0:
		stray.Amount = new(e.Returns[0].Amount)
	case len(e.Payments) > 0:
		stray.Amount = new(e.Payments[0].Amount)
	case e.Bill != nil:
		stray.Amount = new(e.Bill.Amount)
	}
	return stray
}

// strayMeasures gives the measure that counts each list's events.
var strayMeasures = map[string]measure{unlinked: unlinkedEvents, unreadable: unreadableEvents}

func strayList(list string, live bool, provider string) string {
	return list + modeOf(live) + provider + sep
}

func (s *summary) addStray(list string, row *ledger.Row, e *ledger.Entry) {
	value, err := json.Marshal(strayOf(row, e))
	if err != nil {
		panic(err) // a time that JSON cannot hold, which fill reports
	}
	s.put(strayList(list, e.Live, row.Provider)+sortable(-int64(e.ReceivedAt))+row.Key()+sep+e.ID, value)
	s.put(eventKey(e.ID, row.Key()), present)
	s.count(cell{measure: strayMeasures[list], live: e.Live, label: row.Provider}, 1, int64(e.Repeats))
}

// Unlinked returns a page of the payment events whose subscription is not
// known, newest first, and where the next page begins. Of the query's filters
// it uses Provider and Live.
func (x *Index) Unlinked(q Query) ([]Stray, string, error) { return x.strays(unlinked, q) }

// Unreadable is Unlinked for the events that could not be interpreted.
func (x *Index) Unreadable(q Query) ([]Stray, string, error) { return x.strays(unreadable, q) }

func (x *Index) strays(list string, q Query) (strays []Stray, next string, err error) {
	q = Query{Provider: q.Provider, Live: q.Live, Limit: q.Limit, After: q.After}.tidy()
	var hits []hit
	err = x.table.Read(func(s *store.Store) (err error) {
		var lists []string
		for c := range x.totals {
			if c.measure == strayMeasures[list] && q.admits(facet{live: c.live, provider: c.label}) {
				lists = append(lists, strayList(list, c.live, c.label))
			}
		}
		hits, next, err = merge(s, lists, span{q: q}, nil)
		return err
	})
	strays = make([]Stray, len(hits))
	for i := 0; i < len(hits) && err == nil; i++ {
		err = json.Unmarshal(hits[i].value, &strays[i])
	}
	return strays, next, err
}
