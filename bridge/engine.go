// Package bridge runs bridges: it opens their ends, recovers their positions,
// keeps a pump going for each, and reports how they are doing.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"sluice/bridge/budget"
	"sluice/bridge/cluster"
	"sluice/bridge/config"
	"sluice/codec"
	"sluice/connectors"
	"sluice/store"
)

// memoryBudget is the bytes of records that all bridges together hold.
const memoryBudget = 28 << 20

var (
	// ErrNotFound means that no bridge has the name.
	ErrNotFound = errors.New("no such bridge")
	// ErrState means that an action does not fit what the bridge is doing.
	ErrState = errors.New("not possible now")
)

// Options is what an engine runs.
type Options struct {
	Store     *store.Store
	Directory connectors.Directory
	// Cluster spreads the slots over the nodes. Without one, the engine is alone.
	Cluster *cluster.Cluster
	// Codec decodes for the rules. Without one, there are no schemas and no registry.
	Codec *codec.Codec
	// Bridges are run until Apply gives others.
	Bridges []config.Bridge
	// Log gets each change of a bridge's state. It may be nil.
	Log *slog.Logger
}

// Engine runs bridges. It is safe for concurrent use.
type Engine struct {
	opts  Options
	pool  *budget.Pool
	fleet atomic.Pointer[fleet]
	began time.Time
	// reported is what the other nodes last said, by node.
	reported atomic.Pointer[map[string]reports]

	orders  cluster.Service[order, outcome]
	rewinds cluster.Service[rewinding, struct{}]

	// held counts the slots that this node runs, among which the pool is divided.
	dividing sync.Mutex
	held     int

	// applying is held while the fleet changes, and guards life, which is Run's context.
	applying sync.Mutex
	life     context.Context
}

// New reads what is stored about the bridges. It reaches no broker.
func New(ctx context.Context, opts Options) (*Engine, error) {
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	if opts.Codec == nil {
		opts.Codec = codec.Of(&config.File{})
	}
	if opts.Cluster == nil {
		opts.Cluster = cluster.New(cluster.Options{})
	}
	e := &Engine{opts: opts, pool: budget.NewPool(memoryBudget, 1), began: time.Now()}
	e.orders = cluster.Serve(opts.Cluster, "bridge.order", e.obey)
	e.rewinds = cluster.Serve(opts.Cluster, "bridge.rewind", e.rewindHere, ErrNotFound, ErrState, errMoved, connectors.ErrMissing)
	e.fleet.Store(&fleet{})
	return e, e.Apply(ctx, opts.Bridges, nil)
}

// Codec is the one that the rules decode with.
func (e *Engine) Codec() *codec.Codec { return e.opts.Codec }

func (e *Engine) runners() []*runner { return e.fleet.Load().runners }

func (e *Engine) countHeld(change int) {
	e.dividing.Lock()
	defer e.dividing.Unlock()
	e.held += change
	e.pool.Divide(e.held)
}

// countLetters leaves the last counts standing if the store cannot be read.
func (e *Engine) countLetters(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if counts, err := e.opts.Store.Unresolved(ctx); err == nil {
		for _, r := range e.runners() {
			r.mu.Lock()
			r.letters = counts[r.Name]
			r.mu.Unlock()
		}
	}
}

// Run runs every bridge until ctx ends, then drains them, which takes under 25
// seconds. One bridge's trouble never stops another. The error names the bridges
// whose last checkpoint could not be saved; they lose nothing by it.
func (e *Engine) Run(ctx context.Context) error {
	e.applying.Lock()
	e.life = ctx
	for _, r := range e.runners() {
		e.start(r)
	}
	e.applying.Unlock()
	// A node that drains still answers for its slots.
	listening, stop := context.WithCancel(context.WithoutCancel(ctx))
	var listeners sync.WaitGroup
	defer listeners.Wait()
	defer stop()
	listeners.Go(func() { e.opts.Cluster.Follow(listening, store.BridgesTopic, e.catchUp) })
	listeners.Go(func() {
		cluster.Share(listening, e.opts.Cluster, "slots", shareEvery, func() reports { return reportsOf(e.runners()) }, e.hear)
	})
	for connectors.Sleep(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second))) == nil {
		e.countLetters(ctx)
		now := time.Now()
		for _, r := range e.runners() {
			r.sample(now)
		}
	}
	e.applying.Lock()
	defer e.applying.Unlock()
	var errs []error
	for _, r := range e.runners() {
		r.running.Wait()
		errs = append(errs, r.lastErr)
	}
	return errors.Join(errs...)
}

// Bridges returns every bridge's status, in the order in which they were given.
func (e *Engine) Bridges() []Status {
	runners := e.runners()
	all := make([]Status, len(runners))
	for i, r := range runners {
		all[i] = r.lastStatus()
	}
	return all
}

// Bridge returns one bridge's status.
func (e *Engine) Bridge(name string) (Status, error) {
	r, ok := e.fleet.Load().byName[name]
	if !ok {
		return Status{}, fmt.Errorf("bridge %s: %w", name, ErrNotFound)
	}
	return r.lastStatus(), nil
}

// History returns a bridge's last 15 minutes, a sample a second, oldest first.
func (e *Engine) History(name string) []Sample { return e.Recent(name, historyLength) }

// Recent returns up to the last n samples of History.
func (e *Engine) Recent(name string, n int) []Sample {
	if r, ok := e.fleet.Load().byName[name]; ok {
		return r.samples(n)
	}
	return nil
}
