package search_test

import (
	"encoding/binary"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"sluice/bridge/node"
	"sluice/bridge/search"
	"sluice/nodetest"
)

// newRegistryRig has a registry whose schema 1 is an Avro string.
func newRegistryRig(t *testing.T) (*rig, *srfake.Registry) {
	t.Parallel()
	r, registry := &rig{World: nodetest.New(t), t: t}, srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema("t-key", 1, 1, sr.Schema{Schema: `"string"`})
	r.node, r.stop = r.World.Start(`connections: {east: {type: kafka, brokers: "$KAFKA", schema_registry: {url: "`+registry.URL()+`"}}}`, node.Options{})
	r.Service = r.node.Search
	return r, registry
}

// keyedCus has the key "cus" in the frame of a schema.
func keyedCus(schema uint32, value string) *kgo.Record {
	return &kgo.Record{Key: append(binary.BigEndian.AppendUint32([]byte{0}, schema), "\x06cus"...), Value: []byte(value)}
}

func TestAFramedKeyIsNotPassedOverInSilenceInAnOutage(t *testing.T) {
	r, registry := newRegistryRig(t)
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	from, producer := r.topic("t", 1, nil)
	r.produce(producer, keyedCus(1, "wanted"))
	for _, where := range []search.Where{{Key: "cus"}, {Filter: `key == "cus"`}, {Text: "other"}} {
		if got, _, err := r.find(search.Query{From: from, Where: where, Strict: true}); err == nil || !strings.Contains(err.Error(), "schema registry") {
			t.Errorf("an export of %+v gave %q and %v", where, got, err)
		}
		if c := r.expect(search.Query{From: from, Where: where}); c.Undecoded.Count != 1 {
			t.Errorf("a search for %+v counts %+v as undecoded", where, c.Undecoded)
		}
	}
}

func TestKeysThatOnlyLookFramedFailNoExport(t *testing.T) {
	r, _ := newRegistryRig(t)
	from, producer := r.topic("t", 1, nil)
	records := []*kgo.Record{keyedCus(1, "wanted")}
	for id := range uint32(1000) { // more than the registry is asked about
		records = append(records, keyedCus(2+id, "stray"))
	}
	r.produce(producer, records...)
	r.expect(search.Query{From: from, Where: search.Where{Key: "cus"}, Strict: true}, "wanted")
}
