package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/connectors"
)

const (
	// TrendStep is the width of a trend's buckets.
	TrendStep = 5 * time.Minute
	// maxGroups bounds the groups of one bridge or queue. Past it, new errors share
	// the cause OtherCause.
	maxGroups = 200
	// OtherCause is the cause of the group that takes what fits no other.
	OtherCause = "other causes"
)

// Group is the dead letters with one cause.
type Group struct {
	ID int64
	Kinship
	Note        string
	First, Last time.Time
	// Counts holds the number of letters in each State.
	Counts [states]int64
	lastID int64
}

// Unresolved counts the letters that are open or claimed.
func (g *Group) Unresolved() int64 { return g.Counts[StateOpen] + g.Counts[StateClaimed] }

type groupRow struct {
	ID          int64   `db:"id"`
	Bridge      string  `db:"bridge"`
	Queue       address `db:"queue"`
	Origin      address `db:"origin"`
	Destination address `db:"destination"`
	Function    address `db:"function"`
	Writer      string  `db:"writer"`
	Cause       string  `db:"cause"`
	Pattern     string  `db:"pattern"`
	Masked      bool    `db:"masked"`
	Note        string  `db:"note"`
	First       millis  `db:"first_at"`
	Last        millis  `db:"last_at"`
	LastID      int64   `db:"last_id"`
}

func findGroup(tx *sqlx.Tx, k Kinship, at millis) (id int64, err error) {
	args := []any{k.Bridge, k.Queue.String(), k.Origin.String(), k.Destination.String(), k.Function.String(), k.Writer, k.Cause, k.Pattern, k.Masked}
	err = tx.Get(&id, `SELECT id FROM letter_groups WHERE (bridge, queue, origin, destination, function, writer, cause, pattern, masked) =
		($1, $2, $3, $4, $5, $6, $7, $8, $9)`, args...)
	if !errors.Is(err, sql.ErrNoRows) {
		return id, err
	}
	var siblings int
	if err := tx.Get(&siblings, `SELECT count(*) FROM letter_groups WHERE bridge = $1 AND queue = $2`, args[:2]...); err != nil {
		return 0, err
	}
	if siblings >= maxGroups && (k.Cause != OtherCause || k.Pattern != "") {
		k.Cause, k.Pattern = OtherCause, ""
		return findGroup(tx, k, at)
	}
	err = tx.Get(&id, `INSERT INTO letter_groups (bridge, queue, origin, destination, function, writer, cause, pattern, masked, first_at, last_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10) RETURNING id`, append(args, at)...)
	return id, err
}

// groups reads the groups with the ids, or with nil all of them.
func (s *Store) groups(ctx context.Context, ids []int64) (map[int64]*Group, error) {
	groupsWhere, countsWhere := "", ""
	if ids != nil {
		groupsWhere, countsWhere = ` WHERE id IN `+idList(ids), ` WHERE group_id IN `+idList(ids)
	}
	var (
		rows   []groupRow
		counts []struct {
			Group   int64 `db:"group_id"`
			State   int   `db:"state"`
			Letters int64 `db:"letters"`
		}
	)
	err := errors.Join(
		s.reads.SelectContext(ctx, &rows, `SELECT * FROM letter_groups`+groupsWhere),
		s.reads.SelectContext(ctx, &counts, `SELECT group_id, state, letters FROM letter_counts`+countsWhere))
	if err != nil {
		return nil, fmt.Errorf("read groups: %w", err)
	}
	groups := make(map[int64]*Group, len(rows))
	for _, r := range rows {
		groups[r.ID] = &Group{ID: r.ID, Note: r.Note, First: r.First.time(), Last: r.Last.time(), lastID: r.LastID, Kinship: Kinship{
			Bridge: r.Bridge, Queue: connectors.Address(r.Queue), Origin: connectors.Address(r.Origin),
			Destination: connectors.Address(r.Destination), Function: connectors.Address(r.Function),
			Writer: r.Writer, Cause: r.Cause, Pattern: r.Pattern, Masked: r.Masked,
		}}
	}
	for _, c := range counts {
		if g := groups[c.Group]; g != nil {
			g.Counts[c.State] = c.Letters
		}
	}
	return groups, nil
}

// Groups returns the groups that the filter's Groups, Bridge, Queue, Origin and Within allow,
// in whatever state their letters are, the one that grew last first.
func (s *Store) Groups(ctx context.Context, f Filter) ([]Group, error) {
	var ids []int64
	if len(f.Groups) > 0 {
		ids = f.Groups
	}
	all, err := s.groups(ctx, ids)
	var groups []Group
	for _, g := range all {
		if (f.Bridge == "" || f.Bridge == g.Bridge) && (f.Queue.IsZero() || f.Queue == g.Queue) && (f.Origin.IsZero() || f.Origin == g.Origin) &&
			(f.Within == nil || f.Within(g.Kinship)) {
			groups = append(groups, *g)
		}
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.lastID, a.lastID), cmp.Compare(b.ID, a.ID)) })
	return groups, err
}

// Unresolved counts each bridge's open and claimed letters.
func (s *Store) Unresolved(ctx context.Context) (map[string]int64, error) {
	var rows []struct {
		Bridge  string `db:"bridge"`
		Letters int64  `db:"letters"`
	}
	err := s.reads.SelectContext(ctx, &rows, `SELECT bridge, sum(letters) AS letters FROM letter_counts
		JOIN letter_groups ON id = group_id WHERE state <= $1 GROUP BY bridge`, StateClaimed)
	counts := make(map[string]int64, len(rows))
	for _, r := range rows {
		counts[r.Bridge] = r.Letters
	}
	return counts, err
}

// Trends counts, for each of the groups, the letters that failed in each of n spans
// that end at the given time. A span is a multiple of TrendStep.
func (s *Store) Trends(ctx context.Context, groups []int64, end time.Time, span time.Duration, n int) (map[int64][]int64, error) {
	start := end.Truncate(TrendStep).Add(TrendStep - span*time.Duration(n))
	var rows []struct {
		Group   int64 `db:"group_id"`
		Span    int   `db:"span"`
		Letters int64 `db:"letters"`
	}
	err := s.reads.SelectContext(ctx, &rows, `SELECT group_id, (time - $1) / $2 AS span, sum(letters) AS letters FROM letter_trend
		WHERE group_id IN `+idList(groups)+` AND time >= $1 GROUP BY 1, 2`, toMillis(start), span.Milliseconds())
	trends := make(map[int64][]int64, len(groups))
	for _, id := range groups {
		trends[id] = make([]int64, n)
	}
	for _, r := range rows {
		trends[r.Group][min(r.Span, n-1)] += r.Letters
	}
	return trends, err
}

// SetNote replaces a group's note for colleagues.
func (s *Store) SetNote(ctx context.Context, group int64, note string) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		return change(tx, ErrNotFound, `UPDATE letter_groups SET note = $2 WHERE id = $1`, group, note)
	})
}

// tally is a change to the groups' counts.
type tally map[tallyKey]Limits

type tallyKey struct {
	group int64
	state State
}

func (t tally) add(group int64, state State, letters, bytes int64) {
	key := tallyKey{group, state}
	t[key] = Limits{t[key].Letters + letters, t[key].Bytes + bytes}
}

func (t tally) save(tx *sqlx.Tx) error {
	var rows numberRows
	for key, n := range t {
		rows.add(key.group, int64(key.state), n.Letters, n.Bytes)
	}
	return rows.exec(tx, `INSERT INTO letter_counts (group_id, state, letters, bytes) VALUES %s ON CONFLICT (group_id, state)
		DO UPDATE SET letters = letter_counts.letters + excluded.letters, bytes = letter_counts.bytes + excluded.bytes`)
}
