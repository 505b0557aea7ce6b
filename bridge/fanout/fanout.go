// Package fanout deregisters the fan-out consumers that no bridge uses any more. They are
// billed by the hour, and a stream has room for few.
package fanout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"sluice/bridge/cluster"
	"sluice/bridge/config"
	"sluice/connectors"
	"sluice/store"
)

const sweepEvery = time.Minute

// Sweeper is safe for concurrent use. The store knows of each consumer, so one is removed
// even if its bridge left the config file while Sluice was stopped.
type Sweeper struct {
	store     *store.Store
	directory connectors.Directory
	log       *slog.Logger
	wake      chan struct{}
	// inUse asks nodes for the consumers of their bridges, since their config files may differ.
	inUse cluster.Service[struct{}, []store.FanOut]
	// warned belongs to Run.
	warned map[store.FanOut]bool

	mu sync.Mutex
	// used are those of this node's bridges, and dropped those that they used until the last sweep.
	used, dropped []store.FanOut
}

// New does no I/O.
func New(db *store.Store, nodes *cluster.Cluster, directory connectors.Directory, log *slog.Logger) *Sweeper {
	s := &Sweeper{store: db, directory: directory, log: log, wake: make(chan struct{}, 1), warned: map[store.FanOut]bool{}}
	s.inUse = cluster.Serve(nodes, "fan-outs", func(context.Context, struct{}) ([]store.FanOut, error) { return s.own(), nil })
	return s
}

// Keep says which bridges there are, once the others have stopped. It must be called before Run.
func (s *Sweeper) Keep(bridges []config.Bridge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropped, s.used = append(s.dropped, s.used...), nil
	for _, b := range bridges {
		if b.FanOut {
			s.used = append(s.used, store.FanOut{Bridge: b.Name, Stream: b.From})
		}
	}
	connectors.Wake(s.wake)
}

// Run sweeps after each Keep, and every minute, until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-s.wake:
		case <-time.After(sweepEvery):
		case <-ctx.Done():
		}
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("fan-out consumers cannot be kept track of", "error", err)
		}
	}
}

func (s *Sweeper) sweep(ctx context.Context) error {
	s.mu.Lock()
	known := slices.Concat(s.used, s.dropped)
	s.dropped = nil
	s.mu.Unlock()
	// Another node may have swept one away while this one was no member.
	if err := s.store.AddFanOuts(context.WithoutCancel(ctx), known); err != nil {
		return err
	}
	recorded, err := s.store.FanOuts(ctx)
	if recorded = without(recorded, s.own()); len(recorded) == 0 {
		return err
	}
	byNode, err := s.inUse.AskAll(ctx, struct{}{})
	if err != nil {
		return err
	}
	used := slices.Concat(slices.Collect(maps.Values(byNode))...)
	for _, f := range without(recorded, used) {
		if failure := s.deregister(ctx, f, used); failure == nil {
			delete(s.warned, f)
			err = errors.Join(err, s.store.ForgetFanOut(ctx, f))
		} else if !s.warned[f] && ctx.Err() == nil {
			s.warned[f] = true
			s.log.Warn("a fan-out consumer that nothing uses is still registered, and Sluice will try again",
				"consumer", connectors.ConsumerName(f.Bridge), "stream", f.Stream, "error", failure)
		}
	}
	return err
}

func (s *Sweeper) own() []store.FanOut {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

func without(all, some []store.FanOut) []store.FanOut {
	return slices.DeleteFunc(all, func(f store.FanOut) bool { return slices.Contains(some, f) })
}

// deregister leaves a consumer that its bridge now reaches through another connection.
func (s *Sweeper) deregister(ctx context.Context, f store.FanOut, used []store.FanOut) error {
	for _, other := range used {
		if other.Bridge != f.Bridge || other.Stream.Name != f.Stream.Name {
			continue
		}
		was, wasErr := s.tenancy(ctx, f.Stream)
		is, isErr := s.tenancy(ctx, other.Stream)
		if err := cmp.Or(wasErr, isErr); err != nil || was == is {
			return err
		}
	}
	registrar, err := s.registrar(f.Stream)
	if err != nil {
		return err
	}
	return registrar.Deregister(ctx, f.Stream.Name, f.Bridge)
}

func (s *Sweeper) tenancy(ctx context.Context, stream connectors.Address) (string, error) {
	registrar, err := s.registrar(stream)
	if err != nil {
		return "", err
	}
	account, region, err := registrar.Tenancy(ctx)
	return account + "/" + region, err
}

func (s *Sweeper) registrar(stream connectors.Address) (connectors.Registrar, error) {
	c, err := s.directory.Connector(stream)
	if err != nil {
		return nil, err
	}
	registrar, ok := c.(connectors.Registrar)
	if !ok {
		return nil, fmt.Errorf("%s has no consumers", stream)
	}
	return registrar, nil
}
