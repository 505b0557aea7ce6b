package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
)

// ErrFull means that the store holds as many unresolved dead letters as it may.
var ErrFull = errors.New("the store of dead letters is full")

// Limits bound the unresolved dead letters, which are never pruned.
type Limits struct{ Letters, Bytes int64 }

// DefaultLimits are those of a new Store.
var DefaultLimits = Limits{Letters: 5_000_000, Bytes: 20 << 30}

// Park stores a bridge's dead letters and returns how many were new: one with the
// identity of another is dropped. Under a stale lease it stores none. They count in the
// slot's totals at once, since a transaction may pass them before the next save.
func (s *Store) Park(ctx context.Context, lease Lease, letters []DeadLetter) (int64, error) {
	return s.add(ctx, letters, &lease)
}

// Add is Park for letters from other systems, all of them or none. It sets the ID
// of each that is new, and leaves that of the others 0.
func (s *Store) Add(ctx context.Context, letters []DeadLetter) (int64, error) {
	return s.add(ctx, letters, nil)
}

func (s *Store) add(ctx context.Context, letters []DeadLetter, lease *Lease) (added int64, err error) {
	err = s.writer.do(ctx, func(tx *sqlx.Tx) error {
		if lease != nil {
			if err := lease.check(tx); err != nil {
				return err
			}
		}
		if err := s.checkRoom(tx); err != nil {
			return err
		}
		if added, err = s.insertLetters(tx, letters); err != nil || lease == nil {
			return err
		}
		return lease.set(tx, `parked = parked + $4`, added)
	})
	if err != nil {
		return 0, fmt.Errorf("store dead letters: %w", err)
	}
	return added, nil
}

func (s *Store) checkRoom(tx *sqlx.Tx) error {
	var held Limits
	err := tx.QueryRow(`SELECT coalesce(sum(letters), 0), coalesce(sum(bytes), 0) FROM letter_counts WHERE state <= $1`, StateClaimed).Scan(&held.Letters, &held.Bytes)
	if err == nil && (held.Letters >= s.Limits.Letters || held.Bytes >= s.Limits.Bytes) {
		return fmt.Errorf("%w (its limit is %d letters or %d MiB): replay or discard some", ErrFull, s.Limits.Letters, s.Limits.Bytes>>20)
	}
	return err
}

// intake is what one insert adds to one group.
type intake struct {
	group       int64
	first, last millis
	lastID      int64
	trend       map[millis]bucket
}

// bucket is the letters of one TrendStep.
type bucket struct{ letters, firstID, lastID int64 }

func (s *Store) insertLetters(tx *sqlx.Tx, letters []DeadLetter) (added int64, err error) {
	groups, kin, of := map[int64]*intake{}, map[Kinship]*intake{}, make([]*intake, len(letters))
	for i := range letters {
		l := &letters[i]
		if of[i] = kin[l.Kinship]; of[i] != nil {
			continue
		}
		group, err := findGroup(tx, l.Kinship, toMillis(l.FailedAt))
		if err != nil {
			return 0, err
		}
		if groups[group] == nil { // Past maxGroups, several causes share one.
			groups[group] = &intake{group: group, first: toMillis(l.FailedAt), trend: map[millis]bucket{}}
		}
		of[i], kin[l.Kinship] = groups[group], groups[group]
	}
	if err := s.insertRows(tx, letters, func(i int) int64 { return of[i].group }); err != nil {
		return 0, err
	}
	counts := tally{}
	for i, in := range of {
		if l := &letters[i]; l.ID != 0 {
			added++
			counts.add(in.group, StateOpen, 1, int64(l.size()))
			in.first, in.last, in.lastID = min(in.first, toMillis(l.FailedAt)), max(in.last, toMillis(l.FailedAt)), l.ID
			step := toMillis(l.FailedAt.Truncate(TrendStep))
			b := in.trend[step]
			in.trend[step] = bucket{b.letters + 1, cmp.Or(b.firstID, l.ID), l.ID}
		}
	}
	if err := saveIntakes(tx, groups); err != nil {
		return 0, err
	}
	return added, counts.save(tx)
}

func (l *DeadLetter) size() int {
	n := l.Record.Size()
	for i := range l.Parts {
		n += l.Parts[i].Size()
	}
	return n
}

// insertRows sets each letter's ID, to 0 if the store has one with its identity.
func (s *Store) insertRows(tx *sqlx.Tx, letters []DeadLetter, group func(i int) int64) error {
	ids, now := make([]int64, len(letters)), time.Now().UnixMilli()
	err := s.writer.insert(tx, `
		INSERT INTO dead_letters (group_id, changed_at, queued, expires_at, failed_at, holder, generation, lane, seq, record_offset, size)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		len(letters), func(i int) ([]any, error) {
			l := &letters[i]
			return []any{
				group(i), now, l.Queued, int64(toMillis(l.Expires)), int64(toMillis(l.FailedAt)),
				l.Holder, l.Generation, l.Lane, l.Record.Seq, l.Record.Offset, int64(l.size()),
			}, nil
		}, ids)
	if err != nil {
		return err
	}
	added := make([]*DeadLetter, 0, len(letters))
	for i, id := range ids {
		if letters[i].ID = id; id != 0 {
			added = append(added, &letters[i])
		}
	}
	return s.writer.insert(tx, `
		INSERT INTO letter_bodies (letter_id, record_secs, record_nanos, has_key, tombstone, record_key, detail, headers, value, foreign_part)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		len(added), func(i int) ([]any, error) { return added[i].body() }, nil)
}

func (l *DeadLetter) body() ([]any, error) {
	r := &l.Record
	foreign, err := pack(&l.Foreign, l.Receives == 0 && l.Original == nil && l.Parts == nil && l.Event == nil && l.Unsendable == "")
	return []any{l.ID, r.Time.Unix(), int64(r.Time.Nanosecond()), r.Key != nil, r.Value == nil, r.Key, l.Detail, packHeaders(r.Headers), r.Value, foreign}, err
}

func saveIntakes(tx *sqlx.Tx, groups map[int64]*intake) error {
	var trends, spans numberRows
	for _, in := range groups {
		for at, b := range in.trend {
			trends.add(in.group, int64(at), b.letters, b.firstID, b.lastID)
		}
		if in.lastID != 0 {
			spans.add(in.group, int64(in.first), int64(in.last), in.lastID)
		}
	}
	err := trends.exec(tx, `INSERT INTO letter_trend (group_id, time, letters, first_id, last_id) VALUES %s
		ON CONFLICT (group_id, time) DO UPDATE SET letters = letter_trend.letters + excluded.letters, last_id = excluded.last_id`)
	if err != nil {
		return err
	}
	return spans.exec(tx, `
		UPDATE letter_groups SET
			first_at = CASE WHEN first_at < column2 THEN first_at ELSE column2 END,
			last_at = CASE WHEN last_at > column3 THEN last_at ELSE column3 END,
			last_id = CASE WHEN last_id > column4 THEN last_id ELSE column4 END
		FROM (VALUES %s) AS added WHERE id = column1`)
}
