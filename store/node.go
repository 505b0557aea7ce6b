package store

import (
	"context"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"
)

// Node is a process that shares the database.
type Node struct {
	ID      string `db:"id"`
	Name    string `db:"name"`
	Version string `db:"version"`
	// Leaving nodes drain their work, and take no more.
	Leaving bool      `db:"leaving"`
	Joined  time.Time `db:"-"`
}

// Join adds a node for a span of the database's time.
func (s *Store) Join(ctx context.Context, n Node, span time.Duration) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`INSERT INTO nodes (id, name, version, joined, expires) VALUES ($1, $2, $3, `+s.writer.now()+`, `+s.writer.now()+` + $4)`,
			n.ID, n.Name, n.Version, span.Milliseconds())
		return err
	})
}

// Renew gives a node a new span from now, or ErrStale if its last has ended. It waits for
// no other read or write.
func (s *Store) Renew(ctx context.Context, n Node, span time.Duration) error {
	result, err := s.pulse.ExecContext(ctx, `UPDATE nodes SET expires = `+s.writer.now()+` + $2, leaving = $3 WHERE id = $1 AND expires > `+s.writer.now(),
		n.ID, span.Milliseconds(), n.Leaving)
	if err != nil {
		return err
	}
	if renewed, err := result.RowsAffected(); err != nil || renewed > 0 {
		return err
	}
	return ErrStale
}

// Depart removes a node, which frees its leases.
func (s *Store) Depart(ctx context.Context, id string) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`DELETE FROM nodes WHERE id = $1`, id)
		return errors.Join(err, signal(tx, LeasesTopic))
	})
}

// Glance returns the nodes whose span lasts, by id, and the version of each topic.
func (s *Store) Glance(ctx context.Context) ([]Node, map[string]int64, error) {
	var (
		rows []struct {
			Node
			Joined millis `db:"joined"`
		}
		signals []struct {
			Topic   string `db:"topic"`
			Version int64  `db:"version"`
		}
	)
	err := s.pulse.SelectContext(ctx, &signals, `SELECT topic, version FROM signals`)
	if err == nil {
		err = s.pulse.SelectContext(ctx, &rows, `SELECT id, name, version, leaving, joined FROM nodes WHERE expires > `+s.writer.now()+` ORDER BY id`)
	}
	nodes, versions := make([]Node, len(rows)), make(map[string]int64, len(signals))
	for i, row := range rows {
		nodes[i] = row.Node
		nodes[i].Joined = row.Joined.time()
	}
	for _, each := range signals {
		versions[each.Topic] = each.Version
	}
	return nodes, versions, err
}

// Announcing returns a context whose writes each raise a topic's version, in their own
// transaction, so that no other node can miss them.
func Announcing(ctx context.Context, topic string) context.Context {
	return context.WithValue(ctx, topicKey{}, append([]string{topic}, topicsOf(ctx)...))
}

func topicsOf(ctx context.Context) []string {
	topics, _ := ctx.Value(topicKey{}).([]string)
	return topics
}

// Announce raises a topic's version.
func (s *Store) Announce(ctx context.Context, topic string) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error { return signal(tx, topic) })
}

type topicKey struct{}

func signal(tx *sqlx.Tx, topic string) error {
	_, err := tx.Exec(`INSERT INTO signals (topic, version) VALUES ($1, 1) ON CONFLICT (topic) DO UPDATE SET version = signals.version + 1`, topic)
	return err
}

// underContext adds to a write what Under and Announcing put in its context.
func (w *writer) underContext(ctx context.Context, apply func(*sqlx.Tx) error) func(*sqlx.Tx) error {
	return func(tx *sqlx.Tx) error {
		if h, ok := ctx.Value(holdingKey{}).(Holding); ok {
			if err := h.check(tx); err != nil {
				return err
			}
		}
		err := apply(tx)
		for _, topic := range topicsOf(ctx) {
			if err == nil && w.shared {
				err = signal(tx, topic)
			}
		}
		return err
	}
}
