package kinesis

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestLimiterSharesAShard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
		defer cancel()
		var reads [5]int // of one bridge that is behind, then four browsers
		var readers sync.WaitGroup
		for i := range reads {
			readers.Go(func() {
				for ; l.wait(ctx, i == 0) == nil; reads[i]++ {
					if i == 0 {
						l.claim()
					}
				}
			})
		}
		readers.Wait()
		guests := reads[1] + reads[2] + reads[3] + reads[4]
		if total := reads[0] + guests; total < 295 || total > 305 || reads[0] < 2*guests || min(reads[1], reads[2], reads[3], reads[4]) < 10 {
			t.Errorf("reads in 100 s: %v", reads)
		}
	})
}

func TestLiveTailsCountAsOneGuest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
		defer cancel()
		var (
			tails   [10]int
			readers sync.WaitGroup
			search  int
		)
		for i := range tails {
			readers.Go(func() {
				for l.follow(ctx) == nil {
					tails[i]++
				}
			})
		}
		for l.wait(ctx, false) == nil {
			search++
		}
		if readers.Wait(); search < 140 || slices.Min(tails[:]) < 10 {
			t.Errorf("in 100 s the search read %d times, and the tails %v", search, tails)
		}
	})
}

func TestLimiterYields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newLimiter(), time.Now()
		l.yield()
		if err := l.wait(t.Context(), true); err != nil || time.Since(began) < time.Second {
			t.Errorf("read after %v: %v", time.Since(began), err)
		}
	})
}

func TestLimiterKeepsToTheBytesOnceThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter()
		pause := func() time.Duration {
			_ = l.wait(t.Context(), true)
			asked := time.Now()
			l.pace(asked, 3*pacedBytesPerSecond)
			_ = l.wait(t.Context(), true)
			return time.Since(asked)
		}
		before := pause()
		l.yield()
		after := pause()
		time.Sleep(pacedFor)
		if later := pause(); before >= time.Second || after != 3*time.Second || later >= time.Second {
			t.Errorf("paused %v before a refusal, %v after it and %v much later", before, after, later)
		}
	})
}

func TestAPacedShardGivesAllItsBytes(t *testing.T) {
	for _, page := range []int{700_000, 1_000_000, 5_000_000} {
		synctest.Test(t, func(t *testing.T) {
			l := newLimiter()
			l.yield()
			_ = l.wait(t.Context(), true)
			began := time.Now()
			for range 100 {
				l.pace(time.Now(), page)
				_ = l.wait(t.Context(), true)
			}
			if perSecond := 100 * float64(page) / time.Since(began).Seconds(); perSecond < 0.99*pacedBytesPerSecond || perSecond > 1.01*pacedBytesPerSecond {
				t.Errorf("pages of %d bytes came at %.0f bytes a second", page, perSecond)
			}
		})
	}
}

func TestClockSettles(t *testing.T) {
	for _, skew := range []time.Duration{0, 700 * time.Millisecond, -300 * time.Millisecond, -time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var c clock
			probe := func() error {
				c.observe(time.Now(), time.Now().Add(skew).Truncate(time.Second), time.Now())
				return nil
			}
			c.observe(time.Now(), time.Now().Add(time.Minute), time.Now()) // before the clock was set
			_ = probe()
			c.settle(t.Context(), probe)
			earliest, latest := c.convert(time.Now())
			least, most := time.Until(earliest), time.Until(latest)
			if least > skew || most < skew || most-least > settled || skew == 0 && least != most {
				t.Errorf("a skew of %v was taken for %v to %v", skew, least, most)
			}
		})
	}
}
