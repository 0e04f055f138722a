package export

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"pledger/ledger"
)

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "Zoë 山田 अनु ليلى 🙂": "Zoë 山田 अनु ليلى 🙂", "Anne-Marie O'Neil a+b@example.org": "Anne-Marie O'Neil a+b@example.org",
		`a, "b"`: `"a, ""b"""`, "a;b": `"a;b"`, "a\nb": "\"a\nb\"", " a": `" a"`, "a\x00\xff": "a\ufffd\ufffd",
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(1)": "'@SUM(1)", "＝1": "'＝1", " =1": `"' =1"`, "\u200b=1": "'\u200b=1",
		"\t=1": "\"'\t'=1\"", "\r1": "\"'\r1\"", "a;=1": `"a;'=1"`, `a;"=1`: `"a;'""=1"`, "a\r\n=1": "\"a\r\n'=1\"",
	} {
		var l line
		if l.text(text); string(l) != want {
			t.Errorf("%q is written %q, want %q", text, l, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("a,\"; =1\n-2")
	f.Fuzz(func(t *testing.T, text string) {
		l := line("first,")
		l.text(text)
		record, err := csv.NewReader(bytes.NewReader(l)).ReadAll()
		if err != nil || len(record) != 1 || len(record[0]) != 2 {
			t.Fatalf("%q reads back as %q, %v", l, record, err)
		}
		for cell := range strings.FieldsFuncSeq(record[0][1], func(r rune) bool { return strings.ContainsRune(breaks, r) }) {
			if strings.IndexAny(strings.TrimLeft(cell, ` "`), "=+-@") == 0 {
				t.Fatalf("%q can begin a formula", l)
			}
		}
	})
}

func TestSorterKeepsOrderAcrossRunsAndLeavesNoFile(t *testing.T) {
	for _, limit := range []int{1, 100, 1 << 20} {
		type item struct {
			at   ledger.Time
			text string
		}
		s, rng := sorter{dir: t.TempDir(), limit: limit}, rand.New(rand.NewPCG(1, 1))
		var items []item
		for i := range 300 {
			items = append(items, item{ledger.Time(rng.IntN(20) - 5), fmt.Sprintln(i)})
			if err := s.add(items[i].at, []byte(items[i].text)); err != nil {
				t.Fatal(err)
			}
		}
		var got, want bytes.Buffer
		err := s.drain(&got)
		s.close()
		slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.at, b.at) })
		for _, it := range items {
			want.WriteString(it.text)
		}
		if left, _ := os.ReadDir(s.dir); err != nil || got.String() != want.String() || len(left) > 0 || (s.file == nil) != (limit > 100) {
			t.Errorf("limit %d: %v, files %v, and %q", limit, err, left, &got)
		}
	}
}
