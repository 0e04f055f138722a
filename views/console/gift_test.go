package console_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"pledger/testkit"
	"pledger/testkit/sim"
)

var lead = regexp.MustCompile(`<p class="lead">(.*?)</p>`)

func TestFirstSentenceExplainsTheStatus(t *testing.T) {
	const day = 24 * time.Hour
	stories := []struct {
		tell func(*sim.Story)
		want string // DATE is the day on which the simulator's status began
	}{
		{paidTwoMonths, `^This gift has been active since 1 January 2025, and was last paid on 1 February 2025\.$`},
		{func(s *sim.Story) { paidOnce(s); s.Renew(); s.Fail(day) }, `^This gift has been past due since DATE because an attempt to collect its payment failed`},
		{func(s *sim.Story) {
			// The failure in February was made good, and is no cause of the lapse.
			paidOnce(s)
			s.Renew()
			s.Fail(day)
			s.Wait(day)
			s.Pay()
			s.Renew()
			for range 2 {
				s.Fail(day)
				s.Wait(day)
			}
			s.Fail(0)
			s.Lapse(false)
		}, `^This gift lapsed on DATE because 3 attempts to collect its payment failed.*, and \w+ stopped trying\.$`},
		{func(s *sim.Story) { paidOnce(s); s.Wait(day); s.Pause() }, `^This gift was paused in \w+ on DATE`},
		{func(s *sim.Story) { paidOnce(s); s.Wait(day); s.Cancel() }, `^This gift was cancelled in \w+ on DATE`},
	}
	w := sim.New(sim.Config{Providers: sim.Providers})
	wanted := map[*sim.Gift]string{}
	for _, provider := range sim.Providers {
		for _, story := range stories {
			wanted[w.Tell(provider, story.tell)] = story.want
		}
	}
	p := testkit.StartFor(t, w)
	p.Send(sim.Chaos{Shuffle: true, Twice: 0.3}.Schedule(w.Events()))
	p.Settle()

	v := visitor{t: t, origin: p.ViewsURL()}
	for g, want := range wanted {
		want = strings.ReplaceAll(want, "DATE", g.Truth(time.Time{}, sim.Webhooks).StatusSince.UTC().Format("2 January 2006"))
		shown := v.get(pathOf(g), http.StatusOK)
		if got := textOf(lead.FindString(shown.html)); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: %q does not match %s", g.Provider, got, want)
		}
		var document struct {
			StatusEvent string `json:"status_event"`
		}
		p.Get("/v1"+pathOf(g), &document)
		event := v.get(shown.link("See the event behind this status"), http.StatusOK).says(document.StatusEvent)
		v.get(event.link("Open the raw message"), http.StatusOK).says(g.ID)
	}
}

func TestChargedTwiceIsAnsweredOutright(t *testing.T) {
	w := sim.New(sim.Config{Providers: sim.Providers, Shape: sim.OldShape})
	repeated, double := w.Tell(sim.Stripe, paidTwoMonths), w.Tell(sim.Stripe, paidOnce)
	first, second := w.Tell(sim.Stripe, paidTwoMonths), w.Tell(sim.PayPal, paidOnce)
	old := w.Tell(sim.Stripe, func(s *sim.Story) { paidOnce(s); s.Cancel() })
	later := w.Tell(sim.Stripe, func(s *sim.Story) { s.Wait(90 * 24 * time.Hour); paidOnce(s) })
	retried := w.Tell(sim.Stripe, func(s *sim.Story) { paidOnce(s); s.Renew(); s.Fail(time.Hour); s.Wait(time.Hour); s.Pay() })
	caughtUp := w.Tell(sim.Stripe, func(s *sim.Story) {
		paidOnce(s)
		s.Renew()
		s.Fail(time.Hour)
		s.Wait(27 * 24 * time.Hour)
		s.Pay()
		s.Renew()
		s.Pay()
	})
	p := testkit.StartFor(t, w)
	for _, g := range []*sim.Gift{repeated, repeated, double, first, old, retried, caughtUp} {
		p.Send(sim.InOrder(g.Events()))
	}
	chargeAgain(t, p, double)
	sendEdited(t, p, second.Events(), second.Donor.Email, strings.ToUpper(first.Donor.Email))
	sendEdited(t, p, later.Events(), later.Donor.Email, old.Donor.Email)
	p.Settle()

	v := visitor{t: t, origin: p.ViewsURL()}
	shown := v.get(pathOf(repeated), http.StatusOK).
		says("No. Each of this gift’s 2 payments was charged once.", "Stripe sent its news of 2 payments more than once", "Sent twice, counted once", repeated.Donor.Reference).
		omits("Charged again")
	if n := strings.Count(shown.text(), "Payment of $25.00 received"); n != 2 {
		t.Errorf("the timeline shows %d payments, not 2", n)
	}
	shown = v.get(pathOf(double), http.StatusOK).says("Yes. One payment was charged more than once.", "charged twice, for $50.00 in all.", "Nothing has been refunded.", "Charged again for the same payment: $25.00")
	v.get(shown.link("See this payment"), http.StatusOK).says("again")
	shown = v.get(pathOf(first), http.StatusOK).says("Yes, through separate gifts.", "through PayPal")
	if got := shown.link("See the other gift"); got != pathOf(second) {
		t.Errorf("the other gift is at %s", got)
	}
	v.get(pathOf(later), http.StatusOK).says("No. This gift’s one payment was charged once.", "This donor’s other gifts")
	v.get(pathOf(retried), http.StatusOK).says("No. Each of this gift’s 2 payments", "Failed attempts take no money", "Attempt to charge $25.00 failed")
	v.get(pathOf(caughtUp), http.StatusOK).says("Yes, two separate payments were taken close together.", "They pay for different periods")
}

func TestEachTotalOpensToItsEvents(t *testing.T) {
	w := sim.New(sim.Config{})
	g := w.Tell(sim.Stripe, func(s *sim.Story) {
		s.SignUp()
		s.RefundNow(s.Pay(), 40)
		s.Renew()
		s.Lose(s.ChargeBack(s.Pay()))
		s.Renew()
		s.Win(s.ChargeBack(s.Pay()))
	})
	p := testkit.StartFor(t, w)
	p.Send(sim.Chaos{Shuffle: true}.Schedule(w.Events()))
	p.Settle()

	v := visitor{t: t, origin: p.ViewsURL()}
	shown := v.get(pathOf(g), http.StatusOK).says("Partly refunded", "Charged back", "Refund of $10.00", "late")
	for name, amount := range map[string]string{"Given": "$75.00", "Refunded": "$10.00", "Disputed": "$25.00", "Kept": "$40.00"} {
		// The last line's running total comes just before the footer.
		v.get(shown.link(name+" "+amount), http.StatusOK).says(name+": "+amount, amount+" All dates")
	}
	refunds := v.get(shown.link("Refunded $"), http.StatusOK)
	v.get(refunds.link("$10.00 refunded"), http.StatusOK).says("Total refunded, USD $0.00 $10.00")
	for _, tail := range []string{"/events/evt_none", "/payments/in_none", "/totals/EUR/gross", "/totals/USD/none"} {
		v.get(pathOf(g)+tail, http.StatusNotFound).says("This gift has no such")
	}
}

func TestLongHistoryIsPagedAndLosesNoEvent(t *testing.T) {
	w := sim.New(sim.Config{Gifts: 1, Interval: sim.Daily, Lasting: true, SignUps: time.Hour})
	p := testkit.StartFor(t, w)
	events := w.Events()
	p.Send(sim.InOrder(events))
	p.Settle()

	v, seen := visitor{t: t, origin: p.ViewsURL()}, map[string]bool{}
	for next := []string{pathOf(w.Gifts[0])}; len(next) > 0; {
		shown := v.get(next[0], http.StatusOK).says("No. Each of this gift’s")
		if len(shown.html) > 60_000 {
			t.Fatalf("%s is %d bytes", next[0], len(shown.html))
		}
		next = nil
		for _, path := range shown.links("") {
			if _, id, found := strings.Cut(path, "/events/"); found {
				seen[id] = true
			}
		}
		for _, path := range shown.links("Earlier") {
			if !strings.Contains(path, "payments=") {
				next = append(next, path)
			}
		}
	}
	if want := len(w.Gifts[0].Truth(time.Time{}, sim.Webhooks).Events); len(seen) != want || want < 1000 {
		t.Errorf("the pages show %d events of %d", len(seen), want)
	}
	v.get(pathOf(w.Gifts[0])+"?timeline=99999999999999999999&payments=-3", http.StatusOK)
}

func TestEverySimulatedLifeReadsWell(t *testing.T) {
	w := sim.New(sim.Config{Seed: 3, Providers: sim.Providers, Gifts: 150, Eventful: 5, Replayed: 0.05, AllEvents: true})
	v := consoleOf(t, w)
	for _, g := range w.Gifts {
		if g.Truth(time.Time{}, sim.Webhooks) == nil {
			continue
		}
		answer := v.Get(pathOf(g))
		text := textOf(answer.Body.String())
		if answer.Code != http.StatusOK || !strings.HasPrefix(textOf(lead.FindString(answer.Body.String())), "This gift ") {
			t.Fatalf("%s: %d %s", g.ID, answer.Code, text)
		}
		// The simulator charges nobody twice, however often it reports a payment.
		for _, wrong := range []string{"%!", "on Not known", "since Not known", "charged more than once", "Charged again", "separate gifts"} {
			if strings.Contains(text, wrong) {
				t.Errorf("%s says %q:\n%s", g.ID, wrong, text)
			}
		}
	}
}
