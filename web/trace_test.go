package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/access"
	"sluice/bridge/inbox"
	"sluice/bridge/replay"
	"sluice/connectors"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/store"
	"sluice/web"
)

// newChain bridges orders into a stream, through a queue into a topic, and into a queue.
func newChain(t *testing.T) *rig {
	t.Parallel()
	w := nodetest.New(t, kfake.SeedTopics(2, "orders", "booked"))
	stream := must(w.AWS.CreateStream("out", sandbox.StreamOptions{}))
	must(w.AWS.CreateQueue("between", nil))
	must(w.AWS.CreateQueue("review", nil))
	r := serve(t, w, nodetest.Connections+`bridges:
  orders: {from: "kafka://east/orders", to: "kinesis://prod/out", format: raw, filter: value.total > 0}
  in: {from: "kinesis://prod/out", to: "sqs://prod/between"}
  on: {from: "sqs://prod/between", to: "kafka://east/booked"}
  large: {from: "kafka://east/orders", to: "sqs://prod/review", filter: "has(value.total) && value.total > 100"}
`, rigOptions{})
	r.stream = stream
	return r
}

// awaitTrace waits for a trace whose events, in any order, are told so.
func (r *rig) awaitTrace(query string, want ...string) (trace web.Trace) {
	r.t.Helper()
	var got []string
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the trace of %s is %q", query, got)
		}
	}()
	slices.Sort(want)
	eventually(r.t, "the trace", func() bool {
		trace, got = decode[web.Trace](r.get(v1+"/trace?"+query)), nil
		for _, e := range trace.Events {
			words := append([]string{e.Kind, e.Address.Name, string(e.Outcome)}, e.Bridges...)
			if e.Replay != 0 {
				words = append(words, "replay")
			}
			if e.DelayMillis != nil {
				words = append(words, "timed")
			}
			for _, f := range e.Fates {
				words = append(words, f.Bridge+":"+string(f.Outcome))
			}
			got = append(got, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
		slices.Sort(got)
		return slices.Equal(got, want) && trace.Complete
	})
	return trace
}

func TestTraceFollowsARecordAlongTheBridges(t *testing.T) {
	r := newChain(t)
	late := kgo.KeyStringRecord("cus-1", `{"id":"ord-1","total":500}`)
	late.Timestamp = time.Now().Add(-10 * time.Minute)
	r.produce(late, kgo.KeyStringRecord("cus-11", `{"id":"ord-2","total":5}`))

	onward := []string{"record out orders timed", "record booked in on timed"}
	trace := r.awaitTrace("q=ord-1", append(onward, "record orders large:passed")...)
	if delay := time.Duration(*trace.Events[1].DelayMillis) * time.Millisecond; delay < 10*time.Minute || trace.Events[0].Address.Name != "orders" {
		t.Errorf("the first hop took %v in %+v", delay, trace.Events)
	}
	r.awaitTrace("q=cus-1&match=key", append(onward, "record orders large:passed")...)
	r.awaitTrace("q=ord-2", append(onward, "record orders large:filtered")...)
	r.awaitTrace("q=ord-1&since=1h&until=30m")
	r.as(access.Reader, "east").awaitTrace("q=ord-2", "record orders", "record booked")
	if messages := r.aws.Queue("review").Messages(); len(messages) != 1 || messages[0].Receives != 0 {
		t.Errorf("the queue has %+v", messages)
	}

	r.post("/bridges/orders/pause", "")
	r.produce(kgo.KeyStringRecord("cus-3", fmt.Sprintf(`{"id":%q,"total":5}`, "ord-3"+markup)))
	r.awaitTrace("q=ord-3", "record orders large:filtered orders:waiting")
	if page := r.awaitText("/trace?run=1&q=ord-3", "has not reached it yet, and is paused"); strings.Contains(page.body, "<img src=x") {
		t.Error("a payload became markup")
	}
}

func TestTraceFollowsADeadLetterThroughItsReplay(t *testing.T) {
	r := newChain(t)
	letter := r.park(kgo.KeyStringRecord("cus-1", `{"id":"ord-1"}`))[0]
	parked := []string{"record orders large:filtered", "dead_letter orders orders timed"}
	r.awaitTrace("q=ord-1", parked...)
	r.awaitText("/trace?run=1&q=ord-1", "Held in 1 dead letter")

	job := must(r.node.Replays.Preview(t.Context(), replay.Request{Letters: inbox.Query{Filter: store.Filter{IDs: []int64{letter.ID}}}, Edit: `value.with("total", 1)`}))
	must(r.node.Replays.Start(t.Context(), job.ID, replay.Controls{}))
	r.awaitTrace("q=ord-1", append(parked, "attempt out sent replay timed", "record out replay", "record booked in on timed")...)
}

func TestTraceRefusesWhatItCannotFollow(t *testing.T) {
	r := newRig(t, rigOptions{})
	for query, want := range map[string]string{
		"q=+": "give a key", "q=a&since=soon": "since", "q=a&since=1m&until=1h": "before the start", "q=a&match=all": "text or key",
		"q=" + strings.Repeat("x", 2000): "longer than",
	} {
		r.says(r.expect(http.StatusBadRequest, http.MethodGet, v1+"/trace?"+query, ""), want)
	}
	if page := r.expect(http.StatusBadRequest, http.MethodGet, "/trace?since=soon&q="+url.QueryEscape(markup), ""); strings.Contains(page.body, "<img src=x") {
		t.Error("the query became markup")
	}
}

func TestTracePairsEqualValuesByTheirKeysAndTimes(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, kfake.SeedTopics(1, "orders", "copy"))
	producer := must(kgo.NewClient(kgo.SeedBrokers(w.Kafka.Addr()), kgo.DefaultProduceTopic("orders")))
	defer producer.Close()
	early := kgo.KeyStringRecord("a", "ping")
	early.Timestamp = time.Now().Add(-20 * time.Minute)
	must(0, producer.ProduceSync(t.Context(), early).FirstErr())
	r := serve(t, w, nodetest.Connections+`bridges:
  copy: {from: "kafka://east/orders", to: "kafka://east/copy", start: "`+time.Now().Add(-10*time.Minute).UTC().Format(time.RFC3339)+`"}
`, rigOptions{})
	r.produce(kgo.KeyStringRecord("b", "ping"))
	trace := r.awaitTrace("q=ping&until=now", "record orders copy:early", "record orders", "record copy copy timed")
	if len(trace.Events[0].Fates) != 1 {
		t.Errorf("the early record took the other's arrival in %+v", trace.Events)
	}
}

func TestTraceTellsAReplaysCopyFromABridges(t *testing.T) {
	t.Parallel()
	r := serve(t, nodetest.New(t, kfake.SeedTopics(1, "orders", "copy")), nodetest.Connections+`bridges:
  copy: {from: "kafka://east/orders", to: "kafka://east/copy"}
`, rigOptions{})
	r.post("/bridges/copy/pause", "")
	r.produce(kgo.KeyStringRecord("a", "ping"))
	from, to := must(connectors.ParseAddress("kafka://east/orders")), must(connectors.ParseAddress("kafka://east/copy"))
	job := must(r.node.Replays.Preview(t.Context(), replay.Request{Range: &replay.Range{From: from}, To: to}))
	must(r.node.Replays.Start(t.Context(), job.ID, replay.Controls{}))
	r.awaitTrace("q=ping", "record orders copy:waiting", "record copy replay timed")
	eventually(t, "the replay's end", func() bool { return must(r.node.Replays.Job(t.Context(), job.ID)).State.Ended() })

	r.post("/bridges/copy/resume", "")
	if trace := r.awaitTrace("q=ping", "record orders", "record copy replay timed", "record copy copy timed"); trace.Events[1].Replay != job.ID {
		t.Errorf("the earlier copy is not the replay's in %+v", trace.Events)
	}
}

func TestTraceSaysWhatItCouldNotDecodeAndItsStreamEnds(t *testing.T) {
	r := newChain(t)
	r.produce(kgo.SliceRecord(compressed(`{"id":"ord-1"}`)[:20]))
	if trace := decode[web.Trace](r.get(v1 + "/trace?q=ord-1")); trace.Complete {
		t.Errorf("got %+v", trace)
	}
	r.awaitText("/trace?run=1&q=ord-1", "It could not decode 1 record")
	r.get("/live/trace?run=1&q=ord-1") // until the trace has ended
	if events := r.get("/live/trace?run=1&q=ord-1").body; strings.Count(events, "\n\n") != 1 || !strings.Contains(events, `"last":true`) {
		t.Errorf("the stream of an ended trace is %.300s", events)
	}
}
