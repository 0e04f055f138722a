package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// fetchers is how many requests are under way at once where each gift needs
// its own.
const fetchers = 4

// wellFormed is json.Valid, which unlike gjson's check caps the nesting.
func wellFormed(body string) bool { return json.Valid([]byte(body)) }

// PathTo returns the path of an object in a collection. An ID can come from a
// forged event, and must not lead anywhere else.
func PathTo(collection, id string) string {
	return collection + "/" + strings.ReplaceAll(url.PathEscape(id), ".", "%2E")
}

// Keep returns a text of a reply as a copy. The text itself would keep the whole
// reply in memory.
func Keep(text gjson.Result) string { return strings.Clone(text.Str) }

// Malformed returns an ErrMalformed that says what is wrong with the reply.
func (r Reply) Malformed(why string) error {
	return fmt.Errorf("%s gave a %w: %s", r.Path, ErrMalformed, why)
}

// Items returns the objects in one of the reply's arrays. Each has a text at
// the path id.
func (r Reply) Items(array, id string) ([]gjson.Result, error) {
	list := r.Get(array)
	if !list.IsArray() {
		return nil, r.Malformed("it has no array " + array)
	}
	items := list.Array()
	for _, item := range items {
		if item.Get(id).Str == "" {
			return nil, r.Malformed("one of its " + array + " has no " + id)
		}
	}
	return items, nil
}

// Is fails unless the reply is the object that was asked for.
func (r Reply) Is(field, id string) error {
	if r.Get(field).Str != id {
		return r.Malformed("its " + field + " is not the one asked for")
	}
	return nil
}

// CheckAccount fails unless read finds one of a sample of the ledger's
// subscriptions. Read fails with ErrNotFound for one that is not there.
func CheckAccount(sample []string, read func(id string) error) error {
	for _, id := range sample {
		if err := read(id); !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	if len(sample) == 0 {
		return nil
	}
	return fmt.Errorf("%w: their account knows none of the ledger's subscriptions (%d tried); use those of the account that sends the webhooks",
		ErrRefused, len(sample))
}

// WrongMode returns the refusal of credentials whose mode is not the configured one.
func WrongMode(name string, live bool) error {
	if live {
		return fmt.Errorf("%w: they are for live mode, but --test-mode names %s; use sandbox credentials, or take it out of --test-mode", ErrRefused, name)
	}
	return fmt.Errorf("%w: they are for test mode, but --test-mode does not name %s; use live credentials, or add it to --test-mode", ErrRefused, name)
}

// Visit fetches something for each ID, a few at a time, and hands the results
// to use in order. Only fetch runs concurrently.
func Visit[T any](ctx context.Context, ids []string, fetch func(ctx context.Context, id string) (T, error), use func(id string, fetched T, err error) error) error {
	for group := range slices.Chunk(ids, fetchers) {
		var results [fetchers]T
		var errs [fetchers]error
		var fetching sync.WaitGroup
		for i, id := range group {
			fetching.Go(func() { results[i], errs[i] = fetch(ctx, id) })
		}
		fetching.Wait()
		for i, id := range group {
			if err := use(id, results[i], errs[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Plans remembers the plans that a run has read, since many gifts share one.
// Its zero value is ready, and it is safe for concurrent use.
type Plans struct {
	mu   sync.Mutex
	read map[string]json.RawMessage
}

// Get returns a plan, or nil if it has no ID or read fails with ErrNotFound.
func (p *Plans) Get(id string, read func() (Reply, error)) (json.RawMessage, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	plan, known := p.read[id]
	if known || id == "" {
		return plan, nil
	}
	reply, err := read()
	if err == nil {
		plan = json.RawMessage(reply.Raw)
	} else if !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	// Some donation forms make a plan for each donor.
	if p.read == nil || len(p.read) >= 10_000 {
		p.read = map[string]json.RawMessage{}
	}
	p.read[strings.Clone(id)] = plan
	return plan, nil
}
