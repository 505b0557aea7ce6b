package replay_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/bridge/inbox"
	"sluice/bridge/replay"
	"sluice/connectors"
	"sluice/connectors/connectortest"
	"sluice/connectors/sandbox"
	"sluice/store"
)

func where(expr string) replay.Request { return replay.Request{Letters: inbox.Query{Expr: expr}} }

func TestSelectedMessagesGoBackAsTheyWereAndOnlyTheyAreDeleted(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters("", 300)
	r.load(dlq, inbox.All)
	r.aws.SetFaults(sandbox.Faults{Seed: 1, FailEntries: 0.05, FailDeletes: 0.05})
	id := r.start(where("value.n % 3 == 0"), replay.Controls{First: 5})
	r.end(id, replay.Trial, store.Outcomes{Sent: 5})
	if counts := dlq.Counts(); counts != (sandbox.QueueCounts{Visible: 295}) || origin.Len() != 5 {
		t.Fatalf("after the trial the DLQ has %+v and the origin %d", counts, origin.Len())
	}
	must(r.replays.Resume(r.ctx, id, 0))
	r.end(id, replay.Done, store.Outcomes{Sent: 100})
	bodies := map[string]bool{}
	for _, m := range origin.Messages() {
		if bodies[m.Body] = true; !reflect.DeepEqual(m.Attributes, map[string]sandbox.Attribute{"amount": {Type: "Number", Value: "7"}}) {
			t.Fatalf("%s has the attributes %v", m.Body, m.Attributes)
		}
	}
	if counts := dlq.Counts(); counts != (sandbox.QueueCounts{Visible: 200}) || origin.Len() != 100 || len(bodies) != 100 || !bodies[`{"n":297}`] {
		t.Errorf("the DLQ has %+v, and the origin %d with %d bodies", counts, origin.Len(), len(bodies))
	}
	if slices.ContainsFunc(r.letters(store.StateReplayed), func(l store.DeadLetterSummary) bool { return l.Queued }) {
		t.Error("a replayed letter is still marked as in its queue")
	}
}

func TestAMessageThatHasGoneIsNotSentFromItsCopy(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters("", 10)
	r.load(dlq, inbox.All)
	dlq.Consume(func(m sandbox.Message) bool { return m.Body == `{"n":4}` })
	dlq.LapseVisibility()
	r.end(r.start(replay.Request{}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 9, Gone: 1})
	if gone := r.letters(store.StateGone); origin.Len() != 9 || len(gone) != 1 {
		t.Errorf("the origin has %d, and %d are gone", origin.Len(), len(gone))
	}
}

func TestARefusedMessageStaysInItsQueue(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters("", 10)
	check(t, origin.SetAttributes(map[string]string{"MaximumMessageSize": "1024"}))
	r.load(dlq, inbox.All)
	req := replay.Request{Edit: fmt.Sprintf(`value.n == 4 ? %q : text`, strings.Repeat("x", 1100))}
	r.end(r.start(req, replay.Controls{}), replay.Done, store.Outcomes{Sent: 9, Failed: 1})
	if left, open := dlq.Messages(), r.letters(store.StateOpen); len(left) != 1 || left[0].InFlight || len(open) != 1 || !open[0].Queued {
		t.Errorf("the DLQ has %+v, and the open letters are %+v", left, open)
	}
}

func TestNothingIsDeletedWhileTheDestinationRefuses(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters("", 30)
	r.load(dlq, inbox.All)
	r.aws.Intercept(func(c sandbox.Call) sandbox.Verdict {
		if c.Operation == "SendMessageBatch" {
			return sandbox.Verdict{Error: "AccessDenied"}
		}
		return sandbox.Verdict{}
	})
	id := r.start(replay.Request{}, replay.Controls{})
	r.await(id, "the reason", func(j replay.Job) bool { return strings.Contains(j.Reason, "sqs:SendMessage") })
	r.restart()
	if dlq.Len() != 30 {
		t.Fatalf("the DLQ has %d", dlq.Len())
	}
	r.aws.Intercept(nil)
	r.end(id, replay.Done, store.Outcomes{Sent: 30})
	if origin.Len() != 30 || dlq.Len() != 0 {
		t.Errorf("the origin has %d and the DLQ %d", origin.Len(), dlq.Len())
	}
}

func TestAMessageWhoseDeleteFailedIsNotSentAgain(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters("", 30)
	r.load(dlq, inbox.All)
	r.aws.SetFaults(sandbox.Faults{FailDeletes: 1})
	id := r.start(replay.Request{}, replay.Controls{})
	r.await(id, "all sent", func(j replay.Job) bool { return j.Sent == 30 })
	r.restart()
	r.aws.SetFaults(sandbox.Faults{})
	dlq.LapseVisibility()
	r.end(id, replay.Done, store.Outcomes{Sent: 30})
	if origin.Len() != 30 || dlq.Len() != 0 {
		t.Errorf("the origin has %d and the DLQ %d", origin.Len(), dlq.Len())
	}
}

func TestAReplayIsRefusedWhileSQSRedrives(t *testing.T) {
	r := newRig(t)
	_, dlq := r.deadLetters("", 3)
	r.load(dlq, inbox.All)
	dlq.SetRedriving(true)
	if _, err := r.replays.Start(r.ctx, must(r.replays.Preview(r.ctx, replay.Request{})).ID, replay.Controls{}); !errors.Is(err, replay.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestAFIFOQueueGoesBackInOrderFromCustody(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters(".fifo", 90)
	r.load(dlq, inbox.Custody)
	r.end(r.start(replay.Request{}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 90})
	next := map[string]int{"group-0": 0, "group-1": 1, "group-2": 2}
	for _, m := range origin.Messages() {
		if m.Body != fmt.Sprintf(`{"n":%d}`, next[m.Group]) {
			t.Fatalf("%s came in %s before %d", m.Body, m.Group, next[m.Group])
		}
		next[m.Group] += 3
	}
	if origin.Len() != 90 || dlq.Len() != 0 {
		t.Errorf("the origin has %d and the DLQ %d", origin.Len(), dlq.Len())
	}
}

func TestADiscardDeletesAndARestoreBringsBackTheCopy(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters("", 20)
	r.load(dlq, inbox.All)
	req := where("value.n < 15")
	req.Action = replay.Discard
	r.end(r.start(req, replay.Controls{}), replay.Done, store.Outcomes{Sent: 15})
	if dlq.Len() != 5 {
		t.Fatalf("the DLQ has %d", dlq.Len())
	}
	r.end(r.start(replay.Request{Action: replay.Restore}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 15})
	r.end(r.start(replay.Request{}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 20})
	if origin.Len() != 20 || dlq.Len() != 0 {
		t.Errorf("the origin has %d and the DLQ %d", origin.Len(), dlq.Len())
	}
}

func TestAConsumerThatIsStillBrokenPausesTheReplay(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters("", 600)
	r.load(dlq, inbox.All)
	id := r.start(replay.Request{}, replay.Controls{Rate: 10, Watch: true})
	job := r.await(id, "a pause", func(j replay.Job) bool {
		fail(origin)
		return j.State == replay.Paused
	})
	if !strings.Contains(job.Reason, "failed again") || job.Returned < 3 || job.Sent == 600 {
		t.Fatalf("paused as %+v", job)
	}
	first := must(r.store.Mishaps(r.ctx, id, 0, 1))[0]
	sent, back := must(r.store.DeadLetter(r.ctx, first.Letter)), must(r.store.DeadLetter(r.ctx, first.ReturnedAs))
	if back.ReturnedFrom != sent.ID || string(back.Record.Value) != string(sent.Record.Value) || back.State != store.StateOpen {
		t.Errorf("%+v came back as %+v", sent, back)
	}
}

func TestAWatchTellsThoseThatFailAgainFromTheRest(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters("", 10)
	r.load(dlq, inbox.All)
	id := r.start(replay.Request{}, replay.Controls{Watch: true})
	r.await(id, "the end", func(j replay.Job) bool {
		origin.Consume(func(m sandbox.Message) bool { return m.Body != `{"n":4}` })
		origin.LapseVisibility()
		if j.State == replay.Watching && j.StillWatching() != 10-j.Returned && j.StillWatching() != 0 {
			t.Errorf("watches %d", j.StillWatching())
		}
		return j.State == replay.Done
	})
	r.end(id, replay.Done, store.Outcomes{Sent: 10, Returned: 1})
}

func TestAFunctionGetsItsOwnEventAndCanRefuseIt(t *testing.T) {
	r := newRig(t)
	origin, dlq := r.deadLetters("", 3)
	var events atomic.Int32
	must(r.aws.CreateFunction("billing", nil, func(_ context.Context, event []byte) ([]byte, error) {
		if text := string(event); strings.Contains(text, `"eventSource":"aws:sqs"`) && strings.Contains(text, origin.ARN()) {
			if events.Add(1); !strings.Contains(text, `\"n\":1`) {
				return []byte("null"), nil
			}
		}
		return nil, errors.New("no such account")
	}))
	r.load(dlq, inbox.All)
	id := r.start(replay.Request{To: connectors.Address{Kind: connectors.Lambda, Connection: "a", Name: "billing"}}, replay.Controls{})
	r.end(id, replay.Done, store.Outcomes{Sent: 2, Failed: 1})
	if failed := must(r.store.Mishaps(r.ctx, id, 0, 9)); events.Load() != 3 || origin.Len() != 0 || dlq.Len() != 1 || !strings.Contains(failed[0].Detail, "no such account") {
		t.Errorf("%d events, %d in the origin, %d in the DLQ, and %+v", events.Load(), origin.Len(), dlq.Len(), failed)
	}
}

func TestADeadLetterTopicGoesBackWithoutItsFailureHeaders(t *testing.T) {
	r := newRig(t)
	origin, dlt := r.topic("orders", nil), r.topic("orders.DLT", nil)
	records := connectortest.Numbered(0, 30, 4)
	for i := range records {
		records[i].Headers = []connectors.Header{
			{Key: "trace", Value: []byte("t")}, {Key: "kafka_dlt-original-topic", Value: []byte("orders")}, {Key: "kafka_dlt-exception-message", Value: []byte("no")},
		}
	}
	r.fixture(dlt).Send(t, records)
	check(t, r.inbox.Discover(r.ctx))
	check(t, r.inbox.Refresh(r.ctx, dlt))
	draft := must(r.replays.Preview(r.ctx, replay.Request{}))
	if !strings.Contains(fmt.Sprint(draft.Legs[0].Warnings), "never failed") {
		t.Errorf("warns of %q", draft.Legs[0].Warnings)
	}
	must(r.replays.Start(r.ctx, draft.ID, replay.Controls{}))
	r.end(draft.ID, replay.Done, store.Outcomes{Sent: 30})
	r.expect(origin, records)
	if headers := r.read(origin)[0].Headers; len(headers) != 1 || headers[0].Key != "trace" {
		t.Errorf("has the headers %q", headers)
	}
}

func TestATrialTakesOthersForLettersThatHaveGone(t *testing.T) {
	r := newRig(t)
	_, dlq := r.deadLetters("", 20)
	r.load(dlq, inbox.All)
	oldest := r.letters(store.StateOpen)[18:]
	dlq.Consume(func(m sandbox.Message) bool { return m.ID == oldest[0].Seq || m.ID == oldest[1].Seq })
	dlq.LapseVisibility()
	id := r.start(replay.Request{}, replay.Controls{First: 5})
	r.end(id, replay.Trial, store.Outcomes{Sent: 5})
	must(r.replays.Resume(r.ctx, id, 0))
	r.end(id, replay.Done, store.Outcomes{Sent: 18, Gone: 2})
}
