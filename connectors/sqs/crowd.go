package sqs

import "sync/atomic"

// crowd counts a connector's sources that have more than one poll. They share its polls and
// its deletes, since each call has a connection's memory.
type crowd struct{ busy atomic.Int32 }

// share is how many polls, and how many deletes, one source may have.
func (c *crowd) share() int32 { return max(maxPollers/max(c.busy.Load(), 1), 2) }

// moved notes that a source's polls went from one number to another.
func (c *crowd) moved(from, to int32) {
	if from <= 1 && to > 1 {
		c.busy.Add(1)
	} else if from > 1 && to <= 1 {
		c.busy.Add(-1)
	}
}
