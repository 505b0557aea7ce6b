package views

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a-h/templ"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/bridge/config"
	"sluice/bridge/replay"
	"sluice/bridge/rules"
	"sluice/bridge/search"
	"sluice/bridge/verdict"
	"sluice/connectors"
	"sluice/store"
)

func status(name string, state bridge.State) bridge.Status {
	return bridge.Status{State: state, Verdict: verdict.Verdict{Kind: verdict.KeepingUp}, Since: time.Now(), Bridge: config.Bridge{
		Name: name,
		From: connectors.Address{Kind: connectors.Kafka, Connection: "east", Name: "in"},
		To:   connectors.Address{Kind: connectors.Kinesis, Connection: "prod", Name: name},
	}}
}

func rendered(t *testing.T, p *Page) string {
	t.Helper()
	admin := caller(t.Context())
	admin.Principal, admin.Opens = access.Principal{Name: "admin", Grants: access.Unlimited()}, func(string) bool { return true }
	page, err := templ.ToGoHTML(WithCaller(t.Context(), admin), p.Document())
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestABridgesTwoRatesCoverTheSameTime(t *testing.T) {
	b := status("burst", bridge.Running)
	b.Verdict.In, b.Verdict.Delivered, b.Verdict.Inflow = 200, 200, true
	if got := delivering(&b); got != 200 {
		t.Errorf("after a burst it delivers %v", got)
	}
	if b.State = bridge.Paused; delivering(&b) != 0 {
		t.Errorf("paused, it delivers %v", delivering(&b))
	}
}

func TestOnlyALossThatIsNearStandsAboveAHalt(t *testing.T) {
	for expiry, above := range map[time.Duration]bool{time.Hour: true, 23 * time.Hour: false} {
		b := status("b", bridge.Stopped)
		b.Verdict = verdict.Verdict{Kind: verdict.Blocked, Expires: true, Expiry: expiry}
		page := rendered(t, &Page{still: notices(&b)})
		if loss := strings.Index(page, `id="loss"`); strings.Count(page, `id="loss"`) != 1 || loss < strings.Index(page, `id="state-stopped"`) != above {
			t.Errorf("in %s: %s", expiry, page)
		}
	}
}

func TestASearchThatReadNothingCountsNoHits(t *testing.T) {
	run := &search.RunState{Err: errors.New("no broker can be reached"), Coverage: search.Coverage{Stop: search.StopFailed}}
	page := rendered(t, Records(RecordsData{Address: status("b", bridge.Running).From, Run: run}))
	if !strings.Contains(page, "Nothing was searched") || strings.Contains(page, "0 hits") {
		t.Error(page)
	}
}

func TestVerdictNamesTheWorst(t *testing.T) {
	letters, late, gap, slow := status("letters", bridge.Running), status("late", bridge.Running), status("gap", bridge.Running), status("slow", bridge.Starting)
	letters.DeadLetters, late.Verdict.Kind, gap.Gaps, slow.Since = 1200, verdict.FallingBehind, []bridge.Gap{{}}, time.Now().Add(-time.Hour)
	expiring := status("expiring", bridge.Paused)
	expiring.Verdict = verdict.Verdict{Kind: verdict.Paused, Expires: true, Expiry: 3 * time.Hour}
	var fleet Fleet
	unresolved := Unresolved{}
	for _, step := range []struct {
		add  bridge.Status
		want string
	}{
		{status("fine", bridge.Running), "Nothing needs attention"},
		{status("paused", bridge.Paused), "1 bridge is paused"},
		{letters, "1,200 dead letters need a look"},
		{late, "1 bridge is falling behind"},
		{slow, "1 bridge is held up, and keeps trying"},
		{status("retrying", bridge.Retrying), "2 bridges are held up, and keep trying"},
		{gap, "1 bridge missed expired records"},
		{status("blocked", bridge.Blocked), "1 bridge is not delivering"},
		{status("tripped", bridge.Tripped), "2 bridges are not delivering"},
		{expiring, "1 bridge is about to lose records"},
	} {
		fleet, unresolved[step.add.Name] = append(fleet, step.add), step.add.DeadLetters
		if got := fleet.verdict(OverviewData{Fleet: fleet, Unresolved: unresolved}.findings()).word; got != step.want {
			t.Errorf("with %s: %q, want %q", step.add.Name, got, step.want)
		}
	}
}

func TestFlowMapKeepsTroubleInView(t *testing.T) {
	var fleet Fleet
	for i := range 100 {
		fleet = append(fleet, status(fmt.Sprintf("b%02d", i), bridge.Running))
	}
	fleet[99].State = bridge.Blocked
	f := newFlow(fleet)
	if len(f.bridges) != flowBridges || len(f.bridges.named("b99")) != 1 || len(f.sources) != 1 || len(f.destinations) != flowBridges {
		t.Errorf("%d sources, %d bridges, %d destinations", len(f.sources), len(f.bridges), len(f.destinations))
	}
	if rows := strings.Count(rendered(t, Overview(OverviewData{Fleet: fleet})), `<tr id="bridge-`); rows != 100 {
		t.Errorf("the table has %d rows", rows)
	}
}

func TestEmptyOverviewTeachesTheNextStep(t *testing.T) {
	if page := rendered(t, Overview(OverviewData{})); !strings.Contains(page, "Connect to a system") {
		t.Error(page)
	}
}

func TestHotKeyOffersAggregationOnlyIntoKinesis(t *testing.T) {
	for kind, offered := range map[connectors.Kind]bool{connectors.Kinesis: true, connectors.SQS: false} {
		b := status("hot", bridge.Running)
		b.HotKey, b.Bottleneck.Kind, b.To.Kind = []byte("<b>"), bridge.HotKey, kind
		page := rendered(t, Bridge(BridgeData{Status: b}))
		if !strings.Contains(page, "<code>&lt;b&gt;</code>") || !strings.Contains(page, "order: none") || strings.Contains(page, "aggregate: true") != offered {
			t.Errorf("into %s: %s", kind, page)
		}
	}
}

func TestWorstLanesComeFirst(t *testing.T) {
	lanes := []bridge.LaneStatus{{Name: "idle"}, {Name: "late", Lag: bridge.Lag{Records: 9, Counted: true}}, {Name: "broken", Trouble: "denied"}}
	var got []string
	for _, l := range sortedLanes(lanes, true) {
		got = append(got, l.Name)
	}
	if !slices.Equal(got, []string{"broken", "late", "idle"}) || lanes[0].Name != "idle" {
		t.Errorf("sorted %v into %v", lanes, got)
	}
}

func TestLetterOfARemovedBridgeDoesNotLinkToIt(t *testing.T) {
	l := &store.DeadLetter{Failure: store.Failure{Kinship: store.Kinship{Bridge: "gone"}}}
	page := rendered(t, Letter(LetterData{Letter: l, Record: &l.Record}))
	if strings.Contains(page, "/bridges/gone") || !strings.Contains(page, "no longer defined") {
		t.Error(page)
	}
}

func TestMissingDataIsAGap(t *testing.T) {
	var samples []bridge.Sample
	for i := range 100 {
		if i < 30 || i >= 60 {
			samples = append(samples, bridge.Sample{Time: time.Unix(int64(i), 0), Rate: 5, Lag: bridge.Lag{Counted: i >= 60}})
		}
	}
	if line := newSpark(samples).line; strings.Count(line, "M") != 2 {
		t.Errorf("the sparkline is %s, want two runs", line)
	}
	if data, err := (Chart{Lines: []Line{{Name: "a", Values: Values{1.5, math.NaN(), 0}}}}).data(); err != nil || !strings.Contains(data, "[1.5,null,0]") {
		t.Errorf("the chart is %s, %v", data, err)
	}
}

func TestAFamilyFoldsIntoOneRowAndOneFindingOfEachKind(t *testing.T) {
	d := OverviewData{Fleet: Fleet{status("alone", bridge.Running)}, Families: []config.Family{{Bridge: status("orders", "").Bridge}}}
	for i := range 60 {
		b := status(fmt.Sprintf("orders--%02d", i), bridge.Running)
		if b.Family, b.Rate = "orders", 10; i >= 48 {
			b.State, b.Reason = bridge.Blocked, "access is denied"
		}
		d.Fleet = append(d.Fleet, b)
	}
	page := rendered(t, Overview(d))
	if rows, findings := strings.Count(page, `<tr id="bridge-`), strings.Count(page, `<li id="finding-`); rows != 2 || findings != 1 {
		t.Errorf("%d rows and %d findings", rows, findings)
	}
	for _, text := range []string{`href="/families/orders"`, "12 bridges are not delivering", "orders--48 is blocked. Access is denied", "600/s", "48\u00a0keeping up"} {
		if !strings.Contains(page, text) {
			t.Errorf("the page lacks %q", text)
		}
	}
	if d.Query = "blocked"; strings.Count(rendered(t, Overview(d)), `<tr id="bridge-orders--`) != 12 {
		t.Error("a filter does not unfold the family")
	}
}

func TestUnmetMaskShowsOnItsBridgeAtOnceAndOnTheOverviewLater(t *testing.T) {
	b := status("signups", bridge.Running)
	b.UnmetMasks = []string{"value.emial"}
	for masked, found := range map[int64]bool{1: false, rules.MaskTrial: true} {
		b.Masked = masked
		own, overview := rendered(t, Bridge(BridgeData{Status: b})), rendered(t, Overview(OverviewData{Fleet: Fleet{b}}))
		if !strings.Contains(own, "No record has had value.emial") || strings.Contains(overview, "value.emial") != found {
			t.Errorf("after %d records:\n%s\n%s", masked, own, overview)
		}
	}
}

func TestOverviewNamesAFailingConnection(t *testing.T) {
	dead := ConnectionRow{Problem: "nothing listens there"}
	dead.Name = "east"
	page := rendered(t, Overview(OverviewData{Connections: []ConnectionRow{dead, {Answered: time.Now()}}}))
	if !strings.Contains(page, "1 connection is failing") || !strings.Contains(page, "listens there") {
		t.Error(page)
	}
	page = rendered(t, Overview(OverviewData{Connections: []ConnectionRow{dead}, Fleet: Fleet{{State: bridge.Blocked}}}))
	if !strings.Contains(page, "1 bridge is not delivering") || !strings.Contains(page, "The connection east is failing") {
		t.Error(page)
	}
}

func TestAReplayThatMissedExpiredRecordsIsNotCalledDone(t *testing.T) {
	j := replay.Job{State: replay.Done, Gaps: slices.Repeat([]string{"Offsets 0 to 7 were deleted."}, 50)}
	j.Request = replay.Request{Action: replay.Replay, Range: &replay.Range{}}
	page := rendered(t, Replay(ReplayData{Job: j}))
	if jobLook(&j).tone != warn || strings.Count(page, "Offsets 0 to 7") != shownItems || !strings.Contains(page, "42 more gaps") {
		t.Error(page)
	}
}
