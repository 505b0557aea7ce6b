package views

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/bridge/replay"
	"sluice/codec"
)

// trialSize is how many records "Try first" sends.
const trialSize = 5

// verbs words each action: as an order, while under way, and once done.
var verbs = map[replay.Action]struct{ do, doing, done string }{
	replay.Replay:  {"Replay", "Replaying", "sent"},
	replay.Discard: {"Discard", "Discarding", "discarded"},
	replay.Restore: {"Restore", "Restoring", "restored"},
}

func jobName(j *replay.Job) string { return fmt.Sprint(verbs[j.Request.Action].do, " ", j.ID) }

// subject words what a job works on.
func subject(j *replay.Job) string {
	r := j.Request.Range
	switch {
	case r == nil:
		return plural(j.Total, "dead letter", "dead letters")
	case !j.Counted:
		return "a range of " + r.From.Name
	}
	return when(r.Where().Selects(), "the matches among ") + plural(j.Total, "record", "records") + " of " + r.From.Name
}

func destinations(j *replay.Job) string {
	var names []string
	for _, l := range j.Legs {
		if name := l.To.String(); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return some(names)
}

// watched names the queues that a watch receives from.
func watched(j *replay.Job) string {
	var names []string
	for _, l := range j.Legs {
		if l.Patience > 0 && !slices.Contains(names, l.Queue.Name) {
			names = append(names, l.Queue.Name)
		}
	}
	return some(names)
}

func refused(j *replay.Job) bool {
	return slices.ContainsFunc(j.Legs, func(l replay.Leg) bool { return l.Refusal != "" })
}

func receives(j *replay.Job) bool {
	return slices.ContainsFunc(j.Legs, func(l replay.Leg) bool { return l.Queue.Kind.Traits().Queue })
}

// terms lists what narrows a job's set within its groups or its stream, and what
// changes its records, so that whoever opens a shared draft sees them.
func terms(req replay.Request) []setting {
	q, r := req.Letters, cmp.Or(req.Range, &replay.Range{})
	return slices.DeleteFunc([]setting{
		{"Since", optionalTime(cmp.Or(q.Since, r.Since))},
		{"Until", optionalTime(cmp.Or(q.Until, r.Until))},
		{capital(r.From.Kind.Traits().Lane), r.Lane},
		{"First", r.First},
		{"Last", r.Last},
		{"With the text", q.Text + r.Contains},
		{"With the key", r.Key},
		{"With the header", r.Header},
		{"Decoded as", when(r.Decode != codec.Auto, r.Decode.Title())},
		{"Up to", when(r.Through != "", "where the search stopped")},
		{"Where", q.Expr + r.Filter},
		{"Edit", req.Edit},
	}, func(s setting) bool { return s.value == "" })
}

func optionalTime(t time.Time) string { return when(!t.IsZero(), timestamp(t)) }

func troubled(j *replay.Job) bool { return j.Returned+j.Failed > 0 }

func jobLook(j *replay.Job) look {
	word := capital(string(j.State))
	switch {
	case j.State == replay.Running && j.Reason != "":
		return look{warn, "retry", "Waiting"}
	case j.State == replay.Running:
		return look{good, "replay", word}
	case j.State == replay.Paused && j.Reason != "":
		return look{bad, "pause", word}
	case j.State == replay.Trial && troubled(j):
		return look{bad, "alert", "Trial failed"}
	case j.State == replay.Paused, j.State == replay.Trial:
		return look{warn, "pause", word}
	case j.State == replay.Done && troubled(j):
		return look{bad, "alert", "Some failed"}
	case j.State == replay.Done && len(j.Gaps) > 0:
		return look{warn, "alert", "Some expired"}
	case j.State == replay.Done:
		return look{good, "check", word}
	case j.State == replay.Watching:
		return look{cmp.Or(when(troubled(j), bad), idle), "clock", word}
	}
	return look{idle, "stop", word}
}

// outcome counts what became of a job's records, leaving out what did not happen.
func outcome(j *replay.Job) string {
	parts := []string{exact(j.Sent) + " " + verbs[j.Request.Action].done}
	for _, o := range []struct {
		n    int64
		word string
	}{{j.Returned, "failed again"}, {j.Failed, "failed"}, {j.Gone, "gone"}, {j.Skipped, "skipped"}} {
		if o.n > 0 {
			parts = append(parts, exact(o.n)+" "+o.word)
		}
	}
	return strings.Join(parts, ", ")
}

// jobVerdict answers "did it work?".
func jobVerdict(j *replay.Job) look {
	l := jobLook(j)
	switch j.State {
	case replay.Running:
		l.word = verbs[j.Request.Action].doing + " " + subject(j)
	case replay.Trial:
		l.word = "Trial: " + outcome(j)
	case replay.Paused, replay.Cancelling, replay.Cancelled:
		l.word += ": " + outcome(j)
	default:
		l.word = outcome(j)
	}
	return l
}

// jobAnswer says what the outcome means, and what comes next.
func jobAnswer(j *replay.Job) string {
	switch {
	case j.State == replay.Running && j.Left() > 0:
		return "About " + span(j.Left()) + " to go. You can close this page, and the job outlasts a restart."
	case j.State == replay.Running:
		return "You can close this page, and the job outlasts a restart."
	case j.State == replay.Paused:
		return "Nothing is sent until you resume. Cancelling gives the rest back."
	case j.State == replay.Cancelling, j.State == replay.Cancelled:
		return "What was not dealt with stays where it was."
	case troubled(j):
		return "What failed is in the inbox. Mend the cause before you send more."
	case j.StillWatching() > 0:
		return fmt.Sprintf("None has failed again so far. The watch on %s ends %s.", watched(j), relative(j.WatchUntil))
	case len(j.Gaps) > 0:
		return "Records of the range expired before they could be sent."
	case j.Sent == 0:
		return "Nothing was left to do: the records had gone, were filtered out, or someone else had dealt with them."
	case j.Request.Action != replay.Replay:
		return ""
	case j.Patience() == 0:
		return "The destination acknowledged each one."
	case j.Controls.Watch:
		return "None came back to " + watched(j) + " while it was watched."
	}
	return "Sent is not yet processed. Nothing watches " + watched(j) + ", so look there for records that fail again."
}
