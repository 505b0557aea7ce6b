package kafka_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/connectors"
	"sluice/connectors/connectortest"
)

func produce(t *testing.T, client *kgo.Client, partition int32, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, v := range values {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(v)})
	}
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func values(records []connectortest.Read) (all []string) {
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return all
}

func TestOnlyCommittedRecordsAreReadOrCountedAsLag(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	writer := c.client(kgo.TransactionalID("writer"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		check(t, writer.BeginTransaction())
		if end == kgo.TryCommit {
			produce(t, writer, 0, "a", "b", "c")
		} else {
			produce(t, writer, 0, "aborted", "aborted")
		}
		check(t, writer.EndTransaction(t.Context(), end))
	}
	check(t, writer.BeginTransaction())
	produce(t, writer, 0, "open", "open")

	r := c.Read(t)
	want := []connectors.Backlog{{Lane: "0", Records: 0, Uncommitted: 2}}
	connectortest.Eventually(t, "no lag", func() bool {
		return slices.Equal(must(c.Connector.(connectors.Gauge).Backlog(t.Context(), connectors.SourceSpec{Name: topic}, r.Positions())), want)
	})
	if got := values(r.Records()); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("read %q", got)
	}
}

func TestProgressShowsAsAConsumerGroupForBridgesOnly(t *testing.T) {
	t.Parallel()
	c := start(t, 2, nil)
	produce(t, c.client(), 1, "a", "b", "c")
	for _, bridge := range []string{"", "mirror"} {
		r := connectortest.StartReader(t, must(c.Connector.OpenSource(t.Context(), connectors.SourceSpec{Name: topic, Bridge: bridge})), nil, true)
		r.Await(3)
		r.Stop()
	}
	if groups := must(c.admin().ListGroups(t.Context())).Groups(); !slices.Equal(groups, []string{"sluice-mirror"}) {
		t.Fatalf("got the groups %q", groups)
	}
	committed := must(c.admin().FetchOffsets(t.Context(), "sluice-mirror"))[topic]
	if len(committed) != 2 || committed[0].At != 0 || committed[1].At != 3 {
		t.Errorf("committed %+v", committed)
	}
}

func TestExpiredRecordsAreAGapAndReadingGoesOnAtTheOldest(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	writer := c.client()
	for i := range 100 {
		// Times that fall would mislead a reset by time.
		check(t, writer.ProduceSync(t.Context(), &kgo.Record{Timestamp: time.Now().Add(-time.Duration(i) * time.Minute)}).FirstErr())
	}
	check(t, c.Cluster.DeleteRecords(topic, 0, 50))
	r := connectortest.StartReader(t, c.Source(t), connectors.Positions{"0": {Offset: 10}}, true)
	if got := r.Await(50); got[0].Offset != 50 {
		t.Errorf("went on at %d", got[0].Offset)
	}
	if gaps := r.Gaps(); len(gaps) != 1 || !strings.Contains(gaps[0], "10 to 49") {
		t.Errorf("got the gaps %q", gaps)
	}
}

func TestRecordsThatExpireWhileReadingAreAGap(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	writer := c.client()
	produce(t, writer, 0, "first")
	var held atomic.Bool
	release := make(chan struct{})
	c.Cluster.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if topics := req.(*kmsg.FetchRequest).Topics; len(topics) == 1 && topics[0].Partitions[0].FetchOffset == 1 && !held.Swap(true) {
			c.Cluster.SleepControl(func() { <-release })
		}
		return nil, nil, false
	})
	r := c.Read(t)
	connectortest.Eventually(t, "the second fetch", held.Load)
	produce(t, writer, 0, "gone", "gone")
	produce(t, writer, 0, "last")
	check(t, c.Cluster.DeleteRecords(topic, 0, 3))
	close(release)
	if got := values(r.Await(2)); !slices.Equal(got, []string{"first", "last"}) {
		t.Errorf("read %q", got)
	}
	if gaps := r.Gaps(); len(gaps) != 1 || !strings.Contains(gaps[0], "1 to 2") {
		t.Errorf("got the gaps %q", gaps)
	}
}

func TestARecreatedTopicEndsTheRun(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	produce(t, c.client(), 0, "old")
	source := c.Source(t)
	r := connectortest.StartReader(t, source, nil, true)
	r.Await(1)
	check(t, c.Cluster.DeleteTopic(topic))
	check(t, c.Cluster.CreateTopic(topic, 1, nil))
	produce(t, c.client(), 0, "new", "new", "new")
	if err := r.Wait(); !errors.Is(err, connectors.ErrReplaced) || len(r.Records()) != 1 {
		t.Errorf("ended with %v after %q", err, values(r.Records()))
	}
	if c.Source(t).Identity() == source.Identity() {
		t.Error("the new topic has the old one's identity")
	}
}

func TestACheckpointPastTheEndEndsTheRun(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	if err := connectortest.StartReader(t, c.Source(t), connectors.Positions{"0": {Offset: 7}}, true).Wait(); !errors.Is(err, connectors.ErrReplaced) {
		t.Errorf("ended with %v", err)
	}
}

func TestAnAddedPartitionIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	r := connectortest.StartReader(t, c.Source(t), c.Locate(t, connectors.Start{Latest: true}), true)
	produce(t, c.client(), 0, "a")
	r.Await(1)
	check(t, must(c.admin().CreatePartitions(t.Context(), 1, topic)).Error())
	produce(t, c.client(), 1, "b")
	if got := r.Await(2)[1]; got.Lane != "1" || string(got.Value) != "b" {
		t.Errorf("read %q from partition %s", got.Value, got.Lane)
	}
}

func TestAStartTimeAndAnEndTimeCutTheLog(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	writer, now := c.client(), time.Now()
	for hours, value := range []string{"a", "b", "c", "d"} {
		check(t, writer.ProduceSync(t.Context(), &kgo.Record{Value: []byte(value), Timestamp: now.Add(time.Duration(hours-4) * time.Hour)}).FirstErr())
	}
	source := must(c.Connector.OpenSource(t.Context(), connectors.SourceSpec{Name: topic, Until: now.Add(-90 * time.Minute)}))
	r := connectortest.StartReader(t, source, c.Locate(t, connectors.Start{Time: now.Add(-210 * time.Minute)}), true)
	check(t, r.Wait())
	if got := values(r.Records()); !slices.Equal(got, []string{"b", "c"}) {
		t.Errorf("read %q", got)
	}
}

func TestABatchOverTheDecompressionCapStopsItsPartitionAlone(t *testing.T) {
	t.Parallel()
	c := start(t, 2, nil)
	writer := c.client(kgo.ProducerBatchMaxBytes(64<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	check(t, writer.ProduceSync(context.Background(), &kgo.Record{Value: bytes.Repeat([]byte("x"), 33<<20)}).FirstErr())
	r := c.Read(t)
	connectortest.Eventually(t, "the error", func() bool { return r.Trouble("0") != nil })
	if err := r.Trouble("0"); connectors.ClassOf(err) != connectors.ClassBlocked || !strings.Contains(err.Error(), "offset 0 decompresses to more than 32 MiB") {
		t.Errorf("got %v", err)
	}
	produce(t, writer, 1, "fine")
	if got := values(r.Await(1)); !slices.Equal(got, []string{"fine"}) {
		t.Errorf("read %.20q", got)
	}
}

func TestHighlyCompressedRecordsAllArriveInOrder(t *testing.T) {
	t.Parallel()
	c := start(t, 4, nil)
	writer := c.client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	value := strings.Repeat("x", 900<<10)
	for i := range 64 {
		produce(t, writer, int32(i%4), value)
	}
	next := map[string]int64{}
	for _, r := range c.Read(t).Await(64) {
		if r.Offset != next[r.Lane] || string(r.Value) != value {
			t.Fatalf("partition %s gave offset %d with %d bytes, want offset %d", r.Lane, r.Offset, len(r.Value), next[r.Lane])
		}
		next[r.Lane]++
	}
}

func TestAnOutageIsTroubleThatClears(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	r := c.Read(t)
	c.Down()
	connectortest.Eventually(t, "trouble", func() bool { return r.Trouble("") != nil })
	c.Up()
	produce(t, c.client(), 0, "a")
	r.Await(1)
	connectortest.Eventually(t, "no trouble", func() bool { return r.Trouble("") == nil && r.Trouble("0") == nil })
}

func TestAbortedRecordsAreNotReadFromAFullFetch(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	writer := c.client(kgo.TransactionalID("writer"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	var want []string
	for i := range 40 {
		value, commit := fmt.Sprintf("%20000d", i), i%2 == 1
		check(t, writer.BeginTransaction())
		produce(t, writer, 0, value)
		if check(t, writer.EndTransaction(t.Context(), kgo.TransactionEndTry(commit))); commit {
			want = append(want, value)
		}
	}
	if got := values(c.Read(t).Await(len(want))); !slices.Equal(got, want) {
		t.Errorf("read %v", strings.Fields(strings.Join(got, "")))
	}
}

func TestAbortedRecordsBeforeAnOpenTransactionAreNoLag(t *testing.T) {
	t.Parallel()
	c := start(t, 1, nil)
	aborting, open := c.client(kgo.TransactionalID("aborting")), c.client(kgo.TransactionalID("open"), kgo.TransactionTimeout(10*time.Minute))
	produce(t, c.client(), 0, "a")
	check(t, errors.Join(aborting.BeginTransaction(), open.BeginTransaction()))
	produce(t, aborting, 0, "aborted", "aborted")
	produce(t, open, 0, "open")
	check(t, aborting.EndTransaction(t.Context(), kgo.TryAbort))
	lag := func(at connectors.Positions) int64 {
		return must(c.Connector.(connectors.Gauge).Backlog(t.Context(), connectors.SourceSpec{Name: topic, Bridge: "b"}, at))[0].Records
	}
	for range 3 {
		if n := lag(nil); n != 3 {
			t.Fatalf("a reader that has read nothing is %d offsets behind", n)
		}
	}
	r := c.Read(t)
	r.Await(1)
	connectortest.Eventually(t, "no lag", func() bool { return lag(r.Positions()) == 0 })
}
