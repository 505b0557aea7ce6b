package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sluice/connectors"
)

const (
	// watchedFor is how long a look keeps a system at its quicker pace.
	watchedFor = 30 * time.Second
	// listTime lets an account's 4,000 Kinesis streams be described at their pace.
	listTime = 15 * time.Minute
	// restFactor keeps a slow system from being asked for more than a fifth of the time.
	restFactor = 4
	// hurryFactor is how many times its quicker pace a system can be hurried to.
	hurryFactor = 60
	// standbyFactor is how many times longer a billed system rests on a node that stands by.
	standbyFactor = 6
)

var (
	defaultPace = connectors.Pace{Watched: 15 * time.Second, Idle: 5 * time.Minute}
	// A failure that may pass is tried again sooner than a refusal.
	failedPace  = connectors.Pace{Watched: 5 * time.Second, Idle: 30 * time.Second}
	refusedPace = connectors.Pace{Watched: 30 * time.Second, Idle: 5 * time.Minute}
)

// system is one kind of system on one connection. Its address has no name.
type system struct {
	connectors.Address
	opts     Options
	standby  *atomic.Bool
	digest   [sha256.Size]byte
	snapshot atomic.Pointer[snapshot]
	wake     chan struct{}
	details  detailCache
	// tried is closed at the end of the first round.
	tried <-chan struct{}
	// failed is called when a system that answered stops doing so.
	failed func()

	// These belong to run. listed is the snapshot without CloudWatch's figures, and is nil
	// after a failure.
	listed   *snapshot
	readings readings
	trails   trails

	mu        sync.Mutex
	watchedAt time.Time
	// next is closed at the end of the next round to begin, and hurried is set if someone waits for it.
	next    chan struct{}
	hurried bool
	// moved holds the groups that were reset since a round last began.
	moved []string
}

// snapshot never changes once it is stored.
type snapshot struct {
	System
	pace connectors.Pace
	// streams and groups are by name.
	streams []*Stream
	groups  []*Group
}

func newSystem(opts Options, standby *atomic.Bool, a connectors.Address, digest [sha256.Size]byte) *system {
	s := &system{Address: a, opts: opts, standby: standby, digest: digest, wake: make(chan struct{}, 1), next: make(chan struct{}), details: newDetailCache()}
	s.tried = s.next
	s.snapshot.Store(&snapshot{System: System{Kind: a.Kind, Connection: a.Connection}})
	return s
}

func (s *system) unanswered() error {
	return connectors.Retry(fmt.Errorf("connection %s has not answered yet", s.Connection))
}

func (s *system) watch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.watchedAt) > watchedFor {
		connectors.Wake(s.wake)
	}
	s.watchedAt = time.Now()
}

func (s *system) watched() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.watchedAt) <= watchedFor
}

// hurry starts a round as soon as can be, and returns what its end closes.
func (s *system) hurry(moved ...string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hurried, s.moved = true, append(s.moved, moved...)
	connectors.Wake(s.wake)
	return s.next
}

func (s *system) run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	for range detailWorkers {
		helpers.Go(func() { s.serveDetails(ctx) })
	}
	defer func() { close(s.next) }()
	for ctx.Err() == nil {
		s.mu.Lock()
		done, moved := s.next, s.moved
		s.next, s.hurried, s.moved = make(chan struct{}), false, nil
		s.mu.Unlock()
		for _, group := range moved {
			delete(s.trails, group)
		}
		began := time.Now()
		pace := s.round(ctx)
		close(done)
		s.rest(ctx, pace, began)
	}
}

// rest returns when the next round is due, which a look or a hurry brings forward.
func (s *system) rest(ctx context.Context, pace connectors.Pace, began time.Time) {
	ended := time.Now()
	for ctx.Err() == nil {
		s.mu.Lock()
		hurried := s.hurried
		s.mu.Unlock()
		due := ended.Add(pace.Idle)
		if s.standby.Load() && s.Kind != connectors.Kafka && s.listed != nil {
			due = ended.Add(standbyFactor * pace.Idle)
		}
		if hurried {
			due = began.Add(pace.Watched / hurryFactor)
		} else if s.watched() {
			due = ended.Add(max(pace.Watched, min(restFactor*ended.Sub(began), pace.Idle)))
		}
		if time.Until(due) <= 0 {
			return
		}
		select {
		case <-time.After(time.Until(due)):
		case <-s.wake:
			s.measure(ctx)
		case <-ctx.Done():
		}
	}
}

// round reads the system, and says how soon to do so again.
func (s *system) round(ctx context.Context) connectors.Pace {
	ctx, cancel := context.WithTimeout(ctx, listTime)
	defer cancel()
	listing, err := s.list(ctx)
	if err != nil {
		s.snapshot.Store(s.snapshot.Load().spoiled(err))
		if s.listed != nil {
			s.listed = nil
			s.failed()
		}
		if connectors.ClassOf(err) == connectors.ClassBlocked {
			return refusedPace
		}
		return failedPace
	}
	s.listed = s.digestListing(listing, time.Now())
	s.snapshot.Store(s.readings.apply(s.listed))
	s.measure(ctx)
	return s.listed.pace
}

// list shows the names first where there is nothing to show, since figures can take minutes.
func (s *system) list(ctx context.Context) (listing connectors.Listing, _ error) {
	c, err := s.opts.Directory.Connector(s.Address)
	if err != nil {
		return listing, err
	}
	cataloger, detailed := c.(connectors.Cataloger)
	shown := s.snapshot.Load()
	if lister, ok := c.(connectors.Lister); ok && (!detailed || shown.At.IsZero()) {
		names, err := lister.Names(ctx)
		for _, name := range names {
			listing.Streams = append(listing.Streams, connectors.StreamInfo{Name: name})
		}
		if err != nil || !detailed {
			return listing, err
		}
		s.snapshot.Store(s.digestListing(listing, time.Time{}))
	}
	if !detailed {
		return listing, nil
	}
	return cataloger.Catalog(ctx)
}

// digestListing makes the snapshot that follows the present one.
func (s *system) digestListing(listing connectors.Listing, now time.Time) *snapshot {
	last := s.snapshot.Load()
	next := &snapshot{
		System: System{Kind: s.Kind, Connection: s.Connection, At: now, Withheld: listing.Withheld, Streams: len(listing.Streams)},
		pace:   cmp.Or(listing.Pace, defaultPace),
	}
	next.streams = streamsOf(listing.Streams, last, now)
	next.groups = s.groupsOf(listing, last, next)
	for _, g := range next.groups {
		for _, t := range g.Topics {
			if stream := next.stream(t.Name); stream != nil {
				stream.count(g.Name, t)
			}
		}
	}
	return next
}

// spoiled is the snapshot after a failed round.
func (s snapshot) spoiled(err error) *snapshot {
	if s.Problem == nil {
		s.streams = copies(s.streams, func(s *Stream) { s.Stale = true })
		s.groups = copies(s.groups, func(g *Group) { g.Stale = true })
	}
	s.Problem = err
	return &s
}

func copies[T any](all []*T, change func(*T)) []*T {
	changed := make([]*T, len(all))
	for i, each := range all {
		changed[i] = new(*each)
		change(changed[i])
	}
	return changed
}
