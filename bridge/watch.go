package bridge

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/bridge/cluster"
	"sluice/bridge/pump"
	"sluice/connectors"
)

const (
	historyLength = 15 * 60
	// rateSeconds is how many samples a rate is the mean of.
	rateSeconds = 3
)

// watch is what a runner has observed of itself.
type watch struct {
	status  Status
	history []Sample
	// bytes is Status.Bytes.
	bytes  int64
	lag    lagWatch
	source SourceFacts
	// letters counts the unresolved dead letters.
	letters int64
}

type count struct {
	at        time.Time
	delivered int64
}

func (r *runner) lastStatus() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

func (r *runner) samples(n int) []Sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.history[max(len(r.history)-n, 0):])
}

// sample refreshes the status, and adds it to the history.
func (r *runner) sample(now time.Time) {
	r.locked(func() {
		for _, l := range r.slots {
			l.measure(now)
		}
	})
	r.refresh()
	r.mu.Lock()
	defer r.mu.Unlock()
	s := Sample{Time: now, Rate: r.status.Rate, In: math.NaN(), Lag: r.status.Lag}
	if r.status.Verdict.Inflow {
		s.In = r.status.Verdict.In
	}
	r.history = append(r.history[max(len(r.history)-historyLength+1, 0):], s)
}

func (l *slot) measure(now time.Time) {
	if l.pump != nil {
		delivered := l.pump.Totals().Delivered
		l.counts = append(l.counts[max(len(l.counts)-rateSeconds, 0):], count{now, delivered})
		l.rate = float64(delivered-l.counts[0].delivered) / max(now.Sub(l.counts[0].at).Seconds(), 1)
	}
}

func (r *runner) refresh() {
	var view cluster.View
	if r.shared {
		view = r.engine.opts.Cluster.View()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now, last := time.Now(), r.status
	all, slots := r.gather(view, now)
	s := Status{
		Bridge: r.Bridge, Promise: PromiseOf(r.Bridge), Since: last.Since, Slots: slots, DeadLetters: r.letters, Gaps: r.saved.Gaps,
		Bytes: r.bytes, Retention: r.source.Retention, Generation: r.saved.Generation,
	}
	writing := r.merge(&s, all)
	r.judge.note(s.HotKey != nil, writing, now)
	if s.State != last.State {
		s.Since = now
		r.logState(s.Redacted())
	}
	if s.State == Paused {
		s.Since = r.saved.PausedAt
	}
	if r.pronounce(&s, now); s.Linger > 0 {
		s.Rate = s.Verdict.Delivered // a few seconds hold a whole write or none
		s.Slots[0].Rate = s.Rate
	}
	if s.Totals.Parked > last.Totals.Parked {
		r.faults.nudge() // another node may have parked them
	}
	// A halt is the whole bridge's.
	halted := len(slots) > 1 && (s.State == Stopped || s.State == Tripped)
	for _, l := range r.slots {
		if l.pump != nil {
			l.pump.Wait(halted)
		}
	}
	r.status = s
}

func (r *runner) logState(s Status) {
	switch s.State {
	case Starting:
	case Running, Paused:
		r.log.Info(string(s.State))
	default:
		r.log.LogAttrs(context.Background(), slog.LevelWarn, string(s.State), slog.String("reason", s.Reason))
	}
}

// state gives a reason that quotes no record.
func (l *slot) state(snap pump.Snapshot) (State, string) {
	r := l.runner
	var err error
	switch {
	case r.saved.Paused():
		return Paused, ""
	case l.pump == nil && l.err == nil:
		return Starting, l.step
	case l.pump == nil:
		err = l.err
	case snap.LedgerErr != nil:
		err = snap.LedgerErr
	case snap.Halt != nil && snap.Halt.Tripped:
		return Tripped, r.haltReason(snap.Halt, connectors.CauseOf(snap.Halt.Err))
	case snap.Halt != nil:
		return Stopped, r.haltReason(snap.Halt, connectors.CauseOf(snap.Halt.Err))
	case snap.SinkErr != nil:
		err = fmt.Errorf("write %s: %w", r.To, snap.SinkErr)
	case snap.SourceErr != nil:
		err = fmt.Errorf("read %s: %w", r.From, snap.SourceErr)
	default:
		if err = r.laneTrouble(snap.Lanes); err == nil {
			return Running, ""
		}
	}
	// The state says that much itself.
	return stateOf(err), strings.TrimPrefix(err.Error(), connectors.ErrReplaced.Error()+": ")
}

func (r *runner) haltReason(h *pump.Halt, why string) string {
	if h.Tripped {
		return fmt.Sprintf("More than half of %d records in a row were rejected. The latest, %s: %s", pump.BreakerBlock, r.place(h), why)
	}
	return fmt.Sprintf("The record %s was rejected, and on_error is stop: %s", r.place(h), why)
}

// laneTrouble is the trouble of the first lane that is blocked, or else of the
// first that has any.
func (r *runner) laneTrouble(lanes []pump.Lane) (err error) {
	for _, l := range lanes {
		if l.Trouble != nil && (err == nil || stateOf(err) != Blocked && stateOf(l.Trouble) == Blocked) {
			err = fmt.Errorf("read %s: %s: %w", r.From, r.laneName(l.Name), l.Trouble)
		}
	}
	return err
}

func (r *runner) laneName(lane string) string {
	if lane == connectors.QueueLane {
		return lane
	}
	return r.From.Kind.Traits().Lane + " " + lane
}

func (r *runner) place(h *pump.Halt) string {
	switch {
	case !r.From.Kind.Traits().Log:
		return "with message id " + h.Place.Seq
	case h.Place.Seq != "":
		return "at sequence number " + h.Place.Seq + " of " + r.laneName(h.Place.Lane)
	}
	return "at offset " + strconv.FormatInt(h.Place.Offset, 10) + " of " + r.laneName(h.Place.Lane)
}
