package monitor

import (
	"errors"
	"testing"
	"time"

	"sluice/bridge/catalog"
	"sluice/bridge/verdict"
	"sluice/connectors"
)

func TestOnlyAGroupThatWasAtWorkNeedsAttention(t *testing.T) {
	groups := map[string]bool{"billing": true, "sluice-deleted": false, "console-consumer-7": false}
	for name, want := range groups {
		g := &catalog.Group{Connection: "east", Name: name}
		moving, stalled := survey{activeAt: map[string]time.Time{}}, survey{activeAt: map[string]time.Time{}}
		g.Verdict = verdict.Verdict{Kind: verdict.KeepingUp, Out: 5}
		moving.addGroups([]*catalog.Group{g}, nil, time.Now())
		g.Verdict = verdict.Verdict{Kind: verdict.Stalled}
		troubled := stalled.addGroups([]*catalog.Group{g}, moving.activeAt, time.Now())
		if len(troubled) > 0 != want || stalled.subjects[0].Dormant == want {
			t.Errorf("%s: %d troubled, %+v", name, len(troubled), stalled.subjects[0])
		}
	}
}

func TestAConnectionIsUnreachableIfNoneOfItsSystemsAnswers(t *testing.T) {
	down, denied := errors.New("refused"), connectors.Blocked(errors.New("denied"))
	for name, c := range map[string]struct {
		systems []catalog.System
		outage  string
	}{
		"a cluster that is down":       {[]catalog.System{{Kind: connectors.Kafka, Problem: down, At: time.Now()}}, "refused"},
		"a cluster that refuses":       {[]catalog.System{{Kind: connectors.Kafka, Problem: denied}}, "denied"},
		"an account that is down":      {[]catalog.System{{Problem: denied}, {Problem: down}}, "refused"},
		"an account that lists little": {[]catalog.System{{Problem: down}, {At: time.Now()}}, ""},
		"a policy for bridges alone":   {[]catalog.System{{Problem: denied}, {Problem: denied}}, ""},
	} {
		var v survey
		if v.addConnections(c.systems); len(v.subjects) != 1 || v.subjects[0].Outage != c.outage {
			t.Errorf("%s: %+v", name, v.subjects)
		}
	}
}
