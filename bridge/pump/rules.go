package pump

import (
	"sluice/connectors"
)

// maxMade bounds what the rules make of one batch at a time, since decoding can
// grow a batch a thousandfold.
const maxMade = 16 << 20

// cut ends a flight where its items do, and returns what is left of its batch, or nil.
func (f *flight) cut() *connectors.Batch {
	n := len(f.items)
	if n == len(f.batch.Records) {
		return nil
	}
	piece, rest := *f.batch, *f.batch
	rest.Records, rest.Gap = rest.Records[n:], ""
	f.end = connectors.Position{Seq: rest.Records[0].Seq, Offset: rest.Records[0].Offset, Time: rest.Arrived}
	piece.Records, piece.End, piece.Bytes = piece.Records[:n], f.end, 0
	f.batch, f.more, f.gone = &piece, true, make(chan struct{})
	return &rest
}

// overgrown counts what the rules made of a flight, and reports whether a queue must wait
// for it, since many batches were received before the first one grew.
func (p *Pump) overgrown(f *flight) bool {
	return f.made > 0 && p.made.Add(int64(f.made)) > int64(max(maxMade, p.cfg.Share.Window())) && p.cfg.Queue
}

func (p *Pump) awaitPiece(f *flight) {
	stop := p.reading
	if f.more && p.cfg.Queue {
		stop = p.ctx // A queue takes a batch back whole, so one that has begun must be finished.
	}
	select {
	case <-f.gone:
	case <-stop.Done():
		p.dropping.Store(true)
	}
}

// applyRules gives an item what is to be written, and settles it if it is filtered out.
// It waits out a registry's outage, and reports false if reading stopped first.
func (p *Pump) applyRules(it *item) bool {
	out, err := p.cfg.Rules.Apply(p.reading, it.read)
	if connectors.ClassOf(err) == connectors.ClassBlocked {
		p.rulesFailing(+1, err)
		defer p.rulesFailing(-1, nil)
		for failures := 1; connectors.ClassOf(err) == connectors.ClassBlocked; failures++ {
			if p.rulesFailing(0, err); connectors.Sleep(p.reading, connectors.Backoff(failures)) != nil {
				return false
			}
			out, err = p.cfg.Rules.Apply(p.reading, it.read)
		}
	}
	it.dedup, it.ruleErr, it.settled = out.Dedup, err, err == nil && out.Record == nil
	if out.Record != nil && out.Record != it.read {
		it.Record, it.size = out.Record, int32(out.Record.Size())
		it.flight.made += int(it.size)
	}
	return true
}

func (p *Pump) rulesFailing(calls int, err error) {
	p.mu.Lock()
	defer p.unlock()
	if p.rulesCalls += calls; p.rulesCalls == 0 || err != nil {
		p.rulesErr = err
	}
}
