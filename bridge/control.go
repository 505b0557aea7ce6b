package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/store"
)

var errChanging = fmt.Errorf("%w: its settings are being changed, so try again in a moment", ErrState)

// order has a node catch up with what the store says of some bridges. It is answered once
// the sessions that must end have drained.
type order struct {
	Bridges []string
	// Resume ends their halts, and SetAside is that of pump.Resume.
	Resume, SetAside bool
	// Waive has the slots that have not tripped yet set their runs aside too.
	Waive bool
}

type outcome struct {
	// Resumed says that there was a halt.
	Resumed bool
	Reports reports
}

// Pause stops a bridge until Resume, across restarts. It returns once the bridge
// has drained on every node, so nothing is written afterwards.
func (e *Engine) Pause(ctx context.Context, name string) error { return e.setPaused(ctx, name, true) }

// Resume starts a paused bridge, or has a stopped or tripped one try its record
// again. It does nothing to one that is neither.
func (e *Engine) Resume(ctx context.Context, name string) error { return e.setPaused(ctx, name, false) }

func (e *Engine) setPaused(ctx context.Context, name string, paused bool) error {
	return e.control(name, func(*runner) error {
		if err := e.opts.Store.SetPaused(ctx, name, paused); err != nil {
			return err
		}
		_, err := e.tell(ctx, order{Bridges: []string{name}, Resume: !paused})
		return err
	})
}

// PauseFamily pauses or resumes every bridge of a family, and those that it gains later.
func (e *Engine) PauseFamily(ctx context.Context, family string, paused bool) error {
	e.applying.Lock()
	defer e.applying.Unlock()
	if err := e.opts.Store.SetFamilyPaused(ctx, family, paused); err != nil {
		return err
	}
	o := order{Resume: !paused}
	for _, r := range e.runners() {
		if r.Family == family {
			o.Bridges = append(o.Bridges, r.Name)
		}
	}
	_, err := e.tell(ctx, o)
	return err
}

// SetAside has a stopped bridge park the records that it waits at, and a tripped
// one the whole run of rejected records.
func (e *Engine) SetAside(ctx context.Context, name string) error {
	return e.control(name, func(r *runner) error {
		s := r.lastStatus()
		resumed, err := e.tell(ctx, order{Bridges: []string{name}, Resume: true, SetAside: true, Waive: s.State == Tripped && len(s.Slots) > 1})
		if err == nil && !resumed {
			return fmt.Errorf("%w: it is not waiting at a rejected record", ErrState)
		}
		return err
	})
}

// AcknowledgeGaps clears the gaps that a bridge's status shows.
func (e *Engine) AcknowledgeGaps(ctx context.Context, name string) error {
	return e.control(name, func(r *runner) error {
		shown := r.lastStatus().Gaps
		if len(shown) == 0 {
			return nil
		}
		if err := r.store.ClearGaps(ctx, r.Name, shown[len(shown)-1].Time); err != nil {
			return fmt.Errorf("acknowledge gaps: %w", err)
		}
		return r.reload(ctx)
	})
}

// control runs an action on a bridge, and makes its status show it.
func (e *Engine) control(name string, act func(*runner) error) error {
	err := ErrNotFound
	if r, ok := e.fleet.Load().byName[name]; ok {
		err = act(r)
		r.refresh()
	}
	if err != nil {
		return fmt.Errorf("bridge %s: %w", name, err)
	}
	return nil
}

// tell has every node obey, and reports whether that ended a halt.
func (e *Engine) tell(ctx context.Context, o order) (resumed bool, err error) {
	outcomes, err := e.orders.AskAll(ctx, o)
	for _, each := range outcomes {
		resumed = resumed || each.Resumed
	}
	for _, r := range e.named(o.Bridges) {
		for node, each := range outcomes {
			r.hear(node, each.Reports[r.Name])
		}
		r.refresh()
	}
	return resumed, err
}

func (e *Engine) named(names []string) (runners []*runner) {
	byName := e.fleet.Load().byName
	for _, name := range names {
		if r := byName[name]; r != nil {
			runners = append(runners, r)
		}
	}
	return runners
}

func (e *Engine) obey(ctx context.Context, o order) (out outcome, err error) {
	runners := e.named(o.Bridges)
	var reading errgroup.Group
	reading.SetLimit(4)
	for _, r := range runners {
		// The store has the change, so the bridge must follow even if nobody waits for it.
		reading.Go(func() error { return r.reload(context.WithoutCancel(ctx)) })
	}
	err = reading.Wait()
	for _, r := range runners {
		if o.Resume && r.resumePumps(o) {
			out.Resumed = true
		}
		err = errors.Join(err, r.awaitDrained(ctx))
		r.refresh()
	}
	out.Reports = reportsOf(runners)
	return out, err
}

// resumePumps reports whether any was halted.
func (r *runner) resumePumps(o order) (halted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o.Waive {
		r.waivedAt = time.Now()
	}
	for _, l := range r.slots {
		if l.pump == nil || r.saved.Paused() {
			continue
		}
		if l.pump.Resume(o.SetAside) {
			halted = true
		} else if o.Waive {
			l.pump.Waive()
		}
	}
	return halted
}

// awaitDrained waits for the sessions that have been told to stop.
func (r *runner) awaitDrained(ctx context.Context) error {
	var endings []chan struct{}
	r.locked(func() {
		for _, l := range r.slots {
			if l.stopping {
				endings = append(endings, l.ended)
			}
		}
	})
	for _, ended := range endings {
		select {
		case <-ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// catchUp reloads the bridges that have changed in the store.
func (e *Engine) catchUp(ctx context.Context) error {
	revisions, err := e.opts.Store.Revisions(ctx)
	for _, r := range e.runners() {
		var known store.Bridge
		if r.locked(func() { known = r.saved }); err == nil && (revisions[r.Name] != known.Revision || known.Spread == 0) {
			err = r.reload(ctx)
			r.refresh()
		}
	}
	return err
}
