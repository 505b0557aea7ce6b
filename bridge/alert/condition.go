package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"sluice/bridge/config"
	"sluice/bridge/verdict"
)

// The types of subject.
const (
	Bridge = "bridge"
	Group  = "consumer group"
	// Stream stands for the other consumers of a Kinesis stream.
	Stream     = "stream"
	Queue      = "dead-letter queue"
	Connection = "connection"
)

// Subject is something that rules watch, at one moment. It holds no part of a record.
type Subject struct {
	// Type and Name identify it. Rules and silences also match its Alias, which is its name
	// without its connection, and a bridge's Family.
	Type, Name, Alias, Family string
	Connections               []string
	// Path is its page, and LettersPath that of its dead letters.
	Path, LettersPath string

	Verdict verdict.Verdict
	Lag     verdict.Lag
	// Linger is the part of the age that is meant.
	Linger time.Duration
	// Bottleneck is a sentence, or empty.
	Bottleneck string
	// Halt completes "The bridge …" if the verdict is Blocked.
	Halt string
	// Gap says which records expired unread, until someone acknowledges that.
	Gap string
	// Outage says why a connection cannot be reached.
	Outage string
	// Shards says that the age is an iterator age.
	Shards bool
	// Unsettled subjects are starting or retrying, which shows neither health nor a block.
	Unsettled bool
	// Dormant subjects are watched only by the rules that name them.
	Dormant bool

	// Letters counts its unresolved dead letters, of which the last came at LetterAt.
	Letters  int64
	LetterAt time.Time
}

func (s *Subject) named(patterns ...string) bool {
	other := cmp.Or(s.Alias, s.Family, s.Name)
	return slices.ContainsFunc(patterns, func(p string) bool { return matches(p, s.Name) || matches(p, other) })
}

// matches reports whether a name fits a pattern in which * stands for any text.
func matches(pattern, name string) bool {
	first, rest, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, first)
	if !ok || !wild {
		return ok && name == ""
	}
	for part, more, wild := strings.Cut(rest, "*"); wild && ok; part, more, wild = strings.Cut(rest, "*") {
		_, name, ok = strings.Cut(name, part)
		rest = more
	}
	return ok && strings.HasSuffix(name, rest)
}

func watches(r *config.AlertRule, s *Subject, firing bool) bool {
	switch {
	case r.Spec.Off, s.named(r.Spec.Except...):
		return false
	case len(r.Spec.Match) > 0:
		return s.named(r.Spec.Match...)
	}
	return firing || !s.Dormant
}

// reading is what a rule makes of a subject.
type reading int

const (
	fine reading = iota
	// unsure neither fires an alert nor clears one.
	unsure
	holds
)

// slack is how far a figure must come back past its threshold before an alert clears.
const slack = 0.8

func read(r *config.AlertRule, s *Subject, firing bool, now time.Time) reading {
	margin := 1.0
	if firing {
		margin = slack
	}
	v, lag := s.Verdict, s.Lag
	unclear := v.Kind == verdict.Unknown || s.Unsettled
	switch r.When {
	case config.WhenBlocked:
		return readingOf(v.Kind == verdict.Blocked, s.Unsettled)
	case config.WhenStalled:
		return readingOf(v.Kind == verdict.Stalled, unclear || v.Kind == verdict.Blocked)
	case config.WhenExpiry:
		return readingOf(s.Gap != "" || v.Expires && margin*float64(v.Expiry) <= float64(r.Time), unclear || !lag.Aged && v.Kind != verdict.KeepingUp)
	case config.WhenDeadLetters:
		return readingOf(s.Letters > 0 && now.Sub(s.LetterAt) < config.NewLetters, false)
	case config.WhenUnreachable:
		return readingOf(s.Outage != "", s.Type == Connection && s.Unsettled)
	}
	switch {
	case r.When == config.WhenIteratorAge && !s.Shards, v.Kind == verdict.KeepingUp && lag.Aged && lag.Age == 0:
		return fine
	case r.Counts:
		return readingOf(float64(lag.Records) > margin*float64(r.Records), !lag.Counted)
	}
	return readingOf(float64(lag.Age-s.Linger) > margin*float64(r.Time), !lag.Aged && v.Kind != verdict.KeepingUp)
}

// soon is how long a reader may take to catch up before that is worth an alert.
const soon = time.Hour

// needsNobody reports whether lag is meant, is going away by itself as a first backlog does,
// or is too new to tell.
func needsNobody(v verdict.Verdict) bool {
	return v.Kind == verdict.Paused || v.Kind == verdict.Unknown || v.Kind == verdict.CatchingUp && v.CatchUp <= soon
}

func readingOf(holding, unknown bool) reading {
	switch {
	case holding:
		return holds
	case unknown:
		return unsure
	}
	return fine
}

// describe words an alert that holds.
func describe(r *config.AlertRule, s *Subject) (title, detail, path string) {
	who := label(s.Type, s.Name)
	detail, path = strings.TrimSpace(s.Verdict.Reason+" "+s.Bottleneck), s.Path
	switch {
	case r.When == config.WhenBlocked:
		return who + " " + s.Halt, detail, path
	case r.When == config.WhenUnreachable:
		return who + " cannot be reached", s.Outage, path
	case r.When == config.WhenStalled:
		return who + " is stalled", detail, path
	case r.When == config.WhenExpiry && s.Gap != "":
		return who + " missed records that expired unread", s.Gap, path
	case r.When == config.WhenExpiry:
		return who + ": " + s.Verdict.Loss(), fmt.Sprintf("It is %s. %s", s.Verdict.Kind, detail), path
	case r.When == config.WhenDeadLetters && s.Type == Queue:
		return who + " has new messages", "It holds " + humanize.Comma(s.Letters) + ".", s.LettersPath
	case r.When == config.WhenDeadLetters:
		return who + " has new dead letters", "Unresolved in all: " + humanize.Comma(s.Letters) + ".", s.LettersPath
	case s.Verdict.Kind == verdict.Paused:
		detail = "It is paused. " + detail
	}
	switch {
	case r.When == config.WhenIteratorAge:
		return who + " has an iterator age of " + verdict.Span(s.Lag.Age), detail, path
	case r.Counts:
		return who + " is " + humanize.Comma(s.Lag.Records) + " records behind", detail, path
	}
	return who + " is " + verdict.Span(s.Lag.Age) + " behind", detail, path
}

// outcome says how a subject stands when its alert clears. Either argument may be nil.
func outcome(r *config.AlertRule, s *Subject) string {
	switch {
	case s == nil:
		return "It is no longer there."
	case r == nil || !watches(r, s, true):
		return "The rule no longer watches it."
	case r.When == config.WhenDeadLetters && s.Letters > 0:
		return fmt.Sprintf("None has come for %s. Unresolved in all: %s.", verdict.Span(config.NewLetters), humanize.Comma(s.Letters))
	case r.When == config.WhenDeadLetters:
		return "None is left."
	case r.When == config.WhenUnreachable:
		return "It answers again."
	case cmp.Or(s.Verdict.Kind, verdict.Unknown) == verdict.Unknown:
		return verdict.Waiting(s.Lag)
	}
	return fmt.Sprintf("It is %s. %s", s.Verdict.Kind, s.Verdict.Reason)
}

func label(subjectType, name string) string {
	return strings.ToUpper(subjectType[:1]) + subjectType[1:] + " " + name
}
