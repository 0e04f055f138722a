package views

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"pledger/ledger"
	"pledger/views/schema"
	"pledger/web"
)

// Route is a route of the API, with all that /openapi.json says of it.
type Route struct {
	// Path is in Gin's form, such as /v1/notices/:id.
	Method, Path string
	// Admin says that only the API token opens it.
	Admin                bool
	Summary, Description string
	Query                []Param
	// Body and Answer are values of the types whose JSON it takes and gives.
	Body, Answer any
	// BodyMedia and Media name their media types, if those are not JSON.
	BodyMedia, Media string
	// Status is that of success, if it is not 200.
	Status int
	// Errors says when it gives which error, apart from those of tokens, of a bad
	// query and of a view that is loading.
	Errors map[int]string

	public  bool // needs no token
	ingest  bool // is on the other port
	console bool // answers with pages and redirects
}

// Param is a query parameter.
type Param struct {
	Name, Description string
	// Type is a JSON type, and "string" if empty.
	Type string
	Enum []string
}

// fixedRoutes are those that this package describes and does not register.
func fixedRoutes() []Route {
	routes := []Route{
		{Method: http.MethodGet, Path: "/healthz", Summary: "Whether the process is up. Both ports answer it", Answer: map[string]bool{}, public: true},
		{Method: http.MethodGet, Path: "/readyz", Summary: "Whether the process can serve its roles. Both ports answer it", Answer: map[string]bool{}, public: true,
			Errors: map[int]string{http.StatusServiceUnavailable: "It cannot yet."}},
	}
	return append(routes, Route{
		Method: http.MethodPost, Path: "/webhooks/:provider", public: true, ingest: true,
		Summary:     "Take a provider's webhook",
		Description: "The provider signs each delivery. Success means that the event is durably in the ledger, also for a duplicate or a type that pledger does not use.",
		Body:        map[string]any{},
		Answer: struct {
			Received bool `json:"received"`
		}{},
		Errors: map[int]string{
			http.StatusBadRequest:            "The body is verified, but is not a JSON object, is nested deeper than 128, or has no event ID.",
			http.StatusUnauthorized:          "The signature is missing, wrong or too old.",
			http.StatusNotFound:              "That provider is not configured.",
			http.StatusRequestEntityTooLarge: "The body is over 1 MiB.",
			http.StatusServiceUnavailable:    "The event could not be verified or stored now. The provider will retry.",
		},
	})
}

type object = map[string]any

// components are the types that have a name in the description.
var components = map[string]any{
	"Subscription": ledger.Subscription{}, "Contribution": ledger.Contribution{}, "Problem": web.Problem{},
}

// describe returns a type's schema, which refers to the components in it by name.
func describe(value any, inline bool) *jsonschema.Schema {
	references := map[reflect.Type]*jsonschema.Schema{}
	for name, component := range components {
		t, reference := reflect.TypeOf(component), &jsonschema.Schema{Ref: "#/components/schemas/" + name}
		if !inline && t == reflect.TypeOf(value) {
			return reference
		}
		references[t] = reference
	}
	return schema.Of(value, references)
}

// allRoutes adds to the described routes those put straight on the router. The
// console's need no more words; one of the API's gets none, which a test finds.
func (p *Port) allRoutes() []Route {
	routes := slices.Clone(p.routes)
	for _, r := range p.Engine.Routes() {
		switch {
		case slices.ContainsFunc(p.routes, func(known Route) bool { return known.Method == r.Method && known.Path == r.Path }):
		case strings.HasPrefix(r.Path, "/v1/"):
			routes = append(routes, Route{Method: r.Method, Path: r.Path})
		default:
			routes = append(routes, Route{Method: r.Method, Path: r.Path, Summary: "Part of the console, for a browser", console: true})
		}
	}
	return routes
}

func (p *Port) openAPI() object {
	paths, schemas := map[string]object{}, object{}
	for _, route := range p.allRoutes() {
		path, operation := route.operation()
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(route.Method)] = operation
	}
	for name, component := range components {
		schemas[name] = describe(component, true)
	}
	return object{
		"openapi": "3.1.0",
		"info": object{
			"title": "pledger", "version": cmp.Or(p.config.Version, "unknown"),
			"description": "A ledger of recurring payments. Amounts are integers in the currency's ISO 4217 minor unit, and times are RFC 3339 in UTC. This lists the routes of the roles that this process runs.",
		},
		"paths":    paths,
		"security": []object{{"token": []string{}}},
		"components": object{
			"schemas":         schemas,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "The value of --api-token or --read-token, if one is set."}},
		},
	}
}

// operation returns the route's path and description, as OpenAPI writes them.
func (r Route) operation() (string, object) {
	segments, parameters, id := strings.Split(r.Path, "/"), []object{}, strings.ToLower(r.Method)
	if r.console {
		id += "_console"
	}
	for i, segment := range segments {
		name := strings.TrimLeft(segment, ":*")
		if name != segment {
			segments[i] = "{" + name + "}"
			parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
		}
		if name != "" && name != "v1" {
			id += "_" + strings.NewReplacer(".", "_", "-", "_").Replace(name)
		}
	}
	for _, q := range r.Query {
		s := schema.Enum(q.Enum...)
		s.Type = cmp.Or(q.Type, s.Type)
		parameters = append(parameters, object{"name": q.Name, "in": "query", "description": q.Description, "schema": s})
	}
	operation := object{"operationId": id, "summary": r.Summary, "parameters": parameters, "responses": r.responses()}
	if r.Description != "" {
		operation["description"] = r.Description
	}
	if body := content(r.Body, r.BodyMedia); len(body) > 0 {
		operation["requestBody"] = object{"content": body}
	}
	if r.public {
		operation["security"] = []object{}
	}
	if r.console {
		operation["tags"] = []string{"console"}
	}
	if r.ingest {
		operation["servers"] = []object{{"url": "http://127.0.0.1:8080", "description": "The ingest port, at --ingest-addr"}}
	}
	return strings.Join(segments, "/"), operation
}

func (r Route) responses() object {
	if r.console {
		return object{"default": object{"description": "A page, a file or a redirect."}}
	}
	failures := map[int]string{}
	if len(r.Query) > 0 {
		failures[http.StatusBadRequest] = "A parameter is bad. The message names it."
	}
	if !r.public {
		failures[http.StatusUnauthorized] = "The token is missing or wrong."
		failures[http.StatusForbidden] = "No API token is set, and the Host or Origin is foreign."
	}
	if r.Admin {
		failures[http.StatusForbidden] += " Or the token is the read token: this route needs the API token."
	}
	if strings.HasPrefix(r.Path, "/v1/") {
		failures[http.StatusServiceUnavailable] = "The view is still loading, or the broker is away."
	}
	maps.Copy(failures, r.Errors)
	responses := object{strconv.Itoa(cmp.Or(r.Status, http.StatusOK)): object{"description": r.Summary, "content": content(r.Answer, r.Media)}}
	for status, when := range failures {
		responses[strconv.Itoa(status)] = object{"description": when, "content": content(web.Problem{}, "")}
	}
	return responses
}

func content(value any, media string) object {
	switch {
	case value != nil:
		return object{cmp.Or(media, "application/json"): object{"schema": describe(value, false)}}
	case media != "":
		return object{media: object{}}
	}
	return object{}
}

// Paged returns the parameters of a list that has the given filters.
func Paged(filters ...Param) []Param { return slices.Concat(filters, PagingParams) }
