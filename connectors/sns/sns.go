// Package sns writes to Amazon SNS topics, standard and FIFO, and reads them through
// a subscribed SQS queue.
package sns

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awssns "github.com/aws/aws-sdk-go-v2/service/sns"

	"sluice/connectors"
	"sluice/connectors/awsconn"
	"sluice/connectors/message/batchsink"
	"sluice/connectors/sqs"
)

// defaultMaxSize is the limit of a topic that states none.
const defaultMaxSize = 256 << 10

// Connector implements connectors.Connector, Gauge, Resolver, Tallied, Scout and Tenant.
type Connector struct {
	*awsconn.Tenant
	connectors.Resolver
	*connectors.Tallies
	client *awssns.Client
	queues *sqs.Connector
	// home is any ARN of the connection's account, once one is known.
	home atomic.Pointer[arn.ARN]
}

// New makes a connector from a configuration that awsconn loaded or tuned. Its sources
// follow pointers into the given buckets only.
func New(cfg aws.Config, payloadBuckets ...string) *Connector {
	client := awssns.NewFromConfig(cfg, func(o *awssns.Options) {
		carriers := awsconn.Operations{"PublishBatch": nil}
		o.Protocol = awsconn.ReuseBuffers(o.Protocol, carriers)
		shortcut := awsconn.NewShortcut(o.HTTPSignerV4, o.Credentials, carriers)
		o.HTTPSignerV4, o.APIOptions = shortcut, append(o.APIOptions, shortcut.Install)
		o.EndpointResolverV2 = awsconn.CacheEndpoints(o.EndpointResolverV2, nil)
	})
	queues := sqs.New(cfg, payloadBuckets...)
	return &Connector{Tenant: queues.Tenant, Resolver: queues, Tallies: &queues.Tallies, client: client, queues: queues}
}

// topic is what a topic says of itself.
type topic struct {
	name    string
	arn     arn.ARN
	maxSize int
}

func (t topic) fifo() bool { return connectors.Address{Kind: connectors.SNS, Name: t.name}.FIFO() }

func (c *Connector) topic(ctx context.Context, name string) (topic, error) {
	ctx, cancel := context.WithTimeout(ctx, batchsink.Timeout)
	defer cancel()
	home, err := c.account(ctx)
	if err != nil {
		return topic{}, fmt.Errorf("find topic %s: %w", name, err)
	}
	t := topic{name: name, maxSize: defaultMaxSize, arn: arn.ARN{
		Partition: home.Partition, Service: "sns", Region: c.client.Options().Region, AccountID: home.AccountID, Resource: name,
	}}
	out, err := c.client.GetTopicAttributes(ctx, &awssns.GetTopicAttributesInput{TopicArn: new(t.arn.String())})
	if err != nil {
		return topic{}, fmt.Errorf("describe topic %s: %w", name, awsconn.Classify(err, "sns:GetTopicAttributes"))
	}
	if n, err := strconv.Atoi(out.Attributes["MaximumMessageSize"]); err == nil {
		t.maxSize = n
	}
	return t, nil
}

// account learns the partition and account that a topic's ARN is made of.
func (c *Connector) account(ctx context.Context) (arn.ARN, error) {
	if home := c.home.Load(); home != nil {
		return *home, nil
	}
	text, err := c.anyARN(ctx)
	if err != nil {
		return arn.ARN{}, err
	}
	home, err := arn.Parse(text)
	if err != nil {
		return arn.ARN{}, connectors.Blocked(fmt.Errorf("the endpoint gave %q as an ARN: %w", text, err))
	}
	c.home.Store(&home)
	return home, nil
}

// anyARN asks STS, which needs no permission, and only then SNS, which does.
func (c *Connector) anyARN(ctx context.Context) (string, error) {
	caller, stsErr := c.Caller(ctx)
	if stsErr == nil {
		return caller.String(), nil
	}
	list, err := c.client.ListTopics(ctx, &awssns.ListTopicsInput{})
	switch {
	case awsconn.Denied(err):
		return "", fmt.Errorf("STS did not name the account (%s), and %w", awsconn.Detail(stsErr), awsconn.Classify(err, "sns:ListTopics"))
	case err != nil:
		return "", awsconn.Classify(err, "sns:ListTopics")
	case len(list.Topics) == 0:
		return "", awsconn.Classify(awsconn.EntryError("NotFound", "there are no topics"), "sns:ListTopics")
	}
	return aws.ToString(list.Topics[0].TopicArn), nil
}

func (c *Connector) Describe(ctx context.Context, name string) (connectors.Description, error) {
	t, err := c.topic(ctx, name)
	if err != nil {
		return connectors.Description{}, err
	}
	kind := "standard"
	if t.fifo() {
		kind = "FIFO"
	}
	return connectors.Description{Summary: fmt.Sprintf("%s topic, messages up to %d KiB", kind, t.maxSize>>10)}, nil
}
