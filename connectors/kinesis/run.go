package kinesis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"sluice/connectors"
)

// childPoll is how often the shards are listed while a closed one has no child, and how
// often those of other slots are asked after.
const childPoll = 500 * time.Millisecond

// run finds the shards of a stream, and gives each its turn once its parents are done.
type run struct {
	*source
	in       connectors.Intake
	consumer consumer
	settle   sync.Once
	woken    chan struct{}

	// Only Run's goroutine uses these.
	from  connectors.Positions
	lanes map[string]*lane
}

func (s *source) Run(ctx context.Context, from connectors.Positions, in connectors.Intake) error {
	r := &run{source: s, in: in, woken: make(chan struct{}, 1), from: from, lanes: map[string]*lane{}}
	for shard, at := range from {
		r.lanes[shard] = newLane(r, shard, at)
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	for {
		// If every lane had ended before a listing, that listing shows all there is.
		ended := r.ended()
		if err := r.survey(ctx); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if ended && r.ended() && !r.awaitsChildren() {
			return nil
		}
		err := r.tend(ctx, func(l *lane) {
			readers.Go(func() {
				if err := l.read(ctx); err != nil {
					stop(err)
				}
			})
		})
		if err != nil {
			return err
		}
	}
}

func (r *run) wake() { connectors.Wake(r.woken) }

// tend starts lanes as they become ready, until it is time for another survey.
func (r *run) tend(ctx context.Context, start func(*lane)) error {
	wait := r.timing.check
	if r.awaitsChildren() {
		wait = min(wait, childPoll)
	}
	var others <-chan time.Time
	if r.spec.Slot.Of > 1 {
		others = time.Tick(childPoll)
	}
	for due := time.After(wait); ; {
		for _, l := range r.lanes {
			if l.early() && r.ready(l) {
				close(l.turn)
			}
			if _, placed := r.from[l.shard]; !l.started && (!l.early() || placed && r.spec.Ahead != nil) {
				l.started = true
				r.inherit(l)
				start(l)
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-due:
			return nil
		case <-others:
			if r.followOthers() {
				r.wake()
			}
		case <-r.woken:
			if r.ended() || r.awaitsChildren() {
				return nil
			}
		}
	}
}

// survey checks the stream's identity and lists its shards, until that succeeds.
func (r *run) survey(ctx context.Context) error {
	trouble := trouble{in: r.in}
	for {
		var shards []types.Shard
		err := r.verify(ctx, r.timing.check/2)
		if err == nil {
			shards, err = r.list(ctx)
		}
		if err == nil {
			trouble.clear()
			r.learn(shards)
			return nil
		}
		if errors.Is(err, connectors.ErrReplaced) {
			return err
		}
		if err := trouble.backOff(ctx, err); err != nil {
			return err
		}
	}
}

func (r *run) learn(shards []types.Shard) {
	for _, l := range r.lanes {
		l.listed = false
	}
	for _, shard := range shards {
		id := aws.ToString(shard.ShardId)
		if r.lanes[id] == nil {
			r.lanes[id] = newLane(r, id, connectors.Position{})
		}
		l := r.lanes[id]
		l.listed = true
		l.sealed.Store(isClosed(&shard))
	}
	for _, shard := range shards {
		l := r.lanes[aws.ToString(shard.ShardId)]
		l.parents = nil
		for _, id := range []*string{shard.ParentShardId, shard.AdjacentParentShardId} {
			r.recall(aws.ToString(id))
			// A parent that we do not know has expired, and holds nobody back.
			if parent := r.lanes[aws.ToString(id)]; parent != nil {
				parent.hasChild = true
				l.parents = append(l.parents, parent)
			}
		}
	}
	r.followOthers()
}

// recall adds a shard that is no longer listed, if another slot read it to its end.
func (r *run) recall(shard string) {
	if shard == "" || r.lanes[shard] != nil || r.spec.Slot.Has(shard) {
		return
	}
	if at, ended := r.spec.Ended(shard); ended {
		r.lanes[shard] = newLane(r, shard, at)
	}
}

// followOthers ends the lanes that other slots have ended, and reports whether there were
// any. One that has expired holds nobody back, since its slot may never have seen it.
func (r *run) followOthers() (some bool) {
	for _, l := range r.lanes {
		if r.spec.Slot.Has(l.shard) || l.acked.Load() {
			continue
		}
		if at, ended := r.spec.Ended(l.shard); ended || !l.listed {
			l.at, some = at, true
			l.ended.Store(true)
			l.acked.Store(true)
		}
	}
	return some
}

func (r *run) ready(l *lane) bool {
	waits := slices.ContainsFunc(l.parents, func(parent *lane) bool { return !parent.acked.Load() })
	return r.spec.Slot.Has(l.shard) && (r.found != nil || !waits)
}

// inherit gives a shard without a position what its parents know.
func (r *run) inherit(l *lane) {
	if _, placed := r.from[l.shard]; placed {
		return
	}
	_, now := r.clock.bounds(time.Now())
	for _, parent := range l.parents {
		switch {
		case !parent.acked.Load():
		case !parent.listed:
			// The parent closed longer ago than the stream keeps records.
			l.at.Time = r.known.Load().created
		case parent.at.Seq == "" && parent.at.Time.After(now):
			l.at.Time = parent.at.Time // a start that is still to come
		}
	}
}

// ended reports whether a read with an end has reached it on every known shard.
func (r *run) ended() bool {
	if r.spec.Until.IsZero() {
		return false
	}
	for _, l := range r.lanes {
		if !l.ended.Load() {
			return false
		}
	}
	return true
}

func (r *run) awaitsChildren() bool {
	for _, l := range r.lanes {
		if l.listed && !l.hasChild && l.ended.Load() && l.at.Closed {
			return true
		}
	}
	return false
}

// trouble counts the failures in a row of a lane or a whole source, and keeps the
// intake told.
type trouble struct {
	in       connectors.Intake
	lane     string
	failures int
	told     bool
}

// backOff reports err and waits. A little throttling is ordinary, and so is the
// end of an iterator or a subscription.
func (t *trouble) backOff(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if t.failures++; t.failures > 2 || !isRoutine(err) {
		t.in.Trouble(t.lane, err)
		t.told = true
	}
	return connectors.Sleep(ctx, connectors.Backoff(t.failures+2))
}

func (t *trouble) clear() {
	if t.told {
		t.in.Trouble(t.lane, nil)
	}
	t.failures, t.told = 0, false
}
