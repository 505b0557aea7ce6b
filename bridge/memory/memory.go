// Package memory tunes the garbage collector for a process that moves records.
package memory

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// target is the Go runtime's part of the 200 MiB that the process stays under.
	// The rest is the binary's pages and SQLite's cache.
	target = 128 << 20
	// headroom is the least garbage between collections, so that a process that
	// really needs more than the target (for dedup ids) does not collect without end.
	headroom = 24 << 20
	// step is the least change to the limit that is worth stopping the world for.
	step = 4 << 20
	// spacing is the time between collections that is worth spending memory on.
	spacing  = time.Second
	interval = 100 * time.Millisecond
)

// Govern lets the heap grow with the rate of allocation, up to a soft limit, and
// gives memory back when records stop. It runs until ctx ends, and leaves the
// collector alone if GOGC or GOMEMLIMIT is set.
func Govern(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/memory/classes/heap/unused:bytes"}, {Name: "/memory/classes/metadata/other:bytes"},
	}
	var (
		allocated, limit int64
		// garbage is about what is allocated in one spacing.
		garbage float64
		percent = 100
	)
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		metrics.Read(samples)
		live, allocs := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
		need := live
		for _, beside := range samples[2:] {
			need += int64(beside.Value.Uint64())
		}
		if want := max(target, need+need/16+headroom); want/step != limit/step {
			limit = want
			debug.SetMemoryLimit(limit)
		}
		garbage = garbage*(1-float64(interval)/float64(spacing)) + float64(allocs-allocated)
		allocated = allocs
		if want := growth(percent, garbage/float64(max(live, 4<<20))); want != percent {
			if debug.SetGCPercent(want); want == 100 {
				// Pooled buffers survive one collection.
				debug.FreeOSMemory()
				debug.FreeOSMemory()
			}
			percent = want
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// growth moves the collector's percentage towards a ratio of garbage to live heap. It
// goes in wide steps, because each change stops the world.
func growth(percent int, ratio float64) int {
	switch {
	case 100*ratio > float64(percent) && percent < 6400:
		return percent * 4
	case 100*ratio < float64(percent)/64 && percent > 100:
		return percent / 4
	}
	return percent
}
