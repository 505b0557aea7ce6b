package search_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/node"
	"sluice/bridge/search"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/store"
)

// byLane holds values in their lanes' order.
type byLane map[string][]string

func lanesOf(hits []search.Hit) byLane {
	all := byLane{}
	for _, h := range hits {
		all[h.Lane] = append(all[h.Lane], string(h.Value))
	}
	return all
}

// checkPaging starts at a page, and goes from it to both ends with pages of random sizes.
// Together they must be the log.
func checkPaging(t *testing.T, s *search.Service, start search.PageQuery, want byLane, size func() int) {
	t.Helper()
	turn := func(q search.PageQuery) search.Page {
		q.From, q.Limit = start.From, size()
		page := must(s.Page(t.Context(), q))
		if len(page.Hits) > q.Limit {
			t.Fatalf("%d records in a page of %d", len(page.Hits), q.Limit)
		}
		return page
	}
	first := turn(start)
	all := first.Hits
	for page := first; !page.AtOldest; all = append(page.Hits, all...) {
		page = turn(search.PageQuery{Before: page.Older})
	}
	for page := first; !page.AtNewest; all = append(all, page.Hits...) {
		page = turn(search.PageQuery{After: page.Newer})
	}
	if got := lanesOf(all); !reflect.DeepEqual(got, want) {
		t.Fatalf("from %+v the pages gave\n%v, want\n%v", start, got, want)
	}
}

func TestPagingKafkaNeitherSkipsNorRepeats(t *testing.T) {
	r := newRig(t)
	epoch := time.Now().Add(-time.Hour).Truncate(time.Second)
	for seed := range uint64(4) {
		dice, name := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("t", seed)
		topic, _ := r.topic(name, 3, map[string]string{"cleanup.policy": "compact"})
		producer := r.producer(name, kgo.TransactionalID(name))
		var committed []*kgo.Record
		for i := range 14 {
			var records []*kgo.Record
			for j := range 1 + dice.IntN(12) {
				records = append(records, &kgo.Record{
					Partition: dice.Int32N(3), Key: fmt.Append(nil, dice.IntN(30)), Value: fmt.Append(nil, i, ".", j), Timestamp: epoch.Add(time.Duration(dice.IntN(6)) * time.Second),
				})
			}
			must(0, producer.BeginTransaction())
			r.produce(producer, records...)
			commit := dice.IntN(3) > 0
			if must(0, producer.EndTransaction(t.Context(), kgo.TransactionEndTry(commit))); commit {
				committed = append(committed, records...)
			}
		}
		want := byLane{}
		for _, record := range committed {
			want[fmt.Sprint(record.Partition)] = append(want[fmt.Sprint(record.Partition)], string(record.Value))
		}
		if seed%2 == 1 {
			r.Kafka.Cluster.Compact()
			left, _, _ := r.find(search.Query{From: topic})
			if len(left) >= len(committed) {
				t.Fatal("nothing was compacted")
			}
			for lane := range want {
				want[lane] = slices.DeleteFunc(want[lane], func(value string) bool { return !slices.Contains(left, value) })
			}
		}
		for _, start := range []search.PageQuery{{}, {Oldest: true}, {Since: epoch.Add(5 * time.Second)}} {
			start.From = topic
			checkPaging(t, r.Service, start, want, func() int { return 1 + dice.IntN(16) })
		}
	}
}

func TestPagingATimedLogNeitherSkipsNorRepeats(t *testing.T) {
	t.Parallel()
	now := time.Now().Truncate(time.Millisecond)
	steps := []time.Duration{0, 0, time.Millisecond, -40 * time.Millisecond, time.Second, -3 * time.Second, time.Minute, time.Hour}
	for seed := range uint64(30) {
		dice := rand.New(rand.NewPCG(seed, 1))
		l, want := &timedLog{lanes: map[string][]time.Time{}, born: now.Add(-25 * time.Hour), now: now, batch: 1 + dice.IntN(8)}, byLane{}
		for _, lane := range []string{"a", "b", "c"} {
			at := now.Add(-time.Duration(dice.IntN(3)) * 10 * time.Minute)
			l.lanes[lane] = make([]time.Time, dice.IntN(20))
			for i := range l.lanes[lane] {
				at = at.Add(-steps[dice.IntN(len(steps))])
				l.lanes[lane][len(l.lanes[lane])-1-i] = slices.MinFunc([]time.Time{at, now.Add(-time.Millisecond)}, time.Time.Compare)
				want[lane] = append(want[lane], fmt.Sprint(lane, "/", i+1))
			}
		}
		for _, start := range []search.PageQuery{{}, {Oldest: true}, {Since: now.Add(-11 * time.Minute)}} {
			start.From = address("kinesis://prod/timed")
			checkPaging(t, search.New(search.Options{Directory: l}), start, want, func() int { return 1 + dice.IntN(12) })
		}
	}
}

func TestNewestReadsLittleOfAStreamThatWasBusyLongAgo(t *testing.T) {
	t.Parallel()
	const records = 1_000_000
	now := time.Now().Truncate(time.Millisecond)
	stamps := make([]time.Time, records)
	for i := range stamps {
		stamps[i] = now.Add(-3 * time.Hour).Add(time.Duration(i) * 5 * time.Millisecond)
	}
	l := &timedLog{lanes: map[string][]time.Time{"a": stamps}, born: now.Add(-24 * time.Hour), now: now, batch: 200}
	got := valuesOf(must(search.New(search.Options{Directory: l}).Newest(t.Context(), address("kinesis://prod/timed"), 2)))
	if !slices.Equal(got, []string{"a/1000000", "a/999999"}) || l.read.Load() > records/15 {
		t.Errorf("got %v after reading %d records", got, l.read.Load())
	}
}

func TestPagingKinesisThroughASplit(t *testing.T) {
	r := newRig(t)
	stream := must(r.AWS.CreateStream("s", sandbox.StreamOptions{}))
	put := func(from, to int) {
		for i := from; i < to; i++ {
			must(0, stream.Put(sandbox.Record{Key: fmt.Sprint(i), Data: fmt.Append(nil, i)}))
		}
	}
	put(0, 5)
	must(0, stream.Split(stream.OpenShards()[0]))
	r.AWS.Advance(20 * time.Second)
	put(5, 12)
	want := byLane{}
	for _, record := range stream.Records() {
		want[record.Shard] = append(want[record.Shard], string(record.Data))
	}
	from := address("kinesis://prod/s")
	checkPaging(t, r.Service, search.PageQuery{From: from}, want, func() int { return 8 })

	newest := must(r.Page(t.Context(), search.PageQuery{From: from, Limit: 1}))
	put(12, 13)
	if got := valuesOf(must(r.Page(t.Context(), search.PageQuery{From: from, After: newest.Newer, Limit: 9})).Hits); !slices.Equal(got, []string{"12"}) {
		t.Errorf("after the newest page came %v", got)
	}
	if hit := must(r.Record(t.Context(), from, newest.Hits[0].Place())); !bytes.Equal(hit.Value, newest.Hits[0].Value) {
		t.Errorf("the permanent link gave %s", hit.Value)
	}
	r.expect(search.Query{From: from, Where: search.Where{Text: "1"}}, "1", "10", "11", "12")
	r.expect(search.Query{From: from, Lane: "0"}, "0", "1", "2", "3", "4")
}

func TestAReshardedStreamIsReadAtOnceAndReportedInOrder(t *testing.T) {
	r := newRig(t)
	stream := must(r.AWS.CreateStream("s", sandbox.StreamOptions{}))
	var want []string
	for range 20 {
		for range 2 {
			want = append(want, fmt.Sprint(len(want)))
			must(0, stream.Put(sandbox.Record{Key: "k", Data: []byte(want[len(want)-1])}, sandbox.Record{Key: "other", Data: []byte("x")}))
		}
		if open := stream.OpenShards(); len(open) == 1 {
			must(0, stream.Split(open[0]))
		} else {
			must(0, stream.Merge(open[0], open[1]))
		}
	}
	for _, limit := range []int64{0, 25} {
		var got []string
		q := search.Query{From: address("kinesis://prod/s"), Where: search.Where{Key: "k"}, Limit: limit}
		for more := true; more; {
			c := must(r.Search(t.Context(), q, search.Observer{Hit: func(h *search.Hit) error {
				got = append(got, string(h.Value))
				return nil
			}}))
			q.After, more = c.Next, !c.Complete()
			if limit == 0 && (c.Scanned != 80 || c.LanesDone != 31) {
				t.Errorf("it covered %+v", c)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d at a time, it found %v", limit, got)
		}
	}
}

func TestASearchAsksNoShardThatClosedBeforeItsStart(t *testing.T) {
	r := newRig(t)
	stream := must(r.AWS.CreateStream("s", sandbox.StreamOptions{}))
	var all []string
	put := func() {
		all = append(all, fmt.Sprint(len(all)))
		must(0, stream.Put(sandbox.Record{Key: "k", Data: []byte(all[len(all)-1])}))
	}
	reshard := func() {
		put()
		must(0, stream.Split(stream.OpenShards()[0]))
		must(0, stream.Merge(stream.OpenShards()[0], stream.OpenShards()[1]))
	}
	for range 3 {
		reshard()
	}
	q := search.Query{From: address("kinesis://prod/s")}
	r.expect(q, all...)

	r.AWS.Advance(time.Hour)
	reshard()
	put()
	before := r.AWS.Stats().Calls["GetShardIterator"]
	r.expect(search.Query{From: q.From, Since: time.Now().Add(time.Minute)}, all[3:]...)
	// The stream is opened twice, and four of its thirteen shards were open in that time.
	if asked := r.AWS.Stats().Calls["GetShardIterator"] - before; asked > 2+4 {
		t.Errorf("it asked for %d iterators", asked)
	}
	r.expect(q, all...)
}

func TestASearchLeavesHalfOfAShardToItsConsumers(t *testing.T) {
	r := newRig(t)
	stream := must(r.AWS.CreateStream("s", sandbox.StreamOptions{}))
	for range 3000 {
		must(0, stream.Put(sandbox.Record{Key: "k", Data: make([]byte, 1<<10)}))
	}
	r.AWS.SetFaults(sandbox.Faults{RateLimits: true})
	c := r.expect(search.Query{From: address("kinesis://prod/s"), Where: search.Where{Key: "none"}})
	if refused := r.AWS.Stats().RateLimited; c.Scanned != 3000 || refused > 0 || c.Elapsed < time.Second {
		t.Errorf("it scanned %d records in %v, and met the shard's limit %d times", c.Scanned, c.Elapsed, refused)
	}
}

func TestALakeIsPagedAndSearchedLikeAnyLog(t *testing.T) {
	r := newRig(t)
	r.stop()
	_, producer := r.topic("t", 3, nil)
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	r.produce(producer, numbered(60, 3, start)...)
	n, _ := r.World.Start(nodetest.Connections+"  archive: {type: lake, path: lake, flush_every: 1s}\nbridges: {keep: {from: 'kafka://east/t', to: 'lake://archive/t'}}", node.Options{})
	r.Service = n.Search
	lake := address("lake://archive/t")
	var all []search.Hit
	nodetest.Eventually(t, "the archive", func() bool {
		page, _ := r.Page(t.Context(), search.PageQuery{From: lake, Oldest: true, Limit: 100})
		all = page.Hits
		return len(all) == 60
	})
	checkPaging(t, r.Service, search.PageQuery{From: lake}, lanesOf(all), func() int { return 25 })
	r.expect(search.Query{From: lake, Since: start.Add(10 * time.Second), Until: start.Add(12 * time.Second)}, `{"n":10}`, `{"n":11}`, `{"n":12}`)
	if hit := must(r.Record(t.Context(), lake, all[41].Place())); !bytes.Equal(hit.Value, all[41].Value) {
		t.Errorf("the permanent link gave %s", hit.Value)
	}
}

func TestPagesAreMergedByTimeAndStartWhereAsked(t *testing.T) {
	r := newRig(t)
	topic, producer := r.topic("t", 3, nil)
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	r.produce(producer, numbered(300, 3, start)...)
	for want, q := range map[string]search.PageQuery{
		`{"n":297} {"n":298} {"n":299}`: {},
		`{"n":100} {"n":101} {"n":102}`: {Since: start.Add(100 * time.Second)},
		`{"n":31} {"n":34} {"n":37}`:    {Lane: "1", At: "10"},
		``:                              {Lane: "1", At: "5000"},
	} {
		q.From, q.Limit = topic, 3
		if got := strings.Join(valuesOf(must(r.Page(t.Context(), q)).Hits), " "); got != want {
			t.Errorf("%+v: got %s, want %s", q, got, want)
		}
	}
	other, _ := r.topic("other", 3, nil)
	foreign := must(r.Page(t.Context(), search.PageQuery{From: other, Limit: 1})).Newer
	for want, q := range map[string]search.PageQuery{
		"belongs to one partition": {At: "1"}, "has no partition": {Lane: "3"}, "not an offset": {Lane: "0", At: "-1"},
		"damaged": {Before: "abc"}, "another topic": {After: foreign},
	} {
		q.From, q.Limit = topic, 3
		if _, err := r.Page(t.Context(), q); !errors.Is(err, search.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", q, err, want)
		}
	}
	must(0, r.Kafka.Cluster.DeleteRecords("t", 0, 50))
	for _, place := range []store.Place{{Lane: "0", Offset: 49}, {Lane: "0", Offset: 100}, {Lane: "7"}} {
		if _, err := r.Record(t.Context(), topic, place); !errors.Is(err, search.ErrExpired) {
			t.Errorf("%+v: %v", place, err)
		}
	}
}

func TestAPageOfLargeRecordsIsShorterAndSkipsNone(t *testing.T) {
	r := newRig(t)
	topic, producer := r.topic("t", 64, nil)
	records := numbered(12, 2, time.Now().Add(-time.Hour))
	want := byLane{}
	for _, record := range records {
		record.Headers = []kgo.RecordHeader{{Key: "ballast", Value: make([]byte, 200<<10)}}
		want[fmt.Sprint(record.Partition)] = append(want[fmt.Sprint(record.Partition)], string(record.Value))
	}
	r.produce(producer, records...)
	if n := len(must(r.Newest(t.Context(), topic, 50))); n == len(records) {
		t.Error("the page kept more than its lanes' share of memory")
	}
	checkPaging(t, r.Service, search.PageQuery{From: topic}, want, func() int { return 50 })
	checkPaging(t, r.Service, search.PageQuery{From: topic, Oldest: true}, want, func() int { return 50 })
}

func FuzzCursor(f *testing.F) {
	f.Add("qlbKyU9XslJKTDI1sDQzMlbSUUosUbKqrq3lAgQAAP__")
	f.Fuzz(func(t *testing.T, text string) {
		at, err := search.Cursor(text).Positions("log")
		if (at == nil) != errors.Is(err, search.ErrInvalid) {
			t.Fatalf("got %v and %v", at, err)
		}
	})
}

// The marker of the aborted transaction lies beyond the open one, so a reader of committed
// records is given nothing at the end of what it may read.
func TestAbortedRecordsBeforeAnOpenTransactionAreNotWaitedFor(t *testing.T) {
	r := newRig(t)
	topic, plain := r.topic("orders", 2, nil)
	epoch := time.Now().Add(-time.Hour)
	r.produce(plain, numbered(2, 2, epoch)...)
	aborted, open := r.producer("orders", kgo.TransactionalID("aborted")), r.producer("orders", kgo.TransactionalID("open"))
	for _, producer := range []*kgo.Client{aborted, open} {
		must(0, producer.BeginTransaction())
		r.produce(producer, numbered(4, 2, epoch)...)
		r.produce(producer, numbered(4, 2, epoch)...)
	}
	must(0, aborted.EndTransaction(t.Context(), kgo.TryAbort))

	want := []string{`{"n":0}`, `{"n":1}`}
	for _, q := range []search.PageQuery{{From: topic, Limit: 50}, {From: topic, Limit: 50, Oldest: true}} {
		if page, err := r.Page(t.Context(), q); err != nil || !slices.Equal(valuesOf(page.Hits), want) || !page.AtNewest || !page.AtOldest {
			t.Fatalf("got %q and %v", valuesOf(page.Hits), err)
		}
	}
	if c := r.expect(search.Query{From: topic}, want...); !c.Complete() {
		t.Error(c.Summary())
	}
}
