package pump

import (
	"bytes"
	"cmp"
	"errors"
	"sync"
	"time"

	"sluice/connectors"
)

const (
	// linger is how long a part-filled write waits while others are in flight.
	linger = 3 * time.Millisecond
	// maxAttempts caps the back-off of single entries at about half a second, since
	// a shard's quota comes back within one.
	maxAttempts = 6
	// readAhead is how many times the entries that can be in flight are worth holding.
	readAhead = 6
	// allCalls is what the busy bridges share, since each call has a connection's memory.
	allCalls = 384
	// firstCalls keeps bridges that start together from each opening all that one may have.
	firstCalls = 8
)

// scheduler feeds a sink that can fail part of a write: many writes in flight, and
// at most one record of a key, or one run of them, among them.
type scheduler struct {
	p     *Pump
	order keyOrder
	// again holds retries and freed followers. They go before fresh items, so that
	// the oldest batches finish first.
	again, fresh, halted queue
	// early holds the ends of flights that wait for their turn under a rate.
	early [][]item
	// resting counts the entries that are backing off.
	resting int
	// calls is the writes allowed in flight: it halves on failure and grows by one.
	calls     int
	failures  int
	lingering bool
	writes    sync.Pool
}

// write is one call to the sink, and the items that a rule rejected beside it.
type write struct {
	entries      []connectors.Entry
	items, ruled []*item
	bytes        int
}

func newScheduler(p *Pump) *scheduler {
	s := &scheduler{p: p, calls: min(p.limits.Calls, firstCalls), order: keyOrder{lastOfTwin: map[connectors.ID]*item{}}}
	if p.cfg.Ordered || p.limits.RunBytes > 0 {
		s.order.lastOfKey = map[uint64]*item{}
	}
	s.writes.New = func() any { return new(write) }
	return s
}

func (s *scheduler) mostCalls() int {
	return min(max(allCalls/s.p.cfg.Share.Rivals(), 2), s.p.limits.Calls)
}

func (s *scheduler) add(f *flight) {
	if n := len(f.items); n > 0 {
		s.calls = min(s.calls, s.mostCalls())
		s.p.cfg.Share.Cap(readAhead * s.mostCalls() * s.p.limits.Entries * (f.batch.Bytes / n))
	}
	s.catchUp()
	if rest := s.enter(f.items); len(rest) > 0 {
		s.early = append(s.early, rest)
	}
}

// enter queues items, and returns those whose turn has not come.
func (s *scheduler) enter(items []item) []item {
	for i := range items {
		switch it := &items[i]; {
		case it.settled:
		case s.p.early(it):
			return items[i:]
		case s.p.known(it, it.flight.taken):
			s.p.settle(it, s.p.knownAs(it), it.flight.taken)
		case s.order.enter(it, s.p.deduped(it)):
			s.fresh.push(it)
		}
	}
	return nil
}

// catchUp enters the items that were released since it was last called.
func (s *scheduler) catchUp() {
	for len(s.early) > 0 {
		if s.early[0] = s.enter(s.early[0]); s.early[0] != nil {
			return
		}
		s.early = s.early[1:]
	}
}

func (s *scheduler) settle(it *item, how outcome, now time.Time) {
	s.order.leave(it, s.p.deduped(it), &s.again)
	s.p.settle(it, how, now)
}

func (s *scheduler) resume() {
	for s.halted.len > 0 {
		s.again.push(s.halted.pop())
	}
}

func (s *scheduler) wake() {
	s.catchUp()
	s.start(false)
}

// start begins writes while there is enough to fill them, or any at all if eager.
func (s *scheduler) start(eager bool) {
	p := s.p
	for p.writing < s.calls && s.next() != nil && p.writable() {
		if !eager && p.writing > 0 && !s.full() {
			s.linger()
			return
		}
		w := s.writes.Get().(*write)
		if !s.fill(w) {
			s.writes.Put(w)
			return
		}
		p.startWriter(func() { s.run(w) })
	}
}

func (s *scheduler) full() bool { return s.again.len+s.fresh.len >= s.p.limits.Entries }

func (s *scheduler) linger() {
	if !s.lingering {
		s.lingering = true
		time.AfterFunc(linger, func() {
			s.p.mu.Lock()
			defer s.p.unlock()
			s.lingering = false
			s.start(true)
		})
	}
}

// next is the queue to take from, if any. Fresh items wait while a throttled
// destination has as many resting as could be in flight.
func (s *scheduler) next() *queue {
	switch {
	case s.again.len > 0:
		return &s.again
	case s.fresh.len > 0 && s.resting < s.calls*s.p.limits.Entries:
		return &s.fresh
	}
	return nil
}

func (s *scheduler) fits(w *write, size int) bool {
	return len(w.items) == 0 || len(w.items) < s.p.limits.Entries && w.bytes+size <= s.p.limits.Bytes
}

func (w *write) add(it *item, size int) {
	it.writing = true
	w.entries, w.items, w.bytes = append(w.entries, it.entry()), append(w.items, it), w.bytes+size
}

// fill reports whether it found anything to do.
func (s *scheduler) fill(w *write) bool {
	p, now := s.p, time.Now()
	for q := s.next(); q != nil && len(w.ruled) < p.limits.Entries; q = s.next() {
		size := int(q.head.size)
		if !s.fits(w, size) {
			break
		}
		switch it := q.pop(); {
		case p.held(it):
			s.halted.push(it)
		case it.ruleErr != nil:
			w.ruled = append(w.ruled, it)
		case p.repeats(it, now):
			s.settle(it, duplicate, now)
		default:
			w.add(it, size)
			if p.limits.RunBytes > 0 {
				s.extendRun(w, it, size, now)
			}
		}
	}
	p.cutoff.pass(w.items)
	return len(w.items)+len(w.ruled) > 0
}

// extendRun adds the followers of an item that wait for nothing else.
func (s *scheduler) extendRun(w *write, first *item, run int, now time.Time) {
	for it := first.follower; it != nil; it = it.follower {
		size := int(it.size)
		if run += size; run > s.p.limits.RunBytes || !s.fits(w, size) || it.waits > 1 ||
			!bytes.Equal(it.Key, first.Key) || it.ruleErr != nil || s.p.held(it) || s.p.repeats(it, now) {
			return
		}
		w.add(it, size)
	}
}

// run is one writer, which goes on for as long as there is something to write.
func (s *scheduler) run(w *write) {
	p := s.p
	defer s.writes.Put(w)
	for {
		var err error
		if len(w.entries) > 0 {
			p.unlocked(func() { err = p.cfg.Sink.Write(p.ctx, w.entries) })
		}
		rejected, failed := s.answer(w, err)
		clear(w.entries)
		*w = write{entries: w.entries[:0], items: w.items[:0], ruled: w.ruled[:0]}
		if len(rejected.items) > 0 {
			s.start(false)
			for _, it := range p.park(rejected) {
				s.settle(it, parked, time.Time{})
			}
		}
		if failed {
			p.backOff(s.failures)
		}
		if p.writing > 1 && !s.full() {
			// Otherwise each writer would go on with its own few keys for ever.
			s.linger()
			return
		}
		if p.writing > s.calls || !p.writable() || !s.fill(w) {
			return
		}
		s.start(false)
	}
}

// answer acts on the sink's answers. It reports whether the write failed whole.
func (s *scheduler) answer(w *write, writeErr error) (rejected rejects, failed bool) {
	p, now := s.p, time.Now()
	reject := func(it *item, err error) {
		if p.mayPark(it, err) {
			rejected.add(it, err, now)
		} else {
			s.halted.push(it)
		}
	}
	for _, it := range w.ruled {
		reject(it, it.ruleErr)
	}
	var (
		retry    queue
		answered int
		failure  error
	)
	for i, it := range w.items {
		it.writing = false
		switch err := cmp.Or(w.entries[i].Err, writeErr); {
		case it.waits > 0: // the rest of a run whose start did not go
		case err == nil:
			answered++
			s.settle(it, delivered, now)
		case errors.Is(err, connectors.ErrDeferred):
			s.again.push(it)
		case connectors.ClassOf(err) == connectors.ClassReject:
			answered++
			reject(it, err)
		case p.cfg.AtMostOnce && connectors.ClassOf(err) == connectors.ClassUnknown:
			failure = err
			s.settle(it, missed, now)
		default:
			failure = err
			retry.push(it)
		}
	}
	failed = failure != nil && answered == 0
	s.adapt(answered, retry.len, failed)
	if retry.len > 0 {
		p.work.Retried, p.work.RetryErr = p.work.Retried+int64(retry.len), failure
	}
	if failed && p.flying > 0 {
		p.heard(failure, now)
	} else if answered > 0 {
		p.heard(nil, now)
	}
	s.rest(retry)
	return rejected, failed
}

// adapt narrows the writes in flight down to a single probe while they fail, and
// only the probes' failures lengthen the back-off.
func (s *scheduler) adapt(answered, retried int, failed bool) {
	if answered > 0 {
		s.failures = 0
	} else if failed && s.calls == 1 && s.p.writing == 1 {
		s.failures++
	}
	if failed || retried > answered {
		s.calls = max(s.calls/2, 1)
	} else {
		s.calls = min(s.calls+1, s.mostCalls())
	}
}

// rest queues the items again after a back-off.
func (s *scheduler) rest(items queue) {
	if items.len == 0 {
		return
	}
	attempts := uint8(maxAttempts)
	for it := items.head; it != nil; it = it.next {
		it.attempts = min(it.attempts+1, maxAttempts)
		attempts = min(attempts, it.attempts)
	}
	s.resting += items.len
	time.AfterFunc(connectors.Backoff(int(attempts)), func() {
		s.p.mu.Lock()
		defer s.p.unlock()
		for s.resting -= items.len; items.len > 0; {
			s.again.push(items.pop())
		}
		s.start(false)
	})
}
