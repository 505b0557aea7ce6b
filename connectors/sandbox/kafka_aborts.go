package sandbox

import (
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicFetchBytes is what a topic's partitions share in one reply. Clients refuse over 100 MiB.
const topicFetchBytes = 50 << 20

// hideAborted mends kfake, which leaves out a partition's list of aborted transactions
// when that partition fills the reply, so that a reader takes their records for committed.
// From a topic that transactions write, a fetch is therefore limited by partition alone.
func hideAborted(cluster *kfake.Cluster) {
	var transactional sync.Map // by topic name
	name := func(topic string, id [16]byte) string {
		if info := cluster.TopicIDInfo(id); info != nil {
			return info.Topic
		}
		return topic
	}
	cluster.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if produce := request.(*kmsg.ProduceRequest); produce.TransactionID != nil {
			for _, t := range produce.Topics {
				transactional.Store(name(t.Topic, t.TopicID), true)
			}
		}
		return nil, nil, false
	})
	cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch := request.(*kmsg.FetchRequest)
		for _, t := range fetch.Topics {
			topic := name(t.Topic, t.TopicID)
			if _, ok := transactional.Load(topic); !ok {
				continue
			}
			fetch.MaxBytes = math.MaxInt32
			share := topicFetchBytes / max(len(cluster.PartitionInfos(topic)), 1)
			for i := range t.Partitions {
				t.Partitions[i].PartitionMaxBytes = min(t.Partitions[i].PartitionMaxBytes, int32(share))
			}
		}
		return nil, nil, false
	})
}
