package node_test

import (
	"slices"
	"testing"

	"sluice/bridge/alert"
	"sluice/bridge/node"
	"sluice/nodetest"
)

func TestAClusterThatIsDownAlertsWithoutABridge(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t)
	w.Kafka.Close()
	n, _ := w.Start(nodetest.Connections+"alerts: {rules: {unreachable: {for: 0s}}}", node.Options{})
	nodetest.Eventually(t, "the alert", func() bool {
		return slices.EqualFunc(n.Alerts.Firing(), []string{"Connection east cannot be reached"}, func(f alert.Firing, title string) bool { return f.Title == title })
	})
}
