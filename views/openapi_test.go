package views_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"pledger/views"
)

type description struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*jsonschema.Schema }
}

type operation struct {
	OperationID, Summary string
	Tags                 []string
	Servers              []struct{ URL string }
	Responses            map[string]struct {
		Content map[string]struct{ Schema *jsonschema.Schema }
	}
}

// closed makes a schema refuse the fields that it does not describe.
func closed(s *jsonschema.Schema) *jsonschema.Schema {
	if s == nil {
		return nil
	}
	closed(s.AdditionalProperties)
	closed(s.Items)
	for _, property := range s.Properties {
		closed(property)
		s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	return s
}

func (d description) validate(t *testing.T, op operation, request *http.Request) (status int) {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	var body bytes.Buffer
	_, err = body.ReadFrom(response.Body)
	must(t, err)
	media, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	var schema *jsonschema.Schema
	described := false
	for name, content := range op.Responses[strconv.Itoa(response.StatusCode)].Content {
		if strings.HasPrefix(name, media) {
			schema, described = content.Schema, true
		}
	}
	if !described {
		t.Errorf("%s %s: %d %s is not described: %.200s", request.Method, request.URL.Path, response.StatusCode, media, &body)
	}
	if schema == nil {
		return response.StatusCode
	}
	root := closed(schema.CloneSchemas())
	root.Defs = map[string]*jsonschema.Schema{}
	for name, component := range d.Components.Schemas {
		root.Defs[name] = closed(component.CloneSchemas())
	}
	resolved, err := root.Resolve(nil)
	must(t, err)
	for values := json.NewDecoder(&body); values.More(); { // commands answer with several
		var value any
		must(t, values.Decode(&value))
		if err := resolved.Validate(value); err != nil {
			t.Errorf("%s %s: %v", request.Method, request.URL.Path, err)
		}
	}
	return response.StatusCode
}

func TestEveryRouteAnswersAsDescribed(t *testing.T) {
	t.Parallel()
	p, _, g, _ := served(t)
	_, text := p.Do(http.MethodGet, "/openapi.json", nil)
	var d description
	must(t, json.Unmarshal(bytes.ReplaceAll(text, []byte("#/components/schemas/"), []byte("#/$defs/")), &d))
	manual, err := os.ReadFile("../docs/api.md")
	must(t, err)

	event := g.Events()[0]
	fill := strings.NewReplacer("{provider}", "stripe", "{id}", g.ID, "{event}", event.ID())
	succeeded, ids := map[string]bool{}, map[string]bool{}
	for path, operations := range d.Paths {
		for method, op := range operations {
			if op.Summary == "" || ids[op.OperationID] {
				t.Errorf("%s %s has no description of its own; register it with Port.Handle", method, path)
			}
			if ids[op.OperationID] = true; len(op.Tags) > 0 {
				continue // the console
			}
			if !bytes.Contains(manual, []byte(strings.ToUpper(method)+" "+path+"`")) {
				t.Errorf("docs/api.md lacks %s %s", method, path)
			}
			for _, try := range []struct{ token, query string }{{p.Settings.APIToken, ""}, {p.Settings.ReadToken, ""}, {"", ""}, {p.Settings.ReadToken, "?limit=x"}} {
				request, err := http.NewRequest(strings.ToUpper(method), p.ViewsURL()+fill.Replace(path)+try.query, nil)
				if len(op.Servers) > 0 {
					request, err = http.NewRequest(http.MethodPost, p.IngestURL()+event.Path(), bytes.NewReader(event.Body()))
				}
				must(t, err)
				if try.token != "" {
					request.Header.Set("Authorization", "Bearer "+try.token)
					event.Sign(request.Header, event.Body(), "")
				}
				succeeded[path] = d.validate(t, op, request) == http.StatusOK || succeeded[path]
			}
		}
	}
	const gift = "/v1/subscriptions/{provider}/{id}"
	for _, path := range []string{
		"/webhooks/{provider}", "/readyz", "/metrics", "/v1/status", "/v1/subscriptions", "/v1/unlinked", "/v1/unreadable", "/v1/changes", "/v1/verify",
		gift, gift + "/contributions", gift + "/events", gift + "/events/{event}/raw",
	} {
		if !succeeded[path] {
			t.Errorf("no successful answer of %s was checked", path)
		}
	}
}

func TestARouteOfTheAPIWithNoDescriptionShows(t *testing.T) {
	answer := httptest.NewRecorder()
	guardedPort(views.PortConfig{}).Engine.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost/openapi.json", nil))
	var d description
	must(t, json.Unmarshal(answer.Body.Bytes(), &d))
	if op, listed := d.Paths["/v1/read"]["get"]; !listed || op.Summary != "" {
		t.Errorf("it is described as %+v", op)
	}
}
