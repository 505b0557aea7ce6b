package budget_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"sluice/bridge/budget"
)

const mib = 1 << 20

// fill reserves until the share has no room, and returns how much it got.
func fill(s *budget.Share) (held int) {
	for {
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		err := s.Reserve(ctx, 1024)
		cancel()
		if err != nil {
			return held
		}
		held += 1024
	}
}

// fast opens a share whose pace is no limit.
func fast(p *budget.Pool) *budget.Share {
	s := p.Open()
	s.Hold(1000 * mib)
	s.Finish(1000 * mib)
	return s
}

func TestABlockedShareLeavesOthersTheirReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := budget.NewPool(8*mib, 2)
		blocked, other := fast(pool), fast(pool)
		if a, b := fill(blocked), fill(other); a != 6*mib || b != 2*mib {
			t.Fatalf("the shares got %d and %d bytes", a, b)
		}
		granted := make(chan error)
		go func() { granted <- other.Reserve(t.Context(), mib) }()
		synctest.Wait()
		blocked.Close()
		if err := <-granted; err != nil {
			t.Fatal(err)
		}
		if more := fill(other); more != 3*mib {
			t.Errorf("got %d more bytes", more)
		}
	})
}

func TestTheWindowFollowsThePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := budget.NewPool(64*mib, 1).Open()
		idle := s.Window()
		for range 200 { // 5 MiB a second
			s.Hold(mib / 2)
			s.Finish(mib / 2)
			time.Sleep(100 * time.Millisecond)
		}
		if w := s.Window(); w < 9*mib || w > 11*mib {
			t.Errorf("the window is %d bytes, want two seconds' worth", w)
		}
		time.Sleep(time.Minute)
		if w := s.Window(); w != idle {
			t.Errorf("the window is %d bytes after a stall, want %d", w, idle)
		}
	})
}

func TestAFastDestinationHasItsWindowWithinAFewWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := budget.NewPool(28*mib, 1).Open()
		for range 2 {
			for range 6 {
				half := s.Window() / 2
				s.Hold(half)
				time.Sleep(20 * time.Millisecond)
				s.Finish(half)
			}
			if w := s.Window(); w != 28*mib {
				t.Errorf("the window is %d bytes", w)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestAReservationLargerThanThePoolGetsThroughAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := budget.NewPool(mib, 1).Open()
		if err := s.Reserve(t.Context(), 10*mib); err != nil || fill(s) != 0 {
			t.Fatalf("got %v, or room beside it", err)
		}
		if s.Release(10 * mib); fill(s) == 0 {
			t.Error("no room after the release")
		}
	})
}

func TestRivalsAreTheSharesThatMoveRecords(t *testing.T) {
	pool := budget.NewPool(64*mib, 3)
	idle, a, b := pool.Open(), pool.Open(), pool.Open()
	idle.Hold(1024)
	a.Hold(mib)
	b.Hold(mib)
	busy := idle.Rivals()
	b.Stall(true)
	b.Hold(mib)
	stalled := idle.Rivals()
	b.Stall(false)
	resumed := idle.Rivals()
	if b.Close(); busy != 2 || stalled != 1 || resumed != 2 || idle.Rivals() != 1 {
		t.Errorf("counted %d, %d, %d and %d", busy, stalled, resumed, idle.Rivals())
	}
}
