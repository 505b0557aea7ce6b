package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/connectors"
)

// stalledAfter is how long a browser that is behind goes without a record before it asks why.
const stalledAfter = 500 * time.Millisecond

// poll waits for records. The client passes aborted and compacted offsets in silence, so
// where a partition ends in those, a browser would wait for its end in vain.
func (r *reader) poll(ctx context.Context) kgo.Fetches {
	most := r.memory.aim(r.client, r.in.Window()/3, r.leaders(), len(r.behind))
	if r.spec.Bridge != "" || len(r.behind) == 0 {
		return r.client.PollRecords(ctx, most)
	}
	brief, cancel := context.WithTimeout(ctx, stalledAfter)
	defer cancel()
	fetches := r.client.PollRecords(brief, most)
	if brief.Err() != nil && fetches.NumRecords() == 0 {
		r.passHidden(ctx)
	}
	return fetches
}

// passHidden moves the partitions that are behind past offsets that hold nothing to read.
// It gives up at the first record, which shows that the client is only slow.
func (r *reader) passHidden(ctx context.Context) {
	for partition := range r.behind {
		for r.behind[partition] && !r.leave(partition) {
			p, next, ok := r.c.glanceAt(ctx, r.spec.Name, r.now, partition, r.next[partition])
			if ok && len(p.Records) > 0 {
				return
			}
			if ok && next >= p.LastStableOffset {
				delete(r.behind, partition)
			}
			if r.ends != nil {
				next = min(next, r.ends[partition])
			}
			if !ok || next <= r.next[partition] {
				break
			}
			r.next[partition] = next
			r.in.Push(&connectors.Batch{Lane: laneName(partition), Partition: partition, End: connectors.Position{Offset: next}})
		}
	}
}
