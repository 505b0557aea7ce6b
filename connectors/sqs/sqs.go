// Package sqs reads and writes Amazon SQS queues, standard and FIFO.
package sqs

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/tidwall/gjson"

	"sluice/connectors"
	"sluice/connectors/awsconn"
	"sluice/connectors/message"
	"sluice/connectors/message/batchsink"
	"sluice/connectors/message/payload"
)

const (
	// maxBytes is the most that SQS takes in one call, and so in one message.
	maxBytes = 1 << 20
	// defaultMaxReceives applies to a redrive policy that states no count.
	defaultMaxReceives = 10
)

// Connector implements connectors.Connector, Gauge, Sifter, Resolver, Tallied, Scout and Tenant.
type Connector struct {
	*awsconn.Tenant
	connectors.Tallies
	Payloads *payload.Store
	client   *awssqs.Client
	crowd    crowd
	urls     sync.Map // By name. A queue that is made anew has the same URL.
	spared   sync.Map // By pattern.
}

var carriers = awsconn.Operations{
	"SendMessageBatch":   {"MessageId", "MD5OfMessageAttributes", "SequenceNumber"},
	"ReceiveMessage":     {"MD5OfMessageAttributes"},
	"DeleteMessageBatch": nil,
}

// New makes a connector from a configuration that awsconn loaded or tuned. Its sources
// follow pointers into the given buckets only.
func New(cfg aws.Config, payloadBuckets ...string) *Connector {
	return &Connector{Tenant: awsconn.NewTenant(cfg), Payloads: payload.NewStore(cfg, payloadBuckets), client: awssqs.NewFromConfig(cfg, func(o *awssqs.Options) {
		o.EndpointResolverV2 = awsconn.CacheEndpoints(o.EndpointResolverV2, nil)
		o.Protocol = awsconn.ReuseBuffers(o.Protocol, carriers)
		shortcut := awsconn.NewShortcut(o.HTTPSignerV4, o.Credentials, carriers)
		o.HTTPSignerV4, o.APIOptions = shortcut, append(o.APIOptions, shortcut.Install)
		o.DisableMessageChecksumValidation = true // See intact.
	})}
}

func (c *Connector) Resolve(ctx context.Context, r *connectors.Record, bare bool) (connectors.Record, error) {
	return c.Payloads.Resolve(ctx, r, bare)
}

// intact checks a body against the checksum that SQS gave for it, if any. The SDK's
// own check makes a copy of every body.
func intact(body string, checksum *string) bool {
	if checksum == nil {
		return true
	}
	sum := md5.Sum(message.Bytes(body))
	var text [2 * md5.Size]byte
	hex.Encode(text[:], sum[:])
	return string(text[:]) == *checksum
}

// Queue is what a queue says of itself.
type Queue struct {
	Name, URL, ARN string
	// Policy is the access policy as JSON, or empty.
	Policy string
	// Visibility is how long a received message stays hidden.
	Visibility time.Duration
	// MaxSize is the most bytes in a message.
	MaxSize int
	// Messages is about how many are waiting or held by a reader, and InFlight how
	// many of them are held.
	Messages, InFlight int64
	// Delayed is about how many more are not yet due.
	Delayed   int64
	Retention time.Duration
	// DeadLetterARN and MaxReceives are the redrive policy, or zero.
	DeadLetterARN string
	MaxReceives   int
}

// FIFO reports whether the queue keeps the order of each message group.
func (q Queue) FIFO() bool { return connectors.Address{Kind: connectors.SQS, Name: q.Name}.FIFO() }

// Queue finds a queue by name. If there is none, awsconn.Missing says so.
func (c *Connector) Queue(ctx context.Context, name string) (Queue, error) {
	ctx, cancel := context.WithTimeout(ctx, batchsink.Timeout)
	defer cancel()
	url, err := c.url(ctx, name)
	if err != nil {
		return Queue{}, err
	}
	return c.queueAt(ctx, name, url)
}

func (c *Connector) queueAt(ctx context.Context, name, url string) (Queue, error) {
	out, err := c.client.GetQueueAttributes(ctx, &awssqs.GetQueueAttributesInput{
		QueueUrl: &url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return Queue{}, fmt.Errorf("describe queue %s: %w", name, awsconn.Classify(err, "sqs:GetQueueAttributes"))
	}
	number := func(attribute string, absent int) int {
		if n, err := strconv.Atoi(out.Attributes[attribute]); err == nil {
			return n
		}
		return absent
	}
	q := Queue{
		Name: name, URL: url, ARN: out.Attributes["QueueArn"], Policy: out.Attributes["Policy"],
		Visibility: time.Duration(number("VisibilityTimeout", 30)) * time.Second,
		MaxSize:    number("MaximumMessageSize", maxBytes),
		InFlight:   int64(number("ApproximateNumberOfMessagesNotVisible", 0)),
		Delayed:    int64(number("ApproximateNumberOfMessagesDelayed", 0)),
		Retention:  time.Duration(number("MessageRetentionPeriod", 0)) * time.Second,
	}
	q.Messages = q.InFlight + int64(number("ApproximateNumberOfMessages", 0))
	if policy := gjson.Parse(out.Attributes["RedrivePolicy"]); policy.Get("deadLetterTargetArn").Str != "" {
		// The count comes as a number or as a string.
		q.DeadLetterARN, q.MaxReceives = policy.Get("deadLetterTargetArn").Str, cmp.Or(int(policy.Get("maxReceiveCount").Int()), defaultMaxReceives)
	}
	return q, nil
}

func (c *Connector) url(ctx context.Context, name string) (string, error) {
	if url, ok := c.urls.Load(name); ok {
		return url.(string), nil
	}
	out, err := c.client.GetQueueUrl(ctx, &awssqs.GetQueueUrlInput{QueueName: &name})
	if err != nil {
		return "", fmt.Errorf("find queue %s: %w", name, awsconn.Classify(err, "sqs:GetQueueUrl"))
	}
	url := aws.ToString(out.QueueUrl)
	c.urls.Store(name, url)
	return url, nil
}

// CreateWith makes a queue with the given attributes, unless just such a one exists.
func (c *Connector) CreateWith(ctx context.Context, name string, attributes map[string]string) (Queue, error) {
	ctx, cancel := context.WithTimeout(ctx, batchsink.Timeout)
	defer cancel()
	if _, err := c.client.CreateQueue(ctx, &awssqs.CreateQueueInput{QueueName: &name, Attributes: attributes}); err != nil {
		return Queue{}, fmt.Errorf("create queue %s: %w", name, awsconn.Classify(err, "sqs:CreateQueue"))
	}
	return c.Queue(ctx, name)
}

func (c *Connector) Describe(ctx context.Context, name string) (connectors.Description, error) {
	q, err := c.Queue(ctx, name)
	if err != nil {
		return connectors.Description{}, err
	}
	kind, noun := "standard", "messages"
	if q.FIFO() {
		kind = "FIFO"
	}
	if q.Messages == 1 {
		noun = "message"
	}
	return connectors.Description{Summary: fmt.Sprintf("%s queue, about %d %s", kind, q.Messages, noun)}, nil
}

func (c *Connector) Backlog(ctx context.Context, spec connectors.SourceSpec, _ connectors.Positions) ([]connectors.Backlog, error) {
	q, err := c.Queue(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	return []connectors.Backlog{{Lane: connectors.QueueLane, Records: q.Messages, InFlight: q.InFlight}}, nil
}
