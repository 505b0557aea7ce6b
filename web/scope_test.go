package web_test

import (
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/store"
	"sluice/web"
)

// planted is in the key, a header and the payload of production's records. Its length and
// place keep its base64 the same in each.
const planted = "PLANTEDTEXT1"

var plantedForms = []string{planted, base64.StdEncoding.EncodeToString([]byte(planted))}

// twoStages has production (east and prod) beside staging (stage). Production has a dead letter in
// group 1, a replay of it with id 1, a dead-letter queue, and a bridge that a record has stopped.
// Staging's bridge "rehearsal" has the dead letter of group 2.
func twoStages(t *testing.T) *rig {
	t.Parallel()
	w := nodetest.New(t, kfake.SeedTopics(1, "orders", "refunds", "ledger"))
	stage := must(sandbox.StartKafka(0, kfake.SeedTopics(1, "trial", "tried")))
	t.Cleanup(stage.Close)
	work, dlq := must(w.AWS.CreateQueue("work", nil)), must(w.AWS.CreateQueue("work-dlq", nil))
	must(0, work.RedriveTo(dlq, 1))
	r := serve(t, w, nodetest.Connections+fmt.Sprintf(`  stage: {type: kafka, brokers: [%q]}
bridges:
  orders: {from: 'kafka://east/orders', to: 'kafka://east/ledger', filter: 'value[key] > 0'}
  refunds: {from: 'kafka://east/refunds', to: 'kafka://east/ledger', filter: 'value[key] > 0', on_error: stop}
  rehearsal: {from: 'kafka://stage/trial', to: 'kafka://stage/tried', filter: value.total > 0}
`, stage.Addr()), rigOptions{})
	secret := func(topic string) *kgo.Record {
		return &kgo.Record{Topic: topic, Key: []byte(planted), Value: []byte(`{"ab":"..` + planted + `"}`), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte(planted)}}}
	}
	r.park(secret("orders"))
	r.produce(secret("refunds"))
	staging := must(kgo.NewClient(kgo.SeedBrokers(stage.Addr())))
	defer staging.Close()
	must(0, staging.ProduceSync(t.Context(), &kgo.Record{Topic: "trial", Value: []byte("{}")}).FirstErr())
	r.post(v1+"/replays", `{"letters":{"groups":[1],"text":"`+planted+`"}}`)
	r.post(v1+"/replays/1/start", "")
	r.post(v1+"/queues/discover", "")
	eventually(t, "a stopped bridge, an ended replay and both groups", func() bool {
		return must(r.node.Engine.Bridge("refunds")).State == bridge.Stopped && must(r.node.Replays.Job(t.Context(), 1)).State.Ended() &&
			len(must(r.store.Groups(t.Context(), store.Filter{}))) == 2
	})
	return r
}

var linked = regexp.MustCompile(` (?:href|src|hx-get|data-stream|data-(?:[a-z]+-)*url)=\\?"(/[^"#\\]*)`)

func (got reply) isMarkup() bool {
	return strings.HasPrefix(got.header.Get("Content-Type"), "text/html") || strings.HasPrefix(got.header.Get("Content-Type"), "text/event-stream")
}

// crawl gets the paths and all that they link to, with one query for each set of parameters, and
// hands each reply over with the page that led to it.
func (r *rig) crawl(paths []string, each func(from, path string, got reply)) {
	values := regexp.MustCompile(`=[^&]*`)
	seen, from := map[string]bool{}, map[string]string{}
	for i := 0; i < len(paths); i++ {
		got := r.try(http.MethodGet, paths[i])
		each(from[paths[i]], paths[i], got)
		links := ` href="` + got.header.Get("Location") + `"`
		if got.isMarkup() {
			links += got.body
		}
		for _, m := range linked.FindAllStringSubmatch(links, -1) {
			link := html.UnescapeString(strings.ReplaceAll(m[1], `\u0026`, "&"))
			if shape := values.ReplaceAllString(link, ""); !seen[shape] {
				seen[shape], from[link], paths = true, paths[i], append(paths, link)
			}
		}
	}
}

// everyGet is a path for each GET route, with production's names, and some searches for them.
func (r *rig) everyGet() []string {
	paths := []string{"/bridges/refunds", "/live/bridges/refunds", v1 + "/bridges/refunds", "/search?q=e", "/search/places?q=e", "/dead-letters?view=records",
		v1 + "/trace?q=" + planted[:7], "/streams?connection=east", "/consumers?connection=east"}
	for _, each := range r.routes() {
		if each.method == http.MethodGet {
			paths = append(paths, each.path)
		}
	}
	return paths
}

func holdsAny(body string, texts ...string) string {
	for _, text := range texts {
		if i := strings.Index(body, text); i >= 0 {
			return body[max(i-80, 0):min(i+80, len(body))]
		}
	}
	return ""
}

func TestAViewerSeesNoRecord(t *testing.T) {
	r := twoStages(t)
	for _, path := range []string{"/dead-letters/1", v1 + "/dead-letters/1", "/bridges/refunds", v1 + "/replays"} {
		if holdsAny(r.as(access.Reader).get(path).body, plantedForms...) == "" {
			t.Errorf("a reader does not see the record at %s, so this test would prove nothing", path)
		}
	}
	viewer := r.as(access.Viewer)
	viewer.shows("/", "orders", "refunds", "rehearsal")
	viewer.crawl(r.everyGet(), func(_, path string, got reply) {
		if leak := holdsAny(got.body, plantedForms...); leak != "" {
			t.Errorf("%s shows a viewer: %s", path, leak)
		}
	})
}

func TestStagingSeesNothingOfProduction(t *testing.T) {
	r := twoStages(t)
	staging := r.as(access.Admin, "stage")
	staging.shows("/dead-letters", "1 dead letter, with 1 cause", "rehearsal")
	if nav := staging.follow("/live/replays")().Nav; !strings.Contains(nav, `"count">1<`) || strings.Contains(nav, "down") {
		t.Errorf("the sidebar counts production: %s", nav)
	}
	staging.crawl(r.everyGet(), func(_, path string, got reply) {
		// A page may repeat a name that it was asked for, and a form may have it as an example.
		names := slices.DeleteFunc([]string{"/bridges/orders", "refunds", "ledger", "work-dlq", "east/orders"}, func(name string) bool { return strings.Contains(path, name) })
		body := regexp.MustCompile(`placeholder="[^"]*"`).ReplaceAllString(got.body, "")
		if leak := holdsAny(body, append(names, plantedForms...)...); leak != "" && !strings.HasSuffix(path, ".js") {
			t.Errorf("%s shows staging: %s", path, leak)
		}
	})
}

func TestStagingCannotActOnProduction(t *testing.T) {
	r := twoStages(t)
	// Seeing production is no licence either.
	staging := r.in(r.admit("tester", access.Grant{Role: access.Reader}, access.Grant{Role: access.Admin, Connections: []string{"stage"}}))
	named := regexp.MustCompile(`\{connection\}|/bridges/\{name\}|/(groups|dead-letters|replays)/\{id\}`)
	for _, each := range r.routes() {
		if each.Need >= access.Operator && named.MatchString(each.pattern) {
			if got := staging.try(each.method, each.path); got.status != http.StatusForbidden {
				t.Errorf("%s = %d: %.200s", each, got.status, got.text())
			}
		}
	}
	for _, body := range []string{
		`{"letters":{"groups":[1]}}`, `{"letters":{"ids":[1]}}`, `{"letters":{"bridge":"orders"}}`, `{"action":"discard","letters":{"groups":[1,2]}}`,
		`{"letters":{"groups":[1]},"to":"kafka://stage/tried"}`, `{"letters":{"groups":[2]},"to":"kafka://east/ledger"}`,
		`{"range":{"from":"kafka://east/orders"},"to":"kafka://stage/tried"}`, `{"range":{"from":"kafka://stage/trial"},"to":"kafka://east/ledger"}`,
	} {
		staging.expect(http.StatusForbidden, http.MethodPost, v1+"/replays", body)
	}
	for _, ends := range []string{
		`"from":"kafka://east/orders","to":"kafka://stage/tried"`, `"from":"kafka://stage/tried","to":"kafka://east/ledger"`,
		`"from":"kafka://east/*","to":"kafka://stage/{name}"`, `"from":"kafka://stage/trial","to":"kafka://stage/other","faults":"kafka://east/ledger"`,
	} {
		staging.expect(http.StatusForbidden, http.MethodPost, v1+"/bridges", `{"name":"tap",`+ends+`}`)
		staging.expect(http.StatusForbidden, http.MethodPost, v1+"/bridges/new/preview", "{"+ends+"}")
	}
	staging.post(v1+"/bridges", `{"name":"own","from":"kafka://stage/trial","to":"kafka://stage/other"}`)
	staging.expect(http.StatusOK, http.MethodDelete, v1+"/bridges/own?version=1", "")
	staging.post(v1+"/bridges/own/restore?version=2&to=1", "")
	all := decode[web.Replay](staging.post(v1+"/replays", `{"action":"discard"}`))
	if *all.Total != 1 {
		t.Errorf("all that staging may discard is %d letters", *all.Total)
	}
	own := decode[web.Replay](staging.post(v1+"/replays", `{"letters":{"groups":[2]}}`))
	staging.send(http.StatusForbidden, fmt.Sprint("/replays/", own.ID, "/change"), "to", "kafka://east/ledger")
	staging.send(http.StatusForbidden, "/dead-letters/2/edit", "to", "kafka://east/ledger", "key_as", "absent", "value_as", "plain", "value", "{}")
	staging.post(fmt.Sprint(v1, "/replays/", all.ID, "/start"), "")

	// Nor can its letters pass for production's.
	export := r.get(v1 + "/dead-letters/export?group=1").body
	disguised := strings.ReplaceAll(export, "kafka://east/", "kafka://stage/")
	staging.expect(http.StatusForbidden, http.MethodPost, v1+"/dead-letters/import", export)
	staging.expect(http.StatusForbidden, http.MethodPost, v1+"/dead-letters/import", disguised)
	staging.post(v1+"/dead-letters/import", strings.ReplaceAll(disguised, `"orders"`, `"rehearsal"`))
}

func TestActingOnABridgeNeedsItsFaultsAndItsRegistry(t *testing.T) {
	t.Parallel()
	r := serve(t, nodetest.New(t, kfake.SeedTopics(1, "orders", "refunds", "ledger", "faults")), nodetest.Connections+`  other: {type: kafka, brokers: ["$KAFKA"], schema_registry: {url: "$AWS"}}
bridges:
  orders: {from: 'kafka://east/orders', to: 'kafka://east/ledger', filter: value.total > 0, faults: 'kafka://other/faults'}
  checked: {from: 'kafka://east/refunds', to: 'kafka://east/ledger', schema: {registry: other}}
  family: {from: 'kafka://east/eu-*', to: 'kafka://east/copy-{match}', faults: 'kafka://other/faults'}
`, rigOptions{})
	r.park(&kgo.Record{Value: []byte("{}")})
	export := r.get(v1 + "/dead-letters/export").body
	ends, all := r.as(access.Operator, "east"), r.as(access.Operator, "east", "other")
	for _, path := range []string{"/bridges/orders", "/bridges/checked", "/families/family"} {
		if button := path + "/pause"; strings.Contains(ends.get(path).body, button) || !strings.Contains(all.get(path).body, button) {
			t.Errorf("%s offers the wrong operator its button", path)
		}
	}
	seesAll := r.in(r.admit("sees-all", access.Grant{Role: access.Viewer}, access.Grant{Role: access.Operator, Connections: []string{"east"}}))
	for _, path := range []string{"/dead-letters", "/groups/1", "/dead-letters/1"} {
		const button = `value="replay"`
		seesAll.shows(path, "the operator role on other")
		if strings.Contains(ends.shows(path, "the operator role on another connection").body, button) || !strings.Contains(all.get(path).body, button) {
			t.Errorf("%s offers the wrong operator a replay", path)
		}
	}
	if draft := decode[web.Replay](ends.post(v1+"/replays", "{}")); *draft.Total != 0 {
		t.Errorf("all that may be replayed is %d letters", *draft.Total)
	}
	for _, call := range [][2]string{
		{"/replays", `{"letters":{"groups":[1]}}`}, {"/dead-letters/import", export},
		{"/bridges/orders/pause", ""}, {"/bridges/checked/pause", ""}, {"/families/family/pause", ""},
	} {
		ends.expect(http.StatusForbidden, http.MethodPost, v1+call[0], call[1])
		all.post(v1+call[0], call[1])
	}
}

var formAction = regexp.MustCompile(`<form[^>]* method="post"[^>]* action="([^"]*)"`)

func TestPagesOfferOnlyWhatTheRoleAllows(t *testing.T) {
	r := twoStages(t)
	r.post("/replays", "group=1")
	all := r.routes()
	for _, role := range []access.Role{access.Viewer, access.Reader, access.Operator} {
		r.as(role).crawl([]string{"/"}, func(from, path string, got reply) {
			if got.status == http.StatusForbidden {
				t.Errorf("%s links to %s, which refuses a %s", from, path, role)
			}
			for _, form := range formAction.FindAllStringSubmatch(got.body, -1) {
				pattern := r.patternOf(http.MethodPost, html.UnescapeString(form[1]))
				i := slices.IndexFunc(all, func(each routed) bool { return each.method == http.MethodPost && each.pattern == pattern })
				// A reader's ticks choose what to export.
				if (i < 0 || all[i].Need > role) && !strings.Contains(form[0], `class="selection"`) {
					t.Errorf("%s offers a %s the form %s", path, role, form[1])
				}
			}
		})
	}
}

func TestConfirmationsSayWhereTheyAct(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.park(poison())
	must(0, r.dlq.Send(sandbox.Message{Body: "x"}))
	r.post(v1+"/queues/discover", "")
	broker := r.node.Config().Connections["east"].Kafka.Brokers[0]
	for _, path := range []string{r.post("/replays", "group=1").path, r.post("/replays", "group=1&do=discard").path, orders + "/rewind?to=earliest", "/dead-letters"} {
		r.awaitText(path, "account 000000000000")
		if r.shows(path, "region us-east-1"); path != "/dead-letters" {
			r.shows(path, "broker "+broker)
		}
	}
}

func TestAConfirmationDoesNotWaitForADeadConnection(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t)
	w.AWS.Intercept(func(c sandbox.Call) sandbox.Verdict {
		<-c.Context.Done()
		return sandbox.Verdict{}
	})
	got := decode[web.Whereabouts](serve(t, w, nodetest.Connections, rigOptions{}).get(v1 + "/whereabouts/prod"))
	if got.Account != "" || got.Region != sandbox.Region {
		t.Errorf("got %+v", got)
	}
}
