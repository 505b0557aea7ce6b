package bridge

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/bridge/config"
	"sluice/bridge/rules"
	"sluice/connectors"
	"sluice/store"
)

// readTime bounds a read of what is saved about a bridge.
const readTime = 5 * time.Second

// runner is one bridge on this node: it runs the slots whose leases the node has, and
// knows how the others are doing.
type runner struct {
	config.Bridge
	manner
	engine *Engine
	// directory is asked for each use of a connection, since its settings can change.
	directory connectors.Directory
	// rules and faults are nil for a bridge without any.
	rules  *rules.Set
	faults *faults
	store  *store.Store
	log    *slog.Logger
	// slots has one for each that the bridge can have.
	slots []*slot

	// acting is held by a rewind that is under way.
	acting sync.Mutex
	// retired belongs to acting, and is set once the runner has made way for another.
	retired bool
	// quit ends what is running, after which lastErr says why a checkpoint was not saved.
	quit    context.CancelFunc
	running sync.WaitGroup
	lastErr error
	// reloading keeps an older reading of the store from replacing a newer one.
	reloading sync.Mutex
	revised   chan struct{}

	mu sync.Mutex
	// saved mirrors the store, as of its revision. It is replaced, and never changed.
	saved store.Bridge
	// mine are the reports of the slots that this node holds, and heard the last of each slot.
	mine  []report
	heard map[int]heard
	// waivedAt is when a trip was last set aside, which also holds for a slot that was starting.
	waivedAt time.Time
	watch
	judge judge
}

// manner is how a runner reads, writes and parks. A bridge's follows from its
// settings, and a task brings its own.
type manner struct {
	open func(context.Context, connectors.SourceSpec) (connectors.Source, error)
	// shared says that other nodes may hold its slots.
	shared bool
	// queue says that the source hands out messages, not a log.
	queue, ordered, verbatim bool
	// ruled says that the source has applied the rules already.
	ruled bool
	// kin is what the runner's dead letters have in common.
	kin store.Kinship
	// failed, if set, takes rejected records in place of the store.
	failed func(context.Context, []store.DeadLetter) error
}

func (e *Engine) bridgeRunner(b config.Bridge) (*runner, error) {
	return e.newRunner(b, manner{
		open: func(ctx context.Context, spec connectors.SourceSpec) (connectors.Source, error) {
			from, err := e.opts.Directory.Connector(b.From)
			if err != nil {
				return nil, err
			}
			return from.OpenSource(ctx, spec)
		},
		shared: e.opts.Cluster.Shared(),
		queue:  !b.From.Kind.Traits().Log, ordered: ordered(b), kin: store.Kinship{Bridge: b.Name, Origin: b.From, Destination: b.To, Masked: b.Rules.Hides()},
	})
}

// newRunner does no I/O, so the runner has yet to read what is saved.
func (e *Engine) newRunner(b config.Bridge, m manner) (r *runner, err error) {
	opts := e.opts
	r = &runner{
		Bridge: b, manner: m, engine: e, directory: opts.Directory, store: opts.Store,
		log: opts.Log.With("bridge", b.Name), revised: make(chan struct{}, 1), heard: map[int]heard{},
	}
	for number := 0; number == 0 || m.shared && number < maxSlots; number++ {
		r.slots = append(r.slots, &slot{runner: r, number: number, held: !m.shared, wake: make(chan struct{}, 1), step: stepConnect})
	}
	if !m.ruled {
		r.rules, err = rules.Compile(b, opts.Codec)
	}
	if !b.Rules.Faults.IsZero() {
		r.faults = newFaults(e, b)
	}
	return r, err
}

func (r *runner) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// run asks for the leases of the slots that the bridge has, until ctx ends. The error says
// why a last checkpoint was not saved.
func (r *runner) run(ctx context.Context) error {
	var (
		keeping errgroup.Group
		quits   []context.CancelFunc
	)
	for ctx.Err() == nil {
		want := 1
		if r.divisible() {
			r.locked(func() { want = min(max(r.saved.Spread, 1), len(r.slots)) })
		}
		for len(quits) < want {
			l := r.slots[len(quits)]
			wanted, quit := context.WithCancel(ctx)
			quits = append(quits, quit)
			keeping.Go(func() error {
				if err := l.keep(wanted); ctx.Err() != nil {
					return err
				}
				return nil // the first slot recovers what a recalled one left
			})
		}
		for ; len(quits) > want; quits = quits[:len(quits)-1] {
			quits[len(quits)-1]()
		}
		select {
		case <-r.revised:
		case <-ctx.Done():
		}
	}
	return keeping.Wait()
}

// reload reads the mirror of the store again, and has the slots follow it.
func (r *runner) reload(ctx context.Context) error {
	_, err := r.read(ctx)
	return err
}

// read is reload, and returns what it read, which must not be changed.
func (r *runner) read(ctx context.Context) (store.Bridge, error) {
	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	r.reloading.Lock()
	defer r.reloading.Unlock()
	saved, err := r.store.Bridge(ctx, r.Name)
	if err != nil {
		return saved, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.saved
	if r.saved = saved; saved.Revision == last.Revision && saved.Spread == last.Spread {
		return saved, nil
	}
	for _, l := range r.slots {
		if l.conform(); saved.Paused() || saved.Generation != last.Generation {
			l.err = nil
		}
		connectors.Wake(l.wake)
	}
	connectors.Wake(r.revised)
	return saved, nil
}

// ended is that of connectors.SourceSpec.
func (r *runner) ended(lane string) (at connectors.Position, ended bool) {
	r.locked(func() { at = r.saved.Positions[lane] })
	return at, at.Closed
}

// stateOf is the state of a bridge that err holds back.
func stateOf(err error) State {
	switch {
	case errors.Is(err, connectors.ErrReplaced):
		return Replaced
	case connectors.ClassOf(err) == connectors.ClassBlocked:
		return Blocked
	}
	return Retrying
}
