package replay_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"sluice/bridge/config"
	"sluice/bridge/replay"
	"sluice/codec"
	"sluice/connectors/connectortest"
	"sluice/store"
)

func TestARangeByFramedKeyWaitsForItsRegistry(t *testing.T) {
	r, registry := newRig(t), srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema("from-key", 1, 1, sr.Schema{Schema: `"string"`})
	var down atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		refused := down.Load()
		if refused {
			w.WriteHeader(http.StatusBadGateway)
		}
		return refused
	})
	forgetSchemas := func() {
		r.codec = codec.Of(&config.File{Connections: config.Connections{"k": {Kafka: &config.Kafka{Registry: config.RegistrySpec{URL: registry.URL()}}}}})
		r.restart()
	}
	forgetSchemas()
	from, to, records := r.topic("from", nil), r.topic("to", nil), connectortest.Numbered(0, 2, 2)
	records[0].Key, records[1].Key = []byte("\x00\x00\x00\x00\x01\x06cus"), []byte("\x00\x00\x00\x00\x01\x0aother")
	r.fixture(from).Send(t, records)
	id := must(r.replays.Preview(r.ctx, replay.Request{To: to, Range: &replay.Range{From: from, Key: "cus"}})).ID

	down.Store(true)
	forgetSchemas()
	must(r.replays.Start(r.ctx, id, replay.Controls{}))
	if job := r.await(id, "the outage", func(j replay.Job) bool { return strings.Contains(j.Reason, "schema registry") }); job.Handled() > 0 {
		t.Fatalf("without the registry, got %+v", job.Outcomes)
	}
	down.Store(false)
	r.end(id, replay.Done, store.Outcomes{Sent: 1, Skipped: 1})
	r.expect(to, records[:1])
}
