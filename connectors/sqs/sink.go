package sqs

import (
	"context"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"sluice/connectors"
	"sluice/connectors/message"
	"sluice/connectors/message/batchsink"
)

func (c *Connector) OpenSink(ctx context.Context, spec connectors.SinkSpec) (connectors.Sink, error) {
	q, err := c.Queue(ctx, spec.Name)
	if err == nil {
		err = c.CheckOffload(ctx, spec.Offload)
	}
	if err != nil {
		return nil, err
	}
	return batchsink.New(&destination{c, q}, connectors.SQS, "sqs:SendMessage", spec, q.sizes(), &c.Tallies)
}

// CheckOffload implements connectors.Offloader.
func (c *Connector) CheckOffload(ctx context.Context, folder connectors.Offload) error {
	return c.Payloads.Check(ctx, folder)
}

func (q Queue) sizes() batchsink.Sizes { return batchsink.Sizes{Message: q.MaxSize, Batch: maxBytes} }

type destination struct {
	*Connector
	queue Queue
}

func (d *destination) Sizes(ctx context.Context) (batchsink.Sizes, error) {
	q, err := d.Queue(ctx, d.queue.Name)
	return q.sizes(), err
}

func (d *destination) Store(ctx context.Context, o message.Object) error {
	return d.Payloads.Put(ctx, o)
}

var attributeMaps batchsink.Maps[types.MessageAttributeValue]

func (d *destination) Send(ctx context.Context, msgs []message.Message, reply *batchsink.Reply) error {
	attributes := attributeMaps.Fill(msgs, func(dataType, text *string, binary []byte) types.MessageAttributeValue {
		return types.MessageAttributeValue{DataType: dataType, StringValue: text, BinaryValue: binary}
	})
	defer attributeMaps.Recycle(attributes)
	entries := make([]types.SendMessageBatchRequestEntry, len(msgs))
	for i := range msgs {
		m := &msgs[i]
		entries[i] = types.SendMessageBatchRequestEntry{
			Id: batchsink.EntryID(i), MessageBody: &m.Body, MessageAttributes: attributes[i],
			MessageGroupId: batchsink.IfSet(&m.Group), MessageDeduplicationId: batchsink.IfSet(&m.Dedup),
		}
	}
	out, err := d.client.SendMessageBatch(ctx, &awssqs.SendMessageBatchInput{QueueUrl: &d.queue.URL, Entries: entries})
	if err != nil {
		return err
	}
	for _, e := range out.Successful {
		if i, ok := batchsink.Position(e.Id, len(msgs)); ok && intact(msgs[i].Body, e.MD5OfMessageBody) {
			reply.Taken(e.Id)
		}
	}
	for _, e := range out.Failed {
		reply.Failed(e.Id, e.Code, e.Message, e.SenderFault)
	}
	return nil
}
