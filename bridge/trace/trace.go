// Package trace follows records along the bridges, through dead letters and replays.
package trace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"sluice/bridge"
	"sluice/bridge/inbox"
	"sluice/bridge/replay"
	"sluice/bridge/rules"
	"sluice/bridge/search"
	"sluice/codec"
	"sluice/connectors"
	"sluice/store"
)

const (
	// MaxSightings bounds what one stream, and the dead letters, add to a trace.
	MaxSightings = 50
	// MaxTime bounds a trace.
	MaxTime = 45 * time.Second
	// MaxText bounds what is looked for, in bytes.
	MaxText = 1024
	// atOnce is how many streams all traces read at a time. It leaves places to searches.
	atOnce = search.MaxSearches / 2
	// recentJobs is how many of the newest replays a trace considers.
	recentJobs = 200
)

// ErrInvalid matches a query that cannot be traced.
var ErrInvalid = errors.New("this cannot be traced")

// Query says what to follow.
type Query struct {
	// Text is looked for in keys, headers and decoded values or, if Key is set, is the whole key.
	Text string
	Key  bool
	// Since is zero for the oldest record, and Until for now.
	Since, Until time.Time
	// May reports whether the records at all of the addresses may be read.
	May func(...connectors.Address) bool
}

func (q Query) check() error {
	switch {
	case strings.TrimSpace(q.Text) == "":
		return fmt.Errorf("%w: give a key, an id or some text", ErrInvalid)
	case len(q.Text) > MaxText:
		return fmt.Errorf("%w: the text is longer than %d bytes", ErrInvalid, MaxText)
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		return fmt.Errorf("%w: the end is before the start", ErrInvalid)
	}
	return nil
}

func (q Query) where() search.Where {
	if q.Key {
		return search.Where{Key: q.Text}
	}
	return search.Where{Text: q.Text}
}

// Options are what a Tracer reads. It changes nothing, and receives from no queue.
type Options struct {
	Store     *store.Store
	Directory connectors.Directory
	Engine    *bridge.Engine
	Inbox     *inbox.Inbox
	Replays   *replay.Manager
	Search    *search.Service
	Codec     *codec.Codec
}

// Run is one trace, under way or ended. It is safe for concurrent use.
type Run struct {
	opts  Options
	query Query
	stop  context.CancelFunc
	done  chan struct{}
	// turns is shared by all traces.
	turns *semaphore.Weighted

	// These are as they stood before anything was read, so that a record that a bridge
	// is past cannot have arrived after its destination was searched.
	bridges []carrier
	jobs    []replay.Job

	mu     sync.Mutex
	result Result
}

// carrier is a bridge, with its checkpoint and its rules.
type carrier struct {
	bridge.Status
	saved store.Bridge
	rules *rules.Set
}

// Result is a trace so far.
type Result struct {
	// Events are in order of time. They have hops and fates once the trace is Done.
	Events []*Event
	// Streams are the ends of the bridges, and the destinations of replays.
	Streams []Stream
	Letters LetterSearch
	Done    bool
}

// Stream says how far an address was searched. Queues and SNS topics never are.
type Stream struct {
	Address  connectors.Address
	Coverage search.Coverage
	Done     bool
	// Trouble says why the search failed.
	Trouble string
}

// Complete reports whether all that can be searched was, and was decoded.
func (r Result) Complete() bool {
	return r.Letters.Complete && !slices.ContainsFunc(r.Streams, func(s Stream) bool {
		return s.Address.Kind.Traits().Log && (!s.Done || s.Trouble != "" || !s.Coverage.Complete() || s.Coverage.Undecoded.Count > 0)
	})
}

// Result returns a copy that is not changed afterwards.
func (r *Run) Result() Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	result := r.result
	result.Streams, result.Events = slices.Clone(result.Streams), inOrder(result.Events)
	return result
}

// Done is closed once the result is final.
func (r *Run) Done() <-chan struct{} { return r.done }

// Stop ends the reading. What was found is kept.
func (r *Run) Stop() { r.stop() }

func (r *Run) update(change func(*Result)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.result)
}

// plan reads the store, and no broker.
func (r *Run) plan(ctx context.Context) error {
	var ends []connectors.Address
	for _, b := range r.opts.Engine.Bridges() {
		ends = append(ends, b.From, b.To)
		if !r.query.May(b.From, b.To) {
			continue
		}
		stored, err := r.opts.Store.Bridge(ctx, b.Name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		set, err := rules.Compile(b.Bridge, r.opts.Codec)
		if err != nil {
			return err
		}
		r.bridges = append(r.bridges, carrier{b, stored, set})
	}
	jobs, err := r.opts.Replays.Jobs(ctx, 0, recentJobs)
	for _, job := range jobs {
		if job.Sent == 0 || job.State.Ended() && job.EndedAt.Before(r.query.Since) {
			continue
		}
		r.jobs = append(r.jobs, job)
		for _, leg := range job.Legs {
			ends = append(ends, leg.Origin, leg.To)
		}
	}
	slices.SortFunc(ends, func(a, b connectors.Address) int { return strings.Compare(a.String(), b.String()) })
	for _, a := range slices.Compact(ends) {
		if !a.IsZero() && !a.Kind.Traits().ReplayOnly && r.query.May(a) {
			r.result.Streams = append(r.result.Streams, Stream{Address: a, Done: !a.Kind.Traits().Log})
		}
	}
	return err
}

// run reads until reading ends, and then joins what it found for as long as ctx allows.
func (r *Run) run(ctx, reading context.Context) {
	defer close(r.done)
	defer r.stop()
	var group errgroup.Group
	group.SetLimit(atOnce + 1)
	group.Go(func() error { r.searchLetters(reading); return nil })
	for i, s := range r.Result().Streams {
		if !s.Done {
			group.Go(func() error { r.searchStream(reading, i, s.Address); return nil })
		}
	}
	_ = group.Wait() // each notes its own trouble
	r.findParked(ctx)
	events := r.Result().Events
	r.join(events)
	r.update(func(result *Result) { result.Events, result.Done = events, true })
}
