package seen

import (
	"time"

	"sluice/connectors"
)

// table is a hash table with linear probing. Nearly every id that is looked up is new,
// which the tags alone can tell, and they stay in a cache that the ids of a Go map would
// not fit.
type table struct {
	// tags has a byte of the hash of each slot's id, or free.
	tags  []uint8
	slots []slot
	used  int
}

const free = 0

type slot struct {
	id      connectors.ID
	expires uint32
}

func (s slot) live(now time.Time) bool { return int64(s.expires) > now.Unix() }

// The lowest byte of a hash picks the table, the next is the tag, and the upper half is the place.
func tagOf(h uint64) uint8 { return max(uint8(h>>8), free+1) }

func (t *table) full() bool { return 5*(t.used+1) > 4*len(t.tags) }

// find returns the slot that has id, or else the free one where it belongs.
func (t *table) find(h uint64, id connectors.ID) (i int, found bool) {
	tag := tagOf(h)
	for i = int((h >> 32) * uint64(len(t.tags)) >> 32); t.tags[i] != free; {
		if t.tags[i] == tag && t.slots[i].id == id {
			return i, true
		}
		if i++; i == len(t.tags) {
			i = 0
		}
	}
	return i, false
}

// place returns the slot of id, which has expired if it is new. The table must not be full.
func (t *table) place(h uint64, id connectors.ID) *slot {
	i, found := t.find(h, id)
	if !found {
		t.tags[i], t.slots[i] = tagOf(h), slot{id: id}
		t.used++
	}
	return &t.slots[i]
}

// rebuild keeps some ids, in a table with room for half as many again as n.
func (t *table) rebuild(n int, keep func(slot) bool) {
	old, size := *t, (15*n+7)/8
	*t = table{tags: make([]uint8, size), slots: make([]slot, size)}
	for i, tag := range old.tags {
		if at := old.slots[i]; tag != free && keep(at) {
			t.place(hash(at.id), at.id).expires = at.expires
		}
	}
}
