package backup_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pledger/app"
	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/topics"
	"pledger/topics/backup"
)

func export(t *testing.T, p *testkit.Pledger) string {
	t.Helper()
	status, file := p.Do(http.MethodGet, "/v1/export/events", nil)
	if status != http.StatusOK {
		t.Fatalf("%d %s", status, file)
	}
	return string(file)
}

func mustImport(t *testing.T, p *testkit.Pledger, file string) (result backup.Imported) {
	t.Helper()
	_, answer := p.Do(http.MethodPost, "/v1/import", strings.NewReader(file))
	var last app.Line
	if answer = bytes.TrimSpace(answer); json.Unmarshal(answer[bytes.LastIndexByte(answer, '\n')+1:], &last) != nil || json.Unmarshal(last.Result, &result) != nil {
		t.Fatalf("the import answered %s", answer)
	}
	p.Settle()
	return result
}

func TestAnImportGivesTheSameDocumentsAndHistories(t *testing.T) {
	world := sim.New(sim.Config{Seed: 3, Gifts: 8, Eventful: 5})
	stream := sim.Chaos{Twice: 0.3, Shuffle: true}.Schedule(world.Events())
	from := testkit.Start(t)
	from.Send(stream)
	odd := topics.Event{Provider: "stripe", Object: "o\xfe", Delivery: topics.NewDelivery("e\xff", ledger.Reconciliation), Body: []byte("{\"a\":\"\xff\u2028\"}\r\n")}
	if err := from.Cluster().Append(t.Context(), odd); err != nil {
		t.Fatal(err)
	}
	from.Settle()
	file, count := export(t, from), int64(len(stream)+1)

	to := testkit.Start(t, func(s *app.Settings) { s.Partitions = 3 })
	if result := mustImport(t, to, "\ufeff"+strings.ReplaceAll(file, "\n", " \r\n\r\n")); result != (backup.Imported{Appended: count}) {
		t.Errorf("the first import: %+v, want %d appended", result, count)
	}
	if result := mustImport(t, to, file); result != (backup.Imported{Known: count}) {
		t.Errorf("the second import: %+v, want %d known", result, count)
	}
	for _, gift := range world.Gifts {
		for _, route := range []string{"", "/contributions", "/events?limit=1000", "/events/" + gift.Events()[0].ID() + "/raw"} {
			path := "/v1/subscriptions/stripe/" + gift.ID + route
			_, want := from.Do(http.MethodGet, path, nil)
			if status, got := to.Do(http.MethodGet, path, nil); status != http.StatusOK || !bytes.Equal(got, want) {
				t.Errorf("%s: %d\n%s\nwant\n%s", path, status, got, want)
			}
		}
	}
	ends, err := to.Cluster().Ends(t.Context(), to.Cluster().Events)
	if err != nil {
		t.Fatal(err)
	}
	got, err := to.Cluster().Fetch(t.Context(), odd.Key(), ends[to.Cluster().PartitionOf(odd.Key())]-1)
	if odd.Offset = got.Offset; err != nil || got.Delivery != odd.Delivery || !bytes.Equal(got.Body, odd.Body) {
		t.Errorf("bytes that are not UTF-8 came back as %+v, %v", got, err)
	}
}

// formatOne is a backup as the first release wrote it. Every release must take it.
const formatOne = `{"pledger":"events","format":1}
{"provider":"stripe","object":"sub_1","event_id":"evt_1","delivery_id":"a","received_at":"2026-01-02T03:04:05.678Z","source":"webhook","live":true,"body":"{\"n\":1}","crc":"e97eb582"}
{"provider":"stripe","object":"sub_1","event_id":"evt_2","delivery_id":"b","received_at":"2026-01-02T03:04:05.678Z","source":"webhook","live":true,"body":"{\"n\":2}","crc":"be168b5f"}
{"count":2,"sha256":"90976132678503c85c047fa3238175cdbdbe7ddb56ee6e742791e27225bc2215"}
`

func TestABadFileIsRefusedWithItsLineAndAppendsNothing(t *testing.T) {
	p := testkit.Start(t)
	lines := strings.SplitAfter(formatOne, "\n")
	without := func(i int) string { return strings.Join(slices.Delete(slices.Clone(lines), i, i+1), "") }
	for _, c := range []struct{ file, want string }{
		{"", "line 1: the file is empty"},
		{without(0), "line 1: this is not"},
		{without(1), "line 2: its checksum"},
		{without(2), "line 3: it counts 2 events"},
		{without(3), "line 3: the file is cut off"},
		{lines[0] + lines[1] + lines[2][:40], "line 3: it is cut off"},
		{strings.Replace(formatOne, `\"n\":2`, `\"n\":3`, 1), "line 3: its checksum"},
		{strings.Replace(formatOne, `"live":true`, `"live":false`, 1), "line 2: its checksum"},
		{strings.Replace(formatOne, `"sha256":"`, `"sha256":"0`, 1), "line 4: the checksum"},
		{strings.Replace(formatOne, `"format":1`, `"format":2`, 1), "line 1: format 2 is written by a newer"},
		{formatOne + formatOne, "line 5: there is more"},
	} {
		if status, answer := p.Do(http.MethodPost, "/v1/import", strings.NewReader(c.file)); status != http.StatusBadRequest || !strings.Contains(string(answer), c.want) {
			t.Errorf("%d %s, want %q", status, answer, c.want)
		}
	}
	if ends, err := p.Cluster().Ends(t.Context(), p.Cluster().Events); err != nil || ends.Sum() != 0 {
		t.Fatalf("the ledger ends at %v, %v", ends, err)
	}
	mustImport(t, p, formatOne)
	if got := export(t, p); got != formatOne {
		t.Errorf("exported\n%s", got)
	}
}
