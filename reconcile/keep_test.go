package reconcile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"pledger/provider"
	"pledger/topics"
)

func TestAMillionDifferencesFitInARecord(t *testing.T) {
	f, long := findings{places: map[differenceKey]int{}}, strings.Repeat("<", 5000)
	d := difference(provider.Object{Kind: provider.KindSubscription}, "metadata", long, long)
	for i := range 1_000_000 {
		if d.Object = fmt.Sprint("sub_", i); i == 999_999 {
			f.unresolved(d)
		} else {
			f.corrected(d)
		}
	}
	list := f.list()
	data, _ := json.Marshal(list)
	if len(data) > 2<<20 || f.count != 1_000_000 || !list[0].Unresolved {
		t.Errorf("%d bytes for %d differences, the first of them %+v", len(data), f.count, list[0].Object)
	}
}

func TestOldReportsArePrunedButForTheLastCompleteOne(t *testing.T) {
	for _, size := range []int{100, 1 << 20} {
		d := NewDesk(nil)
		var ids []string
		for i := range 2 * keptReports {
			r := &record{Report: topics.Report{ID: reportID("stripe", time.Unix(int64(i), 0)), Provider: "stripe", Outcome: topics.Failed}, size: size}
			if i <= 1 {
				r.Outcome = topics.Complete
			}
			d.reports[r.ID], ids = r, append(ids, r.ID)
		}
		for _, id := range d.surplus("stripe") {
			delete(d.reports, id)
		}
		if want := min(keptReports, keptBytes/size+1); len(d.reports) != want || d.reports[ids[0]] != nil || d.reports[ids[1]] == nil || d.reports[ids[len(ids)-1]] == nil {
			t.Errorf("%d reports of %d bytes are left, want %d", len(d.reports), size, want)
		}
	}
}

func TestUnfinishedObjectsTakeTurns(t *testing.T) {
	q := rota{turn: "in_4998"}
	for i := range 5000 {
		q.add(provider.Object{ID: fmt.Sprintf("in_%04d", i)})
	}
	if next := q.next(); len(next) != rotaSize || next[0].ID != "in_4999" || next[1].ID != "in_0000" {
		t.Errorf("got %v", next[:2])
	}
}
