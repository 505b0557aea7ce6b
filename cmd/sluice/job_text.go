package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/bridge/replay"
	"sluice/web"
)

const (
	sampleWidth  = 160
	shownMishaps = 10
)

// wording has each action's order, and its word for a success.
var wording = map[replay.Action]struct{ order, done string }{
	replay.Replay: {"Replay", "sent"}, replay.Discard: {"Discard", "discarded"}, replay.Restore: {"Restore", "restored"},
}

func sizeText(job web.Replay) string {
	r := job.Request.Range
	switch {
	case r == nil:
		return counted(*job.Total, "dead letter")
	case job.Total == nil:
		return "a range whose records cannot be counted"
	case r.Where().Selects():
		return "those that match of up to " + counted(*job.Total, "record")
	}
	// Offsets also count transaction markers, and what compaction has removed.
	return "up to " + counted(*job.Total, "record")
}

func showPlan(draft web.Replay, c replay.Controls) {
	if draft.Total != nil && *draft.Total == 0 {
		show("Nothing matches, so there is nothing to %s.", draft.Request.Action)
		return
	}
	show("%s %s:", wording[draft.Request.Action].order, sizeText(draft))
	showLegs(draft)
	if len(draft.DryRun) > 0 {
		show("The first of them:")
	}
	for _, s := range draft.DryRun {
		showSample(s)
	}
	if c.First > 0 {
		show("It stops after %d, as a trial.", c.First)
	}
	if c.Rate > 0 {
		show("It sends at most %g a second.", c.Rate)
	}
	switch patience := seconds(draft.PatienceSeconds); {
	case draft.Request.Action == replay.Discard:
		show("Messages that are still in a queue are deleted from it. sluice dlq restore opens Sluice's copies again, until they are pruned.")
	case patience > 0 && c.Watch:
		show("It reads the dead-letter queue until %s after the last is sent, for records that fail again.", patience)
	case patience > 0:
		show("Sent is not yet processed: --watch would look out for records that fail again, for %s.", patience)
	}
}

func showLegs(job web.Replay) {
	for _, leg := range job.Legs {
		text := "from " + cmp.Or(leg.Queue.String(), leg.Origin.String(), "bridges")
		if job.Total != nil {
			text = fmt.Sprint(leg.Count, " ", text)
		}
		if leg.Bridge != "" {
			text += " through " + leg.Bridge
		}
		if !leg.To.IsZero() {
			text += fmt.Sprintf(" to %s, as %s. %s", leg.To, leg.Format, leg.Promise)
		}
		show("  %s", text)
		for _, warning := range leg.Warnings {
			show("    warning: %s", warning)
		}
	}
}

func showSample(s web.Sample) {
	label := ""
	if s.Letter != 0 {
		label = fmt.Sprint(s.Letter, ": ")
	}
	before := s.Before[0]
	show("  %s%s", label, clip(valueText(before.Value), sampleWidth))
	if len(s.Before) > 1 {
		show("    and %d more in this dead letter", len(s.Before)-1)
	}
	if len(s.After) > 0 {
		after := s.After[0]
		if !bytes.Equal(before.Value, after.Value) {
			show("    becomes %s", clip(valueText(after.Value), sampleWidth))
		}
		if dropped := droppedHeaders(before, after); dropped != "" {
			show("    without the headers %s", clip(dropped, sampleWidth))
		}
	}
	if s.Filtered {
		show("    is left out by the bridge's filter")
	}
	if s.Problem != "" {
		show("    would fail: %s", s.Problem)
	}
	if s.Unchecked {
		show("    is not checked: %s could not be asked whether it would take it", s.To)
	}
}

func droppedHeaders(before, after web.Record) string {
	var names []string
	for _, h := range before.Headers {
		if !slices.ContainsFunc(after.Headers, func(kept web.Header) bool { return bytes.Equal(kept.Name, h.Name) }) {
			names = append(names, string(h.Name))
		}
	}
	return strings.Join(names, ", ")
}

func outcomesText(job web.Replay) string {
	parts := []string{fmt.Sprint(job.Sent, " ", wording[job.Request.Action].done)}
	for _, o := range []struct {
		n    int64
		name string
	}{{job.Returned, "failed again"}, {job.Failed, "failed"}, {job.Gone, "gone"}, {job.StillWatching, "still watching"}, {job.Skipped, "skipped"}} {
		if o.n > 0 {
			parts = append(parts, fmt.Sprint(o.n, " ", o.name))
		}
	}
	return strings.Join(parts, ", ")
}

func jobText(job web.Replay) string {
	state := string(job.State)
	if job.State == replay.Trial {
		state = "at the end of its trial"
	}
	return strings.TrimSpace(fmt.Sprintf("Replay %d, of %s, is %s: %s. %s", job.ID, sizeText(job), state, outcomesText(job),
		strings.Join(append(slices.Clone(job.Gaps), job.Reason), " ")))
}

func drawJob(line *statusLine, job web.Replay) {
	text, total := outcomesText(job), int64(0)
	if job.Total != nil {
		total = *job.Total
	}
	switch {
	case job.State != replay.Running && job.StillWatching > 0:
		text = fmt.Sprintf("%s left, %s", max(time.Until(job.WatchUntil), 0).Round(time.Second), text)
	case job.SecondsLeft > 0:
		text = fmt.Sprintf("%.0f/s, %s left, %s", job.Speed, seconds(job.SecondsLeft), text)
	}
	line.note(job.Reason)
	line.draw(job.Handled, total, text)
}

// printOutcome shows a job, its first mishaps, and what can be done next.
func (f apiFlags) printOutcome(ctx context.Context, job web.Replay) error {
	var list web.MishapList
	if !f.JSON && job.Failed+job.Gone+job.Returned > 0 {
		if err := f.get(ctx, jobPath(job.ID, "/mishaps"), url.Values{"limit": {fmt.Sprint(shownMishaps)}}, &list); err != nil {
			return err
		}
	}
	return f.print(job, func() {
		show("%s", jobText(job))
		for _, a := range list.Mishaps {
			show("  %d: %s", a.Letter, attemptText(a))
		}
		if list.NextAfter != 0 {
			show("  The rest are at %s/replays/%d", strings.TrimRight(f.Server, "/"), job.ID)
		}
		if r := job.Request.Range; r != nil && job.Failed > 0 {
			show("What failed is in the inbox: sluice dlq list --origin %s", r.From)
		}
		if job.State == replay.Trial || job.State == replay.Paused {
			show("It holds the rest: sluice replays resume %d sends them, and sluice replays cancel %[1]d lets them go.", job.ID)
		}
	})
}
