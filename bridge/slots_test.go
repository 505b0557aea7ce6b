package bridge_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/connectors"
	"sluice/connectors/connectortest"
	"sluice/connectors/sandbox"
	"sluice/store/storetest"
)

func newSharedRig(t *testing.T, from, to string) *rig {
	db := storetest.Postgres(t)
	r := newRig(t, from, to)
	r.db = db
	return r
}

func (r *rig) join() *node {
	n := r.startNode(r.Bridge)
	r.t.Cleanup(func() { _ = n.stop() }) // a test that cares has asked already
	return n
}

// awaitAll waits until every node says the same, and leaves the rig asking the last.
func (r *rig) awaitAll(nodes []*node, what string, ok func(bridge.Status) bool) {
	r.t.Helper()
	for _, n := range nodes {
		r.engine = n.Engine
		r.await(what, ok)
	}
}

// spread matches a bridge that runs in so many slots, on so many nodes.
func spread(slots, nodes int) func(bridge.Status) bool {
	return func(s bridge.Status) bool {
		holders := map[string]bool{}
		for _, slot := range s.Slots {
			holders[slot.Node] = true
		}
		return s.State == bridge.Running && len(s.Slots) == slots && len(holders) == nodes
	}
}

func delivered(n int) func(bridge.Status) bool {
	return func(s bridge.Status) bool { return s.Totals.Delivered == int64(n) }
}

func TestAnyNodeShowsAndControlsTheWholeBridge(t *testing.T) {
	r := newSharedRig(t, "kafka", "kafka")
	records := connectortest.Numbered(0, 90, 30)
	r.send(records[:60])
	nodes := []*node{r.join(), r.join(), r.join()}
	r.awaitAll(nodes, "a slot each", spread(3, 3))
	r.awaitAll(nodes, "the whole figures", func(s bridge.Status) bool {
		return delivered(60)(s) && len(s.Lanes) == 3 && s.Lag.Counted && s.Lag.Records == 0
	})

	check(t, nodes[0].Pause(t.Context(), r.Name))
	for _, n := range nodes {
		if s := must(n.Bridge(r.Name)); s.State != bridge.Paused {
			t.Errorf("after the pause, a node says %s", s.State)
		}
	}
	r.send(records[60:])
	r.awaitAll(nodes, "the lag of all slots", func(s bridge.Status) bool { return s.Lag.Records == 30 })
	r.expect(records[:60])
	check(t, nodes[1].Resume(t.Context(), r.Name))
	r.awaitAll(nodes, "the rest", delivered(90))

	want := records
	for i, n := range nodes[:2] { // at least one of them lacks the first slot
		connectortest.Eventually(t, "a preview of all lanes", func() bool {
			return must(n.PreviewRewind(t.Context(), r.Name, connectors.Start{})).Again == 90
		})
		check(t, n.Rewind(t.Context(), r.Name, connectors.Start{}))
		want = slices.Concat(want, records)
		r.awaitAll(nodes, "everything again", func(s bridge.Status) bool {
			return s.Generation == int64(i+2) && delivered(len(want))(s) && spread(3, 3)(s)
		})
	}
	r.expect(want)
}

func TestLanesThatAreTakenOverShowNoLagOfTheirPast(t *testing.T) {
	r := newSharedRig(t, "kafka", "kafka")
	nodes := []*node{r.join(), r.join()}
	r.awaitAll(nodes, "three slots", spread(3, 2))
	r.send(connectortest.Numbered(0, 60, 30))
	drained := func(s bridge.Status) bool { return delivered(60)(s) && s.Lag.Counted && s.Lag.Records == 0 }
	r.awaitAll(nodes, "no lag", drained)
	check(t, nodes[0].stop())
	r.await("one node", func(s bridge.Status) bool {
		if s.Lag.Records > 0 {
			t.Fatalf("a lag of %d, with nothing to read", s.Lag.Records)
		}
		return spread(3, 1)(s) && drained(s)
	})
}

func TestTheNumberOfSlotsChangesUnderTrafficWithNoLossOrRepeat(t *testing.T) {
	t.Parallel()
	for _, to := range []string{"kafka", "sqs"} {
		t.Run(to, func(t *testing.T) {
			r := newSharedRig(t, "kafka", to)
			var records []connectors.Record
			flowUntil := func(n *node, what string, ok func(bridge.Status) bool) {
				connectortest.Eventually(t, what, func() bool {
					more := connectortest.Numbered(len(records), 3, 1<<30)
					r.send(more)
					records = append(records, more...)
					return ok(must(n.Bridge(r.Name)))
				})
			}
			nodes := []*node{r.join(), r.join()}
			flowUntil(nodes[0], "three slots", spread(3, 2))
			edit := func(dedup config.Dedup, ok func(bridge.Status) bool) {
				r.Dedup = dedup
				for _, n := range nodes {
					check(t, n.Apply(t.Context(), []config.Bridge{r.Bridge}, nil))
					before := len(records)
					flowUntil(n, "records under mixed settings", func(s bridge.Status) bool { return s.Totals.Delivered > int64(before) })
				}
				flowUntil(nodes[0], "the new slots", ok)
			}
			edit(config.Dedup{By: "value.n", Window: time.Hour}, spread(1, 1))
			edit(config.Dedup{}, spread(3, 2))

			client := must(kgo.NewClient(kgo.SeedBrokers(r.src.kafka.Addr())))
			defer client.Close()
			must(kadm.NewClient(client).CreatePartitions(t.Context(), 5, r.From.Name))
			flowUntil(nodes[0], "six slots for eight partitions", spread(6, 2))
			check(t, nodes[1].stop())
			flowUntil(nodes[0], "one node", spread(6, 1))
			r.awaitAll(nodes[:1], "all records", delivered(len(records)))
			r.expect(records)
		})
	}
}

func TestOneSlotRecoversWhatSeveralLeftInACrash(t *testing.T) {
	t.Parallel()
	for _, to := range []string{"kafka", "kinesis"} {
		t.Run(to, func(t *testing.T) {
			r, began := newSharedRig(t, "kafka", to), time.Now()
			records := connectortest.Numbered(0, 120, 30)
			r.send(records[:100])
			r.start()
			r.await("three slots", func(s bridge.Status) bool { return spread(3, 1)(s) && delivered(100)(s) })
			r.stop()
			r.forget(began)
			r.exec(`UPDATE slots SET unsure_from = 0, unsure_until = 0 WHERE slot = 0`)
			r.send(records[100:])
			r.Rules.Rate = 10_000
			r.start()
			r.await("no lag", func(s bridge.Status) bool { return spread(1, 1)(s) && s.Lag.Counted && s.Lag.Records == 0 })
			r.stop()
			r.expect(records)
		})
	}
}

func TestAShardWaitsForItsParentsInOtherSlots(t *testing.T) {
	r := newSharedRig(t, "kinesis", "kafka")
	stream, records := r.src.aws.Stream(r.From.Name), connectortest.Numbered(0, 300, 20)
	r.send(records[:100])
	check(t, stream.Split(stream.OpenShards()[0]))
	r.send(records[100:200])
	open := stream.OpenShards()
	check(t, stream.Merge(open[1], open[2]))
	r.send(records[200:])
	nodes := []*node{r.join(), r.join()}
	r.awaitAll(nodes, "all records", func(s bridge.Status) bool { return delivered(300)(s) && len(s.Slots) == 5 })
	r.expect(records)
}

func TestAHaltInOneSlotHoldsTheOthersUntilAnyNodeEndsIt(t *testing.T) {
	r := newSharedRig(t, "kafka", "kinesis")
	r.Format, r.OnError = connectors.Raw, config.Stop
	nodes := []*node{r.join(), r.join(), r.join()}
	r.awaitAll(nodes, "a slot each", spread(3, 3))
	if err := nodes[0].SetAside(t.Context(), r.Name); !errors.Is(err, bridge.ErrState) {
		t.Errorf("with nothing to set aside: %v", err)
	}
	r.send([]connectors.Record{{Key: []byte("tombstone")}})
	r.awaitAll(nodes, "the stop", func(s bridge.Status) bool { return s.State == bridge.Stopped })

	// A read that is under way still ends, so a few more records may go.
	sent := 0
	connectortest.Eventually(t, "every lane to fall behind", func() bool {
		r.send(connectortest.Numbered(sent, 9, 1<<30))
		sent += 9
		return !slices.ContainsFunc(must(r.engine.Bridge(r.Name)).Lanes, func(l bridge.LaneStatus) bool { return l.Lag.Records < 100 })
	})
	check(t, nodes[1].SetAside(t.Context(), r.Name))
	r.awaitAll(nodes, "the rest", func(s bridge.Status) bool {
		return s.State == bridge.Running && delivered(sent)(s) && s.DeadLetters == 1
	})
}

func TestANodeThatLosesItsLeasesDuringAWriteDoesNotDrain(t *testing.T) {
	r := newSharedRig(t, "sqs", "sqs")
	r.send(connectortest.Numbered(0, 1, 1))
	var (
		sends  atomic.Int64
		joined = make(chan *node, 1)
	)
	r.dst.aws.Intercept(func(c sandbox.Call) (v sandbox.Verdict) {
		if c.Operation == "SendMessageBatch" && sends.Add(1) == 1 {
			(<-joined).depart()
			v.Error = "ServiceUnavailable"
		}
		return v
	})
	n := r.join()
	joined <- n
	r.engine = n.Engine
	r.awaitState(bridge.Retrying, "The database is out of reach")
	if left := r.src.aws.Queue(r.From.Name).Len(); sends.Load() != 1 || left != 1 {
		t.Errorf("it sent %d times, and left %d messages", sends.Load(), left)
	}
}
