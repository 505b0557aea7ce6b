package search

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/bridge"
	"sluice/connectors"
)

// lateness is how far a timed lane's reader must be past a time for no record of that
// time to be ahead of it.
const lateness = 30 * time.Second

// span is the part of a lane from one position up to another.
type span struct{ from, to connectors.Position }

// piece is the part of a batch that lies within its lane's span.
type piece struct {
	*connectors.Batch
	// records, and end after them, take the place of the batch's own.
	records []connectors.Record
	end     connectors.Position
	// last is set if the span has no more.
	last bool
}

func (p *piece) arrived(i int) time.Time {
	if p.Stamps != nil {
		return p.Stamps[i]
	}
	return p.records[i].Time
}

// hit shares the source's memory.
func (p *piece) hit(i int) Hit { return Hit{Record: p.records[i], Lane: p.Lane, Arrived: p.arrived(i)} }

// walk is one reading of some spans of a log, all at the same time.
type walk struct {
	*log
	spans map[string]span
	// follow goes on at the tips, and newLanes into lanes that appear meanwhile.
	follow, newLanes bool
	// long says that the spans are likely to be read to their ends.
	long bool
	// until, if set, is passed to the source.
	until time.Time
	// ahead, if set, says whether more may be read early, and no lane then ends with an early
	// piece. Without it, the order between lanes does not matter.
	ahead func() bool
	// each gets a lane's pieces in order, and says whether it wants more of that lane.
	each func(*piece) (more bool, err error)
	warn func(error)
}

// run returns nil when every span is read or unwanted, and when ctx ends.
func (w *walk) run(ctx context.Context) error {
	parts := make([]map[string]span, w.readers())
	for i := range parts {
		parts[i] = map[string]span{}
	}
	for i, lane := range slices.Sorted(maps.Keys(w.spans)) {
		parts[i%len(parts)][lane] = w.spans[lane]
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, spans := range parts {
		group.Go(func() error { return w.read(ctx, spans) })
	}
	return group.Wait()
}

// readers is how many sources share the lanes. One waits for a broker's reply and unpacks it
// by turns, so a long walk is faster with a few.
func (w *walk) readers() int {
	const most, offsetsEach = 4, 100_000
	if !w.counted || w.follow || !w.long {
		return 1
	}
	var offsets int64
	for _, s := range w.spans {
		offsets += s.to.Offset - s.from.Offset
	}
	return int(max(min(offsets/offsetsEach, int64(min(len(w.spans), runtime.GOMAXPROCS(0), most))), 1))
}

func (w *walk) read(ctx context.Context, spans map[string]span) error {
	var open atomic.Int64
	from, left := connectors.Positions{}, map[string]*atomic.Bool{}
	for _, lane := range w.lanes {
		left[lane] = new(atomic.Bool)
		if s, ok := spans[lane]; ok && !w.empty(s) {
			from[lane] = s.from
			open.Add(1)
		} else {
			left[lane].Store(true)
		}
	}
	if open.Load() == 0 {
		return nil
	}
	wanted := func(lane string) bool {
		if gone, known := left[lane]; known {
			return !gone.Load()
		}
		return w.newLanes
	}
	ahead := func() bool { return w.ahead == nil || w.ahead() }
	return bridge.Tail(ctx, w.service.opts.Directory, bridge.TailOptions{
		From: w.from, At: from, Until: w.until, Within: w.within, Wanted: wanted, Ahead: ahead, Warn: w.warn, Memory: w.service.memory,
		Batches: func(b *connectors.Batch) error {
			if !wanted(b.Lane) {
				return nil
			}
			p := w.cut(b)
			p.last = p.last && (!b.Early || w.ahead == nil)
			more, err := w.each(&p)
			if gone := left[b.Lane]; err == nil && gone != nil && (p.last || !more) {
				if gone.Store(true); open.Add(-1) == 0 && !w.newLanes {
					return bridge.ErrEnough
				}
			}
			return err
		},
	})
}

func (w *walk) empty(s span) bool {
	return s.from.Closed || !w.follow && w.counted && s.from.Offset >= s.to.Offset
}

func (w *walk) cut(b *connectors.Batch) piece {
	p := piece{Batch: b, records: b.Records, end: b.End, last: b.End.Closed}
	if w.follow {
		return p
	}
	to, n := w.spans[b.Lane].to, len(b.Records)
	// Some servers say that nothing is behind a page while more is waiting, and a busy lane
	// has no tip to reach.
	atTip := !w.counted && (n == 0 && b.Gap == "" && b.Behind == 0 || n > 0 && p.arrived(n-1).After(w.now) && (b.Behind == 0 || w.until.IsZero()))
	// A page takes the server's word, and saves a turn at the lane: its cursor leads to the rest.
	atTip = atTip || !w.counted && !w.long && to.Seq == "" && n > 0 && b.Behind == 0
	switch {
	case to.Closed:
	case byTime(to):
		for n = 0; n < len(b.Records) && p.arrived(n).Before(to.Time); {
			n++
		}
		p.last = p.last || n == 0 && b.Gap == "" && w.now.Add(-b.Behind).After(to.Time.Add(lateness))
	default:
		n = sort.Search(n, func(i int) bool { return !to.Covers(&b.Records[i]) })
		if !to.Covers(&connectors.Record{Seq: b.End.Seq, Offset: b.End.Offset}) {
			p.end, p.last = to, true
		}
	}
	p.records, p.last = b.Records[:n], p.last || atTip || n < len(b.Records)
	return p
}

// byTime reports whether p stands before the first record that arrived at its time or later.
func byTime(p connectors.Position) bool { return p.Seq == "" && p.Offset == 0 && !p.Time.IsZero() }
