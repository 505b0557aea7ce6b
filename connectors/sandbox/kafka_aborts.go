package sandbox

import (
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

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
			if _, ok := transactional.Load(name(t.Topic, t.TopicID)); ok {
				fetch.MaxBytes = math.MaxInt32
			}
		}
		return nil, nil, false
	})
}
