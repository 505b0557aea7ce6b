package sns

import (
	"context"

	awssns "github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"sluice/connectors"
	"sluice/connectors/message"
	"sluice/connectors/message/batchsink"
)

func (c *Connector) OpenSink(ctx context.Context, spec connectors.SinkSpec) (connectors.Sink, error) {
	t, err := c.topic(ctx, spec.Name)
	if err == nil {
		err = c.CheckOffload(ctx, spec.Offload)
	}
	if err != nil {
		return nil, err
	}
	return batchsink.New(&destination{c, t.name, t.arn.String()}, connectors.SNS, "sns:Publish", spec, t.sizes(), c.Tallies)
}

// CheckOffload implements connectors.Offloader.
func (c *Connector) CheckOffload(ctx context.Context, folder connectors.Offload) error {
	return c.queues.CheckOffload(ctx, folder)
}

func (t topic) sizes() batchsink.Sizes { return batchsink.Sizes{Message: t.maxSize, Batch: t.maxSize} }

type destination struct {
	*Connector
	name, arn string
}

func (d *destination) Sizes(ctx context.Context) (batchsink.Sizes, error) {
	t, err := d.topic(ctx, d.name)
	return t.sizes(), err
}

func (d *destination) Store(ctx context.Context, o message.Object) error {
	return d.queues.Payloads.Put(ctx, o)
}

var attributeMaps batchsink.Maps[types.MessageAttributeValue]

func (d *destination) Send(ctx context.Context, msgs []message.Message, reply *batchsink.Reply) error {
	attributes := attributeMaps.Fill(msgs, func(dataType, text *string, binary []byte) types.MessageAttributeValue {
		return types.MessageAttributeValue{DataType: dataType, StringValue: text, BinaryValue: binary}
	})
	defer attributeMaps.Recycle(attributes)
	entries := make([]types.PublishBatchRequestEntry, len(msgs))
	for i := range msgs {
		m := &msgs[i]
		entries[i] = types.PublishBatchRequestEntry{
			Id: batchsink.EntryID(i), Message: &m.Body, MessageAttributes: attributes[i],
			MessageGroupId: batchsink.IfSet(&m.Group), MessageDeduplicationId: batchsink.IfSet(&m.Dedup),
		}
	}
	out, err := d.client.PublishBatch(ctx, &awssns.PublishBatchInput{TopicArn: &d.arn, PublishBatchRequestEntries: entries})
	if err != nil {
		return err
	}
	for _, e := range out.Successful {
		reply.Taken(e.Id)
	}
	for _, e := range out.Failed {
		reply.Failed(e.Id, e.Code, e.Message, e.SenderFault)
	}
	return nil
}
