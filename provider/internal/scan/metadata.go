package scan

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// NoMetadata is the canonical form of an empty object.
const NoMetadata = "{}"

type pair struct{ key, json string }

// Metadata merges JSON objects into a canonical one: compact, valid UTF-8,
// with sorted keys. A later value replaces an earlier one, null removes it,
// and anything but an object counts as empty.
func Metadata(objects ...[]byte) string {
	var room [8]pair
	pairs := room[:0]
	for _, object := range objects {
		if len(object) <= len(NoMetadata) {
			continue
		}
		s := New(object)
		for key := range s.Fields() {
			pairs = append(pairs, pair{strings.ToValidUTF8(key, "\uFFFD"), canonical(s.Raw())})
		}
	}
	if len(pairs) == 0 {
		return NoMetadata
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	out := append(make([]byte, 0, 256), '{')
	for i, p := range pairs {
		if p.json == "" || i+1 < len(pairs) && pairs[i+1].key == p.key {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(AppendQuoted(out, p.key), ':'), p.json...)
	}
	return string(append(out, '}'))
}

// AppendQuoted appends a string as JSON, just as encoding/json writes it.
func AppendQuoted(out []byte, text string) []byte {
	if needsNoEscape(text) {
		return append(append(append(out, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // a string always can be
	return append(out, quoted...)
}

func needsNoEscape(text string) bool { return plain(text) && !strings.ContainsAny(text, `"\<>&`) }

func canonical(raw []byte) string {
	if len(raw) == 0 || len(raw) >= 2 && raw[0] == '"' && needsNoEscape(view(raw[1:len(raw)-1])) {
		return view(raw)
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return ""
	}
	out, _ := json.Marshal(value) // what was just decoded always can be
	return string(out)
}
