package replay_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/inbox"
	"sluice/bridge/replay"
	"sluice/connectors"
	"sluice/connectors/connectortest"
	"sluice/connectors/sandbox"
	"sluice/store"
)

func TestATrialThenTheRestGoOnceAndInOrderAcrossARestart(t *testing.T) {
	r := newRig(t)
	to, records := r.topic("to", nil), connectortest.Numbered(0, 3000, 7)
	r.park(to, records)
	id := r.start(replay.Request{}, replay.Controls{First: 5})
	r.end(id, replay.Trial, store.Outcomes{Sent: 5})
	r.expect(to, records[:5])

	must(r.replays.SetRate(r.ctx, id, 100))
	must(r.replays.Resume(r.ctx, id, 0))
	r.await(id, "some more", func(j replay.Job) bool { return j.Sent > 20 })
	r.restart()
	if job := must(r.replays.Pause(r.ctx, id)); job.State != replay.Paused || job.Sent == 3000 {
		t.Fatalf("paused as %+v", job)
	}
	must(r.replays.SetRate(r.ctx, id, 0))
	must(r.replays.Resume(r.ctx, id, 0))
	r.end(id, replay.Done, store.Outcomes{Sent: 3000})
	r.expect(to, records)
	if open := r.letters(store.StateOpen); len(open) != 0 {
		t.Errorf("%d letters are open", len(open))
	}
}

func TestTheSetIsFrozenAndTwoPeopleSendOnce(t *testing.T) {
	r := newRig(t)
	to, records := r.topic("to", nil), connectortest.Numbered(0, 60, 7)
	r.park(to, records[:50])
	drafts := []replay.Job{must(r.replays.Preview(r.ctx, replay.Request{})), must(r.replays.Preview(r.ctx, replay.Request{}))}
	r.park(to, records)
	var clicks sync.WaitGroup
	for i := range 6 {
		clicks.Go(func() { must(r.replays.Start(r.ctx, drafts[i%2].ID, replay.Controls{})) })
	}
	clicks.Wait()
	var total store.Outcomes
	for _, d := range drafts {
		job := r.await(d.ID, "the end", func(j replay.Job) bool { return j.State == replay.Done })
		total.Sent, total.Skipped = total.Sent+job.Sent, total.Skipped+job.Skipped
	}
	if open := r.letters(store.StateOpen); total != (store.Outcomes{Sent: 50, Skipped: 50}) || len(open) != 10 {
		t.Errorf("got %+v, and %d are open", total, len(open))
	}
	r.expect(to, records[:50])
}

func TestABridgesLettersGoThroughItsPresentRulesAndPastItsDedup(t *testing.T) {
	r := newRig(t)
	queue := must(r.aws.CreateQueue("to.fifo", map[string]string{"MaximumMessageSize": "1024"}))
	from := r.topic("from", nil)
	records := connectortest.Numbered(0, 10, 1)
	for i := range records {
		records[i].Headers = []connectors.Header{{Key: "padding", Value: bytes.Repeat([]byte("x"), 2000)}}
	}
	r.fixture(from).Send(t, append(slices.Clone(records), connectortest.Numbered(0, 1, 1)...))
	r.bridges = []config.Bridge{{Name: "b", From: from, To: queueAddress(queue), Format: connectors.Raw, Dedup: config.Dedup{By: "value.n", Window: time.Hour}}}
	r.restart()
	connectortest.Eventually(t, "the letters", func() bool { return len(r.letters(store.StateOpen)) == 10 && queue.Len() == 1 })

	// A failed replay leaves each letter where it was.
	r.end(r.start(replay.Request{}, replay.Controls{}), replay.Done, store.Outcomes{Failed: 10})
	open := r.letters(store.StateOpen)
	if attempts := must(r.store.Attempts(r.ctx, open[0].ID)); len(open) != 10 || len(attempts) != 1 || !strings.Contains(attempts[0].Detail, "bytes") {
		t.Fatalf("%d are open, with the attempts %+v", len(open), attempts)
	}

	check(t, queue.SetAttributes(map[string]string{"MaximumMessageSize": "4096"}))
	r.bridges[0].Filter = "value.n < 8"
	r.restart()
	r.end(r.start(replay.Request{}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 8, Skipped: 2})
	for i, m := range queue.Messages()[1:] {
		if m.Body != string(records[i].Value) {
			t.Errorf("message %d is %s", i, m.Body)
		}
	}
}

func TestEdits(t *testing.T) {
	r := newRig(t)
	to := r.topic("to", map[string]string{"max.message.bytes": "2000"})
	records := connectortest.Numbered(0, 4, 1)
	records[3].Value = []byte("not JSON")
	r.park(to, records)
	r.end(r.start(replay.Request{Edit: `value.with("n", value.n + 10)`}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 3, Failed: 1})

	left := r.letters(store.StateOpen)[0]
	edited := replay.Request{Letters: inbox.Query{Filter: store.Filter{IDs: []int64{left.ID}}}, Edited: &store.Part{Record: records[3]}}
	edited.Edited.Value = make([]byte, 3000)
	if _, err := r.replays.Preview(r.ctx, edited); !errors.Is(err, replay.ErrRefused) || !strings.Contains(err.Error(), "max.message.bytes") {
		t.Errorf("an edit that is too large gave %v", err)
	}
	edited.Edited.Value = []byte(`{"n":13}`)
	r.end(r.start(edited, replay.Controls{}), replay.Done, store.Outcomes{Sent: 1})
	r.expect(to, connectortest.Numbered(10, 4, 1))
	if kept := must(r.store.DeadLetter(r.ctx, left.ID)); string(kept.Record.Value) != "not JSON" {
		t.Errorf("the original is now %q", kept.Record.Value)
	}
}

func TestADryRunSendsNothingAndAMissingDestinationIsRefused(t *testing.T) {
	r := newRig(t)
	to := r.topic("to", nil)
	r.park(to, connectortest.Numbered(0, 20, 1))
	draft := must(r.replays.Preview(r.ctx, replay.Request{Edit: `"new"`}))
	samples := must(r.replays.DryRun(r.ctx, draft.ID))
	if draft.Total != 20 || len(draft.Legs) != 1 || draft.Legs[0].To != to || len(samples) != 5 || string(samples[0].After[0].Value) != "new" {
		t.Errorf("got %+v with %+v", draft, samples)
	}
	r.expect(to, nil)
	to.Name = "missing"
	draft = must(r.replays.Preview(r.ctx, replay.Request{To: to}))
	if _, err := r.replays.Start(r.ctx, draft.ID, replay.Controls{}); !errors.Is(err, replay.ErrRefused) || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("got %v", err)
	}
}

func TestADryRunSaysThatItCouldNotAskTheDestination(t *testing.T) {
	r := newRig(t)
	must(r.aws.CreateStream("to", sandbox.StreamOptions{}))
	r.park(connectors.Address{Kind: connectors.Kinesis, Connection: "a", Name: "to"}, []connectors.Record{{Key: []byte("tombstone")}})
	draft := must(r.replays.Preview(r.ctx, replay.Request{Format: connectors.Raw}))
	r.aws.Down()
	if s := must(r.replays.DryRun(r.ctx, draft.ID))[0]; !s.Unchecked {
		t.Errorf("while it is down: %+v", s)
	}
	r.aws.Up()
	if s := must(r.replays.DryRun(r.ctx, draft.ID))[0]; s.Unchecked || !strings.Contains(s.Problem, "tombstone") {
		t.Errorf("once it answers: %+v", s)
	}
}

func TestCancelOpensWhatWasNotSent(t *testing.T) {
	r := newRig(t)
	to, records := r.topic("to", nil), connectortest.Numbered(0, 5000, 7)
	r.park(to, records)
	id := r.start(replay.Request{}, replay.Controls{Rate: 50})
	r.await(id, "some", func(j replay.Job) bool { return j.Sent > 0 })
	must(r.replays.Cancel(r.ctx, id))
	job := r.await(id, "the end", func(j replay.Job) bool { return j.State == replay.Cancelled })
	r.expect(to, records[:job.Sent])
	if open := len(r.letters(store.StateOpen)); open != 5000-int(job.Sent) || len(r.letters(store.StateClaimed)) != 0 {
		t.Errorf("%d are open after %d were sent", open, job.Sent)
	}
}

func TestAReplayThatIsMostlyRefusedPausesItself(t *testing.T) {
	r := newRig(t)
	must(r.aws.CreateStream("to", sandbox.StreamOptions{}))
	r.park(connectors.Address{Kind: connectors.Kinesis, Connection: "a", Name: "to"}, make([]connectors.Record, 5000))
	id := r.start(replay.Request{Format: connectors.Raw}, replay.Controls{})
	if job := r.await(id, "a pause", func(j replay.Job) bool { return j.State == replay.Paused }); job.Failed > 500 || !strings.Contains(job.Reason, "tombstone") {
		t.Errorf("paused as %+v", job)
	}
}

func TestADiscardCanBeUndone(t *testing.T) {
	r := newRig(t)
	r.park(r.topic("to", nil), connectortest.Numbered(0, 10, 1))
	r.end(r.start(replay.Request{Action: replay.Discard}, replay.Controls{First: 4}), replay.Trial, store.Outcomes{Sent: 4})
	r.end(r.start(replay.Request{Action: replay.Restore}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 4})
	if open := r.letters(store.StateOpen); len(open) != 4 {
		t.Errorf("%d are open", len(open))
	}
}

// BenchmarkIntoKafka times a whole job, from the preview to the last outcome.
func BenchmarkIntoKafka(b *testing.B) {
	r := newRig(b)
	records := connectortest.Numbered(0, b.N, 10_000)
	for i := range records {
		records[i].Value = append(records[i].Value, make([]byte, 190)...)
	}
	began := time.Now()
	r.park(r.topic("to", nil), records)
	stored := float64(b.N) / time.Since(began).Seconds()
	b.ResetTimer()
	for id := r.start(replay.Request{}, replay.Controls{}); must(r.replays.Job(r.ctx, id)).State != replay.Done; {
		time.Sleep(20 * time.Millisecond)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "replayed/s")
	b.ReportMetric(stored, "stored/s")
}

func TestATrialSendsTheLettersOfTheDryRun(t *testing.T) {
	t.Parallel()
	for _, held := range []string{"stored", "queued"} {
		t.Run(held, func(t *testing.T) {
			r := newRig(t)
			to, skipped := r.topic("to", nil), int64(0)
			if held == "stored" {
				r.park(to, connectortest.Numbered(0, 40, 2))
			} else {
				_, dlq := r.deadLetters("", 40)
				r.load(dlq, inbox.All)
				fail(dlq) // which shuffles it
			}
			draft := must(r.replays.Preview(r.ctx, replay.Request{To: to}))
			if held == "stored" {
				taken := must(r.replays.DryRun(r.ctx, draft.ID))[1].Letter
				check(t, r.store.Move(r.ctx, []int64{taken}, store.StateOpen, store.StateDiscarded, 0))
				skipped = 1
			}
			var shown, sent []string
			for _, s := range must(r.replays.DryRun(r.ctx, draft.ID)) {
				shown = append(shown, string(s.After[0].Value))
			}
			must(r.replays.Start(r.ctx, draft.ID, replay.Controls{First: 5}))
			r.end(draft.ID, replay.Trial, store.Outcomes{Sent: 5, Skipped: skipped})
			for _, record := range r.read(to) {
				sent = append(sent, string(record.Value))
			}
			slices.Sort(shown)
			if slices.Sort(sent); !slices.Equal(shown, sent) {
				t.Errorf("the dry run showed %q, and the trial sent %q", shown, sent)
			}
			must(r.replays.Resume(r.ctx, draft.ID, 0))
			r.end(draft.ID, replay.Done, store.Outcomes{Sent: 40 - skipped, Skipped: skipped})
		})
	}
}
