package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
)

// moveChunk is how many letters change in one transaction, so that checkpoints never
// wait long behind a large job.
const moveChunk = 2000

// move changes the state of those of the letters that are in the state from, and
// returns their ids. Of claimed letters it takes only those of the replay.
func move(tx *sqlx.Tx, ids []int64, from, to State, replay int64) (moved []int64, err error) {
	rows, err := tx.Query(`
		UPDATE dead_letters SET state = $2, changed_at = $3, replay_id = coalesce(nullif(CAST($4 AS BIGINT), 0), replay_id)
		WHERE id IN `+idList(ids)+` AND state + 0 = $1 AND (state <> $5 OR replay_id = $4) RETURNING id, group_id, size`,
		from, to, toMillis(time.Now()), replay, StateClaimed)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	counts := tally{}
	for rows.Next() {
		var id, group, size int64
		if err := rows.Scan(&id, &group, &size); err != nil {
			return nil, err
		}
		moved = append(moved, id)
		counts.add(group, from, -1, -size)
		counts.add(group, to, 1, size)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return moved, counts.save(tx)
}

// inChunks applies a change to the ids, each chunk in a transaction of its own.
func (s *Store) inChunks(ctx context.Context, ids []int64, apply func(*sqlx.Tx, []int64) error) error {
	for chunk := range slices.Chunk(ids, moveChunk) {
		if err := s.writer.do(ctx, func(tx *sqlx.Tx) error { return apply(tx, chunk) }); err != nil {
			return fmt.Errorf("change dead letters: %w", err)
		}
	}
	return nil
}

// Move changes the state of those of the letters that are in the state from. Letters
// are claimed, and given back, in the name of a replay; otherwise that is 0.
func (s *Store) Move(ctx context.Context, ids []int64, from, to State, replay int64) error {
	return s.inChunks(ctx, ids, func(tx *sqlx.Tx, chunk []int64) error {
		_, err := move(tx, chunk, from, to, replay)
		return err
	})
}

// Claimed returns those of the letters that a replay has a claim on, in the order of the ids.
func (s *Store) Claimed(ctx context.Context, replay int64, ids []int64) ([]int64, error) {
	var claimed []int64
	err := s.reads.SelectContext(ctx, &claimed, `SELECT id FROM dead_letters WHERE id IN `+idList(ids)+` AND state + 0 = $2 AND replay_id = $1 ORDER BY id`, replay, StateClaimed)
	if err != nil {
		return nil, fmt.Errorf("find claimed letters: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id int64) bool {
		_, found := slices.BinarySearch(claimed, id)
		return !found
	}), nil
}

// SetQueued records whether the letters' messages are still in their queue.
func (s *Store) SetQueued(ctx context.Context, ids []int64, queued bool) error {
	return s.inChunks(ctx, ids, func(tx *sqlx.Tx, chunk []int64) error {
		_, err := tx.Exec(`UPDATE dead_letters SET queued = $1 WHERE id IN `+idList(chunk), queued)
		return err
	})
}

// Prune removes the letters that were resolved before a time, with their attempts,
// and the trends, empty groups and ended replays that are as old.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	groups, err := s.Groups(ctx, Filter{})
	if err != nil {
		return err
	}
	for _, g := range groups {
		var ids []int64
		err := s.reads.SelectContext(ctx, &ids, `SELECT id FROM dead_letters WHERE group_id = $1 AND state > $2 AND changed_at < $3`,
			g.ID, StateClaimed, toMillis(before))
		if err == nil {
			err = s.inChunks(ctx, ids, func(tx *sqlx.Tx, chunk []int64) error { return prune(tx, chunk, before) })
		}
		if err != nil {
			return fmt.Errorf("prune: %w", err)
		}
	}
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		return execAll(tx, []any{toMillis(before)},
			`DELETE FROM letter_trend WHERE time < $1 AND NOT EXISTS (SELECT 1 FROM dead_letters
				WHERE group_id = letter_trend.group_id AND state IN (0, 1, 2, 3, 4) AND id BETWEEN first_id AND last_id)`,
			`DELETE FROM letter_groups WHERE last_at < $1 AND NOT EXISTS (SELECT 1 FROM letter_counts WHERE group_id = id AND letters > 0)`,
			`DELETE FROM replays WHERE created_at < $1 AND state IN ('draft', 'done', 'cancelled')
				AND NOT EXISTS (SELECT 1 FROM attempts WHERE replay_id = replays.id AND outcome <> 'sent')`)
	})
}

// prune checks again, because a letter may have been restored since it was found.
func prune(tx *sqlx.Tx, ids []int64, before time.Time) error {
	var rows []struct {
		ID    int64 `db:"id"`
		Group int64 `db:"group_id"`
		State int   `db:"state"`
		Size  int64 `db:"size"`
	}
	err := tx.Select(&rows, `DELETE FROM dead_letters WHERE id IN `+idList(ids)+` AND state + 0 > $1 AND changed_at < $2
		RETURNING id, group_id, state, size`, StateClaimed, toMillis(before))
	if err != nil {
		return err
	}
	counts, gone := tally{}, make([]int64, len(rows))
	for i, r := range rows {
		gone[i] = r.ID
		counts.add(r.Group, State(r.State), -1, -r.Size)
	}
	if err := execAll(tx, nil, `DELETE FROM letter_bodies WHERE letter_id IN `+idList(gone), `DELETE FROM attempts WHERE letter_id IN `+idList(gone)); err != nil {
		return err
	}
	return counts.save(tx)
}
