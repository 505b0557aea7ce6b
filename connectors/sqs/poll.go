package sqs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sluice/connectors"
	"sluice/connectors/awsconn"
	"sluice/connectors/message/batchsink"
)

const (
	maxPollers = 192
	// A cancelled poll may still take messages, which then stay hidden for a whole
	// lease. So polls are brief, and a stop waits stopGrace for them. Only a queue
	// that has been empty for idleAfter gets the long polls, which cost less.
	busyWait  = time.Second
	idleWait  = 20 * time.Second
	idleAfter = time.Minute
	stopGrace = busyWait + time.Second
	// siftGrace is longer, since the next Sift would miss what an abandoned poll took.
	siftGrace = 5 * time.Second
	// minReservation suits a reply of ten small messages.
	minReservation = 8 << 10
	// largeReply shows a backlog however few messages it holds.
	largeReply = 256 << 10
)

// errReadToEnd ends a run that has reached its Until, or a sieve's empty queue.
var errReadToEnd = errors.New("read to the end")

// pollers is one run of a source: a set of polling goroutines that doubles while
// replies come back full, and shrinks to one while they do not.
type pollers struct {
	*source
	// running ends when no new poll may start, and calling when the polls under way
	// must end too.
	running, calling context.Context
	stop             context.CancelCauseFunc

	group sync.WaitGroup
	count atomic.Int32
	// expect is the size of the last batch, and so the guess for the next.
	expect atomic.Int64
	// lost holds the attempts whose replies never came.
	lost chan attempt
	// gate lets one poller at a time wait for room.
	gate chan struct{}
	// order makes one step of holding messages and pushing them. Otherwise a
	// redelivery could be passed over as held, and what follows it pushed first.
	order sync.Mutex
}

// receive polls until ctx ends, the Until is reached, or the queue is gone.
func (s *source) receive(ctx context.Context) error {
	p := &pollers{source: s, lost: make(chan attempt, maxPollers), gate: make(chan struct{}, 1)}
	p.running, p.stop = context.WithCancelCause(ctx)
	defer p.stop(nil)
	var abort context.CancelFunc
	p.calling, abort = context.WithCancel(s.life)
	defer abort()

	p.grow()
	<-p.running.Done()
	grace := s.grace
	if s.sifting {
		grace = siftGrace
	}
	defer time.AfterFunc(grace, abort).Stop()
	p.group.Wait()
	p.crowd.moved(p.count.Load(), 0)
	if err := context.Cause(p.running); ctx.Err() == nil && !errors.Is(err, errReadToEnd) {
		return err
	}
	return nil
}

func (p *pollers) grow() {
	for n := p.count.Load(); n < p.crowd.share(); n = p.count.Load() {
		if p.count.CompareAndSwap(n, n+1) {
			p.crowd.moved(n, n+1)
			p.group.Go(p.loop)
			return
		}
	}
}

// retire reports whether the caller should end, which it should unless that would
// leave fewer pollers than keep.
func (p *pollers) retire(keep int32) bool {
	for n := p.count.Load(); n > keep; n = p.count.Load() {
		if p.count.CompareAndSwap(n, n-1) {
			p.crowd.moved(n, n-1)
			return true
		}
	}
	return false
}

func (p *pollers) loop() {
	lastBusy := time.Now()
	for failures := 0; p.enter(); {
		reserved, err := p.awaitTurn()
		if <-p.gate; err != nil {
			p.stop(err)
			return
		}
		began, wait := time.Now(), busyWait
		if began.Sub(lastBusy) > idleAfter && p.spec.Until.IsZero() && !p.sifting {
			wait = idleWait
		}
		got, err := p.poll(reserved, wait)
		if err != nil {
			if failures++; !p.outlast(err, failures) {
				return
			}
			continue
		}
		if failures = 0; got.pushed > 0 {
			lastBusy = time.Now()
		}
		p.troubles.note(receiving, nil)
		if !p.adapt(got, began) {
			return
		}
	}
}

// enter takes the gate, or retires a poller that is kept from it for long, so that a source
// whose destination is down leaves its share to the others.
func (p *pollers) enter() bool {
	for {
		select {
		case p.gate <- struct{}{}:
			return true
		case <-time.After(busyWait):
			if p.retire(1) {
				return false
			}
		}
	}
}

// awaitTurn blocks until a poll may start, and returns the bytes reserved for it. The caller
// has the gate.
func (p *pollers) awaitTurn() (int, error) {
	if err := p.ledger.awaitRoom(p.running, p.browsing()); err != nil {
		return 0, fmt.Errorf("read queue %s past %d messages without deleting: %w", p.queue.Name, p.ledger.limit, err)
	}
	if err := p.in.Ready(p.running); err != nil {
		return 0, err
	}
	n := max(int(p.expect.Load()), minReservation)
	if err := p.in.Reserve(p.running, n); err != nil {
		return 0, err
	}
	// The destination may have gone down while Reserve waited, and a receive then
	// brings healthy messages closer to the queue's dead letters.
	if err := errors.Join(p.in.Ready(p.running), p.running.Err()); err != nil {
		p.in.Release(n)
		return 0, err
	}
	return n, nil
}

// outlast deals with a failed poll, and reports whether the poller goes on.
func (p *pollers) outlast(err error, failures int) bool {
	if p.running.Err() != nil {
		return false
	}
	if !errors.Is(err, errNoRoom) {
		err = fmt.Errorf("receive from queue %s: %w", p.queue.Name, awsconn.Classify(err, "sqs:ReceiveMessage"))
		p.troubles.note(receiving, err)
	}
	if awsconn.Missing(err) {
		p.stop(err)
		return false
	}
	return !p.retire(1) && connectors.Sleep(p.running, connectors.Backoff(failures)) == nil
}

// adapt sizes the set after a reply, and reports whether the poller goes on. Only
// new messages show a backlog: more polls would just multiply redeliveries.
func (p *pollers) adapt(got yield, began time.Time) bool {
	switch until := p.spec.Until; {
	case p.sifting && got.received == 0, !until.IsZero() && got.pushed == 0 && began.After(until):
		if !p.retire(1) {
			p.stop(errReadToEnd)
		}
		return false
	case p.retire(p.crowd.share()):
		return false
	case got.pushed == batchsink.MaxEntries || got.bytes >= largeReply:
		p.grow()
	case got.pushed == 0:
		return !p.retire(1)
	case got.pushed < batchsink.MaxEntries/2:
		return !p.retire(2)
	}
	return true
}
