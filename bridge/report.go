package bridge

import (
	"fmt"
	"slices"
	"time"

	"sluice/bridge/cluster"
	"sluice/bridge/pump"
	"sluice/connectors"
)

// shareEvery is how often the nodes tell each other of their slots.
const shareEvery = 500 * time.Millisecond

// report is what a slot's holder says of it. An idle slot's stays the same, and so is not
// written again.
type report struct {
	Slot  int
	State State
	// Reason may quote a record, and Plain does not.
	Reason, Plain string `json:",omitempty"`
	// Generation and Spread say which lanes and positions it speaks of.
	Generation int64
	Spread     int
	Totals     Totals
	Rate       float64
	Lag        Lag
	Lanes      []LaneStatus
	// Bytes, Retried and RetryErr are those of pump.Work.
	Bytes, Retried   int64
	RetryErr, Faults string        `json:",omitempty"`
	HotKey           []byte        `json:",omitempty"`
	Writing          bool          `json:",omitempty"`
	Linger           time.Duration `json:",omitempty"`
	// Masked and UnmetMasks speak of all the slots of its node.
	Masked     int64    `json:",omitempty"`
	UnmetMasks []string `json:",omitempty"`
}

func (r *report) openLanes() (names []string) {
	for _, lane := range r.Lanes {
		if !lane.Closed {
			names = append(names, lane.Name)
		}
	}
	return names
}

// reports are one node's, by bridge.
type reports map[string][]report

// heard is the latest report of a slot.
type heard struct {
	report
	node string
	// movedAt is when its totals last changed.
	movedAt time.Time
}

func reportsOf(runners []*runner) reports {
	all := reports{}
	for _, r := range runners {
		r.locked(func() {
			if len(r.mine) > 0 {
				all[r.Name] = r.mine
			}
		})
	}
	return all
}

func (e *Engine) hear(byNode map[string]reports) {
	e.reported.Store(&byNode)
	for _, r := range e.runners() {
		for node, theirs := range byNode {
			r.hear(node, theirs[r.Name])
		}
	}
}

// hear takes in what another node says of the slots that it holds.
func (r *runner) hear(node string, said []report) {
	if len(said) == 0 || !r.shared {
		return
	}
	view := r.engine.opts.Cluster.View()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, each := range said {
		if holder, _ := view.Holder(leaseName(r.Name, each.Slot)); holder == node && node != view.Self {
			r.note(node, each, false, time.Now())
		}
	}
}

// note keeps a report. A first one from another node has nothing new in its counts.
func (r *runner) note(node string, next report, local bool, now time.Time) {
	last, known := r.heard[next.Slot]
	switch {
	case !known && !local:
		last.report = next
	case last.node != node || next.Bytes < last.Bytes || next.Retried < last.Retried:
		last.Bytes, last.Retried = 0, 0 // it is another pump
	}
	if r.bytes += next.Bytes - last.Bytes; next.Retried > last.Retried {
		r.judge.retriedAt, r.judge.retryErr = now, next.RetryErr
	}
	if next.Totals != last.Totals || !known {
		last.movedAt = now
	}
	r.heard[next.Slot] = heard{next, node, last.movedAt}
}

// snapshot is the pump's state or, without one, as much of it as is saved.
func (l *slot) snapshot() pump.Snapshot {
	if l.pump != nil {
		return l.pump.Snapshot()
	}
	saved := &l.runner.saved
	snap := pump.Snapshot{Totals: saved.Slots[l.number].Totals}
	for name, at := range l.part().Own(saved.Positions) {
		snap.Lanes = append(snap.Lanes, pump.Lane{Name: name, Done: at})
	}
	return snap
}

func (l *slot) part() connectors.Slot {
	if l.pump != nil {
		return connectors.Slot{Number: l.number, Of: l.basis.spread}
	}
	return connectors.Slot{Number: l.number, Of: l.runner.saved.Spread}
}

func (l *slot) report(now time.Time) report {
	r, snap := l.runner, l.snapshot()
	rep := report{
		Slot: l.number, Generation: r.saved.Generation, Spread: l.part().Of, Totals: snap.Totals, Rate: l.rate,
		Bytes: snap.Work.Bytes, Retried: snap.Work.Retried, HotKey: snap.HotKey, Writing: snap.Writing, Linger: snap.Linger,
	}
	rep.Masked, rep.UnmetMasks = r.rules.Unmet()
	if snap.Work.RetryErr != nil {
		rep.RetryErr = snap.Work.RetryErr.Error()
	}
	if l.number == 0 {
		rep.Faults = r.faults.problem()
	}
	slices.SortFunc(snap.Lanes, byName)
	rep.State, rep.Plain = l.state(snap)
	if rep.Reason = rep.Plain; rep.State == Stopped || rep.State == Tripped {
		rep.Reason = r.haltReason(snap.Halt, snap.Halt.Err.Error())
	}
	rep.Lanes, rep.Lag = r.lanes(snap.Lanes, l.part(), rep.State, now)
	return rep
}

// gather returns a report for each slot that the bridge has now, and says who holds it.
func (r *runner) gather(view cluster.View, now time.Time) (all []report, slots []SlotStatus) {
	r.mine = nil
	for _, l := range r.slots {
		if l.held && l.number < max(r.saved.Spread, 1) {
			r.mine = append(r.mine, l.report(now))
			r.note(view.Self, r.mine[len(r.mine)-1], true, now)
		}
	}
	for _, l := range r.slots[:min(max(r.saved.Spread, 1), len(r.slots))] {
		slot, last := SlotStatus{Lease: leaseName(r.Name, l.number), Node: view.Self, Held: true}, r.heard[l.number]
		if !l.held {
			slot.Node, slot.Held = view.Holder(slot.Lease)
			last.report = l.hearsay(slot, view, now)
		}
		slot.State, slot.Rate, slot.Lanes = last.State, last.Rate, last.openLanes()
		all, slots = append(all, last.report), append(slots, slot)
	}
	return all, slots
}

// hearsay is the best that is known of a slot that this node does not run.
func (l *slot) hearsay(slot SlotStatus, view cluster.View, now time.Time) report {
	r := l.runner
	last, known := r.heard[l.number]
	rep, cutOff := last.report, len(view.Nodes) == 0 && now.Sub(r.engine.began) > cluster.Trust
	if known = known && rep.Generation == r.saved.Generation && rep.Spread == r.saved.Spread; !known {
		rep = report{Totals: r.totalsOf(l.number)}
		for name, at := range l.part().Own(r.saved.Positions) {
			rep.Lanes = append(rep.Lanes, LaneStatus{Name: name, Position: r.position(at), Closed: at.Closed})
		}
	}
	if now.Sub(last.movedAt) > (rateSeconds+1)*time.Second {
		rep.Rate = 0 // its node has died, or froze
	}
	switch {
	case r.saved.Paused():
		rep.State, rep.Plain = Paused, ""
	case cutOff:
		rep.State, rep.Plain = Retrying, "The database is out of reach, so the bridge waits. It goes on from its checkpoint, and loses nothing."
		rep.Lag, rep.Lanes = Lag{}, slices.Clone(rep.Lanes)
		for i := range rep.Lanes {
			rep.Lanes[i].Lag = Lag{}
		}
	case !slot.Held:
		rep.State, rep.Plain = Starting, fmt.Sprintf("No node holds slot %d yet.", l.number)
	case !known || last.node != slot.Node || rep.State == Paused:
		rep.State, rep.Plain = Starting, stepConnect
	default:
		return rep
	}
	rep.Reason, rep.Rate, rep.HotKey, rep.Writing = rep.Plain, 0, nil, false
	return rep
}

// totalsOf is the later of what was heard of a slot and what is saved.
func (r *runner) totalsOf(slot int) Totals {
	heard, saved := r.heard[slot].Totals, r.saved.Slots[slot].Totals
	if heard.Sum() > saved.Sum() && (slot < r.saved.Spread || r.saved.Former > 0) {
		return heard
	}
	return saved
}

// gravity lists the states, the one that a person should see first at the front.
var gravity = []State{Paused, Replaced, Stopped, Tripped, Blocked, Retrying, Starting, Running}

// merge fills in a status from the reports of all slots.
func (r *runner) merge(s *Status, all []report) (writing bool) {
	worst := slices.MinFunc(all, func(a, b report) int { return slices.Index(gravity, a.State) - slices.Index(gravity, b.State) })
	s.State, s.Reason, s.plainReason, s.FaultsTrouble = worst.State, worst.Reason, worst.Plain, all[0].Faults
	counted := true
	for _, each := range all {
		s.Totals, s.Rate, s.Lag = s.Totals.Plus(each.Totals), s.Rate+each.Rate, s.Lag.Plus(each.Lag)
		s.Lanes, s.Linger = append(s.Lanes, each.Lanes...), max(s.Linger, each.Linger)
		if counted, writing = counted && each.Lag.Counted, writing || each.Writing; each.HotKey != nil {
			s.HotKey = each.HotKey
		}
	}
	s.Lag.Counted = counted
	s.Masked, s.UnmetMasks = unmetMasks(all)
	for slot := range r.saved.Slots {
		if slot >= len(all) {
			s.Totals = s.Totals.Plus(r.totalsOf(slot))
		}
	}
	slices.SortFunc(s.Lanes, func(a, b LaneStatus) int { return connectors.CompareLanes(a.Name, b.Name) })
	return writing
}

// unmetMasks returns the paths that no node has met, among those that have masked a record.
func unmetMasks(all []report) (masked int64, paths []string) {
	for _, each := range all {
		if masked == 0 {
			paths = slices.Clone(each.UnmetMasks)
		} else if each.Masked > 0 {
			paths = slices.DeleteFunc(paths, func(path string) bool { return !slices.Contains(each.UnmetMasks, path) })
		}
		masked = max(masked, each.Masked)
	}
	return masked, paths
}

func byName(a, b pump.Lane) int { return connectors.CompareLanes(a.Name, b.Name) }
