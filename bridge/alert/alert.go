// Package alert holds subjects against rules, keeps the alerts that follow, and tells
// channels when each fires, spreads in a family, and clears.
package alert

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"sluice/bridge/cluster"
	"sluice/bridge/config"
	"sluice/bridge/secrets"
	"sluice/connectors"
	"sluice/store"
)

var (
	// ErrNotFound means that no channel, rule or silence has the name or id.
	ErrNotFound = store.ErrNotFound
	// ErrConflict means that a change is well formed, and does not fit what is set now.
	ErrConflict = errors.New("nothing was changed")
)

// spreadTime bounds the wait for the other nodes to learn of a change.
const spreadTime = 2 * time.Second

// Options are what a Service works with.
type Options struct {
	Store   *store.Store
	Secrets *secrets.Box
	// Cluster spreads changes to the other nodes. Without one, the service is alone.
	Cluster *cluster.Cluster
	// Config gives what is in effect.
	Config    func() *config.File
	Directory connectors.Directory
	// Post sends JSON to a URL, once. Its error holds no part of the URL.
	Post func(ctx context.Context, url string, body []byte) error
	// URL is where people reach the dashboard.
	URL string
	// Log may be nil.
	Log *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	opts Options
	// wake has the outbox looked at now.
	wake chan struct{}
	// changing is held from checking a change of settings until it is in effect.
	changing sync.Mutex
	// loading keeps an older reading of the store from replacing a newer.
	loading sync.Mutex
	topic   *cluster.Topic

	// stepping is held by Step, and guards what it remembers.
	stepping sync.Mutex
	watches  map[key]*watch
	began    time.Time

	mu       sync.Mutex
	settings *settings
	silences []store.Silence
	firing   []Firing
}

// Firing is an alert that has not cleared, in its latest words.
type Firing struct {
	store.Alert
	// Silenced is when its silences end, or zero.
	Silenced time.Time
}

// New reads the store. The alerts that were firing go on, and nobody is told again.
func New(ctx context.Context, opts Options) (*Service, error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	s := &Service{opts: opts, wake: make(chan struct{}, 1)}
	s.topic = cluster.NewTopic(cmp.Or(opts.Cluster, cluster.New(cluster.Options{})), "alerts", s.load)
	return s, errors.Join(s.load(ctx), s.Inherit(ctx))
}

// Inherit forgets what Step remembers, and goes on from the alerts that the store has as firing.
// A node calls it before it takes over Step and Run from another.
func (s *Service) Inherit(ctx context.Context) error {
	alerts, err := s.opts.Store.FiringAlerts(ctx)
	if err = errors.Join(err, s.topic.CatchUp(ctx)); err != nil {
		return err
	}
	s.stepping.Lock()
	defer s.stepping.Unlock()
	s.watches, s.began = map[key]*watch{}, time.Time{}
	for _, a := range alerts {
		s.watches[key{a.Rule, subjectKey{a.SubjectType, a.Subject}}] = &watch{alert: a, inherited: true}
	}
	s.publish(s.Silences(time.Now()))
	return nil
}

// Show sets what Firing returns, on a node where Step is not called.
func (s *Service) Show(firing []Firing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.firing = firing
}

// Follow takes in the settings and silences that other nodes change, until ctx ends.
func (s *Service) Follow(ctx context.Context) { s.topic.Follow(ctx) }

func (s *Service) load(ctx context.Context) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	defer s.hurry()
	return errors.Join(s.loadSettings(ctx), s.loadSilences(ctx))
}

// changed puts what was just stored into effect on every node.
func (s *Service) changed(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	defer s.topic.Spread(ctx, spreadTime)
	return s.load(ctx)
}

// Firing returns the alerts that have not cleared, newest first.
func (s *Service) Firing() []Firing {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Clone(s.firing)
	slices.SortFunc(all, func(a, b Firing) int { return cmp.Compare(b.ID, a.ID) })
	return all
}

// Cleared returns up to limit of the cleared alerts that keep accepts, with ids below before
// (0 for no bound), newest first, and the cursor of the next page, or 0.
func (s *Service) Cleared(ctx context.Context, before int64, limit int, keep func(store.Alert) bool) (page []store.Alert, next int64, err error) {
	for size := limit + 1; ; size = max(size, 1000) {
		some, err := s.opts.Store.ClearedAlerts(ctx, before, size)
		if err != nil {
			return nil, 0, err
		}
		for _, a := range some {
			if before = a.ID; keep(a) {
				page = append(page, a)
			}
		}
		if len(page) > limit {
			return page[:limit], page[limit-1].ID, nil
		} else if len(some) < size {
			return page, 0, nil
		}
	}
}
