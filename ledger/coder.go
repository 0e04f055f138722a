package ledger

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// A coder reads or writes the binary form of rows and loop messages. Each
// stored struct has one walk method that names its fields in order and serves
// both directions, so the two cannot drift apart.
//
// A struct is stored as a bit mask of its non-zero fields, then those fields.
// Adding a field at the end of a walk keeps stored data readable; removing or
// reordering one needs a new format version.
type coder struct {
	reading bool
	in      string
	broken  bool // the input ended early or made no sense
	out     []byte

	mask, bit uint64
	base      Time   // times are stored as distances from this one
	words     *words // nil stores strings in place
	parts
}

// read points the coder at its next input.
func (c *coder) read(data []byte) {
	c.reading, c.in, c.broken, c.base, c.words = true, unsafe.String(unsafe.SliceData(data), len(data)), false, 0, nil
}

type walker interface{ walk(*coder) }

// record reads or writes one struct.
func (c *coder) record(w walker) {
	mask, bit := c.mask, c.bit
	c.bit = 1
	if c.reading {
		c.mask = c.uint()
		w.walk(c)
		c.broken = c.broken || c.mask >= c.bit
	} else {
		start := len(c.out)
		c.mask = 0
		w.walk(c)
		var head [binary.MaxVarintLen64]byte
		c.out = slices.Insert(c.out, start, head[:binary.PutUvarint(head[:], c.mask)]...)
	}
	c.mask, c.bit = mask, bit
}

// has moves to the next field and reports whether it is stored.
func (c *coder) has(nonZero bool) bool {
	bit := c.bit
	c.bit <<= 1
	if c.reading {
		return c.mask&bit != 0
	}
	if nonZero {
		c.mask |= bit
	}
	return nonZero
}

func (c *coder) uint() (n uint64) {
	in := c.in
	for i := 0; i < len(in) && i < binary.MaxVarintLen64; i++ {
		b := in[i]
		n |= uint64(b&0x7f) << (7 * uint(i) & 63)
		if b < 0x80 {
			c.in = in[i+1:]
			return n
		}
	}
	c.in, c.broken = "", true
	return 0
}

// count reads the length of something whose items take a byte or more each.
func (c *coder) count() int {
	n := c.uint()
	if n > uint64(len(c.in)) {
		c.in, c.broken = "", true
		return 0
	}
	return int(n)
}

func (c *coder) putUint(n uint64) { c.out = binary.AppendUvarint(c.out, n) }

func (c *coder) int() int64 {
	n := c.uint()
	return int64(n>>1) ^ -int64(n&1)
}

func (c *coder) putInt(n int64) { c.out = binary.AppendVarint(c.out, n) }

func (c *coder) string() (s string) {
	n := c.count()
	s, c.in = c.in[:n], c.in[n:]
	return s
}

func (c *coder) putString(s string) {
	c.putUint(uint64(len(s)))
	c.out = append(c.out, s...)
}

func (c *coder) flag(b *bool) {
	if stored := c.has(*b); c.reading {
		*b = stored
	}
}

// unique is a string field that is unlikely to occur twice in a row.
func (c *coder) unique(s *string) {
	switch {
	case !c.has(*s != ""):
	case c.reading:
		*s = c.string()
	default:
		c.putString(*s)
	}
}

// text is a string field that a row stores once, however often it occurs.
func (c *coder) text(s *string) {
	switch {
	case c.words == nil:
		c.unique(s)
	case !c.has(*s != ""):
	case !c.reading:
		c.putUint(c.words.place(*s))
	default:
		if i := c.uint(); i < uint64(len(c.words.list)) {
			*s = c.words.list[i]
		} else {
			c.broken = true
		}
	}
}

// time is a Time field. Most lie a few whole seconds from the event's own.
func (c *coder) time(t *Time) {
	switch {
	case !c.has(*t != 0):
	case c.reading:
		distance := c.int()
		if distance&1 == 0 {
			distance *= 1000
		}
		*t = c.base + Time(distance>>1)
	case (*t-c.base)%1000 == 0:
		c.putInt(int64(*t-c.base) / 1000 << 1)
	default:
		c.putInt(int64(*t-c.base)<<1 | 1)
	}
}

// origin is the Time field from which those that follow are measured.
func (c *coder) origin(t *Time) {
	c.base = 0
	c.time(t)
	c.base = *t
}

// number is an integer field.
func number[T ~int | ~int64 | ~uint8 | ~uint32 | ~uint64](c *coder, n *T) {
	switch {
	case !c.has(*n != 0):
	case c.reading:
		*n = T(c.int())
	default:
		c.putInt(int64(*n))
	}
}

// part is an optional struct field.
func part[T any, P interface {
	*T
	walker
}](c *coder, p *P, from *slab[T]) {
	if c.has(*p != nil) {
		if c.reading {
			*p = &from.take(1)[0]
		}
		c.record(*p)
	}
}

// list is a slice field whose items each calls for.
func list[T any](c *coder, items *[]T, from *slab[T], each func(*T)) {
	switch {
	case !c.has(len(*items) > 0):
		return
	case c.reading:
		*items = from.take(c.count())
	default:
		c.putUint(uint64(len(*items)))
	}
	for i := range *items {
		each(&(*items)[i])
	}
}

// words holds the strings that a row's entries share. It only grows, so an
// entry that did not change keeps its bytes when the row is written again.
type words struct {
	list  []string
	index map[string]int // set only while a whole row is encoded afresh
}

// wordWindow bounds the search for a string. A gift's constants come first and
// its current cycle's IDs last; a miss in between only stores a string twice.
const wordWindow = 48

func (w *words) place(s string) uint64 {
	if w.index != nil {
		if i, ok := w.index[s]; ok {
			return uint64(i)
		}
		w.index[s] = len(w.list)
	} else {
		head := min(len(w.list), wordWindow)
		if i := slices.Index(w.list[:head], s); i >= 0 {
			return uint64(i)
		}
		for i := len(w.list) - 1; i >= max(head, len(w.list)-wordWindow); i-- {
			if w.list[i] == s {
				return uint64(i)
			}
		}
	}
	w.list = append(w.list, s)
	return uint64(len(w.list) - 1)
}
