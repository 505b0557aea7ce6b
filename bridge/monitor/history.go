package monitor

import (
	"context"
	"math"
	"slices"
	"time"

	"sluice/bridge"
	"sluice/store"
)

// Range is a span of history that ends now.
type Range struct {
	Name       string
	Span, Step time.Duration
}

// Ranges are all that there are. The first comes from memory, and each other from a tier of the store.
var Ranges = []Range{
	{"15m", 15 * time.Minute, 3 * time.Second},
	{"1h", time.Hour, time.Minute},
	{"6h", 6 * time.Hour, time.Minute},
	{"24h", 24 * time.Hour, 10 * time.Minute},
	{"7d", 7 * 24 * time.Hour, time.Hour},
	{"30d", store.HistoryKept, time.Hour},
}

// RangeNamed finds a range. No name gives the first.
func RangeNamed(name string) (Range, bool) {
	i := slices.IndexFunc(Ranges, func(r Range) bool { return r.Name == name || name == "" })
	return Ranges[max(i, 0)], i >= 0
}

// History is a bridge's figures for each Step from Start, with NaN where one is not known.
type History struct {
	Range
	Start time.Time
	// In and Out are the mean records a second that arrived and that were delivered.
	In, Out []float64
	// Lag is the most records that waited, and Age the most seconds for which one had.
	Lag, Age []float64
	// Marks are newest first.
	Marks []store.Mark
}

func newHistory(r Range, now time.Time) History {
	gaps := func() []float64 { return slices.Repeat([]float64{math.NaN()}, int(r.Span/r.Step)) }
	return History{Range: r, Start: now.Truncate(r.Step).Add(r.Step - r.Span), In: gaps(), Out: gaps(), Lag: gaps(), Age: gaps()}
}

// History reads a bridge's past.
func (m *Monitor) History(ctx context.Context, name string, r Range) (h History, err error) {
	var live []bridge.Sample
	if r.Step < time.Minute {
		live = m.opts.Engine.History(name)
	}
	if h, err = m.recorder.history(ctx, name, r, time.Now(), live); err == nil {
		h.Marks, err = m.opts.Store.Marks(ctx, name, h.Start)
	}
	return h, err
}

// history takes from the store what is older than the live samples.
func (r *recorder) history(ctx context.Context, name string, of Range, now time.Time, live []bridge.Sample) (History, error) {
	h, step := newHistory(of, now), max(of.Step, time.Minute)
	points, err := r.points(ctx, name, step, h.Start.Truncate(step))
	for _, p := range points {
		if of.Step == step || len(live) > 0 && !p.Time.Add(step).After(live[0].Time) {
			for at := p.Time; at.Before(p.Time.Add(step)); at = at.Add(of.Step) {
				h.set(at, p)
			}
		}
	}
	var sum store.Point
	for _, s := range live {
		if !s.Time.Truncate(of.Step).Equal(sum.Time.Truncate(of.Step)) {
			sum = store.Point{}
		}
		sum = sum.Plus(sampled(s))
		h.set(s.Time, sum)
	}
	return h, err
}

// sampled stretches a sample over 1,000 seconds, so that its rate is a whole number of records.
func sampled(s bridge.Sample) store.Point {
	const seconds = 1000
	p := lagPoint(s.Time, s.Lag)
	p.Millis, p.Delivered = seconds*1000, int64(math.Round(seconds*s.Rate))
	if !math.IsNaN(s.In) {
		p.ArrivedMillis, p.Arrived = p.Millis, seconds*s.In
	}
	return p
}

func lagPoint(at time.Time, lag bridge.Lag) store.Point {
	p := store.Point{Time: at, LagRecords: -1, LagMillis: -1}
	if lag.Counted {
		p.LagRecords = lag.Records
	}
	if lag.Aged {
		p.LagMillis = lag.Age.Milliseconds()
	}
	return p
}

func (h *History) set(at time.Time, p store.Point) {
	i := int(at.Sub(h.Start) / h.Step)
	if at.Before(h.Start) || i >= len(h.Out) || p.Millis == 0 {
		return
	}
	h.Out[i] = 1000 * float64(p.Delivered) / float64(p.Millis)
	if p.ArrivedMillis > 0 {
		h.In[i] = 1000 * p.Arrived / float64(p.ArrivedMillis)
	}
	if p.LagRecords >= 0 {
		h.Lag[i] = float64(p.LagRecords)
	}
	if p.LagMillis >= 0 {
		h.Age[i] = float64(p.LagMillis) / 1000
	}
}

// Traffic is what a bridge has delivered a second.
type Traffic struct {
	Records, Bytes float64
	// Arriving is the records that its source gained a second, or +Inf if that is not known.
	Arriving float64
	// Over is for how long that was measured, and is 0 if it has not been yet.
	Over time.Duration
}

// Traffic is a bridge's mean over the last day, leaving out the time that Sluice was not running.
func (m *Monitor) Traffic(ctx context.Context, name string) (Traffic, error) {
	return m.recorder.traffic(ctx, name, time.Now())
}

func (r *recorder) traffic(ctx context.Context, name string, now time.Time) (Traffic, error) {
	points, err := r.points(ctx, name, 10*time.Minute, now.Add(-24*time.Hour))
	var sum store.Point
	for _, p := range points {
		sum = sum.Plus(p)
	}
	over := time.Duration(sum.Millis) * time.Millisecond
	if over == 0 {
		return Traffic{}, err
	}
	arriving := math.Inf(1)
	if sum.ArrivedMillis > 0 {
		arriving = sum.Arrived * 1000 / float64(sum.ArrivedMillis)
	}
	return Traffic{float64(sum.Delivered) / over.Seconds(), float64(sum.Bytes) / over.Seconds(), arriving, over}, err
}
