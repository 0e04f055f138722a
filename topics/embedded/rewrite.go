package embedded

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rewrittenBatchBytes, before compression, fits every client's default fetch size.
const rewrittenBatchBytes = 512 << 10

var decompressor = kgo.DefaultDecompressor()

// rewrite copies the last record of each key in segments, tombstones included,
// from one folder to another. Records keep their offsets, times and headers.
// It returns the bytes written.
func rewrite(ctx context.Context, from string, segments []segment, to string, segmentBytes int64) (int64, error) {
	last := map[[16]byte]int64{} // hashed, so that memory does not depend on the keys' length
	var keep []int64
	err := scanSegments(ctx, from, segments, func(batch []byte) error {
		return eachRecord(batch, func(offset, _ int64, r *kmsg.Record) error {
			if r.Key == nil {
				keep = append(keep, offset)
			} else {
				hash := sha256.Sum256(r.Key)
				last[[16]byte(hash[:])] = offset
			}
			return nil
		})
	})
	if err != nil {
		return 0, err
	}
	keep = slices.AppendSeq(keep, maps.Values(last))
	slices.Sort(keep)

	compressor, err := kgo.DefaultCompressor(kgo.SnappyCompression())
	if err != nil {
		return 0, err
	}
	w := &logWriter{dir: to, segmentBytes: segmentBytes, compressor: compressor}
	err = scanSegments(ctx, from, segments, func(batch []byte) error {
		if len(keep) == 0 || keep[0] >= int64(binary.BigEndian.Uint64(batch))+batchSpan(batch) {
			return nil
		}
		return eachRecord(batch, func(offset, millis int64, r *kmsg.Record) error {
			if len(keep) == 0 || offset != keep[0] {
				return nil
			}
			keep = keep[1:]
			return w.add(offset, millis, r)
		})
	})
	if err == nil {
		err = w.flush()
	}
	return w.written, errors.Join(err, w.closeSegment())
}

// scanSegments is scanSegment for files that must be sound to their end.
func scanSegments(ctx context.Context, dir string, segments []segment, visit func(batch []byte) error) error {
	for _, s := range segments {
		if _, err := scanWhole(ctx, dir, s, visit); err != nil {
			return err
		}
	}
	return nil
}

func scanWhole(ctx context.Context, dir string, s segment, visit func(batch []byte) error) (end int64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	sound, end, err := scanSegment(dir, s, visit)
	if err == nil && sound < s.Size {
		err = fmt.Errorf("%s is corrupt at byte %d, and the next start will refuse it", segmentPath(dir, s.Base), sound)
	}
	return end, err
}

// eachRecord visits a batch's records, which are valid only during the call.
func eachRecord(raw []byte, visit func(offset, millis int64, r *kmsg.Record) error) error {
	var batch kmsg.RecordBatch
	if err := batch.ReadFrom(raw); err != nil {
		return err
	}
	rest, err := decompressor.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecBits))
	if err != nil {
		return err
	}
	var r kmsg.Record
	for previous := int32(-1); previous < batch.LastOffsetDelta; {
		size, n := binary.Varint(rest)
		if n <= 0 || size < 0 || size > int64(len(rest)-n) || r.UnsafeReadFrom(rest[:n+int(size)]) != nil ||
			r.OffsetDelta <= previous || r.OffsetDelta > batch.LastOffsetDelta {
			return fmt.Errorf("the batch at offset %d holds a malformed record", batch.FirstOffset)
		}
		rest, previous = rest[n+int(size):], r.OffsetDelta
		if err := visit(batch.FirstOffset+int64(r.OffsetDelta), batch.FirstTimestamp+r.TimestampDelta64, &r); err != nil {
			return err
		}
	}
	return nil
}

// A logWriter writes segments in which each batch starts where the last one
// ended, with any gap inside it. So the log still starts at 0, and a missing
// batch can be told from a compacted one.
type logWriter struct {
	dir          string
	segmentBytes int64
	compressor   kgo.Compressor

	batch           kmsg.RecordBatch
	scratch         []byte
	compressed      bytes.Buffer
	file            *os.File
	inFile, written int64
}

func (w *logWriter) add(offset, millis int64, r *kmsg.Record) error {
	if len(w.batch.Records)+len(r.Value) > rewrittenBatchBytes {
		if err := w.flush(); err != nil {
			return err
		}
	}
	b := &w.batch
	if offset-b.FirstOffset > math.MaxInt32 {
		return fmt.Errorf("the gap before offset %d is too wide for a batch", offset)
	}
	if b.NumRecords == 0 {
		b.FirstTimestamp, b.MaxTimestamp = millis, millis
	}
	b.NumRecords++
	b.LastOffsetDelta, b.MaxTimestamp = int32(offset-b.FirstOffset), max(b.MaxTimestamp, millis)

	moved := kmsg.Record{TimestampDelta64: millis - b.FirstTimestamp, OffsetDelta: b.LastOffsetDelta, Key: r.Key, Value: r.Value, Headers: r.Headers}
	w.scratch = moved.AppendTo(w.scratch[:0])
	body := w.scratch[1:] // after a length of zero
	b.Records = append(binary.AppendVarint(b.Records, int64(len(body))), body...)
	return nil
}

func (w *logWriter) flush() (err error) {
	b := w.batch
	if b.NumRecords == 0 {
		return nil
	}
	w.batch = kmsg.RecordBatch{FirstOffset: b.FirstOffset + int64(b.LastOffsetDelta) + 1, Records: b.Records[:0]}

	w.compressed.Reset()
	if packed, codec := w.compressor.Compress(&w.compressed, b.Records); codec > 0 && len(packed) < len(b.Records) {
		b.Records, b.Attributes = packed, int16(codec)
	}
	b.Magic, b.ProducerID, b.ProducerEpoch, b.FirstSequence = 2, -1, -1, -1
	b.Length = int32(batchHeader - 12 + len(b.Records))
	w.scratch = b.AppendTo(w.scratch[:0])
	binary.BigEndian.PutUint32(w.scratch[crcAt:], crc32.Checksum(w.scratch[crcFrom:], castagnoli))

	if w.file == nil {
		if w.file, err = os.Create(segmentPath(w.dir, b.FirstOffset)); err != nil {
			return err
		}
	}
	n, err := w.file.Write(w.scratch)
	w.inFile, w.written = w.inFile+int64(n), w.written+int64(n)
	if err == nil && w.inFile >= w.segmentBytes {
		return w.closeSegment()
	}
	return err
}

func (w *logWriter) closeSegment() error {
	file := w.file
	if file == nil {
		return nil
	}
	w.file, w.inFile = nil, 0
	return errors.Join(file.Sync(), file.Close())
}
