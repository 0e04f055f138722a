package backup

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/topics"
)

// Export writes every delivery that the events topic holds now.
func Export(ctx context.Context, cluster *topics.Cluster, w io.Writer, progress topics.Progress) error {
	ends, err := cluster.Ends(ctx, cluster.Events)
	if err != nil {
		return err
	}
	reader, err := cluster.NewReader(cluster.Events, nil)
	if err != nil {
		return err
	}
	defer reader.Close()
	total, sums := ends.Sum(), newSums()
	progress("exporting", 0, total)
	buffered := bufio.NewWriterSize(w, 256<<10)
	lines := json.NewEncoder(buffered)
	lines.SetEscapeHTML(false)
	if err := lines.Encode(line{Pledger: kind, Format: version}); err != nil {
		return err
	}
	err = reader.ReadTo(ctx, ends, func(r *kgo.Record) error {
		if r.Offset >= ends[r.Partition] {
			return nil
		}
		event, err := topics.EventOf(r)
		if errors.Is(err, topics.ErrForeign) {
			cluster.Log.Warn("left a record out of the export", "partition", r.Partition, "offset", r.Offset, "error", err)
			return nil
		} else if err != nil {
			return err
		}
		l := lineOf(&event)
		l.CRC = sums.add(&event)
		progress("exporting", sums.count, total)
		return lines.Encode(&l)
	})
	if err != nil {
		return err
	}
	return errors.Join(lines.Encode(sums.trailer()), buffered.Flush())
}
