package bridge_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/connectors"
	"sluice/connectors/connectortest"
	"sluice/connectors/sandbox"
)

func TestAMissingDestinationBlocksAndMendsByItself(t *testing.T) {
	t.Parallel()
	for _, to := range []string{"kafka", "kinesis", "sqs", "sns"} {
		t.Run(to, func(t *testing.T) {
			r := newRig(t, "kafka", to)
			r.To.Name = "later"
			records := connectortest.Numbered(0, 20, 5)
			r.send(records)
			r.start()
			r.await("blocked, with its lag", func(s bridge.Status) bool { return s.State == bridge.Blocked && s.Lag.Records == 20 && s.Lag.Age > 0 })
			check(t, r.engine.Pause(t.Context(), r.Name))
			r.create(r.To)
			check(t, r.engine.Resume(t.Context(), r.Name))
			r.awaitDelivered(20)
			r.expect(records)
		})
	}
}

func TestALostPermissionBlocksAndParksNothing(t *testing.T) {
	r := newRig(t, "kafka", "kinesis")
	r.dst.aws.Intercept(func(c sandbox.Call) sandbox.Verdict {
		if c.Operation == "PutRecords" {
			return sandbox.Verdict{Error: "AccessDeniedException"}
		}
		return sandbox.Verdict{}
	})
	records := connectortest.Numbered(0, 500, 50)
	r.send(records)
	r.start()
	r.awaitState(bridge.Blocked, "kinesis:PutRecords")
	r.dst.aws.Intercept(nil)
	if s := r.awaitDelivered(500); s.DeadLetters != 0 {
		t.Errorf("%d dead letters", s.DeadLetters)
	}
	r.awaitState(bridge.Running, "")
	r.expect(records)
}

func TestThrottlingOfEveryCallOnFiftyShardsPasses(t *testing.T) {
	r := newRig(t, "kafka", "kinesis")
	r.To.Name = "wide"
	must(r.dst.aws.CreateStream(r.To.Name, sandbox.StreamOptions{Shards: 50}))
	r.start()
	r.awaitState(bridge.Running, "")
	r.dst.aws.SetFaults(sandbox.Faults{Throttle: 1})
	records := connectortest.Numbered(0, 2000, 2000)
	r.send(records)
	r.awaitState(bridge.Retrying, "write kinesis://dst/wide")
	r.dst.aws.SetFaults(sandbox.Faults{})
	if s := r.awaitDelivered(2000); s.DeadLetters != 0 {
		t.Errorf("%d dead letters", s.DeadLetters)
	}
	r.expect(records)
}

func TestMessagesAreHeldOnceThroughAnOutage(t *testing.T) {
	r := newRig(t, "sqs", "kafka")
	queue := r.src.aws.Queue(r.From.Name)
	check(t, queue.SetAttributes(map[string]string{"VisibilityTimeout": "2"}))
	r.src.aws.Freeze() // so that no lease lapses while the machine stalls
	r.start()
	r.awaitState(bridge.Running, "")
	r.dst.kafka.Down()
	records := connectortest.Numbered(0, 2000, 2000)
	r.send(records)
	r.awaitState(bridge.Retrying, "write kafka://dst/dst")
	r.src.aws.Advance(time.Second)
	connectortest.Eventually(t, "every held message to be renewed", func() bool {
		return !slices.ContainsFunc(queue.Messages(), func(m sandbox.Message) bool { return m.InFlight && m.VisibleAt.Sub(m.Sent) != 3*time.Second })
	})
	r.src.aws.Advance(time.Second)
	held := queue.Messages()
	inFlight := queue.Counts().InFlight
	if len(held) != 2000 || inFlight == 0 || inFlight > 1000 || slices.ContainsFunc(held, func(m sandbox.Message) bool { return m.Receives > 1 }) {
		t.Errorf("%d messages are left and %d in flight, or one was received twice", len(held), inFlight)
	}
	r.dst.kafka.Up()
	r.await("an empty queue", func(s bridge.Status) bool { return s.Totals.Delivered == 2000 && queue.Len() == 0 })
	r.expect(records)
}

func TestAFailingGroupHoldsUpNoOther(t *testing.T) {
	r := newRig(t, "sqs.fifo", "sqs.fifo")
	records := connectortest.Numbered(0, 3, 2) // A1, B1, A2
	var failures atomic.Int32
	r.dst.aws.Intercept(func(c sandbox.Call) sandbox.Verdict {
		i := slices.IndexFunc(c.Entries, func(e sandbox.Entry) bool { return e.Body == string(records[0].Value) })
		if i < 0 || failures.Load() >= 2 && r.dst.aws.Queue(r.To.Name).Len() > 0 {
			return sandbox.Verdict{}
		}
		failures.Add(1)
		return sandbox.Verdict{EntryErrors: map[int]string{i: "InternalError"}}
	})
	r.send(records)
	r.start()
	r.awaitDelivered(3)
	if first := r.dst.aws.Queue(r.To.Name).Messages()[0]; first.Body != string(records[1].Value) {
		t.Errorf("%s came first", first.Body)
	}
	r.expect(records)
}

func TestAMessageThatCannotBeParkedIsNotDeleted(t *testing.T) {
	r := newRig(t, "sqs", "sqs")
	queue := r.src.aws.Queue(r.From.Name)
	r.start()
	r.stop()
	r.exec(`ALTER TABLE letter_trend RENAME TO out_of_reach`)
	r.send([]connectors.Record{{Value: r.oversize()}})
	r.start()
	r.awaitState(bridge.Blocked, "store dead letters")
	if queue.Len() != 1 {
		t.Fatal("the message is gone")
	}
	r.exec(`ALTER TABLE out_of_reach RENAME TO letter_trend`)
	r.await("the dead letter", func(s bridge.Status) bool { return s.State == bridge.Running && s.DeadLetters == 1 && queue.Len() == 0 })
}

func TestPauseHoldsAcrossARestart(t *testing.T) {
	r := newRig(t, "kafka", "kafka")
	records := connectortest.Numbered(0, 20, 5)
	r.send(records[:10])
	r.start()
	r.awaitDelivered(10)
	check(t, r.engine.Pause(t.Context(), r.Name))
	r.send(records[10:])
	since := must(r.engine.Bridge(r.Name)).Since
	r.stop()
	r.start()
	check(t, r.engine.Pause(t.Context(), r.Name))
	r.await("paused, with its lag", func(s bridge.Status) bool { return s.State == bridge.Paused && s.Lag.Records == 10 })
	if again := must(r.engine.Bridge(r.Name)).Since; since.IsZero() || !again.Equal(since) {
		t.Errorf("paused at %v, and after a restart at %v", since, again)
	}
	r.expect(records[:10])
	if err := r.engine.SetAside(t.Context(), r.Name); !errors.Is(err, bridge.ErrState) {
		t.Errorf("set aside gave %v", err)
	}
	if err := r.engine.Resume(t.Context(), "other"); !errors.Is(err, bridge.ErrNotFound) {
		t.Errorf("another name gave %v", err)
	}
	check(t, r.engine.Resume(t.Context(), r.Name))
	r.awaitDelivered(20)
	r.expect(records)
}

func TestAStoppedBridgeGoesOnOnceTheLimitIsRaised(t *testing.T) {
	r := newRig(t, "kafka", "sqs.fifo")
	r.OnError = config.Stop
	records := connectortest.Numbered(0, 10, 1)
	records[4].Value = r.oversize()
	r.send(records)
	r.start()
	if s := r.awaitState(bridge.Stopped, "offset 4 of partition"); s.Totals.Delivered != 4 {
		t.Fatalf("delivered %d", s.Totals.Delivered)
	}
	check(t, r.dst.aws.Queue(r.To.Name).SetAttributes(map[string]string{"MaximumMessageSize": "65536"}))
	r.await("all ten", func(s bridge.Status) bool {
		check(t, r.engine.Resume(t.Context(), r.Name))
		return s.Totals.Delivered == 10 && s.DeadLetters == 0
	})
	r.expect(records)
}

func TestTheBreakerSaysWhy(t *testing.T) {
	r := newRig(t, "kafka", "kinesis")
	r.Format = connectors.Raw
	records := connectortest.Numbered(0, 3000, 3000)
	for i := range records {
		records[i].Value = nil
	}
	r.send(records)
	r.start()
	if s := r.awaitState(bridge.Tripped, "tombstone"); s.DeadLetters > 500 {
		t.Errorf("%d dead letters", s.DeadLetters)
	}
	check(t, r.engine.SetAside(t.Context(), r.Name))
	r.await("all set aside", func(s bridge.Status) bool { return s.State == bridge.Running && s.DeadLetters == 3000 })
}
