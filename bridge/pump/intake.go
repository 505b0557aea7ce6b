package pump

import (
	"context"
	"time"

	"sluice/connectors"
	"sluice/store"
)

// intake is the side of a pump that its source sees.
type intake struct{ p *Pump }

func (in intake) Reserve(ctx context.Context, n int) error { return in.p.cfg.Share.Reserve(ctx, n) }
func (in intake) Release(n int)                            { in.p.cfg.Share.Release(n) }
func (in intake) Window() int                              { return in.p.cfg.Share.Window() }

func (in intake) Ready(ctx context.Context) error {
	in.p.mu.Lock()
	gate := in.p.gate
	in.p.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (in intake) Trouble(name string, err error) {
	p := in.p
	p.mu.Lock()
	defer p.mu.Unlock()
	if name == "" {
		p.sourceErr = err
	} else {
		p.lane(name).trouble = err
	}
}

func (in intake) Confirm(b *connectors.Batch) {
	if p := in.p; p.remembersMessages() {
		p.mu.Lock()
		defer p.unlock()
		p.memory.confirm(b, time.Now())
	}
}

func (in intake) Push(b *connectors.Batch) {
	p := in.p
	p.cfg.Share.Hold(b.Bytes)
	for rest := b; rest != nil; {
		f := p.prepare(rest)
		f.whole = b
		rest = f.cut()
		// Once one batch is dropped all later ones must be, and an ended pump stays so.
		if p.dropping.Load() || p.ctx.Err() != nil || !p.saveAhead(f) {
			return
		}
		if p.overgrown(f) {
			f.gone = make(chan struct{})
		}
		if p.admit(f); f.gone != nil {
			p.awaitPiece(f)
		}
	}
}

func (p *Pump) admit(f *flight) {
	b := f.batch
	if f.made > 0 {
		p.cfg.Share.Hold(f.made)
	}
	p.mu.Lock()
	defer p.unlock()
	l := p.lane(b.Lane)
	f.lane, f.taken = l, time.Now()
	l.behind, l.readAt = b.Behind, f.taken
	l.append(f)
	p.flying++
	f.first = p.admitted
	for i := range f.items {
		if it := &f.items[i]; it.settled {
			p.totals.Filtered++
			it.filtered = true
			f.filtered++
			l.settled++
			f.open--
		} else {
			it.order = p.admitted
			p.admitted++
		}
	}
	f.until = p.admitted
	p.release()
	// The extra count keeps the flight from landing while it is handed over.
	f.open++
	p.dispatch.add(f)
	if f.open--; f.open == 0 {
		p.land(f)
	}
	p.dispatch.wake()
}

// prepare does the work for each record that needs no lock.
func (p *Pump) prepare(b *connectors.Batch) *flight {
	f := &flight{batch: b, end: b.End, open: len(b.Records)}
	if f.open == 0 {
		return f
	}
	f.items = p.items.Get(f.open)
	f.slab = f.items

	needsID := p.limits.NeedsID || p.remembersMessages()
	scope := p.cfg.Scope.At(b.Lane, -1)
	for i := range f.items {
		if f.made > maxMade {
			f.items, f.open = f.items[:i], i
			break
		}
		it := &f.items[i]
		it.Record, it.flight, it.size = &b.Records[i], f, int32(b.Records[i].Size())
		if it.read = it.Record; b.Rejected != nil {
			it.ruleErr = b.Rejected
		} else if p.cfg.Rules != nil && !p.applyRules(it) {
			p.dropping.Store(true)
			break
		}
		if !it.settled && (needsID || p.limits.KeylessNeedsID && it.Key == nil) {
			it.id, it.hasID = scope.At(it.Seq, it.Offset), true
		}
	}
	return f
}

// saveAhead makes durable what must be so before the flight is written: a gap,
// which the checkpoint is about to pass, and under at-most-once the flight
// itself. It reports false if the pump ended first.
func (p *Pump) saveAhead(f *flight) bool {
	b, now := f.batch, time.Now()
	burn := p.cfg.AtMostOnce && len(f.items) > 0
	if b.Gap == "" && !burn {
		return true
	}
	p.mu.Lock()
	switch {
	case burn && p.cfg.Queue:
		ids := make([]connectors.ID, 0, len(f.items))
		for i := range f.items {
			if f.items[i].hasID {
				ids = append(ids, f.items[i].id)
			}
		}
		groups := p.memory.group(ids, now.Add(unconfirmedFor))
		p.memory.changes = append(p.memory.changes, groups...)
		p.memory.await(groups, []*connectors.Batch{f.whole})
	case burn:
		end := b.End
		end.Closed = false // or the lanes that follow it in other slots would start too soon
		p.book(p.lane(b.Lane), end)
	}
	if b.Gap != "" {
		p.gaps = append(p.gaps, store.Gap{Lane: b.Lane, Detail: b.Gap, Time: now})
	}
	p.unlock()
	return p.awaitSave()
}
