package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/connectors"
)

// look checks that the topic is still the same one, and starts reading the
// partitions that are new or whose offset was lost.
func (r *reader) look(ctx context.Context) error {
	t, err := r.c.topic(ctx, r.spec.Name, "Read")
	if err != nil {
		return err
	}
	if t.identity != r.topic.identity {
		return r.replaced()
	}
	r.now = t
	if len(r.next) < int(t.partitions) || len(r.lost) > 0 {
		if err := r.assign(ctx); err != nil {
			return err
		}
	}
	return r.findEnds(ctx)
}

func (r *reader) assign(ctx context.Context) error {
	name := r.spec.Name
	starts, err := list(ctx, name, r.c.admin.ListStartOffsets)
	if err != nil {
		return err
	}
	ends, err := list(ctx, name, r.c.admin.ListEndOffsets)
	if err != nil {
		return err
	}
	added := map[int32]kgo.Offset{}
	for partition, start := range starts {
		next, assigned := r.next[partition]
		end, listed := ends[partition]
		if assigned && !r.lost[partition] || !listed {
			continue
		}
		if at, ok := r.from[laneName(partition)]; !assigned && ok {
			next = at.Offset
		} else if !assigned {
			next = start
		}
		if !r.spec.Wants(laneName(partition)) {
			r.next[partition] = next
			delete(r.lost, partition)
			continue
		}
		if next > end {
			return fmt.Errorf("%w: partition %d ends at offset %d, before the checkpoint at %d", connectors.ErrReplaced, partition, end, next)
		}
		if assigned {
			r.client.RemoveConsumePartitions(map[string][]int32{name: {partition}})
			delete(r.lost, partition)
		} else if r.group != nil {
			r.group.move(partition, next)
		}
		if r.next[partition] = next; next < end {
			r.behind[partition] = true
		}
		r.skipTo(partition, start)
		added[partition] = kgo.NewOffset().At(r.next[partition])
	}
	r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{name: added})
	return nil
}

// skipTo reports a gap if the partition's oldest record lies past the next one to
// read, and goes on from there.
func (r *reader) skipTo(partition int32, oldest int64) {
	next := r.next[partition]
	if oldest <= next {
		return
	}
	r.next[partition] = oldest
	r.in.Push(&connectors.Batch{
		Lane: laneName(partition), Partition: partition, End: connectors.Position{Offset: oldest},
		Gap: connectors.OffsetGap(laneName(partition), next, oldest),
	})
}

// findEnds fixes where a browser stops. Records' own times need not rise, so for a
// recent time it takes all that is there.
func (r *reader) findEnds(ctx context.Context) (err error) {
	until := r.spec.Until
	if until.IsZero() || r.ends != nil || until.After(time.Now()) {
		return nil
	}
	var ends offsets
	if time.Since(until) < time.Minute {
		ends, err = list(ctx, r.spec.Name, r.c.admin.ListCommittedOffsets)
	} else {
		ends, err = r.c.offsetsAt(ctx, r.spec.Name, until.Add(time.Millisecond))
	}
	if err == nil {
		r.ends = ends
	}
	return err
}

func (r *reader) finished() bool {
	for partition, end := range r.ends {
		if next, ok := r.next[partition]; (!ok || next < end) && r.spec.Wants(laneName(partition)) {
			return false
		}
	}
	return r.ends != nil
}
