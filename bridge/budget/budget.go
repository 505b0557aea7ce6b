// Package budget bounds the records that bridges hold in memory.
package budget

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// minWindow is what a share may hold however slow its destination is.
	minWindow = 256 << 10
	// horizon is how much of the destination's time a share may read ahead. It
	// bounds a clean stop, and the messages that a slow bridge keeps invisible.
	horizon = 2 * time.Second
	// maxForecast is how many times what it has finished a share may read ahead, before its
	// pace has been watched for a whole horizon.
	maxForecast = 4
)

// Pool is the bytes that all bridges may hold. Half is reserved for them in equal
// parts, so that a blocked bridge stalls no other, and half goes to whoever asks.
type Pool struct {
	common int

	mu       sync.Mutex
	reserved int
	// borrowed is what the shares hold beyond their reserved parts.
	borrowed int
	busy     int
	shares   []*Share
}

// NewPool makes a pool of total bytes for the given number of shares.
func NewPool(total, shares int) *Pool {
	return &Pool{common: total / 2, reserved: total / 2 / max(shares, 1)}
}

// Divide parts the reserved half anew, for the given number of shares.
func (p *Pool) Divide(shares int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserved, p.borrowed = p.common/max(shares, 1), 0
	for _, s := range p.shares {
		p.borrowed += s.borrowed()
	}
	for _, s := range p.shares {
		s.grant()
	}
}

// Share is one bridge's part of a pool. It is safe for concurrent use.
type Share struct {
	pool *Pool

	held int
	// most is what the share has use for, or 0 for as much as it can get.
	most int
	// wide is set if the pace does not bound the window.
	wide    bool
	stalled bool
	waiters []*waiter
	// pace is the bytes finished lately, each fading over the horizon. It began to build
	// up at stirredAt.
	pace               float64
	pacedAt, stirredAt time.Time
}

type waiter struct {
	n       int
	granted chan struct{}
}

// Open starts a share, which must be closed.
func (p *Pool) Open() *Share {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := &Share{pool: p}
	p.shares = append(p.shares, s)
	return s
}

// Close gives back all that the share holds. It must not be used afterwards.
func (s *Share) Close() {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares = slices.DeleteFunc(p.shares, func(other *Share) bool { return other == s })
	s.release(s.held)
}

// Reserve waits its turn for room, then holds n bytes, even if that is more than
// the room.
func (s *Share) Reserve(ctx context.Context, n int) error {
	s.pool.mu.Lock()
	if len(s.waiters) == 0 && s.hasRoom() {
		s.add(n)
		s.pool.mu.Unlock()
		return nil
	}
	w := &waiter{n: n, granted: make(chan struct{})}
	s.waiters = append(s.waiters, w)
	s.pool.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if i := slices.Index(s.waiters, w); i >= 0 {
		s.waiters = slices.Delete(s.waiters, i, i+1)
	} else {
		s.release(n)
	}
	return ctx.Err()
}

// Hold counts n bytes that are already in memory, without waiting.
func (s *Share) Hold(n int) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.add(n)
}

// Cap bounds the window at what keeps the destination busy. More would only be more
// for the garbage collector to scan, and for a crash to repeat.
func (s *Share) Cap(n int) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.most = n
}

// Widen lets the share hold all that it can get, whatever its pace: its records wait by
// choice, and go at once when they must.
func (s *Share) Widen() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.wide = true
}

// Release gives back n bytes that were not used.
func (s *Share) Release(n int) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.release(n)
}

// Finish gives back n bytes that reached the destination, which widens the window.
func (s *Share) Finish(n int) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	now := time.Now()
	if s.paceAt(now) < minWindow/maxForecast {
		s.stirredAt = now
	}
	s.pace, s.pacedAt = s.paceAt(now)+float64(n), now
	s.release(n)
}

// Window is how much the share may hold now.
func (s *Share) Window() int {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return s.window()
}

// Stall says whether the share's records are kept from going.
func (s *Share) Stall(stalled bool) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.pool.busy -= s.busy()
	s.stalled = stalled
	s.pool.busy += s.busy()
}

// Rivals counts the shares of the pool that hold more than a read's reservation and are
// not stalled, and is at least 1.
func (s *Share) Rivals() int {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return max(s.pool.busy, 1)
}

func (s *Share) paceAt(now time.Time) float64 {
	return s.pace * faded(now.Sub(s.pacedAt))
}

func faded(after time.Duration) float64 { return math.Exp(-float64(after) / float64(horizon)) }

func (s *Share) window() int {
	p := s.pool
	free := max(p.common-p.borrowed+s.borrowed(), 0)
	if s.wide {
		return p.reserved + free
	}
	now := time.Now()
	pace := int(s.paceAt(now) * min(1/(1-faded(now.Sub(s.stirredAt))), maxForecast))
	return min(max(min(pace, cmp.Or(s.most, pace)), minWindow), p.reserved+free)
}

func (s *Share) hasRoom() bool { return s.held < s.window() }

func (s *Share) borrowed() int { return max(s.held-s.pool.reserved, 0) }

// busy is 1 for a rival, and else 0.
func (s *Share) busy() int {
	if s.held > minWindow/4 && !s.stalled {
		return 1
	}
	return 0
}

func (s *Share) add(n int) {
	s.pool.borrowed -= s.borrowed()
	s.pool.busy -= s.busy()
	s.held += n
	s.pool.busy += s.busy()
	s.pool.borrowed += s.borrowed()
}

func (s *Share) release(n int) {
	lent := s.borrowed() > 0
	s.add(-n)
	s.grant()
	if lent {
		for _, other := range s.pool.shares {
			other.grant()
		}
	}
}

func (s *Share) grant() {
	for len(s.waiters) > 0 && s.hasRoom() {
		w := s.waiters[0]
		s.waiters = s.waiters[1:]
		s.add(w.n)
		close(w.granted)
	}
}
