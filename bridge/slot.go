package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/bridge/cluster"
	"sluice/bridge/pump"
	"sluice/connectors"
)

// errAgain ends a session whose bridge is no longer as it was when the session began.
var errAgain = errors.New("the bridge's slots have changed")

// slot moves some of a bridge's lanes while this node has its lease, through one session
// after another. The first slot also settles all that the slots have in common.
type slot struct {
	runner *runner
	number int
	wake   chan struct{}
	// fenced belongs to run's goroutine.
	fenced bool

	// The rest belongs to the runner's lock.
	held   bool
	tenure *cluster.Tenure
	// barred keeps a session from starting while a rewind changes the checkpoint.
	barred bool
	// stop ends the current session, which closes ended. stopping says that it was called.
	stop     context.CancelFunc
	ended    chan struct{}
	stopping bool
	pump     *pump.Pump
	// basis is what the pump's session found.
	basis basis
	// step is what a starting session is doing, and err why the last one ended.
	step string
	err  error
	// counts are the pump's delivered totals at the last few samples.
	counts []count
	rate   float64
}

// basis is what all of a bridge's running slots must agree on.
type basis struct {
	generation int64
	source     string
	spread     int
}

func leaseName(bridge string, slot int) string { return fmt.Sprint(leaseFamily(bridge), "/", slot) }
func leaseFamily(bridge string) string         { return "bridge/" + bridge }

// keep runs the slot whenever this node has its lease, until ctx ends. The error says why
// its last checkpoint was not saved.
func (l *slot) keep(ctx context.Context) (err error) {
	r := l.runner
	work := cluster.Work{Name: leaseName(r.Name, l.number), Family: leaseFamily(r.Name)}
	r.engine.opts.Cluster.Keep(ctx, work, func(bound context.Context, t *cluster.Tenure) {
		if r.shared {
			_ = r.reload(bound) // for what it shows at first: a session reads for itself
		}
		r.engine.countHeld(+1)
		defer r.engine.countHeld(-1)
		if err = l.run(bound, t); err != nil && ctx.Err() == nil {
			r.log.Warn("a slot's next holder goes on from an earlier checkpoint", "slot", l.number, "error", err)
			err = nil
		}
	})
	return err
}

// run returns when ctx ends, or once a source that ended is delivered whole.
func (l *slot) run(ctx context.Context, t *cluster.Tenure) error {
	r := l.runner
	r.locked(func() { l.held, l.tenure, l.fenced = true, t, false })
	defer r.locked(func() {
		if l.held, l.tenure = !r.shared, nil; r.shared {
			l.err = nil
		}
	})
	if r.faults != nil && l.number == 0 {
		defer r.faults.start(ctx, t)()
	}
	for failures := 0; ; {
		var retry <-chan time.Time
		if session, ok := l.begin(ctx); ok {
			started := time.Now()
			pumped, err := l.session(session, t)
			stopped := session.Err() != nil || errors.Is(err, errAgain)
			l.end(err, stopped)
			if ctx.Err() != nil && pumped && err != nil {
				return fmt.Errorf("bridge %s: %w", r.Name, err)
			}
			if pumped && err == nil && !stopped {
				return nil
			}
			if failures++; stopped || time.Since(started) > time.Minute {
				failures = 0
			}
			retry = time.After(connectors.Backoff(failures))
		}
		select {
		case <-retry:
		case <-l.wake:
		case <-ctx.Done():
			return nil
		}
	}
}

// fits reports whether the slot may have a session, or go on with the one that it has.
func (l *slot) fits() bool {
	r := l.runner
	switch {
	case r.saved.Paused(), l.barred, l.number >= max(r.saved.Spread, 1):
		return false
	case l.pump == nil:
		return true
	}
	return l.basis == basisOf(r.saved) && (l.number > 0 || r.spreadFor(r.saved) == r.saved.Spread)
}

// conform has a session that no longer fits drain.
func (l *slot) conform() {
	if l.stop != nil && !l.fits() {
		l.stopping = true
		l.stop()
	}
}

// begin reports whether a session may start, and gives its context.
func (l *slot) begin(ctx context.Context) (context.Context, bool) {
	l.runner.mu.Lock()
	defer l.runner.mu.Unlock()
	if !l.fits() || ctx.Err() != nil {
		return nil, false
	}
	ctx, l.stop = context.WithCancel(ctx)
	l.ended, l.stopping = make(chan struct{}), false
	return ctx, true
}

func (l *slot) end(err error, stopped bool) {
	l.runner.locked(func() {
		l.stop()
		close(l.ended)
		l.stop, l.stopping, l.pump, l.step, l.err, l.rate = nil, false, nil, stepConnect, err, 0
		if stopped {
			l.err = nil
		}
	})
	l.runner.refresh()
}
