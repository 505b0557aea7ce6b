package monitor

import (
	"slices"
	"testing"
	"time"

	"sluice/bridge"
)

func TestEachKindOfHaltIsMarkedOnce(t *testing.T) {
	var last sighting
	var got []string
	for _, state := range []bridge.State{bridge.Running, bridge.Blocked, bridge.Starting, bridge.Blocked, bridge.Replaced, bridge.Replaced, bridge.Running} {
		var b bridge.Status
		b.State = state
		last = last.next(&b, time.Now(), func(kind, _ string) { got = append(got, kind+" "+string(state)) })
	}
	if want := []string{"halt blocked", "halt replaced", "recovery running"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
