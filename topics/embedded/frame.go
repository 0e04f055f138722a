package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxInsideFrame  = 100 << 20 // Kafka's default, which clients assume
	maxOutsideFrame = 2 * MaxMessageBytes
	maxSmallFrame   = 1 << 20 // every request but a produce
	minRequest      = 10      // key, version, correlation ID and client ID's length
)

var errBadFrame = errors.New("not a Kafka request that the embedded broker serves")

// A frame is one request or response as it travels, with its length in front.
type frame struct{ bytes []byte }

var frames = sync.Pool{New: func() any { return new(frame) }}

func (f *frame) release()       { frames.Put(f) }
func (f *frame) key() kmsg.Key  { return kmsg.Key(binary.BigEndian.Uint16(f.bytes[4:])) }
func (f *frame) version() int16 { return int16(binary.BigEndian.Uint16(f.bytes[6:])) }

// readFrame reads a frame if accept, given its length and first 8 bytes, agrees.
func readFrame(r io.Reader, accept func(size int, head []byte) error) (*frame, error) {
	f := frames.Get().(*frame)
	f.bytes = slices.Grow(f.bytes[:0], 8)[:8]
	if _, err := io.ReadFull(r, f.bytes); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(f.bytes))
	if err := accept(size, f.bytes); err != nil {
		return nil, err
	}
	f.bytes = slices.Grow(f.bytes, size-4)[:4+size]
	_, err := io.ReadFull(r, f.bytes[8:])
	return f, err
}

func readResponse(r io.Reader) (*frame, error) {
	return readFrame(r, func(int, []byte) error { return nil })
}

// readRequest checks what kfake does not: it allocates whatever length it is
// sent, and an unknown key kills the process.
func readRequest(r io.Reader, maxProduce int) (*frame, error) {
	return readFrame(r, func(size int, head []byte) error {
		key, limit := kmsg.Key(binary.BigEndian.Uint16(head[4:])), maxSmallFrame
		if key == kmsg.Produce {
			limit = maxProduce
		}
		if size < minRequest || size > limit || !served(key) {
			return fmt.Errorf("%w: %d bytes, API key %d", errBadFrame, size, key)
		}
		return nil
	})
}

// served leaves out unknown keys, and those that move leaders or write
// transaction markers, which the checks on the log do not expect.
func served(key kmsg.Key) bool {
	switch key {
	case kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn, kmsg.WriteTxnMarkers, kmsg.TxnOffsetCommit,
		kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.UpdateFeatures:
		return false
	}
	return key.Request() != nil
}

// decodeRequest fills req, which then points into the frame. It returns where
// the body starts.
func (f *frame) decodeRequest(req kmsg.Request) (int, error) {
	r := kbin.Reader{Src: f.bytes[6:]}
	req.SetVersion(r.Int16())
	r.Int32()
	r.UnsafeNullableString()
	if req.IsFlexible() {
		for tags := r.Uvarint(); tags > 0 && r.Ok(); tags-- {
			r.Uvarint()
			r.Span(int(r.Uvarint()))
		}
	}
	if !r.Ok() || req.ReadFrom(r.Src) != nil {
		return 0, errBadFrame
	}
	return len(f.bytes) - len(r.Src), nil
}

// responseBody is where the body starts in kfake's responses, which carry no tags.
func responseBody(resp kmsg.Response) int {
	if resp.IsFlexible() {
		return 9
	}
	return 8
}

// setBody replaces all that follows the header.
func (f *frame) setBody(start int, body interface{ AppendTo([]byte) []byte }) {
	f.bytes = body.AppendTo(slices.Clone(f.bytes[:start])) // body may point into the old bytes
	binary.BigEndian.PutUint32(f.bytes, uint32(len(f.bytes)-4))
}

// answer makes a response to the request f.
func (f *frame) answer(resp kmsg.Response) *frame {
	out := &frame{make([]byte, 9)}
	copy(out.bytes[4:8], f.bytes[8:12])
	out.setBody(responseBody(resp), resp)
	return out
}
