package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/connectors"
)

// Aspects says what is wanted of a letter besides its value and its parts.
type Aspects struct{ Key, Headers, Time, Detail bool }

// Body is as much of a letter as was asked for.
type Body struct {
	ID     int64
	Record connectors.Record
	Parts  []Part
	Detail []byte
}

// Skimmer reads letters for a filter. The driver takes its time by the column, so it asks
// for no more than is wanted. It is not safe for concurrent use.
type Skimmer struct {
	store   *Store
	columns string
	into    []any
	row     struct {
		id, secs, nanos                      int64
		tombstone, hasKey                    bool
		value, foreign, key, headers, detail sql.RawBytes
	}
	// atOnce is how many to ask for, going by the sizes of the last ones.
	atOnce int
	bodies []Body
	memory []byte
}

// Skimmer reads nothing yet.
func (s *Store) Skimmer(a Aspects) *Skimmer {
	k := &Skimmer{store: s, columns: "letter_id", atOnce: 64}
	k.into = []any{&k.row.id}
	add := func(wanted bool, columns string, into ...any) {
		if wanted {
			k.columns, k.into = k.columns+", "+columns, append(k.into, into...)
		}
	}
	add(true, "tombstone, foreign_part, value", &k.row.tombstone, &k.row.foreign, &k.row.value)
	add(a.Key, "has_key, record_key", &k.row.hasKey, &k.row.key)
	add(a.Headers, "headers", &k.row.headers)
	add(a.Time, "record_secs, record_nanos", &k.row.secs, &k.row.nanos)
	add(a.Detail, "detail", &k.row.detail)
	return k
}

// Read takes ids that fall, and returns those of the first n that exist, in that order. It
// deals with at least one, and with few enough to fit in memory. The bodies are valid until
// the next call.
func (k *Skimmer) Read(ctx context.Context, ids []int64) (_ []Body, n int, err error) {
	ids = ids[:min(len(ids), k.atOnce)]
	if n, err = k.read(ctx, ids); err != nil {
		return nil, 0, fmt.Errorf("read dead letters: %w", err)
	}
	if k.atOnce = min(2*k.atOnce, chunkLetters); n < len(ids) {
		k.atOnce = n
	}
	return k.bodies, n, nil
}

func (k *Skimmer) read(ctx context.Context, ids []int64) (n int, err error) {
	among := fmt.Sprintf("BETWEEN %d AND %d", ids[len(ids)-1], ids[0])
	if ids[0]-ids[len(ids)-1] >= int64(len(ids)) {
		among = "IN " + idList(ids)
	}
	rows, err := k.store.reads.QueryContext(ctx, `SELECT `+k.columns+` FROM letter_bodies WHERE letter_id `+among+` ORDER BY letter_id DESC`)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	k.bodies, k.memory = k.bodies[:0], k.memory[:0]
	for size := 0; rows.Next(); {
		if err := rows.Scan(k.into...); err != nil {
			return 0, err
		}
		if err := k.keepRow(); err != nil {
			return 0, err
		}
		if size += len(k.row.foreign); size+len(k.memory) > chunkBytes/2 {
			return slices.Index(ids, k.row.id) + 1, nil
		}
	}
	return len(ids), rows.Err()
}

func (k *Skimmer) keepRow() error {
	row := &k.row
	headers, err := unpackHeaders(k.keep(row.headers))
	b := Body{ID: row.id, Detail: k.keep(row.detail), Record: connectors.Record{
		Key: presentIf(row.hasKey, k.keep(row.key)), Value: presentIf(!row.tombstone, k.keep(row.value)),
		Headers: headers, Time: time.Unix(row.secs, row.nanos).UTC(),
	}}
	if bytes.Contains(row.foreign, []byte(`"parts":`)) {
		var foreign Foreign
		err = errors.Join(err, unpack(row.foreign, &foreign))
		b.Parts = foreign.Parts
	}
	k.bodies = append(k.bodies, b)
	return err
}

func (k *Skimmer) keep(b []byte) []byte {
	k.memory = append(k.memory, b...)
	return slices.Clip(k.memory[len(k.memory)-len(b):])
}
