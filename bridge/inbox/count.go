package inbox

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/connectors"
)

const (
	// SQS bills each call, so queues are counted at countEvery only while someone has
	// looked within watchedFor, and otherwise at surveyEvery.
	countEvery  = 15 * time.Second
	watchedFor  = 2 * time.Minute
	countAtOnce = 8
	// countStagger and surveyStagger are how much longer each node waits than the one before.
	countStagger, surveyStagger = 3 * time.Second, 20 * time.Second
)

// countDue is called under mu.
func (in *Inbox) countDue(q *queue) bool {
	age := time.Since(q.askedAt) - in.rank()*countStagger
	return q.changed || age > surveyEvery || age > countEvery && time.Since(in.lookedAt) < watchedFor
}

func (in *Inbox) countAll(ctx context.Context, s *site, due func(*queue) bool) {
	var queues []*queue
	in.locked(func() {
		for addr, q := range in.queues {
			if addr.Connection == s.Name && (q.listed() || q.refused) && due(q) {
				queues = append(queues, q)
			}
		}
	})
	var counts errgroup.Group
	counts.SetLimit(countAtOnce)
	for _, q := range queues {
		counts.Go(func() error { _, err := in.count(ctx, q); return err })
	}
	_ = counts.Wait() // each row keeps its own failure
}

// count asks a queue for its state, receives nothing, and puts the answer in its row.
// Counts take turns, so that when one returns the row has all that earlier ones were to find.
func (in *Inbox) count(ctx context.Context, q *queue) (connectors.QueueState, error) {
	if err := q.counting.take(ctx); err != nil {
		return connectors.QueueState{}, err
	}
	defer q.counting.give()
	var (
		asked   = time.Now()
		saved   account
		expires time.Time
		changed bool
	)
	in.locked(func() {
		saved, expires, changed = q.account, q.Expires, q.changed
		q.askedAt, q.changed = asked, false
	})
	state, err := in.inspect(ctx, q.Address, saved)
	if err == nil && changed && !q.Address.Kind.Traits().Log {
		_, expires, err = in.opts.Store.CountCopies(ctx, q.Address)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		q.changed = q.changed || changed
	case asked.Before(q.CountedAt):
	case err != nil:
		q.Problem, q.refused = err.Error(), connectors.ClassOf(err) == connectors.ClassBlocked
	default:
		q.State, q.CountedAt, q.Problem, q.refused = state, asked, "", false
	}
	if err == nil && changed {
		q.Expires = expires
	}
	return state, err
}

func (in *Inbox) inspect(ctx context.Context, addr connectors.Address, saved account) (state connectors.QueueState, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	if !addr.Kind.Traits().Log {
		sifter, err := connector[connectors.Sifter](in, addr)
		if err != nil {
			return state, err
		}
		return sifter.Inspect(ctx, addr.Name)
	}
	gauge, err := connector[connectors.Gauge](in, addr)
	if err != nil {
		return state, err
	}
	identity, _, err := in.locateLog(ctx, addr, connectors.Start{})
	if err != nil {
		return state, err
	}
	if identity != saved.Identity {
		saved.Positions = nil
	}
	lanes, err := gauge.Backlog(ctx, connectors.SourceSpec{Name: addr.Name}, saved.Positions)
	for _, lane := range lanes {
		state.Visible += lane.Records
	}
	return state, err
}
