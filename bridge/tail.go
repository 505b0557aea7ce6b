package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sluice/bridge/budget"
	"sluice/connectors"
)

// ErrEnough may be returned by TailOptions.Each to end the reading without error.
var ErrEnough = errors.New("enough records")

const (
	// tailMessages is how many bytes of a queue's messages Tail keeps invisible.
	tailMessages = 64 << 20
	// parallelRecords is the size of a batch that is worth a goroutine.
	parallelRecords = 256
)

// TailOptions says what Tail reads.
type TailOptions struct {
	From  connectors.Address
	Start connectors.Start
	// At, if set, is where to begin in place of Start.
	At connectors.Positions
	// Until, if set, ends the reading at that time.
	Until time.Time
	// Within is the range of records' own times, as in connectors.SourceSpec.
	Within connectors.Period
	// Queue is the subscribed queue through which an SNS topic is read.
	Queue string
	// Consume deletes a queue's messages once they are seen. It is for a queue of Sluice's own.
	Consume bool
	// Memory, if set, is shared with other readers.
	Memory *budget.Pool
	// Wanted and Ahead steer the lanes of a log, as in connectors.SourceSpec.
	Wanted func(lane string) bool
	Ahead  func() bool
	// Batches, if set, takes the place of Each. It gets every batch, also those without
	// records: a lane's in order, and different lanes' at the same time.
	Batches func(*connectors.Batch) error
	// Each gets consecutive records of one lane, by one goroutine at a time, and
	// must not keep them. An error ends the reading.
	Each func(lane string, records []connectors.Record) error
	// Warn, if set, is told of a failure that is being retried, and of a gap.
	Warn func(error)
}

// Tail reads an address as a browser: it moves no offset and deletes nothing. A
// queue's messages are received, which raises their receive counts, and stay
// invisible until Tail returns, so that each is seen once. Tail returns nil at
// Until, on ErrEnough, and when ctx ends.
func Tail(ctx context.Context, dir connectors.Directory, opts TailOptions) error {
	err := tail(ctx, dir, opts)
	if err == nil || errors.Is(err, ErrEnough) || ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("read %s: %w", opts.From, err)
}

func tail(ctx context.Context, dir connectors.Directory, opts TailOptions) error {
	from, err := dir.Connector(opts.From)
	if err != nil {
		return err
	}
	open, cancel := context.WithTimeout(ctx, openTime)
	defer cancel()
	spec := connectors.SourceSpec{Name: opts.From.Name, Until: opts.Until, Within: opts.Within, Queue: opts.Queue, Wanted: opts.Wanted, Ahead: opts.Ahead}
	if opts.Consume {
		spec.Bridge = opts.Queue
	}
	source, err := from.OpenSource(open, spec)
	if err != nil {
		return err
	}
	defer func() {
		closing, cancel := context.WithTimeout(context.Background(), openTime)
		defer cancel()
		_ = source.Close(closing) // unreleased messages come back by themselves
	}()
	at := opts.At
	if at == nil {
		if at, err = source.Locate(open, opts.Start); err != nil {
			return err
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	in := &tailIntake{Share: cmp.Or(opts.Memory, budget.NewPool(memoryBudget, 1)).Open(), opts: opts, source: source, ctx: ctx, stop: stop, latest: map[string]chan struct{}{}}
	defer in.Close()
	if opts.Batches != nil {
		// No destination sets a pace, and a reader that gets few turns needs large ones.
		in.Widen()
	}
	err = source.Run(ctx, at, in)
	if in.working.Wait(); ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}

type tailIntake struct {
	*budget.Share
	opts    TailOptions
	source  connectors.Source
	ctx     context.Context
	stop    context.CancelCauseFunc
	working sync.WaitGroup
	// alone is held while Each runs.
	alone sync.Mutex

	mu sync.Mutex
	// latest is closed when a lane's newest batch is dealt with.
	latest   map[string]chan struct{}
	received int
	warnedAt time.Time
}

func (*tailIntake) Ready(ctx context.Context) error { return ctx.Err() }
func (*tailIntake) Confirm(*connectors.Batch)       {}

func (in *tailIntake) Push(b *connectors.Batch) {
	bytes, done := b.Bytes, make(chan struct{})
	in.Hold(bytes)
	in.mu.Lock()
	previous := in.latest[b.Lane]
	in.latest[b.Lane] = done
	in.mu.Unlock()
	work := func() {
		defer close(done)
		defer in.Finish(bytes)
		if previous != nil {
			<-previous
		}
		in.deliver(b)
		in.settle(b)
	}
	if in.opts.Batches != nil && len(b.Records) >= parallelRecords {
		in.working.Go(work)
	} else {
		work()
	}
}

func (in *tailIntake) deliver(b *connectors.Batch) {
	if b.Gap != "" && in.opts.Warn != nil {
		in.opts.Warn(errors.New(b.Gap))
	}
	if b.Rejected != nil && in.opts.Warn != nil {
		in.opts.Warn(b.Rejected)
	}
	if in.opts.Batches == nil {
		in.alone.Lock()
		defer in.alone.Unlock()
	}
	var err error
	switch {
	case in.ctx.Err() != nil:
	case in.opts.Batches != nil:
		err = in.opts.Batches(b)
	case len(b.Records) > 0:
		err = in.opts.Each(b.Lane, b.Records)
	}
	if err != nil {
		in.stop(err)
	}
}

func (in *tailIntake) settle(b *connectors.Batch) {
	if in.opts.Consume || in.opts.From.Kind.Traits().Log {
		in.source.Ack(b)
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.received += b.Bytes; in.received > tailMessages {
		in.stop(fmt.Errorf("stopped after %d MiB of messages, the most that is kept invisible at once", tailMessages>>20))
	}
}

func (in *tailIntake) Trouble(_ string, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case err == nil:
	case stateOf(err) == Blocked:
		in.stop(err)
	case in.opts.Warn != nil && time.Since(in.warnedAt) > 10*time.Second:
		in.warnedAt = time.Now()
		in.opts.Warn(err)
	}
}
