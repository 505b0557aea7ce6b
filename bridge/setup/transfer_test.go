package setup_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/setup"
	"sluice/nodetest"
	"sluice/store/storetest"
)

const mirrorYAML = "bridges:\n  b: {from: kafka://east/in, to: kafka://east/out}\n"

func (r *rig) imports(text string, upload setup.Upload) (setup.Imported, error) {
	upload.Text = strings.NewReader(text)
	return r.Setup.Import(r.t.Context(), r.Alerts, "ada", upload)
}

func (r *rig) withPassword(password string) config.ConnectionSpec {
	return config.ConnectionSpec{Name: "own", Type: "kafka", Brokers: []string{r.Kafka.Addr()}, SASL: &config.SASLSpec{Mechanism: "plain", Username: "u", Password: password}}
}

func TestAnExportImportsAsItWas(t *testing.T) {
	r := newRig(t)
	r.save(r.connection(r.withPassword("hunter2")))
	r.save(r.bridge(config.Spec{Name: "b", From: "kafka://east/in", To: "kafka://east/out", Filter: `value.s != "${x}: #"`, Dedup: &config.DedupSpec{By: "key"}}))
	text := must(r.Setup.Export(r.Alerts))
	for _, step := range must(r.imports(text, setup.Upload{})).Steps {
		if step.Changed {
			t.Errorf("its own export changes %s:\n%s", step.Ref, text)
		}
	}
	want := r.Config()

	r.stop()
	r.Dir = t.TempDir()
	r.restart("")
	t.Log(text)
	_, err := r.imports(text, setup.Upload{})
	r.fails(err, "connection own: sasl: password: is not stored here")
	must(r.imports(text, setup.Upload{Variables: map[string]string{"SLUICE_OWN_SASL_PASSWORD": "hunter2"}}))
	if got := r.Config(); !reflect.DeepEqual(got.Bridges, want.Bridges) || !reflect.DeepEqual(got.Connections, want.Connections) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAlertsAreExportedAndImported(t *testing.T) {
	const inFile = nodetest.Connections + "alerts: {rules: {stalled: off}}"
	r := newRig(t)
	r.restart(inFile)
	must(0, r.Alerts.SaveChannel(t.Context(), config.ChannelSpec{Name: "pager", Type: "webhook", URL: "http://127.0.0.1:9/secret"}))
	must(0, r.Alerts.SaveRule(t.Context(), config.AlertRuleSpec{Name: "lag", Above: "1h", Channels: []string{"pager"}}))
	want, _ := r.Alerts.Export()
	text := must(r.Setup.Export(r.Alerts))
	changes := func(variables map[string]string) (names []string) {
		for _, step := range must(r.imports(text, setup.Upload{Variables: variables})).Steps {
			if step.Changed {
				names = append(names, step.String())
			}
		}
		return names
	}
	if got := changes(nil); got != nil || strings.Contains(text, "secret") {
		t.Errorf("its own export changes %q:\n%s", got, text)
	}

	r.World = nodetest.New(t)
	r.restart("")
	_, err := r.imports(text, setup.Upload{})
	r.fails(err, "pager: url: is not stored here")
	variables := map[string]string{"SLUICE_CHANNELS_PAGER_URL": "http://127.0.0.1:9/secret"}
	if got := strings.Join(changes(variables), ", "); !strings.HasSuffix(got, "alert channel pager, alert rule stalled, alert rule lag") {
		t.Errorf("the import changed %s", got)
	}
	got, _ := r.Alerts.Export()
	if slices.Reverse(got.Rules); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	variables["SLUICE_CHANNELS_PAGER_URL"] += "2"
	if got := changes(variables); len(got) != 1 {
		t.Errorf("another URL changed %q", got)
	}

	r.restart(nodetest.Connections + "alerts: {rules: {stalled: {for: 1h}}}")
	_, err = r.imports("alerts: {rules: {stalled: off}}", setup.Upload{})
	r.fails(err, "stalled: differs from the config file's")
}

func TestAnImportIsWholeOrNothing(t *testing.T) {
	r := newRig(t)
	for text, want := range map[string]string{
		mirrorYAML + "  c: {from: kafka://east/in, to: kafka://west/out}":             `line 3: bridge c: to: there is no connection "west"`,
		mirrorYAML + "alerts: {rules: {lag: {channels: none}}}":                       "line 3: alerts: rules: lag: channels: there is no channel",
		mirrorYAML + "dead_letter_queues: [sqs://prod/q]":                             "line 3: dead_letter_queues: only connections, bridges",
		mirrorYAML + "connections: {east: {type: kafka, brokers: '127.0.0.1:1'}}":     "line 3: connection east: differs from the config file's",
		mirrorYAML + "connections: {k: {type: kafka, brokers: '${HOME}'}}":            "line 3: connection k: brokers: variables are expanded only",
		mirrorYAML + "connections: {k: {type: kafka, brokers: x, tls: {ca_file: a}}}": "only the config file may name a file",
	} {
		_, err := r.imports(text, setup.Upload{})
		r.fails(err, want)
	}
	_, err := r.imports("connections: {k: {type: kafka, brokers: '${HOME}'}}", setup.Upload{Variables: map[string]string{}})
	r.fails(err, "HOME is not set")

	preview := must(r.imports(mirrorYAML, setup.Upload{DryRun: true}))
	if len(preview.Steps) != 1 || !preview.Steps[0].Changed || len(r.Setup.Definitions(setup.Bridge)) > 0 {
		t.Fatalf("the preview is %+v, and there are %+v", preview, r.Setup.Definitions(setup.Bridge))
	}
	r.save(r.bridge(mirror()))
	_, err = r.imports(mirrorYAML, setup.Upload{Stamp: preview.Stamp})
	r.fails(err, "since the preview")
}

func TestAnImportThatTheStoreRefusesInPartStoresNothing(t *testing.T) {
	r := newRig(t)
	storetest.Exec(t, r.DB, `CREATE UNIQUE INDEX one_rule ON alert_settings (kind)`)
	if _, err := r.imports(mirrorYAML+"alerts: {rules: {lag: off, stalled: off}}", setup.Upload{}); err == nil {
		t.Fatal("the store took both rules")
	}
	if stored := must(r.Store.Definitions(t.Context())); len(stored)+len(r.Engine.Bridges()) > 0 {
		t.Errorf("%d definitions are stored, and %d bridges run", len(stored), len(r.Engine.Bridges()))
	}
}

func TestABridgeMovesIntoTheFileAndBackWithItsCheckpoint(t *testing.T) {
	r := newRig(t, "other")
	r.produce("in", 0, 10)
	r.save(r.bridge(mirror()))
	r.settle("b", 10)
	must(0, r.Setup.Reload(t.Context(), r.Load(nodetest.Connections+mirrorYAML)))
	r.save(setup.Edit{Ref: bridgeRef("b"), Delete: true, Base: 1})
	r.produce("in", 10, 20)
	r.settle("b", 20)
	must(0, r.Setup.Reload(t.Context(), r.Load(nodetest.Connections)))
	if done := must(r.imports(mirrorYAML, setup.Upload{})); len(done.Consequences) != 1 || !strings.Contains(done.Consequences[0], "goes on from the checkpoint") {
		t.Error(done.Consequences)
	}
	r.produce("in", 20, 30)
	r.settle("b", 30)

	r.save(r.deletion(bridgeRef("b")), "Delivery stops")
	r.produce("other", 30, 35)
	must(r.imports(strings.Replace(mirrorYAML, "/in", "/other", 1), setup.Upload{}))
	r.settle("b", 5)
	r.expect(r.numbers("out"), 0, 35, 1)
}

func TestAReloadTouchesOnlyWhatChanged(t *testing.T) {
	r := newRig(t, "copy")
	r.save(r.bridge(mirror()))
	r.awaitState("b", bridge.Running)
	before, since := r.Config(), r.status("b").Since
	r.fails(r.Setup.Reload(t.Context(), &config.File{}), "bridge b would stop")
	r.fails(r.Setup.Reload(t.Context(), r.Load(nodetest.Connections+"bridges: {back: {from: kafka://east/out, to: kafka://east/in}}")), "cycle")
	if r.Config() != before {
		t.Error("a refused reload changed the config")
	}
	const more = nodetest.Connections + "bridges: {c: {from: kafka://east/in, to: kafka://east/copy"
	must(0, r.Setup.Reload(t.Context(), r.Load(more+"}}")))
	must(0, r.Setup.Reload(t.Context(), r.Load(more+", delivery: at-most-once}}")))
	r.awaitState("c", bridge.Running)
	if b := r.status("b"); b.State != bridge.Running || !b.Since.Equal(since) || !strings.Contains(r.log.String(), "c: The promise changes") {
		t.Errorf("b is %s since %s, and the log is:\n%s", b.State, b.Since, &r.log)
	}
}

func TestASecretStaysWithItsHost(t *testing.T) {
	r := newRig(t)
	r.save(r.connection(r.withPassword("hunter2")))
	for _, move := range []func(*config.ConnectionSpec){
		func(s *config.ConnectionSpec) { s.Brokers = []string{"127.0.0.1:1"} },
		func(s *config.ConnectionSpec) { s.Brokers = append(s.Brokers, "127.0.0.1:1") },
		func(s *config.ConnectionSpec) { s.SASL.Mechanism = "scram-sha-256" },
		func(s *config.ConnectionSpec) { s.TLS = &config.TLSSpec{ServerName: "other"} },
	} {
		spec := r.withPassword(config.Hidden)
		move(&spec)
		r.refuses(r.connection(spec), "password: must be entered again")
		_, err := r.Setup.Probe(t.Context(), r.connection(spec))
		r.fails(err, "password: must be entered again")
		_, err = r.imports(must(config.Document{Connections: []config.ConnectionSpec{spec}}.YAML()), setup.Upload{})
		r.fails(err, "password: must be entered again")
	}
	spec := r.withPassword(config.Hidden)
	spec.SASL.Username = "other"
	r.save(r.connection(spec))
	r.restart(nodetest.Connections)
	if got := r.Config().Connections["own"].Kafka.SASL; got.Username != "other" || got.Password != "hunter2" {
		t.Errorf("got %+v", got)
	}
	spec.Name = "copy"
	r.refuses(r.connection(spec), "is not stored here")
}

func TestALostKeyStopsOnlyWhatNeedsIt(t *testing.T) {
	r := newRig(t)
	r.save(r.connection(r.withPassword("hunter2")))
	r.save(r.bridge(config.Spec{Name: "needs", From: "kafka://own/in", To: "kafka://east/out"}))
	r.save(r.bridge(mirror()))
	r.stop()
	must(0, os.Remove(filepath.Join(r.Dir, "sluice.key")))
	r.restart(nodetest.Connections)
	r.awaitState("b", bridge.Running)
	if d := must(r.Setup.Definition(connectionRef("own"))); !strings.Contains(d.Trouble, "another key") || len(r.Engine.Bridges()) != 1 {
		t.Errorf("got %+v", d)
	}
	if text := must(r.Setup.Export(r.Alerts)); !strings.Contains(text, "not in effect: bridge needs") {
		t.Error(text)
	}
	r.refuses(r.connection(r.withPassword(config.Hidden)), "enter the secret itself")
	r.save(r.connection(r.withPassword("hunter3")))
	if len(r.Engine.Bridges()) != 2 {
		t.Error("the bridge did not come back")
	}
}
