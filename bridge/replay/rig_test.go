package replay_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/inbox"
	"sluice/bridge/replay"
	"sluice/codec"
	"sluice/connectors"
	"sluice/connectors/awsconn"
	"sluice/connectors/connectortest"
	"sluice/connectors/kafka"
	"sluice/connectors/kinesis"
	"sluice/connectors/lambda"
	"sluice/connectors/sandbox"
	"sluice/connectors/sns"
	"sluice/connectors/sqs"
	"sluice/store"
	"sluice/store/storetest"
	"sluice/testkit"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func must[T any](v T, err error) T { return testkit.Must(v, err) }

var check = testkit.Check

// rig is a whole gateway on the sandbox, without its dashboard.
type rig struct {
	t          testing.TB
	ctx        context.Context
	kafka      *sandbox.Kafka
	aws        *sandbox.AWS
	connectors map[connectors.Kind]connectors.Connector
	db         string
	bridges    []config.Bridge
	codec      *codec.Codec

	store   *store.Store
	engine  *bridge.Engine
	inbox   *inbox.Inbox
	replays *replay.Manager
	stop    func()
}

func newRig(t testing.TB) *rig {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	r := &rig{t: t, ctx: t.Context(), kafka: must(sandbox.StartKafka(0)), aws: must(sandbox.StartAWS(0)), db: storetest.Database(t)}
	t.Cleanup(r.kafka.Close)
	t.Cleanup(r.aws.Close)
	k, cfg := must(kafka.New(kafka.Settings{Brokers: r.kafka.Addrs()})), awsconn.Tune(r.aws.Config())
	t.Cleanup(k.Close)
	r.connectors = map[connectors.Kind]connectors.Connector{
		connectors.Kafka: k, connectors.Kinesis: kinesis.New(cfg), connectors.SQS: sqs.New(cfg), connectors.SNS: sns.New(cfg), connectors.Lambda: lambda.New(cfg),
	}
	r.stop = func() {}
	t.Cleanup(func() { r.stop() })
	r.restart()
	return r
}

func (r *rig) Connector(a connectors.Address) (connectors.Connector, error) {
	if c := r.connectors[a.Kind]; c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("no connection reaches %q", a)
}

func (r *rig) restart() {
	r.stop()
	r.store = must(store.Open(r.ctx, r.db))
	r.engine = must(bridge.New(r.ctx, bridge.Options{Store: r.store, Directory: r, Bridges: r.bridges}))
	r.inbox = inbox.New(inbox.Options{Store: r.store, Directory: r, Connections: []inbox.Connection{{Name: "k", Type: "kafka"}, {Name: "a", Type: "aws"}}})
	r.replays = replay.New(replay.Options{Store: r.store, Directory: r, Engine: r.engine, Inbox: r.inbox, Codec: r.codec})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = r.engine.Run(ctx) })
	running.Go(func() { _ = r.inbox.Run(ctx) })
	running.Go(func() { _ = r.replays.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
		check(r.t, r.store.Close())
	}
}

func (r *rig) topic(name string, configs map[string]string) connectors.Address {
	check(r.t, r.kafka.Cluster.CreateTopic(name, 3, configs))
	return connectors.Address{Kind: connectors.Kafka, Connection: "k", Name: name}
}

func queueAddress(q *sandbox.Queue) connectors.Address {
	return connectors.Address{Kind: connectors.SQS, Connection: "a", Name: q.Name()}
}

func (r *rig) fixture(a connectors.Address) connectortest.Fixture {
	return connectortest.Fixture{Connector: r.connectors[a.Kind], Address: a, Format: connectors.Raw}
}

// read returns all that a log holds.
func (r *rig) read(a connectors.Address) (all []connectors.Record) {
	check(r.t, bridge.Tail(r.ctx, r, bridge.TailOptions{From: a, Until: time.Now(), Each: func(_ string, records []connectors.Record) error {
		for _, record := range records {
			all = append(all, record.Clone())
		}
		return nil
	}}))
	return all
}

// expect checks that a log holds these values, once each and in order per key.
func (r *rig) expect(a connectors.Address, want []connectors.Record) {
	r.t.Helper()
	byKey := func(records []connectors.Record) map[string][]string {
		values := map[string][]string{}
		for _, record := range records {
			values[string(record.Key)] = append(values[string(record.Key)], string(record.Value))
		}
		return values
	}
	got := r.read(a)
	gotByKey := byKey(got)
	for key, values := range byKey(want) {
		if !slices.Equal(gotByKey[key], values) {
			r.t.Fatalf("key %s has %.300q, want %.300q", key, gotByKey[key], values)
		}
	}
	if len(got) != len(want) {
		r.t.Fatalf("%s holds %d records, want %d", a, len(got), len(want))
	}
}

// park stores records as the letters of a bridge into the address. Their ids fall as
// their offsets rise, so that only the order of their places is the right one.
func (r *rig) park(to connectors.Address, records []connectors.Record) {
	letters := make([]store.DeadLetter, len(records))
	for i, record := range records {
		record.Offset = int64(i)
		letters[len(records)-1-i] = store.DeadLetter{Record: record, Failure: store.Failure{
			Kinship: store.Kinship{Bridge: "b", Destination: to, Cause: fmt.Sprint("cause ", i%2)}, Holder: "b", Lane: "0", FailedAt: time.Now(),
		}}
	}
	for chunk := range slices.Chunk(letters, 5000) {
		must(r.store.Add(r.ctx, chunk))
	}
}

// deadLetters makes a queue with a DLQ, and has n messages fail into that.
func (r *rig) deadLetters(suffix string, n int) (origin, dlq *sandbox.Queue) {
	origin = must(r.aws.CreateQueue("work"+suffix, map[string]string{"VisibilityTimeout": "1"}))
	dlq = must(r.aws.CreateQueue("work-dlq"+suffix, nil))
	check(r.t, origin.RedriveTo(dlq, 1))
	for i := range n {
		m := sandbox.Message{Body: fmt.Sprintf(`{"n":%d}`, i), Attributes: map[string]sandbox.Attribute{"amount": {Type: "Number", Value: "7"}}}
		if suffix != "" {
			m.Group, m.DedupID = fmt.Sprint("group-", i%3), fmt.Sprint(i)
		}
		check(r.t, origin.Send(m))
	}
	for dlq.Len() < n {
		fail(origin)
	}
	check(r.t, r.inbox.Discover(r.ctx))
	return origin, dlq
}

// fail is one pass of a consumer that is broken.
func fail(q *sandbox.Queue) {
	q.Consume(func(sandbox.Message) bool { return false })
	q.LapseVisibility()
}

func (r *rig) load(q *sandbox.Queue, mode inbox.Mode) {
	began := time.Now()
	check(r.t, r.inbox.StartLoad(r.ctx, queueAddress(q), mode))
	connectortest.Eventually(r.t, "the load", func() bool {
		queue, _ := r.inbox.Queue(queueAddress(q))
		return queue.Loading == nil && queue.Last != nil && !queue.Last.Ended.Before(began)
	})
}

func (r *rig) start(req replay.Request, c replay.Controls) int64 {
	r.t.Helper()
	draft, err := r.replays.Preview(r.ctx, req)
	check(r.t, err)
	_, err = r.replays.Start(r.ctx, draft.ID, c)
	check(r.t, err)
	return draft.ID
}

func (r *rig) await(id int64, what string, ok func(replay.Job) bool) (job replay.Job) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the job: %+v", job)
		}
	}()
	connectortest.Eventually(r.t, what, func() bool {
		job = must(r.replays.Job(r.ctx, id))
		return ok(job)
	})
	return job
}

// end waits for a state, and checks the outcomes.
func (r *rig) end(id int64, state replay.State, want store.Outcomes) {
	r.t.Helper()
	job := r.await(id, string(state), func(j replay.Job) bool { return j.State == state })
	if job.Outcomes != want {
		r.t.Fatalf("%s with %+v, want %+v", state, job.Outcomes, want)
	}
}

func (r *rig) letters(state store.State) []store.DeadLetterSummary {
	return must(r.store.Summaries(r.ctx, store.IDs(must(r.store.Find(r.ctx, store.Filter{State: state}, 0, 1<<20)))))
}
