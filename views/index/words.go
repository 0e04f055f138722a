package index

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// A donor types their own name, so these bound what one name can put in the index.
const (
	maxWords     = 32
	maxWordBytes = 48
)

// donorTerm is the form in which donors' IDs and addresses are compared.
func donorTerm(text string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimSpace(text), sep, ""))
}

// addresses begins the positions of e-mail addresses, which unlike IDs are also
// found by their beginning.
const addresses = "@"

// donorPosition begins the positions of the gifts of an ID or an address.
func donorPosition(term string) string {
	if strings.Contains(term, "@") {
		return addresses + term + sep
	}
	return "#" + term + sep
}

// plain spells the letters that have no accent to take off as a keyboard
// without them would.
var plain = strings.NewReplacer("æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "þ", "th", "ı", "i", "ħ", "h")

// fold removes letter case, accents and invisible characters.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	bare := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Mn, unicode.Cf) {
			return -1
		}
		return r
	}, norm.NFKD.String(text))
	return plain.Replace(norm.NFC.String(cases.Fold().String(bare)))
}

const apostrophes = "'’ʼʻ`"

var withoutApostrophes = strings.NewReplacer("'", "", "’", "", "ʼ", "", "ʻ", "", "`", "")

func split(folded string) []string {
	words := strings.FieldsFunc(folded, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) || strings.ContainsRune(apostrophes, r)
	})
	return words[:min(len(words), maxWords)]
}

func clip(word string) string {
	if len(word) <= maxWordBytes {
		return word
	}
	return strings.ToValidUTF8(word[:maxWordBytes], "")
}

// queryWords returns the words of a search. Each must begin a word of the name.
func queryWords(search string) []string {
	words := split(withoutApostrophes.Replace(fold(search)))
	for i := range words {
		words[i] = clip(words[i])
	}
	return words
}

// unspaced are the scripts that put no space between a family name and a given one.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

// nameWords returns, in order, the words that a name is found by. O'Brien is
// found by obrien and by brien, and a name without spaces from any character on.
func nameWords(name string) []string {
	folded := fold(name)
	words := split(folded)
	if strings.ContainsAny(folded, apostrophes) {
		words = append(words, split(withoutApostrophes.Replace(folded))...)
	}
	for w, word := range words {
		words[w] = clip(word)
		for i, r := range word {
			if i > 0 && r >= utf8.RuneSelf && len(words) < maxWords && unicode.In(r, unspaced...) {
				words = append(words, clip(word[i:]))
			}
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
