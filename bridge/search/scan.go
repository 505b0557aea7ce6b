package search

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/connectors"
)

const (
	progressEvery = 250 * time.Millisecond
	maxWarnings   = 5
)

var errLimit = errors.New("enough hits")

// scan is a search under way.
type scan struct {
	query    *Query
	observer Observer
	matcher  *Matcher
	began    time.Time

	// mu is also held while the observer is called.
	mu       sync.Mutex
	coverage Coverage
	// at is where each lane is scanned up to.
	at connectors.Positions
	// goals are the offsets that count towards progress.
	goals map[string]span
	// held are the pieces that were read early, by lane, and heldBytes their size.
	held      map[string][]heldPiece
	heldBytes atomic.Int64
	// halt ended the scan.
	halt error
}

// sifted is what matching found in a piece.
type sifted struct {
	Coverage
	matches []int
	// inTime is the offset of the last record within the query's times, or -1.
	inTime int64
}

// sift matches the first n records of a piece. It runs for many lanes at once.
func (sc *scan) sift(ctx context.Context, p *piece, n int) (found sifted, err error) {
	found.inTime = -1
	var t trouble
	for i := range n {
		r := &p.records[i]
		if !sc.matcher.inTime(r) {
			continue
		}
		if at := p.arrived(i); found.Scanned == 0 {
			found.First, found.Last = at, at
		} else if at.After(found.Last) {
			found.Last = at
		} else if at.Before(found.First) {
			found.First = at
		}
		found.Scanned, found.Bytes, found.inTime = found.Scanned+1, found.Bytes+int64(r.Size()), r.Offset
		matched, err := sc.matcher.match(ctx, r, &t)
		if err == nil && sc.query.Strict {
			err = t.outage
		}
		if err != nil {
			return found, err
		}
		if matched {
			found.matches = append(found.matches, i)
		}
	}
	found.Undecided, found.Undecoded = t.undecided, t.undecoded
	return found, nil
}

// take matches a piece, and reports its hits when its lane's turn has come.
func (sc *scan) take(ctx context.Context, p *piece) (inTime int64, err error) {
	found, err := sc.sift(ctx, p, len(p.records))
	if err != nil {
		return 0, err
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if p.Early {
		sc.hold(p, found)
		return found.inTime, sc.halt
	}
	if err := sc.release(ctx, p.Lane); err != nil {
		return 0, err
	}
	return found.inTime, sc.accept(ctx, p, found)
}

// accept needs mu. If the limit falls within the piece, the lane counts as scanned only up to
// the last hit.
func (sc *scan) accept(ctx context.Context, p *piece, found sifted) (err error) {
	if sc.halt != nil {
		return sc.halt
	}
	end := p.end
	if room := sc.query.Limit - sc.coverage.Matched; sc.query.Limit > 0 && int64(len(found.matches)) >= room {
		last := p.hit(found.matches[room-1])
		if found, err = sc.sift(ctx, p, found.matches[room-1]+1); err != nil {
			return err
		}
		end, sc.halt = last.after(), errLimit
	}
	if err := sc.report(p, found.matches); err != nil {
		sc.halt = err
		return err
	}
	sc.count(&found)
	if sc.at != nil {
		sc.at[p.Lane] = end
	}
	return sc.halt
}

func (sc *scan) report(p *piece, matches []int) error {
	var hit Hit
	for _, i := range matches {
		hit = p.hit(i)
		if err := sc.observer.Hit(&hit); err != nil {
			return err
		}
	}
	if len(matches) == 0 || sc.observer.Flush == nil {
		return nil
	}
	return sc.observer.Flush()
}

func (sc *scan) count(found *sifted) {
	c := &sc.coverage
	if found.Scanned == 0 {
		return
	}
	if c.Scanned == 0 || found.First.Before(c.First) {
		c.First = found.First
	}
	if c.Scanned == 0 || found.Last.After(c.Last) {
		c.Last = found.Last
	}
	c.Scanned, c.Bytes, c.Matched = c.Scanned+found.Scanned, c.Bytes+found.Bytes, c.Matched+int64(len(found.matches))
	c.Undecided.add(found.Undecided)
	c.Undecoded.add(found.Undecoded)
}

func (sc *scan) update(change func(*Coverage)) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	change(&sc.coverage)
}

func (sc *scan) warn(err error) {
	sc.update(func(c *Coverage) {
		if len(c.Warnings) < maxWarnings && !slices.Contains(c.Warnings, err.Error()) {
			c.Warnings = append(slices.Clip(c.Warnings), err.Error())
		}
		if sc.observer.Warn != nil {
			sc.observer.Warn(err)
		}
	})
}

// snapshot needs mu.
func (sc *scan) snapshot() Coverage {
	c := sc.coverage
	c.Elapsed = time.Since(sc.began)
	for lane, goal := range sc.goals {
		c.Total += goal.to.Offset - goal.from.Offset
		c.Passed += min(sc.at[lane].Offset, goal.to.Offset) - goal.from.Offset
	}
	return c
}

// tell reports progress at once, and then on a clock until stop is called.
func (sc *scan) tell(ctx context.Context) (stop func()) {
	if sc.observer.Progress == nil {
		return func() {}
	}
	progress := func() { sc.update(func(*Coverage) { sc.observer.Progress(sc.snapshot()) }) }
	progress()
	ctx, cancel := context.WithCancel(ctx)
	var telling sync.WaitGroup
	telling.Go(func() {
		for connectors.Sleep(ctx, progressEvery) == nil {
			progress()
		}
	})
	return func() {
		cancel()
		telling.Wait()
	}
}

// finish says why the scan ended. A limit, a deadline and a cancellation are no errors.
func (sc *scan) finish(ctx context.Context, err error) (Coverage, error) {
	c := sc.snapshot()
	switch cause := context.Cause(ctx); {
	case errors.Is(err, errLimit) || errors.Is(sc.halt, errLimit):
		c.Stop = StopLimit
	case errors.Is(cause, context.DeadlineExceeded):
		c.Stop = StopTime
	case errors.Is(cause, errUnwatched):
		c.Stop = StopUnwatched
	case cause != nil:
		c.Stop = StopCancelled
	case err != nil:
		c.Stop = StopFailed
		return c, err
	default:
		c.Stop, c.LanesDone, c.Passed = StopEnd, c.Lanes, c.Total
	}
	return c, nil
}
