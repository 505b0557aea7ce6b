package pump

import (
	"context"
	"slices"
	"time"

	"sluice/connectors"
	"sluice/store"
)

const (
	// saveEvery is the longest that delivered batches wait for their checkpoint.
	saveEvery = 200 * time.Millisecond
	// copyEvery is the pace of saves that nothing waits for, such as the copy of a
	// position that a transaction holds.
	copyEvery = time.Second
	heartbeat = 10 * time.Second
	// A write starts only within writeFor of a save, so that it has landed by
	// unsureFor: this is how far a recovery reads the destination.
	writeFor  = time.Minute
	unsureFor = 2 * time.Minute
	// idleStep is how often the time of an idle lane's position is saved.
	idleStep = 30 * time.Second
)

// books is the progress that is not saved yet.
type books struct {
	moved connectors.Positions
	gaps  []store.Gap
	// fresh are the dedup ids delivered since the last save.
	fresh []connectors.ID
	// messages are the ids in the audited batches that finished since then.
	messages []connectors.ID
	batches  []*connectors.Batch
	// unsaved flights stay held until their checkpoint is durable, so that a crash
	// repeats no more than the budget.
	unsaved      []*flight
	unsavedBytes int
	saveWaiters  []chan struct{}

	savedAt     time.Time
	savedTotals store.Totals
	closing     bool

	// acks go to the source once the pump is unlocked, by one goroutine at a time.
	acks   []*flight
	acking bool
}

// samePlace reports whether two positions differ at most in their time.
func samePlace(a, b connectors.Position) bool {
	a.Time = b.Time
	return a == b
}

func (p *Pump) advance(l *lane, to connectors.Position) {
	if to.Compare(l.done) <= 0 {
		return
	}
	l.done = to
	// Under at-most-once the saved position runs ahead of this one.
	if to.Compare(l.booked) > 0 && (!samePlace(to, l.booked) || to.Time.Sub(l.booked.Time) > idleStep) {
		p.book(l, to)
	}
}

func (p *Pump) book(l *lane, at connectors.Position) { l.booked, p.moved[l.name] = at, at }

func (p *Pump) finish(f *flight) {
	f.lane.remove(f)
	if p.cfg.Queue && p.cfg.Audited && len(f.items) > 0 {
		for i := range f.items {
			if f.items[i].hasID {
				p.messages = append(p.messages, f.items[i].id)
			}
		}
		p.batches = append(p.batches, f.whole)
	}
	f.items = nil
	if p.flying--; p.flying == 0 {
		p.sinkErr = nil
	}
	if p.cfg.Transactor != nil || len(p.unsaved)+len(p.moved)+len(p.fresh)+len(p.batches) == 0 {
		p.acks = append(p.acks, f)
		return
	}
	p.unsaved = append(p.unsaved, f)
	if p.unsavedBytes += f.batch.Bytes; p.unsavedBytes >= p.cfg.Share.Window()/8 {
		p.hurry()
	}
}

// unlock also does what follows from any change: it opens or shuts the gate, and
// gives finished batches back to the source, in order and outside the lock.
func (p *Pump) unlock() {
	p.setGate()
	for !p.acking && len(p.acks) > 0 {
		acks := p.acks
		p.acks, p.acking = nil, true
		p.mu.Unlock()
		for _, f := range acks {
			bytes := f.batch.Bytes
			if !f.more {
				p.cfg.Source.Ack(f.whole)
			}
			if f.gone != nil {
				close(f.gone)
			}
			clear(f.slab)
			p.items.Put(f.slab)
			p.cfg.Share.Finish(bytes)
			if f.made > 0 {
				p.made.Add(-int64(f.made))
				p.cfg.Share.Release(f.made)
			}
		}
		p.mu.Lock()
		p.acking = false
	}
	p.mu.Unlock()
}

func (p *Pump) hurry() { connectors.Wake(p.saveNow) }

// awaitSave waits for a save that starts after the call, which also confirms the
// lease. It reports false if the pump ended first.
func (p *Pump) awaitSave() bool {
	saved := make(chan struct{})
	p.mu.Lock()
	p.saveWaiters = append(p.saveWaiters, saved)
	p.mu.Unlock()
	p.hurry()
	select {
	case <-saved:
		return true
	case <-p.ctx.Done():
		return false
	}
}

func (p *Pump) keepBooks() {
	tick := time.NewTicker(saveEvery)
	defer tick.Stop()
	for due, ticks := true, 0; !due || p.persist(p.ctx, p.save); {
		select {
		case <-p.ctx.Done():
			return
		case <-p.saveNow:
			due = true
		case now := <-tick.C:
			ticks++
			due = p.tick(now, ticks%int(heartbeat/saveEvery) == 0)
		}
	}
}

// tick does the chores, and reports whether a save is due.
func (p *Pump) tick(now time.Time, expire bool) bool {
	p.mu.Lock()
	defer p.unlock()
	p.memory.ids.Sweep(now)
	if expire {
		p.memory.expire(now)
	}
	p.dispatch.wake()
	since := now.Sub(p.savedAt)
	changed := len(p.moved) > 0 || p.totals != p.savedTotals
	return len(p.unsaved) > 0 || changed && since >= copyEvery || since >= heartbeat
}

// save writes the books to the ledger. If that fails they stay as they were.
func (p *Pump) save(ctx context.Context) error {
	p.mu.Lock()
	now := time.Now()
	progress := p.progress(now)
	flights, waiters, totals := len(p.unsaved), len(p.saveWaiters), p.totals
	p.unlock()

	err := p.cfg.Ledger.Save(ctx, progress)

	p.mu.Lock()
	defer p.unlock()
	if err != nil {
		return err
	}
	for name, at := range progress.Positions {
		if p.moved[name] == at {
			delete(p.moved, name)
		}
	}
	p.gaps, p.memory.changes = p.gaps[len(progress.Gaps):], p.memory.changes[len(progress.Seen):]
	for _, f := range p.unsaved[:flights] {
		p.unsavedBytes -= f.batch.Bytes
	}
	p.acks = append(p.acks, p.unsaved[:flights]...)
	p.unsaved = slices.Delete(p.unsaved, 0, flights)
	for _, saved := range p.saveWaiters[:waiters] {
		close(saved)
	}
	p.saveWaiters = slices.Delete(p.saveWaiters, 0, waiters)
	p.savedAt, p.savedTotals = now, totals
	p.dispatch.wake()
	return nil
}

func (p *Pump) progress(now time.Time) store.Progress {
	unsure, totals := store.Span{From: now, Until: now.Add(unsureFor)}, p.totals
	for _, l := range p.lanes {
		if p.advanceInto(l); p.recounts() {
			l.discount(&totals)
		}
		if l.head != nil && l.head.taken.Before(unsure.From) {
			unsure.From = l.head.taken
		}
	}
	if p.closing && (p.flying == 0 || p.atCutoff()) {
		unsure = store.Span{}
	}
	progress := store.Progress{Positions: connectors.Positions{}, Gaps: slices.Clip(p.gaps), Unsure: unsure, Totals: totals}
	progress.Positions.Advance(p.moved)
	if p.cfg.Transactor == nil {
		p.memory.changes = append(p.memory.changes, p.memory.group(p.fresh, now.Add(p.cfg.DedupFor))...)
		messages := p.memory.group(p.messages, now.Add(unconfirmedFor))
		p.memory.changes = append(p.memory.changes, messages...)
		p.memory.await(messages, p.batches)
		p.fresh, p.messages, p.batches = nil, nil, nil
		progress.Seen = slices.Clip(p.memory.changes)
	}
	return progress
}
