package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Compaction writes a copy of a partition while kfake keeps serving it. Then,
// with kfake stopped, it adds what has been written since and swaps the two
// folders. At every moment one whole folder exists, and a start finds it.

const compactedNotes = "compacted.json"

// A view is a partition's synced state at one moment.
type view struct {
	*partition
	then    []segment
	endThen int64
	rewrite bool
}

func compactingDir(dir string) string { return filepath.Join(dir, "compacting") }

// spare names a partition's folder outside the log: "new" for the copy, "old"
// for the original. The ID keeps it from a later topic of the same name.
func spare(dir string, t *topic, name, age string) string {
	return filepath.Join(compactingDir(dir), fmt.Sprintf("%s.%x.%s", name, t.ID, age))
}

func (b *Broker) compactInBackground() {
	const usual = 250 * time.Millisecond
	for wait := usual; b.ctx.Err() == nil; b.sleep(wait) {
		e, views := b.plan(b.cfg.CompactBytes)
		if views == nil {
			continue
		}
		if err := b.compact(e, views); err != nil && b.ctx.Err() == nil {
			wait = min(max(2*wait, 10*time.Second), time.Hour)
			b.cfg.Log.Error("compaction failed and nothing is lost", "error", err, "retry_in", wait)
		} else {
			wait = usual
		}
	}
}

// plan returns every partition, with some marked for rewriting, or nil if it
// is too early. A partition is rewritten once it has doubled. The restart reads
// the whole log, so the growth must also be in proportion to that, and far
// larger while clients would notice the pause.
func (b *Broker) plan(enough int64) (*engine, []view) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	e := b.engine
	if e.closed || e.failure() != nil {
		return nil, nil
	}
	least := int64(leastGrowth)
	if enough > 0 {
		least = min(least, enough)
	}
	var views []view
	var total, growth int64
	quiet := true
	for _, t := range e.byName {
		compacted := t.Name != b.cfg.Events && strings.Contains(t.Configs["cleanup.policy"], "compact")
		for _, p := range t.partitions {
			p.writing.Lock()
			v := view{partition: p, then: slices.Clone(p.segments), endThen: p.end.Load()}
			quiet = quiet && time.Since(p.lastWrite) > quietAfter
			p.writing.Unlock()
			var size int64
			for _, s := range v.then {
				size += s.Size
			}
			total += size
			if v.rewrite = compacted && size-p.compactedBytes >= max(p.compactedBytes, least); v.rewrite {
				growth += size - p.compactedBytes
			}
			views = append(views, v)
		}
	}
	if enough <= 0 {
		free, _, err := diskSpace(b.cfg.Dir)
		enough = growthToCompact(total, quiet, b.traffic.rush(time.Now(), total), err == nil && free < 2*growth+maxReserve)
	}
	if growth < enough {
		return nil, nil
	}
	return e, views
}

func (b *Broker) compact(e *engine, views []view) error {
	work := compactingDir(b.cfg.Dir)
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	checked, err := b.prepare(views)
	if err != nil {
		return errors.Join(err, os.RemoveAll(work))
	}
	b.cfg.reached("copied")
	var swapErr error
	began := time.Now()
	if err := b.restart(checked, func(stopped *engine) {
		for _, v := range views {
			// After a failure or a deletion meanwhile, the copy may be of another log.
			if v.rewrite && swapErr == nil && stopped == e && e.failure() == nil && e.byName[v.topic.Name] == v.topic {
				swapErr = b.swap(v)
			}
		}
	}); err != nil {
		return err // the originals may still be needed
	}
	if swapErr == nil && b.ctx.Err() == nil {
		b.cfg.Log.Info("compacted the embedded broker's log", "paused", time.Since(began).Round(time.Millisecond))
	}
	return errors.Join(swapErr, os.RemoveAll(work))
}

// prepare writes the copies, and checks ahead of the restart all that it will load.
func (b *Broker) prepare(views []view) (checkedSegments, error) {
	checked := checkedSegments{}
	for _, v := range views {
		dir, segments := v.dir, v.then
		if v.rewrite {
			dir = spare(b.cfg.Dir, v.topic, v.name, "new")
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return nil, err
			}
			size, err := rewrite(b.ctx, v.dir, v.then, dir, b.cfg.segmentBytes)
			if err == nil {
				err = writeJSON(filepath.Join(dir, compactedNotes), compactionNotes{Version: 1, Bytes: size})
			}
			if err == nil {
				segments, err = listSegments(dir)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", v.name, err)
			}
		}
		var end int64
		for _, s := range segments {
			var err error
			if end, err = scanWhole(b.ctx, dir, s, nil); err != nil {
				return nil, err
			}
			checked[checkedSegment{v.dir, s}] = end
		}
		if end != v.endThen {
			return nil, fmt.Errorf("%s ends at offset %d, not %d", dir, end, v.endThen)
		}
	}
	return checked, nil
}

// swap completes a partition's copy and puts it in the original's place.
func (b *Broker) swap(v view) error {
	copyDir := spare(b.cfg.Dir, v.topic, v.name, "new")
	last := v.then[len(v.then)-1]
	if grown := v.segments[len(v.then)-1].Size - last.Size; grown > 0 {
		if err := copyPart(segmentPath(v.dir, last.Base), last.Size, grown, segmentPath(copyDir, v.endThen)); err != nil {
			return err
		}
	}
	for _, s := range v.segments[len(v.then):] {
		if err := os.Link(segmentPath(v.dir, s.Base), segmentPath(copyDir, s.Base)); err != nil {
			return err
		}
	}
	if err := syncPaths(copyDir, compactingDir(b.cfg.Dir), b.cfg.Dir); err != nil {
		return err
	}
	b.cfg.reached("completed")
	if err := os.Rename(v.dir, spare(b.cfg.Dir, v.topic, v.name, "old")); err != nil {
		return err
	}
	b.cfg.reached("moved out")
	if err := os.Rename(copyDir, v.dir); err != nil {
		return err
	}
	b.cfg.reached("moved in")
	return nil
}

func copyPart(from string, at, size int64, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.CopyN(out, io.NewSectionReader(in, at, size), size)
	return errors.Join(err, out.Sync(), out.Close())
}

// undoSwaps puts back each original whose copy did not take its place.
func undoSwaps(dir string, c catalog) error {
	for _, t := range c.Topics {
		for n := range t.Partitions {
			name := partitionName(t.Name, n)
			live, old := filepath.Join(partitionsDir(dir), name), spare(dir, t, name, "old")
			if !exists(live) && exists(old) {
				if err := os.Rename(old, live); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// compactionNotes keeps a restart from making a compacted partition look grown.
type compactionNotes struct {
	Version int   `json:"version"`
	Bytes   int64 `json:"bytes"`
}

// compactedBytes is a partition's size after its last compaction. Without
// readable notes it is zero, which costs one early compaction.
func compactedBytes(dir string) int64 {
	var notes compactionNotes
	if data, err := os.ReadFile(filepath.Join(dir, compactedNotes)); err != nil || json.Unmarshal(data, &notes) != nil {
		return 0
	}
	return notes.Bytes
}
