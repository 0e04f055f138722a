package changes

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"pledger/topics"
)

const cursorFormat = 1

// A cursor is a place in the two derived topics. It holds all the state of a
// reader, so it works in any process and never expires.
type cursor struct {
	// ledger and topics are the epochs of the events topic and of the derived ones.
	ledger, topics uint32
	// next has the offsets of the subscriptions' partitions, then the contributions'.
	next topics.Offsets
}

func (c cursor) String() string {
	data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{cursorFormat}, c.ledger), c.topics)
	for _, offset := range c.next {
		data = binary.AppendUvarint(data, uint64(offset))
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

// parseCursor refuses a cursor that was cut off or altered, which could skip changes.
func parseCursor(text string) (c cursor, ok bool) {
	const head = 9
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) < head+crc32.Size {
		return c, false
	}
	c.ledger, c.topics = binary.BigEndian.Uint32(data[1:]), binary.BigEndian.Uint32(data[5:])
	for rest := data[head : len(data)-crc32.Size]; len(rest) > 0; {
		offset, n := binary.Uvarint(rest)
		if n <= 0 {
			return c, false
		}
		c.next, rest = append(c.next, int64(offset)), rest[n:]
	}
	return c, c.String() == text && !slices.ContainsFunc(c.next, func(offset int64) bool { return offset < 0 })
}
