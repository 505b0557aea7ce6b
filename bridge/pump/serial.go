package pump

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"sluice/connectors"
)

// spacing is the least time between two writes' starts, so that a trickle of
// records does not become a storm of transactions.
const spacing = 10 * time.Millisecond

// ErrRewound means that the destination holds a newer generation than the pump's.
var ErrRewound = errors.New("another process has rewound this bridge")

// serial feeds a sink that keeps order by itself: one write at a time, of all that
// was read during the last one, and with a Transactor their positions too.
type serial struct {
	p       *Pump
	flights []*flight
	// carried are positions that moved without a write, for the next to commit.
	carried  connectors.Positions
	wroteAt  time.Time
	failures int
	linger   lingering

	// The write in hand.
	entries []connectors.Entry
	items   []*item
	whole   []*flight
	change  connectors.Checkpoint
	// twins holds the first item of each dedup id, and behind the keys that wait for a copy.
	twins  map[connectors.ID]*item
	behind map[string]bool
}

func newSerial(p *Pump) *serial {
	return &serial{p: p, linger: newLingering(p), carried: connectors.Positions{}, twins: map[connectors.ID]*item{}, behind: map[string]bool{}}
}

func (s *serial) add(f *flight) {
	if !samePlace(f.end, f.lane.done) || len(f.items) > 0 {
		s.flights = append(s.flights, f)
		s.linger.count(f)
	}
}

func (s *serial) resume() {}

func (s *serial) wake() {
	if p := s.p; p.writing == 0 && (len(s.flights) > 0 || s.choresDue()) && p.writable() && !s.lingers() {
		p.startWriter(s.run)
	}
}

// choresDue reports whether changes to the seen ids have waited long enough for a
// write to join.
func (s *serial) choresDue() bool {
	return s.p.cfg.Transactor != nil && len(s.p.memory.changes) > 0 && time.Since(s.wroteAt) > max(copyEvery, s.p.limits.Linger)
}

func (s *serial) run() {
	p := s.p
	for {
		if wait := spacing - time.Since(s.wroteAt); wait > 0 && len(s.flights) > 0 {
			p.unlocked(func() { time.Sleep(wait) })
		}
		if !p.writable() || s.lingers() {
			return
		}
		ruled := s.gather()
		if len(s.items) == 0 && !s.choresDue() {
			if s.shift() {
				continue
			}
			return
		}
		var failure error
		if ruled {
			failure = s.answer(connectors.ErrDeferred)
		} else {
			failure = s.write()
		}
		s.shift()
		if failure != nil {
			s.recover(failure)
		}
	}
}

// shift drops the settled flights from the front, and reports whether there were any.
func (s *serial) shift() bool {
	n := 0
	for ; n < len(s.flights) && s.flights[n].open == 0; n++ {
		// Carrying a position under the floor would take back part of a commit.
		if f := s.flights[n]; !f.committed && s.moves(f, f.end) {
			s.carried[f.lane.name] = f.end
		}
	}
	s.flights = slices.Delete(s.flights, 0, n)
	return n > 0
}

// gather makes the next write out of half the window at most, so that the source
// can fill the other half meanwhile. It reports whether a rule rejected an entry.
func (s *serial) gather() (ruled bool) {
	p, now := s.p, time.Now()
	clear(s.entries)
	clear(s.items)
	clear(s.whole)
	clear(s.twins)
	clear(s.behind)
	s.entries, s.items, s.whole = s.entries[:0], s.items[:0], s.whole[:0]
	s.change = connectors.Checkpoint{Generation: p.cfg.Generation, Positions: maps.Clone(s.carried)}
	room := p.cfg.Share.Window() / 2
	for _, f := range s.flights {
		if room <= 0 {
			break
		}
		if f.open > 0 {
			room -= f.batch.Bytes
		}
		items := f.items
		for i := range items {
			switch it := &items[i]; {
			case it.settled:
			case p.held(it), p.early(it):
				s.reach(f, f.positionAt(i))
				return ruled
			case p.known(it, now):
				s.skip(it, now)
			case !s.hasTwin(it) && !s.behind[string(it.Key)]:
				ruled = ruled || it.ruleErr != nil
				s.entries, s.items = append(s.entries, it.entry()), append(s.items, it)
			}
		}
		s.whole = append(s.whole, f)
		s.reach(f, f.end)
	}
	return ruled
}

// moves reports whether a position lies past what a recovery found of the flight's lane.
func (s *serial) moves(f *flight, at connectors.Position) bool {
	return !s.p.cfg.Queue && at.Compare(f.lane.floor) > 0
}

func (s *serial) reach(f *flight, at connectors.Position) {
	if s.moves(f, at) {
		s.change.Positions[f.lane.name] = at
	}
}

// skip settles a known item. If its own write was in doubt, that write landed.
func (s *serial) skip(it *item, now time.Time) {
	if it.unsure {
		s.p.settle(it, delivered, now)
	} else {
		s.p.settle(it, duplicate, now)
	}
}

// hasTwin reports whether the write has an item with this one's dedup id. Such a
// copy is left for the next gather, by when its twin is delivered or rejected.
func (s *serial) hasTwin(it *item) bool {
	if !s.p.deduped(it) {
		return false
	}
	twin, found := s.twins[it.dedup]
	if !found {
		s.twins[it.dedup] = it
	} else if cfg := &s.p.cfg; cfg.Transactor == nil && cfg.Ordered && len(it.Key) > 0 && !bytes.Equal(it.Key, twin.Key) {
		// The twin's rejection would not keep this key's later records from going first.
		s.behind[string(it.Key)] = true
	}
	return found
}

// write sends what was gathered, and returns why it must be tried again.
func (s *serial) write() (err error) {
	p := s.p
	s.wroteAt = time.Now()
	if p.cfg.Transactor == nil {
		p.unlocked(func() { err = p.cfg.Sink.Write(p.ctx, s.entries) })
		return s.answer(err)
	}
	messages, dedup, batches := s.groups()
	changes := p.memory.changes
	s.change.Seen, s.change.Delivered = slices.Concat(changes, messages, dedup), p.totals.Delivered+int64(len(s.items))
	committed := false
	p.unlocked(func() {
		err = p.cfg.Transactor.Commit(p.ctx, s.entries, s.change)
		committed = err == nil && !slices.ContainsFunc(s.entries, func(e connectors.Entry) bool { return e.Err != nil })
	})
	if committed {
		for _, f := range s.whole {
			f.committed = true
		}
		clear(s.carried)
		p.memory.changes = slices.Clone(p.memory.changes[len(changes):])
		p.memory.track(changes)
		p.memory.track(dedup)
		if len(messages) > 0 {
			p.memory.await(messages, batches)
		}
	}
	return s.answer(err)
}

// groups are the ids that the write must commit, and the batches of the messages.
func (s *serial) groups() (messages, dedup []connectors.Seen, batches []*connectors.Batch) {
	p := s.p
	if p.cfg.Queue {
		ids := make([]connectors.ID, len(s.items))
		for i, it := range s.items {
			if ids[i] = it.id; i == 0 || it.flight != s.items[i-1].flight {
				batches = append(batches, it.flight.whole)
			}
		}
		messages = p.memory.group(ids, s.wroteAt.Add(unconfirmedFor))
	}
	if p.cfg.Rules.Dedups() {
		ids := make([]connectors.ID, len(s.items))
		for i, it := range s.items {
			ids[i] = it.dedup
		}
		dedup = p.memory.group(ids, s.wroteAt.Add(p.cfg.DedupFor))
	}
	return messages, dedup, batches
}

// answer acts on the sink's answers, and returns a failure if there was one.
func (s *serial) answer(writeErr error) (failure error) {
	p, now := s.p, time.Now()
	if !errors.Is(writeErr, connectors.ErrDeferred) {
		failure = writeErr
	}
	var rejected rejects
	for i, it := range s.items {
		switch err := cmp.Or(s.entries[i].Err, writeErr); {
		case err == nil:
			p.settle(it, delivered, now)
		case errors.Is(err, connectors.ErrDeferred):
		case connectors.ClassOf(err) == connectors.ClassReject:
			if p.mayPark(it, err) {
				rejected.add(it, err, now)
			}
		case p.cfg.AtMostOnce && connectors.ClassOf(err) == connectors.ClassUnknown:
			failure = err
			p.settle(it, missed, now)
		default:
			failure, it.unsure = err, p.cfg.Transactor != nil
		}
	}
	if failure == nil {
		s.failures = 0
		p.heard(nil, now)
	}
	for _, it := range p.park(rejected) {
		p.settle(it, parked, now)
	}
	return failure
}

// recover backs off and, with a Transactor, learns what the failed commit left:
// it confirms the lease, fences, and reads the checkpoint again. Held records stay
// in memory, so that no message is received twice, and those that the checkpoint
// covers are then skipped.
func (s *serial) recover(err error) {
	p := s.p
	var found connectors.Checkpoint
	for err != nil && p.ctx.Err() == nil {
		p.heard(err, time.Now())
		s.failures++
		p.backOff(s.failures)
		if p.cfg.Transactor == nil {
			break
		}
		p.unlocked(func() {
			if p.awaitSave() {
				found, err = p.cfg.Transactor.Recover(p.ctx)
			}
		})
	}
	if found.Generation > p.cfg.Generation {
		p.abort(ErrRewound)
	} else if found.Generation == p.cfg.Generation {
		p.memory.Adopt(found.Seen)
		for name, at := range found.Positions {
			if l := p.lane(name); at.Compare(l.floor) > 0 {
				l.floor = at
				delete(s.carried, name)
			}
		}
	}
	if p.flying == 0 && p.ctx.Err() == nil {
		p.sinkErr = nil
	}
}
