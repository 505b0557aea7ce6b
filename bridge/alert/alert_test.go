package alert_test

import (
	"fmt"
	"testing"
	"time"

	"sluice/bridge/alert"
	"sluice/bridge/verdict"
	"sluice/store"
)

func TestALongBlockIsOneAlertThroughARestart(t *testing.T) {
	r := newRig(t, oneHook)
	r.hold(5*time.Second, blocked)
	r.hold(time.Minute, healthy)
	r.expect()

	r.hold(time.Hour, blocked)
	fired := r.expect("hook firing blocked")[0]
	if fired.Title != "Bridge orders is blocked" || fired.Detail != "The reason." || fired.URL != "https://sluice.example/bridges/orders" {
		t.Errorf("%+v", fired)
	}
	r.restart()
	starting := alert.Subject{Type: alert.Bridge, Name: "orders", Unsettled: true, Verdict: verdict.Verdict{Kind: verdict.Unknown}}
	r.hold(10*time.Minute, starting)
	r.hold(time.Minute, blocked)
	r.expect()

	r.hold(time.Minute, healthy)
	if cleared := r.expect("hook cleared blocked")[0]; cleared.Alert != fired.Alert || cleared.ID == fired.ID || cleared.ClearedAt.IsZero() || len(r.Firing()) != 0 {
		t.Errorf("%+v", cleared)
	}
}

func TestAStallOutlastsTheBlindMomentsAfterARestart(t *testing.T) {
	r := newRig(t, oneHook)
	stalled := orders(verdict.Stalled, time.Hour)
	stalled.Type = alert.Group
	r.hold(5*time.Minute, stalled)
	r.expect("hook firing stalled")
	r.restart()
	r.hold(2 * time.Minute)
	r.hold(5*time.Minute, stalled)
	r.expect()
	r.hold(2 * time.Minute)
	if m := r.expect("hook cleared stalled")[0]; m.Detail != "It is no longer there." {
		t.Errorf("%+v", m)
	}
}

func TestLagThatHoversAtItsThresholdDoesNotFlap(t *testing.T) {
	r := newRig(t, oneHook)
	for range 10 {
		r.hold(3*time.Minute, orders(verdict.FallingBehind, 310*time.Second))
		r.hold(3*time.Minute, orders(verdict.CatchingUp, 290*time.Second))
	}
	r.expect("hook firing lag")
}

func TestARecurringBlockSettlesIntoOneAlert(t *testing.T) {
	r := newRig(t, oneHook)
	for range 50 {
		r.hold(30*time.Second, blocked)
		r.hold(30*time.Second, healthy)
	}
	r.expect("hook firing blocked", "hook cleared blocked", "hook firing blocked", "hook cleared blocked", "hook firing blocked")
}

func TestEachBuiltInRuleFiresAndClears(t *testing.T) {
	shard, expiring, gap, letters := orders(verdict.FallingBehind, time.Hour), orders(verdict.Paused, time.Minute), healthy, healthy
	shard.Shards, expiring.Verdict.Expires, expiring.Verdict.Expiry, gap.Gap = true, true, 3*time.Hour+time.Minute, "Offsets 10 to 49 expired."
	letters.Letters, letters.LetterAt = 3, time.Now()
	cluster := alert.Subject{Type: alert.Connection, Name: "east", Outage: "connection refused"}
	for _, c := range []struct {
		rule, title string
		subject     alert.Subject
	}{
		{"iterator-age", "Bridge orders has an iterator age of 60 min", shard},
		{"lag", "Bridge orders is 60 min behind", orders(verdict.FallingBehind, time.Hour)},
		{"expiry", "Bridge orders: records expire unread in 3 h", expiring},
		{"expiry", "Bridge orders missed records that expired unread", gap},
		{"dead-letters", "Bridge orders has new dead letters", letters},
		{"unreachable", "Connection east cannot be reached", cluster},
	} {
		t.Run(c.title, func(t *testing.T) {
			r := newRig(t, oneHook)
			r.hold(5*time.Minute, c.subject)
			r.hold(2*time.Minute, healthy)
			if m := r.expect("hook firing "+c.rule, "hook cleared "+c.rule)[0]; m.Title != c.title {
				t.Errorf("%+v", m)
			}
		})
	}
}

func TestWhatIsNormalRaisesNothing(t *testing.T) {
	r := newRig(t, oneHook+", rules: {any: {when: lag, above: 0, for: 0s, except: lake}}")
	markers, lake, abandoned, oldLetters := healthy, orders(verdict.KeepingUp, 10*time.Minute), orders(verdict.Stalled, time.Hour), healthy
	markers.Lag.Records, lake.Name, lake.Linger, abandoned.Name, abandoned.Dormant = 12, "lake", 10*time.Minute, "abandoned", true
	oldLetters.Name, oldLetters.Letters, oldLetters.LetterAt = "old", 5, r.now.Add(-time.Hour)
	r.hold(10*time.Minute, markers, lake, abandoned, oldLetters)
	r.expect()
}

func TestAPauseOrAFirstBacklogAlertsOnlyByARuleOfOnesOwn(t *testing.T) {
	r := newRig(t, oneHook+", rules: {strict: {when: lag, match: strict}}")
	paused, backlog := orders(verdict.Paused, time.Hour), orders(verdict.CatchingUp, 72*time.Hour)
	backlog.Name, backlog.Shards, backlog.Verdict.CatchUp = "new", true, 20*time.Minute
	strict := paused
	strict.Name = "strict"
	r.hold(10*time.Minute, paused, backlog, strict)
	r.expect("hook firing strict")
	backlog.Verdict.CatchUp = 9 * time.Hour
	r.hold(10*time.Minute, paused, backlog, strict)
	r.expect("hook firing iterator-age")
}

func TestShortStallsDoNotHideTheLagThatTheyCause(t *testing.T) {
	r := newRig(t, oneHook)
	for range 10 {
		r.hold(30*time.Second, orders(verdict.FallingBehind, time.Hour))
		r.hold(30*time.Second, orders(verdict.Stalled, time.Hour))
	}
	r.expect("hook firing lag")
}

func TestRulesChooseSubjectsAndChannels(t *testing.T) {
	r := newRig(t, `channels: {a: {type: slack, url: 'http://127.0.0.1:9'}, b: {type: sns, topic: 'sns://prod/alerts'}},
  rules: {lag: off, big: {when: lag, above: '1,000', for: 0s, match: [or*r*, family], except: '*-dlq', channels: b}}`)
	var all []alert.Subject
	for _, name := range []string{"orders", "orders-dlq", "payments", "family--x"} {
		s := orders(verdict.FallingBehind, time.Hour)
		if s.Name = name; name == "family--x" {
			s.Family = "family"
		}
		all = append(all, s)
	}
	r.hold(10*time.Minute, all...)
	r.expect("b firing big", "b firing big")
	r.file = must(load(t, "channels: {b: {type: sns, topic: 'sns://prod/alerts'}}, rules: {lag: off}"))
	r.hold(time.Minute, all...)
	r.expect("b cleared big", "b cleared big")
}

func TestASilenceHoldsAMessageBackUntilItEnds(t *testing.T) {
	r := newRig(t, oneHook)
	must(r.Silence(t.Context(), store.Silence{Subject: "*", Connections: []string{"east"}, Until: r.now.Add(24 * time.Hour)}))
	must(r.Silence(t.Context(), store.Silence{Subject: "*", Rule: "lag", Until: r.now.Add(24 * time.Hour)}))
	must(r.Silence(t.Context(), store.Silence{Subject: "ord*", Until: r.now.Add(time.Hour)}))
	r.restart()
	r.hold(time.Minute, blocked)
	r.hold(time.Minute, healthy)
	r.hold(50*time.Minute, blocked)
	if r.expect(); len(r.Firing()) != 1 || r.Firing()[0].Silenced.IsZero() {
		t.Errorf("firing: %+v", r.Firing())
	}
	r.hold(10*time.Minute, blocked)
	r.expect("hook firing blocked")
}

func family(states ...alert.Subject) []alert.Subject {
	for i := range states {
		states[i].Name, states[i].Family = fmt.Sprint("all--", i), "all"
	}
	return states
}

func TestAFamilyHasOneAlertWhileAnyMemberHolds(t *testing.T) {
	r := newRig(t, oneHook)
	must(r.Silence(t.Context(), store.Silence{Subject: "all--1", Until: r.now.Add(time.Hour)}))
	r.hold(time.Minute, family(healthy, blocked, healthy, healthy)...)
	r.expect()
	r.hold(10*time.Minute, family(healthy, blocked, blocked, blocked)...)
	if m := r.expect("hook firing blocked")[0]; m.Subject != "all" || m.Title != "Bridge all--1 is blocked (3 of the family all)" || m.URL != "https://sluice.example/families/all" {
		t.Errorf("%+v", m)
	}
	r.restart()
	r.hold(10*time.Minute, family(orders(verdict.Stalled, time.Hour), healthy, healthy, blocked)...)
	r.expect("hook firing stalled")
	r.hold(10*time.Minute, family(healthy, healthy, healthy, healthy)...)
	r.expect("hook cleared blocked", "hook cleared stalled")
}

func TestAFamilysAlertIsSentAgainForAFurtherMember(t *testing.T) {
	r := newRig(t, oneHook)
	must(r.Silence(t.Context(), store.Silence{Subject: "all--3", Until: r.now.Add(time.Hour)}))
	r.hold(time.Minute, family(blocked, healthy, healthy, healthy)...)
	first := r.expect("hook firing blocked")[0]
	r.hold(5*time.Second, family(blocked, blocked, healthy, healthy)...)
	r.hold(2*time.Minute, family(blocked, healthy, healthy, blocked)...)
	r.expect()

	r.hold(20*time.Second, family(blocked, blocked, healthy, healthy)...)
	r.hold(2*time.Minute, family(blocked, blocked, blocked, healthy)...)
	if m := r.expect("hook firing blocked")[0]; m.Alert != first.Alert || m.Title != "Bridge all--1 is blocked (3 of the family all)" {
		t.Errorf("%+v", m)
	}
	r.restart()
	r.hold(2*time.Minute, family(blocked, healthy, blocked, healthy)...)
	r.hold(2*time.Minute, family(blocked, blocked, blocked, healthy)...)
	r.hold(11*time.Minute, family(blocked, healthy, blocked, healthy)...)
	r.expect()
	r.restart()
	r.hold(2*time.Minute, family(blocked, blocked, blocked, healthy)...)
	r.expect("hook firing blocked")
}

func TestAPausedMemberAddsNothingToItsFamilysLag(t *testing.T) {
	r := newRig(t, oneHook)
	r.hold(5*time.Minute, family(orders(verdict.FallingBehind, time.Hour), healthy)...)
	r.hold(5*time.Minute, family(orders(verdict.FallingBehind, time.Hour), orders(verdict.Paused, time.Hour))...)
	r.expect("hook firing lag")
}
