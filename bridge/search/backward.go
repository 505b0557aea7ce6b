package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sluice/connectors"
)

// A log is read forwards only, so what lies before a cut is found in windows that widen.
const (
	firstWidth = 2 * time.Second
	widening   = 16
	// timedWidening is the most for a timed lane, where each window costs a turn.
	timedWidening = 64
	// crowd is how much of a timed window is read before a shorter way is sought, in the
	// units of Batch.Bytes.
	crowd = 4 << 20
)

// window is a shelf's reading backwards.
type window struct {
	// from and to bound the window that is being read. All from there to the cut is known.
	from, to connectors.Position
	// offsets is the size of the next one, and width that of the last.
	offsets int64
	width   time.Duration
	// known is the time from which a timed lane is known.
	known time.Time
	// crowded, if set, is a time at which the lane had too many records to read through.
	// Halving the gap between it and known finds where they end.
	crowded time.Time

	// These belong to the window that is being read.
	kept               []Hit
	keptBytes, read    int
	readBytes          int
	first              time.Time
	spilled, abandoned bool
}

// backward fills the shelves with what leads up to their cuts.
func (b *browser) backward(ctx context.Context) error {
	for _, s := range b.shelves {
		s.window = window{to: s.cut, offsets: 2 * int64(b.limit), width: firstWidth / timedWidening, known: cmp.Or(s.cut.Time, b.now)}
		s.drained = s.cut == b.oldest[s.lane]
	}
	for {
		wanting, spans := b.wanting(), map[string]span{}
		if len(wanting) == 0 {
			return nil
		}
		for _, s := range wanting {
			b.aim(s)
			spans[s.lane] = span{s.from, s.to}
		}
		if err := b.read(ctx, spans, b.keep); err != nil {
			return err
		}
		for _, s := range wanting {
			if !s.abandoned {
				b.conclude(s)
			}
		}
	}
}

// wanting lists the shelves whose lanes may have more for the page. A timed lane is
// spared once the others have a page of records that are newer than any it has left.
func (b *browser) wanting() (wanting []*shelf) {
	var times []time.Time
	for _, s := range b.shelves {
		for i := range s.hits {
			times = append(times, s.hits[i].Arrived)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	for _, s := range b.shelves {
		outdone := !b.counted && s.cut != tip && len(times) >= b.limit && !times[len(times)-b.limit].Before(s.known)
		if !s.full && !s.drained && !outdone {
			wanting = append(wanting, s)
		}
	}
	return wanting
}

// aim chooses where the shelf's next window starts.
func (b *browser) aim(s *shelf) {
	// The next window should hold twice what is missing, at the density of the last.
	growth := time.Duration(timedWidening)
	if s.read > 0 {
		growth = min(time.Duration(2*(b.limit-len(s.hits))/s.read+2), growth)
	}
	s.kept, s.keptBytes, s.read, s.readBytes, s.spilled, s.abandoned = nil, 0, 0, 0, false, false
	oldest := b.oldest[s.lane]
	if b.counted {
		s.from = connectors.Position{Offset: max(s.to.Offset-s.offsets, oldest.Offset)}
		s.offsets = min(s.offsets*widening, 1<<50)
		return
	}
	var start time.Time
	switch gap := s.known.Sub(s.crowded); {
	case s.crowded.IsZero():
		s.width = min(s.width*growth, 2*365*24*time.Hour)
		start = s.known.Add(-s.width)
	case gap > s.width:
		start = s.crowded.Add(gap / 2)
	default:
		start, s.crowded = s.crowded, time.Time{}
	}
	if s.from = (connectors.Position{Time: start.UTC().Truncate(time.Millisecond)}); !start.After(b.born) || start.Unix() <= 0 {
		s.from = oldest
	}
}

// keep holds on to the last records of a window, and gives up one that is too crowded.
func (b *browser) keep(s *shelf, p *piece) (more bool) {
	n, room := len(p.records), b.limit-len(s.hits)
	if n == 0 {
		return true
	}
	for i := max(n-room, 0); i < n; i++ {
		hit := p.hit(i)
		s.kept, s.keptBytes = append(s.kept, hit.Clone()), s.keptBytes+hit.Size()
		for len(s.kept) > room || len(s.kept) > 1 && s.bytes+s.keptBytes > b.share() {
			s.keptBytes -= s.kept[0].Size()
			s.kept[0], s.kept = Hit{}, s.kept[1:]
		}
	}
	if s.read == 0 {
		s.first = p.arrived(0)
	}
	s.read, s.readBytes = s.read+n, s.readBytes+p.Bytes
	s.spilled = s.read > len(s.kept)
	if b.counted || p.last || p.Behind == 0 {
		return true
	}
	reached := slices.MaxFunc([]time.Time{p.arrived(n - 1), s.from.Time}, time.Time.Compare)
	if s.crowded.IsZero() {
		if s.readBytes < crowd {
			return true
		}
		// Any gap that is no wider than this takes about as long to read as to halve.
		s.width = max(reached.Sub(s.first), firstWidth)
	}
	if s.abandoned = s.known.Sub(reached) > s.width; s.abandoned {
		s.crowded = reached
	}
	return !s.abandoned
}

// conclude puts a window that was read to its end on the shelf.
func (b *browser) conclude(s *shelf) {
	if s.cut == tip {
		if s.cut = s.from; len(s.kept) > 0 {
			s.cut = s.kept[len(s.kept)-1].after()
		}
	}
	s.hits, s.bytes, s.known = append(s.kept, s.hits...), s.bytes+s.keptBytes, s.from.Time
	s.full = s.spilled || len(s.hits) == b.limit || s.bytes > b.share()
	s.drained = !s.spilled && s.from == b.oldest[s.lane]
	switch {
	case !b.counted && len(s.hits) > 0:
		s.to = s.hits[0].before()
	case b.counted || s.to.Seq == "":
		s.to = s.from
	}
}
