package bridge

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice/bridge/pump"
	"sluice/connectors"
)

const (
	// Logs are counted often. Queues charge for each count, and are slow to update it.
	gaugeLog, gaugeQueue = time.Second, 5 * time.Second
	gaugeTime            = 5 * time.Second
	// gaugeQuiet is the pace for a bridge that has had nothing to read, and would notice a record itself.
	gaugeQuiet = 5 * time.Second
	// readGap is the longest between two reads of a healthy lane.
	readGap = 3 * time.Second
)

// lagWatch is what is known of the records that are not read yet. Its maps are replaced,
// and never changed.
type lagWatch struct {
	countable bool
	// backlog is nil while the source cannot be counted.
	backlog map[string]laneBacklog
	heads   map[string]head
	// ranAt is when the bridge was last running, or else when the process began.
	ranAt time.Time
}

type laneBacklog struct {
	connectors.Backlog
	at connectors.Position
	// since is the latest that the oldest of the records can have arrived.
	since time.Time
	// All that the lane held at clearAt is done with. It ended at goal at goalAt.
	clearAt, goalAt time.Time
	goal            int64
}

// gauge follows the source's backlog until ctx ends, whatever the bridge is doing.
func (r *runner) gauge(ctx context.Context) {
	from, err := r.directory.Connector(r.From)
	for ; err != nil; from, err = r.directory.Connector(r.From) {
		if connectors.Sleep(ctx, gaugeQueue) != nil {
			return
		}
	}
	g, ok := from.(connectors.Gauge)
	r.mu.Lock()
	r.lag.countable = ok
	r.mu.Unlock()
	var peeking sync.WaitGroup
	defer peeking.Wait()
	every := gaugeQueue
	if !r.queue {
		every = gaugeLog
		peeking.Go(func() { r.watchHeads(ctx, from) })
	}
	for counted := (time.Time{}); ok; ok = connectors.Sleep(ctx, every) == nil {
		held := r.heldParts()
		if at, quiet := r.progress(); r.gauges() && (!quiet || time.Since(counted) >= gaugeQuiet) {
			counted = time.Now()
			r.count(ctx, g, at, held)
		}
	}
}

// gauges reports whether this node holds a slot, since each counts only for its own.
func (r *runner) gauges() (holds bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if holds = slices.ContainsFunc(r.slots, func(l *slot) bool { return l.held }); !holds {
		r.lag.backlog, r.lag.heads = nil, nil
	}
	return holds
}

func (r *runner) heldParts() (held []connectors.Slot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.slots {
		if l.held {
			held = append(held, l.part())
		}
	}
	return held
}

// pumps reports whether this node has a pump for the lane.
func (r *runner) pumps(lane string) bool {
	return slices.ContainsFunc(r.slots, func(l *slot) bool { return l.pump != nil && l.part().Has(lane) })
}

// progress returns the positions, and whether the bridge is waiting at the end that was last counted.
func (r *runner) progress() (at connectors.Positions, quiet bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	lanes := r.ownLanes()
	return r.positions(), r.status.State == Running && r.lag.backlog != nil && !slices.ContainsFunc(lanes, func(l pump.Lane) bool {
		b := r.lag.backlog[l.Name]
		return !l.Oldest.IsZero() || b.Records > 0 || b.at.Offset != l.Done.Offset
	})
}

// count keeps only the lanes that were held. The positions of the others are old, and would
// show as lag once this node takes them over.
func (r *runner) count(ctx context.Context, g connectors.Gauge, at connectors.Positions, held []connectors.Slot) {
	ctx, cancel := context.WithTimeout(ctx, gaugeTime)
	defer cancel()
	asked := time.Now()
	lanes, err := g.Backlog(ctx, sourceSpec(r.Bridge), at)
	lanes = slices.DeleteFunc(lanes, func(b connectors.Backlog) bool {
		return !r.queue && !slices.ContainsFunc(held, func(part connectors.Slot) bool { return part.Has(b.Lane) })
	})

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || r.status.State == Replaced || !r.queue && len(at) == 0 {
		r.lag.backlog = nil // the session says why, or has yet to find the start
	} else {
		r.lag.observe(lanes, at, asked)
	}
}

// ownLanes are those of the slots that this node holds.
func (r *runner) ownLanes() (lanes []pump.Lane) {
	for _, l := range r.slots {
		if l.held && l.number < r.saved.Spread {
			lanes = append(lanes, l.snapshot().Lanes...)
		}
	}
	return lanes
}

// positions are those of all lanes: as they are now on this node, and else as last read.
func (r *runner) positions() connectors.Positions {
	at := positions(r.ownLanes())
	for lane, saved := range r.saved.Positions {
		if _, own := at[lane]; !own {
			at[lane] = saved
		}
	}
	return at
}

func positions(lanes []pump.Lane) connectors.Positions {
	at := make(connectors.Positions, len(lanes))
	for _, l := range lanes {
		at[l.Name] = l.Done
	}
	return at
}

func (w *lagWatch) observe(lanes []connectors.Backlog, at connectors.Positions, now time.Time) {
	next := make(map[string]laneBacklog, len(lanes))
	for _, l := range lanes {
		last := w.backlog[l.Lane]
		b := laneBacklog{Backlog: l, at: at[l.Lane], since: now, goal: at[l.Lane].Offset + l.Records, goalAt: now}
		switch {
		case last.Records == 0:
		case b.at.Compare(last.at) == 0:
			b.since = last.since
		case b.at.Time.After(last.at.Time):
			// The lane was behind and moved, so the next record is about as old as
			// the last.
			b.since = b.at.Time
		}
		switch {
		case l.Records == 0:
			b.clearAt = now
		case b.at.Offset < last.at.Offset: // rewound
		case b.at.Offset >= last.goal:
			b.clearAt = last.goalAt
		default:
			b.clearAt, b.goal, b.goalAt = last.clearAt, last.goal, last.goalAt
		}
		next[l.Lane] = b
	}
	w.backlog = next
}

// lanes returns the status of each of a slot's lanes, in order, and their lag in all.
func (r *runner) lanes(lanes []pump.Lane, part connectors.Slot, state State, now time.Time) ([]LaneStatus, Lag) {
	if state == Running || r.lag.ranAt.IsZero() {
		r.lag.ranAt = now
	}
	known := positions(lanes)
	add := func(name string) {
		if _, ok := known[name]; !ok && part.Has(name) {
			lanes, known[name] = append(lanes, pump.Lane{Name: name}), connectors.Position{}
		}
	}
	for name := range r.lag.backlog {
		add(name)
	}
	for name := range r.lag.heads {
		add(name)
	}
	slices.SortFunc(lanes, byName)

	statuses := make([]LaneStatus, len(lanes))
	total := Lag{Counted: r.lag.backlog != nil && len(lanes) == 0}
	for i, l := range lanes {
		statuses[i] = r.laneStatus(l, state, now)
		total = total.Plus(statuses[i].Lag)
	}
	return statuses, total
}

// position is LaneStatus.Position.
func (r *runner) position(at connectors.Position) string {
	if !r.queue && r.lag.countable {
		return strconv.FormatInt(at.Offset, 10)
	}
	return at.Seq
}

func (r *runner) laneStatus(l pump.Lane, state State, now time.Time) LaneStatus {
	backlog, counted := r.lag.backlog[l.Name]
	s := LaneStatus{
		Name: l.Name, Position: r.position(l.Done), Closed: l.Done.Closed, Uncommitted: backlog.Uncommitted, InFlight: backlog.InFlight,
		Lag: Lag{Records: backlog.Records, Counted: counted}, Settled: l.Settled,
	}
	if l.Trouble != nil {
		s.Trouble = l.Trouble.Error()
	}
	switch {
	case state == Replaced: // the position's time says nothing of the new source
	case r.queue:
		s.Lag.Age, s.Lag.Aged = r.queueAge(l, state, now)
	default:
		s.Lag.Age, s.Lag.Aged = r.logAge(l, now)
	}
	// A producer may stamp records with times long past, which is no lag of a bridge that
	// was at the end a moment ago.
	if !r.queue && state == Running && !backlog.clearAt.IsZero() {
		s.Lag.Age = min(s.Lag.Age, now.Sub(backlog.clearAt))
	}
	s.Lag.Age = max(s.Lag.Age, 0)
	return s
}

func (r *runner) logAge(l pump.Lane, now time.Time) (time.Duration, bool) {
	backlog, counted := r.lag.backlog[l.Name]
	head, peeked := r.lag.head(l)
	switch {
	case !l.Oldest.IsZero():
		return now.Sub(l.Oldest), true
	case l.Done.Closed, counted && (backlog.Records == 0 || l.Done.Offset >= backlog.at.Offset+backlog.Records):
		return 0, true
	case peeked:
		return head.age(now), true
	case counted:
		return now.Sub(backlog.since), true
	case r.lag.countable:
		return 0, false
	case !l.ReadAt.IsZero():
		// A lane that is not being read goes on ageing.
		return l.Behind + max(now.Sub(l.ReadAt)-readGap, 0), true
	case !l.Done.Time.IsZero() && (r.pumps(l.Name) || now.Sub(r.lag.ranAt) > readGap+peekTime):
		// This is only the most that it can be, so a peek is waited for.
		return now.Sub(l.Done.Time), true
	}
	return 0, false
}

func (r *runner) queueAge(l pump.Lane, state State, now time.Time) (time.Duration, bool) {
	backlog, counted := r.lag.backlog[l.Name]
	switch {
	case !l.Oldest.IsZero():
		return now.Sub(l.Oldest), true
	case !counted:
		return 0, false
	case backlog.Records == 0:
		return 0, true
	case state == Running:
		// A queue that gives a reader nothing holds nothing for it, whatever its count says.
		return 0, now.Sub(l.ReadAt) > readGap
	}
	age := min(now.Sub(backlog.since), now.Sub(r.lag.ranAt))
	// An older measurement may be of a message that has gone since.
	if r.source.Measured.After(r.lag.ranAt) {
		age = max(age, now.Sub(r.source.Oldest))
	}
	return age, true
}
