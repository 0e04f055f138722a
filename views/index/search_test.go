package index_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pledger/ledger"
	"pledger/testkit/sim"
	"pledger/testkit/viewtest"
	"pledger/views/index"
)

func TestSearchByDonor(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	for id, donor := range map[string]ledger.Donor{
		"a": {Name: "Zoë Müller-Straße", Email: "Zoe+Gift@Example.org", ID: "cus_Zoe"},
		"b": {Name: "Anna Annand", Email: "anna@example.org"},
		"c": {Name: "Seán O’Brien", Email: "anna@example.org.uk"},
		"d": {Name: "山田太郎"},
		"e": {Name: "Σίσυφος Пётр"},
		"f": {Name: "प्रिया शर्मा"},
		"g": {Name: "Søren Łukasz Işık"},
		"h": {Name: "<b>Anna</b> \x00 " + ledger.Text(strings.Repeat("long", 500))},
		"i": {Name: "김민준", Email: "finance.team@example.org"},
	} {
		tell(log, running("sub_"+id, start, donor))
	}
	v := log.Open().Start().CatchUp()
	check := func(q index.Query, want string) {
		t.Helper()
		q.Limit = 1
		ids := slices.Sorted(slices.Values(find(t, v, q)))
		equal(t, fmt.Sprintf("%+v", q), strings.ReplaceAll(strings.Join(ids, ""), "sub_", ""), want)
	}
	for search, want := range map[string]string{
		"zoe": "a", " MULLER  zo ": "a", "strasse": "a", "Zoe\u0308": "a", "zoe\u00a0müller": "a", "oe": "", "zoe annand": "",
		"ann": "bh", "annand, anna": "b", strings.Repeat("long", 400): "h",
		"obrien": "c", "o'brien": "c", "brien": "c", "sean": "c",
		"山田": "d", "太郎": "d", "山田 太郎": "d", "민준": "i",
		"ΣΙΣΥΦΟΣ": "e", "петр": "e", "शर्मा": "f", "प्रि": "f", "soren lukasz isik": "g",
		"zoe+gift@example.ORG": "a", "CUS_zoe": "a", "finance.t": "i",
		"anna@example.org": "b", "anna@": "bc", "Anna Annand <anna@example.org>": "b",
		"!?": "", "\x00": "", "\xff": "", "nobody@example.org": "",
	} {
		check(index.Query{Search: search}, want)
	}
	check(index.Query{Donor: " ANNA@example.org "}, "b")
	check(index.Query{Donor: "anna@"}, "")
	check(index.Query{Donor: "cus_Zoe", Live: new(false)}, "")
	check(index.Query{Search: "ann", Donor: "anna@example.org"}, "b")
	check(index.Query{Search: "ann", Overdue: true, Now: start}, "")
	check(index.Query{Search: "sub_a", Provider: "paypal"}, "")

	renamed := running("sub_b", start.AddDate(0, 0, 1), ledger.Donor{Name: "Anna Other", Email: "other@example.org"})
	renamed.State.Status = ledger.Paused
	tell(log, renamed)
	v.CatchUp()
	check(index.Query{Search: "annand"}, "")
	check(index.Query{Donor: "anna@example.org"}, "")
	check(index.Query{Search: "anna", Status: ledger.Paused}, "b")
	check(index.Query{Search: "anna", Status: ledger.Active}, "h")
}

func TestSearchByAnyID(t *testing.T) {
	t.Parallel()
	w := eventfulWorld(4, 30)
	log := viewtest.NewChangelog(t, t.TempDir(), 2)
	v := log.Open().Start()
	for part := range slices.Chunk(sim.Chaos{Seed: 4, Shuffle: true}.Schedule(w.Events()), 300) {
		log.Deliver(part)
		v.CatchUp()
	}
	returns := 0
	for _, g := range w.Gifts {
		truth := g.Truth(w.Config.End, sim.Webhooks)
		if truth == nil {
			continue
		}
		ids := []string{g.ID, " " + g.ID + "\n"}
		if g.Provider == sim.PayPal {
			ids = append(ids, strings.ToLower(g.ID))
		}
		for _, e := range truth.Events {
			ids = append(ids, e.ID())
		}
		for _, c := range truth.Contributions {
			ids, returns = append(ids, c.ID, c.Payment.ID), returns+len(c.Refunds)+len(c.Disputes)
			for _, e := range slices.Concat(c.Refunds, c.Disputes) {
				ids = append(ids, e.ID)
			}
		}
		for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == "" }) {
			equal(t, "the gift of "+id, find(t, v, index.Query{Search: id}), []string{g.ID})
		}
	}
	strays, _, err := v.Index.Unlinked(index.Query{})
	must(t, err)
	if returns == 0 || len(strays) == 0 {
		t.Fatalf("the world has %d refunds and disputes and %d unlinked events", returns, len(strays))
	}
	for _, stray := range strays {
		for _, id := range []string{stray.ID, stray.Object} {
			page, err := v.Index.Find(index.Query{Search: id})
			must(t, err)
			if len(page.Documents) > 0 || !slices.ContainsFunc(page.Strays, func(s index.Stray) bool { return s.ID == stray.ID }) {
				t.Errorf("a search for %s, which is unlinked, gave %+v", id, page)
			}
		}
	}
}
