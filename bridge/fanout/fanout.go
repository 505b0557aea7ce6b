// Package fanout deregisters the fan-out consumers that no bridge uses any more. They are
// billed by the hour, and a stream has room for few.
package fanout

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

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
	// warned belongs to Run.
	warned map[store.FanOut]bool

	mu sync.Mutex
	// used are those of this node's bridges, and dropped those that they used until the last sweep.
	used, dropped []store.FanOut
}

// New does no I/O.
func New(db *store.Store, directory connectors.Directory, log *slog.Logger) *Sweeper {
	return &Sweeper{store: db, directory: directory, log: log, wake: make(chan struct{}, 1), warned: map[store.FanOut]bool{}}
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
	// Another node may have swept one away while this node's bridge went on, and registered it again.
	if err := s.store.AddFanOuts(context.WithoutCancel(ctx), known); err != nil {
		return err
	}
	recorded, err := s.store.FanOuts(ctx)
	for _, f := range recorded {
		if s.uses(f) {
			continue
		}
		if failure := s.deregister(ctx, f); failure == nil {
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

func (s *Sweeper) uses(f store.FanOut) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.used, f)
}

func (s *Sweeper) deregister(ctx context.Context, f store.FanOut) error {
	c, err := s.directory.Connector(f.Stream)
	if err != nil {
		return err
	}
	registrar, ok := c.(connectors.Registrar)
	if !ok {
		return fmt.Errorf("%s has no consumers", f.Stream)
	}
	return registrar.Deregister(ctx, f.Stream.Name, f.Bridge)
}
