package monitor

import (
	"fmt"
	"math"
	"testing"
	"time"

	"sluice/bridge"
	"sluice/bridge/alert"
	"sluice/bridge/catalog"
	"sluice/bridge/verdict"
	"sluice/connectors"
	"sluice/store"
	"sluice/store/storetest"
	"sluice/testkit"
)

func must[T any](v T, err error) T { return testkit.Must(v, err) }

func openStore(t testing.TB) *store.Store {
	db := must(store.Open(t.Context(), storetest.Database(t)))
	t.Cleanup(func() { db.Close() })
	return db
}

func named(name string) Range { r, _ := RangeNamed(name); return r }

func TestHistoryKeepsMeansPeaksAndGaps(t *testing.T) {
	db, start := openStore(t), time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	fleet := make([]bridge.Status, 1)
	b := &fleet[0]
	b.Name = "orders"
	var r *recorder
	// Two processes run for ten minutes each, with ten between them.
	for _, first := range []int{0, 1200} {
		r = newRecorder(db)
		for second := first; second < first+600; second++ {
			b.Totals.Delivered, b.Bytes, b.Lag = b.Totals.Delivered+10, b.Bytes+2000, bridge.Lag{Counted: true}
			if second == 90 {
				b.Lag.Records = 5000
			}
			must(0, r.record(t.Context(), start.Add(time.Duration(second)*time.Second), fleet))
		}
		if first == 0 {
			must(0, r.flush(t.Context()))
		}
	}
	now := start.Add(1799 * time.Second)
	h := must(r.history(t.Context(), "orders", named("1h"), now, nil))
	if out := h.Out[30:]; out[0] != 10 || !math.IsNaN(out[15]) || out[29] != 10 || h.Lag[31] != 5000 || h.Lag[32] != 0 || !math.IsNaN(h.Age[31]) {
		t.Errorf("out %v, lag %v, age %v", out, h.Lag[30:], h.Age[30:])
	}
	if h = must(r.history(t.Context(), "orders", named("30d"), now, nil)); h.Out[719] != 10 || h.Lag[719] != 5000 || !math.IsNaN(h.Out[718]) {
		t.Errorf("out %v, lag %v", h.Out[718:], h.Lag[718:])
	}
	live := []bridge.Sample{{Time: now.Add(-time.Second), Rate: 1, In: math.NaN()}, {Time: now, Rate: 2, In: 7}}
	if h = must(r.history(t.Context(), "orders", named("15m"), now, live)); !math.IsNaN(h.Out[0]) || h.Out[200] != 10 || h.Out[299] != 1.5 || h.In[299] != 7 {
		t.Errorf("out %v, in %v", h.Out, h.In[299])
	}
	if got := must(r.traffic(t.Context(), "orders", now)); got != (Traffic{10, 2000, math.Inf(1), 1198 * time.Second}) {
		t.Errorf("%+v", got)
	}
}

func TestPruningBoundsTheHistory(t *testing.T) {
	db, now := openStore(t), time.Now()
	var marks []store.Mark
	for i := range 2 * store.MaxMarks {
		marks = append(marks, store.Mark{Bridge: "orders", Time: now.Add(-time.Duration(i) * time.Second), Kind: MarkPause})
	}
	must(0, db.AddMarks(t.Context(), marks, nil))
	for _, hours := range []time.Duration{1, 7, 49, 31 * 24} {
		must(0, db.AddHistory(t.Context(), map[string]store.Point{"orders": {Time: now.Add(-hours * time.Hour), Millis: 1}}))
	}
	must(0, db.PruneHistory(t.Context(), []string{"orders"}, now))
	for i, tier := range store.Tiers {
		if points := must(db.History(t.Context(), "orders", tier.Step, time.Time{})); len(points) != i+1 {
			t.Errorf("the tier of %v keeps %d points", tier.Step, len(points))
		}
	}
	if kept := must(db.Marks(t.Context(), "orders", time.Time{})); len(kept) != store.MaxMarks || now.Sub(kept[0].Time) > time.Second {
		t.Errorf("%d marks, from %v", len(kept), kept[0])
	}
}

func TestAGroupThatDiedNeedsAttentionAndAnAbandonedOneDoesNot(t *testing.T) {
	group := func(name string, live bool, kind verdict.Kind) *catalog.Group {
		g := &catalog.Group{Connection: "east", Name: name, Live: live}
		g.Verdict.Kind = kind
		return g
	}
	var last map[string]time.Time
	look := func(at time.Time, groups ...*catalog.Group) string {
		v := survey{activeAt: map[string]time.Time{}}
		var names []string
		for _, g := range v.addGroups(groups, last, at) {
			names = append(names, g.Name)
		}
		last = v.activeAt
		return fmt.Sprint(names)
	}
	now, old, died := time.Now(), group("old", false, verdict.Stalled), group("billing", false, verdict.Stalled)
	got := look(now, old, group("billing", true, verdict.KeepingUp), group("console-consumer-7", true, verdict.Stalled)) +
		look(now.Add(time.Hour), old, died) + look(now.Add(25*time.Hour), old, died)
	if got != "[][billing][]" {
		t.Error(got)
	}
}

func TestAClusterThatIsNotReadYetKeepsItsGroupsAlerts(t *testing.T) {
	var firing []alert.Firing
	for _, connection := range []string{"down", "up"} {
		firing = append(firing, alert.Firing{Alert: store.Alert{SubjectType: alert.Group, Subject: connection + "/billing", Connections: []string{connection}}})
	}
	var v survey
	v.addUnread(firing, []catalog.System{{Connection: "down"}, {Connection: "up", At: time.Now()}})
	if len(v.subjects) != 1 || v.subjects[0].Name != "down/billing" || !v.subjects[0].Unsettled {
		t.Errorf("%+v", v.subjects)
	}
}

func TestOnlyARiseOfADeadLetterQueueIsNew(t *testing.T) {
	var last survey
	queue := connectors.Address{Kind: connectors.SQS, Connection: "prod", Name: "dlq"}
	for i, step := range []struct{ messages, roseAt int64 }{{50, -1}, {50, -1}, {51, 2}, {10, 2}, {11, 4}} {
		v := survey{queues: map[connectors.Address]filling{}}
		v.addQueue(queue, step.messages, last.queues, time.Unix(int64(i), 0))
		if last = v; max(v.subjects[0].LetterAt.Unix(), -1) != step.roseAt {
			t.Errorf("step %d: %+v", i, v.subjects[0])
		}
	}
}

// BenchmarkAMinuteOfHistory is the whole write load of 100 bridges.
func BenchmarkAMinuteOfHistory(b *testing.B) {
	r, fleet, now := newRecorder(openStore(b)), make([]bridge.Status, 100), time.Now()
	for i := range fleet {
		fleet[i].Name = fmt.Sprint("bridge-", i)
	}
	for b.Loop() {
		for range 60 {
			now = now.Add(time.Second)
			must(0, r.record(b.Context(), now, fleet))
		}
	}
}
