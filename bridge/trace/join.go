package trace

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/replay"
	"sluice/connectors"
	"sluice/store"
)

// skew is how far two systems' clocks may differ before an arrival is too early for its cause.
const skew = 5 * time.Second

// A likeness says how surely one of several records of equal value is a cause's own.
const (
	sameValue = iota
	sameKey
	sameTime
	sameKeyAndTime
)

func likeness(a, b *Event) (n int) {
	if bytes.Equal(a.key, b.key) {
		n += sameKey
	}
	if a.born.UnixMilli() == b.born.UnixMilli() {
		n += sameTime
	}
	return n
}

// leg is a record's way that has not been followed to a later event yet.
type leg struct {
	*Event
	way
}

// join gives events, which are in order of time, their hops and fates. A record is
// recognised downstream by its value, as the present rules would leave it. The surest pairs
// are made first, so that a record that never arrived cannot take another's arrival.
func (r *Run) join(events []*Event) {
	var sure, doubtful, left []leg
	for _, e := range events {
		for _, l := range joinLetters(e, events) {
			first := r.carrier(l.bridges[0])
			switch passed := first.passed(e); {
			case l.filtered, !passed && first.State == bridge.Paused && first.saved.Generation <= 1:
				left = append(left, l)
			case passed && !slices.ContainsFunc(l.bridges[1:], func(name string) bool { return r.carrier(name).State != bridge.Running }):
				sure = append(sure, l)
			default:
				doubtful = append(doubtful, l)
			}
		}
	}
	carried := map[carrying]bool{}
	left = append(left, r.joinLegs(sure, events, carried)...)
	for _, e := range events {
		switch {
		case e.Attempt != nil:
			joinAttempt(e, events)
		case e.Record != nil:
			r.joinRanges(e, events)
		}
	}
	for _, l := range append(left, r.joinLegs(doubtful, events, carried)...) {
		if len(l.bridges) == 1 && !carried[carrying{l.Event, l.bridges[0]}] {
			l.Fates = append(l.Fates, r.fate(l.Event, l.way))
		}
	}
	for _, e := range events {
		slices.SortFunc(e.Fates, func(a, b Fate) int { return strings.Compare(a.Bridge, b.Bridge) })
	}
}

// carrying is a record that a bridge was seen to carry.
type carrying struct {
	*Event
	bridge string
}

// joinLegs returns the legs that lead to no arrival. It takes one that came during a replay
// only if there is no other.
func (r *Run) joinLegs(legs []leg, events []*Event, carried map[carrying]bool) []leg {
	outsideReplays := slices.DeleteFunc(slices.Clone(events), r.duringReplay)
	for least := sameKeyAndTime; least >= sameValue; least-- {
		for _, candidates := range [][]*Event{outsideReplays, events} {
			legs = slices.DeleteFunc(legs, func(l leg) bool {
				next := arrival(candidates, l.Event, least, l.to, l.Time, l.print)
				if next != nil {
					next.Hop, carried[carrying{l.Event, l.bridges[0]}] = hop(l.Event, next), true
					next.Hop.Bridges = l.bridges
				}
				return next != nil
			})
		}
	}
	return legs
}

func (r *Run) duringReplay(e *Event) bool {
	return e.Timed && slices.ContainsFunc(r.jobs, func(j replay.Job) bool {
		return writesTo(&j, e.Address) && !e.Time.Before(j.StartedAt) && (!j.State.Ended() || !e.Time.After(j.EndedAt))
	})
}

func (r *Run) carrier(name string) *carrier {
	return &r.bridges[slices.IndexFunc(r.bridges, func(b carrier) bool { return b.Name == name })]
}

// passed reports whether the bridge's checkpoint is beyond a record of its source.
func (b *carrier) passed(e *Event) bool {
	return b.saved.Positions[e.place.Lane].Covers(&connectors.Record{Seq: e.place.Seq, Offset: e.place.Offset})
}

// joinLetters joins a record to its dead letters, and returns the ways of the other bridges.
func joinLetters(e *Event, events []*Event) (legs []leg) {
	parked := map[string]bool{}
	for _, other := range events {
		if e.Record != nil && other.Letter != nil && other.Address == e.Address && other.place == e.place {
			other.Hop, parked[other.Letter.Bridge] = hop(e, other), true
		}
	}
	for _, w := range e.ways {
		if !parked[w.bridges[0]] || len(w.bridges) > 1 {
			legs = append(legs, leg{e, w})
		}
	}
	return legs
}

func hop(from, to *Event) *Hop {
	return &Hop{Delay: max(to.Time.Sub(from.Time), 0), Timed: from.Timed && to.Timed}
}

// arrival finds a record at an address that has no hop yet, has one of the prints and did
// not arrive before a time: the earliest of those most like their cause.
func arrival(events []*Event, cause *Event, least int, at connectors.Address, after time.Time, prints ...fingerprint) (best *Event) {
	for _, e := range events {
		if e.Record == nil || e == cause || e.Hop != nil || e.Address != at || !slices.Contains(prints, e.prints[0]) || e.Timed && e.Time.Before(after.Add(-skew)) {
			continue
		}
		if like := likeness(cause, e); like >= least && !e.born.Before(cause.born.Add(-skew)) {
			best, least = e, like+1
		}
	}
	return best
}

func (r *Run) fate(e *Event, w way) Fate {
	b := r.carrier(w.bridges[0])
	f := Fate{Bridge: b.Name, To: b.To, State: b.State, Outcome: Passed}
	switch {
	case e.born.Before(b.Start.Time) && b.saved.Generation <= 1:
		f.Outcome = Early
	case w.filtered:
		f.Outcome = Filtered
	case !b.passed(e):
		f.Outcome = Waiting
	case b.saved.Generation > 1 || b.Start.Latest || b.Dedup.By != "" || b.Delivery == config.AtMostOnce:
		f.Outcome = Behind
	}
	return f
}

// attemptLag is how long after a record arrived its replay may have noted that.
const attemptLag = time.Minute

func joinAttempt(e *Event, events []*Event) {
	if o := e.Attempt.Outcome; o != store.OutcomeSent && o != store.OutcomeReturned {
		return
	}
	next := arrival(events, e, sameValue, e.Address, e.Time.Add(-attemptLag), e.prints...)
	// An edit changes the value, and leaves the key.
	for _, other := range slices.Backward(events) {
		if next == nil && other.Record != nil && other.Hop == nil && other.Address == e.Address && len(e.key) > 0 && bytes.Equal(other.key, e.key) &&
			(other.born.UnixMilli() == e.born.UnixMilli() || other.Time.After(e.Time.Add(-attemptLag)) && other.Time.Before(e.Time.Add(skew))) {
			next = other
		}
	}
	if next != nil {
		next.Hop = &Hop{Replay: e.Attempt.Replay}
		if !next.Timed || next.Time.Before(e.Time) {
			next.Time = e.Time
		}
	}
}

// joinRanges takes the oldest replay first, as the earliest arrival is given out first.
func (r *Run) joinRanges(e *Event, events []*Event) {
	for _, job := range slices.Backward(r.jobs) {
		span := job.Request.Range
		if span == nil || span.From != e.Address || e.Time.After(job.StartedAt) {
			continue
		}
		if next := arrival(events, e, sameValue, job.Request.To, job.StartedAt, e.prints...); next != nil {
			next.Hop = hop(e, next)
			next.Hop.Replay = job.ID
		}
	}
}
