package store

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"sluice/connectors"
)

// FanOut is a consumer that a bridge may have registered on its source.
type FanOut struct {
	Bridge string
	Stream connectors.Address
}

// AddFanOuts records those that are not recorded yet.
func (s *Store) AddFanOuts(ctx context.Context, all []FanOut) error {
	if len(all) == 0 {
		return nil
	}
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		for _, f := range all {
			if _, err := tx.Exec(`INSERT INTO fan_outs (bridge, stream) VALUES ($1, $2) ON CONFLICT DO NOTHING`, f.Bridge, f.Stream.String()); err != nil {
				return fmt.Errorf("record a fan-out consumer: %w", err)
			}
		}
		return nil
	})
}

// FanOuts returns all that are recorded.
func (s *Store) FanOuts(ctx context.Context) ([]FanOut, error) {
	var rows []struct {
		Bridge string
		Stream address
	}
	if err := s.reads.SelectContext(ctx, &rows, `SELECT bridge, stream FROM fan_outs`); err != nil {
		return nil, fmt.Errorf("read the fan-out consumers: %w", err)
	}
	all := make([]FanOut, len(rows))
	for i, row := range rows {
		all[i] = FanOut{row.Bridge, connectors.Address(row.Stream)}
	}
	return all, nil
}

// ForgetFanOut deletes the record of a consumer.
func (s *Store) ForgetFanOut(ctx context.Context, f FanOut) error {
	return s.writer.do(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`DELETE FROM fan_outs WHERE bridge = $1 AND stream = $2`, f.Bridge, f.Stream.String())
		return err
	})
}
