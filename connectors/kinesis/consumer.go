package kinesis

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"sluice/connectors"
	"sluice/connectors/awsconn"
)

// consumerPoll is how often a consumer that is not yet active is asked about.
const consumerPoll = 500 * time.Millisecond

var errConsumerPending = connectors.Retry(errors.New("it is not active yet"))

// consumer is a bridge's registration for enhanced fan-out, shared by its lanes.
type consumer struct {
	mu      sync.Mutex
	arn     string
	err     error
	askedAt time.Time
}

// find returns the consumer's ARN once it is active, and registers it if need be.
func (c *consumer) find(ctx context.Context, s *source) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.arn == "" && time.Since(c.askedAt) >= consumerPoll {
		name := connectors.ConsumerName(s.spec.Bridge)
		if c.arn, c.err = activeConsumer(ctx, s, name); c.err != nil {
			c.err = fmt.Errorf("enhanced fan-out consumer %s: %w", name, c.err)
		}
		c.askedAt = time.Now()
	}
	return c.arn, c.err
}

// forget makes find look again, after someone may have deregistered the consumer.
func (c *consumer) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.arn != "" {
		c.arn, c.askedAt = "", time.Time{}
	}
}

func activeConsumer(ctx context.Context, s *source, name string) (string, error) {
	// Nothing may be registered on a stream that only has our stream's name.
	if err := s.verify(ctx, 0); err != nil {
		return "", err
	}
	streamARN := &s.known.Load().arn
	out, err := call(ctx, s.Connector, "DescribeStreamConsumer", s.client.DescribeStreamConsumer,
		&kinesis.DescribeStreamConsumerInput{StreamARN: streamARN, ConsumerName: &name})
	if isMissing(err) {
		return register(ctx, s, streamARN, name)
	}
	if err != nil {
		return "", err
	}
	if d := out.ConsumerDescription; d != nil && d.ConsumerStatus == types.ConsumerStatusActive {
		return aws.ToString(d.ConsumerARN), nil
	}
	return "", errConsumerPending
}

func register(ctx context.Context, s *source, streamARN *string, name string) (string, error) {
	out, err := call(ctx, s.Connector, "RegisterStreamConsumer", s.client.RegisterStreamConsumer,
		&kinesis.RegisterStreamConsumerInput{StreamARN: streamARN, ConsumerName: &name})
	switch {
	case err == nil && out.Consumer != nil && out.Consumer.ConsumerStatus == types.ConsumerStatusActive:
		return aws.ToString(out.Consumer.ConsumerARN), nil
	case err == nil || awsconn.Code(err) == "ResourceInUse":
		return "", errConsumerPending
	}
	return "", err
}

// Deregister implements connectors.Registrar.
func (c *Connector) Deregister(ctx context.Context, name, bridge string) error {
	_, info, err := c.open(ctx, name, 0)
	if err == nil {
		_, err = call(ctx, c, "DeregisterStreamConsumer", c.client.DeregisterStreamConsumer,
			&kinesis.DeregisterStreamConsumerInput{StreamARN: &info.arn, ConsumerName: new(connectors.ConsumerName(bridge))})
	}
	if isMissing(err) {
		return nil
	}
	return err
}
