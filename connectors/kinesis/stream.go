package kinesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"sluice/connectors"
)

// describeSpacing lets many shards share one description. An account may make
// only 20 a second.
const describeSpacing = 100 * time.Millisecond

// stream is what the users of one stream name share.
type stream struct {
	*Connector
	name     string
	limiters sync.Map                // shard id to *limiter
	known    atomic.Pointer[summary] // the last that was read
	closings closings

	describing  chan struct{} // a lock on the fields below
	describedAt time.Time
	describeErr error
}

type summary struct {
	arn         string
	created     time.Time
	retention   time.Duration
	maxRecord   int
	openShards  int
	ignoresKeys bool
}

func (s *summary) identity() string { return fmt.Sprintf("%s@%d", s.arn, s.created.UnixMilli()) }

// describe returns the outcome of a description that began at most maxAge
// before this call did.
func (s *stream) describe(ctx context.Context, maxAge time.Duration) (*summary, error) {
	oldest := time.Now().Add(-maxAge)
	select {
	case s.describing <- struct{}{}:
		defer func() { <-s.describing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !s.describedAt.After(oldest) {
		if err := connectors.Sleep(ctx, describeSpacing-time.Since(s.describedAt)); err != nil {
			return nil, err
		}
		began := time.Now()
		err := s.readSummary(ctx)
		if err != nil && ctx.Err() != nil {
			return nil, err // this caller's trouble, not the stream's
		}
		s.describedAt, s.describeErr = began, err
	}
	return s.known.Load(), s.describeErr
}

func (s *stream) readSummary(ctx context.Context) error {
	out, err := call(ctx, s.Connector, "DescribeStreamSummary", s.client.DescribeStreamSummary, &kinesis.DescribeStreamSummaryInput{StreamName: &s.name})
	switch {
	case err != nil:
	case out.StreamDescriptionSummary == nil:
		err = connectors.Blocked(errors.New("the reply is not from Kinesis: check the connection's endpoint"))
	case out.StreamDescriptionSummary.StreamStatus == types.StreamStatusCreating:
		err = connectors.Retry(errors.New("it is still being created"))
	case out.StreamDescriptionSummary.StreamStatus == types.StreamStatusDeleting:
		err = connectors.Blocked(errors.New("it is being deleted"))
	}
	if err != nil {
		return fmt.Errorf("describe stream %s: %w", s.name, err)
	}
	d := out.StreamDescriptionSummary
	s.known.Store(&summary{
		arn:         aws.ToString(d.StreamARN),
		created:     aws.ToTime(d.StreamCreationTimestamp),
		retention:   time.Duration(cmp.Or(aws.ToInt32(d.RetentionPeriodHours), 24)) * time.Hour,
		maxRecord:   int(cmp.Or(aws.ToInt32(d.MaxRecordSizeInKiB), 1024)) << 10,
		openShards:  int(aws.ToInt32(d.OpenShardCount)),
		ignoresKeys: d.RecordDistributionStrategy == types.RecordDistributionStrategyAuto,
	})
	return nil
}

// horizon is the time before which records may have expired.
func (s *stream) horizon() time.Time { return s.clock.now().Add(-s.known.Load().retention) }

// shards lists every shard that has not expired, closed ones too.
func (s *stream) shards(ctx context.Context) ([]types.Shard, error) {
	var all []types.Shard
	for in := (&kinesis.ListShardsInput{StreamName: &s.name}); ; {
		out, err := call(ctx, s.Connector, "ListShards", s.client.ListShards, in)
		if err != nil {
			return nil, fmt.Errorf("list the shards of %s: %w", s.name, err)
		}
		all = append(all, out.Shards...)
		if out.NextToken == nil {
			if len(all) == 0 {
				return nil, connectors.Retry(fmt.Errorf("list the shards of %s: it has none yet", s.name))
			}
			return all, nil
		}
		in = &kinesis.ListShardsInput{NextToken: out.NextToken} // the name may not go with a token
	}
}

func (s *stream) iterator(ctx context.Context, shard string, start types.StartingPosition) (*string, error) {
	out, err := call(ctx, s.Connector, "GetShardIterator", s.client.GetShardIterator, &kinesis.GetShardIteratorInput{
		StreamName: &s.name, ShardId: &shard,
		ShardIteratorType: start.Type, StartingSequenceNumber: start.SequenceNumber, Timestamp: start.Timestamp,
	})
	if err != nil {
		return nil, err
	}
	return out.ShardIterator, nil
}

// newestShard names the shard that is least likely to expire.
func (s *stream) newestShard(ctx context.Context) (string, error) {
	shards, err := s.shards(ctx)
	if err != nil {
		return "", err
	}
	return aws.ToString(shards[len(shards)-1].ShardId), nil
}

// settleClock narrows what is known of the service's clock, as far as it can.
func (s *stream) settleClock(ctx context.Context) {
	s.clock.settle(ctx, func() error {
		_, err := call(ctx, s.Connector, "ListShards", s.client.ListShards, &kinesis.ListShardsInput{StreamName: &s.name, MaxResults: aws.Int32(1)})
		return err
	})
}

func (s *stream) limiter(shard string) *limiter {
	l, _ := s.limiters.LoadOrStore(shard, newLimiter())
	return l.(*limiter)
}
