package kafka

import (
	"context"
	"sync"

	"sluice/connectors"
)

// maxGlances bounds the fetches of one count.
const maxGlances = 16

// gauged is a reader whose backlog is counted.
type gauged struct{ topic, bridge string }

// stand is a reader's offset, and how far from there is known to hold nothing to read.
type stand struct {
	at, clear int64
	// behind is set once something was found to read.
	behind bool
}

// Backlog counts up to the last stable offset, which is all that a reader of
// committed records can have.
func (c *Connector) Backlog(ctx context.Context, spec connectors.SourceSpec, at connectors.Positions) ([]connectors.Backlog, error) {
	// The end is asked first, so that a record that arrives between the answers does
	// not look like an open transaction.
	end, err := list(ctx, spec.Name, c.admin.ListEndOffsets)
	if err != nil {
		return nil, err
	}
	stable, err := list(ctx, spec.Name, c.admin.ListCommittedOffsets)
	if err != nil {
		return nil, err
	}
	start, err := list(ctx, spec.Name, c.admin.ListStartOffsets)
	if err != nil {
		return nil, err
	}
	next, short := offsets{}, offsets{}
	for partition, last := range stable {
		if next[partition] = max(at[laneName(partition)].Offset, start[partition]); next[partition] < last && last < end[partition] {
			short[partition] = next[partition]
		}
	}
	for partition, s := range c.passAborted(ctx, gauged{spec.Name, spec.Bridge}, short, stable) {
		next[partition] = s.clear
	}
	var lanes []connectors.Backlog
	for partition, last := range stable {
		lanes = append(lanes, connectors.Backlog{Lane: laneName(partition), Records: max(last-next[partition], 0), Uncommitted: max(end[partition]-last, 0)})
	}
	return lanes, nil
}

// passAborted looks at what a reader has left before an open transaction, where it has not
// moved since the last count. A client passes aborted records in silence, and gets beyond them
// only with their marker, which may lie behind that transaction. A failure leaves them counted.
func (c *Connector) passAborted(ctx context.Context, reader gauged, short, stable offsets) map[int32]stand {
	was, _ := c.stands.LoadAndDelete(reader)
	if len(short) == 0 {
		return nil
	}
	last, _ := was.(map[int32]stand)
	described := sync.OnceValue(func() topic {
		t, _ := c.topic(ctx, reader.topic, "Read")
		return t
	})
	now, glances := map[int32]stand{}, 0
	for partition, at := range short {
		s, stood := last[partition]
		if stood = stood && s.at == at; !stood {
			s = stand{at: at, clear: at}
		}
		for ; stood && !s.behind && s.clear < stable[partition] && glances < maxGlances; glances++ {
			p, next, ok := c.glanceAt(ctx, reader.topic, described(), partition, s.clear)
			if s.behind, stood = len(p.Records) > 0, ok && next > s.clear; stood && !s.behind {
				s.clear = next
			}
		}
		now[partition] = s
	}
	c.stands.Store(reader, now)
	return now
}
