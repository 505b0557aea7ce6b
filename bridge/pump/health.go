package pump

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"sluice/connectors"
	"sluice/store"
)

const (
	// blip is how long writes may fail before that is worth showing.
	blip = time.Second
	// silence is how long the destination may take before that is worth showing.
	silence = 4 * time.Second
)

var errSilent = errors.New("the destination is not answering")

// health is what holds a pump back.
type health struct {
	// gate is nil while the source may read, and is closed when it may again.
	gate chan struct{}
	// stalled is set while the destination fails or a halt lasts, when few calls are made.
	stalled bool
	// writing counts the goroutines that write, and heardAt is when the destination
	// last answered or, after a quiet time, was first asked.
	writing  int
	heardAt  time.Time
	stopping bool
	// sourceEnded is set once nothing more will be pushed.
	sourceEnded bool

	sinkErr      error
	failingSince time.Time
	sourceErr    error
	ledgerErr    error
	ledgerCalls  int
	// rulesErr is why rulesCalls batches wait for a registry.
	rulesErr   error
	rulesCalls int
	halt       *halt
	// waiting is set while another pump of the bridge is halted.
	waiting bool
	work    Work
}

// Work counts what one pump has done.
type Work struct {
	// Bytes is the size of the records that were delivered.
	Bytes int64
	// Retried counts the records that had to be sent again, the latest because of RetryErr.
	Retried  int64
	RetryErr error
}

func (p *Pump) setGate() {
	if stalled := p.sinkErr != nil || p.halt != nil || p.waiting; stalled != p.stalled {
		p.stalled = stalled
		p.cfg.Share.Stall(stalled)
	}
	shut := p.stalled || p.ledgerCalls > 0 || p.rulesCalls > 0 || p.backedUp()
	if shut && p.gate == nil {
		p.gate = make(chan struct{})
	} else if !shut && p.gate != nil {
		close(p.gate)
		p.gate = nil
	}
}

func (p *Pump) writable() bool {
	return !p.stopping && p.ledgerCalls == 0 && time.Since(p.savedAt) < writeFor && p.ctx.Err() == nil
}

// startWriter runs write, which is called and returns with the pump locked.
func (p *Pump) startWriter(write func()) {
	if p.writing++; p.writing == 1 {
		p.heardAt = time.Now()
	}
	p.workers.Go(func() {
		p.mu.Lock()
		defer p.unlock()
		write()
		p.writing--
	})
}

// unlocked runs do without the lock, which the caller holds.
func (p *Pump) unlocked(do func()) {
	p.unlock()
	defer p.mu.Lock()
	do()
}

// heard records the answer to a write: nil if anything went through.
func (p *Pump) heard(err error, now time.Time) {
	if p.sinkErr == nil {
		p.failingSince = now
	}
	p.sinkErr, p.heardAt = err, now
}

// backOff rests a writer after a failure.
func (p *Pump) backOff(failures int) {
	p.unlocked(func() { _ = connectors.Sleep(p.ctx, connectors.Backoff(failures)) })
}

func (p *Pump) ledgerFailing(calls int, err error) {
	p.mu.Lock()
	defer p.unlock()
	if p.ledgerCalls += calls; err != nil {
		if p.ledgerErr = err; connectors.ClassOf(err) != connectors.ClassRetry {
			p.ledgerErr = connectors.Blocked(err)
		}
	}
	p.dispatch.wake()
}

// sinkTrouble is why the destination takes nothing, once that has lasted.
func (p *Pump) sinkTrouble(grace time.Duration) error {
	switch {
	case p.sinkErr != nil && (connectors.ClassOf(p.sinkErr) == connectors.ClassBlocked || time.Since(p.failingSince) > grace):
		return p.sinkErr
	case p.writing > 0 && time.Since(p.heardAt) > silence:
		return errSilent
	}
	return nil
}

// stuck reports that waiting for the held records to go is pointless.
func (p *Pump) stuck() bool {
	return p.ledgerCalls > 0 || p.sinkTrouble(patience) != nil || p.halt != nil && p.writing == 0 || p.paidUp() || p.atCutoff()
}

// Snapshot is a pump's state at one moment.
type Snapshot struct {
	Totals store.Totals
	// Halt is set while the pump waits for a person.
	Halt *Halt
	// The errors say why the ledger, the sink or the source is failing.
	LedgerErr, SinkErr, SourceErr error
	Lanes                         []Lane
	// HotKey is set when the order of one key holds the pump back.
	HotKey []byte
	Work   Work
	// Writing is set while a write is in flight.
	Writing bool
	// Linger is how long a record may wait for others, with nothing wrong.
	Linger time.Duration
}

// Lane is a lane's state at one moment.
type Lane struct {
	Name string
	Done connectors.Position
	// Oldest is when the oldest batch in flight reached the source system, or zero.
	Oldest time.Time
	// Behind is what the source said of its distance from the tip at ReadAt.
	Behind  time.Duration
	ReadAt  time.Time
	Trouble error
	// Settled counts the records that this pump is done with.
	Settled int64
}

// Totals is that part of a Snapshot.
func (p *Pump) Totals() store.Totals {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.totals
}

// Snapshot reads the pump's state, without I/O.
func (p *Pump) Snapshot() Snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Snapshot{Totals: p.totals, SinkErr: p.sinkTrouble(blip), SourceErr: cmp.Or(p.rulesErr, p.sourceErr), Work: p.work, Writing: p.writing > 0, Linger: p.limits.Linger}
	if p.ledgerCalls > 0 {
		s.LedgerErr = p.ledgerErr
	}
	if p.halt != nil {
		s.Halt = &p.halt.Halt
	}
	var oldest *flight
	for _, l := range p.lanes {
		lane := Lane{Name: l.name, Done: l.done, Behind: l.behind, ReadAt: l.readAt, Trouble: l.trouble, Settled: l.settled}
		if l.head != nil {
			lane.Oldest = l.head.batch.Arrived
			if oldest == nil || l.head.taken.Before(oldest.taken) {
				oldest = l.head
			}
		}
		s.Lanes = append(s.Lanes, lane)
	}
	if oldest != nil && p.gate == nil && time.Since(oldest.taken) > blip {
		s.HotKey = hotKey(oldest)
	}
	return s
}

// hotKey follows the chain of the oldest record. A long one is what the lane is
// waiting for, provided that most of what is left beside it has the same key.
func hotKey(f *flight) []byte {
	const long = 100
	var first *item
	same := 0
	for i := range f.items {
		if it := &f.items[i]; !it.settled {
			if first == nil {
				first = it
			}
			if bytes.Equal(it.Key, first.Key) {
				same++
			}
		}
	}
	if first == nil || same*2 <= f.open {
		return nil
	}
	for it, n := first, 0; it != nil; it, n = it.follower, n+1 {
		if n == long {
			return bytes.Clone(first.Key)
		}
	}
	return nil
}
