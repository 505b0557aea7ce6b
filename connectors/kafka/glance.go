package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// glanceBytes is how much a glance decompresses before it begins no other batch.
const glanceBytes = 1 << 20

// glance reads the start of a partition's reply, and says where it got to. A fetch's limit
// counts compressed bytes, so the whole reply could be a thousand times as large.
func (c *Connector) glance(opts kgo.ProcessFetchPartitionOpts, reply *kmsg.FetchResponseTopicPartition) (p kgo.FetchPartition, next int64) {
	ration := &rationed{Decompressor: c.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}
	opts.IsolationLevel = kgo.ReadCommitted()
	if p, next = kgo.ProcessFetchPartition(opts, reply, ration, nil); ration.refused {
		p.Err = nil
	}
	return p, next
}

// glanceAt fetches a partition from an offset, markers included, and glances at the reply.
// It leaves failures for a reader to report.
func (c *Connector) glanceAt(ctx context.Context, name string, t topic, partition int32, offset int64) (_ kgo.FetchPartition, next int64, ok bool) {
	leader, led := t.leaderOf[partition]
	if !led || leader < 0 || ctx.Err() != nil {
		return kgo.FetchPartition{}, 0, false
	}
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, 1<<20
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel = committed
	req.Topics = []kmsg.FetchRequestTopic{{Topic: name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	resp, err := req.RequestWith(ctx, c.client.Broker(int(leader)))
	if err != nil || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return kgo.FetchPartition{}, 0, false
	}
	p, next := c.glance(kgo.ProcessFetchPartitionOpts{Topic: name, Partition: partition, Offset: offset, KeepControlRecords: true}, &resp.Topics[0].Partitions[0])
	return p, next, p.Err == nil
}

type rationed struct {
	kgo.Decompressor
	spent   int
	refused bool
}

func (r *rationed) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if r.refused = r.spent > glanceBytes; r.refused {
		return nil, errBufferFull
	}
	out, err := r.Decompressor.Decompress(src, codec)
	r.spent += len(out)
	return out, err
}
