package sqs

import (
	"context"
	"sync"
	"time"

	"sluice/connectors"
)

const (
	// A source holds no more messages than it can renew at ease, and fewer than
	// the 120,000 that SQS lets be in flight.
	heldPerLeaseSecond = 2_000
	maxHeld            = 100_000
	// maxOwedBytes bounds the batches that are acknowledged and not yet deleted,
	// which the intake no longer counts.
	maxOwedBytes = 16 << 20
)

// delivery is one receive of a message.
type delivery struct {
	handle string
	// count is the message's receive count, which tells the newest delivery even
	// when replies overtake each other.
	count int
	at    time.Time
}

// held is a message that was received and is not yet deleted or handed back.
type held struct {
	id   string
	sent time.Time
	// movedFrom is the ARN of the queue whose redrive policy moved it here, if that
	// was asked for.
	movedFrom string
	// first is set by admit, unless the message was held already.
	first bool
	// pointer is set if its payload is to be fetched from S3.
	pointer bool
	// detour, if it has one, is closed once that has ended. The pollers' order guards it.
	detour chan struct{}
	delivery
	// receipt is nil until the message is acknowledged.
	receipt *receipt
	// renewAt is when to hide it for another lease. It is zero if that cannot be
	// done until the message is received again.
	renewAt time.Time
	// strayUntil is set once SQS has refused the handle for a delete. The message
	// waits until then for a redelivery, and after that counts as gone.
	strayUntil time.Time
}

// receipt ties a batch to its messages.
type receipt struct {
	messages []*held
	bytes    int
	// batch is set by Ack, and owed counts its messages that are still to delete.
	batch *connectors.Batch
	owed  int
	// gone is a sieve's callback. followers are later receipts that name some of the
	// same messages, and count this one among what they are owed.
	gone      func()
	followers []*receipt
}

// ledger is the messages that a source holds. Its lock guards every held and
// receipt too.
type ledger struct {
	lease      time.Duration
	limit      int
	crowd      *crowd
	addDeleter func()

	mu        sync.Mutex
	held      map[string]*held
	owing     int // How many receipts are acknowledged and not finished.
	owedBytes int
	room      chan struct{} // Signalled when a message leaves.

	doomed         []*held // Waiting for a deleter.
	work           sync.Cond
	deleters, idle int32
	closed         bool
}

func newLedger(lease time.Duration, crowd *crowd, addDeleter func()) *ledger {
	l := &ledger{
		lease: lease, limit: min(heldPerLeaseSecond*int(lease.Seconds()), maxHeld), crowd: crowd, addDeleter: addDeleter,
		held: map[string]*held{}, room: make(chan struct{}, 1),
	}
	l.work.L = &l.mu
	return l
}

func (l *ledger) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.held)
}

// awaitRoom blocks while the ledger is full. A browser waits only for deletes that
// are under way, and then gets ErrSieveFull. One goroutine calls it at a time.
func (l *ledger) awaitRoom(ctx context.Context, browsing bool) error {
	for {
		l.mu.Lock()
		full, owing := len(l.held) >= l.limit || l.owedBytes > maxOwedBytes, l.owing > 0
		l.mu.Unlock()
		if !full {
			return nil
		}
		if browsing && !owing {
			return connectors.ErrSieveFull
		}
		select {
		case <-l.room:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// admit holds the messages of one reply. For a message that is held already it
// only keeps the newer handle.
func (l *ledger) admit(arrivals []held) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range arrivals {
		a := &arrivals[i]
		m, known := l.held[a.id]
		if !known {
			m, a.first, l.held[a.id] = a, true, a
		} else if a.detour = m.detour; a.count < m.count {
			continue
		}
		m.delivery, m.renewAt = a.delivery, a.at.Add(l.lease/renewalsPerLease)
		if !m.strayUntil.IsZero() {
			m.strayUntil = time.Time{}
			l.doom(m)
		}
	}
}

// acknowledge has the messages of a batch deleted.
func (l *ledger) acknowledge(b *connectors.Batch) {
	r := b.Receipt.(*receipt)
	l.mu.Lock()
	defer l.mu.Unlock()
	r.batch, r.owed = b, len(r.messages)
	for _, m := range r.messages {
		m.receipt = r
	}
	l.owe(r)
}

// acknowledgeIDs has the held messages among ids deleted, and reports whether there
// are any.
func (l *ledger) acknowledgeIDs(ids []string, gone func()) bool {
	r := &receipt{gone: gone}
	r.batch = &connectors.Batch{Receipt: r}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		switch m := l.held[id]; {
		case m == nil, m.receipt == r:
			continue
		case m.receipt == nil:
			m.receipt, r.messages = r, append(r.messages, m)
		default:
			m.receipt.followers = append(m.receipt.followers, r)
		}
		r.owed++
	}
	if r.owed > 0 {
		l.owe(r)
	}
	return r.owed > 0
}

func (l *ledger) owe(r *receipt) {
	l.owing++
	l.owedBytes += r.bytes
	l.doom(r.messages...)
}

// remove takes an acknowledged message off the ledger. If it was the last of its
// batch, the batch is appended to done.
func (l *ledger) remove(m *held, done []*connectors.Batch) []*connectors.Batch {
	delete(l.held, m.id)
	connectors.Wake(l.room)
	return l.pay(m.receipt, done)
}

func (l *ledger) pay(r *receipt, done []*connectors.Batch) []*connectors.Batch {
	if r.owed--; r.owed > 0 {
		return done
	}
	l.owing--
	l.owedBytes -= r.bytes
	for _, follower := range r.followers {
		done = l.pay(follower, done)
	}
	return append(done, r.batch)
}

// claim is a message with the handle that a call uses for it, which a redelivery
// may make stale while the call is under way.
type claim struct {
	*held
	used delivery
}

// claims returns the newest handles of those messages that are still held.
func (l *ledger) claims(messages []*held) []claim {
	claims := make([]claim, 0, len(messages))
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range messages {
		if l.held[m.id] == m {
			claims = append(claims, claim{m, m.delivery})
		}
	}
	return claims
}

// drain empties the ledger, once every job has ended. It returns the messages that
// were never acknowledged, and counts the others.
func (l *ledger) drain() (kept []claim, undeleted int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range l.held {
		if m.receipt != nil {
			undeleted++
		} else {
			kept = append(kept, claim{m, m.delivery})
		}
	}
	clear(l.held)
	return kept, undeleted
}
