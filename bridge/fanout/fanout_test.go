package fanout_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"

	"sluice/bridge/config"
	"sluice/bridge/node"
	"sluice/bridge/setup"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/store/storetest"
)

type world struct {
	*nodetest.World
	t      *testing.T
	client *kinesis.Client
	stream *string
}

func newWorld(t *testing.T) world {
	w := nodetest.New(t)
	stream := nodetest.Must(w.AWS.CreateStream("in", sandbox.StreamOptions{}))
	nodetest.Must(w.AWS.CreateQueue("out", nil))
	return world{w, t, kinesis.NewFromConfig(w.AWS.Config()), new(stream.ARN())}
}

func file(polling string, fannedOut ...string) string {
	text := nodetest.Connections + fmt.Sprintf("bridges:\n  %s: {from: kinesis://prod/in, to: sqs://prod/out}\n", polling)
	for _, name := range fannedOut {
		text += fmt.Sprintf("  %s: {from: kinesis://prod/in, to: sqs://prod/out, fan_out: true}\n", name)
	}
	return text
}

func (w world) expect(want ...string) {
	w.t.Helper()
	nodetest.Eventually(w.t, fmt.Sprint("the consumers ", want), func() bool {
		var names []string
		for _, c := range nodetest.Must(w.client.ListStreamConsumers(w.t.Context(), &kinesis.ListStreamConsumersInput{StreamARN: w.stream})).Consumers {
			names = append(names, *c.ConsumerName)
		}
		return slices.Equal(slices.Sorted(slices.Values(names)), want)
	})
}

func (w world) expectRecords(n *node.Node, want string) {
	w.t.Helper()
	nodetest.Eventually(w.t, "the records "+want, func() bool { return fmt.Sprint(nodetest.Must(n.Store.FanOuts(w.t.Context()))) == want })
}

func TestAConsumerGoesWithItsBridgeOrItsSetting(t *testing.T) {
	w := newWorld(t)
	nodetest.Must(w.client.RegisterStreamConsumer(t.Context(), &kinesis.RegisterStreamConsumerInput{StreamARN: w.stream, ConsumerName: new("sluice-x")}))

	n, stop := w.Start(file("x", "a", "b", "c", "d"), node.Options{})
	w.expect("sluice-a", "sluice-b", "sluice-c", "sluice-d", "sluice-x")
	nodetest.Must(0, n.Setup.Reload(t.Context(), w.Load(file("a", "c", "d"))))
	w.expect("sluice-c", "sluice-d", "sluice-x")
	stop()
	n, _ = w.Start(file("a", "d"), node.Options{})
	w.expect("sluice-d", "sluice-x")
	w.expectRecords(n, "[{d kinesis://prod/in}]")
}

func TestAConsumerStaysWhileAnotherNodeHasItsBridge(t *testing.T) {
	db := storetest.Postgres(t)
	w := newWorld(t)
	w.DB = db
	a, _ := w.Start(file("x", "a"), node.Options{Name: "a"})
	w.expect("sluice-a")
	// A paused bridge would not register its consumer again.
	nodetest.Must(0, a.Engine.Pause(t.Context(), "a"))
	b, _ := w.Start(file("x", "b"), node.Options{Name: "b"})
	w.expect("sluice-a", "sluice-b")
	nodetest.Must(0, b.Setup.Reload(t.Context(), w.Load(file("x"))))
	w.expectRecords(b, "[{a kinesis://prod/in}]")
	w.expect("sluice-a")
}

func TestAConsumerStaysWhenItsStreamIsReachedByAnotherConnection(t *testing.T) {
	w := newWorld(t)
	from := func(connection string) string {
		return nodetest.Connections + "  other: {type: aws, region: us-east-1, endpoint: \"$AWS\", emulator: true}\n" +
			"bridges:\n  a: {from: kinesis://" + connection + "/in, to: sqs://prod/out, fan_out: true}\n"
	}
	n, _ := w.Start(from("prod"), node.Options{})
	w.expect("sluice-a")
	nodetest.Must(0, n.Engine.Pause(t.Context(), "a"))
	nodetest.Must(0, n.Setup.Reload(t.Context(), w.Load(from("other"))))
	w.expectRecords(n, "[{a kinesis://other/in}]")
	w.expect("sluice-a")
}

func TestAConsumerWaitsForAStoredBridgeThatIsOutOfEffect(t *testing.T) {
	w := newWorld(t)
	n, stop := w.Start(nodetest.Connections+"  other: {type: aws, region: us-east-1, endpoint: \"$AWS\", emulator: true}\n", node.Options{})
	ref := func(name string) setup.Ref { return setup.Ref{Kind: setup.Bridge, Name: name} }
	for name, from := range map[string]string{"a": "kinesis://prod/in", "all": "kinesis://prod/i*", "shadowed": "kinesis://prod/in"} {
		nodetest.Must(n.Setup.Save(t.Context(), "ada", setup.Edit{Ref: ref(name), Bridge: config.Spec{From: from, To: "sqs://other/out", FanOut: true}}))
	}
	w.expect("sluice-a", "sluice-all--in", "sluice-shadowed")
	stop()

	// The file has lost the destinations' connection, and has a bridge that polls in the place of one.
	n, _ = w.Start(file("shadowed"), node.Options{})
	w.expect("sluice-a", "sluice-all--in")
	nodetest.Must(n.Setup.Save(t.Context(), "ada", setup.Edit{Ref: ref("a"), Delete: true, Base: 1}))
	w.expectRecords(n, "[{all--in kinesis://prod/in}]")
	w.expect("sluice-all--in")
}
