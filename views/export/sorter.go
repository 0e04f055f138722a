package export

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"pledger/ledger"
)

// runBytes is how many bytes of lines are sorted in memory at a time.
const runBytes = 4 << 20

// sorter puts lines in order of time, and those of one time in the order they
// came. What does not fit in memory goes, in sorted runs, to a temporary file.
type sorter struct {
	dir   string
	limit int

	text  []byte
	lines []place
	file  *os.File
	runs  []*io.SectionReader
	size  int64
}

type place struct {
	at       ledger.Time
	from, to int
}

// In the file, each line follows its time and its length.
const frameBytes = 8 + 4

func (s *sorter) add(at ledger.Time, line []byte) error {
	s.lines, s.text = append(s.lines, place{at, len(s.text), len(s.text) + len(line)}), append(s.text, line...)
	if len(s.text) < s.limit {
		return nil
	}
	return s.spill()
}

func (s *sorter) sort() {
	slices.SortFunc(s.lines, func(a, b place) int { return cmp.Or(cmp.Compare(a.at, b.at), a.from-b.from) })
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "movements-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that a crash leaves no donors' details; close covers systems that refuse
	}
	s.sort()
	out := bufio.NewWriterSize(s.file, 64<<10) // it keeps its first error for Flush
	for _, p := range s.lines {
		_, _ = out.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(out.AvailableBuffer(), uint64(p.at)), uint32(p.to-p.from)))
		_, _ = out.Write(s.text[p.from:p.to])
	}
	size := int64(len(s.text) + frameBytes*len(s.lines))
	s.runs, s.size = append(s.runs, io.NewSectionReader(s.file, s.size, size)), s.size+size
	s.text, s.lines = s.text[:0], s.lines[:0]
	return out.Flush()
}

// run reads one sorted run back.
type run struct {
	in    *bufio.Reader
	frame [frameBytes]byte
	at    ledger.Time
	line  []byte
}

// next reads a line, and returns io.EOF after the last.
func (r *run) next() error {
	if _, err := io.ReadFull(r.in, r.frame[:]); err != nil {
		return err
	}
	length := int(binary.BigEndian.Uint32(r.frame[8:]))
	r.at, r.line = ledger.Time(binary.BigEndian.Uint64(r.frame[:])), slices.Grow(r.line[:0], length)[:length]
	_, err := io.ReadFull(r.in, r.line)
	return err
}

// drain writes all the lines in order.
func (s *sorter) drain(w io.Writer) error {
	if s.file == nil {
		s.sort()
		for _, p := range s.lines {
			if _, err := w.Write(s.text[p.from:p.to]); err != nil {
				return err
			}
		}
		return nil
	}
	if len(s.lines) > 0 {
		if err := s.spill(); err != nil {
			return err
		}
	}
	runs := make([]*run, len(s.runs))
	for i, section := range s.runs {
		runs[i] = &run{in: bufio.NewReaderSize(section, 32<<10)}
		if err := runs[i].next(); err != nil {
			return err
		}
	}
	for len(runs) > 0 { // a million lines make about 60 runs, too few to need a heap
		first := slices.MinFunc(runs, func(a, b *run) int { return cmp.Compare(a.at, b.at) })
		if _, err := w.Write(first.line); err != nil {
			return err
		}
		if err := first.next(); errors.Is(err, io.EOF) {
			runs = slices.DeleteFunc(runs, func(r *run) bool { return r == first })
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
