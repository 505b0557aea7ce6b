package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/connectors"
)

// Mode says how much a load takes.
type Mode string

// The modes of a load.
const (
	// Sample copies about SampleSize messages.
	Sample Mode = "sample"
	// All copies every message that the queue will show.
	All Mode = "all"
	// Custody moves every message of an SQS queue into the store.
	Custody Mode = "custody"
)

// SampleSize is the number of messages after which a sample stops.
const SampleSize = 100

// Load is a load's progress, or what it covered.
type Load struct {
	Mode    Mode      `json:"mode"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Expected is about how many messages there were to load.
	Expected int64 `json:"expected"`
	// Seen messages were read. Added of them were new, and Taken were deleted from
	// the queue under custody.
	Seen  int64 `json:"seen"`
	Added int64 `json:"added"`
	Taken int64 `json:"taken"`
	// Deferred messages were not copied, since the records that they point to could
	// not be fetched.
	Deferred int64 `json:"deferred"`
	// Gone copies were of messages that had left the queue.
	Gone int64 `json:"gone"`
	// Oldest is when retention began for the oldest message that was seen and left.
	Oldest time.Time `json:"oldest,omitzero"`
	// Complete is set if every message was seen and copied.
	Complete bool `json:"complete"`
	// Summary says in words what was covered, and why the load stopped.
	Summary string `json:"summary,omitempty"`
	// Error is set if the load failed.
	Error string `json:"error,omitempty"`
}

// The refusals of StartLoad, beside ErrUnknownQueue.
var (
	ErrLoading   = errors.New("the queue is being loaded already")
	ErrRedriving = errors.New("SQS's own redrive is moving messages out of the queue")
	ErrMode      = errors.New("no such way to load this queue")
)

// StartLoad starts a load in the background, which outlives ctx and first waits for the
// queue's hold. Queue shows its progress, and then what it covered.
func (in *Inbox) StartLoad(ctx context.Context, addr connectors.Address, mode Mode) error {
	if mode != Sample && mode != All && (mode != Custody || addr.Kind.Traits().Log) {
		return fmt.Errorf("load %s as %q: %w: choose sample, all or, for an SQS queue, custody", addr, mode, ErrMode)
	}
	q, err := in.known(ctx, addr)
	if err == nil {
		err = in.topic.CatchUp(ctx)
	}
	if err == nil && mode == Custody {
		_, err = in.permit(ctx, q, mode)
	}
	if err == nil {
		err = in.launch(q, mode)
	}
	if err != nil {
		return fmt.Errorf("load %s: %w", addr, err)
	}
	in.spread(ctx)
	return nil
}

// prepare makes sure that a queue's last load and its feeders are known, since a letter
// keeps the origin that it is first given.
func (in *Inbox) prepare(ctx context.Context, addr connectors.Address) (q *queue, err error) {
	var s *site
	if in.locked(func() { s = in.site(addr.Connection) }); s == nil {
		return nil, fmt.Errorf("%w: there is no connection named %q", ErrUnknownQueue, addr.Connection)
	}
	if err := in.restore(ctx); err != nil {
		return nil, err
	}
	var known bool
	due := func() bool { return s.surveyedAt.IsZero() || s.unsure }
	if in.locked(func() { q, known = in.queue(addr), !due() }); !known {
		in.survey(ctx, s, due)
	}
	return q, ctx.Err()
}

// known returns a listed queue, and waits for a first survey only if it is not listed yet.
func (in *Inbox) known(ctx context.Context, addr connectors.Address) (q *queue, err error) {
	if _, listed := in.Queue(addr); !listed {
		if _, err := in.prepare(ctx, addr); err != nil {
			return nil, err
		}
	}
	if _, listed := in.Queue(addr); !listed {
		return nil, ErrUnknownQueue
	}
	in.locked(func() { q = in.queue(addr) })
	return q, nil
}

// permit counts a queue, and refuses custody while the service's own redrive runs.
func (in *Inbox) permit(ctx context.Context, q *queue, mode Mode) (connectors.QueueState, error) {
	state, err := in.count(ctx, q)
	if err == nil && mode == Custody && state.Redriving {
		err = ErrRedriving
	}
	return state, err
}

func (in *Inbox) launch(q *queue, mode Mode) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if q.loader != nil || in.loadingElsewhere(q) != nil {
		return ErrLoading
	}
	if err := in.life.Err(); err != nil {
		return errors.New("the server is shutting down")
	}
	ctx, cancel := context.WithCancel(in.life)
	l := in.newLoader(q, mode, cancel)
	in.loads.Go(func() {
		defer cancel()
		defer l.leave()
		_, err := in.prepare(ctx, q.Address)
		if err == nil {
			err = in.holding(ctx, q.Address, l.run)
		}
		if err != nil && ctx.Err() == nil {
			in.opts.Log.Warn("a dead-letter queue was not loaded", "queue", q.Address.String(), "error", err)
		}
	})
	return nil
}

// newLoader shows the load in the queue's row, unless another waits there. The caller
// holds mu.
func (in *Inbox) newLoader(q *queue, mode Mode, cancel context.CancelFunc) *loader {
	l := &loader{in: in, queue: q, cancel: cancel, Load: Load{Mode: mode, Started: time.Now(), Expected: q.State.Visible + q.State.InFlight}}
	if q.loader == nil {
		q.loader = l
	}
	return l
}

// CancelLoad ends the queue's load, if one is under way on any node. What it copied stays.
func (in *Inbox) CancelLoad(ctx context.Context, addr connectors.Address) error {
	_, err := in.cancels.AskAll(ctx, addr)
	return err
}

func (in *Inbox) cancelHere(_ context.Context, addr connectors.Address) (struct{}, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if q := in.queues[addr]; q != nil && q.loader != nil {
		q.loader.cancel()
	}
	return struct{}{}, nil
}

// Refresh loads whatever is new, and receives nothing if the queue's count shows
// nothing new. It takes the queue's hold, so the caller must not have it.
func (in *Inbox) Refresh(ctx context.Context, addr connectors.Address) error {
	q, err := in.prepare(ctx, addr)
	if err == nil {
		err = in.holding(ctx, addr, func(ctx context.Context) error { return in.refresh(ctx, q) })
	}
	if err != nil {
		return fmt.Errorf("refresh %s: %w", addr, err)
	}
	return nil
}

func (in *Inbox) refresh(ctx context.Context, q *queue) error {
	state, err := in.count(ctx, q)
	if err != nil || state.Visible == 0 {
		return err
	}
	if !q.Address.Kind.Traits().Log {
		var surplus int64
		in.locked(func() { surplus = q.account.Surplus })
		copies, _, err := in.opts.Store.CountCopies(ctx, q.Address)
		if err != nil || state.Visible+state.InFlight == copies+surplus {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var l *loader
	in.locked(func() { l = in.newLoader(q, All, cancel) })
	return l.run(ctx)
}
