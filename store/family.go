package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jmoiron/sqlx"
)

// Match is what a family's pattern last matched.
type Match struct {
	Pattern string `json:"pattern"`
	// Late are those of the Streams that appeared after the pattern. Both are sorted.
	Streams []string `json:"streams,omitempty"`
	Late    []string `json:"late,omitempty"`
}

// Matches returns them by family.
func (s *Store) Matches(ctx context.Context) (map[string]Match, error) {
	var rows []struct {
		Family  string
		Matched []byte
	}
	err := s.reads.SelectContext(ctx, &rows, `SELECT family, matched FROM matches`)
	all := map[string]Match{}
	for i := 0; err == nil && i < len(rows); i++ {
		var m Match
		err = json.Unmarshal(rows[i].Matched, &m)
		all[rows[i].Family] = m
	}
	if err != nil {
		return nil, fmt.Errorf("read what the patterns match: %w", err)
	}
	return all, nil
}

// SetMatch replaces that of a family.
func (s *Store) SetMatch(ctx context.Context, family string, m Match) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`INSERT INTO matches (family, matched) VALUES ($1, $2) ON CONFLICT (family) DO UPDATE SET matched = $2`, family, text)
		return err
	})
}

// SetFamilyPaused records it for a family and for all that were ever its members. The
// family's own row is read with Bridge.
func (s *Store) SetFamilyPaused(ctx context.Context, family string, paused bool) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(`INSERT INTO bridges (name) VALUES ($1) ON CONFLICT DO NOTHING`, family); err != nil {
			return err
		}
		return s.pause(tx, `name = $1 OR family = $1`, family, paused)
	})
}
