package ledger

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// format is the first byte of every row and loop message.
const format = 1

// ErrNewerFormat means that a later release wrote the data.
var ErrNewerFormat = errors.New("written by a newer pledger; upgrade this process")

// ErrDamaged means that the data is no row or message at all.
var ErrDamaged = errors.New("its bytes are damaged")

func reader(data []byte) (*coder, error) {
	switch {
	case len(data) == 0 || data[0] == 0 || data[0] >= ' ':
		return nil, ErrDamaged // text or zeros: no format version will ever be one of these
	case data[0] > format:
		return nil, fmt.Errorf("format %d is %w", data[0], ErrNewerFormat)
	}
	return &coder{reading: true, in: string(data[1:])}, nil
}

func (c *coder) finish() error {
	if c.broken || c.in != "" {
		return ErrDamaged
	}
	return nil
}

// DecodeRow reads a row from the group table. No data gives the empty row.
func DecodeRow(key string, data []byte) (*Row, error) {
	r := NewRow(key)
	if data == nil {
		return r, nil
	}
	c, err := reader(data)
	if err == nil {
		r.read(c)
		err = c.finish()
	}
	if err != nil {
		return nil, fmt.Errorf("row %s: %w", key, err)
	}
	r.size = len(data)
	return r, nil
}

func (r *Row) read(c *coder) {
	c.record(r)
	r.words.list = make([]string, c.count())
	for i := range r.words.list {
		r.words.list[i] = c.string()
	}
	c.words = &r.words
	entries := make([]Entry, c.count())
	r.Entries = make([]*Entry, len(entries), len(entries)+4)
	for i := range entries {
		r.Entries[i] = &entries[i]
		c.remembered(&entries[i], &entries[i].encoded)
	}
	r.stamps = make([]stamp, c.count())
	for i := range r.stamps {
		c.remembered(&r.stamps[i], &r.stamps[i].encoded)
	}
}

// remembered reads or writes a struct and keeps its bytes in encoded.
func (c *coder) remembered(w walker, encoded *string) {
	if c.reading {
		rest := c.in
		c.record(w)
		*encoded = rest[:len(rest)-len(c.in)]
	} else if *encoded == "" {
		c.out = c.out[:0]
		c.record(w)
		*encoded = string(c.out)
	}
}

// Encode returns the row's stored form: the format, the links, the shared
// strings, the entries and the stamps.
func (r *Row) Encode() []byte {
	if r.work.repack {
		r.words, r.work.repack = words{index: map[string]int{}}, false
		for _, e := range r.Entries {
			e.encoded = ""
		}
		for i := range r.stamps {
			r.stamps[i].encoded = ""
		}
	}
	c := &coder{words: &r.words, out: make([]byte, 0, 128)}
	size := 32
	for _, e := range r.Entries {
		c.remembered(e, &e.encoded)
		size += len(e.encoded)
	}
	for i := range r.stamps {
		c.remembered(&r.stamps[i], &r.stamps[i].encoded)
		size += len(r.stamps[i].encoded)
	}
	for _, word := range r.words.list {
		size += 2 + len(word)
	}
	r.words.index, c.words = nil, nil

	c.out = append(c.out[:0], format)
	c.record(r)
	c.out = slices.Grow(c.out, size)
	c.putUint(uint64(len(r.words.list)))
	for _, word := range r.words.list {
		c.putString(word)
	}
	c.putUint(uint64(len(r.Entries)))
	for _, e := range r.Entries {
		c.out = append(c.out, e.encoded...)
	}
	c.putUint(uint64(len(r.stamps)))
	for i := range r.stamps {
		c.out = append(c.out, r.stamps[i].encoded...)
	}
	r.size, r.grown = len(c.out), 0
	return c.out
}

func (r *Row) walk(c *coder) {
	list(c, &r.parents, func(l *Link) { c.record(l) })
	list(c, &r.former, func(id *string) {
		if c.reading {
			*id = c.string()
		} else {
			c.putString(*id)
		}
	})
	c.flag(&r.listed)
	c.flag(&r.twins)
	number(c, &r.loop.Topic)
	number(c, &r.loop.Next)
}

func (e *Entry) walk(c *coder) {
	c.unique(&e.ID)
	if c.has(true) {
		c.record(&e.Facts)
	}
	c.time(&e.ReceivedAt)
	number(c, &e.Revision)
	number(c, &e.Offset)
	number(c, &e.delivery)
	c.text(&e.sent)
	c.text(&e.Home)
	number(c, &e.Repeats)
	list(c, &e.repeats, func(id *uint64) {
		if c.reading {
			*id = c.uint()
		} else {
			c.putUint(*id)
		}
	})
	number(c, &e.Source)
	c.text(&e.Unreadable)
}

// flat returns a struct's bytes with every string in place.
func flat(w walker) []byte {
	return encode(nil, w)
}

var coders = sync.Pool{New: func() any { return new(coder) }}

// encode returns head and then a struct, in a slice of just that size.
func encode(head []byte, w walker) []byte {
	c := coders.Get().(*coder)
	defer coders.Put(c)
	*c = coder{out: append(c.out[:0], head...)}
	c.record(w)
	return slices.Clone(c.out)
}

// Size returns how many bytes the row had when it was last read or encoded.
func (r *Row) Size() int { return r.size }
