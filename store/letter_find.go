package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"sluice/connectors"
)

// Filter selects dead letters. Each field that is set narrows it.
type Filter struct {
	IDs    []int64            `json:"ids,omitempty"`
	Groups []int64            `json:"groups,omitempty"`
	Bridge string             `json:"bridge,omitempty"`
	Queue  connectors.Address `json:"queue,omitzero"`
	Origin connectors.Address `json:"origin,omitzero"`
	// State is always applied, so the zero filter selects the open letters.
	State State `json:"state,omitzero"`
	// Since and Until bound the time of failure.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Within, if set, keeps the groups of which it is true.
	Within func(Kinship) bool `json:"-"`
}

// Hit is a letter that a filter selected.
type Hit struct{ ID, Group int64 }

// Find returns up to limit letters with ids below before (0 for no bound), newest
// first. It reads one index and no letter.
func (s *Store) Find(ctx context.Context, f Filter, before int64, limit int) ([]Hit, error) {
	groups, err := s.Groups(ctx, f)
	since, until := f.span()
	groups = slices.DeleteFunc(groups, func(g Group) bool {
		return g.Counts[f.State] == 0 || toMillis(g.Last) < since || toMillis(g.First) > until
	})
	if err != nil || limit <= 0 || len(groups) == 0 {
		return nil, err
	}
	before = cmp.Or(before, math.MaxInt64)
	var hits, older []Hit
	// The nearest ids mostly fill the page, and one statement finds them in all the groups.
	if top := min(before, groups[0].lastID+1); top > int64(limit) && len(groups) > 1 {
		hits, err = s.findBetween(ctx, f, groups, top-int64(limit)-1, top)
		before = top - int64(limit)
	}
	if err == nil && len(hits) < limit {
		older, err = s.findByGroup(ctx, f, groups, before, limit-len(hits))
	}
	if err != nil {
		return nil, fmt.Errorf("find dead letters: %w", err)
	}
	return append(hits, older...), nil
}

// span is the filter's times, or the furthest for those that are not set.
func (f Filter) span() (since, until millis) {
	return cmp.Or(toMillis(f.Since), math.MinInt64), cmp.Or(toMillis(f.Until), math.MaxInt64)
}

// where takes the state, two ids that lie outside the selection, and the span.
func (f Filter) where() string {
	where := ` FROM dead_letters WHERE state = $1 AND id > $2 AND id < $3 AND failed_at BETWEEN $4 AND $5`
	if len(f.IDs) > 0 {
		where += ` AND id IN ` + idList(f.IDs)
	}
	return where
}

func (s *Store) findBetween(ctx context.Context, f Filter, groups []Group, above, below int64) (hits []Hit, err error) {
	ids := make([]int64, len(groups))
	for i := range groups {
		ids[i] = groups[i].ID
	}
	since, until := f.span()
	rows, err := s.reads.QueryContext(ctx, `SELECT id, group_id`+f.where()+` AND group_id IN `+idList(ids), f.State, above, below, since, until)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var h Hit
	for into := []any{&h.ID, &h.Group}; rows.Next(); hits = append(hits, h) {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
	}
	return newestFirst(hits), rows.Err()
}

// findByGroup asks each group for its newest, and once the page is full only for those that beat it.
func (s *Store) findByGroup(ctx context.Context, f Filter, groups []Group, before int64, limit int) (hits []Hit, err error) {
	stmt, err := s.reads.PreparexContext(ctx, `SELECT id`+f.where()+` AND group_id = $6 ORDER BY id DESC LIMIT $7`)
	if err != nil {
		return nil, err
	}
	defer stmt.Close()
	since, until := f.span()
	for floor := int64(0); len(groups) > 0 && groups[0].lastID > floor; groups = groups[1:] {
		var ids []int64
		group := groups[0].ID
		above, below, err := s.idsInTime(ctx, group, f)
		if err == nil {
			err = stmt.SelectContext(ctx, &ids, f.State, max(floor, above), min(before, below), since, until, group, limit)
		}
		if err != nil {
			return nil, err
		}
		hits = slices.Grow(hits, len(ids))
		for _, id := range ids {
			hits = append(hits, Hit{id, group})
		}
		if len(hits) >= limit && len(ids) > 0 {
			hits = newestFirst(hits)[:limit]
			floor = hits[limit-1].ID
		}
	}
	return newestFirst(hits), nil
}

// idsInTime returns two ids between which lie all of a group's letters that failed in the
// filter's time.
func (s *Store) idsInTime(ctx context.Context, group int64, f Filter) (above, below int64, err error) {
	if f.Since.IsZero() && f.Until.IsZero() {
		return 0, math.MaxInt64, nil
	}
	err = s.reads.QueryRowContext(ctx, `SELECT coalesce(min(first_id) - 1, 0), coalesce(max(last_id) + 1, 0) FROM letter_trend
		WHERE group_id = $1 AND time BETWEEN $2 AND $3`,
		group, cmp.Or(toMillis(f.Since.Truncate(TrendStep)), math.MinInt64), cmp.Or(toMillis(f.Until), math.MaxInt64)).Scan(&above, &below)
	return above, below, err
}

func newestFirst(hits []Hit) []Hit {
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Compare(b.ID, a.ID) })
	return hits
}

// IDs returns the ids of the hits.
func IDs(hits []Hit) []int64 {
	ids := make([]int64, len(hits))
	for i, h := range hits {
		ids[i] = h.ID
	}
	return ids
}

// NewestLetter returns the highest id of any letter, or 0. Later ones have higher ids.
func (s *Store) NewestLetter(ctx context.Context) (id int64, err error) {
	err = s.reads.GetContext(ctx, &id, `SELECT coalesce(max(id), 0) FROM dead_letters`)
	return id, err
}
