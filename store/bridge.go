package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/connectors"
)

// Bridge is what is stored about a bridge, apart from its ids and dead letters.
type Bridge struct {
	// PausedAt is zero unless it is paused.
	PausedAt   time.Time
	Generation int64
	// Source is the identity of the source that the positions belong to. It is
	// empty until the bridge first reaches its source, and after Disown.
	Source    string
	Positions connectors.Positions
	// Spread is how many slots the lanes are dealt into. Former is how many there were,
	// until those that are gone have been fenced, and then 0.
	Spread, Former int
	// Slots holds every slot that was ever used, by number, and Totals is their sum.
	Slots  map[int]Slot
	Totals Totals
	Gaps   []Gap
	// Revision rises with every change but that of a slot's ordinary progress.
	Revision int64
}

// Paused reports whether the bridge is to stay still.
func (b *Bridge) Paused() bool { return !b.PausedAt.IsZero() }

// Span is the time in which writes may have landed without a checkpoint. It is
// zero after a clean stop.
type Span struct{ From, Until time.Time }

// Totals count what became of the records that a bridge read.
type Totals struct {
	Delivered int64 `db:"delivered"`
	// Duplicates were dropped by dedup, or because they were already delivered.
	Duplicates int64 `db:"duplicates"`
	Filtered   int64 `db:"filtered"`
	// Missed were given up under at-most-once.
	Missed int64 `db:"missed"`
	// Parked records became dead letters.
	Parked int64 `db:"parked"`
}

// Plus adds each count.
func (t Totals) Plus(u Totals) Totals {
	return Totals{t.Delivered + u.Delivered, t.Duplicates + u.Duplicates, t.Filtered + u.Filtered, t.Missed + u.Missed, t.Parked + u.Parked}
}

// Sum is how many records are done with.
func (t Totals) Sum() int64 { return t.Delivered + t.Duplicates + t.Filtered + t.Missed + t.Parked }

// Gap says which records expired before the bridge read them.
type Gap struct {
	Lane   string
	Detail string
	Time   time.Time
}

// Register makes sure that each bridge has a row.
func (s *Store) Register(ctx context.Context, names []string) error {
	members := make([]Member, len(names))
	for i, name := range names {
		members[i].Name = name
	}
	return s.RegisterMembers(ctx, members)
}

// Member is a bridge and its family, which may be empty.
type Member struct{ Name, Family string }

// RegisterMembers is Register, but a bridge that is new to a paused family is paused too.
func (s *Store) RegisterMembers(ctx context.Context, members []Member) error {
	if len(members) == 0 {
		return nil
	}
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		for _, m := range members {
			_, err := tx.Exec(`
				INSERT INTO bridges (name, family, paused_at) VALUES ($1, $2, COALESCE((SELECT paused_at FROM bridges WHERE name = $2), 0))
				ON CONFLICT (name) DO UPDATE SET family = $2`, m.Name, m.Family)
			if err != nil {
				return fmt.Errorf("register bridge %s: %w", m.Name, err)
			}
		}
		return nil
	})
}

// Bridge reads one bridge.
func (s *Store) Bridge(ctx context.Context, name string) (Bridge, error) {
	var row struct {
		Bridge
		Pause millis `db:"paused_at"`
	}
	err := s.reads.GetContext(ctx, &row, `SELECT paused_at, generation, source, spread, former, revision FROM bridges WHERE name = $1`, name)
	b := row.Bridge
	b.PausedAt = row.Pause.time()
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	if err == nil {
		b.Slots, b.Totals, err = s.slots(ctx, name)
	}
	if err == nil {
		b.Positions, err = s.positions(ctx, name)
	}
	if err == nil {
		b.Gaps, err = s.gaps(ctx, name)
	}
	if err != nil {
		return Bridge{}, fmt.Errorf("read bridge %s: %w", name, err)
	}
	return b, nil
}

func (s *Store) gaps(ctx context.Context, bridge string) ([]Gap, error) {
	var rows []struct {
		Lane   string `db:"lane"`
		Detail string `db:"detail"`
		Time   millis `db:"time"`
	}
	err := s.reads.SelectContext(ctx, &rows, `SELECT lane, detail, time FROM gaps WHERE bridge = $1 ORDER BY time, lane`, bridge)
	var gaps []Gap
	for _, r := range rows {
		gaps = append(gaps, Gap{r.Lane, r.Detail, r.Time.time()})
	}
	return gaps, err
}

// Forget removes all that is stored under a name, apart from dead letters.
func (s *Store) Forget(ctx context.Context, name string) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		return execAll(tx, []any{name},
			`DELETE FROM positions WHERE bridge = $1`, `DELETE FROM seen WHERE bridge = $1`,
			`DELETE FROM gaps WHERE bridge = $1`, `DELETE FROM slots WHERE bridge = $1`, `DELETE FROM bridges WHERE name = $1`)
	})
}

// SetPaused records whether a bridge is paused.
func (s *Store) SetPaused(ctx context.Context, bridge string, paused bool) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		return s.pause(tx, `name = $1`, bridge, paused)
	})
}

// pause keeps the time of a pause that already holds.
func (s *Store) pause(tx *sqlx.Tx, where, name string, paused bool) error {
	if !paused {
		return s.revise(tx, `paused_at = 0`, where, name)
	}
	return s.revise(tx, `paused_at = COALESCE(NULLIF(paused_at, 0), $2)`, where, name, toMillis(time.Now()))
}

// ClearGaps forgets the gaps of a bridge that were found up to a time.
func (s *Store) ClearGaps(ctx context.Context, bridge string, upTo time.Time) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(`DELETE FROM gaps WHERE bridge = $1 AND time <= $2`, bridge, toMillis(upTo)); err != nil {
			return err
		}
		return s.revise(tx, "", `name = $1`, bridge)
	})
}
