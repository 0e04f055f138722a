package processor_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/app"
	"pledger/ledger"
	"pledger/processor"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/topics"
)

var names = topics.NamesFor("pledger")

// rig is a pledger on a broker that the test can make fail.
type rig struct {
	*testkit.Pledger
	t      *testing.T
	broker *kfake.Cluster
	world  *sim.World
}

func newRig(t *testing.T, gifts int, change ...func(*app.Settings)) *rig {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	start := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	r := &rig{t: t, broker: broker, world: sim.New(sim.Config{Seed: 7, Gifts: gifts, OneOffs: 2, Eventful: 5, Start: start, End: start.AddDate(0, 5, 0)})}
	r.Pledger = testkit.Start(t, append([]func(*app.Settings){func(s *app.Settings) {
		s.Brokers, s.Partitions = broker.ListenAddrs(), 3
		s.Roles = []string{app.RoleIngest, app.RoleProcessor, app.RoleViews}
	}}, change...)...)
	return r
}

func (r *rig) restart(change ...func(*app.Settings)) { r.Pledger = r.Restart(change...) }

// forget makes the next start find no local cache.
func (r *rig) forget(s *app.Settings) { s.DataDir = r.t.TempDir() }

func (r *rig) stream() []sim.Delivery {
	return sim.Chaos{Seed: 1, Twice: 0.2, Shuffle: true}.Schedule(r.world.Events())
}

// latest returns the newest value of each key of a topic; nil is a tombstone.
func (r *rig) latest(topic string) map[string][]byte {
	r.t.Helper()
	values := map[string][]byte{}
	if err := r.Cluster().Scan(r.t.Context(), topic, func(record *kgo.Record) error {
		values[string(record.Key)] = record.Value
		return nil
	}); err != nil {
		r.t.Fatal(err)
	}
	return values
}

func (r *rig) published() sim.Differences {
	return sim.Judge{World: r.world}.Documents(r.Documents())
}

// mustBeRight judges the API and both derived topics by the truth, and has pledger verify itself.
func (r *rig) mustBeRight() {
	r.t.Helper()
	r.Judge(sim.Judge{World: r.world})
	if err := r.published().Err(); err != nil {
		r.t.Fatalf("the derived topics: %v", err)
	}
	if verified := r.verify(); verified.Count > 0 {
		r.t.Fatalf("verify: %+v", verified)
	}
}

// command runs a long command and returns its error, if it gives one.
func (r *rig) command(path string, result any) string {
	r.t.Helper()
	status, answer := r.Do(http.MethodPost, path, nil)
	lines := bytes.Split(bytes.TrimSpace(answer), []byte("\n"))
	var last app.Line
	if err := json.Unmarshal(lines[len(lines)-1], &last); err != nil || status != http.StatusOK {
		r.t.Fatalf("POST %s: %d %s", path, status, answer)
	}
	if last.Error == "" {
		if err := json.Unmarshal(last.Result, result); err != nil {
			r.t.Fatal(err)
		}
	}
	return last.Error
}

func (r *rig) verify() (result processor.Verified) {
	r.t.Helper()
	if failure := r.command("/v1/verify", &result); failure != "" {
		r.t.Fatal(failure)
	}
	return result
}

func (r *rig) reprocess(query string) (result processor.Reprocessed) {
	r.t.Helper()
	if failure := r.command("/v1/reprocess"+query, &result); failure != "" {
		r.t.Fatal(failure)
	}
	return result
}

// deliveries adds up the deliveries that the changelog has noted.
func (r *rig) deliveries() (n int) {
	for key, data := range r.latest(names.Table) {
		row, err := ledger.DecodeRow(key, data)
		if err != nil {
			r.t.Fatal(err)
		}
		for _, e := range row.Entries {
			if e.Home == "" {
				n += 1 + e.Repeats
			}
		}
	}
	return n
}

func (r *rig) produce(topic, key string, value []byte) {
	r.t.Helper()
	if err := r.Cluster().Produce(r.t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: value}); err != nil {
		r.t.Fatal(err)
	}
}

func anyKey(values map[string][]byte) string {
	for key := range values {
		if values[key] != nil {
			return key
		}
	}
	return ""
}

func (r *rig) hasMetric(line string) bool {
	_, metrics := r.Do(http.MethodGet, "/metrics", nil)
	return bytes.Contains(metrics, []byte("\n"+line+"\n"))
}
