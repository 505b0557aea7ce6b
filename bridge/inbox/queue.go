package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/connectors"
)

// ErrUnknownQueue means that an address is no dead-letter queue that the inbox has
// found, was told of or has loaded.
var ErrUnknownQueue = errors.New("not a known dead-letter queue")

// Queue is another system's dead-letter queue or topic, as it was last seen.
type Queue struct {
	// Address is zero for a queue that no connection reaches, and Problem says so.
	Address connectors.Address
	// Resource has the queue's name, and its ARN if a scout gave one.
	Resource connectors.Resource
	// Named is set for a queue that the config names.
	Named   bool
	Feeders []Feeder
	// Patience is the longest of the feeders', or 0 if none is known.
	Patience time.Duration
	// State is what the queue said at CountedAt, which is zero until it has answered.
	// For a topic, Visible is the number of records that are not loaded yet.
	State     connectors.QueueState
	CountedAt time.Time
	// Expires is when the queue drops the first of the loaded messages that are still
	// in it, and is zero if there are none.
	Expires time.Time
	// Problem says why the queue cannot be reached, or is empty.
	Problem string
	// Last is the last load that ended, and Loading the one under way. Either may be nil.
	Last, Loading *Load
	Advice        []Advice
}

// queue is a Queue and what lies behind it. Only Address may be read without mu.
type queue struct {
	Queue
	remote remoteLoad
	// counting is held during a count.
	counting lock
	account  account
	loader   *loader
	// found is set while a scout finds it, and changed when it must be counted again.
	found, changed bool
	refused        bool
	askedAt        time.Time
}

// queue returns an address's queue, which it makes if need be. The caller holds mu.
func (in *Inbox) queue(addr connectors.Address) *queue {
	q := in.queues[addr]
	if q == nil {
		q = &queue{counting: newLock(), changed: true, Queue: Queue{Address: addr, Resource: connectors.Resource{Kind: addr.Kind, Name: addr.Name}}}
		if in.site(addr.Connection) == nil {
			q.Problem = fmt.Sprintf("there is no connection named %q", addr.Connection)
		}
		in.queues[addr] = q
	}
	return q
}

// listed drops a loaded queue only when no scout finds it and it refuses to be counted,
// as one that was deleted does.
func (q *queue) listed() bool {
	return q.found || q.Named || q.loader != nil || q.account.Last != nil && !q.refused
}

func (in *Inbox) snapshot(q *queue) Queue {
	row := q.Queue
	row.Loading = in.loadingElsewhere(q)
	if row.Last = q.account.Last; q.loader != nil {
		row.Loading = new(q.loader.Load)
	}
	row.Advice = row.advise(time.Now())
	return row
}

// Feeder is something whose failures go to a queue.
type Feeder struct {
	connectors.Feeder
	// From is the address of the feeder's Origin, and To that of its Consumer. Each is
	// zero if there is none, or no connection reaches it.
	From, To connectors.Address
}

// AdviceKind tells one piece of advice from another.
type AdviceKind string

// The kinds of advice. Taking custody is the cure for the first three.
const (
	AdviceExpiring  AdviceKind = "expiring"
	AdviceFIFO      AdviceKind = "fifo"
	AdviceOwnPolicy AdviceKind = "own-redrive-policy"
	AdviceRedriving AdviceKind = "redriving"
)

// Advice is something to know before a queue is loaded or replayed.
type Advice struct {
	Kind AdviceKind `json:"kind"`
	Text string     `json:"text"`
}

// expiryWarning is how long before a message expires the inbox warns of it, unless
// that is more than half of the queue's retention.
const expiryWarning = 24 * time.Hour

func (q *Queue) advise(now time.Time) (advice []Advice) {
	add := func(kind AdviceKind, format string, args ...any) {
		advice = append(advice, Advice{kind, fmt.Sprintf(format, args...)})
	}
	if q.State.Redriving {
		add(AdviceRedriving, "SQS's own redrive is moving messages out of this queue. Replays and custody are refused until it ends.")
	}
	if q.Address.Kind.Traits().Log || q.State.Visible+q.State.InFlight == 0 {
		return advice
	}
	switch retention, left := q.State.Retention, q.Expires.Sub(now); {
	case q.Expires.IsZero():
		if retention > 0 && retention <= expiryWarning {
			add(AdviceExpiring, "This queue keeps a message for only %s. Take custody to keep them.", inWords(retention))
		}
	case left <= 0:
		add(AdviceExpiring, "The oldest loaded message has expired. Take custody to keep the rest.")
	case left < min(expiryWarning, retention/2):
		add(AdviceExpiring, "The oldest loaded message expires in %s. Take custody to keep it.", inWords(left))
	}
	if q.Address.FIFO() && (q.Last == nil || !q.Last.Complete) {
		add(AdviceFIFO, "A FIFO queue shows only the first messages of each group until those are deleted. Take custody to read it through.")
	}
	if n := q.State.MaxReceives; n > 0 {
		add(AdviceOwnPolicy, "This queue has a redrive policy of its own: a message moves on after %d receives, and each load and each replay is one.", n)
	}
	return advice
}

func inWords(d time.Duration) string {
	if d >= 2*time.Hour {
		return fmt.Sprintf("%d hours", d/time.Hour)
	}
	if d >= 2*time.Minute {
		return fmt.Sprintf("%d minutes", d/time.Minute)
	}
	return fmt.Sprintf("%d seconds", d/time.Second)
}

// Queues returns every known queue, by name. It does no I/O.
func (in *Inbox) Queues() []Queue {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lookedAt = time.Now()
	queues := slices.Clone(in.unreached)
	for _, q := range in.queues {
		if q.listed() {
			queues = append(queues, in.snapshot(q))
		}
	}
	slices.SortFunc(queues, func(a, b Queue) int {
		return cmp.Or(cmp.Compare(a.Resource.Name, b.Resource.Name), cmp.Compare(a.Address.String(), b.Address.String()), cmp.Compare(a.Resource.ARN, b.Resource.ARN))
	})
	return queues
}

// Queue returns one known queue. It does no I/O.
func (in *Inbox) Queue(addr connectors.Address) (Queue, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lookedAt = time.Now()
	if q := in.queues[addr]; q != nil && q.listed() {
		return in.snapshot(q), true
	}
	return Queue{}, false
}
