package ledger

import (
	"bytes"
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

// open points the coder at a row or a message.
func (c *coder) open(data []byte) error {
	switch {
	case len(data) == 0 || data[0] == 0 || data[0] >= ' ':
		return ErrDamaged // text or zeros: no format version will ever be one of these
	case data[0] > format:
		return fmt.Errorf("format %d is %w", data[0], ErrNewerFormat)
	}
	c.read(data[1:])
	return nil
}

func (c *coder) finish() error {
	if c.broken || c.in != "" {
		return ErrDamaged
	}
	return nil
}

// DecodeRow reads a row from the group table. No data gives the empty row.
func DecodeRow(key string, data []byte) (*Row, error) {
	r, err := new(Arena).DecodeRow(key, bytes.Clone(data))
	if err == nil {
		r.arena = nil
	}
	return r, err
}

// DecodeRow reads a row into the arena. Its strings share data, which must
// never change afterwards.
func (a *Arena) DecodeRow(key string, data []byte) (*Row, error) {
	r := &a.rows.take(1)[0]
	r.Provider, r.ID = SplitKey(key)
	if r.arena, r.size = a, len(data); data == nil {
		return r, nil
	}
	err := a.coder.open(data)
	if err == nil {
		r.read(a)
		err = a.coder.finish()
	}
	if err != nil {
		return nil, fmt.Errorf("row %s: %w", key, err)
	}
	return r, nil
}

func (r *Row) read(a *Arena) {
	const spare = 8 // for what one renewal adds
	c := &a.coder
	c.record(r)
	count := c.count()
	r.words.list = c.texts.take(count + spare)[:count]
	for i := range r.words.list {
		r.words.list[i] = c.string()
	}
	c.words = &r.words
	entries := c.entries.take(c.count())
	r.Entries = a.history.take(len(entries) + spare)[:len(entries)]
	for i := range entries {
		r.Entries[i] = &entries[i]
		c.remembered(&entries[i], &entries[i].encoded)
	}
	r.stamps = a.stamps.take(c.count())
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
	c := newWriter()
	defer writers.Put(c)
	c.words = &r.words
	for _, e := range r.Entries {
		c.remembered(e, &e.encoded)
	}
	for i := range r.stamps {
		c.remembered(&r.stamps[i], &r.stamps[i].encoded)
	}
	r.words.index, c.words = nil, nil

	c.out = append(c.out[:0], format)
	c.record(r)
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
	return slices.Clone(c.out)
}

func (r *Row) walk(c *coder) {
	list(c, &r.parents, &c.links, func(l *Link) { c.record(l) })
	list(c, &r.former, &c.texts, func(id *string) {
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
	list(c, &e.repeats, &c.numbers, func(id *uint64) {
		if c.reading {
			*id = c.uint()
		} else {
			c.putUint(*id)
		}
	})
	number(c, &e.Source)
	c.text(&e.Unreadable)
}

var writers = sync.Pool{New: func() any { return new(coder) }}

// newWriter returns a coder to write with, which goes back to writers afterwards.
func newWriter() *coder {
	c := writers.Get().(*coder)
	c.out, c.base, c.words = c.out[:0], 0, nil
	return c
}

// flatRoom holds nearly every flat entry, so that one can be made on the stack.
const flatRoom = 512

// appendFlat appends a struct's bytes with every string in place.
func appendFlat(out []byte, w walker) []byte {
	c := newWriter()
	defer writers.Put(c)
	c.record(w)
	return append(out, c.out...)
}

// flat is appendFlat to a new slice.
func flat(w walker) []byte { return appendFlat(nil, w) }

// Size returns how many bytes the row had when it was last read or encoded.
func (r *Row) Size() int { return r.size }
