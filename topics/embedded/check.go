package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const restoreAdvice = "Restore the data folder from a copy, or start on an empty --data-dir and run `pledger import` with your last export; reconciliation then fetches what came after it"

// checkedSegments holds the end offsets of segments that were read a moment
// ago, so that a restart need not read them again while clients wait.
type checkedSegments map[checkedSegment]int64

type checkedSegment struct {
	dir string
	segment
}

// checkLog runs before kfake opens the folder, because kfake silently cuts a
// log at the first damaged batch and starts afresh if meta.json is missing.
func (e *engine) checkLog(checked checkedSegments) error {
	dir := e.cfg.Dir
	if err := errors.Join(os.MkdirAll(partitionsDir(dir), 0o700), os.MkdirAll(marksDir(dir), 0o700)); err != nil {
		return err
	}
	c, err := readCatalog(dir)
	if err != nil {
		return err
	}
	if meta := filepath.Join(logDir(dir), "meta.json"); len(c.Topics) > 0 && !exists(meta) {
		return fmt.Errorf("%s is missing. %s", meta, restoreAdvice)
	}
	if err := errors.Join(e.checkEventsListed(c), undoSwaps(dir, c)); err != nil {
		return err
	}
	listed := len(c.Topics)
	if c.Topics = slices.DeleteFunc(c.Topics, e.removedByHand); len(c.Topics) < listed {
		if err := errors.Join(writeJSON(topicsPath(dir), c), syncPaths(logDir(dir))); err != nil {
			return err
		}
	}
	if err := e.openTopics(c, checked); err != nil {
		return err
	}
	// kfake counts a batch in its producer's sequence even if the write failed,
	// and would then acknowledge the retry without storing it.
	forgetSequences := os.RemoveAll(filepath.Join(logDir(dir), "seq_windows.json"))
	return errors.Join(forgetSequences, forgetFetchSessions(dir), trimOffsetsLog(dir))
}

// checkEventsListed refuses a list of topics that has lost events' partitions.
func (e *engine) checkEventsListed(c catalog) error {
	listed := 0
	if i := slices.IndexFunc(c.Topics, func(t *topic) bool { return t.Name == e.cfg.Events }); i >= 0 {
		listed = c.Topics[i].Partitions
	}
	if name := partitionName(e.cfg.Events, listed); exists(filepath.Join(marksDir(e.cfg.Dir), name)) {
		return fmt.Errorf("the embedded broker's log is damaged: %s is missing or does not list %s. %s", topicsPath(e.cfg.Dir), name, restoreAdvice)
	}
	return nil
}

// removedByHand reports a topic, other than events, that had records and whose
// folders are all gone. It counts as deleted, so that it is built again.
func (e *engine) removedByHand(t *topic) bool {
	hadRecords := false
	for n := range t.Partitions {
		name := partitionName(t.Name, n)
		if t.Name == e.cfg.Events || exists(filepath.Join(partitionsDir(e.cfg.Dir), name)) {
			return false
		}
		id, end, _ := readMark(filepath.Join(marksDir(e.cfg.Dir), name)) // openPartition reports a bad mark
		hadRecords = hadRecords || end > 0 && bytes.Equal(id, t.ID)
	}
	if hadRecords {
		e.cfg.Log.Warn("a topic's folders are gone, so it counts as deleted", "topic", t.Name)
	}
	return hadRecords
}

// openPartition checks every batch. It drops a write that a crash cut short,
// and changes nothing if confirmed records are damaged or missing.
func (e *engine) openPartition(t *topic, n int, checked checkedSegments) (*partition, error) {
	p := &partition{topic: t, name: partitionName(t.Name, n)}
	p.dir = filepath.Join(partitionsDir(e.cfg.Dir), p.name)
	p.compactedBytes = compactedBytes(p.dir)
	markPath := filepath.Join(marksDir(e.cfg.Dir), p.name)
	id, confirmed, err := readMark(markPath)
	if err != nil {
		return nil, err
	}
	if t.Name != e.cfg.Events && !bytes.Equal(id, t.ID) {
		confirmed = 0 // the mark of a deleted topic of the same name
	}
	if p.segments, err = listSegments(p.dir); err != nil {
		return nil, err
	}

	var end, sound int64
	for i, s := range p.segments {
		if s.Base != end {
			return nil, e.damaged(t, "the segment %s is missing", segmentPath(p.dir, end))
		}
		if known, ok := checked[checkedSegment{p.dir, s}]; ok {
			sound, end = s.Size, known
		} else if sound, end, err = scanSegment(p.dir, s, nil); err != nil {
			return nil, e.damaged(t, "%v", err)
		}
		if sound < s.Size && (i < len(p.segments)-1 || end < confirmed) {
			return nil, e.damaged(t, "%s is corrupt or cut short at byte %d (offset %d)", segmentPath(p.dir, s.Base), sound, end)
		}
	}
	if end < confirmed {
		return nil, e.damaged(t, "%s is shorter than it was: it ends at offset %d, and %d records were confirmed", p.dir, end, confirmed)
	}
	p.end.Store(end)
	if err := e.settleTail(p, sound); err != nil {
		return nil, err
	}
	if p.mark, err = os.OpenFile(markPath, os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
		return nil, err
	}
	_ = p.writeMark() // a full disk must not stop the start
	return p, nil
}

// settleTail cuts the last segment to its sound bytes and syncs it: a killed
// process may have written a batch that is about to be served for the first time.
func (e *engine) settleTail(p *partition, sound int64) error {
	if len(p.segments) == 0 {
		return nil
	}
	last := &p.segments[len(p.segments)-1]
	path := segmentPath(p.dir, last.Base)
	if sound < last.Size {
		e.cfg.Log.Warn("dropping a write that was never confirmed", "file", path, "bytes", last.Size-sound)
		if err := os.Truncate(path, sound); err != nil {
			return err
		}
		last.Size = sound
	}
	if err := syncPaths(path, p.dir, filepath.Dir(p.dir)); err != nil {
		return err
	}
	if sound == 0 {
		p.segments = p.segments[:len(p.segments)-1]
		if err := removeSegment(p.dir, last.Base); err != nil {
			return err
		}
	}
	if err := writeSnapshot(p.dir, p.segments, p.end.Load()); err != nil {
		e.cfg.Log.Warn("loading a partition will take more memory than usual", "partition", p.name, "error", err)
	}
	return nil
}

func (e *engine) damaged(t *topic, format string, args ...any) error {
	advice := restoreAdvice
	if t.Name != e.cfg.Events {
		advice = fmt.Sprintf("No event is lost. Delete the folders %s-* and start again: the topic is created anew, and rebuilt if it is derived from the events",
			filepath.Join(partitionsDir(e.cfg.Dir), t.Name))
	}
	return fmt.Errorf("the embedded broker's log is damaged: %s. %s", fmt.Sprintf(format, args...), advice)
}
