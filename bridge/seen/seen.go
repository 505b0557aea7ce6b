// Package seen remembers, exactly, the ids that must not be delivered again.
package seen

import (
	"hash/maphash"
	"time"

	"sluice/connectors"
)

// Set holds ids until they expire, to the second and never early, in 26 to 42 bytes
// each. The zero value is empty. It is not safe for concurrent use.
type Set struct {
	// shards split the ids so that one sweep, or one growth, is short.
	shards [256]table
	next   uint8
}

// seed keeps a sender from choosing ids that crowd one place.
var seed = maphash.MakeSeed()

func hash(id connectors.ID) uint64 { return maphash.Comparable(seed, id) }

func expiry(t time.Time) uint32 { return uint32(min(max(t.Unix()+1, 0), 1<<32-1)) }

// Len counts the ids, including expired ones that no sweep has freed.
func (s *Set) Len() (n int) {
	for i := range s.shards {
		n += s.shards[i].used
	}
	return n
}

// Has reports whether id is remembered at the given time.
func (s *Set) Has(id connectors.ID, now time.Time) bool {
	h := hash(id)
	t := &s.shards[uint8(h)]
	if t.used == 0 {
		return false
	}
	i, found := t.find(h, id)
	return found && t.slots[i].live(now)
}

// Put remembers id until the given time, even if that is sooner than before.
func (s *Set) Put(id connectors.ID, until time.Time) { s.slot(id).expires = expiry(until) }

// Load adds a stored group. An id that is in several keeps its latest expiry.
func (s *Set) Load(g connectors.Seen) {
	for _, id := range g.IDs {
		at := s.slot(id)
		at.expires = max(at.expires, expiry(g.Expires))
	}
}

func (s *Set) slot(id connectors.ID) *slot {
	h := hash(id)
	t := &s.shards[uint8(h)]
	if t.full() {
		t.rebuild(t.used+1, func(slot) bool { return true })
	}
	return t.place(h, id)
}

// Sweep frees the expired ids among the next 1/256 of the set, once they are a
// sixteenth of it.
func (s *Set) Sweep(now time.Time) {
	t, live := &s.shards[s.next], 0
	for i, tag := range t.tags {
		if tag != free && t.slots[i].live(now) {
			live++
		}
	}
	if 16*live < 15*t.used {
		t.rebuild(live, func(at slot) bool { return at.live(now) })
	}
	s.next++
}
