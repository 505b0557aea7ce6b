package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"sluice/bridge/search"
	"sluice/connectors"
	"sluice/store"
)

// countRange takes as skipped the offsets before the saved checkpoint that its totals lack.
func (l *leg) countRange(saved store.Bridge, now store.Totals) {
	o := store.Outcomes{Sent: now.Delivered, Failed: now.Parked}
	var gaps []string
	for _, gap := range saved.Gaps {
		gaps = append(gaps, gap.Detail)
	}
	if l.job.Bounds.Counted {
		o.Skipped = max(l.job.Bounds.between(saved.Positions)-saved.Totals.Delivered-saved.Totals.Parked, 0)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streamed, l.gaps = o, gaps
}

// rangeSource cuts a log's batches down to a range, and to the job's pace.
type rangeSource struct {
	connectors.Source
	l       *leg
	matcher *search.Matcher
}

func (l *leg) openRange(ctx context.Context) (connectors.Source, error) {
	r := l.job.Request.Range
	matcher, err := l.matcher(r, l.job.Bounds)
	if err != nil {
		return nil, err
	}
	from, err := l.opts.Directory.Connector(r.From)
	if err != nil {
		return nil, err
	}
	source, err := from.OpenSource(ctx, l.job.Bounds.spec(r))
	if err != nil {
		return nil, err
	}
	if source.Identity() != l.job.Bounds.Identity {
		return nil, errors.Join(fmt.Errorf("%w since the preview: cancel this replay", connectors.ErrReplaced), source.Close(ctx))
	}
	return &rangeSource{source, l, matcher}, nil
}

func (s *rangeSource) Locate(context.Context, connectors.Start) (connectors.Positions, error) {
	return s.l.job.Bounds.Start, nil
}

func (s *rangeSource) Run(ctx context.Context, from connectors.Positions, in connectors.Intake) error {
	saved, err := s.l.opts.Store.Bridge(ctx, s.l.task.Name)
	if err != nil {
		return err
	}
	s.l.pacer.allow(s.l.job.Controls.First, saved.Totals.Delivered+saved.Totals.Parked)
	reading, stop := context.WithCancel(ctx)
	defer stop()
	cut := &rangeIntake{Intake: in, s: s, ctx: reading, stop: stop, open: maps.Clone(s.l.job.Bounds.End), at: connectors.Positions{}}
	for lane, at := range from {
		cut.reach(lane, at)
	}
	if s.l.job.Controls.First > 0 {
		err = cut.pushShown()
	}
	if err == nil && reading.Err() == nil {
		err = s.Source.Run(reading, maps.Clone(cut.at), cut)
	}
	if reading.Err() == nil {
		return err
	}
	return ctx.Err()
}

func (s *rangeSource) Ack(b *connectors.Batch) {
	if whole, ok := b.Receipt.(*connectors.Batch); ok && whole.Receipt != (reread{}) {
		s.Source.Ack(whole)
	}
}

type rangeIntake struct {
	connectors.Intake
	s    *rangeSource
	ctx  context.Context
	stop context.CancelFunc

	mu sync.Mutex
	// open are the ends that are not reached yet, and at is how far each lane is read.
	open, at connectors.Positions
}

func (in *rangeIntake) reach(lane string, at connectors.Position) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.at[lane] = at
	if end, ok := in.open[lane]; ok && at.Compare(end) >= 0 {
		delete(in.open, lane)
	}
	if in.open != nil && len(in.open) == 0 {
		in.stop()
	}
}

// gap is the part of a batch's gap that lies in the range.
func (in *rangeIntake) gap(b *connectors.Batch) string {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch end, open := in.open[b.Lane]; {
	case b.Gap == "", in.open != nil && !open:
		return ""
	case in.s.l.job.Bounds.Counted && b.End.Offset > end.Offset:
		return connectors.OffsetGap(b.Lane, in.at[b.Lane].Offset, end.Offset)
	}
	return b.Gap
}

// Push passes the batch on in pieces, of which the last acknowledges it. Once one
// piece is held back the run is over, so no later batch can pass it.
func (in *rangeIntake) Push(whole *connectors.Batch) {
	var kept []connectors.Record
	for i := range whole.Records {
		r := &whole.Records[i]
		if !in.s.l.job.Bounds.holds(whole.Lane, r) {
			continue
		}
		if matched, err := in.matches(whole.Lane, r); err != nil {
			return
		} else if matched {
			kept = append(kept, *r)
		}
	}
	lane, end := whole.Lane, whole.End
	piece := *whole
	piece.Gap = in.gap(whole)
	for last := false; !last && in.ctx.Err() == nil; {
		n := 0
		if len(kept) > 0 {
			var err error
			if n, err = in.s.l.pacer.take(in.ctx, len(kept)); err != nil {
				in.stop()
				return
			}
		}
		b := piece
		b.Records, kept = kept[:n], kept[n:]
		if last, b.Receipt = len(kept) == 0, whole; !last {
			b.Receipt, b.Bytes = nil, piece.Bytes*n/(n+len(kept))
			b.End = connectors.Position{Seq: kept[0].Seq, Offset: kept[0].Offset, Time: whole.Arrived}
		}
		piece.Bytes, piece.Gap = piece.Bytes-b.Bytes, ""
		in.Intake.Push(&b)
		if last {
			in.reach(lane, end)
		}
	}
}
