package index_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/testkit/viewtest"
	"pledger/topics/table"
	"pledger/views/index"
)

// scan is what the index must say, worked out the slow way from every row.
type scan struct {
	docs     []ledger.Subscription
	counts   index.Counts
	unlinked []string
}

func scanRows(t *testing.T, rows ledger.Memory, now time.Time) (s scan) {
	s.counts.LastWebhook = map[string]ledger.Time{}
	count := func(live bool) *index.Count {
		return map[bool]*index.Count{true: &s.counts.Live, false: &s.counts.Test}[live]
	}
	s.counts.Live.ByStatus, s.counts.Test.ByStatus = map[ledger.Status]int{}, map[ledger.Status]int{}
	for _, status := range ledger.Statuses {
		s.counts.Live.ByStatus[status], s.counts.Test.ByStatus[status] = 0, 0
	}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		row, err := ledger.DecodeRow(key, rows[key])
		must(t, err)
		for _, e := range row.Entries {
			if e.Home != "" {
				continue // each event counts at home
			}
			c := count(e.Live)
			c.Events, c.Duplicates = c.Events+1, c.Duplicates+e.Repeats
			s.counts.LastWebhook[row.Provider] = max(s.counts.LastWebhook[row.Provider], e.ReceivedAt)
			if e.Ignored {
				c.Ignored++
			} else if e.Unlinked() {
				c.Unlinked, s.unlinked = c.Unlinked+1, append(s.unlinked, e.ID)
			}
		}
		if gift := ledger.Derive(row); gift != nil {
			doc := gift.Subscription
			c := count(doc.Live)
			c.Subscriptions, c.Contributions, s.docs = c.Subscriptions+1, c.Contributions+len(gift.Contributions), append(s.docs, doc)
			c.ByStatus[doc.Status]++
			if index.Overdue(&doc, now) {
				c.Overdue++
			}
			for _, e := range gift.History {
				if slices.ContainsFunc(gift.History, func(other *ledger.Entry) bool { return other.At > e.At && other.ReceivedAt < e.ReceivedAt }) {
					c.Late++
				}
			}
		}
	}
	slices.Sort(s.unlinked)
	return s
}

func checkAgainstRows(t *testing.T, v *viewtest.View, rows ledger.Memory, now time.Time) scan {
	t.Helper()
	want := scanRows(t, rows, now)
	counts, err := v.Index.Counts(now)
	must(t, err)
	equal(t, "counts", counts, want.counts)

	page, err := v.Index.Find(index.Query{Limit: 1000})
	must(t, err)
	got, _ := json.Marshal(page.Documents)
	if docs, _ := json.Marshal(want.docs); string(got) != string(docs) {
		t.Error("the listed documents are not those of the rows")
	}
	for _, provider := range []string{"", "stripe", "paypal"} {
		for _, status := range append([]ledger.Status{""}, ledger.Statuses...) {
			for _, live := range []*bool{nil, new(true), new(false)} {
				for _, overdue := range []bool{false, true} {
					checkFilter(t, v, want.docs, index.Query{Provider: provider, Status: status, Live: live, Overdue: overdue, Now: now, Limit: 7})
				}
			}
		}
	}
	var unlinked []string
	var before ledger.Time
	for q := (index.Query{Limit: 4}); ; {
		strays, next, err := v.Index.Unlinked(q)
		must(t, err)
		for _, stray := range strays {
			if before != 0 && stray.ReceivedAt > before {
				t.Errorf("unlinked event %s is not newest first", stray.ID)
			}
			unlinked, before = append(unlinked, stray.ID), stray.ReceivedAt
		}
		if q.After = next; next == "" {
			break
		}
	}
	equal(t, "unlinked events", slices.Sorted(slices.Values(unlinked)), want.unlinked)
	return want
}

func checkFilter(t *testing.T, v *viewtest.View, docs []ledger.Subscription, q index.Query) {
	t.Helper()
	docs = slices.DeleteFunc(slices.Clone(docs), func(doc ledger.Subscription) bool {
		return q.Provider != "" && doc.Provider != q.Provider || q.Status != "" && doc.Status != q.Status ||
			q.Live != nil && doc.Live != *q.Live || q.Overdue && !index.Overdue(&doc, q.Now)
	})
	if q.Overdue {
		slices.SortStableFunc(docs, func(a, b ledger.Subscription) int { return int(index.Expected(&a) - index.Expected(&b)) })
	}
	var want []string
	for _, doc := range docs {
		want = append(want, doc.ID)
	}
	equal(t, fmt.Sprintf("%+v", q), find(t, v, q), want)
}

func TestIndexFollowsTheRowsInAnyOrderAndThroughRestarts(t *testing.T) {
	t.Parallel()
	w := eventfulWorld(1, 60)
	now := w.Config.End.AddDate(0, 0, 10)
	log := viewtest.NewChangelog(t, t.TempDir(), 3)
	v := log.Open().Start()
	deliveries := sim.Chaos{Seed: 1, Twice: 0.2, Shuffle: true}.Schedule(w.Events())
	var last scan
	for i, part := range slices.Collect(slices.Chunk(deliveries, len(deliveries)/6+1)) {
		log.Deliver(part)
		if i%3 == 1 {
			v.Stop()
			v = log.Open().Start()
		}
		last = checkAgainstRows(t, v.CatchUp(), log.Rows, now)
	}
	if c := last.counts.Live; min(c.Overdue, c.Late, c.Duplicates, c.Unlinked, c.Ignored, last.counts.Test.Subscriptions) == 0 {
		t.Errorf("the world is too tame to test every count: %+v", last.counts)
	}
	stepwise, err := v.Index.Trend(true, now, 12)
	must(t, err)

	log.Write(log.Rows)
	checkAgainstRows(t, v.CatchUp(), log.Rows, now)
	again, err := v.Index.Trend(true, now, 12)
	must(t, err)
	equal(t, "the trend after every row came again", again, stepwise)

	v.Stop()
	must(t, os.RemoveAll(log.Cluster.Config.CacheDir))
	atOnce, err := log.Open().Start().CatchUp().Index.Trend(true, now, 12)
	must(t, err)
	equal(t, "the trend of a view made from nothing", atOnce, stepwise)
}

func TestAProcessWithoutTheViewsRoleLeavesNoStaleIndex(t *testing.T) {
	t.Parallel()
	w := eventfulWorld(2, 12)
	deliveries := sim.Usual.Schedule(w.Events())
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	log.Deliver(deliveries[:len(deliveries)/2])
	log.Open().Start().CatchUp().Stop()
	log.Deliver(deliveries[len(deliveries)/2:])
	log.OpenTable().Start().CatchUp().Stop()
	checkAgainstRows(t, log.Open().Start().CatchUp(), log.Rows, w.Config.End)
}

func TestADeletedRowLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	v := log.Open().Start()
	tell(log, running("sub_1", start, ledger.Donor{Name: "Donor One", Email: "one@example.org"}))
	equal(t, "before", find(t, v.CatchUp(), index.Query{Search: "one"}), []string{"sub_1"})

	log.Write(ledger.Memory{"stripe/sub_1": nil})
	for _, q := range []index.Query{{}, {Status: ledger.Active}, {Overdue: true}, {Search: "one"}, {Donor: "one@example.org"}, {Search: "sub_1"}} {
		equal(t, fmt.Sprintf("%+v", q), find(t, v.CatchUp(), q), nil)
	}
	trend, err := v.Index.Trend(true, start, 1)
	must(t, err)
	equal(t, "the trend", trend, index.Trend{Months: []index.Month{{Start: start}}})
}

func TestUnreadableEventsAndDamagedRowsAreListed(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	v := log.Open().Start()
	tell(log, running("sub_1", start, ledger.Donor{}))
	log.Tell("stripe/in/1", "evt_bad", start, ledger.Facts{Type: "invoice.paid", Live: true}, errors.New("amount_paid is no number"))
	log.Write(ledger.Memory{"stripe/sub_2": []byte("not a row")})

	strays, _, err := v.CatchUp().Index.Unreadable(index.Query{})
	must(t, err)
	if len(strays) != 2 {
		t.Fatalf("listed %+v", strays)
	}
	equal(t, "the event", strays[0], index.Stray{
		Provider: "stripe", ID: "evt_bad", Type: "invoice.paid", Object: "in/1", Live: true, ReceivedAt: ledger.TimeOf(start), Deliveries: 1,
		Reason: "amount_paid is no number", Raw: "/v1/subscriptions/stripe/in%2F1/events/evt_bad/raw",
	})
	if strays[1].Object != "sub_2" || !strings.Contains(string(strays[1].Reason), "damaged") {
		t.Errorf("the damaged row is listed as %+v", strays[1])
	}
	equal(t, "the sound gifts", find(t, v, index.Query{}), []string{"sub_1"})

	tell(log, running("sub_2", start, ledger.Donor{}))
	strays, _, err = v.CatchUp().Index.Unreadable(index.Query{})
	must(t, err)
	equal(t, "unreadable after the row is mended", len(strays), 1)
}

func TestARowOfANewerReleaseStopsTheView(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	v := log.Open().Start().CatchUp()
	log.Write(ledger.Memory{"stripe/sub_1": {31, 0}})
	testkit.Eventually(t, "the view refuses to list", func() bool {
		page, err := v.Index.Find(index.Query{})
		if len(page.Documents) > 0 {
			t.Fatalf("listed %s", page.Documents)
		}
		return errors.Is(err, table.ErrLoading)
	})
}

// A list that is read while the rows change must be of one moment.
func TestListsHoldTogetherWhileRowsChange(t *testing.T) {
	t.Parallel()
	w := eventfulWorld(5, 30)
	log := viewtest.NewChangelog(t, t.TempDir(), 3)
	v := log.Open().Start().CatchUp()
	var readers sync.WaitGroup
	var done atomic.Bool
	for _, status := range []ledger.Status{ledger.Active, ledger.PastDue} {
		readers.Go(func() {
			for ; !done.Load(); time.Sleep(time.Millisecond) {
				page, err := v.Index.Find(index.Query{Status: status, Limit: 100})
				docs, damage := page.Subscriptions()
				if err != nil || damage != nil || len(docs) != page.Total ||
					slices.ContainsFunc(docs, func(doc ledger.Subscription) bool { return doc.Status != status }) {
					t.Errorf("the %d that are %s: %s, %v, %v", page.Total, status, page.Documents, err, damage)
					return
				}
			}
		})
	}
	for part := range slices.Chunk(sim.Usual.Schedule(w.Events()), 20) {
		log.Deliver(part)
	}
	v.CatchUp()
	done.Store(true)
	readers.Wait()
	checkAgainstRows(t, v, log.Rows, w.Config.End)
}
