package monitor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/replay"
	"sluice/bridge/setup"
	"sluice/store"
)

// The kinds of mark.
const (
	MarkPause   = "pause"
	MarkResume  = "resume"
	MarkEdit    = "edit"
	MarkReshard = "reshard"
	MarkRewind  = "rewind"
	MarkReplay  = "replay"
	// MarkHalt is a bridge's entering each halted state, and MarkRecovery its running again.
	MarkHalt     = "halt"
	MarkRecovery = "recovery"
)

const (
	// reshardTime is how long the lanes of one reshard may take to appear.
	reshardTime = time.Minute
	// latestJobs is how many replays are looked at for new ones.
	latestJobs = 20
)

// marker finds marks by comparing each second with the last.
type marker struct {
	seen map[string]sighting
	// digests are the stored hashes of the settings, and wanted those of file.
	digests, wanted map[string]string
	file            *config.File
	// replays holds the jobs that are marked.
	replays map[int64]bool
}

type sighting struct {
	paused bool
	// halt is the last halted state since the bridge last ran, or is empty.
	halt       bridge.State
	generation int64
	lanes      int
	resharded  time.Time
}

func newMarker(digests map[string]string) *marker {
	return &marker{seen: map[string]sighting{}, digests: digests}
}

// mark stores what has changed, and forgets the bridges that were deleted. If it fails, the
// next call finds the same changes.
func (m *Monitor) mark(ctx context.Context, now time.Time, fleet []bridge.Status) error {
	k := m.marker
	k.follow(m.opts.Setup.Config())
	var marks []store.Mark
	seen, digests := make(map[string]sighting, len(fleet)), map[string]string{}
	for i := range fleet {
		b := &fleet[i]
		add := func(kind, text string) {
			marks = append(marks, store.Mark{Bridge: b.Name, Time: now, Kind: kind, Text: text})
		}
		last, known := k.seen[b.Name]
		if !known {
			last.paused = b.State == bridge.Paused
		}
		seen[b.Name] = last.next(b, now, add)
		if digest, ok := k.wanted[cmp.Or(b.Family, b.Name)]; ok && digest != k.digests[b.Name] {
			if digests[b.Name] = digest; k.digests[b.Name] != "" {
				add(MarkEdit, m.editOf(b))
			}
		}
	}
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(k.seen)), func(name string) bool { _, ok := seen[name]; return ok })
	if err := m.forget(ctx, gone); err != nil {
		return err
	}
	if len(marks)+len(digests) > 0 {
		if err := m.opts.Store.AddMarks(ctx, marks, digests); err != nil {
			return err
		}
	}
	k.seen = seen
	maps.Copy(k.digests, digests)
	return nil
}

// follow hashes the definitions of a config that it has not seen.
func (k *marker) follow(file *config.File) {
	if file == k.file {
		return
	}
	k.file, k.wanted = file, map[string]string{}
	for _, spec := range file.Document.Bridges {
		text, _ := json.Marshal(spec) // a spec is strings and flags
		k.wanted[spec.Name] = fmt.Sprintf("%.8x", sha256.Sum256(text))
	}
}

func (m *Monitor) editOf(b *bridge.Status) string {
	d, err := m.opts.Setup.Definition(setup.Ref{Kind: setup.Bridge, Name: cmp.Or(b.Family, b.Name)})
	if err != nil || d.InFile {
		return "Changed in the config file"
	}
	return fmt.Sprintf("Changed to version %d by %s", d.Version, d.Author)
}

// next calls add for each change since the sighting, and returns the new one.
func (last sighting) next(b *bridge.Status, now time.Time, add func(kind, text string)) sighting {
	s := sighting{b.State == bridge.Paused, last.halt, b.Generation, max(len(b.Lanes), last.lanes), last.resharded}
	switch {
	case s.paused && !last.paused:
		add(MarkPause, "Paused")
	case !s.paused && last.paused:
		add(MarkResume, "Resumed")
	case b.State.Halted() && b.State != last.halt:
		s.halt = b.State
		add(MarkHalt, "It "+strings.Replace(b.State.Phrase(), "is ", "was ", 1)+": "+b.Redacted().Reason)
	case b.State == bridge.Running && last.halt != "":
		s.halt = ""
		add(MarkRecovery, "Running again")
	}
	traits := b.From.Kind.Traits()
	switch {
	case !traits.Log:
	case last.generation > 0 && s.generation > last.generation:
		s.lanes = len(b.Lanes)
		add(MarkRewind, "Rewound")
	case last.lanes > 0 && s.lanes > last.lanes && now.Sub(last.resharded) > reshardTime:
		s.resharded = now
		add(MarkReshard, fmt.Sprintf("The %s gained %ss", traits.Noun, traits.Lane))
	}
	return s
}

// noteReplays marks each new replay on the bridges that it goes through, feeds or competes with.
func (m *Monitor) noteReplays(ctx context.Context, fleet []bridge.Status) error {
	jobs, err := m.opts.Replays.Jobs(ctx, 0, latestJobs)
	if err != nil {
		return err
	}
	var marks []store.Mark
	marked := map[int64]bool{}
	for _, j := range jobs {
		// Those of an earlier process are left alone, since their bridges may have been replaced.
		if marked[j.ID] = true; m.marker.replays[j.ID] || j.StartedAt.Before(m.began) || cmp.Or(j.Request.Action, replay.Replay) != replay.Replay {
			continue
		}
		for i := range fleet {
			if b := &fleet[i]; slices.ContainsFunc(j.Legs, func(l replay.Leg) bool { return l.Bridge == b.Name || l.To == b.From || l.To == b.To }) {
				marks = append(marks, store.Mark{Bridge: b.Name, Time: j.StartedAt, Kind: MarkReplay, Text: fmt.Sprintf("Replay %d started", j.ID)})
			}
		}
	}
	if len(marks) > 0 {
		if err := m.opts.Store.AddMarks(ctx, marks, nil); err != nil {
			return err
		}
	}
	m.marker.replays = marked
	return nil
}
