package backup

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/s2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pledger/ledger"
	"pledger/topics"
)

// maxLine has room for a body and an ID of 1 MiB with every byte escaped.
const maxLine = 20 << 20

// Checked is a backup that was read to its end and found whole.
type Checked struct {
	spool *os.File
	count int64
}

// Check reads a backup, keeping its events in a scratch file in dir. An error
// names the line at fault.
func Check(r io.Reader, dir string, providers []string) (*Checked, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	spool, err := os.CreateTemp(dir, "import")
	if err != nil {
		return nil, err
	}
	// With no name, it cannot outlive a crash.
	err = os.Remove(spool.Name())
	packed := s2.NewWriter(spool)
	events, checked := gob.NewEncoder(packed), &Checked{spool: spool}
	if err == nil {
		checked.count, err = read(r, func(e *topics.Event) error {
			if !slices.Contains(providers, e.Provider) {
				return fmt.Errorf("this release does not know the provider %q", e.Provider)
			}
			return events.Encode(e)
		})
	}
	if err = errors.Join(err, packed.Close()); err != nil {
		checked.Close()
		return nil, err
	}
	return checked, nil
}

// Close frees the scratch file.
func (c *Checked) Close() { _ = c.spool.Close() }

func read(r io.Reader, see func(*topics.Event) error) (int64, error) {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 256<<10), maxLine)
	p, number := parser{sums: newSums(), see: see}, 0
	for scanner.Scan() {
		number++
		if text := bytes.TrimSpace(scanner.Bytes()); len(text) > 0 {
			if err := p.take(text); err != nil {
				return 0, fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
	switch {
	case scanner.Err() != nil:
		return 0, fmt.Errorf("line %d: %w", number+1, scanner.Err())
	case !p.begun:
		return 0, errors.New("line 1: the file is empty")
	case !p.ended:
		return 0, fmt.Errorf("line %d: the file is cut off here: its last line, with the count and checksum, is missing", number)
	}
	return p.count, nil
}

type parser struct {
	*sums
	see          func(*topics.Event) error
	begun, ended bool
}

func (p *parser) take(text []byte) error {
	var l line
	err := json.Unmarshal(text, &l) // three times as fast as encoding/json on a quoted body
	switch {
	case !p.begun && (err != nil || l.Pledger != kind):
		return errors.New("this is not the first line of a file from `pledger export events`")
	case !p.begun && l.Format != version:
		return fmt.Errorf("format %d is %w", l.Format, ledger.ErrNewerFormat)
	case !p.begun:
		p.begun = true
		return nil
	case p.ended:
		return errors.New("there is more after the count and checksum; import one backup at a time")
	case err != nil:
		return errors.New("it is cut off or altered: not valid JSON for this format")
	case l.Count != nil:
		if p.ended = true; *l.Count != p.count {
			return fmt.Errorf("it counts %d events, and the file has %d", *l.Count, p.count)
		} else if l.SHA256 != p.trailer().SHA256 {
			return errors.New("the checksum does not match the file's events")
		}
		return nil
	}
	event, err := l.event()
	if err != nil {
		return fmt.Errorf("it was altered: %w", err)
	}
	if p.add(&event) != l.CRC {
		return errors.New("its checksum does not match: it was altered, or a line before it was added, moved or removed")
	}
	return p.see(&event)
}

// Table is a view of what the ledger holds.
type Table interface {
	Settle(context.Context) error
	Row(key string) (*ledger.Row, error)
}

// Imported is the outcome of Import.
type Imported struct {
	Appended int64 `json:"appended"`
	// Known counts the deliveries that the ledger held already.
	Known int64 `json:"known"`
}

// Import appends the deliveries that the ledger lacks. One that was interrupted
// can be run again.
func (c *Checked) Import(ctx context.Context, cluster *topics.Cluster, table Table, progress topics.Progress) (result Imported, err error) {
	ends, err := cluster.Ends(ctx, cluster.Events)
	if err != nil {
		return result, err
	}
	compare := ends.Sum() > 0
	if compare {
		progress("waiting for the processor", 0, 0)
		// What a lagging view does not show is appended again, and counts as a replay.
		settling, cancel := context.WithTimeout(ctx, 30*time.Second)
		_ = table.Settle(settling)
		cancel()
	}
	if _, err := c.spool.Seek(0, io.SeekStart); err != nil {
		return result, err
	}
	events := gob.NewDecoder(s2.NewReader(c.spool))
	var batch []topics.Event
	size := 0
	for done := int64(1); done <= c.count; done++ {
		var e topics.Event
		if err := events.Decode(&e); err != nil {
			return result, err
		}
		if compare && holds(table, &e) {
			result.Known++
		} else {
			batch, size = append(batch, e), size+len(e.Body)+256
		}
		if size > 2<<20 || done == c.count {
			if err := appendPatiently(ctx, cluster, batch); err != nil {
				return result, fmt.Errorf("after %d events (import again to go on): %w", result.Appended, err)
			}
			result.Appended, batch, size = result.Appended+int64(len(batch)), nil, 0
		}
		progress("importing", done, c.count)
	}
	return result, nil
}

func holds(table Table, e *topics.Event) bool {
	row, err := table.Row(e.Key())
	return err == nil && row.HasDelivery(e.EventID, e.ID)
}

// appendPatiently rides out a broker's short absence. Repeats are harmless.
func appendPatiently(ctx context.Context, cluster *topics.Cluster, events []topics.Event) (err error) {
	for range 5 {
		attempt, cancel := context.WithTimeout(ctx, 2*topics.AppendTimeout)
		err = cluster.Append(attempt, events...)
		cancel()
		if err == nil || topics.Pause(ctx, time.Second) != nil {
			break
		}
	}
	return err
}
