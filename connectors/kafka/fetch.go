package kafka

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/connectors"
	"sluice/slab"
)

const (
	// maxBatchBytes is the most that one batch may decompress to.
	maxBatchBytes = 32 << 20
	// maxBuffered is how much is decompressed ahead of the polls. A bridge's slots share it.
	maxBuffered = 20 << 20
	// maxSharing is the most partitions of a leader that one fetch is divided among.
	maxSharing = 128
	// maxWorkspace is the most that is worth a copy into reused memory.
	maxWorkspace = 4 << 20
	// A broker sends one batch whatever the fetch size, so the least is only a hint.
	minFetch, maxFetch = 32 << 10, 8 << 20
)

// errBufferFull has the client fetch a batch again later, without a word.
var errBufferFull = fmt.Errorf("enough is decompressed for now: %w", kerr.ReplicaNotAvailable)

var (
	fetchedPool slab.Pool[kgo.Record]
	bytesPool   slab.Pool[byte]
	recordsPool slab.Pool[connectors.Record]
	// workspaces are where batches are decompressed, since most codecs tell the size only then.
	workspaces = sync.Pool{New: func() any { return new(make([]byte, 0, minFetch)) }}
)

// fetchMemory bounds and reuses what a consumer holds. Fetch limits count
// compressed bytes, so it learns what a fetched byte costs in memory, and stops
// decompressing when the data turns out to be far more compressible than before.
type fetchMemory struct {
	decompressor kgo.Decompressor
	// buffered is what was decompressed since the client last had nothing to poll.
	buffered atomic.Int64
	limit    int
	// These count the batches since the last look.
	wire, plain, records, largest atomic.Int64

	// perWireByte and perRecord are in the units of Batch.Bytes.
	perWireByte, perRecord float64
	// batchBytes is about the largest batch lately, on the wire.
	batchBytes int64
}

func newFetchMemory(slots int) (*fetchMemory, error) {
	m := &fetchMemory{limit: maxBuffered / slots, perWireByte: 32, perRecord: float64(slots) * (4 << 10)}
	// Only a client makes a decompressor that has a limit.
	client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(maxBatchBytes), kgo.WithPools(m))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	m.decompressor = client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	return m, nil
}

func (m *fetchMemory) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.WithPools(m), kgo.WithDecompressor(m), kgo.WithHooks(m),
		kgo.FetchMaxBytes(minFetch), kgo.FetchMaxPartitionBytes(minFetch), kgo.FetchMaxWait(500 * time.Millisecond),
		// Without a session the client turns the partitions' order, so none is starved.
		kgo.DisableFetchSessions(),
	}
}

func (m *fetchMemory) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if m.buffered.Load() > int64(m.limit) {
		return nil, errBufferFull
	}
	out, err := m.decompressor.Decompress(src, codec)
	m.buffered.Add(int64(len(out)))
	if err != nil || cap(out) > maxWorkspace {
		return out, err
	}
	defer workspaces.Put(&out)
	return append(bytesPool.Get(len(out))[:0], out...), nil
}

func (*fetchMemory) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return *workspaces.Get().(*[]byte)
}

func (*fetchMemory) PutDecompressBytes(b []byte)   { bytesPool.Put(b) }
func (*fetchMemory) GetRecords(n int) []kgo.Record { return fetchedPool.Get(n) }
func (*fetchMemory) PutRecords(rs []kgo.Record)    { fetchedPool.Put(rs) }

func (m *fetchMemory) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	m.largest.Store(max(m.largest.Load(), int64(batch.CompressedBytes)))
	m.wire.Add(int64(batch.CompressedBytes))
	m.plain.Add(int64(batch.UncompressedBytes))
	m.records.Add(int64(batch.NumRecords))
}

// aim sizes the next fetches so that, over all leaders, they come to about target
// bytes in memory. It returns how many records that is. The partitions that are
// behind share a fetch, since a destination that keeps order per key goes as fast as
// there are keys in hand.
func (m *fetchMemory) aim(client *kgo.Client, target, leaders, behind int) (records int) {
	target = min(target, m.limit/2)
	if wire, n := m.wire.Swap(0), m.records.Swap(0); wire > 0 && n > 0 {
		cost := float64(m.plain.Swap(0) + n*connectors.RecordOverhead)
		m.perWireByte, m.perRecord = cost/float64(wire), cost/float64(n)
		m.batchBytes = max(m.largest.Swap(0), m.batchBytes*7/8)
	}
	if client.BufferedFetchRecords() == 0 {
		m.buffered.Store(0)
	}
	size := int32(min(max(float64(target)/m.perWireByte/float64(leaders), minFetch), maxFetch))
	// A quarter more, since a partition gives whole batches and so falls short of its share.
	share := (size + size/4) / int32(min(max(behind/leaders, 1), maxSharing))
	client.UpdateFetchMaxBytes(size, min(max(share, int32(m.batchBytes*9/8)), size))
	return max(int(float64(target)/m.perRecord), 1)
}
