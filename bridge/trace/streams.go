package trace

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/bridge/replay"
	"sluice/bridge/search"
	"sluice/connectors"
)

// maxWays bounds the chains of bridges that are followed from one record.
const maxWays = 100

// searchStream reads every lane, since a key's lane depends on who wrote it.
func (r *Run) searchStream(ctx context.Context, i int, a connectors.Address) {
	if r.turns.Acquire(ctx, 1) == nil { // Otherwise the search ends at once, and says why.
		defer r.turns.Release(1)
	}
	var found []*Event
	q := search.Query{From: a, Where: r.query.where(), Since: r.query.Since, Until: r.query.Until, EveryLane: true, Limit: MaxSightings, Patient: true}
	coverage, err := r.opts.Search.Search(ctx, q, search.Observer{
		Hit: func(h *search.Hit) error {
			found = append(found, r.sighting(ctx, a, new(h.Clone())))
			return nil
		},
		Progress: func(c search.Coverage) { r.update(func(result *Result) { result.Streams[i].Coverage = c }) },
	})
	r.time(ctx, a, found)
	s := Stream{Address: a, Coverage: coverage, Done: true}
	if err != nil {
		s.Trouble = err.Error()
	}
	r.update(func(result *Result) { result.Streams[i], result.Events = s, append(result.Events, found...) })
}

func (r *Run) sighting(ctx context.Context, a connectors.Address, h *search.Hit) *Event {
	return &Event{
		Record: new(r.opts.Search.Row(ctx, a, h, r.query.where())), Address: a, Time: h.Arrived, Timed: !h.Arrived.Equal(h.Time) || !a.Kind.Traits().Headers,
		place: h.Place(), key: keyOf(&h.Record), born: h.Time,
		prints: []fingerprint{printOf(&h.Record)}, ways: r.follow(ctx, nil, way{to: a}, h.Record),
	}
}

// follow adds the ways that go on from one. A record on which a rule fails is taken as it is.
func (r *Run) follow(ctx context.Context, ways []way, from way, record connectors.Record) []way {
	for _, b := range r.bridges {
		if b.From != from.to || len(ways) >= maxWays {
			continue
		}
		out, err := b.rules.Apply(ctx, &record)
		after := out.Record
		w := way{bridges: append(slices.Clone(from.bridges), b.Name), to: b.To, filtered: err == nil && after == nil}
		if after == nil {
			after = &record
		}
		w.print = printOf(after)
		if ways = append(ways, w); !w.filtered && !b.To.Kind.Traits().Log {
			ways = r.follow(ctx, ways, w, *after)
		}
	}
	return ways
}

func writesTo(j *replay.Job, a connectors.Address) bool {
	return slices.ContainsFunc(j.Legs, func(l replay.Leg) bool { return l.To == a })
}

// time asks when the records arrived, in a stream that Sluice writes to. Elsewhere a
// record's own time is when it was written.
func (r *Run) time(ctx context.Context, a connectors.Address, events []*Event) {
	written := slices.ContainsFunc(r.bridges, func(b carrier) bool { return b.To == a }) ||
		slices.ContainsFunc(r.jobs, func(j replay.Job) bool { return writesTo(&j, a) })
	connector, _ := r.opts.Directory.Connector(a) // without one, there are no events
	keeper, keeps := connector.(connectors.Timekeeper)
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, e := range events {
		if e.Timed = e.Timed || !written; e.Timed || !keeps {
			continue
		}
		group.Go(func() error {
			if at, err := keeper.Landed(ctx, a.Name, e.place.Lane, e.place.Offset); err == nil && !at.IsZero() {
				e.Time, e.Timed = at, true
			}
			return nil
		})
	}
	_ = group.Wait() // a record that cannot be timed says so
}
