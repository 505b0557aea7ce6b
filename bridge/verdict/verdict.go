// Package verdict judges whether a reader keeps up with its source, from samples taken
// on a clock. It does no I/O and reads no clock.
package verdict

import (
	"cmp"
	"slices"
	"time"
)

// Kind is a verdict in a word or two.
type Kind string

// The kinds of verdict.
const (
	// Unknown means that the samples do not say yet.
	Unknown       Kind = "unknown"
	KeepingUp     Kind = "keeping up"
	CatchingUp    Kind = "catching up"
	FallingBehind Kind = "falling behind"
	// Stalled readers have work to do, and do none.
	Stalled Kind = "stalled"
	// Blocked readers wait for a person.
	Blocked Kind = "blocked"
	Paused  Kind = "paused"
)

// Kinds lists every kind, the worst first.
var Kinds = []Kind{Blocked, Stalled, FallingBehind, CatchingUp, Paused, Unknown, KeepingUp}

// Compare puts the worse kind first.
func (k Kind) Compare(other Kind) int {
	return slices.Index(Kinds, cmp.Or(k, Unknown)) - slices.Index(Kinds, cmp.Or(other, Unknown))
}

// Lag is how far a reader is behind its source.
type Lag struct {
	// Records is valid if Counted. Kinesis cannot count, nor can a source that
	// is out of reach.
	Records int64
	Counted bool
	// Age is how long the oldest undelivered record has waited. It is valid if
	// Aged, and is 0 where all that is left is transaction markers.
	Age  time.Duration
	Aged bool
}

// Plus sums the records, and takes the worse age.
func (l Lag) Plus(other Lag) Lag {
	return Lag{l.Records + other.Records, l.Counted || other.Counted, max(l.Age, other.Age), l.Aged || other.Aged}
}

// Sample is a reader at one moment.
type Sample struct {
	Time time.Time
	Lag
	// Done rises by one with each record that the reader is done with, as the sum of its
	// offsets does. A fall is taken for a rewind.
	Done int64
	// Dropped is how many of Done the reader did not deliver.
	Dropped int64
}

// Patience is the default of Facts.Patience.
const Patience = 30 * time.Second

// Facts are what is known of a reader besides its samples.
type Facts struct {
	// Patience is how long a record may wait before that counts as lag. It must be longer
	// than the time between two samples, and than that between two of the reader's commits.
	Patience time.Duration
	// Retention is how long the source keeps a record, or 0 if for ever or unknown.
	Retention time.Duration
	// Markers is how many of the counted records may be transaction markers, which is one
	// for each partition. It matters only where the age is not known.
	Markers int64
	Paused  bool
	// Blocked says why the reader waits for a person, if it does.
	Blocked string
	// Failing says why the reader's attempts have failed for longer than Patience, if they have.
	Failing string
}

func (f Facts) patience() time.Duration { return cmp.Or(f.Patience, Patience) }

// Verdict says whether a reader keeps up.
type Verdict struct {
	Kind Kind
	// Reason is one or more sentences.
	Reason string
	// In and Out are the records that arrive and that are done with, a second. In is valid
	// if Inflow.
	In, Out float64
	Inflow  bool
	// Delivered is the part of Out that was not dropped.
	Delivered float64
	// CatchUp is how long the lag takes to reach 0 at this pace, or 0 if it is not falling.
	CatchUp time.Duration
	// Expiry is how long it takes at this pace until the source drops unread records. It is
	// valid if Expires, and is 0 once that has begun.
	Expiry  time.Duration
	Expires bool
}

// Keep adds the newest sample, and drops those that Judge has no use for, which leaves
// about a dozen. It reuses the slice.
func Keep(samples []Sample, s Sample, f Facts) []Sample {
	n := len(samples)
	switch {
	case n > 0 && (s.Done < samples[n-1].Done || s.Time.Before(samples[n-1].Time)):
		samples = samples[:0]
	case n > 1 && samples[n-1].Time.Sub(samples[n-2].Time) < f.patience()/6:
		samples = samples[:n-1]
	}
	samples = append(samples, s)
	return slices.Delete(samples, 0, before(samples, 2*f.patience()))
}

// before finds the newest sample that is at least d older than the last, or else the oldest.
func before(samples []Sample, d time.Duration) int {
	i := len(samples) - 1
	for i > 0 && samples[len(samples)-1].Time.Sub(samples[i].Time) < d {
		i--
	}
	return i
}

// Judge takes the samples oldest first.
func Judge(samples []Sample, f Facts) Verdict {
	if len(samples) == 0 {
		samples = []Sample{{}}
	}
	t := newTrend(samples, f)
	v := Verdict{In: t.in, Out: t.out, Inflow: t.inflow, Delivered: t.delivered}
	switch {
	case f.Paused:
		v.Kind, v.Reason = Paused, Waiting(t.last.Lag)
	case f.Blocked != "":
		v.Kind, v.Reason = Blocked, f.Blocked
	case f.Failing != "" && !t.moved:
		v.Kind, v.Reason = Stalled, f.Failing
	case !t.last.Counted && !t.last.Aged:
		v.Kind, v.Reason = Unknown, "Its lag is not known yet."
	case !t.behind(f):
		v.Kind, v.Reason = KeepingUp, t.keepingUp(f)
		return v
	case !t.moved && t.watched >= f.patience():
		v.Kind, v.Reason = Stalled, "Nothing is getting through. "+Waiting(t.last.Lag)
	case !t.moved || t.watched < f.patience()/6:
		v.Kind, v.Reason = Unknown, Waiting(t.last.Lag)+" It is too early to tell whether that is falling."
	default:
		v.Kind, v.CatchUp = t.course()
		v.Reason = t.explain(v)
	}
	v.Expiry, v.Expires = t.expiry(v, f)
	return v
}
