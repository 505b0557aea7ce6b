package sqs

import (
	"sluice/connectors"
	"sluice/connectors/message"
)

// detour is the new messages of a reply that cannot be pushed at once. The ledger keeps
// them hidden while their payloads are fetched.
type detour struct {
	messages []*held
	records  []connectors.Record
	// after holds the detours of messages that came again in the same reply. On a FIFO
	// queue, what follows those must not overtake them.
	after []chan struct{}
	done  chan struct{}
}

// divert returns nil unless the receipt's messages need a detour. The caller holds order.
func (p *pollers) divert(arrivals []held, r *receipt, records []connectors.Record) *detour {
	var after []chan struct{}
	pointers := false
	for i := range arrivals {
		if a := &arrivals[i]; a.first {
			pointers = pointers || a.pointer
		} else if a.detour != nil && p.queue.FIFO() {
			after = append(after, a.detour)
		}
	}
	if !pointers && after == nil {
		return nil
	}
	d := &detour{r.messages, records, after, make(chan struct{})}
	for _, m := range d.messages {
		m.detour = d.done
	}
	return d
}

// follow pushes a detour's messages in order, one at a time, so that only one payload
// need fit the budget. After a stop the rest stay held until Close hands them back. The
// caller must hold no reservation, or pollers could wait for each other's for ever.
func (p *pollers) follow(d *detour) {
	defer close(d.done)
	for _, earlier := range d.after {
		<-earlier
	}
	for i, m := range d.messages {
		if p.running.Err() != nil {
			return
		}
		p.pushOne(m, d.records[i])
	}
}

func (p *pollers) pushOne(m *held, rec connectors.Record) {
	reserved := 0
	defer func() { p.in.Release(reserved) }()
	r := &receipt{messages: []*held{m}}
	b := &connectors.Batch{Lane: connectors.QueueLane, Arrived: m.sent, Receipt: r}
	if m.pointer {
		body, err := p.fetch(&rec, &reserved)
		switch {
		case err == nil:
			p.tally.Add(connectors.Usage{Objects: 1, ObjectBytes: int64(len(body))})
			rec = message.Resolved(&rec, body, false)
		case connectors.ClassOf(err) == connectors.ClassReject:
			b.Rejected = err
		default:
			return
		}
	}
	b.Records, b.Bytes = []connectors.Record{rec}, heldBytes(&rec)
	r.bytes = b.Bytes
	// Rules can grow a payload a thousandfold, so only one push at a time may run them.
	p.order.Lock()
	defer p.order.Unlock()
	p.in.Push(b)
}

// fetch returns a payload or a rejection, unless the run ends first. Through an outage
// it holds the gate, so that no poll starts and one poller probes for all.
func (p *pollers) fetch(pointer *connectors.Record, reserved *int) ([]byte, error) {
	room := func(n int) error {
		p.in.Release(*reserved)
		*reserved = 0
		err := p.in.Reserve(p.running, n)
		if err == nil {
			*reserved = n
		}
		return err
	}
	for failures := 0; ; failures++ {
		body, err := p.payloads.Fetch(p.running, pointer, room)
		if err == nil || connectors.ClassOf(err) == connectors.ClassReject || p.running.Err() != nil {
			return body, err
		}
		p.in.Release(*reserved)
		if *reserved = 0; failures == 0 {
			p.gate <- struct{}{}
			defer func() { <-p.gate }()
			defer p.troubles.note(fetching, nil)
			continue // It may have waited here for the whole outage.
		}
		p.troubles.note(fetching, err)
		if err := connectors.Sleep(p.running, connectors.Backoff(failures)); err != nil {
			return nil, err
		}
	}
}
