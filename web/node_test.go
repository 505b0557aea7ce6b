package web_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/store"
	"sluice/store/storetest"
	"sluice/web"
)

// balanced runs three nodes on PostgreSQL. The first result reaches each in turn.
func balanced(t *testing.T, yaml string) (front *rig, nodes []*rig) {
	t.Parallel()
	db := storetest.Postgres(t)
	w := nodetest.New(t, kfake.SeedTopics(3, "orders", "copies"))
	w.DB = db
	for range 3 {
		nodes = append(nodes, serve(t, w, nodetest.Connections+yaml, rigOptions{}))
	}
	for _, each := range nodes {
		eventually(t, "the nodes to meet", func() bool { return len(each.node.Cluster.View().Nodes) == len(nodes) })
	}
	var turn atomic.Int64
	front = new(*nodes[0])
	front.server = httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(must(url.Parse(nodes[turn.Add(1)%3].url)))
	}})
	t.Cleanup(front.server.Close)
	front.url = front.server.URL
	return front, nodes
}

// streamOf is the address of the page whose events a reply follows.
func streamOf(got reply) string {
	return html.UnescapeString(regexp.MustCompile(`data-stream="/live([^"]*)"`).FindStringSubmatch(got.body)[1])
}

func formOf(page string) string { return must(url.Parse(page)).RawQuery }

func TestSearchesTailsAndTracesWorkBehindABalancer(t *testing.T) {
	r, nodes := balanced(t, "bridges: {orders: {from: kafka://east/orders, to: kafka://east/copies}}")
	r.fill(150)
	r.says(r.searched(ordersRecords+"?text=1490"), "1 hit")

	tail := streamOf(r.get(ordersRecords + "?live=1"))
	r.produce(kgo.StringRecord("a late order"))
	for _, each := range nodes {
		awaitText(each.follow("/live"+tail), "a late order")
	}
	// Another user has a tail of their own, though on the same node.
	if other := nodes[0].as(access.Reader).get(tail); strings.Contains(other.text(), "a late order") {
		t.Error("one user sees another's tail")
	}
	nodes[1].as(access.Viewer).expect(http.StatusForbidden, http.MethodGet, tail, "")
	r.post(ordersRecords+"/cancel", formOf(tail))
	for _, each := range nodes {
		if got := each.shows(tail, "a late order"); strings.Contains(got.body, `id="pause"`) {
			t.Error("the tail goes on")
		}
	}

	queue := must(r.aws.CreateQueue("work", nil))
	must(0, queue.Send(sandbox.Message{Body: "peeked once"}))
	peeked := r.says(r.send(http.StatusOK, workRecords+"/receive"), "peeked once")
	link := html.UnescapeString(regexp.MustCompile(`href="([^"]*/record)(\?[^"]*)"`).ReplaceAllString(regexp.MustCompile(`href="[^"]*/record\?[^"]*"`).FindString(peeked.body), "$1/payload$2"))
	for _, each := range nodes {
		each.shows(link, "peeked once")
	}
	if downloads := must(r.store.Audit(t.Context(), store.AuditQuery{Text: "records/download"}, 0, 10)); len(downloads) != 3 || downloads[0].Who != "admin" || downloads[0].Address != "127.0.0.1" {
		t.Errorf("the audit log has %+v", downloads)
	}

	trace := "/trace?q=1490&since=1h&run=" + nodes[0].node.Cluster.View().Self + ".mine"
	for _, each := range nodes {
		each.awaitText(trace, `"total":1490`)
	}
	stop := must(http.NewRequestWithContext(t.Context(), http.MethodPost, nodes[1].url+"/trace/stop?"+formOf(trace), nil))
	res, err := http.DefaultTransport.RoundTrip(stop)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if !strings.Contains(res.Header.Get("Location"), ".mine") {
		t.Error("stopping the trace on another node started a second")
	}
}

func TestNodesShowWhoHoldsWhatAndAreCountedOnce(t *testing.T) {
	r, nodes := balanced(t, "bridges: {orders: {from: kafka://east/orders, to: kafka://east/copies}}")
	eventually(t, "a slot on each node", func() bool {
		list := decode[web.NodeList](r.get(v1 + "/nodes"))
		for _, n := range list.Nodes {
			if len(n.Holds.Slots) != 1 || len(n.Holds.Slots[0].Lanes) != 1 {
				return false
			}
		}
		return list.Shared && len(list.Nodes) == 3 && len(list.Unheld.Duties)+len(list.Mismatches) == 0
	})
	r.shows("/nodes", "3 nodes share", "History and alerts", "slot 2 of 3", "serves this page")
	var all string
	for _, each := range nodes {
		all += each.shows("/metrics", "sluice_node_members 3").body
		each.shows("/metrics?scope=cluster", "sluice_bridge_info{")
	}
	if n := strings.Count(all, "sluice_bridge_info{"); n != 1 {
		t.Errorf("%d nodes give the bridge's metrics", n)
	}
}

func TestNodesShowABridgeThatOnlyAnotherHas(t *testing.T) {
	t.Parallel()
	db := storetest.Postgres(t)
	w := nodetest.New(t, kfake.SeedTopics(2, "orders", "copies"))
	w.DB = db
	r := serve(t, w, nodetest.Connections, rigOptions{})
	serve(t, w, nodetest.Connections+"bridges: {theirs: {from: kafka://east/orders, to: kafka://east/copies}}", rigOptions{})
	eventually(t, "both slots to run", func() bool {
		var running int
		for _, n := range decode[web.NodeList](r.get(v1 + "/nodes")).Nodes {
			for _, s := range n.Holds.Slots {
				if !n.Self && s.Bridge == "theirs" && s.State == bridge.Running && len(s.Lanes) == 1 {
					running++
				}
			}
		}
		return running == 2
	})
	if got := r.awaitText("/nodes", "slot 2 of 2"); strings.Contains(got.body, "/bridges/theirs") {
		t.Error("the page links to a bridge that its node does not have")
	}
}

func TestOneNodeTeachesHowToAddMore(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.awaitText("/nodes", "refunds")
	r.shows("/nodes", "One node does all the work", "History and alerts")
	if !r.store.Shared() {
		r.shows("/nodes", "sluice copy-db")
	}
	r.shows("/search?q=node", "Nodes")
	r.as(access.Viewer, "east").expect(http.StatusForbidden, http.MethodGet, v1+"/nodes", "")
}
