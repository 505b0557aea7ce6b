package pump

import (
	"hash/maphash"

	"sluice/connectors"
)

var keySeed = maphash.MakeSeed()

// queue is a list of items, first in first out.
type queue struct {
	head, tail *item
	len        int
}

func (q *queue) push(it *item) {
	if q.len++; q.tail == nil {
		q.head = it
	} else {
		q.tail.next = it
	}
	q.tail = it
}

func (q *queue) pop() *item {
	it := q.head
	if q.head, it.next = it.next, nil; q.head == nil {
		q.tail = nil
	}
	q.len--
	return it
}

// keyOrder makes an item wait for the one before it with the same key, and for the
// one before it with the same dedup id. Both are earlier, so no wait is a cycle.
type keyOrder struct {
	// lastOfKey is by a key's hash, and nil if keys have no order to keep. Two keys with one
	// hash are kept in order with each other, which halves their speed and does nothing else.
	lastOfKey  map[uint64]*item
	lastOfTwin map[connectors.ID]*item
}

// enter reports whether the item is free to go.
func (o *keyOrder) enter(it *item, deduped bool) bool {
	if o.lastOfKey != nil && it.Key != nil {
		it.keyHash = maphash.Bytes(keySeed, it.Key) | 1
		if last := o.lastOfKey[it.keyHash]; last != nil {
			last.follower = it
			it.waits++
		}
		o.lastOfKey[it.keyHash] = it
	}
	if deduped {
		if last := o.lastOfTwin[it.dedup]; last != nil {
			last.twin = it
			it.waits++
		}
		o.lastOfTwin[it.dedup] = it
	}
	return it.waits == 0
}

// leave pushes to freed the items that waited for this one alone, except those
// that share its write.
func (o *keyOrder) leave(it *item, deduped bool, freed *queue) {
	if it.follower == nil && it.keyHash != 0 {
		delete(o.lastOfKey, it.keyHash)
	}
	if it.twin == nil && deduped {
		delete(o.lastOfTwin, it.dedup)
	}
	for _, next := range [...]*item{it.follower, it.twin} {
		if next != nil {
			if next.waits--; next.waits == 0 && !next.writing {
				freed.push(next)
			}
		}
	}
}
