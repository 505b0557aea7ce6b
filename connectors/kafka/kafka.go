// Package kafka reads and writes Kafka topics with franz-go.
package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"sluice/connectors"
	"sluice/dialer"
)

// requestTime bounds a request that moves no records.
const requestTime = 10 * time.Second

// Settings say how to reach a cluster.
type Settings struct {
	Brokers []string
	// TLS and SASL are nil if the cluster does not use them.
	TLS  *tls.Config
	SASL sasl.Mechanism
	// ReadOnly refuses whatever would change the cluster, and commits no group offset.
	ReadOnly bool
}

// Connector reaches one cluster. Each source and sink has clients of its own, so
// that one that is stalled holds up no other.
type Connector struct {
	options  []kgo.Opt
	readOnly bool
	// client asks about topics and offsets, and gives up quickly.
	client *kgo.Client
	admin  *kadm.Client
	census census
	// stands holds what the last count found, as a map[int32]stand for each gauged.
	stands sync.Map
}

// New makes a connector, which must be closed.
func New(s Settings) (*Connector, error) {
	c := &Connector{readOnly: s.ReadOnly, options: []kgo.Opt{
		kgo.SeedBrokers(s.Brokers...), kgo.ClientID("sluice"), kgo.DisableClientMetrics(),
		kgo.Dialer(dial(s.TLS)), kgo.MetadataMinAge(250 * time.Millisecond), kgo.MetadataMaxAge(30 * time.Second),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return connectors.Backoff(min(tries+1, 7)) }),
	}}
	if s.SASL != nil {
		c.options = append(c.options, kgo.SASL(s.SASL))
	}
	var err error
	if c.client, err = c.newClient(kgo.RequestRetries(3), kgo.RequestTimeoutOverhead(5*time.Second), kgo.MaxDecompressBatchBytes(maxBatchBytes)); err != nil {
		return nil, err
	}
	c.admin = kadm.NewClient(c.client)
	return c, nil
}

// dial also guards the addresses that brokers advertise.
func dial(config *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	if config == nil {
		return dialer.New().DialContext
	}
	return (&tls.Dialer{NetDialer: dialer.New(), Config: config}).DialContext
}

// writable must be asked before anything that changes the cluster.
func (c *Connector) writable() error {
	if c.readOnly {
		return connectors.Blocked(fmt.Errorf("the connection is %w", connectors.ErrReadOnly))
	}
	return nil
}

// Close closes the connector's own connections, not those of its sources and sinks.
func (c *Connector) Close() { c.client.Close() }

func (c *Connector) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(c.options, options)...)
	if err != nil {
		return nil, connectors.Blocked(fmt.Errorf("configure the Kafka client: %w", err))
	}
	return client, nil
}

// topic is a topic as the cluster describes it now.
type topic struct {
	id [16]byte
	// identity is the topic's id. Brokers before 2.8 have none, so there a topic
	// that was made again cannot be told from the old one.
	identity   string
	partitions int32
	// leaderOf holds each partition's broker, and leaders counts those.
	leaderOf map[int32]int32
	leaders  int
}

// topic names a right if the topic may not be described. Any right implies that one,
// so the caller gives the right that it will need anyway.
func (c *Connector) topic(ctx context.Context, name, right string) (topic, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	req.AllowAutoTopicCreation = false
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil && len(resp.Topics) != 1 {
		err = kerr.UnknownTopicOrPartition
	}
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	if err != nil {
		return topic{}, connectors.NothingWritten(classify(err, name, right))
	}
	described := resp.Topics[0]
	t := topic{id: described.TopicID, identity: kadm.TopicID(described.TopicID).String(), partitions: int32(len(described.Partitions))}
	if t.id == [16]byte{} {
		t.identity = name
		if resp.ClusterID != nil {
			t.identity += "@" + *resp.ClusterID
		}
	}
	leaders := map[int32]bool{}
	t.leaderOf = make(map[int32]int32, t.partitions)
	for _, p := range described.Partitions {
		t.leaderOf[p.Partition], leaders[p.Leader] = p.Leader, true
	}
	t.leaders = max(len(leaders), 1)
	return t, nil
}

// Describe implements connectors.Connector.
func (c *Connector) Describe(ctx context.Context, name string) (connectors.Description, error) {
	t, err := c.topic(ctx, name, "Read or Write")
	if t.partitions == 1 {
		return connectors.Description{Summary: "1 partition"}, err
	}
	return connectors.Description{Summary: fmt.Sprintf("%d partitions", t.partitions)}, err
}

// offsets holds an offset for each partition.
type offsets map[int32]int64

// list asks for one kind of offset, and fails unless every partition answers.
func list(ctx context.Context, name string, kind func(context.Context, ...string) (kadm.ListedOffsets, error)) (offsets, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	listed, err := kind(ctx, name)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("list offsets: %w", classify(err, name, "Describe"))
	}
	all := offsets{}
	listed.Each(func(o kadm.ListedOffset) { all[o.Partition] = o.Offset })
	return all, nil
}

// offsetsAt gives the first offset at or after a time, or else the stable end.
func (c *Connector) offsetsAt(ctx context.Context, name string, at time.Time) (offsets, error) {
	stable, err := list(ctx, name, c.admin.ListCommittedOffsets)
	if err != nil {
		return nil, err
	}
	found, err := list(ctx, name, func(ctx context.Context, names ...string) (kadm.ListedOffsets, error) {
		return c.admin.ListOffsetsAfterMilli(ctx, max(at.UnixMilli(), 0), names...)
	})
	for partition, end := range stable {
		if offset, ok := found[partition]; ok && offset >= 0 {
			stable[partition] = min(offset, end)
		}
	}
	return stable, err
}

func laneName(partition int32) string { return strconv.Itoa(int(partition)) }
