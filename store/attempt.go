package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/connectors"
)

// Outcome is what a replay made of one letter.
type Outcome string

// The outcomes of an attempt.
const (
	OutcomeSent Outcome = "sent"
	// OutcomeReturned follows OutcomeSent when the record fails again.
	OutcomeReturned  Outcome = "returned"
	OutcomeFailed    Outcome = "failed"
	OutcomeGone      Outcome = "gone"
	OutcomeFiltered  Outcome = "filtered"
	OutcomeDiscarded Outcome = "discarded"
	OutcomeRestored  Outcome = "restored"
)

// effects holds the state that each outcome leaves a letter in, and the column of
// Outcomes that counts it.
var effects = map[Outcome]struct {
	state  State
	column string
}{
	OutcomeSent: {StateReplayed, "sent"}, OutcomeFailed: {StateOpen, "failed"}, OutcomeGone: {StateGone, "gone"},
	OutcomeFiltered: {StateReplayed, "skipped"}, OutcomeDiscarded: {StateDiscarded, "sent"}, OutcomeRestored: {StateOpen, "sent"},
}

// Attempt is one replay's dealing with one letter.
type Attempt struct {
	Letter, Replay int64
	Time           time.Time
	Outcome        Outcome
	Destination    connectors.Address
	Detail         string
	// ReturnedAs is the letter as which the record came back, or 0.
	ReturnedAs int64
}

// Conclude gives letters the outcome that the attempt describes. Only those that
// its replay still has a claim on change, so the first outcome stands.
func (s *Store) Conclude(ctx context.Context, a Attempt, letters []int64) error {
	effect := effects[a.Outcome]
	return s.inChunks(ctx, letters, func(tx *sqlx.Tx, chunk []int64) error {
		moved, err := move(tx, chunk, StateClaimed, effect.state, a.Replay)
		if err != nil || len(moved) == 0 {
			return err
		}
		_, err = tx.Exec(`INSERT INTO attempts (letter_id, replay_id, time, outcome, destination, detail)
			SELECT id, $1, $2, $3, $4, $5 FROM dead_letters WHERE id IN `+idList(moved),
			a.Replay, toMillis(time.Now()), a.Outcome, a.Destination.String(), a.Detail)
		if err == nil && a.Outcome == OutcomeGone {
			_, err = tx.Exec(`UPDATE dead_letters SET queued = FALSE WHERE id IN ` + idList(moved))
		}
		if err != nil {
			return err
		}
		_, err = tx.Exec(`UPDATE replays SET `+effect.column+` = `+effect.column+` + $2 WHERE id = $1`, a.Replay, len(moved))
		return err
	})
}

// Return is a letter that came back as another.
type Return struct{ Letter, As int64 }

// Link records that letters which a replay sent have failed again. A letter that is
// already linked, at either end, stays as it is.
func (s *Store) Link(ctx context.Context, replay int64, returns []Return) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		for _, r := range returns {
			res, err := tx.Exec(`UPDATE attempts SET outcome = $4, returned_as = $3 WHERE letter_id = $2 AND replay_id = $1 AND outcome = $5
				AND EXISTS (SELECT 1 FROM dead_letters WHERE id = $3 AND returned_from = 0)`, replay, r.Letter, r.As, OutcomeReturned, OutcomeSent)
			if err != nil {
				return err
			}
			if n, err := res.RowsAffected(); err != nil {
				return err
			} else if n == 0 {
				continue
			}
			if _, err := tx.Exec(`UPDATE dead_letters SET returned_from = $1 WHERE id = $2`, r.Letter, r.As); err != nil {
				return err
			}
			if _, err := tx.Exec(`UPDATE replays SET returned = returned + 1 WHERE id = $1`, replay); err != nil {
				return err
			}
		}
		return nil
	})
}

// Attempts returns every attempt on a letter, oldest first.
func (s *Store) Attempts(ctx context.Context, letter int64) ([]Attempt, error) {
	return s.attempts(ctx, `letter_id = $1 ORDER BY time, replay_id`, letter)
}

// Mishaps returns up to limit of a replay's attempts that failed, came back or found
// their letter gone, for letters with ids above after.
func (s *Store) Mishaps(ctx context.Context, replay, after int64, limit int) ([]Attempt, error) {
	// The outcomes are spelled as in the index, or it would not be used.
	return s.attempts(ctx, `replay_id = $1 AND outcome IN ('failed', 'returned', 'gone') AND letter_id > $2 ORDER BY letter_id LIMIT $3`, replay, after, limit)
}

func (s *Store) attempts(ctx context.Context, where string, args ...any) ([]Attempt, error) {
	var rows []struct {
		Letter      int64   `db:"letter_id"`
		Replay      int64   `db:"replay_id"`
		Time        millis  `db:"time"`
		Outcome     Outcome `db:"outcome"`
		Destination address `db:"destination"`
		Detail      string  `db:"detail"`
		ReturnedAs  int64   `db:"returned_as"`
	}
	if err := s.reads.SelectContext(ctx, &rows, `SELECT * FROM attempts WHERE `+where, args...); err != nil {
		return nil, fmt.Errorf("read attempts: %w", err)
	}
	attempts := make([]Attempt, len(rows))
	for i, r := range rows {
		attempts[i] = Attempt{r.Letter, r.Replay, r.Time.time(), r.Outcome, connectors.Address(r.Destination), r.Detail, r.ReturnedAs}
	}
	return attempts, nil
}
