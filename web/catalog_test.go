package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/access"
	"sluice/bridge/catalog"
	"sluice/bridge/inbox"
	"sluice/bridge/verdict"
	"sluice/connectors"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/views"
	"sluice/web"
)

// oddGroup has what a path, a query and a page must each escape.
const oddGroup = "team/a 100%?" + markup

// newCatalogRig has one of everything. The groups "mailer" and oddGroup have read 1 of the 3
// records of "orders", which are 3 hours old.
func newCatalogRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	w := nodetest.New(t, kfake.SeedTopics(1, "orders", "refunds"))
	clicks := must(w.AWS.CreateStream("clicks", sandbox.StreamOptions{Shards: 2}))
	must(0, clicks.Split(clicks.OpenShards()[1]))
	must(0, clicks.Merge(clicks.OpenShards()[0], clicks.OpenShards()[1]))
	must(kinesis.NewFromConfig(w.AWS.Config()).RegisterStreamConsumer(t.Context(), &kinesis.RegisterStreamConsumerInput{StreamARN: new(clicks.ARN()), ConsumerName: new("analytics")}))
	work, dlq := must(w.AWS.CreateQueue("work", nil)), must(w.AWS.CreateQueue("work-dlq", nil))
	must(0, work.RedriveTo(dlq, 4))
	must(0, work.Send(slices.Repeat([]sandbox.Message{{Body: "a"}}, 5)...))
	subscription := must(must(w.AWS.CreateTopic("news", nil)).Subscribe(work, true))
	must(sns.NewFromConfig(w.AWS.Config()).SetSubscriptionAttributes(t.Context(), &sns.SetSubscriptionAttributesInput{
		SubscriptionArn: &subscription, AttributeName: new("FilterPolicy"), AttributeValue: new(`{"type":["<b>refund</b>"]}`),
	}))
	r := serve(t, w, nodetest.Connections+"bridges:\n  copy: {from: 'kafka://east/refunds', to: 'sqs://prod/work'}\n", rigOptions{})
	for range 3 {
		r.produce(&kgo.Record{Value: []byte("secret payload"), Timestamp: time.Now().Add(-190 * time.Minute)})
	}
	r.commit("mailer", 1)
	r.commit(oddGroup, 1)
	must(0, r.node.Inbox.Discover(t.Context()))
	must(0, r.node.Catalog.Refresh(t.Context(), catalog.Scope{}))
	return r
}

func (r *rig) commit(group string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, offset, -1)
	must(0, kadm.NewClient(r.producer).CommitAllOffsets(r.t.Context(), group, offsets))
}

func (r *rig) committed(group string) int64 {
	return must(kadm.NewClient(r.producer).FetchOffsets(r.t.Context(), group))["orders"][0].At
}

func (r *rig) streamNames(query string) (names []string) {
	r.t.Helper()
	for after := ""; ; {
		page := decode[web.StreamList](r.get(v1 + "/streams?limit=2&" + query + "&after=" + after))
		for _, s := range page.Streams {
			names = append(names, s.Address.Name)
		}
		if after = page.NextAfter; after == "" {
			return names
		}
	}
}

func TestStreamsAreFilteredSortedAndPaged(t *testing.T) {
	r := newCatalogRig(t)
	for query, want := range map[string]string{
		"":                             "clicks news orders refunds work work-dlq",
		"sort=-name&connection=east":   "refunds orders",
		"sort=backlog&q=OR":            "work orders work-dlq",
		"system=sqs&q=dlq+prod":        "work-dlq",
		"system=kafka&connection=prod": "",
	} {
		if got := strings.Join(r.streamNames(query), " "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	for _, query := range []string{"sort=colour", "system=pigeon", "after=%21", "limit=0"} {
		r.expect(http.StatusBadRequest, http.MethodGet, v1+"/streams?"+query, "")
	}
	r.shows("/streams", "2 Kafka topics, 1 Kinesis stream, 2 SQS queues, 1 SNS topic on 2 connections", "1–6 of 6", "cloudwatch: true")
	r.shows("/streams?q=nothing", "No stream matches")

	limited := r.as(access.Operator, "east")
	if got := limited.streamNames(""); !slices.Equal(got, []string{"orders", "refunds"}) || strings.Contains(limited.get("/streams/kafka/east/refunds").text(), "prod") {
		t.Errorf("a role on east alone sees %v, or the bridge to prod", got)
	}
	limited.expect(http.StatusForbidden, http.MethodGet, "/streams/sqs/prod/work", "")
	limited.expect(http.StatusForbidden, http.MethodPost, v1+"/streams/refresh", `{"connection":"prod"}`)

	must(r.aws.CreateQueue("fresh", nil))
	r.says(r.send(http.StatusOK, "/streams/refresh", "view", "system=sqs"), "Streams")
	r.awaitText("/streams?system=sqs", "fresh")
	r.aws.Down()
	r.post(v1+"/streams/refresh", `{"connection":"prod"}`)
	r.shows("/streams", "Kinesis, SQS and SNS on prod cannot be listed", "old figures", "orders")
	r.shows("/streams/sqs/prod/work", "cannot be shown", "These figures are old", "Waiting5")
}

func TestNoConnectionTeachesTheNextStep(t *testing.T) {
	t.Parallel()
	r := serve(t, nodetest.New(t), "", rigOptions{})
	r.shows("/streams", "Add a connection")
	r.shows("/consumers", "Consumer groups belong to Kafka")
}

func TestStreamDetails(t *testing.T) {
	r := newCatalogRig(t)
	r.aws.Intercept(func(c sandbox.Call) sandbox.Verdict {
		if c.Operation == "DescribeStreamSummary" {
			return sandbox.Verdict{Error: "AccessDeniedException"}
		}
		return sandbox.Verdict{}
	})
	viewer := r.as(access.Viewer)
	for path, phrases := range map[string][]string{
		"kafka/east/orders":   {"kafka://east/orders", "Partitions", "mailer", oddGroup, "3 h", "retention.ms", "No bridge reads or writes this topic"},
		"kinesis/prod/clicks": {"Split from 1", "Merged from 0 and 2", "75 %", "1.5×", "analytics", "Settings cannot be shown", "kinesis:DescribeStreamSummary"},
		"sqs/prod/work":       {"Waiting5", "Failures go to", "work-dlq", "Subscribed to", "news", "copy"},
		"sqs/prod/work-dlq":   {"Takes failures of", "prod/work"},
		"sns/prod/news":       {"prod/work", "Raw delivery", `{"type":["<b>refund</b>"]}`},
	} {
		viewer.get(v1 + "/streams/" + path)
		got := viewer.shows("/streams/"+path, phrases...)
		if strings.Contains(got.body, "secret payload") || strings.Contains(got.body, "<img src=x") || strings.Contains(got.text(), "New bridge from here") {
			t.Errorf("%s shows a payload, markup or an admin's button", path)
		}
	}
	if body := r.get("/streams/sqs/prod/work").body; !strings.Contains(body, "/bridges/new?from="+url.QueryEscape("sqs://prod/work")) {
		t.Error("no link to a new bridge")
	}
	d := decode[web.StreamDetails](r.get(v1 + "/streams/sqs/prod/work"))
	if d.Depth.Visible != 5 || len(d.Links) != 2 || !slices.Equal(d.Bridges, []string{"copy"}) {
		t.Errorf("%+v", d)
	}
	for _, path := range []string{"kafka/east/none", "kafka/nowhere/orders", "pigeon/east/orders"} {
		r.expect(http.StatusNotFound, http.MethodGet, v1+"/streams/"+path, "")
	}
	if calls := r.aws.Stats().Calls; calls["ReceiveMessage"]+calls["GetRecords"] > 0 {
		t.Errorf("looking read records: %v", calls)
	}
}

func TestABridgesGroupIsSortedByTheBridgesVerdict(t *testing.T) {
	r := newCatalogRig(t)
	r.post(v1+"/bridges/copy/pause", "")
	r.commit("sluice-copy", 3)
	must(0, r.node.Catalog.Refresh(t.Context(), catalog.Scope{Connection: "east"}))
	eventually(t, "the paused bridge's group before those that are not judged yet", func() bool {
		groups := decode[web.ConsumerList](r.get(v1 + "/consumers")).Consumers
		return groups[0].Bridge == "copy" && groups[0].Verdict == verdict.Paused
	})
}

func TestConsumerGroupsAndTheirReset(t *testing.T) {
	r := newCatalogRig(t)
	page := views.ConsumerURL("east", oddGroup)
	r.shows("/consumers?q=orders", "mailer", oddGroup, "3 h")
	r.shows(page, oddGroup, "Lag2", "Reset offsets")
	if g := decode[web.ConsumerDetails](r.get(v1 + page)); g.Name != oddGroup || *g.Lag.Records != 2 || *g.Lag.Seconds < 3*3600 || *g.Topics[0].Partitions[0].Committed != 1 {
		t.Errorf("%+v", g)
	}
	r.expect(http.StatusNotFound, http.MethodGet, "/consumers/east/nobody", "")
	r.as(access.Reader).expect(http.StatusForbidden, http.MethodGet, page+"/reset?to=earliest", "")
	for _, query := range []string{"", "to=soon", "to=time", "to=offset&offset=-1", "to=earliest&partition=0"} {
		r.expect(http.StatusBadRequest, http.MethodGet, v1+page+"/reset?"+query, "")
	}

	r.shows(page+"/reset?to=latest", "2 records would be skipped unread", "east")
	r.shows(page+"/reset?to=offset&offset=99", "this is the nearest")
	preview := decode[web.Reset](r.get(v1 + page + "/reset?to=4h"))
	if preview.Again != 1 || r.committed(oddGroup) != 1 {
		t.Errorf("%+v", preview)
	}
	confirm := fmt.Sprintf(`{"preview":%q}`, preview.Preview)
	if r.post(v1+page+"/reset", confirm); r.committed(oddGroup) != 0 || r.committed("mailer") != 1 {
		t.Error("the reset moved the wrong offsets")
	}
	r.says(r.expect(http.StatusConflict, http.MethodPost, v1+page+"/reset", confirm), "stale")
	if got := r.says(r.send(http.StatusConflict, page+"/reset", "preview", preview.Preview, "to", "time", "time", "4h"), "The offsets were not reset", "stale"); !strings.Contains(got.body, `value="4h"`) {
		t.Error("the form lost what was typed")
	}
	r.says(r.expect(http.StatusConflict, http.MethodGet, v1+"/consumers/east/sluice-copy/reset?to=earliest", ""), "rewind the bridge")
}

func TestAServiceThatNothingUsesIsNoError(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, kfake.SeedTopics(1, "orders"))
	w.AWS.Intercept(func(c sandbox.Call) (v sandbox.Verdict) {
		if c.Service != "kinesis" {
			v.Error = "AccessDenied"
		}
		return v
	})
	r := serve(t, w, nodetest.Connections+"bridges:\n  orders: {from: 'kafka://east/orders', to: 'sns://prod/news'}\n", rigOptions{})
	must(0, r.node.Catalog.Refresh(t.Context(), catalog.Scope{}))
	must(0, r.node.Inbox.Discover(t.Context()))
	r.shows("/streams", "SNS on prod cannot be listed", "1 system that no bridge uses is not listed", "sqs:ListQueues")
	if strings.Contains(r.get("/streams").text(), "SQS on prod cannot be listed") {
		t.Error("SQS is shown as failing")
	}
	notes := decode[web.QueueList](r.get(v1 + "/queues")).Discovery.Notes
	if len(notes) == 0 || slices.ContainsFunc(notes, func(n inbox.Note) bool { return !n.Quiet }) {
		t.Errorf("%+v", notes)
	}
}

func TestAConnectionFailsOnlyIfMoreThanListingIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ code, settings, want string }{
		"listing":     {"AccessDenied", "", "Cannot list"},
		"credentials": {"InvalidClientTokenId", "", "Failing"},
		"role":        {"AccessDenied", ", role_arn: 'arn:aws:iam::000000000000:role/bridges'", "Failing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := nodetest.New(t)
			w.AWS.Intercept(func(sandbox.Call) sandbox.Verdict { return sandbox.Verdict{Error: c.code} })
			r := serve(t, w, strings.Replace(nodetest.Connections, "emulator: true", "access_key_id: test, secret_access_key: test"+c.settings, 1), rigOptions{})
			must(0, r.node.Catalog.Refresh(t.Context(), catalog.Scope{}))
			r.shows("/settings/connections", c.want)
			if got := strings.Contains(r.get("/").text(), "is a connection that is failing"); got != (c.want == "Failing") {
				t.Errorf("the Overview calls it failing: %v", got)
			}
		})
	}
}

func TestOneSystemsFailureHasTheOthersAsked(t *testing.T) {
	r := newCatalogRig(t)
	r.aws.Down()
	must(0, r.node.Catalog.Refresh(t.Context(), catalog.Scope{Kind: connectors.SQS}))
	// The Overview quickens nothing, and Kinesis and SNS would rest for minutes.
	r.awaitText("/", "is a connection that is failing")
}
