package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
)

// Definition is one version of a connection or a bridge that was made in the dashboard.
type Definition struct {
	Kind, Name string
	Version    int64
	// Spec is JSON that holds no secret. A deletion keeps that of the version before.
	Spec []byte
	// Secrets is sealed. Only the newest version keeps it.
	Secrets []byte
	Deleted bool
	Author  string
	Time    time.Time
	// Renews has Define give the name to a new bridge. It is not stored.
	Renews bool `db:"-"`
}

// Define adds versions, each one higher than the last of its name, or else adds none
// and returns ErrStale. The alerts' settings are saved with them, or not at all.
func (s *Store) Define(ctx context.Context, versions []Definition, alerts ...AlertSetting) error {
	err := s.writer.do(ctx, func(tx *sqlx.Tx) error {
		for _, d := range versions {
			var last int64
			if err := tx.Get(&last, `SELECT COALESCE(MAX(version), 0) FROM definitions WHERE kind = $1 AND name = $2`, d.Kind, d.Name); err != nil {
				return err
			}
			if d.Version != last+1 {
				return ErrStale
			}
		}
		for _, d := range versions {
			_, forget := tx.Exec(`UPDATE definitions SET secrets = NULL WHERE kind = $1 AND name = $2`, d.Kind, d.Name)
			_, add := tx.Exec(`INSERT INTO definitions (kind, name, version, spec, secrets, deleted, author, time) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
				d.Kind, d.Name, d.Version, d.Spec, d.Secrets, d.Deleted, d.Author, toMillis(d.Time))
			err := errors.Join(forget, add)
			if err == nil && d.Renews {
				err = s.renew(tx, d.Name)
			}
			if err != nil {
				return err
			}
		}
		for _, a := range alerts {
			if err := a.save(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("save the definition: %w", err)
	}
	return nil
}

// renew removes what an earlier bridge or family of the name left, apart from its dead
// letters and its generation, past which the new one starts so that no record of it is
// taken for a duplicate.
func (s *Store) renew(tx *sqlx.Tx, name string) error {
	const bearers = ` WHERE bridge IN (SELECT name FROM bridges WHERE name = $1 OR family = $1)`
	err := execAll(tx, []any{name},
		`DELETE FROM positions`+bearers, `DELETE FROM seen`+bearers, `DELETE FROM gaps`+bearers, `DELETE FROM matches WHERE family = $1`,
		`UPDATE slots SET epoch = epoch + 1, unsure_from = 0, unsure_until = 0, reached = '',
			delivered = 0, duplicates = 0, filtered = 0, missed = 0, parked = 0`+bearers)
	if err == nil {
		err = s.revise(tx, `paused_at = 0, source = ''`, `name = $1 OR family = $1`, name)
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Definitions returns the newest version of each, deletions included, by name.
func (s *Store) Definitions(ctx context.Context) ([]Definition, error) {
	return s.definitions(ctx, `WHERE version = (SELECT MAX(version) FROM definitions WHERE kind = d.kind AND name = d.name) ORDER BY name, kind`)
}

// Versions returns those of one definition, newest first.
func (s *Store) Versions(ctx context.Context, kind, name string) ([]Definition, error) {
	return s.definitions(ctx, `WHERE kind = $1 AND name = $2 ORDER BY version DESC`, kind, name)
}

func (s *Store) definitions(ctx context.Context, where string, args ...any) ([]Definition, error) {
	var rows []struct {
		Definition
		Time millis `db:"at"`
	}
	if err := s.reads.SelectContext(ctx, &rows, `SELECT kind, name, version, spec, secrets, deleted, author, time AS at FROM definitions d `+where, args...); err != nil {
		return nil, fmt.Errorf("read the definitions: %w", err)
	}
	all := make([]Definition, len(rows))
	for i, row := range rows {
		all[i] = row.Definition
		all[i].Time = row.Time.time()
	}
	return all, nil
}
