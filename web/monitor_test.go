package web_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/bridge/alert"
	"sluice/bridge/catalog"
	"sluice/bridge/config"
	"sluice/bridge/monitor"
	"sluice/bridge/setup"
	"sluice/bridge/verdict"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/web"
)

const alertSettings = "/settings/alerts"

// hook is a webhook whose URL holds a planted secret.
type hook struct {
	t      *testing.T
	url    string
	bodies chan []byte
}

func newHook(t *testing.T) *hook {
	h := &hook{t: t, bodies: make(chan []byte, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { h.bodies <- must(io.ReadAll(r.Body)) }))
	t.Cleanup(server.Close)
	h.url = server.URL + "/planted-secret"
	return h
}

func (h *hook) next(status, rule string) (m alert.Message) {
	h.t.Helper()
	eventually(h.t, "a message", func() bool { return len(h.bodies) > 0 })
	if must(0, json.Unmarshal(<-h.bodies, &m)); m.Status != status || m.Rule != rule {
		h.t.Fatalf("got %+v, want %s of %s", m, status, rule)
	}
	return m
}

// hooked adds a webhook, and has a block fire at once.
func (r *rig) hooked() *hook {
	h := newHook(r.t)
	r.expect(http.StatusOK, http.MethodPut, v1+"/alert-channels/hook", `{"type": "webhook", "url": "`+h.url+`"}`)
	r.expect(http.StatusOK, http.MethodPut, v1+"/alert-rules/blocked", `{"for": "0s"}`)
	return h
}

func (r *rig) denyWrites() {
	r.aws.Intercept(func(c sandbox.Call) sandbox.Verdict {
		if c.Operation == "PutRecords" {
			return sandbox.Verdict{Error: "AccessDeniedException"}
		}
		return sandbox.Verdict{}
	})
}

func TestBlockingADestinationTurnsTheOverviewRedAndSendsOneAlert(t *testing.T) {
	const cause = "allow the IAM action kinesis:PutRecords"
	r := newRig(t, rigOptions{})
	h, topic, mail := r.hooked(), must(r.aws.CreateTopic("alerts.fifo", nil)), must(r.aws.CreateQueue("mail.fifo", nil))
	must(topic.Subscribe(mail, true))
	r.send(http.StatusOK, alertSettings+"/channels", "name", "topic", "type", "sns", "topic", "sns://prod/alerts.fifo")
	r.denyWrites()
	r.produce(good())
	if m := h.next(alert.StatusFiring, "blocked"); !strings.Contains(m.Detail, cause) || m.URL != r.node.URL+orders {
		t.Errorf("%+v", m)
	}
	r.awaitText("/", "1 alert is firing")
	if page := r.shows("/", "1 bridge is not delivering", cause); !strings.Contains(page.body, `<h1 class="headline bad">`) {
		t.Error("the overview is not red")
	}
	r.shows("/alerts", "Bridge orders is blocked", cause)
	r.shows("/metrics", `sluice_alerts_firing{rule="blocked"} 1`, `sluice_bridge_state{bridge="orders",state="blocked"} 1`, `sluice_lag_seconds{bridge="orders"}`)

	r.aws.Intercept(nil)
	h.next(alert.StatusCleared, "blocked")
	r.awaitText("/", "Nothing needs attention")
	r.awaitText("/alerts", "No alert is firing")
	r.await("the verdict", func(b web.Bridge) bool { return b.Verdict.Kind == verdict.KeepingUp })
	eventually(t, "both messages on the topic", func() bool { return mail.Len() == 2 })
	if cleared := decode[web.AlertList](r.get(v1 + "/alerts?state=cleared")).Alerts; len(cleared) != 1 || len(h.bodies) > 0 {
		t.Errorf("cleared %+v, and %d more messages", cleared, len(h.bodies))
	}
	r.shows(orders, "It was blocked", "Running again")
}

func TestNoPartOfARecordReachesAViewerAnAlertOrAMetric(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, kfake.SeedTopics(1, "orders"))
	must(w.AWS.CreateQueue("out", nil))
	r := serve(t, w, nodetest.Connections+"bridges:\n  orders: {from: 'kafka://east/orders', to: 'sqs://prod/out', filter: 'value[value.pick] > 0', on_error: stop}\n", rigOptions{})
	h := r.hooked()
	r.produce(kgo.KeyStringRecord("k", `{"pick":"planted-payload"}`))
	m := h.next(alert.StatusFiring, "blocked")
	r.shows(orders, "planted-payload")
	r.awaitText(orders, "It stopped at a rejected record")
	seen, viewer := m.Title+m.Detail, r.as(access.Viewer)
	for _, path := range []string{"/", orders, "/alerts", "/metrics", v1 + "/bridges", v1 + orders, v1 + orders + "/history", v1 + "/alerts"} {
		seen += viewer.get(path).body
	}
	if strings.Contains(seen, "planted") || !strings.Contains(m.Detail, "filter failed") {
		t.Errorf("the alert is %+v, or a viewer sees the record", m)
	}
	for _, path := range []string{"/", "/alerts", "/metrics", v1 + "/alerts"} {
		if strings.Contains(r.as(access.Viewer, "east").get(path).body, "sqs://prod/out") || strings.Contains(r.as(access.Viewer, "east").get(path).body, "Bridge orders") {
			t.Errorf("%s shows a bridge into another connection", path)
		}
	}
}

func TestNewDeadLettersAlertUntilTheyAreResolved(t *testing.T) {
	r := newRig(t, rigOptions{})
	h := r.hooked()
	r.park(poison(), poison())
	if m := h.next(alert.StatusFiring, "dead-letters"); m.URL != r.node.URL+"/dead-letters?bridge=orders" {
		t.Errorf("%+v", m)
	}
	r.shows("/metrics", `sluice_dead_letters{bridge="orders"} 2`)
	job := r.send(http.StatusOK, "/replays", "do", "discard").path
	r.post(v1+job+"/start", "{}")
	h.next(alert.StatusCleared, "dead-letters")
}

func TestChannelsAndRulesAreSetInTheDashboard(t *testing.T) {
	r := newRig(t, rigOptions{noBridges: true})
	h := newHook(t)
	seen := r.says(r.send(http.StatusBadRequest, alertSettings+"/channels", "name", "on call", "type", "webhook", "url", h.url), "a name has").body
	seen += r.send(http.StatusOK, alertSettings+"/channels", "name", "hook", "type", "webhook", "url", h.url).body
	r.says(r.send(http.StatusOK, alertSettings+"/channels/hook/test"), "hook took the test message")
	h.next(alert.StatusTest, "")

	r.says(r.send(http.StatusBadRequest, alertSettings+"/rules", "name", "soon", "when", "expiry", "threshold", "later"), "not a duration")
	r.says(r.send(http.StatusOK, alertSettings+"/rules", "name", "soon", "when", "expiry", "threshold", "2d", "match", "a, b-*", "channels", "hook"), "within 2 d", "Only a and b-*.")
	if page := r.get(alertSettings + "?rule=soon"); !strings.Contains(page.body, `value="a b-*"`) {
		t.Error("the form is not filled in")
	}
	r.says(r.send(http.StatusConflict, alertSettings+"/channels/hook/delete"), "rule soon tells the channel hook")
	r.says(r.send(http.StatusOK, alertSettings+"/rules", "name", "lag", "when", "lag", "off", "1"), "Switched off.")
	r.says(r.send(http.StatusOK, alertSettings+"/rules/lag/delete"), "has waited over 5 min")

	gone := httptest.NewServer(http.NotFoundHandler())
	defer gone.Close()
	seen += r.expect(http.StatusOK, http.MethodPut, v1+"/alert-channels/hook", `{"type": "slack", "url": "`+gone.URL+`/planted-secret"}`).body
	seen += r.says(r.expect(http.StatusBadGateway, http.MethodPost, v1+"/alert-channels/hook/test", ""), "HTTP 404").body
	for _, path := range []string{alertSettings, "/alerts", v1 + "/alert-channels", "/settings/audit"} {
		seen += r.get(path).body
	}
	if strings.Contains(seen, "planted") {
		t.Error("a channel's URL was shown")
	}
	r.expect(http.StatusOK, http.MethodDelete, v1+"/alert-rules/soon", "")
	r.expect(http.StatusOK, http.MethodDelete, v1+"/alert-channels/hook", "")
	r.expect(http.StatusNotFound, http.MethodPost, v1+"/alert-channels/hook/test", "")
}

func TestASilenceStaysWithinItsMakersConnections(t *testing.T) {
	r := newRig(t, rigOptions{})
	h, staging := r.hooked(), r.as(access.Operator, "east")
	staging.post(v1+"/silences", `{"subject": "*", "for": "1h"}`)
	r.says(r.send(http.StatusBadRequest, "/alerts/silences", "subject", "orders", "for", "31d"), "at most 30d")
	r.says(r.send(http.StatusOK, "/alerts/silences", "subject", "orders", "for", "1h", "comment", markup), markup)
	r.denyWrites()
	r.produce(good())
	if r.awaitText("/alerts", "Silenced for"); len(h.bodies) > 0 {
		t.Error("a silenced alert was sent")
	}
	staging.expect(http.StatusNotFound, http.MethodDelete, v1+"/silences/2", "")
	r.send(http.StatusOK, "/alerts/silences/2/end")
	h.next(alert.StatusFiring, "blocked")
	r.aws.Intercept(nil)
}

func TestHistoryIsMarkedAndGoesWithItsBridge(t *testing.T) {
	r := newRig(t, rigOptions{noBridges: true})
	edit := setup.Edit{Ref: setup.Ref{Kind: setup.Bridge, Name: "orders"}, Bridge: config.Spec{From: "kafka://east/orders", To: "kinesis://prod/out", Format: "raw"}}
	must(r.node.Setup.Save(t.Context(), "admin", edit))
	edit.Base++
	r.produce(good())
	r.awaitState(bridge.Running)
	watched := func() time.Duration { return must(r.node.Monitor.Traffic(t.Context(), "orders")).Over }
	for range 2 { // the first may have begun before the bridge ran
		before := watched()
		eventually(t, "a sample", func() bool { return watched() > before })
	}
	marked := func(kind string) {
		eventually(t, "a mark of "+kind, func() bool {
			return slices.ContainsFunc(decode[web.History](r.get(v1+orders+"/history?range=7d")).Marks, func(m web.Mark) bool { return m.Kind == kind })
		})
	}
	r.post(v1+orders+"/rewind", `{"to": "earliest"}`)
	marked(monitor.MarkRewind)
	edit.Bridge.Order = "none"
	must(r.node.Setup.Save(t.Context(), "admin", edit))
	edit.Base++
	must(kadm.NewClient(r.producer).CreatePartitions(t.Context(), 1, "orders"))
	job := decode[web.Replay](r.post(v1+"/replays", `{"range": {"from": "kafka://east/orders"}, "to": "kinesis://prod/out", "format": "raw"}`))
	r.post(fmt.Sprint(v1, "/replays/", job.ID, "/start"), "{}")
	r.post(v1+orders+"/pause", "")
	for _, kind := range []string{monitor.MarkEdit, monitor.MarkReshard, monitor.MarkReplay, monitor.MarkPause} {
		marked(kind)
	}
	r.shows(orders+"?range=30d", "Changed to version 2 by admin", "The topic gained partitions")
	r.says(r.expect(http.StatusBadRequest, http.MethodGet, orders+"?range=1y", ""), "15m, 1h, 6h, 24h, 7d, 30d")

	edit.Delete = true
	must(r.node.Setup.Save(t.Context(), "admin", edit))
	eventually(t, "the history to go", func() bool {
		h := must(r.node.Monitor.History(t.Context(), "orders", monitor.Ranges[1]))
		return len(h.Marks) == 0 && watched() == 0
	})
}

func TestConsumerGroupsAreInMetricsAndAlerts(t *testing.T) {
	r := newRig(t, rigOptions{noBridges: true})
	h := r.hooked()
	r.produce(good(), good(), good())
	var at kadm.Offsets
	at.AddOffset("orders", 0, 1, -1)
	must(0, kadm.NewClient(r.producer).CommitAllOffsets(t.Context(), `bill/ing "x"`, at))
	must(0, r.node.Catalog.Refresh(t.Context(), catalog.Scope{Connection: "east"}))
	r.shows("/metrics", `sluice_consumer_group_lag_records{connection="east",group="bill/ing \"x\""} 2`)
	r.expect(http.StatusOK, http.MethodPut, v1+"/alert-rules/billing", `{"when": "lag", "above": "1", "for": "0s", "match": ["bill*"]}`)
	m := h.next(alert.StatusFiring, "billing")
	r.shows(strings.TrimPrefix(m.URL, r.node.URL), `bill/ing "x"`)
}
