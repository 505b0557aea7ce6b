package web_test

import (
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/bridge/cost"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/store"
	"sluice/web"
)

// newCostRig bridges orders into a small queue, with a bucket, and refunds into ten shards.
func newCostRig(t *testing.T) *rig {
	t.Parallel()
	w := nodetest.New(t, kfake.SeedTopics(1, "orders", "refunds"))
	must(w.AWS.CreateStream("out", sandbox.StreamOptions{Shards: 10}))
	must(w.AWS.CreateQueue("out", map[string]string{"MaximumMessageSize": "2048"}))
	must(w.AWS.CreateBucket("big"))
	return serve(t, w, nodetest.Connections+`bridges:
  orders: {from: 'kafka://east/orders', to: 'sqs://prod/out', large_payloads: 's3://big/orders'}
  refunds: {from: 'kafka://east/refunds', to: 'kinesis://prod/out', format: raw}
prices: {kinesis_shard_hour: 0.02, sqs_free_million_requests: 0}
`, rigOptions{})
}

func oversized() *kgo.Record { return kgo.StringRecord(strings.Repeat("x", 3000)) }

func TestCostOfAnIdleBridgeIsItsShards(t *testing.T) {
	r := newCostRig(t).as(access.Viewer)
	eventually(t, "ten shards at the user's price", func() bool { return decode[web.Cost](r.get(v1+"/bridges/refunds/cost")).MonthlyUSD == 144 })
	r.shows("/bridges/refunds", "about $144.00 a month", "7,200 h", "$0.02 an hour", "except those that you set")
	r.expect(http.StatusNotFound, http.MethodGet, v1+"/bridges/absent/cost", "")
}

func TestCostFollowsMeasuredTrafficAndPacking(t *testing.T) {
	r := newCostRig(t)
	var got web.Cost
	line := func(item cost.Item) web.CostLine {
		if i := slices.IndexFunc(got.Lines, func(l web.CostLine) bool { return l.Item == item }); i >= 0 {
			return got.Lines[i]
		}
		return web.CostLine{}
	}
	eventually(t, "measured traffic", func() bool {
		records := []*kgo.Record{oversized()}
		for range 49 {
			records = append(records, kgo.StringRecord("small"))
		}
		r.produce(records...)
		got = decode[web.Cost](r.get(v1 + orders + "/cost"))
		return got.Traffic.RecordsPerSecond > 20 && line(cost.S3Put).Quantity > 0
	})
	millions := got.Traffic.RecordsPerSecond * cost.Month.Seconds() / 1e6
	if sends := line(cost.SQS); sends.Quantity > millions/2 || sends.Quantity < millions/10 || math.Abs(sends.MonthlyUSD-sends.Quantity*0.40) > 0.01 {
		t.Errorf("%.1f million records make %+v", millions, sends)
	}
	if puts := line(cost.S3Put); puts.Quantity > millions/10 || len(got.Savings) == 0 || !got.Savings[0].Made {
		t.Errorf("%.1f million records give %+v", millions, got)
	}
	r.shows(orders, "records a day", "Large payloads put in S3", "batching, against one message a request")
}

func TestABucketThatRefusesBlocksItsBridge(t *testing.T) {
	r := newCostRig(t)
	r.aws.Intercept(func(c sandbox.Call) (v sandbox.Verdict) {
		if c.Service == "s3" {
			v.Error = "AccessDenied"
		}
		return v
	})
	r.produce(good(), oversized(), good())
	if b := r.awaitState(bridge.Blocked); !strings.Contains(b.Reason, "s3:PutObject") || b.DeadLetters > 0 {
		t.Errorf("%+v", b)
	}
	r.aws.Intercept(nil)
	eventually(t, "the messages", func() bool { return r.aws.Queue("out").Len() == 3 })
}

func TestCostLeavesOutADrainedBacklog(t *testing.T) {
	r := newCostRig(t)
	// The last hour delivered a million records, of which 3,600 arrived in it.
	hour := store.Point{Time: time.Now().Add(-time.Hour), Millis: 3600_000, ArrivedMillis: 3600_000, Arrived: 3600, Delivered: 1e6, Bytes: 1e8}
	must(0, r.node.Store.AddHistory(t.Context(), map[string]store.Point{"orders": hour}))
	if got := decode[web.Cost](r.get(v1 + orders + "/cost")).Traffic; math.Abs(got.RecordsPerSecond-1) > 0.1 || math.Abs(got.BytesPerRecord-100) > 0.1 {
		t.Errorf("%+v", got)
	}
}
