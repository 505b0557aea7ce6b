package pump

import "sluice/store"

// recounts reports whether a record that was delivered or filtered past its lane's checkpoint
// is left out of the saved totals, and counts when it is read again. A crash then neither
// adds to those counts nor takes from them. A transaction carries its own.
func (p *Pump) recounts() bool {
	return p.cfg.Transactor == nil && !p.cfg.Queue && !p.cfg.AtMostOnce && !p.cfg.Rules.Dedups()
}

// knownAs is the outcome of an item that has been dealt with before.
func (p *Pump) knownAs(it *item) outcome {
	if p.recounts() && it.hasID && p.memory.ids.Has(it.id, it.flight.taken) {
		return delivered
	}
	return duplicate
}

// discount takes out of the totals the records that follow one which is not settled.
func (l *lane) discount(totals *store.Totals) {
	behind := false
	for f := l.head; f != nil; f = f.next {
		if !behind && f.open == 0 {
			continue
		}
		totals.Delivered -= int64(f.delivered)
		totals.Filtered -= int64(f.filtered)
		for i := 0; !behind && i < len(f.items); i++ {
			switch it := &f.items[i]; {
			case !it.settled:
				behind = true
			case it.delivered:
				totals.Delivered++
			case it.filtered:
				totals.Filtered++
			}
		}
	}
}
