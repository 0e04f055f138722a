// Package schema makes JSON Schemas (draft 2020-12) from pledger's Go types, so
// that the published descriptions cannot drift from what is sent.
package schema

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"pledger/ledger"
)

// Describer is a type whose JSON does not follow from its Go fields, such as
// an enumeration or one with its own MarshalJSON.
type Describer interface{ JSONSchema() *jsonschema.Schema }

// Enum describes a string that is one of the given words.
func Enum[T ~string](words ...T) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "string"}
	for _, word := range words {
		s.Enum = append(s.Enum, string(word))
	}
	return s
}

func ledgerTypes() map[reflect.Type]*jsonschema.Schema {
	return map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[ledger.Time]():         {Types: []string{"string", "null"}, Format: "date-time"},
		reflect.TypeFor[ledger.Text]():         {Types: []string{"string", "null"}},
		reflect.TypeFor[json.RawMessage]():     {},
		reflect.TypeFor[ledger.Source]():       Enum(ledger.Webhook.String(), ledger.Reconciliation.String()),
		reflect.TypeFor[ledger.Status]():       Enum(ledger.Statuses...),
		reflect.TypeFor[ledger.NoticeType]():   Enum(ledger.NoticeTypes...),
		reflect.TypeFor[ledger.NoticeStatus](): Enum(ledger.NoticeStatuses...),
		reflect.TypeFor[ledger.ContributionStatus](): Enum(
			ledger.ContributionPending, ledger.ContributionFailed, ledger.ContributionVoid, ledger.ContributionChargedBack,
			ledger.ContributionDisputed, ledger.ContributionRefunded, ledger.ContributionPartiallyRefunded, ledger.ContributionPaid),
	}
}

// Of returns the schema of the JSON of a value's type, in which the types in
// instead have the schemas given there. Objects may gain fields in a later
// release, so the schema allows unknown ones. It panics on a type that has no JSON.
func Of(value any, instead map[reflect.Type]*jsonschema.Schema) *jsonschema.Schema {
	t, known := reflect.TypeOf(value), ledgerTypes()
	findDescribers(t, known)
	for other, s := range instead {
		if other != t {
			known[other] = s
		}
	}
	s, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: known})
	if err != nil {
		panic(fmt.Sprintf("describing %s: %v", t, err))
	}
	amend(s)
	return s
}

func findDescribers(t reflect.Type, known map[reflect.Type]*jsonschema.Schema) {
	switch describer, ok := reflect.Zero(t).Interface().(Describer); {
	case ok && t.Kind() != reflect.Pointer:
		known[t] = describer.JSONSchema()
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Slice, t.Kind() == reflect.Map:
		findDescribers(t.Elem(), known)
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() {
				findDescribers(field.Type, known)
			}
		}
	}
}

// amend allows unknown fields, and null in place of a reference.
func amend(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Ref != "" && s.Types != nil { // a pointer to a type that is referred to
		s.AnyOf, s.Ref, s.Types = []*jsonschema.Schema{{Ref: s.Ref}, {Type: "null"}}, "", nil
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
		s.AdditionalProperties = nil
	}
	amend(s.AdditionalProperties)
	amend(s.Items)
	for _, property := range s.Properties {
		amend(property)
	}
}
