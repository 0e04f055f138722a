package processor

import (
	"fmt"

	"pledger/ledger"
	"pledger/provider"
	"pledger/topics"
)

// Rules turn raw events into documents.
type Rules struct {
	Revision int
	Readers  map[string]provider.Reader
	Derive   func(*ledger.Row) *ledger.Gift
}

// CurrentRules returns this release's rules for the given providers.
func CurrentRules(readers ...provider.Reader) Rules {
	rules := Rules{Revision: ledger.Revision, Readers: map[string]provider.Reader{}, Derive: ledger.Derive}
	for _, reader := range readers {
		rules.Readers[reader.Name()] = reader
	}
	return rules
}

// read returns what an event says, or why it is unreadable.
func (r Rules) read(e *topics.Event) (ledger.Facts, error) {
	reader, known := r.Readers[e.Provider]
	if !known {
		return ledger.Facts{}, fmt.Errorf("this release does not know the provider %q", e.Provider)
	}
	return readWith(reader.Read, e)
}

func readWith(read provider.ReadFunc, e *topics.Event) (facts ledger.Facts, err error) {
	// A body that crashes a reader would do so again at every restart.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading it hit a fault in pledger: %v", cause)
		}
	}()
	return read(provider.Event{ID: e.EventID, Body: e.Body, Live: e.Live, Source: e.Source})
}
