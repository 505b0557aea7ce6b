package verdict

import (
	"slices"
	"time"
)

const (
	// level is the change of lag, as a share of the pace, that is only noise.
	level = 0.02
	// horizon bounds every forecast.
	horizon = 365 * 24 * time.Hour
)

// trend is what the samples of the last Patience show.
type trend struct {
	last Sample
	// watched is the time that they span, and moved whether anything was done in it.
	watched time.Duration
	moved   bool
	// waited is the age, or the least that the counts prove it to be.
	waited time.Duration

	in, out, delivered float64
	inflow             bool
	// ageing is the seconds of age that a second adds.
	ageing float64
}

func newTrend(all []Sample, f Facts) trend {
	samples := all[before(all, f.patience()):]
	last := samples[len(samples)-1]
	// Those from before the lag was known have nothing to compare.
	samples = samples[slices.IndexFunc(samples, func(s Sample) bool { return s.Counted || !last.Counted && (s.Aged || !last.Aged) }):]
	first := samples[0]
	t := trend{last: last, watched: last.Time.Sub(first.Time), waited: waited(all, f.Markers)}
	// A shard's reader also moves through stretches that hold no record.
	t.moved = last.Done > first.Done || last.Aged && last.Age < first.Age && !last.Counted
	// The pace of a reader that has come out of a stall is its pace since then.
	for i := 1; last.Done > first.Done && t.waited >= f.patience() && samples[i].Done == first.Done; i++ {
		first = samples[i]
	}
	seconds := last.Time.Sub(first.Time).Seconds()
	if seconds <= 0 {
		return t
	}
	t.out = max(float64(last.Done-first.Done)/seconds, 0)
	t.delivered = max(float64(last.Done-first.Done-(last.Dropped-first.Dropped))/seconds, 0)
	if first.Aged && last.Aged {
		t.ageing = min((last.Age-first.Age).Seconds()/seconds, 1)
	}
	switch in := t.out + float64(last.Records-first.Records)/seconds; {
	case first.Counted && last.Counted && in < -t.out && f.Retention > 0 && t.waited > f.Retention*9/10:
		// Far more left the lag than was read: it expired, which hides what arrived.
		t.ageing = 1
	case first.Counted && last.Counted:
		t.in, t.inflow = max(in, 0), true
	case last.Aged && max(t.waited, first.Age) < f.patience()/6:
		t.in, t.inflow = t.out, true
	case last.Aged && t.moved && t.ageing < 1-level:
		// What was read in a second took 1 - ageing seconds to arrive.
		t.in, t.inflow = t.out/(1-t.ageing), true
	}
	return t
}

// waited is the last sample's age or, without one, the time since the oldest sample whose
// records are not all done with.
func waited(samples []Sample, markers int64) (d time.Duration) {
	last := samples[len(samples)-1]
	if last.Aged {
		return last.Age
	}
	for _, s := range slices.Backward(samples) {
		if !s.Counted || s.Records-markers <= last.Done-s.Done {
			break
		}
		d = last.Time.Sub(s.Time)
	}
	return d
}

// behind is true also of a burst that has not waited long yet, but will.
func (t trend) behind(f Facts) bool {
	patience := f.patience()
	burst := t.moved && t.waited >= patience/6 && t.out > 0 && float64(t.last.Records)/t.out > 2*patience.Seconds()
	return t.waited >= patience || burst
}

func (t trend) course() (Kind, time.Duration) {
	switch {
	case t.last.Counted && t.inflow && t.out-t.in > level*t.out:
		return CatchingUp, max(forecast(float64(t.last.Records)/(t.out-t.in)), time.Second)
	case !t.last.Counted && t.ageing < -level:
		return CatchingUp, max(forecast(t.last.Age.Seconds()/-t.ageing), time.Second)
	}
	return FallingBehind, 0
}

func (t trend) expiry(v Verdict, f Facts) (time.Duration, bool) {
	ageing := t.ageing
	if v.Kind == Paused || v.Kind == Blocked || v.Kind == Stalled {
		ageing = 1
	}
	if f.Retention <= 0 || t.waited <= 0 || ageing <= level || v.Kind == Unknown {
		return 0, false
	}
	left := forecast(max(f.Retention-t.waited, 0).Seconds() / ageing)
	if left == horizon || v.Kind == CatchingUp && v.CatchUp <= left {
		return 0, false
	}
	return left, true
}

func forecast(seconds float64) time.Duration {
	return time.Duration(min(seconds, horizon.Seconds()) * float64(time.Second))
}
