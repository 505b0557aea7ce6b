package kinesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"sluice/connectors"
	"sluice/connectors/awsconn"
	"sluice/connectors/kinesis/kpl"
)

// feed brings the pages of one shard, by polling or by subscription.
type feed interface {
	// read waits for its turn and for room, and hands one page to take, which
	// returns the bytes that it pushed. A feed opens at the lane's position.
	read(ctx context.Context, take func(page) int) error
	// reset makes the next read open the shard again.
	reset()
}

// page is what one read of a shard gave.
type page struct {
	records []types.Record
	behind  time.Duration
	closed  bool
	// asked is a time on our clock before the service made the page.
	asked time.Time
}

// idle reports whether the page shows the reader at the tip. Some servers say
// that nothing is behind a page with records when more are waiting.
func (p *page) idle() bool { return len(p.records) == 0 && p.behind == 0 }

func millis(n *int64) time.Duration { return time.Duration(aws.ToInt64(n)) * time.Millisecond }

// lane is the reader of one shard.
type lane struct {
	run    *run
	shard  string
	number int32

	// The run's own.
	parents                   []*lane
	started, listed, hasChild bool

	// turn is closed when the lane's parents are done.
	turn chan struct{}

	sealed atomic.Bool // listed as closed, though maybe not read to its end
	ended  atomic.Bool // the last batch is made
	acked  atomic.Bool // and acknowledged

	// The reader's own, from its start until the lane has ended.
	at connectors.Position
	// floor is the time that a lane without a sequence number started from.
	floor  time.Time
	expiry expiry
	inner  []kpl.Record
	// spent is set when there is no more to read.
	spent bool
}

func newLane(r *run, shard string, at connectors.Position) *lane {
	number, _ := strconv.ParseInt(strings.TrimPrefix(shard, "shardId-"), 10, 32)
	l := &lane{run: r, shard: shard, number: int32(number), at: at, started: at.Closed, turn: make(chan struct{})}
	l.ended.Store(at.Closed)
	l.acked.Store(at.Closed)
	return l
}

// read pushes the shard's pages until it ends, and retries all that can be.
func (l *lane) read(ctx context.Context) error {
	var feed feed = newPoller(l)
	if l.run.fansOut() {
		feed = &subscriber{lane: l}
	}
	defer feed.reset()
	l.floor = l.at.Time.Truncate(time.Millisecond)
	l.expiry.start(l)
	if l.searches() && l.at.Seq == "" && l.run.closings.before(l.run.identity, l.shard, l.floor) {
		l.at.Closed, l.spent = true, true
	}
	trouble := trouble{in: l.run.in, lane: l.shard}
	take := func(p page) int {
		trouble.clear()
		return l.take(ctx, p)
	}
	for !l.ended.Load() {
		if err := l.awaitTurn(ctx); err != nil {
			return err
		}
		if !l.run.spec.Wants(l.shard) {
			l.ended.Store(true)
			l.acked.Store(true)
			l.run.wake()
			break
		}
		if l.spent {
			l.push(&connectors.Batch{}, true)
			break
		}
		if l.expiry.doubt(l) {
			feed.reset()
		}
		err := feed.read(ctx, take)
		switch {
		case err == nil:
		case errors.Is(err, connectors.ErrReplaced):
			return err
		case isMissing(err) && l.vanished(ctx):
			trouble.clear()
			l.at.Closed = true
			l.push(&connectors.Batch{Gap: fmt.Sprintf("Shard %s expired before it was read to its end.", l.shard)}, true)
		default:
			if err := trouble.backOff(ctx, fmt.Errorf("read %s: %w", l.shard, err)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lane) searches() bool { return l.run.spec.Wanted != nil }

// early reports whether a parent is still being read.
func (l *lane) early() bool {
	select {
	case <-l.turn:
		return false
	default:
		return true
	}
}

// awaitTurn holds back an early lane that may read no further. None ends before its turn,
// so that its children wait for all their ancestors.
func (l *lane) awaitTurn(ctx context.Context) error {
	if !l.early() || !l.spent && l.run.spec.Ahead() && l.run.spec.Wants(l.shard) {
		return nil
	}
	select {
	case <-l.turn:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func isRoutine(err error) bool {
	code := awsconn.Code(err)
	return isThrottled(err) || code == "ExpiredIterator" || code == "ResourceInUse" || errors.Is(err, errConsumerPending)
}

// vanished reports whether the stream is still there and the shard is not.
func (l *lane) vanished(ctx context.Context) bool {
	shards, err := l.run.shards(ctx)
	listed := slices.ContainsFunc(shards, func(s types.Shard) bool { return aws.ToString(s.ShardId) == l.shard })
	return err == nil && !listed && l.run.verify(ctx, 0) == nil
}

// open calls try with a start at or before the lane's position; take drops what
// comes before it.
func (l *lane) open(ctx context.Context, try func(types.StartingPosition) error) error {
	oldest := types.StartingPosition{Type: types.ShardIteratorTypeTrimHorizon}
	var err error
	switch {
	case l.at.Seq != "":
		// At it, not after it: the rest of an aggregate may be unread.
		if err = try(atSequence(l.at.Seq)); isInvalid(err) {
			err = try(oldest) // it was trimmed
		}
	case l.at.Time.IsZero():
		err = try(oldest)
	default:
		at := slices.MinFunc([]time.Time{l.at.Time, l.run.clock.now()}, time.Time.Compare) // the future is refused
		err = try(types.StartingPosition{Type: types.ShardIteratorTypeAtTimestamp, Timestamp: &at})
	}
	if err != nil && !isMissing(err) {
		return err
	}
	// Shards are opened by name, and a recreated stream has the same names.
	return cmp.Or(l.run.verify(ctx, staleness(l.run.spec)), err)
}

func atSequence(seq string) types.StartingPosition {
	return types.StartingPosition{Type: types.ShardIteratorTypeAtSequenceNumber, SequenceNumber: &seq}
}

// push hands over a batch that ends at the lane's position.
func (l *lane) push(b *connectors.Batch, last bool) {
	b.Lane, b.Partition, b.End, b.Early = l.shard, l.number, l.at, l.early()
	if l.spent, last = last, last && !b.Early; last {
		b.Receipt = l
	}
	l.run.in.Push(b)
	if last {
		l.ended.Store(true)
		l.run.wake()
	}
}
