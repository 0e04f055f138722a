package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
)

// The keys of reconciliation in the control topic. Those that end in a slash
// take a provider's name, but for reports and requests, which take their IDs.
const (
	controlPrefix = "reconcile/"
	providersKey  = controlPrefix + "providers"
	reportKey     = controlPrefix + "report/"
	requestKey    = controlPrefix + "request/"
	runningKey    = controlPrefix + "running/"
	checkpointKey = controlPrefix + "checkpoint/"
)

// record is a report, finished or not, as the control topic holds it.
type record struct {
	topics.Report
	// Request is the ID of the request that it answers, if any.
	Request string `json:"request,omitempty"`
	// Stage is what a run under way is doing.
	Stage string `json:"stage,omitempty"`

	size int
	// offset tells one version of a run's progress from the next.
	offset int64
}

func reportID(provider string, started time.Time) string {
	return strings.Replace(started.UTC().Format("20060102T150405.000000Z"), ".", "", 1) + "-" + provider
}

// Desk is any process's view of reconciliation: it follows the control topic,
// lists the reports, and passes requests to whichever process is the owner.
type Desk struct {
	cluster *topics.Cluster
	ready   atomic.Bool

	mu          sync.Mutex
	next        int64         // the offset after the last record read
	changed     chan struct{} // closed and replaced whenever next moves
	providers   []string
	reports     map[string]*record
	running     map[string]*record
	requests    map[string]*Request
	checkpoints map[string]*json.RawMessage
}

// NewDesk returns a desk that is empty until Run has started.
func NewDesk(cluster *topics.Cluster) *Desk {
	return &Desk{
		cluster: cluster, changed: make(chan struct{}),
		reports: map[string]*record{}, running: map[string]*record{}, requests: map[string]*Request{}, checkpoints: map[string]*json.RawMessage{},
	}
}

// Run follows the control topic until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	d.cluster.Supervise(ctx, "reconciliation reports", func(ctx context.Context) error {
		ends, err := d.cluster.Ends(ctx, d.cluster.Control)
		if err != nil {
			return err
		}
		reader, err := d.cluster.NewReader(d.cluster.Control, topics.Offsets{d.next})
		if err != nil {
			return err
		}
		defer reader.Close()
		for err == nil {
			if reader.Next.Behind(ends) == 0 {
				d.ready.Store(true)
			}
			err = reader.Poll(ctx, d.take)
			d.mu.Lock()
			close(d.changed)
			d.next, d.changed = reader.Next[0], make(chan struct{})
			d.mu.Unlock()
		}
		return err
	})
}

// Ready reports whether the desk has read what the topic held at its start.
func (d *Desk) Ready() bool { return d.ready.Load() }

func (d *Desk) take(r *kgo.Record) error {
	key := string(r.Key)
	if !strings.HasPrefix(key, controlPrefix) {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	var err error
	switch slash := strings.LastIndexByte(key, '/') + 1; key[:slash] {
	case reportKey, runningKey:
		into := d.reports
		if key[:slash] == runningKey {
			into = d.running
		}
		if err = mirror(into, key[slash:], r); into[key[slash:]] != nil {
			into[key[slash:]].size, into[key[slash:]].offset = len(r.Value), r.Offset
		}
	case requestKey:
		err = mirror(d.requests, key[slash:], r)
	case checkpointKey:
		err = mirror(d.checkpoints, key[slash:], r)
	case controlPrefix:
		if key == providersKey && r.Value != nil {
			d.providers = nil
			err = topics.DecodeControl(r, &d.providers)
		}
	}
	if err != nil { // at worst a report is missing, or a pass starts over
		d.cluster.Log.Warn("skipping a record of reconciliation", "error", err)
	}
	return nil
}

func mirror[T any](into map[string]*T, name string, r *kgo.Record) (err error) {
	if delete(into, name); r.Value != nil {
		v := new(T)
		if err = topics.DecodeControl(r, v); err == nil {
			into[name] = v
		}
	}
	return err
}

// look calls see while nothing changes, and returns the signal of the next change.
func (d *Desk) look(see func()) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	see()
	return d.changed
}

// current is look once the desk has read all that the topic holds now.
func (d *Desk) current(ctx context.Context, see func()) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	ends, err := d.cluster.Ends(ctx, d.cluster.Control)
	for done := false; err == nil && !done; {
		changed := d.look(func() {
			if done = d.next >= ends[0]; done {
				see()
			}
		})
		if !done {
			select {
			case <-changed:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	return err
}

// newestFirst returns a provider's reports, or everyone's. The lock is held.
func (d *Desk) newestFirst(provider string) []*record {
	records := slices.DeleteFunc(slices.Collect(maps.Values(d.reports)), func(r *record) bool { return provider != "" && r.Provider != provider })
	slices.SortFunc(records, func(a, b *record) int { return cmp.Compare(b.ID, a.ID) })
	return records
}

// newest returns each provider's newest report that is no dry run and, if
// asked, is complete. The lock is held.
func (d *Desk) newest(complete bool) map[string]*record {
	newest := map[string]*record{}
	for _, r := range d.reports {
		if old := newest[r.Provider]; !r.DryRun && (!complete || r.Outcome == topics.Complete) && (old == nil || old.ID < r.ID) {
			newest[r.Provider] = r
		}
	}
	return newest
}

// Reports lists reports newest first: of one provider unless that is "", and
// older than a report's ID unless that is "". They must not be modified.
func (d *Desk) Reports(ctx context.Context, provider, before string, limit int) (reports []topics.Report, err error) {
	err = d.current(ctx, func() {
		for _, r := range d.newestFirst(provider) {
			if (before == "" || r.ID < before) && len(reports) < limit {
				reports = append(reports, r.Report)
			}
		}
	})
	return reports, err
}

// Report returns one report, or nil if there is no such.
func (d *Desk) Report(ctx context.Context, id string) (report *topics.Report, err error) {
	err = d.current(ctx, func() {
		if r := d.reports[id]; r != nil {
			report = &r.Report
		}
	})
	return report, err
}

// Latest returns each provider's newest report that is no dry run. Unresolved
// differences pass from run to run, so these hold all that are open.
func (d *Desk) Latest(ctx context.Context) (reports []topics.Report, err error) {
	err = d.current(ctx, func() {
		newest := d.newest(false)
		for _, provider := range slices.Sorted(maps.Keys(newest)) {
			reports = append(reports, newest[provider].Report)
		}
	})
	return reports, err
}

// Completed returns when each provider's last complete run began. It does not
// wait for the broker.
func (d *Desk) Completed() map[string]ledger.Time {
	times := map[string]ledger.Time{}
	d.look(func() {
		for provider, r := range d.newest(true) {
			times[provider] = r.StartedAt
		}
	})
	return times
}
