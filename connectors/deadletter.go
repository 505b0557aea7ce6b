package connectors

import (
	"context"
	"errors"
	"time"
)

// Tenant is implemented by the connectors of AWS.
type Tenant interface {
	// Tenancy returns the account and region that the connection reaches.
	Tenancy(ctx context.Context) (account, region string, err error)
}

// Scout is implemented by connectors that can find the dead-letter queues that
// their system already has.
type Scout interface {
	// DeadLetterQueues changes and receives nothing. It may return some with an error.
	DeadLetterQueues(ctx context.Context) ([]DeadLetterQueue, error)
}

// Sparer is implemented by connectors whose dead letters a bridge would take away.
type Sparer interface {
	// Spare returns the names that a pattern matched, less those of dead-letter queues that
	// it does not ask for. Neither list may be changed afterwards.
	Spare(ctx context.Context, pattern string, matched []string) ([]string, error)
}

// DeadLetterQueue is a queue or topic to which something sends what it failed on.
// One that several scouts find is returned by each, with the feeders that it knows.
type DeadLetterQueue struct {
	Resource
	// Feeders is empty for one that is known only by its name.
	Feeders []Feeder
}

// Feeder is something whose failures go to a dead-letter queue.
type Feeder struct {
	// Origin is where the failed records were sent, if that is known.
	Origin Resource
	// Consumer is the one subscriber or function that failed, if there is one and
	// Sluice can address it. Raw says that a subscriber takes raw delivery.
	Consumer Resource
	Raw      bool
	// Patience is how long a record can go on failing before it comes here, or 0 if
	// that is unknown.
	Patience time.Duration
}

// QueueState is what a queue says of itself, without a receive. The counts can be a
// minute old.
type QueueState struct {
	Visible, InFlight int64
	Retention         time.Duration
	// Redriving is set while the service's own redrive moves messages out.
	Redriving bool
	// MaxReceives is set if the queue has a redrive policy of its own, so that
	// looking at a message too often moves it on.
	MaxReceives int
}

// Sifter is implemented by connectors whose queues can be looked through.
type Sifter interface {
	// Inspect receives nothing.
	Inspect(ctx context.Context, name string) (QueueState, error)
	// OpenSieve receives nothing yet.
	OpenSieve(ctx context.Context, name string) (Sieve, error)
}

// SieveLease is how long messages stay hidden after their sieve's process died.
const SieveLease = 30 * time.Second

// ErrSieveFull means that a sieve holds as many messages as the queue lets it.
var ErrSieveFull = errors.New("too many messages are held to look any further")

// Sieve looks through a queue by receiving its messages and keeping them hidden, so
// that each is seen once. It is safe for concurrent use.
type Sieve interface {
	// Sift gives each new message to each, by one goroutine at a time, and returns nil
	// when the queue has no more to give for now. each may block, and may keep the
	// messages; its error ends Sift and is returned. Sift may be called again, and
	// goes on where it stopped. It retries passing failures, and returns a Blocked one.
	Sift(ctx context.Context, each func([]Message) error) error
	// Remove deletes held messages, by id, with their newest handles. It does not
	// block, and calls gone once all are deleted.
	Remove(ids []string, gone func())
	// Unseen is about how many messages the queue has beyond those held here.
	Unseen(ctx context.Context) (int64, error)
	// Close finishes the deletes and makes every other message visible again.
	Close(ctx context.Context) error
}

// Message is a queue's message, decoded as a source would, except that an envelope
// stays closed, as its consumer saw it. Its Seq is the message id.
type Message struct {
	Record
	// Sent is when the queue's retention began to run for it.
	Sent     time.Time
	Receives int
	// Source is the queue whose redrive policy moved it here, if the service says.
	Source Resource
}

// Checker is implemented by sinks that can tell, without writing, what they would
// reject.
type Checker interface {
	// Check returns the rejection that Write would give the entry for its size or
	// form, or nil. It is not called during a Write.
	Check(ctx context.Context, e Entry) error
}
