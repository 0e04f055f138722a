package ledger

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Output is what a row's input has led to. It must be made durable in the
// order of its fields, and the input committed only after that.
type Output struct {
	// Subscription is the document to publish, if any.
	Subscription *Subscription
	// Unlisted says that the subscription's document no longer exists.
	Unlisted bool
	// Contributions are the documents to publish.
	Contributions []*Contribution
	// Removed are the IDs of contributions that no longer exist.
	Removed []string
	// Handover says that events have left this history. Its documents must then
	// be durable before the messages are sent, or they could overwrite those of
	// the subscription that gets the events.
	Handover bool
	// Messages go to other rows.
	Messages []Message
	// Row is the row's stored form, or nil if it did not change.
	Row []byte
	// Fault is a panic of the derivation. The row is whole, and the published
	// documents stay as they were.
	Fault error
}

// stamp is the fingerprint of a published contribution.
type stamp struct {
	id      string
	sum     uint32
	encoded string
}

func (s *stamp) walk(c *coder) {
	c.text(&s.id)
	number(c, &s.sum)
}

// Route returns the messages that the row's input has led to so far. Sending
// them before the Seal lets their effects join the same batch, so that a
// subscription is derived and written once for a payment and all its links.
func (r *Row) Route() (messages []Message) {
	r.routeDue()
	if r.work.publish != publishAll { // those of a handover wait for its documents
		messages, r.work.messages = r.work.messages, nil
	}
	return messages
}

func (r *Row) routeDue() {
	parent := r.parent()
	objects := slices.Clone(r.work.orphans)
	for _, e := range r.work.due {
		if e.Home == "" {
			r.route(e, r.origin(e, parent))
			if e.due.link {
				objects = e.Objects(objects)
			}
		}
		if r.counts(e) && e.due.publish != publishNothing {
			r.work.publish = max(r.work.publish, e.due.publish)
			r.work.touched = append(r.work.touched, e.ID)
		}
		e.due = due{}
	}
	if len(objects) > 0 {
		r.link(objects, parent)
	}
	r.work.due, r.work.orphans = r.work.due[:0], nil
}

// Seal finishes the input that the row took since the last Seal. Outside of
// tests, derive is Derive.
func (r *Row) Seal(derive func(*Row) *Gift) Output {
	r.routeDue()
	out := Output{Messages: r.work.messages, Handover: r.work.publish == publishAll}
	if r.work.publish != publishNothing {
		var gift *Gift
		if gift, out.Fault = r.try(derive); out.Fault == nil {
			r.publish(gift, r.work.touched, &out)
		}
	}
	if r.work.changed {
		out.Row = r.Encode()
	}
	r.work = work{}
	return out
}

func (r *Row) try(derive func(*Row) *Gift) (gift *Gift, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("deriving %s: %v", r.Key(), cause)
		}
	}()
	return derive(r), nil
}

// publish picks the documents that changed or were asked for again.
func (r *Row) publish(gift *Gift, touched []string, out *Output) {
	var contributions []Contribution
	if gift != nil {
		out.Subscription, contributions = &gift.Subscription, gift.Contributions
	}
	out.Unlisted = gift == nil && (r.listed || r.work.doubt)
	r.work.changed = r.work.changed || r.listed != (gift != nil)
	r.listed = gift != nil

	slices.Sort(touched)
	wasTouched := func(id string) bool { _, found := slices.BinarySearch(touched, id); return found }
	all := r.work.publish == publishAll || r.work.doubt
	old, stamps := r.stamps, make([]stamp, len(contributions))
	for i := range contributions {
		c := &contributions[i]
		stamps[i] = stamp{id: c.ID, sum: fingerprint(c)}
		// Both lists are oldest first, so the match is nearly always at the front.
		j := slices.IndexFunc(old, func(s stamp) bool { return s.id == c.ID })
		same := j >= 0 && old[j].sum == stamps[i].sum
		if same {
			stamps[i] = old[j]
		}
		if j >= 0 {
			copy(old[1:], old[:j])
			old = old[1:]
		}
		if !same || all || slices.ContainsFunc(c.Events, wasTouched) {
			out.Contributions = append(out.Contributions, c)
		}
		r.work.changed = r.work.changed || !same
	}
	for _, s := range old {
		out.Removed, r.work.changed = append(out.Removed, s.id), true
	}
	r.stamps = stamps
	if r.work.doubt {
		out.Removed = r.unstamped(out.Removed)
	}
}

// unstamped adds the bills that are no contribution now, but may have been one
// when fewer or other events were known.
func (r *Row) unstamped(ids []string) []string {
	ids = append(ids, r.work.removed...)
	for _, e := range r.Entries {
		if e.Bill != nil && r.counts(e) {
			ids = append(ids, e.Bill.ID)
		}
	}
	stamped := make(map[string]bool, len(r.stamps))
	for _, s := range r.stamps {
		stamped[s.id] = true
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return stamped[id] })
}

// fingerprint covers all that a contribution depends on, short of the content
// of its events: an entry whose content changes asks to be published anyway.
func fingerprint(c *Contribution) uint32 {
	sum := uint64(c.Derivation) << 1
	if c.Live {
		sum++
	}
	for _, s := range [...]string{string(c.Donor.ID), string(c.Donor.Email), string(c.Donor.Name), string(c.Status)} {
		sum = sum*31 + xxhash.Sum64String(s)
	}
	for _, id := range c.Events {
		sum = sum*31 + xxhash.Sum64String(id)
	}
	// Where events contradict each other, another cycle's can claim a refund away.
	for _, returns := range [...][]Transaction{c.Refunds, c.Disputes} {
		for _, t := range returns {
			sum = sum*31 + xxhash.Sum64String(string(t.ID))
		}
		sum *= 31
	}
	sum = (sum*31+uint64(c.Amount))*31 + uint64(c.Retained)
	return uint32(sum ^ sum>>32)
}
