package embedded

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// This file knows kfake's files, at version 1 of its format. The folder is:
//
//	lock
//	ends/TOPIC-N                   marks
//	compacting/                    copies being made or swapped in
//	log/topics.json, groups.log    kfake's topics and consumer offsets
//	log/partitions/TOPIC-N/O.dat   Kafka record batches, from offset O
const kfakeVersion = 1

func logDir(dir string) string        { return filepath.Join(dir, "log") }
func marksDir(dir string) string      { return filepath.Join(dir, "ends") }
func partitionsDir(dir string) string { return filepath.Join(dir, "log", "partitions") }
func topicsPath(dir string) string    { return filepath.Join(dir, "log", "topics.json") }
func offsetsPath(dir string) string   { return filepath.Join(dir, "log", "groups.log") }

func sessionsPath(dir string) string { return filepath.Join(dir, "log", "session_state.json") }

func segmentPath(dir string, base int64) string {
	return filepath.Join(dir, strconv.FormatInt(base, 10)+".dat")
}

// Places in a record batch's header.
const (
	lengthAt     = 8
	magicAt      = 16
	crcAt        = 17
	crcFrom      = 21
	flagsAt      = 22
	lastDeltaAt  = 23
	producerIDAt = 43
	batchHeader  = 61
)

// Bits of a batch's flags.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batchSpan is how many offsets a batch covers.
func batchSpan(batch []byte) int64 {
	return int64(int32(binary.BigEndian.Uint32(batch[lastDeltaAt:]))) + 1
}

// A segment is one file of batches. The JSON names are those of kfake's snapshot.
type segment struct {
	Base int64 `json:"base_offset"`
	Size int64 `json:"size"`
}

func listSegments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var segments []segment
	for _, entry := range entries {
		name, isSegment := strings.CutSuffix(entry.Name(), ".dat")
		base, err := strconv.ParseInt(name, 10, 64)
		if !isSegment || err != nil {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		segments = append(segments, segment{base, info.Size()})
	}
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.Base, b.Base) })
	return segments, nil
}

// removeSegment also removes kfake's index of it, which holds only leader
// epochs and transaction flags: zeros here, as when the file is missing.
func removeSegment(dir string, base int64) error {
	path := segmentPath(dir, base)
	return errors.Join(os.RemoveAll(path), os.RemoveAll(strings.TrimSuffix(path, "dat")+"idx"))
}

// scanSegment calls visit, if given, for each batch up to the first that is cut
// short, fails its checksum or does not start where the last one ended. It
// returns the bytes that were sound and the offset after them.
func scanSegment(dir string, s segment, visit func(batch []byte) error) (sound, end int64, err error) {
	file, err := os.Open(segmentPath(dir, s.Base))
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	r := bufio.NewReaderSize(file, 64<<10)
	var batch []byte
	for end = s.Base; s.Size-sound >= batchHeader; {
		head, err := r.Peek(batchHeader)
		if err != nil {
			return 0, 0, err
		}
		size := 12 + int64(binary.BigEndian.Uint32(head[lengthAt:]))
		if size < batchHeader || size > s.Size-sound || int64(binary.BigEndian.Uint64(head)) != end || head[magicAt] != 2 {
			break
		}
		batch = slices.Grow(batch[:0], int(size))[:size]
		if _, err := io.ReadFull(r, batch); err != nil {
			return 0, 0, err
		}
		if crc32.Checksum(batch[crcFrom:], castagnoli) != binary.BigEndian.Uint32(batch[crcAt:]) {
			break
		}
		if visit != nil {
			if err := visit(batch); err != nil {
				return 0, 0, err
			}
		}
		sound, end = sound+size, end+batchSpan(batch)
	}
	return sound, end, nil
}

// writeSnapshot describes a partition as kfake does at a clean shutdown. With
// it kfake loads one segment at a time; without, it holds them all in memory.
func writeSnapshot(dir string, segments []segment, end int64) error {
	return writeJSON(filepath.Join(dir, "snapshot.json"), map[string]any{
		"version": kfakeVersion, "high_watermark": end, "last_stable_offset": end, "segments": segments,
	})
}

func writeJSON(path string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", data, 0o600); err != nil {
		return err
	}
	if err := syncPaths(path + ".tmp"); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// trimOffsetsLog cuts off a half-written entry. kfake would append after it,
// and at the next start ignore every commit from there on.
func trimOffsetsLog(dir string) error {
	log, err := os.ReadFile(offsetsPath(dir))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	rest := log
	for len(rest) >= 8 {
		size := 8 + int(binary.LittleEndian.Uint32(rest))
		if size < 10 || size > len(rest) || crc32.Checksum(rest[8:size], castagnoli) != binary.LittleEndian.Uint32(rest[4:]) {
			break
		}
		rest = rest[size:]
	}
	if len(rest) == 0 {
		return nil
	}
	return os.Truncate(offsetsPath(dir), int64(len(log)-len(rest)))
}

// forgetFetchSessions keeps group members across a restart, but not fetch
// sessions: kfake restores those without topic IDs, and their readers starve.
func forgetFetchSessions(dir string) error {
	var sessions map[string]json.RawMessage
	if data, err := os.ReadFile(sessionsPath(dir)); err == nil && json.Unmarshal(data, &sessions) == nil {
		delete(sessions, "fetchSessions")
		if writeJSON(sessionsPath(dir), sessions) == nil {
			return nil
		}
	}
	return os.RemoveAll(sessionsPath(dir)) // members then join again
}

// syncPaths syncs files or folders, in order.
func syncPaths(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, os.ErrNotExist)
}
