package kinesis

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"sluice/connectors"
)

type source struct {
	*stream
	spec     connectors.SourceSpec
	identity string
	// found makes this an audit, which reads all shards at once, stops at their
	// tips, and reports the delivery id of each envelope.
	found func(connectors.ID, *connectors.Record)
}

func (c *Connector) OpenSource(ctx context.Context, spec connectors.SourceSpec) (connectors.Source, error) {
	stream, info, err := c.open(ctx, spec.Name, staleness(spec))
	if err != nil {
		return nil, err
	}
	s := &source{stream: stream, spec: spec, identity: info.identity()}
	shard, err := s.newestShard(ctx)
	if err != nil {
		return nil, err
	}
	if !s.fansOut() {
		if _, err := s.iterator(ctx, shard, types.StartingPosition{Type: types.ShardIteratorTypeLatest}); err != nil {
			return nil, fmt.Errorf("open stream %s: %w", s.name, err)
		}
	}
	return s, nil
}

// staleness is how old a description of the stream may be. A browser has just looked at the
// stream, and opens it again for each window of a page.
func staleness(spec connectors.SourceSpec) time.Duration {
	if spec.Ahead != nil {
		return time.Second
	}
	return 0
}

// fansOut is false for a read with an end, since an event does not say when it
// was sent, and for a browser, which creates nothing.
func (s *source) fansOut() bool { return s.spec.FanOut && s.spec.Bridge != "" && s.spec.Until.IsZero() }

func (s *source) Identity() string { return s.identity }

// Extent implements connectors.Dated.
func (s *source) Extent() (oldest, now time.Time) {
	_, now = s.clock.convert(time.Now())
	return slices.MaxFunc([]time.Time{s.horizon(), s.known.Load().created}, time.Time.Compare), now
}

func (s *source) Locate(ctx context.Context, start connectors.Start) (connectors.Positions, error) {
	at := connectors.Position{Time: start.Time.UTC().Round(0)}
	if start.Latest {
		// Records are stamped in milliseconds: those of this one came before.
		now := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
		s.settleClock(ctx)
		if err := connectors.Sleep(ctx, time.Until(now)); err != nil {
			return nil, err
		}
		at.Time, _ = s.clock.convert(now)
	}
	if at.Time.Before(s.horizon()) {
		at.Time = time.Time{} // nothing that expired before a first start is a gap
	}
	shards, err := s.shards(ctx)
	if err != nil {
		return nil, err
	}
	positions := make(connectors.Positions, len(shards))
	for _, shard := range shards {
		positions[aws.ToString(shard.ShardId)] = at
	}
	return positions, nil
}

// list is shards, and keeps up what the stream's readers remember of them.
func (s *source) list(ctx context.Context) ([]types.Shard, error) {
	shards, err := s.shards(ctx)
	if err != nil {
		return nil, err
	}
	_, now := s.clock.bounds(time.Now())
	for _, expired := range s.closings.note(s.identity, shards, now) {
		s.limiters.Delete(expired)
	}
	return shards, nil
}

// verify returns ErrReplaced if the name now belongs to another stream, as seen
// at most maxAge ago.
func (s *source) verify(ctx context.Context, maxAge time.Duration) error {
	info, err := s.describe(ctx, maxAge)
	if err == nil && info.identity() != s.identity {
		return fmt.Errorf("stream %s was deleted, and created again at %s: %w", s.name, info.created.Format(time.RFC3339), connectors.ErrReplaced)
	}
	return err
}

func (s *source) Ack(b *connectors.Batch) {
	recycle(b.Records)
	if last, ok := b.Receipt.(*lane); ok {
		last.acked.Store(true)
		last.run.wake()
	}
}

func (s *source) Close(context.Context) error { return nil }
