package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// AlertSetting is a channel or a rule that was made in the dashboard.
type AlertSetting struct {
	Kind, Name string
	// Spec is JSON that holds no secret, and Secret is sealed.
	Spec, Secret []byte
}

// AlertSettings returns them all, by name.
func (s *Store) AlertSettings(ctx context.Context) (all []AlertSetting, err error) {
	if err := s.reads.SelectContext(ctx, &all, `SELECT kind, name, spec, secret FROM alert_settings ORDER BY kind, name`); err != nil {
		return nil, fmt.Errorf("read the alerts' settings: %w", err)
	}
	return all, nil
}

// SaveAlertSetting creates or replaces one, and makes every waiting message due, since it
// may have mended its channel.
func (s *Store) SaveAlertSetting(ctx context.Context, a AlertSetting) error {
	return s.writer.do(ctx, a.save)
}

func (a AlertSetting) save(tx *sqlx.Tx) error {
	_, err := tx.Exec(`INSERT INTO alert_settings (kind, name, spec, secret) VALUES ($1, $2, $3, $4)
		ON CONFLICT (kind, name) DO UPDATE SET spec = $3, secret = $4`, a.Kind, a.Name, a.Spec, a.Secret)
	if err == nil {
		_, err = tx.Exec(`UPDATE alert_outbox SET next_at = 0 WHERE next_at > 0`)
	}
	return err
}

// DeleteAlertSetting returns ErrNotFound if there is none.
func (s *Store) DeleteAlertSetting(ctx context.Context, kind, name string) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		return change(tx, ErrNotFound, `DELETE FROM alert_settings WHERE kind = $1 AND name = $2`, kind, name)
	})
}

// Silence keeps some alerts from their channels for a time.
type Silence struct {
	ID int64
	// Rule is a name, or empty for all. Subject is a name or a pattern.
	Rule, Subject string
	// Connections, if there are any, limit it to the subjects that use no others.
	Connections     []string
	Until           time.Time
	Author, Comment string
}

// AddSilence returns the new id.
func (s *Store) AddSilence(ctx context.Context, si Silence) (id int64, err error) {
	err = s.writer.do(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&id, `INSERT INTO silences (rule, subject, connections, ends_at, author, comment) VALUES ($1, $2, $3, $4, $5, $6) RETURNING id`,
			si.Rule, si.Subject, strings.Join(si.Connections, " "), toMillis(si.Until), si.Author, si.Comment)
	})
	return id, err
}

// Silences returns those that have not ended, oldest first.
func (s *Store) Silences(ctx context.Context, now time.Time) ([]Silence, error) {
	var rows []struct {
		ID                                          int64
		Rule, Subject, Connections, Author, Comment string
		Ends                                        millis
	}
	err := s.reads.SelectContext(ctx, &rows, `SELECT id, rule, subject, connections, author, comment, ends_at AS ends FROM silences WHERE ends_at > $1 ORDER BY id`, toMillis(now))
	if err != nil {
		return nil, fmt.Errorf("read the silences: %w", err)
	}
	all := make([]Silence, len(rows))
	for i, r := range rows {
		all[i] = Silence{r.ID, r.Rule, r.Subject, strings.Fields(r.Connections), r.Ends.time(), r.Author, r.Comment}
	}
	return all, nil
}

// EndSilence returns ErrNotFound if there is none.
func (s *Store) EndSilence(ctx context.Context, id int64) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error { return change(tx, ErrNotFound, `DELETE FROM silences WHERE id = $1`, id) })
}
