package views

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/verdict"
)

const (
	// noticeableAge is the least wait that is shown beside a count.
	noticeableAge = 5 * time.Second
	// slowStart is how long a bridge may be starting before that is a finding.
	slowStart = 15 * time.Second
	// A loss of records within lossSoon comes before all else, and one within lossAhead is mentioned.
	lossSoon, lossAhead = 6 * time.Hour, 48 * time.Hour
)

// tone is the CSS class that colours a state.
type tone = string

const (
	good tone = "good"
	warn tone = "warn"
	bad  tone = "bad"
	idle tone = "idle"
)

// look is a state as it is shown.
type look struct {
	tone       tone
	icon, word string
}

// compare puts the worse look first.
func (l look) compare(other look) int {
	tones := []tone{bad, warn, idle, good}
	return slices.Index(tones, l.tone) - slices.Index(tones, other.tone)
}

func verdictLook(k verdict.Kind) look {
	word := capital(string(k))
	switch k {
	case verdict.Blocked, verdict.Stalled:
		return look{bad, "stop", word}
	case verdict.FallingBehind:
		return look{warn, "alert", word}
	case verdict.CatchingUp:
		return look{warn, "clock", word}
	case verdict.Paused:
		return look{idle, "pause", word}
	case verdict.KeepingUp:
		return look{good, "check", word}
	}
	return look{idle, "clock", "Measuring"}
}

func lookOf(b *bridge.Status) (l look) {
	switch word := capital(string(b.State)); {
	case b.State.Halted():
		l = look{bad, "stop", word}
	case b.State == bridge.Paused:
		l = verdictLook(verdict.Paused)
	case b.State == bridge.Running, b.Verdict.Kind == verdict.Stalled:
		l = verdictLook(b.Verdict.Kind)
	case b.State == bridge.Retrying:
		l = look{warn, "retry", word}
	default:
		l = look{idle, "clock", word}
	}
	if losesWithin(b.Verdict, lossSoon) {
		l.tone = bad
	}
	return l
}

// halted bridges deliver nothing, though they should.
func halted(b *bridge.Status) bool { return b.State.Halted() || b.Verdict.Kind == verdict.Stalled }

func losesWithin(v verdict.Verdict, d time.Duration) bool { return v.Expires && v.Expiry <= d }

func startsSlowly(b *bridge.Status) bool {
	return b.State == bridge.Starting && time.Since(b.Since) > slowStart
}

func backlog(b *bridge.Status) string {
	switch {
	case b.Lag.Counted:
		return fmt.Sprintf("%s in %s.", plural(b.Lag.Records, "record waits", "records wait"), b.From)
	case b.Lag.Aged && b.Lag.Age == 0:
		return fmt.Sprintf("Nothing waits in %s.", b.From)
	case b.Lag.Aged:
		return fmt.Sprintf("The oldest unread record in %s has waited %s.", b.From, span(b.Lag.Age))
	}
	return fmt.Sprintf("What waits in %s is not known.", b.From)
}

// census counts the bridges by how they look, such as "5 keeping up, 1 paused".
func (f Fleet) census() string {
	if len(f) == 0 {
		return "No stream matches yet."
	}
	counts := map[string]int{}
	var words []string
	for i := range f {
		word := strings.ToLower(lookOf(&f[i]).word)
		if counts[word]++; counts[word] == 1 {
			words = append(words, word)
		}
	}
	slices.SortFunc(words, func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	if len(words) == 1 && len(f) > 1 {
		return fmt.Sprintf("%s bridges are %s.", cmp.Or(when(len(f) == 2, "Both"), "All "+exact(len(f))), words[0])
	}
	for i, word := range words {
		words[i] = exact(counts[word]) + "\u00a0" + word
	}
	return plural(len(f), "bridge", "bridges") + ": " + strings.Join(words, ", ") + "."
}

// total is the bridges as one: their sums, in the state of the worst.
func (f Fleet) total() bridge.Status {
	sum := bridge.Status{State: bridge.Running}
	for i := range f {
		b := &f[i]
		if i == 0 || lookOf(b).compare(lookOf(&sum)) < 0 {
			sum.State, sum.Verdict = b.State, b.Verdict
		}
		sum.Rate, sum.Lag, sum.DeadLetters = sum.Rate+b.Rate, sum.Lag.Plus(b.Lag), sum.DeadLetters+b.DeadLetters
	}
	return sum
}

// unmatched is the state of a folded family that has no member.
const unmatched bridge.State = "no match"

// folded has, after the bridges that stand alone, one for each family, which is its own Family.
func (f Fleet) folded(families []config.Family) Fleet {
	rows := f.where(func(b *bridge.Status) bool {
		return !slices.ContainsFunc(families, func(family config.Family) bool { return family.Name == b.Family })
	})
	for _, family := range families {
		row := bridge.Status{State: unmatched}
		if members := f.members(family.Name); len(members) > 0 {
			row = members.total()
		}
		row.Bridge, row.Family = family.Bridge, family.Name
		rows = append(rows, row)
	}
	return rows
}

func (f Fleet) members(family string) Fleet {
	return f.where(func(b *bridge.Status) bool { return b.Family == family })
}

func isFolded(b *bridge.Status) bool { return b.Family == b.Name }

// bridgeOrFamilyURL is the page of a bridge or of a folded family.
func bridgeOrFamilyURL(b *bridge.Status) string {
	if isFolded(b) {
		return FamilyURL(b.Name)
	}
	return BridgeURL(b.Name)
}
