package replay

import (
	"context"
	"math"
	"regexp"
	"strconv"
	"time"

	"sluice/bridge"
	"sluice/connectors"
)

// bounds are a range as it was frozen.
type bounds struct {
	Identity string               `json:"identity"`
	Start    connectors.Positions `json:"start"`
	// End is where the lanes end, if the range is bounded by place. Then no other lane
	// is in it. Otherwise it ends with what arrived by Until.
	End   connectors.Positions `json:"end,omitempty"`
	Until time.Time            `json:"until"`
	// Counted says that the places are offsets.
	Counted bool `json:"counted"`
}

var digits = regexp.MustCompile(`^[0-9]{1,129}$`)

func (m *Manager) freezeRange(ctx context.Context, r *Range) (*bounds, error) {
	switch {
	case !r.From.Kind.Traits().Log:
		return nil, refuse("%s keeps no records to replay: choose a Kafka topic, a Kinesis stream or a lake's archive", r.From)
	case !r.Until.IsZero() && r.Until.Before(r.Since):
		return nil, refuse("the range ends before it starts")
	case r.Through != "" && r.Lane+r.First+r.Last != "":
		return nil, refuse("a range is bounded by what a search read, or by a position: remove one of them")
	case r.Lane == "" && r.First+r.Last != "":
		return nil, refuse("a position belongs to one %s: name it", r.From.Kind.Traits().Lane)
	}
	from, err := m.opts.Directory.Connector(r.From)
	if err != nil {
		return nil, refuse("%w", err)
	}
	b, end := &bounds{Until: time.Now()}, connectors.Start{Latest: true}
	if !r.Until.IsZero() && r.Until.Before(b.Until) {
		b.Until, end = r.Until, connectors.Start{Time: r.Until.Add(time.Millisecond)}
	}
	_, b.Counted = from.(connectors.Gauge)
	if b.Identity, b.Start, err = bridge.LocateWithin(ctx, from, r.From, connectors.Start{Time: r.Since}, r.period()); err == nil && b.Counted {
		_, b.End, err = bridge.LocateWithin(ctx, from, r.From, end, r.period())
	}
	if err != nil {
		return nil, refuse("%w", err)
	}
	if r.Through != "" {
		err = b.confine(r)
	} else if r.Lane != "" {
		err = b.narrow(r)
	}
	return b, err
}

func (r *Range) period() connectors.Period { return connectors.Period{Since: r.Since, Until: r.Until} }

// narrow cuts the bounds down to the range's one lane.
func (b *bounds) narrow(r *Range) error {
	start, ok := b.Start[r.Lane]
	if !ok {
		return refuse("%s has no %s %q", r.From, r.From.Kind.Traits().Lane, r.Lane)
	}
	end, ok := b.End[r.Lane]
	if !ok {
		end.Closed = true
	}
	for _, text := range []string{r.First, r.Last} {
		if _, err := strconv.ParseInt(text, 10, 63); text != "" && (!digits.MatchString(text) || b.Counted && err != nil) {
			return refuse("%q is not an offset or a sequence number", text)
		}
	}
	first, _ := strconv.ParseInt(r.First, 10, 64)
	last, _ := strconv.ParseInt(r.Last, 10, 64)
	if b.Counted {
		if r.Last != "" {
			end.Offset = min(end.Offset, last+1)
		}
		start.Offset = min(max(start.Offset, first), max(b.End[r.Lane].Offset, start.Offset))
	} else {
		if start.Seq = r.First; r.Last != "" {
			end = connectors.Position{Seq: r.Last, Offset: math.MaxInt64}
		}
	}
	for lane := range b.Start {
		b.Start[lane] = connectors.Position{Offset: b.End[lane].Offset, Closed: true}
	}
	b.Start[r.Lane], b.End = start, connectors.Positions{r.Lane: end}
	return nil
}

// between counts the offsets from the start to the positions.
func (b *bounds) between(at connectors.Positions) (n int64) {
	for lane, end := range b.End {
		n += max(min(at[lane].Offset, end.Offset)-b.Start[lane].Offset, 0)
	}
	return n
}

func (b *bounds) holds(lane string, r *connectors.Record) bool {
	end, ok := b.End[lane]
	return b.End == nil || ok && end.Covers(r)
}

// spec makes the reader end by itself. Records' own times need not rise, so where the
// end is an offset it reads all that is there.
func (b *bounds) spec(r *Range) connectors.SourceSpec {
	if b.Counted {
		return connectors.SourceSpec{Name: r.From.Name, Until: time.Now(), Within: r.period()}
	}
	return connectors.SourceSpec{Name: r.From.Name, Until: b.Until}
}
