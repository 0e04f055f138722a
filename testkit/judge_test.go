package testkit

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"pledger/testkit/sim"
)

// A judge that missed a wrong value would pass every other test here.
func TestTheJudgeNoticesAnyWrongValue(t *testing.T) {
	g := sim.New(sim.Config{}).Tell(sim.Stripe, func(s *sim.Story) {
		s.SignUp()
		p := s.Pay()
		s.Wait(time.Hour)
		s.RefundNow(p, 40)
		s.ChargeBack(p)
	})
	m := newMemory(t)
	m.receive(g.Events()...)
	subscription, contributions := m.documents()
	documents := append([][]byte{subscription}, contributions...)
	if found := (sim.Judge{}).Gift(g, documents[0], documents[1:]); len(found) > 0 {
		t.Fatal(found)
	}

	// The simulator cannot know these.
	unjudged := []string{".derivation", ".status_reason", ".payments.0.reason", ".refunds.0.reason", ".disputes.0.reason"}
	for i, body := range documents {
		var document any
		m.check(json.Unmarshal(body, &document))
		spoilEach(document, "", nil, func(path string) {
			spoiled := slices.Clone(documents)
			spoiled[i], _ = json.Marshal(document)
			if noticed := len((sim.Judge{}).Gift(g, spoiled[0], spoiled[1:])) > 0; !noticed && !slices.Contains(unjudged, path) {
				t.Errorf("the judge accepts a wrong %s", path)
			}
		})
	}
	for name, contributions := range map[string][][]byte{"lost": nil, "doubled": {documents[1], documents[1]}} {
		if len((sim.Judge{}).Gift(g, documents[0], contributions)) == 0 {
			t.Errorf("the judge accepts a %s contribution", name)
		}
	}
}

// spoilEach replaces each value in a decoded document in turn, and calls try meanwhile.
func spoilEach(value any, path string, set func(any), try func(path string)) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			spoilEach(member, path+"."+key, func(v any) { value[key] = v }, try)
		}
	case []any:
		for i, item := range value {
			spoilEach(item, path+"."+strconv.Itoa(i), func(v any) { value[i] = v }, try)
		}
	default:
		set(987)
		try(path)
		set(value)
	}
}
