package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// A partition tracks how much of one of kfake's logs is safely on disk.
type partition struct {
	topic *topic
	name  string
	dir   string
	end   atomic.Int64 // the offset after the last synced record

	compactedBytes int64

	// writing is held from before kfake gets a batch until it is synced, so
	// each batch's place in the files is known.
	writing   sync.Mutex
	segments  []segment // synced sizes
	active    *os.File  // the last of segments, once written to
	mark      *os.File
	lastWrite time.Time
	unsynced  bool // a failure left bytes past the synced sizes
}

// commit syncs the batch that kfake has just stored at offset base.
func (p *partition) commit(base int64, batch []byte, syncFile func(*os.File) error) (err error) {
	if base < p.end.Load() {
		return nil // an idempotent producer's repeat, which kfake did not store again
	}
	p.unsynced = true
	if err = p.follow(base); err == nil {
		err = syncFile(p.active)
	}
	if err != nil {
		return fmt.Errorf("syncing %s: %w", p.name, err)
	}
	p.segments[len(p.segments)-1].Size += int64(len(batch))
	p.end.Store(base + batchSpan(batch))
	p.lastWrite, p.unsynced = time.Now(), false
	_ = p.writeMark() // an older mark is still true, and the batch is safe
	return nil
}

// follow opens the segment that holds the batch at base: a new one if kfake
// has started one there, else the last.
func (p *partition) follow(base int64) error {
	file, err := os.Open(segmentPath(p.dir, base))
	switch {
	case err == nil:
		p.closeActive()
		p.active, p.segments = file, append(p.segments, segment{Base: base})
		return syncPaths(p.dir, filepath.Dir(p.dir))
	case !errors.Is(err, os.ErrNotExist) || len(p.segments) == 0:
		return err
	case p.active == nil:
		p.active, err = os.Open(segmentPath(p.dir, p.segments[len(p.segments)-1].Base))
		return err
	}
	return nil
}

// checkAfterFailedWrite returns an error if a failed write has left kfake in a
// state that only a restart clears.
func (p *partition) checkAfterFailedWrite(batch []byte, segmentBytes int64) error {
	if producerID := int64(binary.BigEndian.Uint64(batch[producerIDAt:])); producerID >= 0 {
		return fmt.Errorf("a write to %s failed, and kfake would acknowledge its retry without storing it", p.name)
	}
	if len(p.segments) == 0 {
		return nil
	}
	last := p.segments[len(p.segments)-1]
	_, err := os.Stat(segmentPath(p.dir, p.end.Load()))
	if rolled := err == nil || last.Size >= segmentBytes; rolled {
		return fmt.Errorf("the first write to a segment of %s failed, and kfake would turn readers away", p.name)
	}
	if info, err := os.Stat(segmentPath(p.dir, last.Base)); err != nil || info.Size() != last.Size {
		p.unsynced = true
		return fmt.Errorf("a write to %s failed and could not be undone", p.name)
	}
	return nil
}

func (p *partition) closeActive() {
	if p.active != nil {
		p.active.Close()
		p.active = nil
	}
}

// close may be called again if it fails. kfake must have let go of the files.
func (p *partition) close() error {
	p.closeActive()
	if p.mark != nil {
		_ = p.mark.Sync() // as in commit
		p.mark.Close()
		p.mark = nil
	}
	if !p.unsynced {
		return nil
	}
	if err := removeSegment(p.dir, p.end.Load()); err != nil {
		return err
	}
	if n := len(p.segments); n > 0 && p.segments[n-1].Size > 0 {
		if err := os.Truncate(segmentPath(p.dir, p.segments[n-1].Base), p.segments[n-1].Size); err != nil {
			return err
		}
	}
	p.unsynced = false
	return nil
}

// A mark remembers a partition's end outside its folder: a version byte, the
// topic's ID, the offset and a CRC. It is written after each sync and is not
// synced itself, so a power cut can leave it low but never high.
const (
	markVersion = 1
	markSize    = 1 + 16 + 8 + 4
)

func (p *partition) writeMark() error {
	mark := append(make([]byte, 0, markSize), markVersion)
	mark = append(mark, p.topic.ID...)
	mark = binary.BigEndian.AppendUint64(mark, uint64(p.end.Load()))
	mark = binary.BigEndian.AppendUint32(mark, crc32.Checksum(mark, castagnoli))
	_, err := p.mark.WriteAt(mark, 0)
	return err
}

// readMark returns no ID and offset 0 if nothing has been marked.
func readMark(path string) (topicID []byte, end int64, err error) {
	mark, err := os.ReadFile(path)
	switch {
	case errors.Is(err, os.ErrNotExist) || err == nil && len(mark) == 0:
		return nil, 0, nil
	case err != nil:
		return nil, 0, err
	case len(mark) != markSize || mark[0] != markVersion ||
		crc32.Checksum(mark[:markSize-4], castagnoli) != binary.BigEndian.Uint32(mark[markSize-4:]):
		return nil, 0, fmt.Errorf("%s is damaged or from a newer pledger. It only records how long the log should be: delete it to start without that check", path)
	}
	return mark[1:17], int64(binary.BigEndian.Uint64(mark[17:])), nil
}
