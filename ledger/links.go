package ledger

import (
	"cmp"
	"slices"
)

// Refunds, disputes and some payments name no subscription. Each row tells the
// rows of the objects that its events name which subscription it belongs to,
// so the knowledge travels down: subscription, invoice, payment. A row that
// knows its subscription sends its events there and remains their home.

// parent returns the link that decides the row's subscription: the shortest,
// then that of the lowest ID. Depth comes first so that rows which name each
// other cannot keep overruling the link that both of them rest on.
func (r *Row) parent() Link {
	if len(r.parents) == 0 {
		return Link{}
	}
	return slices.MinFunc(r.parents, func(a, b Link) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Parent, b.Parent))
	})
}

// origin returns what ties one of the row's own entries to a subscription.
func (r *Row) origin(e *Entry, parent Link) Link {
	switch {
	case !e.usable():
		return Link{}
	case e.Subscription != "":
		return Link{Subscription: e.Subscription, Revision: e.Revision}
	}
	// An event that a stale link brought must not raise the gift's derivation:
	// the link's correction may yet take it away, and lower the version.
	parent.Revision = min(parent.Revision, e.Revision)
	return parent
}

func (r *Row) relink(link Link) {
	i := slices.IndexFunc(r.parents, func(l Link) bool { return l.Parent == link.Parent })
	before := r.parent()
	switch {
	case i < 0 && link.Subscription == "", i >= 0 && r.parents[i] == link:
		return
	case i < 0:
		r.parents = append(r.parents, link)
	case link.Subscription == "":
		r.parents = slices.Delete(r.parents, i, i+1)
	default:
		r.parents[i] = link
	}
	r.work.changed = true
	after := r.parent()
	if after.Subscription != before.Subscription {
		r.remember(before.Subscription)
	}
	if before.Parent = after.Parent; before == after {
		return
	}
	for _, e := range r.Entries {
		if e.Home == "" && e.Subscription == "" {
			r.note(e, publishNothing)
			e.due.link = true
		}
	}
}

// remember notes a subscription that is no longer this row's. A process that
// crashed may have sent events there without recording it.
func (r *Row) remember(subscription string) {
	if subscription != "" && subscription != r.ID && !slices.Contains(r.former, subscription) {
		r.former = append(r.former, subscription)
	}
}

// route brings one of the row's own entries to the subscription it belongs to.
// It leaves the old one first, so that no money is ever counted in both.
func (r *Row) route(e *Entry, origin Link) {
	to := origin.Subscription
	if e.sent == r.ID && to != r.ID {
		r.work.publish, e.due.publish = publishAll, publishAll
		r.leave(e)
		e.sent = ""
		r.edit(e)
	}
	for _, former := range r.former {
		if e.due.link && former != to && former != e.sent {
			r.send(former, Message{Kind: KindDrop, From: r.ID, EventID: e.ID})
		}
	}
	if e.sent != "" && e.sent != to {
		r.send(e.sent, Message{Kind: KindDrop, From: r.ID, EventID: e.ID})
		return
	}
	if e.sent != to {
		e.sent, e.due.publish = to, max(e.due.publish, publishEvent)
		r.edit(e)
	}
	if to != "" && to != r.ID {
		r.send(to, Message{Kind: KindPut, Entry: e.guest(r.ID, origin.Revision), Publish: e.due.publish})
	}
}

// link tells the rows of the given objects what this row's events say of them.
func (r *Row) link(objects []string, parent Link) {
	slices.Sort(objects)
	objects = slices.Compact(objects)
	links := make([]Link, len(objects))
	var buffer [8]string
	for _, e := range r.Entries {
		if e.Home != "" {
			continue
		}
		for _, id := range e.Objects(buffer[:0]) {
			if i, wanted := slices.BinarySearch(objects, id); wanted {
				links[i] = stronger(links[i], r.origin(e, parent))
			}
		}
	}
	// An empty link takes an earlier one back. One-off payments never sent any.
	doubtful := len(r.former) > 0 || len(r.work.orphans) > 0
	for i, id := range objects {
		link := links[i]
		if link.Depth++; link.Subscription == "" || link.Depth > MaxLinkDepth {
			link = Link{}
		}
		if link.Parent = r.ID; id != "" && id != r.ID && (links[i].Subscription != "" || doubtful) {
			r.send(id, Message{Kind: KindLink, Link: link})
		}
	}
}

// stronger merges two events' word on one object, whichever came first.
func stronger(a, b Link) Link {
	if a.Subscription == "" {
		return b
	}
	if b.Subscription == "" {
		return a
	}
	revision := min(a.Revision, b.Revision)
	if cmp.Or(cmp.Compare(b.Depth, a.Depth), cmp.Compare(b.Subscription, a.Subscription)) < 0 {
		a = b
	}
	a.Revision = revision
	return a
}
