package index

import (
	"encoding/binary"
	"strings"

	"pledger/ledger"
)

func appendInt(out []byte, n int64) []byte { return binary.AppendVarint(out, n) }

func appendText(out []byte, s string) []byte { return append(appendInt(out, int64(len(s))), s...) }

// decoder reads what the append functions wrote. The store checks its own
// bytes, so the input is sound.
type decoder struct{ in string }

func (d *decoder) take(n int) (taken string) {
	taken, d.in = d.in[:n], d.in[n:]
	return taken
}

func (d *decoder) int() int64 {
	n, size := binary.Varint([]byte(d.in[:min(len(d.in), binary.MaxVarintLen64)]))
	d.take(size)
	return n
}

func (d *decoder) text() string { return d.take(int(d.int())) }

func (c cell) append(out []byte) []byte {
	return appendText(appendInt(append(out, byte(c.measure), modeOf(c.live)[0]), int64(c.period)), c.label)
}

func (d *decoder) cell() cell {
	return cell{measure: measure(d.take(1)[0]), live: d.take(1) == modeOf(true), period: int32(d.int()), label: d.text()}
}

func (s sum) append(out []byte) []byte { return appendInt(appendInt(out, s.count), s.amount) }

func (d *decoder) sum() sum { return sum{count: d.int(), amount: d.int()} }

func (s *summary) encode(sizeBefore int) []byte {
	out := appendInt(appendInt(make([]byte, 0, sizeBefore+128), int64(s.events)), int64(s.eventHash))
	out = appendInt(out, int64(len(s.entries)))
	for _, e := range s.entries {
		out = appendInt(appendText(out, e.key), int64(e.hash))
	}
	for _, t := range s.tallies {
		out = t.sum.append(t.cell.append(out))
	}
	return out
}

// decode reads what encode wrote. No data gives the empty summary.
func (s *summary) decode(data []byte) {
	s.reset()
	d := decoder{string(data)}
	s.events, s.eventHash = int(d.int()), uint64(d.int())
	for range d.int() {
		s.entries = append(s.entries, entry{key: d.text(), hash: uint64(d.int())})
	}
	for d.in != "" {
		s.tallies = append(s.tallies, tally{d.cell(), d.sum()})
	}
}

func modeOf(live bool) string {
	if live {
		return "L"
	}
	return "T"
}

// facet is what lists filter gifts by.
type facet struct {
	live     bool
	status   ledger.Status
	provider string
}

// label is the facet without its mode, as cells hold it.
func (f facet) label() string { return string(f.status) + "/" + f.provider }

func (f facet) String() string { return modeOf(f.live) + f.label() }

func facetOf(live bool, label string) facet {
	status, provider, _ := strings.Cut(label, "/")
	return facet{live, ledger.Status(status), provider}
}

func parseFacet(s string) facet { return facetOf(s[:1] == modeOf(true), s[1:]) }

// sortable writes a number so that the order of the texts is that of the numbers.
func sortable(n int64) string {
	var text [16]byte
	for i, u := len(text)-1, uint64(n)^1<<63; i >= 0; i, u = i-1, u>>4 {
		text[i] = "0123456789abcdef"[u&15]
	}
	return string(text[:])
}
