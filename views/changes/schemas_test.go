package changes_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/app"
	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/views/changes"
	"pledger/views/schema"
)

var update = flag.Bool("update", false, "write the schemas in docs/schemas")

func schemaFile(name string) string {
	return filepath.Join("..", "..", "docs", "schemas", name+".schema.json")
}

func TestPublishedSchemasAreCurrent(t *testing.T) {
	for name, value := range map[string]any{
		"subscription": ledger.Subscription{}, "contribution": ledger.Contribution{}, "notice": ledger.Notice{}, "changes": changes.Page{},
	} {
		s := schema.Of(value, nil)
		s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "pledger "+name
		want, err := json.MarshalIndent(s, "", "  ")
		if want = append(want, '\n'); err == nil && *update {
			err = os.WriteFile(schemaFile(name), want, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(schemaFile(name)); err != nil || !bytes.Equal(bytes.ReplaceAll(got, []byte("\r"), nil), want) {
			t.Errorf("%s is out of date (%v); run: go test ./views/changes -run Published -update", schemaFile(name), err)
		}
	}
}

// validator returns a check of documents against a published schema.
func validator(t *testing.T, name string) func(document []byte) {
	var s jsonschema.Schema
	text, err := os.ReadFile(schemaFile(name))
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	resolved, unresolved := s.Resolve(nil)
	if err != nil || unresolved != nil {
		t.Fatal(err, unresolved)
	}
	return func(document []byte) {
		var value any
		err := json.Unmarshal(document, &value)
		if err = errors.Join(err, resolved.Validate(value)); err != nil {
			t.Fatalf("%v in the %s %.2000s", err, name, document)
		}
	}
}

func TestWhatIsSentMatchesTheSchemas(t *testing.T) {
	t.Parallel()
	w := sim.New(sim.Config{Seed: 4, Providers: sim.Providers, Gifts: 18, Eventful: 5})
	p := testkit.StartFor(t, w, func(s *app.Settings) {
		s.NotifyDelay, s.NotifyFrom, s.NotifyMaxAge = 0, "2000-01-01", 100*365*24*time.Hour
	})
	p.Send(sim.InOrder(w.Events()))
	p.Settle()
	_, first := p.Do("GET", "/v1/changes", nil)
	validator(t, "changes")(first)

	c := p.Cluster()
	for topic, name := range map[string]string{c.Subscriptions: "subscription", c.Contributions: "contribution", c.Notices: "notice"} {
		validate, seen := validator(t, name), 0
		testkit.Eventually(t, topic+" has records", func() bool {
			err := c.Scan(t.Context(), topic, func(r *kgo.Record) error {
				if r.Value != nil {
					validate(r.Value)
					seen++
				}
				return nil
			})
			return err == nil && seen > 0
		})
	}
}
