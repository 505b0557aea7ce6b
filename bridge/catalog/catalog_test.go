package catalog_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/bridge/catalog"
	"sluice/connectors"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
)

func TestListsEverySystem(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.NumBrokers(3))
	must(0, r.Kafka.Cluster.CreateTopic("orders", 3, map[string]string{"retention.ms": "86400000"}))
	must(0, r.Kafka.Cluster.CreateTopic("_schemas", 1, map[string]string{"cleanup.policy": "compact"}))
	client := r.client()
	r.produce(client, "orders", 0, time.Hour, 0)
	r.produce(client, "orders", 2, 2*time.Hour)
	must(r.AWS.CreateStream("clicks", sandbox.StreamOptions{Shards: 3, Retention: 48 * time.Hour}))
	work, dlq := must(r.AWS.CreateQueue("work", nil)), must(r.AWS.CreateQueue("work-dlq", nil))
	must(0, work.RedriveTo(dlq, 3))
	must(0, work.Send(sandbox.Message{Body: "a"}, sandbox.Message{Body: "b"}))
	must(must(r.AWS.CreateTopic("news", nil)).Subscribe(work, true))
	r.start(nodetest.Connections)

	if s := r.stream("kafka://east/orders"); s.Lanes != 3 || !is(s.Records, 3) || *s.Bytes == 0 || s.Retention != 24*time.Hour || !near(time.Since(s.Oldest), 2*time.Hour) || s.Backlog != nil {
		t.Errorf("%+v", s)
	}
	if s := r.stream("kafka://east/_schemas"); !s.Internal || !s.Forever {
		t.Errorf("%+v", s)
	}
	if s := r.stream("kinesis://prod/clicks"); s.Lanes != 3 || s.Retention != 48*time.Hour {
		t.Errorf("%+v", s)
	}
	if s := r.stream("sqs://prod/work"); !is(s.Backlog, 2) || s.Age != nil || s.DeadLetters.Name != "work-dlq" {
		t.Errorf("%+v", s)
	}
	if s := r.stream("sns://prod/news"); len(s.Subscribers) != 1 || s.Subscribers[0].Name != "work" {
		t.Errorf("%+v", s)
	}
	if found := r.Find(catalog.Scope{}, "WORK", 5); !slices.Equal(found, []connectors.Address{address("sqs://prod/work"), address("sqs://prod/work-dlq")}) {
		t.Error(found)
	}
	if found := r.Find(catalog.Scope{May: func(c string) bool { return c == "east" }}, "", 5); len(found) != 1 {
		t.Error(found)
	}

	r.produce(client, "orders", 1, 0, 0)
	r.refresh()
	if s := r.stream("kafka://east/orders"); s.In == nil || *s.In <= 0 {
		t.Errorf("no rate: %+v", s)
	}
	calls := r.AWS.Stats().Calls
	if calls["GetMetricData"]+calls["ReceiveMessage"]+calls["GetRecords"] > 0 {
		t.Errorf("it read, or asked CloudWatch without leave: %v", calls)
	}
}

func TestATopicThatWasJustFilledHasItsSize(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.SeedTopics(1, "orders", "quiet"))
	client := r.client()
	r.produce(client, "quiet", 0, 0)
	r.start(nodetest.Connections)
	quiet, last := *r.stream("kafka://east/quiet").Bytes, *r.stream("kafka://east/orders").Bytes
	for _, records := range []int{1, 5} {
		r.produce(client, "orders", 0, make([]time.Duration, records)...)
		r.refresh()
		size := *r.stream("kafka://east/orders").Bytes
		if size <= last || !is(r.stream("kafka://east/quiet").Bytes, quiet) {
			t.Errorf("%d more records took it from %d to %d bytes, beside %+v", records, last, size, r.stream("kafka://east/quiet"))
		}
		last = size
	}
}

func TestDeadConnectionSpoilsOnlyItsOwnRows(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	must(r.AWS.CreateQueue("work", nil))
	r.start(nodetest.Connections)
	before := r.stream("sqs://prod/work").At
	r.AWS.Down()
	r.refresh()
	for _, s := range r.Systems(catalog.Scope{}) {
		if (s.Problem != nil) != (s.Connection == "prod") {
			t.Errorf("%+v", s)
		}
	}
	if work := r.stream("sqs://prod/work"); !work.Stale || work.At != before || r.stream("kafka://east/orders").Stale {
		t.Errorf("%+v", work)
	}
	r.AWS.Up()
	if r.refresh(); r.stream("sqs://prod/work").Stale {
		t.Error("still stale")
	}
}

func TestFollowsConnections(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	must(r.AWS.CreateQueue("work", nil))
	r.start(kafkaOnly)
	r.file.Store(r.Load(nodetest.Connections))
	r.stream("kafka://east/orders")
	r.refresh()
	r.stream("sqs://prod/work")

	other := nodetest.New(t, kfake.SeedTopics(1, "elsewhere"))
	r.file.Store(other.Load(kafkaOnly))
	if r.Stream(address("kafka://east/orders")) != nil || len(r.Systems(catalog.Scope{})) != 1 {
		t.Error("rows outlived their connection")
	}
	r.refresh()
	r.stream("kafka://east/elsewhere")
}

func TestCloudWatchIsAskedOnlyWhatIsNeeded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.AWS.Advance(-10 * time.Minute)
	must(0, must(r.AWS.CreateQueue("work", nil)).Send(sandbox.Message{Body: "a"}))
	r.AWS.Advance(8 * time.Minute)
	must(0, must(r.AWS.CreateStream("clicks", sandbox.StreamOptions{})).Put(slices.Repeat([]sandbox.Record{{Key: "k"}}, 480)...))
	r.AWS.Advance(2 * time.Minute)
	must(r.AWS.CreateQueue("empty", nil))
	news, gone := must(r.AWS.CreateTopic("news", nil)), must(r.AWS.CreateQueue("gone", nil))
	must(news.Subscribe(gone, true))
	gone.Delete()
	must(0, news.Publish(sandbox.Message{Body: "a"}, sandbox.Message{Body: "b"}))
	asked := make(chan sandbox.Entry, 100)
	r.AWS.Intercept(func(c sandbox.Call) sandbox.Verdict {
		for _, e := range c.Entries {
			asked <- e
		}
		return sandbox.Verdict{}
	})
	r.start(metered)
	r.refresh()
	if work, empty := r.stream("sqs://prod/work"), r.stream("sqs://prod/empty"); work.Age == nil || !near(*work.Age, 10*time.Minute) || !is(empty.Age, 0) {
		t.Errorf("%+v\n%+v", work, empty)
	}
	if s := r.stream("sns://prod/news"); !is(s.Failures, 2) || len(asked) != 3 {
		t.Errorf("%+v, from %d figures in two rounds, where each of three is due once", s, len(asked))
	}

	r.Watch(catalog.Scope{Kind: connectors.Kinesis})
	r.refresh()
	if s := r.stream("kinesis://prod/clicks"); s.In == nil || *s.In < 2 || len(asked) != 6 {
		t.Errorf("%+v, after %d figures", s, len(asked))
	}
}

func TestMissingPermissionSpoilsOnePart(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.SeedTopics(2, "orders"))
	clicks := must(r.AWS.CreateStream("clicks", sandbox.StreamOptions{}))
	must(0, clicks.Split(clicks.OpenShards()[0]))
	must(must(r.AWS.CreateTopic("news", nil)).Subscribe(must(r.AWS.CreateQueue("work", nil)), true))
	r.AWS.Intercept(func(c sandbox.Call) sandbox.Verdict {
		if slices.Contains([]string{"ListStreamConsumers", "GetSubscriptionAttributes", "GetQueueAttributes", "GetMetricData"}, c.Operation) {
			return sandbox.Verdict{Error: "AccessDenied"}
		}
		return sandbox.Verdict{}
	})
	r.Kafka.Cluster.ControlKey(int16(kmsg.DescribeLogDirs), func(req kmsg.Request) (kmsg.Response, error, bool) {
		r.Kafka.Cluster.KeepControl()
		resp := req.ResponseKind().(*kmsg.DescribeLogDirsResponse)
		resp.ErrorCode = kerr.ClusterAuthorizationFailed.Code
		return resp, nil, true
	})
	r.start(metered + "  east: {type: kafka, brokers: [\"$KAFKA\"]}\n")
	names := func(err error, permission string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), permission) {
			t.Errorf("%v does not name %s", err, permission)
		}
	}
	details := func(text string, part connectors.Part, permission string) catalog.Details {
		t.Helper()
		d := must(r.Details(t.Context(), address(text)))
		if names(d.Withheld[part], permission); len(d.Withheld) != 1 || len(d.Settings) == 0 {
			t.Errorf("%+v", d)
		}
		return d
	}
	lanes := details("kinesis://prod/clicks", connectors.PartConsumers, "kinesis:ListStreamConsumers").LaneList
	if len(lanes) != 3 || !lanes[0].Closed || lanes[2].Parents[0] != lanes[0].Name || *lanes[2].Keys != (connectors.KeyRange{From: 0.5, To: 1}) {
		t.Errorf("%+v", lanes)
	}
	if d := details("sns://prod/news", connectors.PartSubscriptions, "sns:GetSubscriptionAttributes"); len(d.Subscriptions) != 1 {
		t.Errorf("%+v", d)
	}
	if d := details("kafka://east/orders", connectors.PartSizes, "Describe on the cluster"); len(d.LaneList) != 2 {
		t.Errorf("%+v", d)
	}
	names(r.stream("sqs://prod/work").Problem, "sqs:GetQueueAttributes")
	names(r.Systems(catalog.Scope{Kind: connectors.SQS})[0].Withheld[connectors.PartMetrics], "cloudwatch:GetMetricData")

	for _, text := range []string{"kafka://east/no", "kinesis://prod/no", "sqs://prod/no", "sns://prod/no", "kafka://prod/orders"} {
		if _, err := r.Details(t.Context(), address(text)); !errors.Is(err, connectors.ErrMissing) {
			t.Errorf("%s: %v", text, err)
		}
	}
	for range 20 {
		must(r.Details(t.Context(), address("kinesis://prod/clicks")))
	}
	if n := r.AWS.Stats().Calls["ListShards"]; n > 2 {
		t.Errorf("21 looks made %d calls", n)
	}
}

func TestCreateAndNames(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.SeedTopics(1, "_internal"))
	must(r.AWS.CreateQueue("sluice-own", nil))
	r.start(nodetest.Connections + `  east-ro: {type: kafka, brokers: ["$KAFKA"], read_only: true}
  prod-ro: {type: aws, region: us-east-1, endpoint: "$AWS", emulator: true, read_only: true}
`)
	for _, text := range []string{"kafka://east/new", "kinesis://prod/new", "sqs://prod/new.fifo", "sns://prod/new.fifo"} {
		a := address(text)
		readOnly := must(r.directory.Connector(connectors.Address{Kind: a.Kind, Connection: a.Connection + "-ro"}))
		if err := readOnly.(connectors.Creator).Create(t.Context(), a.Name, 3); !errors.Is(err, connectors.ErrReadOnly) {
			t.Errorf("%s, read-only: %v", a, err)
		}
		for range 2 {
			must(0, must(r.directory.Connector(a)).(connectors.Creator).Create(t.Context(), a.Name, 3))
		}
		if names := must(readOnly.(connectors.Lister).Names(t.Context())); !slices.Equal(names, []string{a.Name}) {
			t.Errorf("%s: %v", a, names)
		}
	}
	if r.refresh(); r.stream("kafka://east/new").Lanes != 3 || !r.stream("kinesis://prod/new").OnDemand {
		t.Error("the topic lacks its partitions, or the stream is not on demand")
	}
}
