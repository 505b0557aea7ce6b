package bridge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice/bridge/verdict"
	"sluice/connectors"
)

// lately is how long a sign of a bottleneck counts.
const lately = 10 * time.Second

// SourceFacts are what a bridge cannot learn by reading its source.
type SourceFacts struct {
	// Retention is 0 if records are kept for ever, or if it is not known.
	Retention time.Duration
	// Oldest is when a queue's oldest message had arrived, as of Measured, which is zero if
	// that is not known.
	Oldest, Measured time.Time
}

// Inform tells a bridge about its source, for its verdict.
func (e *Engine) Inform(name string, facts SourceFacts) {
	if r, ok := e.fleet.Load().byName[name]; ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.source = facts
	}
}

// judge holds what a runner's verdicts are drawn from. Unlike a watch, it starts anew
// when the bridge's settings change.
type judge struct {
	generation int64
	paused     bool
	whole      []verdict.Sample
	byLane     map[string][]verdict.Sample
	// troubledAt is when the bridge was last neither retrying nor starting.
	troubledAt time.Time

	// hotAt and retriedAt are when a hot key and a retry were last seen.
	hotAt, retriedAt time.Time
	retryErr         string
	// busy is the share of the last few seconds in which a write was in flight.
	busy float64
}

// note takes in the signs of a bottleneck.
func (j *judge) note(hot, writing bool, now time.Time) {
	if hot {
		j.hotAt = now
	}
	if j.busy *= 0.8; writing {
		j.busy += 0.2
	}
}

// pronounce adds the status to the samples, and gives it and its lanes their verdicts.
func (r *runner) pronounce(s *Status, now time.Time) {
	j := &r.judge
	// The time of a pause would pass for a stall once it is over.
	if j.generation != s.Generation || j.byLane == nil || j.paused && s.State != Paused {
		j.generation, j.whole, j.byLane = s.Generation, nil, map[string][]verdict.Sample{}
	}
	j.paused = s.State == Paused
	if s.State != Retrying && s.State != Starting || j.troubledAt.IsZero() {
		j.troubledAt = now
	}
	facts := verdict.Facts{Patience: patience(s), Retention: r.source.Retention, Paused: j.paused}
	switch {
	case s.State.Halted():
		facts.Blocked = s.plainReason
	case now.Sub(j.troubledAt) >= verdict.Patience:
		facts.Failing = s.plainReason
	}
	done := s.Totals.Sum()
	j.whole = verdict.Keep(j.whole, verdict.Sample{Time: now, Lag: s.Lag, Done: done, Dropped: done - s.Totals.Delivered}, facts)
	s.Verdict = verdict.Judge(j.whole, facts)
	for i := range s.Lanes {
		if l := &s.Lanes[i]; l.Closed {
			delete(j.byLane, l.Name)
		} else {
			j.byLane[l.Name] = verdict.Keep(j.byLane[l.Name], verdict.Sample{Time: now, Lag: l.Lag, Done: l.Settled}, facts)
			l.Verdict = verdict.Judge(j.byLane[l.Name], facts)
		}
	}
	if s.Verdict.Kind == verdict.CatchingUp || s.Verdict.Kind == verdict.FallingBehind || s.State == Running && now.Sub(j.hotAt) < lately {
		s.Bottleneck = r.bottleneck(s, now)
	}
}

// patience allows for the waits that a bridge's own settings ask for.
func patience(s *Status) time.Duration {
	d := verdict.Patience + s.Linger
	if rate := s.Rules.Rate; rate > 0 && rate < 1 {
		d += time.Duration(2 / rate * float64(time.Second))
	}
	return d
}

func (r *runner) bottleneck(s *Status, now time.Time) Bottleneck {
	j := &r.judge
	switch {
	case s.State == Retrying:
		return Bottleneck{Failures, "It keeps having to retry: " + s.plainReason}
	case r.Rules.Rate > 0 && s.Verdict.Out > 0.8*r.Rules.Rate:
		return Bottleneck{RateRule, "Its own rate rule holds it to " + verdict.Pace(r.Rules.Rate) + " records a second."}
	case now.Sub(j.retriedAt) < lately && j.retryErr != "":
		return Bottleneck{Throttling, fmt.Sprintf("%s turns some writes away, and they are sent again: %v", r.To, j.retryErr)}
	case now.Sub(j.hotAt) < lately:
		return Bottleneck{HotKey, "The records of one key go one after another, to keep their order."}
	case j.busy > 0.7:
		return Bottleneck{SlowDestination, fmt.Sprintf("%s is slow to take records: the bridge spends its time waiting for it.", r.To)}
	}
	detail := fmt.Sprintf("The destination has room, but %s gives records no faster.", r.From)
	if len(s.Lanes) > 1 {
		worst := slices.MaxFunc(s.Lanes, func(a, b LaneStatus) int { return cmp.Compare(a.Lag.Age, b.Lag.Age) })
		detail += fmt.Sprintf(" The furthest behind is %s.", r.laneName(worst.Name))
	}
	if r.From.Kind == connectors.Kinesis && !r.FanOut {
		detail += " A shard's read limit is shared with its other consumers, and fan_out gives the bridge its own."
	}
	return Bottleneck{SlowSource, detail}
}
