package search_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/bridge/search"
	"sluice/connectors"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/store"
)

func TestPeekTouchesOnlyWhatItShowsAndReleasesIt(t *testing.T) {
	r := newRig(t)
	q, queue := must(r.AWS.CreateQueue("q", nil)), address("sqs://prod/q")
	for i := range 200 {
		must(0, q.Send(sandbox.Message{Body: fmt.Sprint(i)}))
	}
	if state := must(r.Inspect(t.Context(), queue)); state.Visible != 200 || r.AWS.Stats().Calls["ReceiveMessage"] > 0 {
		t.Errorf("%+v after %v", state, r.AWS.Stats().Calls)
	}
	hits := must(r.Peek(t.Context(), queue, 30))
	received := 0
	for _, m := range q.Messages() {
		received += m.Receives
	}
	if len(hits) != 30 || received != 30 || hits[0].Receives != 1 || q.Counts().Visible != 200 {
		t.Errorf("%d messages shown, %d received, and %+v", len(hits), received, q.Counts())
	}
}

// watches are those that the store knows of.
func (r *rig) watches() []store.Watch {
	return must(r.node.Store.Watches(r.t.Context(), time.Now().Add(time.Hour)))
}

func (r *rig) watch(topic string) (*search.Run, store.Watch) {
	run := must(r.Service.Start(r.t.Context(), "", "", search.Query{From: address("sns://prod/" + topic), Follow: true, Receive: true}))
	nodetest.Eventually(r.t, "the watch", func() bool { return run.State().Opened })
	return run, r.watches()[0]
}

func (r *rig) expectNoTrace(w store.Watch) {
	r.t.Helper()
	calls := r.AWS.Stats().Calls
	if r.AWS.Queue(w.Queue) != nil || calls["Unsubscribe"] != calls["Subscribe"] || len(r.watches()) > 0 {
		r.t.Errorf("the watch left %v, after %v", r.watches(), calls)
	}
}

func TestAWatchIsRecordedFirstAndLeavesNothing(t *testing.T) {
	r := newRig(t)
	var unrecorded atomic.Bool
	r.AWS.Intercept(func(c sandbox.Call) sandbox.Verdict {
		if c.Operation == "CreateQueue" && len(r.watches()) == 0 {
			unrecorded.Store(true)
		}
		return sandbox.Verdict{}
	})
	for name, m := range map[string]sandbox.Message{"t": {Body: "hello"}, "t.fifo": {Body: "hello", Group: "g", DedupID: "1"}} {
		topic := must(r.AWS.CreateTopic(name, nil))
		run, w := r.watch(name)
		must(0, topic.Publish(m))
		nodetest.Eventually(t, "the message, and its delete", func() bool { return len(run.State().Rows) == 1 && r.AWS.Queue(w.Queue).Len() == 0 })
		if got := run.Message(run.State().Rows[0].Seq); string(got.Value) != "hello" || unrecorded.Load() {
			t.Errorf("got %q", got.Value)
		}
		run.Cancel(t.Context())
		r.expectNoTrace(w)
	}
	_, w := r.watch("t")
	if r.stop(); r.AWS.Queue(w.Queue) != nil {
		t.Error("a clean stop left the queue")
	}
}

func TestAnAbandonedWatchIsRemovedByTheNextProcess(t *testing.T) {
	r := newRig(t)
	must(r.AWS.CreateTopic("t", nil))
	_, w := r.watch("t")
	if r.Sweep(t.Context()); r.AWS.Queue(w.Queue) == nil {
		t.Fatal("a watch in use was swept")
	}
	r.AWS.Intercept(func(c sandbox.Call) sandbox.Verdict {
		if c.Operation == "ListSubscriptionsByTopic" {
			return sandbox.Verdict{Error: "AuthorizationError"}
		}
		return sandbox.Verdict{}
	})
	r.stop()
	r.AWS.Intercept(nil)
	if r.start(); r.AWS.Queue(w.Queue) == nil || len(r.watches()) != 1 {
		t.Fatal("the watch was not left behind")
	}
	must(0, r.node.Store.HoldWatch(t.Context(), w, time.Now()))
	r.Sweep(t.Context())
	nodetest.Eventually(t, "the record to go", func() bool { return len(r.watches()) == 0 })
	if r.AWS.Queue(w.Queue) != nil || r.AWS.Stats().Calls["Unsubscribe"] == 0 {
		t.Error("the queue or its subscription is left")
	}
}

func TestAWatchThatIsRefusedLeavesNoQueue(t *testing.T) {
	r := newRig(t)
	must(r.AWS.CreateTopic("t", nil))
	r.AWS.Intercept(func(c sandbox.Call) sandbox.Verdict {
		if c.Operation == "Subscribe" {
			return sandbox.Verdict{Error: "AuthorizationError"}
		}
		return sandbox.Verdict{}
	})
	_, _, err := r.find(search.Query{From: address("sns://prod/t"), Follow: true, Receive: true})
	if connectors.ClassOf(err) != connectors.ClassBlocked || !strings.Contains(err.Error(), "sns:Subscribe") || r.AWS.Queue(r.watches()[0].Queue) != nil {
		t.Errorf("got %v", err)
	}
	if _, _, err := r.find(search.Query{From: address("sns://prod/none"), Follow: true, Receive: true}); !errors.Is(err, connectors.ErrMissing) {
		t.Errorf("got %v", err)
	}
}

func TestALostReplyToAWatchIsTheBrokersFailure(t *testing.T) {
	r := newRig(t)
	must(r.AWS.CreateTopic("t", nil))
	for _, operation := range []string{"CreateQueue", "Subscribe"} {
		r.AWS.Intercept(func(c sandbox.Call) sandbox.Verdict { return sandbox.Verdict{LoseReply: c.Operation == operation} })
		if _, _, err := r.find(search.Query{From: address("sns://prod/t"), Follow: true, Receive: true}); connectors.ClassOf(err) != connectors.ClassRetry {
			t.Errorf("%s: got %v, of the class %d", operation, err, connectors.ClassOf(err))
		}
	}
}
