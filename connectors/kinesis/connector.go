// Package kinesis reads and writes Kinesis data streams.
package kinesis

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"

	"sluice/connectors"
	"sluice/connectors/awsconn"
)

// Connector reaches the streams of one account and region. All that it opens
// shares each shard's read quota.
type Connector struct {
	*awsconn.Tenant
	connectors.Tallies
	client *kinesis.Client
	clock  clock
	timing timing

	mu      sync.Mutex
	streams map[string]*stream
}

// timing holds the long intervals, which tests shorten.
type timing struct {
	// check is how often a source or sink looks for changes to its stream, and
	// sizeCheck how stale a limit may be when a record is rejected by it.
	check, sizeCheck time.Duration
	// call bounds a read or a description, and write a whole Write.
	call, write time.Duration
}

// New returns a connector. It dials nothing.
func New(cfg aws.Config) *Connector {
	c := &Connector{
		Tenant:  awsconn.NewTenant(awsconn.Tune(cfg)),
		streams: map[string]*stream{},
		timing:  timing{check: 10 * time.Second, sizeCheck: 2 * time.Second, call: 15 * time.Second, write: 30 * time.Second},
	}
	c.client = kinesis.NewFromConfig(awsconn.Tune(cfg), func(o *kinesis.Options) {
		o.Protocol = awsconn.ReuseBuffers(o.Protocol, awsconn.Operations{"PutRecords": {"SequenceNumber", "ShardId"}, "GetRecords": {"EncryptionType"}})
		o.HTTPClient = c.clock.watch(o.HTTPClient)
		o.EndpointResolverV2 = awsconn.CacheEndpoints(kinesis.NewDefaultEndpointResolverV2(), func(p kinesis.EndpointParameters) string {
			return aws.ToString(p.OperationType) + aws.ToString(p.StreamARN) + aws.ToString(p.ConsumerARN) + aws.ToString(p.AccountId)
		})
	})
	return c
}

func (c *Connector) Describe(ctx context.Context, name string) (connectors.Description, error) {
	_, info, err := c.open(ctx, name, 0)
	if err != nil {
		return connectors.Description{}, err
	}
	summary := fmt.Sprintf("%d shards", info.openShards)
	if info.openShards == 1 {
		summary = "1 shard"
	}
	if info.ignoresKeys {
		summary += ", ignores partition keys"
	}
	return connectors.Description{Summary: summary}, nil
}

// open returns the named stream with a summary of it that is at most maxAge old.
func (c *Connector) open(ctx context.Context, name string, maxAge time.Duration) (*stream, *summary, error) {
	c.mu.Lock()
	s := c.streams[name]
	if s == nil {
		s = &stream{Connector: c, name: name, describing: make(chan struct{}, 1)}
		c.streams[name] = s
	}
	c.mu.Unlock()
	info, err := s.describe(ctx, maxAge)
	return s, info, err
}

// failed classifies the error of an operation, whose name is its IAM action too.
func failed(operation string, err error) error {
	return awsconn.Classify(err, "kinesis:"+operation)
}

// call runs one operation under the usual deadline.
func call[In, Out any](ctx context.Context, c *Connector, name string,
	operation func(context.Context, In, ...func(*kinesis.Options)) (Out, error), in In,
) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timing.call)
	defer cancel()
	out, err := operation(ctx, in)
	return out, failed(name, err)
}

func isThrottled(err error) bool {
	code := awsconn.Code(err)
	return code == "ProvisionedThroughputExceeded" || code == "LimitExceeded" || code == "Throttling" || code == "KMSThrottling"
}

func isInvalid(err error) bool {
	code := awsconn.Code(err)
	return code == "InvalidArgument" || code == "Validation"
}

func isMissing(err error) bool { return awsconn.Code(err) == "ResourceNotFound" }
