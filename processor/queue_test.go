package processor

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pledger/ledger"
)

func TestAQueueGivesBackEachKeysRecordsInOrder(t *testing.T) {
	chance, want := rand.New(rand.NewPCG(1, 1)), map[string][]record{}
	var q queue
	for i := range 3000 {
		key := []string{"", fmt.Sprint("p/", chance.IntN(200))}[min(chance.IntN(50), 1)]
		r := record{
			data: bytes.Repeat([]byte{byte(i)}, []int{0, 200, 2 * blockBytes}[chance.IntN(41)/20]), input: uint8(chance.IntN(inputs)),
			delivery: ledger.Delivery{
				EventID: fmt.Sprint("e", i), ID: chance.Uint64(), ReceivedAt: ledger.Time(chance.Uint64()),
				Source: ledger.Source(chance.IntN(2)), Offset: chance.Int64(),
			},
		}
		q.add(key, &r)
		want[key] = append(want[key], r)
	}
	var keys []string
	for key, records := range q.drain() {
		if keys = append(keys, key); !reflect.DeepEqual(records, want[key]) {
			t.Fatalf("the records of %q differ", key)
		}
	}
	if !slices.Equal(keys, slices.Sorted(maps.Keys(want))) {
		t.Errorf("keys: %q", keys)
	}
}

func TestOnlyALaterRepeatSharesAReading(t *testing.T) {
	var q queue
	q.add("p/a", &record{data: []byte("first"), delivery: ledger.Delivery{EventID: "e", ReceivedAt: 20}})
	q.add("p/a", &record{data: []byte("other"), delivery: ledger.Delivery{EventID: "f", ReceivedAt: 1}})
	for _, c := range []struct {
		key, event string
		received   ledger.Time
		want       string
	}{{"p/a", "e", 21, "first"}, {"p/a", "e", 20, ""}, {"p/a", "e", 19, ""}, {"p/a", "g", 21, ""}, {"p/b", "e", 21, ""}} {
		if got := q.earlier(c.key, &ledger.Delivery{EventID: c.event, ReceivedAt: c.received}); string(got) != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
