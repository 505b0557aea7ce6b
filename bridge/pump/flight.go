package pump

import (
	"time"

	"sluice/connectors"
	"sluice/store"
)

// lane follows one partition, shard or queue.
type lane struct {
	name string
	// head and tail hold the unfinished flights, oldest first.
	head, tail *flight
	// done is the end of the settled prefix, and booked what is saved of it.
	done, booked connectors.Position
	// floor is how far a recovery found the lane to be delivered.
	floor connectors.Position

	behind  time.Duration
	readAt  time.Time
	trouble error
	// settled counts the records that this pump is done with.
	settled int64
}

// flight is one batch on its way.
type flight struct {
	// batch and items belong to others again once the flight is finished.
	batch      *connectors.Batch
	end        connectors.Position
	lane       *lane
	prev, next *flight
	items      []item
	slab       []item
	// open counts the items that are not settled, and delivered and filtered some of the others.
	open, delivered, filtered int
	taken                     time.Time
	// ahead counts the bytes of the flights that a serial dispatcher took before this one.
	ahead int64
	// first and until bound the orders of its items.
	first, until uint64
	// made is the bytes of the records that the rules made, held beside the batch's.
	made int
	// whole is the source's batch, which differs from batch once that was cut. more is set
	// for each piece but the last. If the source waits for the flight, gone is closed at its end.
	whole *connectors.Batch
	more  bool
	gone  chan struct{}
	// committed is set once a transaction has carried the end position.
	committed bool
}

// item is one record on its way. The items of a flight share one allocation.
type item struct {
	// Record is what is written, and read what it was before any rule.
	*connectors.Record
	read   *connectors.Record
	flight *flight
	// order numbers the items that passed the filter, as they were admitted.
	order uint64
	// id is the delivery id, if hasID, and dedup the hash of the user's own.
	id, dedup connectors.ID
	// ruleErr is set if a rule failed, which rejects the record unsent.
	ruleErr error

	// next links a queue, follower the next item of this key, and twin the next
	// item with this dedup id. waits counts the links that still point here.
	next, follower, twin *item
	// keyHash is 0 if the item's key has no order to keep.
	keyHash         uint64
	size            int32
	waits, attempts uint8

	hasID, settled, delivered, filtered, writing bool
	// unsure marks an item whose write had an unknown outcome.
	unsure bool
	// pardoned marks an item that a person chose to set aside.
	pardoned bool
}

// outcome is the end of an item's way.
type outcome int

const (
	delivered outcome = iota
	duplicate
	filtered
	parked
	missed
)

func (p *Pump) lane(name string) *lane {
	l := p.lanes[name]
	if l == nil {
		l = &lane{name: name}
		p.lanes[name] = l
	}
	return l
}

func (it *item) entry() connectors.Entry {
	return connectors.Entry{Record: it.Record, ID: it.id, Partition: it.flight.batch.Partition, Err: it.ruleErr}
}

// positionAt is the position before the flight's item i.
func (f *flight) positionAt(i int) connectors.Position {
	return connectors.Position{Seq: f.items[i].Seq, Offset: f.items[i].Offset, Time: f.batch.Arrived}
}

// settle ends an item's way. The item stays valid until the pump is unlocked.
func (p *Pump) settle(it *item, how outcome, now time.Time) {
	switch how {
	case delivered:
		p.totals.Delivered++
		it.delivered = true
		it.flight.delivered++
		p.work.Bytes += int64(it.size)
	case duplicate:
		p.totals.Duplicates++
	case filtered:
		p.totals.Filtered++
	case missed:
		p.totals.Missed++
	case parked:
		p.totals.Parked++
	}
	if how == delivered || how == missed {
		p.remember(it, now)
	}
	it.settled = true
	p.pace.concluded++
	it.flight.lane.settled++
	if it.flight.open--; it.flight.open == 0 {
		p.land(it.flight)
	}
}

// land finishes a flight whose items are settled: at once from a queue, and from
// a log as soon as every earlier one of its lane is finished.
func (p *Pump) land(f *flight) {
	if p.cfg.Queue {
		p.finish(f)
		return
	}
	for l := f.lane; l.head != nil && l.head.open == 0; {
		p.advance(l, l.head.end)
		p.finish(l.head)
	}
}

// advanceInto moves a lane's position past the settled start of its oldest flight.
func (p *Pump) advanceInto(l *lane) {
	if p.cfg.Queue || l.head == nil {
		return
	}
	for i := range l.head.items {
		if !l.head.items[i].settled {
			if i > 0 {
				p.advance(l, l.head.positionAt(i))
			}
			return
		}
	}
}

func (l *lane) append(f *flight) {
	if f.prev = l.tail; f.prev == nil {
		l.head = f
	} else {
		f.prev.next = f
	}
	l.tail = f
}

func (l *lane) remove(f *flight) {
	if f.prev == nil {
		l.head = f.next
	} else {
		f.prev.next = f.next
	}
	if f.next == nil {
		l.tail = f.prev
	} else {
		f.next.prev = f.prev
	}
	f.prev, f.next = nil, nil
}

// known reports whether the record has been dealt with before: by a commit that a
// recovery found, as a dead letter, or under its delivery id or its dedup id.
func (p *Pump) known(it *item, now time.Time) bool {
	l := it.flight.lane
	if !p.cfg.Queue && l.floor.Covers(it.Record) {
		return true
	}
	if len(p.parked) > 0 {
		place := store.Place{Lane: l.name, Seq: it.Seq, Offset: it.Offset}
		if _, ok := p.parked[place]; ok {
			if !p.cfg.Queue {
				delete(p.parked, place)
			}
			return true
		}
	}
	if it.hasID && p.memory.ids.Has(it.id, now) {
		// A record that was read back changed does not show its dedup id.
		if p.cfg.Audited && p.deduped(it) && !p.repeats(it, now) {
			p.remember(it, now)
		}
		return true
	}
	return p.repeats(it, now)
}

// deduped reports whether the item has a dedup id.
func (p *Pump) deduped(it *item) bool { return p.cfg.Rules.Dedups() && it.ruleErr == nil }

// repeats reports whether a record with the item's dedup id has been delivered.
func (p *Pump) repeats(it *item, now time.Time) bool {
	return p.deduped(it) && p.memory.ids.Has(it.dedup, now)
}
