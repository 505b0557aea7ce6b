package search

import (
	"context"

	"sluice/connectors"
)

// A resharded stream has all its shards read at once. To keep each key's records in order,
// a shard's hits are held until its parents have ended, and at maxHeld it waits for them.
const maxHeld = 8 << 20

// heldPiece has only the records that matched.
type heldPiece struct {
	piece
	found sifted
}

func (sc *scan) hasRoom() bool { return sc.heldBytes.Load() < maxHeld }

// hold needs mu, as release does.
func (sc *scan) hold(p *piece, found sifted) {
	h := heldPiece{piece{Batch: &connectors.Batch{Lane: p.Lane, Bytes: 4 * connectors.RecordOverhead}, end: p.end}, found}
	for n, i := range found.matches {
		h.records, h.Stamps = append(h.records, p.records[i].Clone()), append(h.Stamps, p.arrived(i))
		h.found.matches[n], h.Bytes = n, h.Bytes+p.records[i].Size()+connectors.RecordOverhead
	}
	sc.held[p.Lane] = append(sc.held[p.Lane], h)
	sc.heldBytes.Add(int64(h.Bytes))
}

func (sc *scan) release(ctx context.Context, lane string) error {
	defer delete(sc.held, lane)
	for _, h := range sc.held[lane] {
		sc.heldBytes.Add(-int64(h.Bytes))
		if err := sc.accept(ctx, &h.piece, h.found); err != nil {
			return err
		}
	}
	return nil
}
