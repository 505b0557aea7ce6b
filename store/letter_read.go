package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"sluice/connectors"
)

// DeadLetterSummary is a dead letter without its value and headers. Its Detail is
// cut at 512 characters.
type DeadLetterSummary struct {
	Standing
	Failure
	Seq    string
	Offset int64
	// Key is nil if the record has none, and is cut at 256 bytes.
	Key       []byte
	Size      int
	Tombstone bool
}

const (
	letterColumns = `id, group_id, state, changed_at, replay_id, returned_from, queued, expires_at, failed_at,
		holder, generation, lane, seq, record_offset, size, has_key, tombstone, `
	summaryColumns = letterColumns + `substr(record_key, 1, 256), substr(detail, 1, 512)`
	wholeColumns   = letterColumns + `record_key, detail, record_secs, record_nanos, headers, value, foreign_part`
)

// readLetters calls each for the letters with the ids, in no order, once the columns
// beyond a summary's are scanned into more. It returns their groups.
func (s *Store) readLetters(ctx context.Context, ids []int64, columns string, more []any, each func(DeadLetterSummary) error) (map[int64]*Group, error) {
	rows, err := s.reads.QueryContext(ctx, `SELECT `+columns+` FROM dead_letters JOIN letter_bodies ON letter_id = id WHERE id IN `+idList(ids))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var (
		l                               DeadLetterSummary
		state, changed, expires, failed int64
		hasKey                          bool
	)
	into := append([]any{
		&l.ID, &l.Group, &state, &changed, &l.Replay, &l.ReturnedFrom, &l.Queued, &expires, &failed,
		&l.Holder, &l.Generation, &l.Lane, &l.Seq, &l.Offset, &l.Size, &hasKey, &l.Tombstone, &l.Key, &l.Detail,
	}, more...)
	groups := []int64{}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		l.State, l.ChangedAt, l.Expires, l.FailedAt = State(state), millis(changed).time(), millis(expires).time(), millis(failed).time()
		l.Key = presentIf(hasKey, l.Key)
		if err := each(l); err != nil {
			return nil, err
		}
		if !slices.Contains(groups, l.Group) {
			groups = append(groups, l.Group)
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return s.groups(ctx, groups)
}

// presentIf restores the difference between nil and empty, which drivers lose.
func presentIf(present bool, b []byte) []byte {
	if present && b == nil {
		return []byte{}
	}
	if !present {
		return nil
	}
	return b
}

// inOrder lists the values by their ids, leaving out those that are missing.
func inOrder[T any](ids []int64, byID map[int64]*T, complete func(*T) bool) []T {
	list := make([]T, 0, len(byID))
	for _, id := range ids {
		if v := byID[id]; v != nil && complete(v) {
			list = append(list, *v)
		}
	}
	return list
}

// join reports false for a letter whose group was pruned while it was read.
func (f *Failure) join(g *Group) bool {
	if g != nil {
		f.Kinship = g.Kinship
	}
	return g != nil
}

// Summaries returns those of the letters that exist, in the order of the ids.
func (s *Store) Summaries(ctx context.Context, ids []int64) ([]DeadLetterSummary, error) {
	byID := make(map[int64]*DeadLetterSummary, len(ids))
	groups, err := s.readLetters(ctx, ids, summaryColumns, nil, func(l DeadLetterSummary) error {
		byID[l.ID] = &l
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list dead letters: %w", err)
	}
	return inOrder(ids, byID, func(l *DeadLetterSummary) bool { return l.join(groups[l.Group]) }), nil
}

// Letters returns those of the letters that exist, whole and in the order of the ids.
// All are in memory at once, so take the ids from Chunk.
func (s *Store) Letters(ctx context.Context, ids []int64) ([]DeadLetter, error) {
	var (
		secs, nanos             int64
		headers, value, foreign []byte
	)
	byID := make(map[int64]*DeadLetter, len(ids))
	groups, err := s.readLetters(ctx, ids, wholeColumns, []any{&secs, &nanos, &headers, &value, &foreign}, func(summary DeadLetterSummary) error {
		l := &DeadLetter{Standing: summary.Standing, Failure: summary.Failure}
		unpacked, err := unpackHeaders(headers)
		l.Record = connectors.Record{
			Key: summary.Key, Value: presentIf(!summary.Tombstone, value), Headers: unpacked,
			Time: time.Unix(secs, nanos).UTC(), Seq: summary.Seq, Offset: summary.Offset,
		}
		byID[l.ID] = l
		return errors.Join(err, unpack(foreign, &l.Foreign))
	})
	if err != nil {
		return nil, fmt.Errorf("read dead letters: %w", err)
	}
	return inOrder(ids, byID, func(l *DeadLetter) bool { return l.join(groups[l.Group]) }), nil
}

// The most that is read together.
const chunkLetters, chunkBytes = 1000, 4 << 20

// Chunk returns how many of the first ids to read together, which is at least one.
func (s *Store) Chunk(ctx context.Context, ids []int64) (int, error) {
	for n := min(len(ids), chunkLetters); n > 1; {
		var size int64
		if err := s.reads.GetContext(ctx, &size, `SELECT coalesce(sum(size), 0) FROM dead_letters WHERE id IN `+idList(ids[:n])); err != nil {
			return 0, fmt.Errorf("measure dead letters: %w", err)
		}
		if size <= chunkBytes {
			return n, nil
		}
		n = min(n/2, int(int64(n)*chunkBytes/size))
	}
	return min(len(ids), 1), nil
}

// Each calls each with the letters that exist, a chunk at a time and in the order of
// the ids, until it returns an error. It reads one chunk ahead.
func (s *Store) Each(ctx context.Context, ids []int64, each func([]DeadLetter) error) error {
	var (
		readers sync.WaitGroup
		reads   []func() ([]DeadLetter, error)
	)
	defer readers.Wait()
	for len(ids) > 0 || len(reads) > 0 {
		for len(ids) > 0 && len(reads) < 2 {
			n, err := s.Chunk(ctx, ids)
			if err != nil {
				return err
			}
			chunk := ids[:n]
			read := sync.OnceValues(func() ([]DeadLetter, error) { return s.Letters(ctx, chunk) })
			readers.Go(func() { _, _ = read() }) // the next call gives the result
			ids, reads = ids[n:], append(reads, read)
		}
		letters, err := reads[0]()
		if reads = slices.Delete(reads, 0, 1); err == nil {
			err = each(letters)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// DeadLetter returns one dead letter, whole.
func (s *Store) DeadLetter(ctx context.Context, id int64) (DeadLetter, error) {
	letters, err := s.Letters(ctx, []int64{id})
	if err != nil {
		return DeadLetter{}, err
	}
	if len(letters) == 0 {
		return DeadLetter{}, fmt.Errorf("read dead letter %d: %w", id, ErrNotFound)
	}
	return letters[0], nil
}
