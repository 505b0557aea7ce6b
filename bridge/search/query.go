package search

import (
	"context"
	"maps"
	"time"

	"sluice/bridge"
	"sluice/connectors"
)

// Overrun is how many offsets in a row must lie after Until for a partition to be left.
// Producers set their records' times, which therefore need not rise.
const Overrun = 10_000

// Query says what to search.
type Query struct {
	From connectors.Address
	Where
	// Since and Until are both included. They are zero for the oldest record, and for all
	// that is there when the search starts.
	Since, Until time.Time
	// After, if set, goes on from where an earlier search stopped.
	After Cursor
	// Lane, if set, is the only one that is read.
	Lane string
	// EveryLane looks for a Key in all lanes. Otherwise the others are read only if the
	// key's usual lane has no hit.
	EveryLane bool
	// Follow goes on with records as they arrive, until Until if that is set. Latest
	// starts at the tips.
	Follow, Latest bool
	// Receive is consent to read a queue, or to watch an SNS topic. Queue names a subscribed
	// queue to read, in place of a temporary one.
	Receive bool
	Queue   string
	// Limit, if positive, is the most hits.
	Limit int64
	// Strict fails where a schema registry is out of reach. Otherwise the bytes are searched.
	Strict bool
	// Patient waits for a place among the running searches, where others get ErrBusy.
	Patient bool
}

// Observer is told what a search finds, one call at a time. An error ends the search.
type Observer struct {
	// Hit gets a lane's hits in order, and must clone one to keep it.
	Hit func(*Hit) error
	// Flush, if set, follows each run of hits.
	Flush func() error
	// Progress, if set, is called once the search has its positions, and four times a second.
	Progress func(Coverage)
	// Warn, if set, is told of a failure that is being retried, and of a gap.
	Warn func(error)
}

// Search reads the query's lanes in parallel, and returns when it has read them, has
// enough hits, or ctx ends. The coverage is valid beside an error too.
func (s *Service) Search(ctx context.Context, q Query, o Observer) (Coverage, error) {
	sc, release, err := s.admit(ctx, q, o)
	if err != nil {
		return (&scan{coverage: Coverage{From: q.From}, began: time.Now()}).finish(ctx, err)
	}
	defer release()
	return s.scan(ctx, sc)
}

// admit checks a query, and takes a place for it.
func (s *Service) admit(ctx context.Context, q Query, o Observer) (sc *scan, release func(), err error) {
	switch isLog := q.From.Kind.Traits().Log; {
	case !isLog && !q.Receive:
		return nil, nil, invalid("%s keeps no records to search: its messages can only be received", q.From)
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		return nil, nil, invalid("the range ends before it starts: swap its times")
	}
	sc = &scan{query: &q, observer: o, began: time.Now(), coverage: Coverage{From: q.From}, held: map[string][]heldPiece{}}
	if sc.matcher, err = q.Compile(s.opts.Codec, q.From); err != nil {
		return nil, nil, err
	}
	places, what := s.searches, "searches"
	if q.Follow {
		places, what = s.tails, "live tails"
	}
	return sc, places.give, places.take(ctx, what, q.Patient)
}

func (s *Service) scan(ctx context.Context, sc *scan) (Coverage, error) {
	q := sc.query
	if !q.From.Kind.Traits().Log {
		return sc.finish(ctx, s.receive(ctx, sc))
	}
	l, err := s.open(ctx, q.From, q.Lane, q.Period(sc.began))
	if err != nil {
		return sc.finish(ctx, err)
	}
	defer l.close()
	w, err := sc.plan(ctx, l)
	if err != nil {
		return sc.finish(ctx, err)
	}
	stop := sc.tell(ctx)
	err = w.run(ctx)
	stop()
	if sc.coverage.KeyLane != "" && sc.coverage.Matched == 0 && err == nil && ctx.Err() == nil {
		q.EveryLane, sc.coverage = true, Coverage{From: q.From}
		return s.scan(ctx, sc)
	}
	sc.coverage.Next = l.cursor(sc.at)
	return sc.finish(ctx, err)
}

// Period is the times that a record of a counted log must lie between. An Until that is
// about now takes all that is there, since a producer's clock may be ahead.
func (q *Query) Period(now time.Time) connectors.Period {
	if q.Until.After(now.Add(-time.Second)) {
		return connectors.Period{Since: q.Since}
	}
	return connectors.Period{Since: q.Since, Until: q.Until}
}

// plan fixes the spans.
func (sc *scan) plan(ctx context.Context, l *log) (w *walk, err error) {
	q := sc.query
	if keyed, ok := l.source.(connectors.Partitioner); ok && q.Key != "" && !q.EveryLane && !q.Follow && len(l.oldest) > 1 {
		sc.coverage.KeyLane = keyed.LaneOf([]byte(q.Key))
		if err := l.narrow(sc.coverage.KeyLane); err != nil {
			return nil, err
		}
	}
	if sc.at, err = l.resolve(ctx, q.After, connectors.Start{Latest: q.Latest, Time: q.Since}); err != nil {
		return nil, err
	}
	w = &walk{log: l, spans: map[string]span{}, warn: sc.warn, ahead: sc.hasRoom, long: true, follow: q.Follow && (q.Until.IsZero() || q.Until.After(sc.began))}
	w.newLanes = w.follow && q.Lane == ""
	if w.follow || !l.counted {
		if w.until = q.Until; !w.follow && (q.Until.IsZero() || q.Until.After(sc.began)) {
			w.until = sc.began
		}
	}
	sc.coverage.Lanes, sc.coverage.AllLanes = len(sc.at), len(l.lanes)
	for lane, from := range sc.at {
		if w.spans[lane] = (span{from, l.ends[lane]}); w.empty(w.spans[lane]) {
			sc.coverage.LanesDone++
		}
	}
	if l.counted {
		sc.matcher.Within = l.within
	}
	beyond, err := sc.bound(ctx, w)
	w.each = func(p *piece) (bool, error) {
		inTime, err := sc.take(ctx, p)
		more := !p.last
		if edge := beyond[p.Lane]; edge != nil {
			*edge = max(*edge, inTime+1)
			more = more && p.end.Offset < *edge+Overrun
		}
		if err == nil && !more {
			sc.update(func(c *Coverage) { c.LanesDone++ })
		}
		return more, err
	}
	return w, err
}

// bound sets the goals of a counted log. If the range ends in the past, it returns the
// offset in each lane from which the records seem to be later.
func (sc *scan) bound(ctx context.Context, w *walk) (beyond map[string]*int64, err error) {
	if !w.counted || w.follow {
		return nil, nil
	}
	if sc.goals = maps.Clone(w.spans); w.within.Until.IsZero() {
		return nil, nil
	}
	later, err := w.locate(ctx, connectors.Start{Time: w.within.Until.Add(time.Millisecond)})
	beyond = map[string]*int64{}
	for lane, goal := range sc.goals {
		beyond[lane] = new(max(later[lane].Offset, goal.from.Offset))
		goal.to.Offset = min(goal.to.Offset, *beyond[lane]+Overrun)
		sc.goals[lane] = goal
	}
	return beyond, err
}

// receive scans the messages of a queue or an SNS topic as they come.
func (s *Service) receive(ctx context.Context, sc *scan) error {
	q := sc.query
	opts := bridge.TailOptions{From: q.From, Until: q.Until, Queue: q.Queue, Warn: sc.warn, Memory: s.memory, Each: func(lane string, records []connectors.Record) error {
		_, err := sc.take(ctx, &piece{Batch: &connectors.Batch{Lane: lane}, records: records})
		return err
	}}
	if q.From.Kind == connectors.SNS && q.Queue == "" {
		queue, unwatch, err := s.watch(ctx, q.From)
		if err != nil {
			return err
		}
		defer func() {
			if err := unwatch(); err != nil {
				sc.warn(err)
			}
		}()
		opts.Queue, opts.Consume = queue, true
	}
	defer sc.tell(ctx)()
	return bridge.Tail(ctx, s.opts.Directory, opts)
}
