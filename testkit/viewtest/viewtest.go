// Package viewtest runs the views role alone, on a changelog that a test
// writes. With no ingest and no processor it loads many gifts quickly, and can
// hold rows that no processor would write.
package viewtest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/app"
	"pledger/ledger"
	"pledger/provider"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/topics"
	"pledger/topics/embedded"
	"pledger/topics/replica"
	"pledger/topics/table"
	"pledger/views"
)

// Changelog is a broker with a changelog to write to.
type Changelog struct {
	Cluster *topics.Cluster
	// Rows holds the newest row of each key.
	Rows ledger.Memory
	// Close stops the broker. The test's end does so too.
	Close func()

	t          testing.TB
	fold       ledger.Fold
	records    []*kgo.Record
	deliveries uint64
}

// NewChangelog starts a broker in dir/broker. Its views keep their store in dir/cache.
func NewChangelog(t testing.TB, dir string, partitions int) *Changelog {
	t.Helper()
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	names := topics.NamesFor("pledger")
	broker, err := embedded.Open(embedded.Config{Dir: filepath.Join(dir, "broker"), Events: names.Events, CompactBytes: 1 << 40, Log: log})
	Must(t, err)
	c := &Changelog{Rows: ledger.Memory{}, t: t, Close: sync.OnceFunc(func() { Must(t, broker.Close()) })}
	t.Cleanup(c.Close)
	c.Cluster, err = topics.Connect(t.Context(), topics.Config{
		Embedded: broker, Prefix: names.Prefix, Partitions: partitions, CacheDir: filepath.Join(dir, "cache"), SessionTimeout: 10 * time.Second, Log: log,
	})
	Must(t, err)
	t.Cleanup(c.Cluster.Close)
	c.fold = ledger.Fold{Rows: c.Rows, Sealed: func(row *ledger.Row, out ledger.Output) {
		if out.Row != nil {
			c.queue(row.Key(), out.Row)
		}
	}}
	return c
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// batch is about as many deliveries as a busy processor commits at once.
const batch = 1000

// Deliver writes the rows that the processor would for some deliveries, each
// received when it is due.
func (c *Changelog) Deliver(deliveries []sim.Delivery) {
	c.t.Helper()
	readers := map[string]provider.Reader{}
	for _, reader := range app.Readers() {
		readers[reader.Name()] = reader
	}
	var body []byte
	for chunk := range slices.Chunk(deliveries, batch) {
		for _, d := range chunk {
			reader := readers[string(d.Gift.Provider)]
			body = d.Append(body[:0])
			identity, err := reader.Identify(nil, body)
			Must(c.t, err)
			c.receive(ledger.Key(reader.Name(), identity.Object), d.ID(), d.Due(), func() (ledger.Facts, error) {
				return reader.Read(provider.Event{ID: d.ID(), Body: slices.Clone(body), Live: d.Gift.Live})
			})
		}
		c.commit()
	}
}

// Tell writes the rows for one event, which is unreadable if there is an error.
func (c *Changelog) Tell(key, eventID string, received time.Time, facts ledger.Facts, unreadable error) {
	c.t.Helper()
	c.receive(key, eventID, received, func() (ledger.Facts, error) { return facts, unreadable })
	c.commit()
}

// Write writes records as they are. A nil one is a tombstone.
func (c *Changelog) Write(rows ledger.Memory) {
	c.t.Helper()
	for key, row := range rows {
		c.queue(key, row)
	}
	c.commit()
}

func (c *Changelog) receive(key, eventID string, at time.Time, read func() (ledger.Facts, error)) {
	row, err := c.fold.Row(key)
	Must(c.t, err)
	c.deliveries++
	row.Receive(ledger.Delivery{EventID: eventID, ID: c.deliveries, ReceivedAt: ledger.TimeOf(at), Offset: int64(c.deliveries)}, ledger.Revision, read)
}

func (c *Changelog) queue(key string, row []byte) {
	c.records = append(c.records, &kgo.Record{Topic: c.Cluster.Table, Key: []byte(key), Value: row})
}

func (c *Changelog) commit() {
	c.t.Helper()
	Must(c.t, c.fold.Settle(ledger.Derive))
	Must(c.t, c.Cluster.Produce(c.t.Context(), c.records...))
	c.records = nil
}

// View is a table on a changelog. Port and Service are nil without the views role.
type View struct {
	*views.Service
	Port  *views.Port
	Table *table.Table
	// Stop stops the table and closes its store. The test's end does so too.
	Stop func()

	log     *Changelog
	ctx     context.Context
	running sync.WaitGroup
}

// OpenTable opens a table as a process without the views role does.
func (c *Changelog) OpenTable() *View {
	c.t.Helper()
	rows, err := replica.Open(c.Cluster)
	Must(c.t, err)
	t, err := table.Open(c.Cluster, rows)
	Must(c.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	v := &View{Table: t, log: c, ctx: ctx}
	v.Stop = sync.OnceFunc(func() {
		cancel()
		v.running.Wait()
		Must(c.t, errors.Join(t.Close(), rows.Close()))
	})
	c.t.Cleanup(v.Stop)
	return v
}

// Open opens a table with the views role, on a port with no tokens.
func (c *Changelog) Open() *View {
	c.t.Helper()
	v := c.OpenTable()
	v.Port = views.NewPort(views.PortConfig{Ready: v.Table.Ready, Log: c.Cluster.Log})
	var err error
	v.Service, err = views.New(v.Port, c.Cluster, v.Table)
	Must(c.t, err)
	return v
}

// Start runs the table, and does not wait for it.
func (v *View) Start() *View {
	v.running.Go(func() { v.Table.Run(v.ctx) })
	return v
}

// CatchUp waits until the view shows all that the changelog holds.
func (v *View) CatchUp() *View {
	t, cluster := v.log.t, v.log.Cluster
	t.Helper()
	ends, err := cluster.Ends(t.Context(), cluster.Table)
	Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience+time.Duration(ends.Sum())*time.Millisecond)
	defer cancel()
	Must(t, v.Table.Reach(ctx, ends))
	return v
}

// Get returns the port's answer to a GET.
func (v *View) Get(path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	v.Port.Engine.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil))
	return answer
}
