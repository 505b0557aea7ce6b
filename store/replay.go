package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
)

// FrozenSet is the number of the list that holds all of a replay's letters.
const FrozenSet = -1

// Replay is a stored job. What it does is in Job, which the store does not read.
type Replay struct {
	ID    int64  `db:"id"`
	State string `db:"state"`
	Job   []byte `db:"job"`
	Outcomes
}

// Outcomes count what became of a replay's letters.
type Outcomes struct {
	// Sent letters were acknowledged by the destination, or discarded or restored as
	// the job asked. Returned counts those of them that failed again.
	Sent     int64 `db:"sent" json:"sent"`
	Returned int64 `db:"returned" json:"returned"`
	// Failed letters are open again.
	Failed int64 `db:"failed" json:"failed"`
	// Gone letters had left their queue, and were not sent.
	Gone int64 `db:"gone" json:"gone"`
	// Skipped letters were filtered out, or someone else had dealt with them.
	Skipped int64 `db:"skipped" json:"skipped"`
}

const replayColumns = `id, state, job, sent, failed, gone, skipped, returned`

// CreateReplay stores a job with its frozen set, and returns its id.
func (s *Store) CreateReplay(ctx context.Context, state string, job []byte, letters []int64) (id int64, err error) {
	err = s.writer.do(ctx, func(tx *sqlx.Tx) error {
		err := tx.Get(&id, `INSERT INTO replays (state, created_at, job) VALUES ($1, $2, $3) RETURNING id`, state, toMillis(time.Now()), job)
		if err != nil {
			return err
		}
		return saveList(tx, id, FrozenSet, letters)
	})
	if err != nil {
		return 0, fmt.Errorf("store the replay: %w", err)
	}
	return id, nil
}

// StartReplay is SaveReplay for a draft. It returns ErrStale if the job is one no longer, and
// ErrFull if limit jobs are unfinished.
func (s *Store) StartReplay(ctx context.Context, r Replay, limit int) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		var others int
		if err := tx.Get(&others, `SELECT count(*) FROM replays WHERE state NOT IN ('draft', 'done', 'cancelled') AND id <> $1`, r.ID); err != nil {
			return err
		} else if others >= limit {
			return ErrFull
		}
		return change(tx, ErrStale, `UPDATE replays SET state = $2, job = $3 WHERE id = $1 AND state = 'draft'`, r.ID, r.State, r.Job)
	})
}

// SaveReplay stores a job's state, and with it the lists of its legs, if given.
func (s *Store) SaveReplay(ctx context.Context, r Replay, legs ...[]int64) error {
	err := s.writer.do(ctx, func(tx *sqlx.Tx) error {
		if err := change(tx, ErrNotFound, `UPDATE replays SET state = $2, job = $3 WHERE id = $1`, r.ID, r.State, r.Job); err != nil {
			return err
		}
		for leg, ids := range legs {
			if err := saveList(tx, r.ID, leg, ids); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("save replay %d: %w", r.ID, err)
	}
	return nil
}

// Replay reads one job.
func (s *Store) Replay(ctx context.Context, id int64) (r Replay, err error) {
	if err = s.reads.GetContext(ctx, &r, `SELECT `+replayColumns+` FROM replays WHERE id = $1`, id); errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	if err != nil {
		return r, fmt.Errorf("read replay %d: %w", id, err)
	}
	return r, nil
}

// Replays returns up to limit jobs in one of the states, with ids below before (0 for
// no bound), newest first.
func (s *Store) Replays(ctx context.Context, in []string, before int64, limit int) (replays []Replay, err error) {
	if before <= 0 {
		before = math.MaxInt64
	}
	query, args, err := sqlx.In(`SELECT `+replayColumns+` FROM replays WHERE state IN (?) AND id < ? ORDER BY id DESC LIMIT ?`, in, before, limit)
	if err == nil {
		err = s.reads.SelectContext(ctx, &replays, s.reads.Rebind(query), args...)
	}
	if err != nil {
		return nil, fmt.Errorf("list replays: %w", err)
	}
	return replays, nil
}

func saveList(tx *sqlx.Tx, replay int64, leg int, ids []int64) error {
	packed, last := []byte{}, int64(0)
	for _, id := range ids {
		packed, last = binary.AppendVarint(packed, id-last), id
	}
	_, err := tx.Exec(`INSERT INTO replay_lists (replay_id, leg, ids) VALUES ($1, $2, $3)
		ON CONFLICT (replay_id, leg) DO UPDATE SET ids = excluded.ids`, replay, leg, packed)
	return err
}

// List returns the letters of one leg of a replay, or its FrozenSet.
func (s *Store) List(ctx context.Context, replay int64, leg int) (ids []int64, err error) {
	var packed []byte
	if err := s.reads.GetContext(ctx, &packed, `SELECT ids FROM replay_lists WHERE replay_id = $1 AND leg = $2`, replay, leg); err != nil {
		return nil, fmt.Errorf("read the letters of replay %d: %w", replay, err)
	}
	ids = slices.Grow(ids, len(packed)) // an id takes at least a byte
	for last := int64(0); len(packed) > 0; {
		step, n := binary.Varint(packed)
		if n <= 0 {
			return nil, fmt.Errorf("read the letters of replay %d: the list is damaged", replay)
		}
		last, packed = last+step, packed[n:]
		ids = append(ids, last)
	}
	return ids, nil
}

// originalOrder is by place for letters that came from a log, and otherwise as they were
// stored, which on a FIFO queue is the order of each group.
const originalOrder = `holder, generation, lane, CASE WHEN lane = 'queue' THEN id ELSE length(seq) END, seq, record_offset`

// Earliest returns the first n of the letters that are in the groups and the state, in the
// order of Claims, but with those that are still in their queue last.
func (s *Store) Earliest(ctx context.Context, ids, groups []int64, state State, n int) (first []int64, err error) {
	pick := func(among string) error {
		return s.reads.SelectContext(ctx, &first, `SELECT id FROM dead_letters WHERE `+among+` AND group_id + 0 IN `+idList(groups)+
			` AND state = $1 ORDER BY queued, `+originalOrder+` LIMIT $2`, state, n)
	}
	var finalists []int64
	for chunk := range slices.Chunk(ids, 20_000) {
		among := `id IN ` + idList(chunk)
		if low, high := slices.Min(chunk), slices.Max(chunk); high-low+1 == int64(len(chunk)) {
			among = fmt.Sprintf(`id BETWEEN %d AND %d`, low, high)
		}
		err = errors.Join(err, pick(among))
		finalists = append(finalists, first...)
	}
	if err = errors.Join(err, pick(`id IN `+idList(finalists))); err != nil {
		return nil, fmt.Errorf("order the letters: %w", err)
	}
	return first, nil
}

// Claims calls each with the letters of the groups that a replay has claimed, in their
// original order.
func (s *Store) Claims(ctx context.Context, replay int64, groups []int64, each func(h Hit, queued bool)) error {
	rows, err := s.reads.QueryContext(ctx, `
		SELECT id, group_id, queued FROM dead_letters WHERE group_id IN `+idList(groups)+` AND state = $2 AND replay_id = $1
		ORDER BY `+originalOrder, replay, StateClaimed)
	if err != nil {
		return fmt.Errorf("order the letters: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var (
			h      Hit
			queued bool
		)
		if err := rows.Scan(&h.ID, &h.Group, &queued); err != nil {
			return fmt.Errorf("order the letters: %w", err)
		}
		each(h, queued)
	}
	return rows.Err()
}
