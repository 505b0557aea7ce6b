package store

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// MaxAlerts is how many cleared alerts are kept.
const MaxAlerts = 10_000

// Alert is one rule's holding for one subject, from its firing to its clearing.
type Alert struct {
	ID                         int64
	Rule, SubjectType, Subject string
	// Connections are those of the subject, and Path is its page.
	Connections   []string
	Path          string
	Title, Detail string
	// ClearedAt is zero while the alert is firing.
	FiredAt, ClearedAt time.Time
	// Told names the channels that have a message about its firing.
	Told []string
	// Members names the bridges of a family that those messages count, sorted.
	Members []string
}

// SaveAlerts stores alerts and puts messages into the outbox, all or none. It gives each
// new alert its ID.
func (s *Store) SaveAlerts(ctx context.Context, alerts []Alert, messages []Outgoing) error {
	err := s.writer.do(ctx, func(tx *sqlx.Tx) (err error) {
		for i := 0; err == nil && i < len(alerts); i++ {
			if a := &alerts[i]; a.ID == 0 {
				err = tx.Get(&a.ID, `INSERT INTO alerts (rule, subject_type, subject, connections, path, title, detail, fired_at, cleared_at, told, members)
					VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, '', '') RETURNING id`,
					a.Rule, a.SubjectType, a.Subject, strings.Join(a.Connections, " "), a.Path, a.Title, a.Detail, toMillis(a.FiredAt))
			} else {
				_, err = tx.Exec(`UPDATE alerts SET cleared_at = $2, told = $3, members = $4 WHERE id = $1`,
					a.ID, toMillis(a.ClearedAt), strings.Join(a.Told, " "), strings.Join(a.Members, " "))
			}
		}
		for i := 0; err == nil && i < len(messages); i++ {
			m := messages[i]
			_, err = tx.Exec(`INSERT INTO alert_outbox (channel, body, created_at) VALUES ($1, $2, $3)`, m.Channel, m.Body, toMillis(m.CreatedAt))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("save the alerts: %w", err)
	}
	return nil
}

// FiringAlerts returns those that have not cleared.
func (s *Store) FiringAlerts(ctx context.Context) ([]Alert, error) {
	return s.alerts(ctx, `WHERE cleared_at = 0`)
}

// ClearedAlerts returns up to limit with ids below before (0 for no bound), newest first.
func (s *Store) ClearedAlerts(ctx context.Context, before int64, limit int) ([]Alert, error) {
	if before <= 0 {
		before = math.MaxInt64
	}
	return s.alerts(ctx, `WHERE cleared_at > 0 AND id < $1 ORDER BY id DESC LIMIT $2`, before, limit)
}

func (s *Store) alerts(ctx context.Context, where string, args ...any) ([]Alert, error) {
	var rows []struct {
		ID                                                                   int64
		Rule, Type, Subject, Connections, Path, Title, Detail, Told, Members string
		Fired, Cleared                                                       millis
	}
	err := s.reads.SelectContext(ctx, &rows, `SELECT id, rule, subject_type AS type, subject, connections, path, title, detail, told, members,
		fired_at AS fired, cleared_at AS cleared FROM alerts `+where, args...)
	if err != nil {
		return nil, fmt.Errorf("read the alerts: %w", err)
	}
	alerts := make([]Alert, len(rows))
	for i, r := range rows {
		alerts[i] = Alert{r.ID, r.Rule, r.Type, r.Subject, strings.Fields(r.Connections), r.Path, r.Title, r.Detail, r.Fired.time(), r.Cleared.time(), strings.Fields(r.Told), strings.Fields(r.Members)}
	}
	return alerts, nil
}

// PruneAlerts drops the silences that have ended, and the cleared alerts that are older
// than the history or beyond MaxAlerts.
func (s *Store) PruneAlerts(ctx context.Context, now time.Time) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`DELETE FROM alerts WHERE cleared_at > 0 AND (cleared_at < $1 OR id <= (SELECT max(id) FROM alerts) - $2)`, toMillis(now.Add(-HistoryKept)), MaxAlerts)
		if err == nil {
			_, err = tx.Exec(`DELETE FROM silences WHERE ends_at < $1`, toMillis(now))
		}
		return err
	})
}

// Outgoing is a message that its channel has yet to take.
type Outgoing struct {
	ID        int64
	Channel   string
	Body      []byte
	CreatedAt time.Time
	// Failure is why the last of the Attempts failed, and NextAt when the next is due.
	Attempts int
	Failure  string
	NextAt   time.Time
	// Waiting counts the channel's messages, this one included.
	Waiting int64
}

// Outbox returns the oldest message of each channel.
func (s *Store) Outbox(ctx context.Context) ([]Outgoing, error) {
	var rows []struct {
		Outgoing
		Created, Next millis
	}
	err := s.reads.SelectContext(ctx, &rows, `SELECT id, channel, body, attempts, failure, waiting, created_at AS created, next_at AS next
		FROM alert_outbox JOIN (SELECT min(id) AS oldest, count(*) AS waiting FROM alert_outbox GROUP BY channel) AS heads ON id = oldest ORDER BY channel`)
	if err != nil {
		return nil, fmt.Errorf("read the outbox: %w", err)
	}
	heads := make([]Outgoing, len(rows))
	for i, row := range rows {
		heads[i] = row.Outgoing
		heads[i].CreatedAt, heads[i].NextAt = row.Created.time(), row.Next.time()
	}
	return heads, nil
}

// Postpone stores a message's Attempts, Failure and NextAt.
func (s *Store) Postpone(ctx context.Context, m Outgoing) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		return execAll(tx, []any{m.ID, m.Attempts, m.Failure, toMillis(m.NextAt)}, `UPDATE alert_outbox SET attempts = $2, failure = $3, next_at = $4 WHERE id = $1`)
	})
}

// Dispatched takes a message out of the outbox.
func (s *Store) Dispatched(ctx context.Context, id int64) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error { return execAll(tx, []any{id}, `DELETE FROM alert_outbox WHERE id = $1`) })
}
