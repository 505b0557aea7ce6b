//go:build interop

package interop

import (
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/connectors"
	"sluice/connectors/connectortest"
	"sluice/connectors/kafka"
)

func TestKafkaSuite(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"raw", "envelope", "transactional"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			connectortest.Run(t, func(t *testing.T) connectortest.Fixture {
				f := sharedBroker(t).topic(t, 3, nil).fixture(kafka.Settings{})
				if f.Transactional = mode == "transactional"; mode == "envelope" {
					f.Format = connectors.Envelope
				}
				return f
			})
		})
	}
}

// writer is a bridge's transactional sink.
type writer struct {
	connectors.Transactor
	t *testing.T
}

// recoverAs starts as the named bridge does, and returns the checkpoint that it found.
func (tp *topic) recoverAs(bridge string) (writer, connectors.Checkpoint) {
	tp.t.Helper()
	spec := connectors.SinkSpec{Name: tp.name, Bridge: bridge, Source: "source", Transactional: true}
	sink, err := tp.fixture(kafka.Settings{}).Connector.OpenSink(tp.t.Context(), spec)
	check(tp.t, err)
	tp.t.Cleanup(func() { _ = sink.Close() })
	w := writer{sink.(connectors.Transactor), tp.t}
	found, err := w.Recover(tp.t.Context())
	check(tp.t, err)
	return w, found
}

func (tp *topic) expectCheckpoint(bridge string, want connectors.Checkpoint) {
	tp.t.Helper()
	if _, found := tp.recoverAs(bridge); !reflect.DeepEqual(found, want) {
		tp.t.Errorf("found the checkpoint %+v, want %+v", found, want)
	}
}

func (w writer) commit(records []connectors.Record, change connectors.Checkpoint) error {
	entries := make([]connectors.Entry, len(records))
	for i := range records {
		entries[i].Record = &records[i]
	}
	return w.Commit(w.t.Context(), entries, change)
}

func at(offset int64) connectors.Checkpoint {
	return connectors.Checkpoint{Generation: 1, Positions: connectors.Positions{"0": {Offset: offset}}}
}

// transaction is what the coordinator knows of a bridge, or zero.
func transaction(t *testing.T, admin *kadm.Client, bridge string) kadm.ListedTransaction {
	listed, err := admin.ListTransactions(t.Context(), nil, nil)
	check(t, err)
	for id, txn := range listed {
		if strings.HasPrefix(id, "sluice."+bridge+".") {
			return txn
		}
	}
	return kadm.ListedTransaction{}
}

// abandon writes in a transaction that it never ends, as a killed process does.
func (b *broker) abandon(t *testing.T, id string, timeout time.Duration, records ...*kgo.Record) {
	client := b.client(t, kgo.TransactionalID(id), kgo.TransactionTimeout(timeout))
	check(t, client.BeginTransaction())
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
	client.Close()
}

func TestKafkaFencesTheFirstOfTwoSinks(t *testing.T) {
	t.Parallel()
	tp, bridge, records := sharedBroker(t).topic(t, 3, nil), unique("bridge"), connectortest.Numbered(0, 60, keys)
	first, _ := tp.recoverAs(bridge)
	check(t, first.commit(records[:20], at(20)))
	second, found := tp.recoverAs(bridge)
	if !reflect.DeepEqual(found, at(20)) {
		t.Errorf("the second sink found %+v", found)
	}
	if err := first.commit(records[20:], at(60)); err == nil || !strings.Contains(err.Error(), "another Sluice") {
		t.Errorf("the fenced sink was answered %v", err)
	}
	check(t, second.commit(records[20:40], at(40)))
	tp.expect(records[:40])

	if found, err := first.Recover(t.Context()); err != nil || !reflect.DeepEqual(found, at(40)) {
		t.Errorf("the first sink recovered %+v, %v", found, err)
	}
	check(t, first.commit(records[40:], at(60)))
	tp.expect(records)
}

func TestKafkaAbortsAnAbandonedTransactionAtRecovery(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	tp, bridge, records := b.topic(t, 1, nil), unique("bridge"), connectortest.Numbered(0, 2, keys)
	w, _ := tp.recoverAs(bridge)
	check(t, w.commit(records, at(2)))
	id := transaction(t, tp.admin, bridge).TxnID
	abandoned := []*kgo.Record{{Topic: tp.name, Value: []byte("never committed")}}
	for _, r := range b.existingTopic(t, kafka.CheckpointTopic).scan(kgo.ReadUncommitted()) {
		if strings.HasPrefix(string(r.Key), id) {
			abandoned = append(abandoned, &kgo.Record{Topic: kafka.CheckpointTopic, Key: r.Key})
		}
	}
	// No time-out ends this one while the test runs.
	b.abandon(t, id, 15*time.Minute, abandoned...)
	tp.expectCheckpoint(bridge, at(2))
	tp.expect(records)
}

func TestKafkaAbortedRecordsAreNotReadFromAFullFetch(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	tp := b.topic(t, 1, nil)
	writer := b.client(t, kgo.TransactionalID(unique("writer")), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for i := range 40 {
		check(t, writer.BeginTransaction())
		check(t, writer.ProduceSync(t.Context(), &kgo.Record{Topic: tp.name, Value: fmt.Appendf(nil, "%20000d", i)}).FirstErr())
		check(t, writer.EndTransaction(t.Context(), i%2 == 1))
	}
	for i, r := range tp.fixture(kafka.Settings{}).Read(t).Await(20) {
		if got := strings.TrimSpace(string(r.Value)); got != fmt.Sprint(2*i+1) {
			t.Fatalf("record %d is %s", i, got)
		}
	}
}

func TestKafkaRecordsThatOnlyTheBrokerRefuses(t *testing.T) {
	t.Parallel()
	refusals := map[string]struct {
		settings map[string]*string
		// hidden keeps the topic's settings from the sink.
		hidden bool
		spoil  func(*connectors.Record)
		cause  string
	}{
		"no key": {
			map[string]*string{"cleanup.policy": new("compact")}, true, func(r *connectors.Record) { r.Key = nil }, connectors.CauseInvalid,
		},
		"too large": {
			map[string]*string{"max.message.bytes": new("20000")}, true, func(r *connectors.Record) {
				r.Value = make([]byte, 30000)
				rand.Read(r.Value)
			}, connectors.CauseTooLarge,
		},
		// The small limit puts several batches of each partition in flight.
		"only just too old": {
			map[string]*string{"message.timestamp.before.max.ms": new("3600000"), "max.message.bytes": new("600")}, false,
			func(r *connectors.Record) { r.Time = r.Time.Add(-time.Hour - time.Second) }, "time out of range",
		},
	}
	for name, c := range refusals {
		for mode, transactional := range map[string]bool{"transactional": true, "idempotent": false} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				b := sharedBroker(t)
				tp, settings := b.topic(t, 2, c.settings), kafka.Settings{}
				if c.hidden {
					settings = b.user(t, append(transactionRights, onTopic(kadm.OpWrite, tp.name), onTopic(kadm.OpCreate, kafka.CheckpointTopic))...).settings()
				}
				f := tp.fixture(settings)
				f.Transactional = transactional
				records, bad := connectortest.Numbered(0, 300, keys), []int{0, 137, 299}
				for _, i := range bad {
					c.spoil(&records[i])
				}
				var want []connectors.Record
				for i, err := range connectortest.Send(t, f.Sink(t), records) {
					if slices.Contains(bad, i) != (connectors.CauseOf(err) == c.cause) {
						t.Errorf("record %d was answered %v", i, err)
					} else if err == nil {
						want = append(want, records[i])
					}
				}
				tp.expect(want)
			})
		}
	}
}
