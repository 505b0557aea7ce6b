package trace

import (
	"context"
	"errors"
	"slices"

	"sluice/bridge/inbox"
	"sluice/bridge/replay"
	"sluice/store"
)

// LetterSearch says how far the dead letters were searched.
type LetterSearch struct {
	Scanned, Matched int64
	Done, Complete   bool
	// Trouble says why the search failed.
	Trouble string
}

var errEnough = errors.New("enough were found")

func (r *Run) searchLetters(ctx context.Context) {
	var err error
	for state := store.StateOpen; err == nil && state <= store.StateGone; state++ {
		err = r.searchState(ctx, state)
	}
	r.update(func(result *Result) {
		result.Letters.Done, result.Letters.Complete = true, err == nil
		if err != nil && ctx.Err() == nil && !errors.Is(err, errEnough) {
			result.Letters.Trouble = err.Error()
		}
	})
}

func (r *Run) mayRead(k store.Kinship) bool { return r.query.May(k.Addresses()...) }

func (r *Run) searchState(ctx context.Context, state store.State) error {
	q := inbox.Query{Text: r.query.where().Text, Key: r.query.where().Key, Filter: store.Filter{State: state, Since: r.query.Since, Until: r.query.Until, Within: r.mayRead}}
	for cursor := int64(0); ; {
		page, err := r.opts.Inbox.Page(ctx, q, cursor, MaxSightings)
		if err != nil {
			return err
		}
		r.update(func(result *Result) { result.Letters.Scanned += page.Scanned })
		for _, summary := range page.Letters {
			if r.Result().Letters.Matched >= MaxSightings {
				return errEnough
			}
			if err := r.addLetter(ctx, summary.ID, r.query.Key); err != nil {
				return err
			}
		}
		if cursor = page.Next; cursor == 0 {
			return nil
		}
	}
}

// findParked adds the letters of the records that were seen, which a search of the letters
// misses if they are encoded, or failed outside its times.
func (r *Run) findParked(ctx context.Context) {
	for _, e := range r.Result().Events {
		for _, w := range e.ways {
			if len(w.bridges) > 1 {
				continue
			}
			id, err := r.opts.Store.ParkedAt(ctx, w.bridges[0], e.place)
			if id != 0 {
				err = r.addLetter(ctx, id, false)
			}
			if err != nil {
				r.update(func(result *Result) { result.Letters.Complete, result.Letters.Trouble = false, err.Error() })
				return
			}
		}
	}
}

// addLetter adds a letter and its attempts, once. byKey leaves out one with another key.
func (r *Run) addLetter(ctx context.Context, id int64, byKey bool) error {
	l, err := r.opts.Store.DeadLetter(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if !r.mayRead(l.Kinship) || byKey && !slices.ContainsFunc(replay.Failed(&l), func(p store.Part) bool { return string(p.Key) == r.query.Text }) {
		return nil
	}
	attempts, err := r.opts.Store.Attempts(ctx, id)
	events := []*Event{r.parked(ctx, &l)}
	for _, a := range attempts {
		if !a.Destination.IsZero() && !r.query.May(a.Destination) {
			continue
		}
		events = append(events, &Event{
			Attempt: &a, Address: a.Destination, Time: a.Time, Timed: true, Hop: &Hop{Replay: a.Replay, Delay: a.Time.Sub(l.FailedAt), Timed: true},
			key: events[0].key, born: events[0].born, prints: events[0].prints,
		})
	}
	r.update(func(result *Result) {
		if !slices.ContainsFunc(result.Events, func(e *Event) bool { return e.Letter != nil && e.Letter.ID == id }) {
			result.Events = append(result.Events, events...)
			result.Letters.Matched++
		}
	})
	return err
}

func (r *Run) parked(ctx context.Context, l *store.DeadLetter) *Event {
	parts := replay.Failed(l)
	e := &Event{
		Letter: &Letter{l.Standing, l.Kinship}, key: keyOf(&parts[0].Record), Address: l.Origin, Time: l.FailedAt, Timed: true,
		place: store.Place{Lane: l.Lane, Seq: l.Record.Seq, Offset: l.Record.Offset}, born: parts[0].Time,
	}
	if l.Bridge == "" {
		// The place is in the dead-letter queue, unless the letter names another.
		if e.place = (store.Place{}); l.Original != nil {
			e.place = *l.Original
		}
	}
	for _, p := range parts[:min(len(parts), MaxSightings)] {
		e.prints = append(e.prints, printOf(&p.Record))
		for _, w := range r.follow(ctx, nil, way{to: l.Origin}, p.Record) {
			e.prints = append(e.prints, w.print)
		}
	}
	return e
}
