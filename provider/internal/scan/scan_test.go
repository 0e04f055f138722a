package scan

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestMetadataIsCanonical(t *testing.T) {
	for input, want := range map[string]string{
		`[]`:                                    `{}`,
		`["a", "b"]`:                            `{}`,
		"{\n \"b\": \"2\",\n \"a\": \"1\"\n}":   `{"a":"1","b":"2"}`,
		`{"\u0061":"\u0031\/","a2":null}`:       `{"a":"1/"}`,
		`{"a":"1","a":"2"}`:                     `{"a":"2"}`,
		`{"n":{"z": 1e999, "y": [true]}}`:       `{"n":{"y":[true],"z":1e999}}`,
		"{\"k\xff\":\"\xff<\"}":                 "{\"k\uFFFD\":\"\uFFFD\\u003c\"}",
		`{"big":12345678901234567890123456789}`: `{"big":12345678901234567890123456789}`,
	} {
		if got := Metadata([]byte(input)); got != want {
			t.Errorf("%s gives %s, want %s", input, got, want)
		}
	}
}

func TestTextIsCappedBetweenCharacters(t *testing.T) {
	text := New([]byte("\"\xff" + strings.Repeat("€", 1000) + `"`)).Text()
	if len(text) > maxText || len(text) < maxText-3 || !utf8.ValidString(text) {
		t.Errorf("got %d bytes, valid %t", len(text), utf8.ValidString(text))
	}
}

func TestParseTime(t *testing.T) {
	for text, want := range map[string]int64{
		"1970-01-02T00:00:00.135Z":  86400135,
		"1970-01-01T17:00:00-07:00": 86400000,
		"1970-01-01T17:00:00-0700":  86400000,
		"1970-01-02T00:00:00.000":   86400000,
		"2018-19-12T22:20:32.000Z":  0,
		"0000-01-01T00:00:00Z":      0,
		"9999-12-31T23:59:59-07:00": 0,
	} {
		if got := ParseTime(text); int64(got) != want {
			t.Errorf("%s gives %d, want %d", text, got, want)
		}
	}
}
