package replay_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/replay"
	"sluice/connectors"
	"sluice/connectors/connectortest"
	"sluice/connectors/sandbox"
	"sluice/store"
	"sluice/store/storetest"
)

func TestARangeOfTimeIsFilteredTriedAndResumed(t *testing.T) {
	r := newRig(t)
	from, to := r.topic("from", nil), r.topic("to", nil)
	records, start := connectortest.Numbered(0, 400, 1), time.Now().Add(-24*time.Hour).Truncate(time.Second)
	for i := range records {
		records[i].Time = start.Add(time.Duration(i) * time.Minute)
	}
	r.fixture(from).Send(t, records)
	req := replay.Request{To: to, Range: &replay.Range{From: from, Since: records[100].Time, Until: records[299].Time, Filter: "value.n % 2 == 0"}}
	draft := must(r.replays.Preview(r.ctx, req))
	if samples := must(r.replays.DryRun(r.ctx, draft.ID)); draft.Total != 200 || len(samples) != 5 || string(samples[1].After[0].Value) != `{"n":102}` {
		t.Fatalf("got %+v with %+v", draft, samples)
	}
	must(r.replays.Start(r.ctx, draft.ID, replay.Controls{First: 5}))
	r.end(draft.ID, replay.Trial, store.Outcomes{Sent: 5, Skipped: 4})
	r.restart()
	must(r.replays.Resume(r.ctx, draft.ID, 0))
	r.end(draft.ID, replay.Done, store.Outcomes{Sent: 100, Skipped: 100})
	var want []connectors.Record
	for i := 100; i < 300; i += 2 {
		want = append(want, records[i])
	}
	r.expect(to, want)
}

func TestARangesTrialBeginsWithItsDryRun(t *testing.T) {
	r := newRig(t)
	stream := must(r.aws.CreateStream("from", sandbox.StreamOptions{Shards: 4}))
	from, to := connectors.Address{Kind: connectors.Kinesis, Connection: "a", Name: "from"}, r.topic("to", nil)
	records := connectortest.Numbered(0, 24, 24)
	r.fixture(from).Send(t, records)
	slowDown := func(shards []string) {
		r.aws.Intercept(func(c sandbox.Call) sandbox.Verdict {
			if c.Operation == "GetRecords" && slices.Contains(shards, c.Shard) {
				_ = connectors.Sleep(c.Context, 100*time.Millisecond)
			}
			return sandbox.Verdict{}
		})
	}
	slowDown(stream.OpenShards()[2:])
	draft := must(r.replays.Preview(r.ctx, replay.Request{To: to, Range: &replay.Range{From: from}}))
	var shown []connectors.Record
	for _, s := range must(r.replays.DryRun(r.ctx, draft.ID)) {
		shown = append(shown, s.After...)
	}
	slowDown(stream.OpenShards()[:2])
	must(r.replays.Start(r.ctx, draft.ID, replay.Controls{First: 2}))
	r.end(draft.ID, replay.Trial, store.Outcomes{Sent: 2})
	r.expect(to, shown[:2])
	r.restart()
	must(r.replays.Resume(r.ctx, draft.ID, 3))
	r.end(draft.ID, replay.Trial, store.Outcomes{Sent: 5})
	r.expect(to, shown)
	must(r.replays.Resume(r.ctx, draft.ID, 0))
	r.end(draft.ID, replay.Done, store.Outcomes{Sent: 24})
	r.expect(to, records)
}

func TestWhatARangeSentBeforeACrashCountsAsSent(t *testing.T) {
	t.Parallel()
	for _, then := range []string{"kafka", "kinesis", "cancel"} {
		t.Run(then, func(t *testing.T) {
			r, began := newRig(t), time.Now()
			from, records := r.topic("from", nil), connectortest.Numbered(0, 100, 1)
			r.fixture(from).Send(t, records)
			req := replay.Request{To: r.topic("to", nil), Range: &replay.Range{From: from, Filter: "value.n % 2 == 0"}}
			if then == "kinesis" {
				must(r.aws.CreateStream("to", sandbox.StreamOptions{Shards: 1}))
				req.To, req.Format = connectors.Address{Kind: connectors.Kinesis, Connection: "a", Name: "to"}, connectors.Envelope
			}
			id := r.start(req, replay.Controls{First: 20})
			r.end(id, replay.Trial, store.Outcomes{Sent: 20, Skipped: 20})
			// A crash before the first save leaves this.
			storetest.Exec(t, r.db, `UPDATE positions SET next_offset = 0`)
			storetest.Exec(t, r.db, `UPDATE slots SET delivered = 0, unsure_from = $1, unsure_until = $2`, began.UnixMilli(), time.Now().Add(time.Minute).UnixMilli())
			if then == "cancel" {
				must(r.replays.Cancel(r.ctx, id))
				r.end(id, replay.Cancelled, store.Outcomes{Sent: 20, Skipped: 20})
				return
			}
			must(r.replays.Resume(r.ctx, id, 0))
			r.end(id, replay.Done, store.Outcomes{Sent: 50, Skipped: 50})
			if got := len(r.read(req.To)); got != 50 {
				t.Errorf("%d records arrived", got)
			}
		})
	}
}

func TestATopicReplayedIntoItselfEnds(t *testing.T) {
	r := newRig(t)
	topic, records := r.topic("topic", nil), connectortest.Numbered(0, 200, 9)
	r.fixture(topic).Send(t, records)
	id := r.start(replay.Request{To: topic, Range: &replay.Range{From: topic}}, replay.Controls{First: 50})
	r.end(id, replay.Trial, store.Outcomes{Sent: 50})
	must(r.replays.Resume(r.ctx, id, 0))
	r.end(id, replay.Done, store.Outcomes{Sent: 200})
	r.expect(topic, slices.Repeat(records, 2))
}

func TestARangeOfPositions(t *testing.T) {
	r := newRig(t)
	must(r.aws.CreateStream("from", sandbox.StreamOptions{Shards: 2}))
	for _, from := range []connectors.Address{r.topic("from", nil), {Kind: connectors.Kinesis, Connection: "a", Name: "from"}} {
		to, records := r.topic("to-"+string(from.Kind), nil), connectortest.Numbered(0, 60, 6)
		r.fixture(from).Send(t, records)
		read := r.fixture(from).Read(t)
		all := slices.Clone(read.Await(60))
		read.Stop()
		lane := all[0].Lane
		all = slices.DeleteFunc(all, func(r connectortest.Read) bool { return r.Lane != lane })
		span := &replay.Range{From: from, Lane: lane, First: all[2].Seq, Last: all[6].Seq}
		if from.Kind == connectors.Kafka {
			span.First, span.Last = "2", "6"
		}
		r.end(r.start(replay.Request{To: to, Range: span}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 5})
		r.expect(to, []connectors.Record{all[2].Record, all[3].Record, all[4].Record, all[5].Record, all[6].Record})

		span.Lane = "99"
		if _, err := r.replays.Preview(r.ctx, replay.Request{To: to, Range: span}); !errors.Is(err, replay.ErrRefused) {
			t.Errorf("an unknown lane gave %v", err)
		}
	}
}

func TestARangesRejectedRecordIsADeadLetter(t *testing.T) {
	r := newRig(t)
	stream := must(r.aws.CreateStream("from", sandbox.StreamOptions{Shards: 2}))
	check(t, stream.Put(sandbox.Record{Key: "a", Data: make([]byte, 3000)}, sandbox.Record{Key: "b", Data: []byte("small")}))
	from := connectors.Address{Kind: connectors.Kinesis, Connection: "a", Name: "from"}
	to := r.topic("to", map[string]string{"max.message.bytes": "2000"})
	r.end(r.start(replay.Request{To: to, Range: &replay.Range{From: from}}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 1, Failed: 1})
	if open := r.letters(store.StateOpen); len(open) != 1 || open[0].Origin != from || open[0].Destination != to {
		t.Errorf("the letters are %+v", open)
	}
}

func TestARewindsPreviewCountsWhatGoesAgain(t *testing.T) {
	r := newRig(t)
	from, records := r.topic("from", nil), connectortest.Numbered(0, 50, 5)
	for i := range records {
		records[i].Time = records[0].Time.Add(time.Duration(i) * time.Second)
	}
	r.fixture(from).Send(t, records)
	r.bridges = []config.Bridge{{Name: "b", From: from, To: r.topic("to", nil), Format: connectors.Raw}}
	r.restart()
	connectortest.Eventually(t, "the bridge", func() bool { return must(r.engine.Bridge("b")).Totals.Delivered == 50 })
	start := connectors.Start{Time: records[30].Time}
	if got := must(r.engine.PreviewRewind(r.ctx, "b", start)); got != (bridge.RewindPreview{Again: 20, Counted: true, Reached: got.Reached}) {
		t.Fatalf("got %+v", got)
	}
	check(t, r.engine.Rewind(r.ctx, "b", start))
	connectortest.Eventually(t, "the rewind", func() bool { return must(r.engine.Bridge("b")).Totals.Delivered == 70 })
	r.expect(r.bridges[0].To, slices.Concat(records, records[30:]))
}

func TestOnlyRecordsThatExpireFromARangeAreNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		first, last string
		trial       int64
		want        store.Outcomes
		gap         string
	}{
		{"", "", 0, store.Outcomes{Sent: 12, Skipped: 8}, "0 to 7"},
		{"2", "5", 0, store.Outcomes{Skipped: 4}, "2 to 5"},
		{"6", "", 20, store.Outcomes{Sent: 12, Skipped: 2}, "6 to 7"},
	} {
		t.Run(c.gap, func(t *testing.T) {
			r := newRig(t)
			from, to := connectors.Address{Kind: connectors.Kafka, Connection: "k", Name: "from"}, r.topic("to", nil)
			check(t, r.kafka.Cluster.CreateTopic(from.Name, 1, nil))
			r.fixture(from).Send(t, connectortest.Numbered(0, 20, 1))
			draft := must(r.replays.Preview(r.ctx, replay.Request{To: to, Range: &replay.Range{From: from, Lane: "0", First: c.first, Last: c.last}}))
			check(t, r.kafka.Cluster.DeleteRecords(from.Name, 0, 8))
			must(r.replays.Start(r.ctx, draft.ID, replay.Controls{First: c.trial}))
			r.end(draft.ID, replay.Done, c.want)
			if job := must(r.replays.Job(r.ctx, draft.ID)); len(job.Gaps) != 1 || !strings.Contains(job.Gaps[0], c.gap) {
				t.Errorf("names the gaps %q", job.Gaps)
			}
		})
	}
}
