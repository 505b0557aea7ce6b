package kinesis

import (
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
)

// closings remembers by when each shard had closed, which a listing does not say. A search
// from a later time need not ask those shards, so it costs no more for a long past of resharding.
type closings struct {
	mu       sync.Mutex
	identity string
	by       map[string]time.Time
}

func isClosed(shard *types.Shard) bool {
	return shard.SequenceNumberRange != nil && shard.SequenceNumberRange.EndingSequenceNumber != nil
}

// note takes a listing that was made before now, on the service's clock. It returns the
// closed shards that are no longer listed.
func (c *closings) note(identity string, shards []types.Shard, now time.Time) (expired []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.by
	if identity != c.identity {
		known = nil
	}
	c.identity, c.by = identity, map[string]time.Time{}
	for i := range shards {
		id := aws.ToString(shards[i].ShardId)
		if at, ok := known[id]; ok && isClosed(&shards[i]) {
			c.by[id] = at
		} else if isClosed(&shards[i]) {
			c.by[id] = now
		}
		delete(known, id)
	}
	for id := range known {
		expired = append(expired, id)
	}
	return expired
}

// before reports whether the shard is known to have no record from t on.
func (c *closings) before(identity, shard string, t time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	at, closed := c.by[shard]
	return closed && identity == c.identity && at.Add(lateness).Before(t)
}
