package kafka

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// writeTime bounds one attempt to produce and commit.
	writeTime = 20 * time.Second
	// requestSlack is what a produce request may hold beyond the largest batch.
	requestSlack = 1 << 20
	// transactionTime is how long readers wait for a bridge that died in the middle
	// of a transaction and has not come back to fence it.
	transactionTime = 30 * time.Second
)

// producer is one client's life. After an outcome that is unknown it is closed,
// never used again.
type producer struct {
	client        *kgo.Client
	transactional bool

	mu     sync.Mutex
	failed map[*kgo.Record]error
}

func (s *sink) newProducer() (*producer, error) {
	p := &producer{transactional: s.id != "", failed: map[*kgo.Record]error{}}
	maxBytes := int32(max(s.rules.maxBytes, 512))
	options := []kgo.Opt{
		// Nothing is sent until all is buffered, so when a batch fails, every later
		// record of its partition fails with it.
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()),
		// Requests follow each other without a wait, and small ones need only a small buffer.
		kgo.BrokerMaxWriteBytes(max(maxBytes, checkpointBatchBytes) + requestSlack),
		kgo.RecordPartitioner(partitioner{keep: s.spec.KeepPartition}),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			if topic == CheckpointTopic {
				return checkpointBatchBytes
			}
			return maxBytes
		}),
	}
	if p.transactional {
		options = append(options, kgo.TransactionalID(s.id), kgo.TransactionTimeout(transactionTime), kgo.ConcurrentTransactionsBackoff(5*time.Millisecond))
	}
	var err error
	p.client, err = s.c.newClient(options...)
	return p, err
}

// partitioner places keys as the Java client does.
type partitioner struct{ keep bool }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if p.keep || topic == CheckpointTopic {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.UniformBytesPartitioner(64<<10, false, true, nil).ForTopic(topic)
}

func (p *producer) promise(r *kgo.Record, err error) {
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.failed[r] = err
	}
}

// attempt produces the records and leaves those that failed in p.failed. In a
// transaction it commits if asked to and none failed, and otherwise aborts. After
// an error the outcome is unknown.
func (p *producer) attempt(ctx context.Context, records []*kgo.Record, commit bool) error {
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	clear(p.failed)
	if p.transactional {
		if err := p.client.BeginTransaction(); err != nil {
			return err
		}
	}
	promise := p.promise
	for _, r := range records {
		// A context that can end would cost a lock for each record.
		p.client.Produce(context.Background(), r, promise)
	}
	if err := p.client.Flush(ctx); err != nil || !p.transactional {
		return err
	}
	return p.client.EndTransaction(ctx, kgo.TransactionEndTry(commit && len(p.failed) == 0))
}

// failure is the first error that is no record's fault, and whose topic it was.
func (p *producer) failure(records []*kgo.Record) (topic string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.failed) == 0 {
		return "", nil
	}
	for _, r := range records {
		if err := p.failed[r]; err != nil && (!blamesRecord(err) || r.Topic == CheckpointTopic) {
			return r.Topic, err
		}
	}
	return "", nil
}
