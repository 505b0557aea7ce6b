package features

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/cmd/sluice-bench/internal/rig"
	"sluice/cmd/sluice-bench/internal/table"
	"sluice/cmd/sluice-bench/internal/workload"
	"sluice/connectors/sandbox"
)

// The input at a scale of 1.
const (
	records, recordSize, partitions = 50_000, 500, 8
	streamRecords, shards           = 5000, 4
	reshardings                     = 10
	letters, causes                 = 5000, 10
	queued                          = 500
	topics, groups, bridges, notes  = 200, 50, 10, 100
)

// largestReply is room for an export.
const largestReply = 40 << 20

// lookedQueue has as many messages as the dead-letter queue.
const lookedQueue = "invoices"

// The names of the other system's dead-letter topic and queue, which Sluice finds by itself.
const deadTopic, deadQueue = "orders-dlt", "billing-dlq"

func describeInput() string {
	return fmt.Sprintf("a topic of %s records of %d bytes in %d partitions; a stream of %s in %d shards, and one as long that was resharded %d times; "+
		"a dead-letter topic of %s with %d causes and 2 KiB stack traces; a dead-letter queue of %d; %d more topics; %d consumer groups; %d bridges; %d more audit entries",
		table.Count(records), recordSize, partitions, table.Count(streamRecords), shards, reshardings, table.Count(letters), causes, queued, topics, groups, bridges, notes)
}

var spec = workload.Spec{Seed: 7, Size: recordSize, Keys: 50_000, Header: true}

// world is the input at one scale, and a server on it.
type world struct {
	*rig.Brokers
	binary rig.Binary
	scale  int
	dir    string

	// spare takes what is sent or replayed.
	topic, stream, resharded, archive, spare rig.End
	// watched is an SNS topic, and hook an alert channel that counts its test messages.
	watched *sandbox.Topic
	hook    *httptest.Server
	tested  atomic.Int64
	// postgres has no URL if there is no server.
	postgres rig.Database

	sluice  rig.Sluice
	client  rig.Client
	stopped bool
	// reply is the last one, and at the path that it came from.
	reply *bytes.Buffer
	at    string
	// commands is the CPU time of those that have run.
	commands time.Duration
}

func (w *world) fill(ctx context.Context) (err error) {
	if w.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return err
	}
	if w.Brokers, err = rig.Start(rig.Options{FlushEvery: time.Second}); err != nil {
		return err
	}
	if w.watched, err = w.AWS.CreateTopic("announcements", nil); err != nil {
		return err
	}
	w.hook = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte(`"status":"test"`)) { // one that is cut short does not count
			w.tested.Add(1)
		}
	}))
	var failures []error
	source := func(kind rig.Kind, lanes, n int) rig.End {
		end, err := w.Source(ctx, rig.Route{From: kind}, lanes)
		for at := 0; at < n && err == nil; at += streamRecords {
			err = end.Put(ctx, spec.Records(at, at+streamRecords))
		}
		failures = append(failures, err)
		return end
	}
	w.topic, w.stream = source(rig.Kafka, partitions*w.scale, records*w.scale), source(rig.Kinesis, shards*w.scale, streamRecords*w.scale)
	w.archive, w.spare = source(rig.LakeFolder, 1, 0), source(rig.Kafka, partitions, 0)
	for i := range topics * w.scale {
		failures = append(failures, w.East.Fake.Cluster.CreateTopic(fmt.Sprint("team.events.", i), 3, nil))
	}
	return errors.Join(append(failures, w.fillGroups(ctx), w.fillDeadTopic(ctx), w.fillQueue(deadQueue), w.fillQueue(lookedQueue), w.fillResharded(ctx))...)
}

// fillResharded splits a shard and merges it again by turns.
func (w *world) fillResharded(ctx context.Context) error {
	const each = streamRecords / reshardings
	stream, err := w.AWS.CreateStream("resharded", sandbox.StreamOptions{})
	w.resharded = &rig.Stream{Stream: stream}
	for i := 0; i < reshardings*w.scale && err == nil; i++ {
		err = w.resharded.Put(ctx, spec.Records(i*each, (i+1)*each))
		if open := stream.OpenShards(); len(open) == 1 {
			err = errors.Join(err, stream.Split(open[0]))
		} else {
			err = errors.Join(err, stream.Merge(open[0], open[1]))
		}
	}
	return err
}

func (w *world) fillGroups(ctx context.Context) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(w.East.Addr), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer admin.Close()
	for i := 0; i < groups*w.scale && err == nil; i++ {
		var offsets kadm.Offsets
		offsets.AddOffset(fmt.Sprint("team.events.", i), 0, 0, -1)
		err = admin.CommitAllOffsets(ctx, fmt.Sprint("reader-", i), offsets)
	}
	return err
}

// fillDeadTopic writes what Spring Kafka would.
func (w *world) fillDeadTopic(ctx context.Context) error {
	cluster := w.East.Fake.Cluster
	if err := errors.Join(cluster.CreateTopic("orders", partitions, nil), cluster.CreateTopic(deadTopic, partitions, nil)); err != nil {
		return err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(w.East.Addr), kgo.DefaultProduceTopic(deadTopic), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer producer.Close()
	frames := strings.Repeat("\n\tat org.springframework.kafka.listener.KafkaMessageListenerContainer.doInvoke(Container.java:2854)", 20)
	var all []*kgo.Record
	for n, r := range spec.Records(0, letters*w.scale) {
		class, message := fmt.Sprintf("com.shop.Rule%dException", n%(causes*w.scale)), fmt.Sprintf("order %d was refused", n)
		all = append(all, &kgo.Record{Key: r.Key, Value: r.Value, Headers: []kgo.RecordHeader{
			{Key: workload.TraceHeader, Value: r.Trace},
			{Key: "kafka_dlt-original-topic", Value: []byte("orders")},
			{Key: "kafka_dlt-original-partition", Value: make([]byte, 4)},
			{Key: "kafka_dlt-original-offset", Value: binary.BigEndian.AppendUint64(nil, uint64(n))},
			{Key: "kafka_dlt-exception-fqcn", Value: []byte(class)},
			{Key: "kafka_dlt-exception-message", Value: []byte(message)},
			{Key: "kafka_dlt-exception-stacktrace", Value: []byte(class + ": " + message + frames)},
		}})
	}
	return producer.ProduceSync(ctx, all...).FirstErr()
}

func (w *world) fillQueue(name string) error {
	queue, err := w.AWS.CreateQueue(name, nil)
	if err != nil {
		return err
	}
	var messages []sandbox.Message
	for _, r := range spec.Records(0, queued*w.scale) {
		messages = append(messages, sandbox.Message{Body: string(r.Value)})
	}
	return queue.Send(messages...)
}

// lines are the first n records' values, as a file has them.
func lines(n int) (text []byte) {
	for i := range n {
		text = append(append(text, spec.Record(i).Value...), '\n')
	}
	return text
}

// sought is the key of the first record, as a value has it.
var sought = fmt.Sprintf(`"%s"`, spec.Record(0).Key)

// hits counts those of the first n records that have the sought key.
func hits(n int) (found int) {
	for i := range n {
		if spec.KeyOf(i) == spec.KeyOf(0) {
			found++
		}
	}
	return found
}

// bridgesFile is the server's config, with a bridge for each of some empty topics, and
// linesFile has values to send.
const bridgesFile, linesFile = "bridges.yaml", "values.jsonl"

func (w *world) writeFiles() error {
	text, err := os.ReadFile(w.file("sluice.yaml"))
	for i := range bridges * w.scale {
		text = fmt.Appendf(text, "  bridge-%d: {from: 'kafka://east/team.events.%[1]d', to: '%s', filter: value.cents > %[1]d}\n", i, w.spare.Address())
	}
	return errors.Join(err, os.WriteFile(w.file(bridgesFile), text, 0o600), os.WriteFile(w.file(linesFile), lines(records*w.scale/5), 0o600))
}

func (w *world) file(name string) string { return filepath.Join(w.dir, name) }

func (w *world) serve(ctx context.Context, env ...string) (err error) {
	if w.sluice, err = w.Serve(w.binary, w.dir, nil, env...); err == nil {
		w.stopped = false
		w.client, err = w.sluice.Client(ctx)
	}
	return err
}

func (w *world) cpu() (time.Duration, error) {
	if w.stopped {
		return w.commands, nil
	}
	server, err := w.sluice.CPU()
	return server + w.commands, err
}

func (w *world) close() {
	if w.sluice.Process != nil {
		w.sluice.Kill()
	}
	if w.hook != nil {
		w.hook.Close()
	}
	if w.Brokers != nil {
		w.Close()
	}
	_ = os.RemoveAll(w.dir) // it is only a temporary folder
}
