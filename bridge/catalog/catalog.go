// Package catalog keeps a snapshot of all that the connections have: streams, their
// figures, and Kafka's consumer groups. Each system of each connection is read in the
// background by itself, more often while someone looks. Only Details, Refresh and the
// resets wait for a broker.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/bridge/cluster"
	"sluice/bridge/config"
	"sluice/connectors"
)

// followEvery is how soon a change of the connections is noticed if nobody asks.
const followEvery = time.Second

// Kinds are the systems that are listed, in the order in which they are shown.
var Kinds = []connectors.Kind{connectors.Kafka, connectors.Kinesis, connectors.SQS, connectors.SNS, connectors.Lake}

// Options are what a catalog is made from.
type Options struct {
	// Directory may implement connectors.Meters.
	Directory connectors.Directory
	// Config returns what is in effect, and the same pointer until that changes.
	Config func() *config.File
	// Cluster is nil for a node that is alone.
	Cluster *cluster.Cluster
}

// Catalog is safe for concurrent use. What it returns is shared, and must not be changed.
type Catalog struct {
	opts    Options
	added   chan struct{}
	standby atomic.Bool

	mu       sync.Mutex
	followed *config.File
	all      []*system
}

// New reaches no broker.
func New(opts Options) *Catalog {
	opts.Cluster = cmp.Or(opts.Cluster, cluster.New(cluster.Options{}))
	return &Catalog{opts: opts, added: make(chan struct{}, 1)}
}

// Run is called once, and keeps the snapshot current until ctx ends.
func (c *Catalog) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	stops := map[*system]context.CancelFunc{}
	tick := time.NewTicker(followEvery)
	defer tick.Stop()
	for {
		systems := c.systems()
		for s, stop := range stops {
			if !slices.Contains(systems, s) {
				stop()
				delete(stops, s)
			}
		}
		for _, s := range systems {
			if stops[s] == nil {
				ctx, stop := context.WithCancel(ctx)
				stops[s] = stop
				running.Go(func() { s.run(ctx) })
			}
		}
		select {
		case <-tick.C:
		case <-c.added:
		case <-ctx.Done():
			return
		}
	}
}

// systems follows the config. A connection whose settings changed starts with nothing,
// since it may lead somewhere else.
func (c *Catalog) systems() []*system {
	c.mu.Lock()
	defer c.mu.Unlock()
	file := c.opts.Config()
	if file == c.followed {
		return c.all
	}
	var all []*system
	for _, name := range slices.Sorted(maps.Keys(file.Connections)) {
		connection := file.Connections[name]
		for _, kind := range Kinds {
			if kind.Traits().Connection != connection.Type() {
				continue
			}
			s := findSystem(c.all, kind, name)
			if s == nil || s.digest != connection.Digest {
				s = newSystem(c.opts, &c.standby, connectors.Address{Kind: kind, Connection: name}, connection.Digest)
				s.failed = func() { c.recheck(name) }
			}
			all = append(all, s)
		}
	}
	c.followed, c.all = file, all
	connectors.Wake(c.added)
	return all
}

// recheck hurries the systems of a connection that still seem to answer. They may rest for
// minutes, and the connection would pass for healthy meanwhile.
func (c *Catalog) recheck(connection string) {
	for _, s := range c.within(Scope{Connection: connection}) {
		if s.snapshot.Load().Problem == nil {
			s.hurry()
		}
	}
}

func findSystem(all []*system, kind connectors.Kind, connection string) *system {
	if i := slices.IndexFunc(all, func(s *system) bool { return s.Kind == kind && s.Connection == connection }); i >= 0 {
		return all[i]
	}
	return nil
}

// System is how the reading of one system of one connection went.
type System struct {
	Kind       connectors.Kind
	Connection string
	// At is when it was last read whole, and is zero until it has been.
	At time.Time
	// Problem says why the last try failed. What was read before is kept.
	Problem  error
	Withheld connectors.Withheld
	// Unused marks a Problem that is no fault: the system has never been listed, another of
	// its connection has, and no setting names it.
	Unused bool
	// Streams counts them. Metered is set if CloudWatch is asked too.
	Streams int
	Metered bool
}

// Unlisted is true if the Problem is only that its policy allows no listing, which bridges
// do without. A lake cannot.
func (s System) Unlisted() bool {
	return s.Kind != connectors.Lake && errors.Is(s.Problem, connectors.ErrDenied)
}

// Scope chooses systems. Its zero value is all of them.
type Scope struct {
	Kind       connectors.Kind
	Connection string
	// May, if set, says whether a connection may be seen.
	May func(connection string) bool
}

func (c *Catalog) within(scope Scope) []*system {
	return slices.DeleteFunc(slices.Clone(c.systems()), func(s *system) bool {
		return cmp.Or(scope.Kind, s.Kind) != s.Kind || cmp.Or(scope.Connection, s.Connection) != s.Connection || scope.May != nil && !scope.May(s.Connection)
	})
}

// Systems lists them by connection.
func (c *Catalog) Systems(scope Scope) (systems []System) {
	for _, s := range c.within(scope) {
		read := s.snapshot.Load().System
		read.Unused = read.Problem != nil && read.At.IsZero() && c.unused(s)
		systems = append(systems, read)
	}
	return systems
}

func (c *Catalog) unused(s *system) bool {
	listed := func(other *system) bool { return !other.snapshot.Load().At.IsZero() }
	names := func(a connectors.Address) bool { return a.Kind == s.Kind && a.Connection == s.Connection }
	uses := func(b config.Bridge) bool { return names(b.From) || names(b.To) }
	file := c.opts.Config()
	return slices.ContainsFunc(c.within(Scope{Connection: s.Connection}), listed) &&
		!slices.ContainsFunc(file.Defined(), uses) && !slices.ContainsFunc(file.DeadLetterQueues, names)
}

// StandBy says whether another node keeps watch. If so, what AWS bills for is seldom read
// unless someone is looking, and CloudWatch not at all.
func (c *Catalog) StandBy(standby bool) {
	if c.standby.Swap(standby) != standby {
		for _, s := range c.systems() {
			connectors.Wake(s.wake)
		}
	}
}

// Watch says that someone is looking, so that the systems are read more often for a while.
func (c *Catalog) Watch(scope Scope) {
	for _, s := range c.within(scope) {
		s.watch()
	}
}

// Refresh has the systems read again, and returns when they have been, or when ctx ends.
// A system's failure is no error: Systems tells of it. CloudWatch keeps its own pace.
func (c *Catalog) Refresh(ctx context.Context, scope Scope) error {
	var rounds []<-chan struct{}
	for _, s := range c.within(scope) {
		rounds = append(rounds, s.hurry())
	}
	for _, done := range rounds {
		select {
		case <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Await returns at once if the systems have been read at some time. If one has not, it waits
// for its first try, and returns why that failed.
func (c *Catalog) Await(ctx context.Context, scope Scope) error {
	for _, s := range c.within(scope) {
		select {
		case <-s.tried:
		case <-ctx.Done():
			return s.unanswered()
		}
		if read := s.snapshot.Load(); read.At.IsZero() {
			return connectors.NothingWritten(cmp.Or(read.Problem, s.unanswered()))
		}
	}
	return nil
}
