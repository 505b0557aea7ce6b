package bridge_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"sluice/bridge"
	"sluice/connectors"
)

// waitingLog has its first turn after a minute, and notes how much it may then read.
type waitingLog struct {
	connectors.Connector
	connectors.Source
	first, later int
}

type oneConnector struct{ log *waitingLog }

func (d oneConnector) Connector(connectors.Address) (connectors.Connector, error) { return d.log, nil }

func (l *waitingLog) OpenSource(context.Context, connectors.SourceSpec) (connectors.Source, error) {
	return l, nil
}

func (*waitingLog) Close(context.Context) error { return nil }

func (l *waitingLog) Run(_ context.Context, _ connectors.Positions, in connectors.Intake) error {
	l.first = in.Window()
	time.Sleep(time.Minute)
	l.later = in.Window()
	return nil
}

func TestASearchThatWaitsForItsTurnReadsNoLess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &waitingLog{}
		err := bridge.Tail(t.Context(), oneConnector{log}, bridge.TailOptions{At: connectors.Positions{}, Batches: func(*connectors.Batch) error { return nil }})
		if err != nil || log.first == 0 || log.later != log.first {
			t.Errorf("its window went from %d to %d bytes: %v", log.first, log.later, err)
		}
	})
}
