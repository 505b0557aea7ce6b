package replay

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"sluice/bridge"
	"sluice/connectors"
)

const (
	// sampleTime bounds the search for a range's first matches, and rereadTime their reading again.
	sampleTime = 3 * time.Second
	rereadTime = 20 * time.Second
)

// place is where a record of a range's dry run stands. Lanes are read side by side, so only
// stored places give each dry run and the trial the same records. In its lane, no record
// before it matches but for those at earlier places.
type place struct {
	Lane string              `json:"lane"`
	At   connectors.Position `json:"at"`
	// Gap is that of the lane before this place.
	Gap string `json:"gap,omitempty"`
}

// passed reports whether a reader that stands at one position is beyond the record at another.
func passed(reader, record connectors.Position) bool {
	return reader.Covers(&connectors.Record{Seq: record.Seq, Offset: record.Offset})
}

// reread is the receipt of a batch that readPlaces made, which no source takes back.
type reread struct{}

func (r *record) tail(at connectors.Positions) bridge.TailOptions {
	span := r.Request.Range
	return bridge.TailOptions{From: span.From, At: at, Until: r.Bounds.spec(span).Until, Within: span.period()}
}

// findPlaces makes a short search for the range's first matches.
func (m *Manager) findPlaces(ctx context.Context, r *record) (found []place, err error) {
	matcher, err := m.matcher(r.Request.Range, r.Bounds)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTime)
	defer cancel()
	var mu sync.Mutex
	gaps, opts := map[string]string{}, r.tail(r.Bounds.Start)
	opts.Batches = func(b *connectors.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		gaps[b.Lane] += b.Gap
		for i := 0; i < len(b.Records) && len(found) < samples; i++ {
			record := &b.Records[i]
			if matched, err := matcher.Match(ctx, record); err != nil {
				return err
			} else if matched && r.Bounds.holds(b.Lane, record) {
				found = append(found, place{b.Lane, connectors.Position{Seq: record.Seq, Offset: record.Offset, Time: b.Arrived}, gaps[b.Lane]})
				delete(gaps, b.Lane)
			}
		}
		if len(found) == samples {
			return bridge.ErrEnough
		}
		return nil
	}
	err = bridge.Tail(ctx, m.opts.Directory, opts)
	return found, err
}

// readPlaces returns a batch for the record at each place, in their order, unless it has expired.
func (m *Manager) readPlaces(ctx context.Context, r *record, places []place) ([]*connectors.Batch, error) {
	if len(places) == 0 {
		return nil, nil
	}
	first, last := connectors.Positions{}, connectors.Positions{}
	for _, p := range places {
		if _, begun := first[p.Lane]; !begun {
			first[p.Lane] = p.At
		}
		last[p.Lane] = p.At
	}
	var mu sync.Mutex
	batches, opts := make([]*connectors.Batch, len(places)), r.tail(first)
	opts.Wanted = func(lane string) bool {
		mu.Lock()
		defer mu.Unlock()
		_, unread := last[lane]
		return unread
	}
	opts.Batches = func(b *connectors.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		for i, p := range places {
			if one := p.within(b); one != nil {
				batches[i] = one
			}
		}
		if passed(b.End, last[b.Lane]) {
			delete(last, b.Lane)
		}
		if len(last) == 0 {
			return bridge.ErrEnough
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, rereadTime)
	defer cancel()
	err := bridge.Tail(ctx, m.opts.Directory, opts)
	if len(last) > 0 && ctx.Err() != nil {
		err = connectors.Retry(fmt.Errorf("read the records of the dry run from %s: %w", opts.From, ctx.Err()))
	}
	return slices.DeleteFunc(batches, func(b *connectors.Batch) bool { return b == nil }), err
}

// within returns a batch of a copy of the place's record, or nil if b does not have it.
func (p place) within(b *connectors.Batch) *connectors.Batch {
	i := slices.IndexFunc(b.Records, func(r connectors.Record) bool { return r.Offset == p.At.Offset && r.Seq == p.At.Seq })
	if i < 0 || b.Lane != p.Lane {
		return nil
	}
	record, end := b.Records[i].Clone(), p.At
	end.Offset++
	return &connectors.Batch{
		Lane: b.Lane, Partition: b.Partition, Records: []connectors.Record{record}, Bytes: record.Size() + connectors.RecordOverhead,
		End: end, Arrived: p.At.Time, Gap: p.Gap, Receipt: reread{},
	}
}

// pushShown begins a trial with the records of the dry run that have not gone yet. If one of
// them has expired it pushes none, so that the reading from the checkpoint names the gap.
func (in *rangeIntake) pushShown() error {
	l := in.s.l
	unsent := slices.DeleteFunc(slices.Clone(l.job.Shown), func(p place) bool { return passed(in.at[p.Lane], p.At) })
	batches, err := l.readPlaces(in.ctx, &l.job, unsent)
	if err == nil && len(batches) == len(unsent) {
		for _, b := range batches {
			in.Push(b)
		}
	}
	return err
}
