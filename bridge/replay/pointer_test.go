package replay_test

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"sluice/bridge/config"
	"sluice/bridge/inbox"
	"sluice/bridge/replay"
	"sluice/connectors"
	"sluice/connectors/awsconn"
	"sluice/connectors/connectortest"
	"sluice/connectors/sandbox"
	"sluice/connectors/sqs"
	"sluice/store"
)

// pointers sends n pointers into the bucket "big", and returns their records. The object
// of one more is missing.
func (r *rig) pointers(q *sandbox.Queue, n int) (records []connectors.Record) {
	bucket := must(r.aws.CreateBucket("big"))
	for i := range n + 1 {
		key := strconv.Itoa(i)
		if value := []byte("payload " + key); i < n {
			bucket.Put(key, value)
			records = append(records, connectors.Record{Key: []byte(key), Value: value})
		}
		m := pointerTo(key)
		m.Group = key
		check(r.t, q.Send(m))
	}
	return records
}

func pointerTo(key string) sandbox.Message {
	return sandbox.Message{
		Body:       connectors.Pointer{Bucket: "big", Key: key}.Body(),
		Attributes: map[string]sandbox.Attribute{connectors.PointerMark: {Type: "Number", Value: "9"}},
	}
}

func (r *rig) allowBucket() {
	r.stop()
	r.stop = func() {}
	r.connectors[connectors.SQS] = sqs.New(awsconn.Tune(r.aws.Config()), "big")
	r.restart()
}

func (r *rig) awaitLetters(n int) {
	connectortest.Eventually(r.t, "the dead letters", func() bool { return len(r.letters(store.StateOpen)) == n })
}

func TestPointersAreSetAsideUntilTheirBucketIsAllowed(t *testing.T) {
	r := newRig(t)
	from, to := must(r.aws.CreateQueue("from", nil)), r.topic("to", nil)
	records := r.pointers(from, 5)
	r.bridges = []config.Bridge{{Name: "b", From: queueAddress(from), To: to, Format: connectors.Raw, Order: config.OrderKey, OnError: config.DeadLetter}}
	r.restart()
	r.awaitLetters(6)
	r.end(r.start(replay.Request{}, replay.Controls{}), replay.Done, store.Outcomes{Failed: 6})
	r.expect(to, nil)

	r.allowBucket()
	first := must(r.store.Letters(r.ctx, []int64{r.letters(store.StateOpen)[0].ID}))[0]
	edited := where(fmt.Sprintf("key == %q", first.Record.Key))
	edited.Edited = &store.Part{Record: first.Record}
	if _, err := r.replays.Preview(r.ctx, edited); err == nil || !strings.Contains(err.Error(), "still a pointer") {
		t.Errorf("the preview of an edited pointer: %v", err)
	}
	r.end(r.start(replay.Request{}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 5, Failed: 1})
	r.expect(to, records)
}

func TestADeadLetterQueuesPointersGoBackAsPointersAndElsewhereAsPayloads(t *testing.T) {
	r := newRig(t)
	r.allowBucket()
	origin, dlq := r.deadLetters("", 0)
	records := r.pointers(origin, 3)
	sent := map[string]sandbox.Message{}
	for _, m := range origin.Messages() {
		sent[m.Body] = m
	}
	for dlq.Len() < 4 {
		fail(origin)
	}
	r.load(dlq, inbox.All)
	r.end(r.start(where(`key == "0"`), replay.Controls{}), replay.Done, store.Outcomes{Sent: 1})
	if m := origin.Drain()[0]; !reflect.DeepEqual(m.Attributes, sent[m.Body].Attributes) || r.aws.Stats().Calls["GetObject"] > 0 {
		t.Errorf("sent back as %+v, after %v", m, r.aws.Stats().Calls)
	}
	to := r.topic("to", nil)
	r.end(r.start(replay.Request{To: to}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 2, Failed: 1})
	r.expect(to, records[1:])
	if left := dlq.Len(); left != 1 || len(r.aws.Bucket("big").Keys()) != 3 {
		t.Errorf("%d messages and the objects %q are left", left, r.aws.Bucket("big").Keys())
	}
}

func TestATooLargeLetterGoesOnceItsBridgeHasABucket(t *testing.T) {
	r := newRig(t)
	from, to := r.topic("from", nil), must(r.aws.CreateQueue("to", map[string]string{"MaximumMessageSize": "1024"}))
	bucket := must(r.aws.CreateBucket("big"))
	r.fixture(from).Send(t, []connectors.Record{{Value: []byte(strings.Repeat("x", 2000))}})
	r.bridges = []config.Bridge{{Name: "b", From: from, To: queueAddress(to), Format: connectors.Raw, Order: config.OrderKey, OnError: config.DeadLetter}}
	r.restart()
	r.awaitLetters(1)
	r.bridges = []config.Bridge{r.bridges[0]}
	r.bridges[0].Offload.Bucket = "big"
	r.restart()
	r.end(r.start(replay.Request{}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 1})
	if to.Len() != 1 || len(bucket.Keys()) != 1 {
		t.Errorf("%d messages and %d objects", to.Len(), len(bucket.Keys()))
	}
}

func TestAPointerDoesNotCarryItsPayloadPastAMask(t *testing.T) {
	r := newRig(t)
	r.allowBucket()
	origin, dlq := r.deadLetters("", 0)
	to := must(r.aws.CreateQueue("to", nil))
	must(r.aws.CreateBucket("big")).Put("k", []byte(`{"card":"4111"}`))
	check(t, origin.Send(pointerTo("k")))
	for dlq.Len() < 1 {
		fail(origin)
	}
	masking := config.Rules{Transform: config.TransformSpec{Mask: []string{"value.card"}}}
	r.bridges = []config.Bridge{{Name: "b", From: queueAddress(origin), To: queueAddress(to), Format: connectors.Raw, Rules: masking}}
	r.restart()
	check(t, r.inbox.Discover(r.ctx))
	r.load(dlq, inbox.All)
	if l := r.letters(store.StateOpen)[0]; l.Pattern != "a payload in S3" {
		t.Errorf("the letter is grouped as %q", l.Pattern)
	}
	r.end(r.start(replay.Request{To: queueAddress(to)}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 1})
	if m := to.Drain()[0]; !strings.HasPrefix(m.Body, `{"card":`) || strings.Contains(m.Body, "4111") || len(m.Attributes[connectors.PointerMark].Value) > 0 {
		t.Errorf("sent as %+v", m)
	}
}

func TestAPointerInATopicsWrapperIsFollowedIntoALog(t *testing.T) {
	r := newRig(t)
	r.allowBucket()
	must(r.aws.CreateBucket("big")).Put("k", []byte("payload"))
	topic, dlq := must(r.aws.CreateTopic("news", nil)), must(r.aws.CreateQueue("news-dlq", nil))
	broken := must(r.aws.CreateQueue("broken", nil))
	check(t, topic.RedriveTo(must(topic.Subscribe(broken, false)), dlq))
	// With two subscribers that can have failed, the letter stands for what was published.
	check(t, topic.RedriveTo(must(topic.Subscribe(must(r.aws.CreateQueue("healthy", nil)), false)), dlq))
	check(t, broken.SetAttributes(map[string]string{"Policy": ""}))
	check(t, topic.Publish(pointerTo("k")))
	check(t, r.inbox.Discover(r.ctx))
	r.load(dlq, inbox.All)
	to := r.topic("to", nil)
	r.end(r.start(replay.Request{To: to}, replay.Controls{}), replay.Done, store.Outcomes{Sent: 1})
	r.expect(to, []connectors.Record{{Value: []byte("payload")}})
}
