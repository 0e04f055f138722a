package changes_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/app"
	"pledger/testkit"
	"pledger/views/changes"
)

func page(p *testkit.Pledger, cursor string, limit int) (page changes.Page) {
	p.Get(fmt.Sprintf("/v1/changes?limit=%d&cursor=%s", limit, cursor), &page)
	return page
}

// publish writes documents as the processor does. An empty one is a deletion.
func publish(t *testing.T, p *testkit.Pledger, topic string, documents map[string]string) {
	t.Helper()
	var records []*kgo.Record
	for key, document := range documents {
		r := &kgo.Record{Topic: topic, Key: []byte(key)}
		if records = append(records, r); document != "" {
			r.Value = []byte(document)
		}
	}
	if err := p.Cluster().Produce(t.Context(), records...); err != nil {
		t.Fatal(err)
	}
}

func TestEveryChangeComesOnceAtAnyPageSize(t *testing.T) {
	t.Parallel()
	p := testkit.Start(t, func(s *app.Settings) { s.Partitions = 3 })
	empty := page(p, "", 10)
	if empty.Data == nil || len(empty.Data) > 0 || empty.Next == "" || empty.More {
		t.Fatalf("an empty ledger gives %+v", empty)
	}
	for version := range 3 {
		documents := map[string]string{}
		for i := range 20 {
			documents[fmt.Sprint("stripe/id/", i)] = fmt.Sprint(version)
		}
		publish(t, p, p.Cluster().Subscriptions, documents)
		publish(t, p, p.Cluster().Contributions, documents)
	}
	publish(t, p, p.Cluster().Contributions, map[string]string{"stripe/id/7": ""})

	for _, limit := range []int{1, 7, 120, 121, 1000} {
		seen, at := map[string]string{}, changes.Page{Next: empty.Next, More: true}
		for at.More {
			if at = page(p, at.Next, limit); len(at.Data) > limit || len(at.Data) == 0 {
				t.Fatalf("limit %d gives a page of %d", limit, len(at.Data))
			}
			for _, c := range at.Data {
				if seen[fmt.Sprint(c.Type, " ", c.Provider, " ", c.ID)] += string(c.Document); c.Deleted != (string(c.Document) == "null") {
					t.Errorf("a change is %+v", c)
				}
			}
		}
		for key, versions := range seen {
			if strings.TrimSuffix(versions, "null") != "012" || len(seen) != 40 || seen["contribution stripe id/7"] != "012null" {
				t.Fatalf("limit %d: of %d documents, %s had the versions %s", limit, len(seen), key, versions)
			}
		}
		if idle := page(p, at.Next, limit); len(idle.Data) > 0 || idle.Next != at.Next {
			t.Errorf("at the end it gives %+v", idle)
		}
	}
}

func TestLargeDocumentsEndAPageEarly(t *testing.T) {
	t.Parallel()
	p := testkit.Start(t)
	for i := range 5 {
		publish(t, p, p.Cluster().Contributions, map[string]string{fmt.Sprint("stripe/", i): `"` + strings.Repeat("x", 3<<20) + `"`})
	}
	first := page(p, "", 1000)
	if second := page(p, first.Next, 1000); len(first.Data) != 3 || !first.More || len(second.Data) != 2 || second.More {
		t.Errorf("pages of %d and %d", len(first.Data), len(second.Data))
	}
}

func TestACursorThatCouldSkipChangesIsRefused(t *testing.T) {
	t.Parallel()
	p := testkit.Start(t)
	cursor := page(p, "", 1).Next
	refused := func(cursor string, want int, code string) {
		t.Helper()
		if status, answer := p.Do(http.MethodGet, "/v1/changes?cursor="+cursor, nil); status != want || !bytes.Contains(answer, []byte(code)) {
			t.Errorf("cursor %s: %d %s, want %d %s", cursor, status, answer, want, code)
		}
	}
	for i := 1; i < len(cursor); i++ {
		refused(cursor[:i], http.StatusBadRequest, "bad_cursor")
	}
	refused("%21%21", http.StatusBadRequest, "bad_cursor")
	refused(page(testkit.Start(t), "", 1).Next, http.StatusGone, "other_ledger")

	p.Stop()
	older := t.TempDir()
	if err := os.CopyFS(older, os.DirFS(p.Settings.DataDir)); err != nil {
		t.Fatal(err)
	}
	p = p.Restart()
	publish(t, p, p.Cluster().Subscriptions, map[string]string{"stripe/1": "{}"})
	ahead := page(p, "%20"+cursor+"%0A", 1).Next
	p = p.Restart(func(s *app.Settings) { s.DataDir = older })
	refused(ahead, http.StatusGone, "rewound")

	old := p.Cluster()
	if _, err := old.Admin.DeleteTopic(t.Context(), old.Subscriptions); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the topic is made anew", func() bool { return p.Cluster() != old && p.Ready() })
	refused(cursor, http.StatusGone, "rebuilt")
}

func TestACursorSurvivesCompaction(t *testing.T) {
	t.Parallel()
	p := testkit.Start(t, func(s *app.Settings) { s.CompactBytes = 1 << 10 })
	topic := p.Cluster().Contributions
	publish(t, p, topic, map[string]string{"stripe/kept": "0", "stripe/gone": "0"})
	cursor := page(p, "", 1).Next
	publish(t, p, topic, map[string]string{"stripe/gone": ""})
	version := 0
	testkit.Eventually(t, "the topic has been compacted", func() bool {
		version++
		publish(t, p, topic, map[string]string{"stripe/kept": fmt.Sprint(version)})
		return string(page(p, "", 1).Data[0].Document) != "0"
	})
	for _, from := range []string{"", cursor} {
		last := map[string]string{}
		for at := (changes.Page{Next: from, More: true}); at.More; {
			at = page(p, at.Next, 1000)
			for _, c := range at.Data {
				last[c.ID] = string(c.Document)
			}
		}
		if last["gone"] != "null" || last["kept"] != fmt.Sprint(version) {
			t.Errorf("from %q the documents are %v, after %d versions", from, last, version)
		}
	}
}
