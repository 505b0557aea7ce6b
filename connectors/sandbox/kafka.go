package sandbox

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka is an in-process Kafka cluster.
type Kafka struct {
	// Cluster is the fake itself, for its control functions.
	Cluster *kfake.Cluster

	addrs []string
	gate  gate
	lost  atomic.Int64

	mu       sync.Mutex
	faults   KafkaFaults
	dice     *dice
	loseNext map[kmsg.Key]int
}

// KafkaFaults are faults on the connections to a cluster. Losing replies needs
// plaintext connections: it does not work together with kfake.TLS.
type KafkaFaults struct {
	Seed uint64
	// Delay is added to every reply. Pipelined requests wait side by side.
	Delay time.Duration
	// LoseReplies is the fraction of requests that are applied, after which the
	// connection is cut. The handshake that opens a connection is spared.
	LoseReplies float64
}

// StartKafka starts one broker on the loopback port, or on a free one if port
// is 0. The options go to kfake; with port 0, kfake.NumBrokers adds brokers.
func StartKafka(port int, opts ...kfake.Opt) (*Kafka, error) {
	k := &Kafka{loseNext: map[kmsg.Key]int{}}
	base := []kfake.Opt{kfake.NumBrokers(1), kfake.ListenFn(k.listen)}
	if port != 0 {
		base = append(base, kfake.Ports(port))
	}
	cluster, err := kfake.NewCluster(append(base, opts...)...)
	if err != nil {
		return nil, fmt.Errorf("start sandbox kafka: %w", err)
	}
	hideAborted(cluster)
	k.Cluster, k.addrs = cluster, cluster.ListenAddrs()
	return k, nil
}

// Addr returns the host:port of the first broker.
func (k *Kafka) Addr() string { return k.addrs[0] }

// Addrs returns the host:port of every broker.
func (k *Kafka) Addrs() []string { return k.addrs }

// Close stops the cluster and cuts its connections.
func (k *Kafka) Close() {
	k.Cluster.Close()
	k.Down()
}

// Down cuts every connection and resets new ones until Up. The data is kept.
func (k *Kafka) Down() { k.gate.setDown(true) }

// Up accepts connections again, on the same ports.
func (k *Kafka) Up() { k.gate.setDown(false) }

// SetFaults replaces the faults, on open connections too.
func (k *Kafka) SetFaults(f KafkaFaults) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.faults, k.dice = f, newDice(f.Seed)
}

// LoseNextReply applies the next request with the key, such as kmsg.EndTxn,
// and cuts its connection in place of the reply. Calls add up.
func (k *Kafka) LoseNextReply(key kmsg.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.loseNext[key]++
}

// LostReplies returns how many replies were really lost.
func (k *Kafka) LostReplies() int { return int(k.lost.Load()) }

func (k *Kafka) losesReplyTo(key kmsg.Key) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.loseNext[key] > 0 {
		k.loseNext[key]--
		return true
	}
	handshake := key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
	return !handshake && k.dice.roll(k.faults.LoseReplies)
}

func (k *Kafka) delay() time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.faults.Delay
}

func (k *Kafka) listen(network, address string) (net.Listener, error) {
	l, err := k.gate.listen(network, address)
	if err != nil {
		return nil, err
	}
	return kafkaListener{l, k}, nil
}
