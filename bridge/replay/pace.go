package replay

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"sluice/connectors"
)

var errTrialOver = errors.New("the trial's records are sent")

// pacer lets records go at a job's rate, and no more than its trial allows.
type pacer struct {
	mu      sync.Mutex
	limiter *rate.Limiter // nil for no limit
	left    int64
	// refused is set once the trial has held a record back.
	refused bool
}

func (p *pacer) setRate(perSecond float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limiter = nil; perSecond > 0 {
		p.limiter = rate.NewLimiter(rate.Limit(perSecond), int(min(perSecond/10, math.MaxInt32))+1)
	}
}

// allow sets how many more may go, given the job's controls and what it has tried.
func (p *pacer) allow(first, tried int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.left, p.refused = max(first-tried, 0), false; first == 0 {
		p.left = math.MaxInt64
	}
}

// allowed is how many more may go.
func (p *pacer) allowed() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.left
}

// take waits until some of n records may go, and returns how many. It polls, so that
// a new rate applies to a wait that is under way.
func (p *pacer) take(ctx context.Context, n int) (int, error) {
	for ctx.Err() == nil {
		if got, err := p.try(n); got > 0 || err != nil {
			return got, err
		}
		_ = connectors.Sleep(ctx, 20*time.Millisecond)
	}
	return 0, ctx.Err()
}

func (p *pacer) try(n int) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.left == 0 {
		p.refused = true
		return 0, errTrialOver
	}
	n = int(min(int64(n), p.left))
	if now := time.Now(); p.limiter != nil {
		n = min(n, int(p.limiter.TokensAt(now)))
		p.limiter.AllowN(now, n)
	}
	p.left -= int64(n)
	return n, nil
}

// giveBack returns to the trial what was taken and not used.
func (p *pacer) giveBack(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left += int64(n)
}

func (p *pacer) trialOver() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.refused
}

// speedometer gives the rate of a count over the last few seconds in which it was read.
type speedometer struct {
	readings []reading
}

type reading struct {
	at    time.Time
	count int64
}

func (s *speedometer) read(now time.Time, count int64) float64 {
	for len(s.readings) > 1 && now.Sub(s.readings[1].at) > 5*time.Second {
		s.readings = s.readings[1:]
	}
	if n := len(s.readings); n == 0 || now.Sub(s.readings[n-1].at) > 200*time.Millisecond {
		s.readings = append(s.readings, reading{now, count})
	}
	if first := s.readings[0]; now.Sub(first.at) > 200*time.Millisecond {
		return float64(count-first.count) / now.Sub(first.at).Seconds()
	}
	return 0
}
