package ledger

import (
	"cmp"
	"slices"
	"strings"
)

// A join finds the billing cycle of each event in a history. It reads every
// link before it follows any, so their order does not matter, and it gives a
// payment, refund or dispute one cycle, so no money is counted twice.
type join struct {
	objects []object // the first stands for none
	index   map[string]int32
	recent  [4]int32 // the events of one cycle come together and name the same objects
	cursor  int
}

// object is a bill, a payment, an intent or a return.
type object struct {
	id string
	// bill is the lowest of the bills that claim it, and via are the lowest of
	// the payments and of the intents that it goes with.
	bill     int32
	via      [2]int32
	isBill   bool
	reversal bool
	events   int32
	cycle    *cycle
}

// maxVia is the longest way to a bill: refund, intent, charge.
const maxVia = 2

func (j *join) find(id string) int32 {
	if id == "" {
		return 0
	}
	for _, i := range j.recent {
		if j.objects[i].id == id {
			return i
		}
	}
	i, known := j.index[id]
	if !known {
		i = int32(len(j.objects))
		j.objects = append(j.objects, object{id: id})
		j.index[id] = i
	}
	j.cursor++
	j.recent[j.cursor%len(j.recent)] = i
	return i
}

// lower points link at the object with the lower ID.
func (j *join) lower(link *int32, to int32) {
	if to != 0 && *link != to && (*link == 0 || j.objects[to].id < j.objects[*link].id) {
		*link = to
	}
}

// read notes an event's links, and returns the object that the event is about.
// A negative one is a bill that the event belongs to whoever else claims it.
func (j *join) read(f *Facts) (subject int32) {
	var bill int32
	if f.Bill != nil {
		bill = j.find(f.Bill.ID)
		j.objects[bill].isBill = bill != 0
	}
	for i := range f.Payments {
		payment, intent := j.find(f.Payments[i].ID), j.find(f.Payments[i].Intent)
		if payment != 0 && payment != bill {
			j.lower(&j.objects[payment].bill, bill)
			j.lower(&j.objects[payment].via[1], intent)
		}
		if intent != 0 {
			j.lower(&j.objects[intent].bill, bill)
			j.lower(&j.objects[intent].via[0], payment)
		}
		subject = cmp.Or(subject, payment, intent)
	}
	for i := range f.Returns {
		r := &f.Returns[i]
		id, payment, intent := j.find(r.ID), j.find(r.Payment), j.find(r.Intent)
		if id != 0 && id != payment {
			j.lower(&j.objects[id].via[0], payment)
			j.lower(&j.objects[id].via[1], intent)
		}
		if payment != 0 {
			j.lower(&j.objects[payment].via[1], intent)
		}
		j.objects[id].reversal = j.objects[id].reversal || r.Kind == Reversal
		subject = cmp.Or(subject, id)
	}
	if bill != 0 && (len(f.Payments) == 0 || f.Payments[0].Hearsay || f.Bill.State != BillNamed && !f.Bill.Implied) {
		return -bill
	}
	return subject
}

// owner returns the bill that an object belongs to, or 0.
func (j *join) owner(i int32, steps int) int32 {
	o := &j.objects[i]
	switch {
	case o.bill != 0 || i == 0:
		return o.bill
	case o.isBill:
		return i
	case steps == 0:
		return 0
	}
	if bill := j.owner(o.via[0], steps-1); bill != 0 {
		return bill
	}
	return j.owner(o.via[1], steps-1)
}

// claim returns the cycle that a return belongs to, and its kind.
func (j *join) claim(r *Return) (*cycle, ReturnKind) {
	i := j.find(r.ID)
	c := j.objects[j.owner(i, maxVia+1)].cycle
	if j.objects[i].reversal {
		return c, Reversal
	}
	return c, r.Kind
}

// cycles returns the history's cycles, oldest first, and that of each event.
func (j *join) cycles(history []*Entry, memory *scratch) (all, of []*cycle) {
	j.objects = memory.objects.take(4 + len(history)*2/3)[:1]
	j.index = make(map[string]int32, len(history)/2)
	bills := memory.subjects.take(len(history))
	for i, e := range history {
		bills[i] = j.read(&e.Facts)
	}
	count := 0
	for i, subject := range bills {
		if bills[i] = -subject; subject > 0 {
			bills[i] = j.owner(subject, maxVia+1)
		}
		if o := &j.objects[bills[i]]; bills[i] != 0 {
			if o.events++; o.events == 1 {
				count++
			}
		}
	}

	cycles := memory.cycles.take(count)
	all, of = memory.places.room(count), memory.places.take(len(history))
	for i, e := range history {
		if bills[i] == 0 {
			continue
		}
		o := &j.objects[bills[i]]
		if o.cycle == nil {
			o.cycle = &cycles[len(all)]
			o.cycle.id, o.cycle.entries, o.cycle.attempts = o.id, memory.entries.room(int(o.events)), memory.attempts.room(1)
			all = append(all, o.cycle)
		}
		of[i] = o.cycle
		o.cycle.survey(e)
	}
	slices.SortFunc(all, func(a, b *cycle) int {
		if a.dueAt != b.dueAt {
			return cmp.Compare(a.dueAt, b.dueAt)
		}
		return strings.Compare(a.id, b.id)
	})
	for i, c := range all {
		c.place = i
	}
	return all, of
}
