package topics

import (
	"context"
	"fmt"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Skim reads one partition from offset from up to offset to, until see returns
// false. It is the fast way through many records: each is valid only during its
// call, and the next fetch is unpacked into the same memory.
func (c *Cluster) Skim(ctx context.Context, topic string, partition int32, from, to int64, see func(*kgo.Record) bool) error {
	if from >= to {
		return nil
	}
	at := map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(from)}}
	// Markers of others' transactions take offsets too, and may be the last.
	client, err := c.NewClient(kgo.ConsumePartitions(at), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.KeepControlRecords(), kgo.WithPools(&buffers))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s: %w", topic, err)
		}
		for record := range fetches.RecordsAll() {
			if record.Offset >= to || !see(record) || record.Offset == to-1 {
				return nil
			}
			record.Recycle()
		}
	}
}

// bufferPool lends franz-go the memory that it unpacks batches into. A buffer
// is zeroed whole when it comes back, so they are kept by size.
type bufferPool [bits.UintSize]sync.Pool

var buffers bufferPool

func (p *bufferPool) GetDecompressBytes(compressed []byte, codec kgo.CompressionCodecType) []byte {
	size, err := s2.DecodedLen(compressed)
	if err != nil || codec != kgo.CodecSnappy || size > MaxRecordBytes {
		return nil
	}
	class := bits.Len(uint(size))
	if buffer, ok := p[class].Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 1<<class)
}

func (p *bufferPool) PutDecompressBytes(buffer []byte) {
	if cap(buffer) > 0 {
		p[bits.Len(uint(cap(buffer)))-1].Put(&buffer)
	}
}
