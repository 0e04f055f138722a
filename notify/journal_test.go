package notify

import (
	"context"
	"testing"
	"time"

	"pledger/ledger"
)

func TestRetriesBeginSoonAndBackOffForThreeDays(t *testing.T) {
	const start = ledger.Time(1_000_000)
	at, attempts := start, 1
	for next := nextAttempt(attempts, start, at, 0); next != 0; next = nextAttempt(attempts, start, at, 0) {
		if wait := next - at; wait <= 0 || wait > millis(longestWait) || attempts == 1 && wait > 10_000 {
			t.Fatalf("wait %d lasts %d ms", attempts, wait)
		}
		at, attempts = next, attempts+1
	}
	if lasted := at - start; lasted < millis(72*time.Hour) || lasted > millis(75*time.Hour) || attempts > 45 {
		t.Errorf("%d attempts lasted %d ms", attempts, lasted)
	}
}

func TestRetryAfterLengthensLaterWaits(t *testing.T) {
	for header, want := range map[string]time.Duration{"600": 10 * time.Minute, "99999999999": longestWait, "Fri, 01 Jan 2100 00:00:00 GMT": longestWait} {
		if first, second := nextAttempt(1, 0, 0, retryAfter(header)), nextAttempt(2, 0, 0, retryAfter(header)); first > 10_000 || second != millis(want) {
			t.Errorf("%s gives waits of %d and %d ms", header, first, second)
		}
	}
}

func TestTheJournalForgetsOnlyWhatNothingDependsOn(t *testing.T) {
	j, day := newJournal(nil, 24*time.Hour), millis(24*time.Hour)
	for id, rec := range map[string]record{
		"old": {State: sent}, "failed": {State: failed}, "queued": {State: queued},
		"recent": {State: sent, UpdatedAt: 5 * day}, "dated ahead": {State: sent, Issued: ledger.Issued{At: 5 * day}},
	} {
		rec.ID, rec.Gift = id, id
		j.put(&rec, day)
	}
	if j.sweep(10 * day); len(j.byID) != 4 || len(j.byGift) != 4 || j.byID["old"] != nil {
		t.Errorf("it holds %v", j.byID)
	}
}

func TestARetryRequestRevivesOnlyEarlierFailures(t *testing.T) {
	j := newJournal(nil, time.Hour)
	for id, rec := range map[string]record{"given up": {State: failed, offset: 1}, "sent": {State: sent, offset: 2}, "later": {State: failed, offset: 4}} {
		rec.ID = id
		j.put(&rec, 0)
	}
	j.hurry("", 99, 3)
	if due := j.all(func(rec *record) bool { return rec.Next != 0 }); len(due) != 1 || due[0].ID != "given up" {
		t.Errorf("due: %+v", due)
	}
}

func TestAClaimedNoticeIsIssuedUnderItsFirstID(t *testing.T) {
	claim := &record{State: claimed, Issued: ledger.Issued{ID: "first"}}
	v := verdict{Earned: &ledger.Earned{ID: "moved", Entry: &ledger.Entry{}}, record: claim}
	if rec := new(holder).draft("gift", &v, 1); !v.unissued() || rec.ID != "first" {
		t.Errorf("it is issued as %s", rec.ID)
	}
}

func TestASlowBarrierIsRepeated(t *testing.T) {
	t.Parallel()
	calls := 0
	g := gate{settle: func(context.Context) error {
		if calls++; calls == 1 {
			time.Sleep(stale + 10*time.Millisecond)
		}
		return nil
	}}
	if err := g.pass(t.Context(), now()); err != nil || calls != 2 {
		t.Errorf("%d barriers, and %v", calls, err)
	}
}
