package fanout_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"

	"sluice/bridge/node"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
)

func TestAConsumerGoesWithItsBridgeOrItsSetting(t *testing.T) {
	w := nodetest.New(t)
	stream := nodetest.Must(w.AWS.CreateStream("in", sandbox.StreamOptions{}))
	nodetest.Must(w.AWS.CreateQueue("out", nil))
	file := func(polling string, fannedOut ...string) string {
		text := nodetest.Connections + fmt.Sprintf("bridges:\n  %s: {from: kinesis://prod/in, to: sqs://prod/out}\n", polling)
		for _, name := range fannedOut {
			text += fmt.Sprintf("  %s: {from: kinesis://prod/in, to: sqs://prod/out, fan_out: true}\n", name)
		}
		return text
	}
	client := kinesis.NewFromConfig(w.AWS.Config())
	expect := func(want ...string) {
		t.Helper()
		nodetest.Eventually(t, fmt.Sprint("the consumers ", want), func() bool {
			var names []string
			for _, c := range nodetest.Must(client.ListStreamConsumers(t.Context(), &kinesis.ListStreamConsumersInput{StreamARN: new(stream.ARN())})).Consumers {
				names = append(names, *c.ConsumerName)
			}
			return slices.Equal(slices.Sorted(slices.Values(names)), want)
		})
	}
	nodetest.Must(client.RegisterStreamConsumer(t.Context(), &kinesis.RegisterStreamConsumerInput{StreamARN: new(stream.ARN()), ConsumerName: new("sluice-x")}))

	n, stop := w.Start(file("x", "a", "b", "c", "d"), node.Options{})
	expect("sluice-a", "sluice-b", "sluice-c", "sluice-d", "sluice-x")
	nodetest.Must(0, n.Setup.Reload(t.Context(), w.Load(file("a", "c", "d"))))
	expect("sluice-c", "sluice-d", "sluice-x")
	stop()
	n, _ = w.Start(file("a", "d"), node.Options{})
	expect("sluice-d", "sluice-x")
	nodetest.Eventually(t, "one record", func() bool { return len(nodetest.Must(n.Store.FanOuts(t.Context()))) == 1 })
}
