package kinesis

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"sluice/connectors"
)

const (
	// readsPerSecond leaves two of a shard's five to the user's other consumers.
	readsPerSecond = 3
	// Searches take half of the 2 MiB a second that a shard gives, in small pages: after a
	// large one, Kinesis refuses every consumer for seconds.
	searchBytesPerSecond = 1 << 20
	searchPageBytes      = 512 << 10
	// A shard that has throttled a read is read just within its bytes for a while, since
	// each refusal costs a pause.
	pacedBytesPerSecond = 2_000_000
	pacedFor            = 10 * time.Minute
)

// limiter paces all the reads of one shard. Guests, which are browsers and
// audits, queue one at a time, and slow down for a bridge that is behind.
type limiter struct {
	tokens *rate.Limiter
	guest  chan struct{}
	// follower is held by the one live tail that may queue among the guests.
	follower chan struct{}
	// searched counts the bytes of searches.
	searched *rate.Limiter

	mu          sync.Mutex
	claimedAt   time.Time
	resumeAt    time.Time
	throttledAt time.Time
}

func newLimiter() *limiter {
	return &limiter{
		tokens: rate.NewLimiter(readsPerSecond, 2), guest: make(chan struct{}, 1), follower: make(chan struct{}, 1),
		searched: rate.NewLimiter(searchBytesPerSecond, searchPageBytes),
	}
}

// wait blocks until the caller may read.
func (l *limiter) wait(ctx context.Context, bridge bool) error {
	if !bridge {
		select {
		case l.guest <- struct{}{}:
			defer func() { <-l.guest }()
		case <-ctx.Done():
			return ctx.Err()
		}
		// One pause and no more, so that a long backlog starves nobody.
		if claimedAt, _ := l.times(); time.Since(claimedAt) < time.Second {
			if err := connectors.Sleep(ctx, time.Second); err != nil {
				return err
			}
		}
	}
	for {
		// The pause comes first, or a turn would be spent on finding it.
		_, resumeAt := l.times()
		if err := connectors.Sleep(ctx, time.Until(resumeAt)); err != nil {
			return err
		}
		if err := connectors.Sleep(ctx, l.tokens.Reserve().Delay()); err != nil {
			return err
		}
		if _, resumeAt = l.times(); !time.Now().Before(resumeAt) {
			return nil
		}
	}
}

// follow is wait for a guest that is at the tip. All of those together count as one, so that
// open tails do not slow a search.
func (l *limiter) follow(ctx context.Context) error {
	select {
	case l.follower <- struct{}{}:
		defer func() { <-l.follower }()
		return l.wait(ctx, false)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// spend counts bytes that a search has read, and afford waits until they are paid for.
func (l *limiter) spend(bytes int) {
	for ; bytes > 0; bytes -= searchPageBytes {
		l.searched.ReserveN(time.Now(), min(bytes, searchPageBytes))
	}
}

func (l *limiter) afford(ctx context.Context) error {
	return connectors.Sleep(ctx, l.searched.Reserve().Delay())
}

func (l *limiter) times() (claimedAt, resumeAt time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.claimedAt, l.resumeAt
}

// claim says that a bridge is behind on the shard.
func (l *limiter) claim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.claimedAt = time.Now()
}

// yield stops every read of the shard for a second or more, as Kinesis asks
// after it has throttled one.
func (l *limiter) yield() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.throttledAt = time.Now()
	l.resumeAt = l.throttledAt.Add(time.Second + rand.N(time.Second/2))
}

// pace puts off the next read by the bytes of one that was asked for at the given time.
func (l *limiter) pace(asked time.Time, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if paid := asked.Add(time.Duration(bytes) * time.Second / pacedBytesPerSecond); asked.Sub(l.throttledAt) < pacedFor && paid.After(l.resumeAt) {
		l.resumeAt = paid
	}
}
