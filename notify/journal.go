package notify

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/table"
)

// The notifier's keys in the control topic.
const (
	termsKey     = "notify/terms"
	recordPrefix = "notify/notice/"
	retryPrefix  = "notify/retry/" // and a notice's ID, or nothing for all
)

// state is how far an issued notice has come.
type state string

const (
	// claimed fixes a notice's ID before anyone sees it. Without it, a crash
	// and then a late event could announce one fact under two IDs.
	claimed state = "claimed"
	queued  state = "queued" // in the topic, and not yet POSTed
	failed  state = "failed"
	sent    state = "sent"
	dropped state = "dropped" // overtaken before a POST succeeded
)

// record is the control topic's memory of one notice. One that the journal
// holds is never changed: a new one takes its place.
type record struct {
	ledger.Issued
	Gift      string      `json:"gift"`
	State     state       `json:"state"`
	Reason    string      `json:"reason,omitempty"`
	IssuedAt  ledger.Time `json:"issued_at"`
	UpdatedAt ledger.Time `json:"updated_at"`
	Attempts  int         `json:"attempts,omitempty"`
	// Next is when to POST it, and FailedAt when that first failed.
	Next     ledger.Time `json:"next,omitempty"`
	FailedAt ledger.Time `json:"failed_at,omitempty"`

	offset int64
}

// retry is an operator's request. It applies to the notices that are failed at
// its place in the topic, so reading it again after a restart changes nothing.
type retry struct {
	At ledger.Time `json:"at"`
}

// afterlife is how long a record stays in memory once its fact is too old to
// be announced. The topic keeps it, in case --notify-max-age is raised.
const afterlife = 7 * 24 * time.Hour

// journal mirrors the notifier's part of the control topic.
type journal struct {
	cluster *topics.Cluster
	keep    ledger.Time

	mu      sync.Mutex
	byID    map[string]*record
	byGift  map[string][]*record
	failed  map[string]*record
	terms   *terms
	retried bool  // whether a request came since takeRetried
	next    int64 // the offset to read
}

func newJournal(cluster *topics.Cluster, maxAge time.Duration) *journal {
	return &journal{
		cluster: cluster, keep: millis(maxAge) + millis(afterlife),
		byID: map[string]*record{}, byGift: map[string][]*record{}, failed: map[string]*record{},
	}
}

func (j *journal) follow(ctx context.Context) error {
	reader, err := j.cluster.NewReader(j.cluster.Control, topics.Offsets{j.position()})
	if err != nil {
		return err
	}
	defer reader.Close()
	for swept := time.Now(); ; {
		if err := reader.Poll(ctx, j.read); err != nil {
			return err
		}
		if time.Since(swept) > time.Hour {
			j.sweep(now())
			swept = time.Now()
		}
	}
}

func (j *journal) position() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.next
}

// catchUp waits until the journal shows all that the topic holds now.
func (j *journal) catchUp(ctx context.Context) error {
	ends, err := j.cluster.Ends(ctx, j.cluster.Control)
	for err == nil && j.position() < ends[0] {
		if topics.Pause(ctx, 2*time.Millisecond) != nil {
			return table.ErrLoading
		}
	}
	return err
}

func (j *journal) read(r *kgo.Record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	var err error
	switch key := string(r.Key); {
	case r.Value == nil:
	case key == termsKey:
		t := new(terms)
		if err = topics.DecodeControl(r, t); err == nil {
			j.terms = t
		}
	case strings.HasPrefix(key, retryPrefix):
		var request retry
		if err = topics.DecodeControl(r, &request); err == nil {
			j.hurry(key[len(retryPrefix):], request.At, r.Offset)
		}
	case strings.HasPrefix(key, recordPrefix) && j.older(key[len(recordPrefix):], r.Offset):
		rec := &record{offset: r.Offset}
		if err = topics.DecodeControl(r, rec); err == nil {
			j.put(rec, now())
		}
	}
	if err == nil {
		j.next = r.Offset + 1
	}
	return err
}

// older reports whether the journal holds nothing as new as an offset for a
// notice. The owner's own writes are there before the reader comes to them.
func (j *journal) older(id string, offset int64) bool {
	held := j.byID[id]
	return held == nil || held.offset < offset
}

func (j *journal) hurry(id string, at ledger.Time, offset int64) {
	for _, rec := range j.failed {
		if picks(id, rec.ID) && rec.offset < offset {
			again := *rec
			again.Next, j.retried = at, true
			j.put(&again, at)
		}
	}
}

// put replaces a notice's record, or forgets the notice if nothing can depend
// on it any more.
func (j *journal) put(rec *record, now ledger.Time) {
	if old := j.byID[rec.ID]; old != nil {
		if j.byGift[old.Gift] = slices.DeleteFunc(j.byGift[old.Gift], func(r *record) bool { return r == old }); len(j.byGift[old.Gift]) == 0 {
			delete(j.byGift, old.Gift)
		}
		delete(j.byID, rec.ID)
	}
	if rec.State == failed {
		j.failed[rec.ID] = rec
	} else {
		delete(j.failed, rec.ID)
	}
	if !j.expired(rec, now) {
		j.byID[rec.ID], j.byGift[rec.Gift] = rec, append(j.byGift[rec.Gift], rec)
	}
}

func (j *journal) expired(rec *record, now ledger.Time) bool {
	return rec.State != queued && rec.State != failed && max(rec.At, rec.UpdatedAt) < now-j.keep
}

func (j *journal) sweep(now ledger.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, rec := range j.byID {
		if j.expired(rec, now) {
			j.put(rec, now)
		}
	}
}

// write makes records durable and then shows them. The journal keeps them.
func (j *journal) write(ctx context.Context, records []*record) error {
	batch := make([]*kgo.Record, len(records))
	for i, rec := range records {
		var err error
		if batch[i], err = j.cluster.ControlRecord(recordPrefix+rec.ID, rec); err != nil {
			return err
		}
	}
	if err := produce(ctx, j.cluster, batch); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, rec := range records {
		if rec.offset = batch[i].Offset; j.older(rec.ID, rec.offset) {
			j.put(rec, rec.UpdatedAt)
		}
	}
	return nil
}

// produce writes records, and tries those that fail again until ctx ends.
// Giving up at the first error would repeat notices that have gone out.
func produce(ctx context.Context, cluster *topics.Cluster, batch []*kgo.Record) error {
	for {
		err := cluster.Produce(ctx, batch...)
		if err == nil || ctx.Err() != nil {
			return err
		}
		cluster.Log.Warn("could not write notices; trying again", "error", err)
		if err := topics.Pause(ctx, time.Second); err != nil {
			return err
		}
	}
}

// of returns a gift's records.
func (j *journal) of(gift string) []*record {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.byGift[gift])
}

// all returns the records that pass a test, in no order.
func (j *journal) all(test func(*record) bool) (records []*record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, rec := range j.byID {
		if test(rec) {
			records = append(records, rec)
		}
	}
	return records
}

// failures returns the failed notice with an ID, or all of them if that is "".
func (j *journal) failures(id string) []*record {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(j.failed)), func(rec *record) bool { return !picks(id, rec.ID) })
}

// pair returns a gift's facts, each with its record if it has one.
func (j *journal) pair(gift *ledger.Gift) []verdict {
	if gift == nil {
		return nil
	}
	earned, records := gift.Notices(), j.of(ledger.Key(gift.Subscription.Provider, gift.Subscription.ID))
	issued := make([]ledger.Issued, len(records))
	for i, rec := range records {
		issued[i] = rec.Issued
	}
	pairs, verdicts := ledger.Pair(earned, issued), make([]verdict, len(earned))
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, pair := range pairs {
		// A contribution keeps its notices if a fix moves it to another gift.
		if verdicts[i] = (verdict{Earned: &earned[i], record: j.byID[earned[i].ID]}); pair >= 0 {
			verdicts[i].record = records[pair]
		}
	}
	return verdicts
}

func (j *journal) declared() *terms {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.terms
}

func (j *journal) takeRetried() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	retried := j.retried
	j.retried = false
	return retried
}

func (j *journal) countFailed() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.failed)
}
