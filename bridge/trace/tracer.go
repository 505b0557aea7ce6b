package trace

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// MaxRuns bounds the traces under way.
	MaxRuns = 4
	// Pages can ask again for the last maxKept traces, until keptFor after their start.
	maxKept = 32
	keptFor = 15 * time.Minute
)

// ErrBusy means that MaxRuns traces are under way.
var ErrBusy = errors.New("too many traces are under way: try again when one has ended")

// Tracer runs traces. It is safe for concurrent use.
type Tracer struct {
	opts  Options
	turns *semaphore.Weighted
	// life ends when Run does.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	active int
	// kept is oldest first.
	kept []kept
}

type kept struct {
	*Run
	name  string
	began time.Time
}

// New reaches nothing.
func New(opts Options) *Tracer {
	t := &Tracer{opts: opts, turns: semaphore.NewWeighted(atOnce)}
	t.life, t.end = context.WithCancel(context.Background())
	return t
}

// Run stops the traces when ctx ends, and waits for them.
func (t *Tracer) Run(ctx context.Context) {
	<-ctx.Done()
	t.mu.Lock()
	t.end()
	t.mu.Unlock()
	t.running.Wait()
}

// Start returns the trace that is kept under a name, or else starts one and keeps it. The
// name must stand for the query too, and is empty for a trace that is not kept. A trace
// outlives ctx.
func (t *Tracer) Start(ctx context.Context, name string, q Query) (*Run, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = slices.DeleteFunc(t.kept, func(k kept) bool { return time.Since(k.began) > keptFor })
	if i := slices.IndexFunc(t.kept, func(k kept) bool { return k.name == name }); i >= 0 {
		return t.kept[i].Run, nil
	}
	if t.active >= MaxRuns || t.life.Err() != nil {
		return nil, ErrBusy
	}
	r := &Run{opts: t.opts, query: q, turns: t.turns, done: make(chan struct{})}
	if err := r.plan(ctx); err != nil {
		return nil, err
	}
	reading, stop := context.WithTimeout(t.life, MaxTime)
	r.stop = stop
	if name != "" {
		t.kept = append(t.kept[max(len(t.kept)+1-maxKept, 0):], kept{r, name, time.Now()})
	}
	t.active++
	t.running.Go(func() {
		r.run(t.life, reading)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.active--
	})
	return r, nil
}
