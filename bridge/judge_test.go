package bridge

import (
	"testing"
	"time"

	"sluice/bridge/pump"
	"sluice/bridge/verdict"
	"sluice/connectors"
)

// judged returns a function that holds one runner in a status for a time.
func judged() func(time.Duration, Status) verdict.Verdict {
	var r runner
	now := time.Now()
	return func(d time.Duration, s Status) verdict.Verdict {
		for end := now.Add(d); now.Before(end); now = now.Add(time.Second) {
			r.pronounce(&s, now)
		}
		return s.Verdict
	}
}

func TestAResumedBridgeIsNotStalledByItsPause(t *testing.T) {
	after, lag := judged(), Lag{Records: 500, Counted: true, Age: time.Hour, Aged: true}
	after(time.Hour, Status{State: Paused, Lag: lag})
	if v := after(3*time.Second, Status{State: Starting, Lag: lag}); v.Kind != verdict.Unknown {
		t.Errorf("at once: %+v", v)
	}
	if v := after(verdict.Patience, Status{State: Running, Lag: lag}); v.Kind != verdict.Stalled {
		t.Errorf("after a while: %+v", v)
	}
}

func TestABurstArrivesAndIsDeliveredAtOneRate(t *testing.T) {
	after, s := judged(), Status{State: Running, Lag: Lag{Counted: true, Aged: true}}
	after(time.Minute, s)
	s.Totals.Delivered = 6000
	if v := after(10*time.Second, s); v.In == 0 || v.Delivered != v.In {
		t.Errorf("with no rule: %+v", v)
	}
	s.Totals.Filtered = 6000
	if v := after(10*time.Second, s); v.Delivered != v.In/2 {
		t.Errorf("with half filtered out: %+v", v)
	}
}

func TestAReplacedSourceHasNoAge(t *testing.T) {
	var r runner
	now := time.Now()
	lane := pump.Lane{Done: connectors.Position{Time: now.Add(-time.Hour)}}
	if blocked, replaced := r.laneStatus(lane, Blocked, now).Lag, r.laneStatus(lane, Replaced, now).Lag; blocked.Age != time.Hour || replaced != (Lag{}) {
		t.Errorf("blocked: %+v, replaced: %+v", blocked, replaced)
	}
}

func TestAnOutageBecomesAStallWithItsCauseAndEndsWithIt(t *testing.T) {
	after := judged()
	running, down := Status{State: Running, Lag: Lag{Counted: true, Aged: true}}, Status{State: Retrying, plainReason: "connection refused"}
	after(time.Minute, running)
	if v := after(20*time.Second, down); v.Kind == verdict.Stalled {
		t.Errorf("after a moment: %+v", v)
	}
	if v := after(20*time.Second, down); v.Kind != verdict.Stalled || v.Reason != "connection refused" {
		t.Errorf("after a while: %+v", v)
	}
	if v := after(time.Second, running); v.Kind != verdict.KeepingUp {
		t.Errorf("afterwards: %+v", v)
	}
}
