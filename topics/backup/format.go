// Package backup writes the ledger out as JSON Lines, and takes it back in.
//
// A backup is a header, a line for each delivery, and a trailer. Each delivery
// carries the CRC of all so far, which places a change; the trailer has their
// count and SHA-256. Both sums cover the values and not their spelling, so a
// file that gained CRLFs or blank lines on its way still imports.
package backup

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"strconv"
	"unicode/utf8"

	"pledger/ledger"
	"pledger/topics"
)

const (
	kind    = "events"
	version = 1
)

// line is any line of a backup.
type line struct {
	Pledger string `json:"pledger,omitempty"`
	Format  int    `json:"format,omitempty"`

	Provider   string      `json:"provider,omitempty"`
	Object     string      `json:"object,omitempty"`
	EventID    string      `json:"event_id,omitempty"`
	DeliveryID string      `json:"delivery_id,omitempty"`
	ReceivedAt ledger.Time `json:"received_at,omitempty"`
	Source     string      `json:"source,omitempty"`
	Live       *bool       `json:"live,omitempty"`
	Body       string      `json:"body,omitempty"`
	// JSON strings cannot carry bytes that are not UTF-8, so these stand in.
	ObjectBytes  []byte `json:"object_base64,omitempty"`
	EventIDBytes []byte `json:"event_id_base64,omitempty"`
	BodyBytes    []byte `json:"body_base64,omitempty"`
	CRC          string `json:"crc,omitempty"`

	Count  *int64 `json:"count,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

func lineOf(e *topics.Event) line {
	l := line{Provider: e.Provider, DeliveryID: strconv.FormatUint(e.ID, 16), ReceivedAt: e.ReceivedAt, Source: e.Source.String(), Live: &e.Live}
	l.Object, l.ObjectBytes = textOrBytes(e.Object)
	l.EventID, l.EventIDBytes = textOrBytes(e.EventID)
	l.Body, l.BodyBytes = textOrBytes(string(e.Body))
	return l
}

func textOrBytes(s string) (string, []byte) {
	if utf8.ValidString(s) {
		return s, nil
	}
	return "", []byte(s)
}

func (l *line) event() (e topics.Event, err error) {
	e = topics.Event{Provider: l.Provider, Object: l.Object + string(l.ObjectBytes), Body: append(l.BodyBytes, l.Body...)}
	e.EventID, e.ReceivedAt = l.EventID+string(l.EventIDBytes), l.ReceivedAt
	if e.Object == "" || e.EventID == "" || e.ReceivedAt == 0 || l.Live == nil || len(e.Body) > topics.MaxBodyBytes {
		return e, errors.New("a field is missing, or the body is over 1 MiB")
	}
	e.Live = *l.Live
	if e.ID, err = strconv.ParseUint(l.DeliveryID, 16, 64); err != nil {
		return e, errors.New("delivery_id is not hexadecimal")
	}
	return e, e.Source.UnmarshalText([]byte(l.Source))
}

// sums are the running checks of a backup.
type sums struct {
	count int64
	crc   uint32
	sha   hash.Hash
	head  []byte
}

func newSums() *sums { return &sums{sha: sha256.New()} }

// add takes in one event and returns the CRC for its line.
func (s *sums) add(e *topics.Event) string {
	s.head = s.head[:0]
	for _, field := range [...]string{e.Provider, e.Object, e.EventID, e.Source.String(), strconv.FormatBool(e.Live)} {
		s.head = append(binary.BigEndian.AppendUint32(s.head, uint32(len(field))), field...)
	}
	for _, n := range [...]uint64{e.ID, uint64(e.ReceivedAt), uint64(len(e.Body))} {
		s.head = binary.BigEndian.AppendUint64(s.head, n)
	}
	for _, data := range [...][]byte{s.head, e.Body} {
		s.crc = crc32.Update(s.crc, crc32.IEEETable, data)
		s.sha.Write(data)
	}
	s.count++
	return fmt.Sprintf("%08x", s.crc)
}

func (s *sums) trailer() line {
	return line{Count: &s.count, SHA256: hex.EncodeToString(s.sha.Sum(nil))}
}
