package web_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/inbox"
	"sluice/connectors/sandbox"
	"sluice/web"
)

const dlq = "/queues/sqs/prod/work-dlq"

// failAll is a broken consumer, whose messages end in the dead-letter queue.
func (r *rig) failAll() {
	for r.work.Len() > 0 {
		r.work.Consume(func(sandbox.Message) bool { return false })
		r.work.LapseVisibility()
	}
}

// fillQueue leaves n messages in the dead-letter queue, which the inbox has counted.
func (r *rig) fillQueue(n int) {
	r.t.Helper()
	for i := range n {
		must(0, r.work.Send(sandbox.Message{Body: fmt.Sprintf(`{"order":%d}`, i)}))
	}
	r.failAll()
	r.send(http.StatusOK, "/queues/discover")
}

// load returns the group that the messages fell into.
func (r *rig) load(mode inbox.Mode) web.Group {
	r.t.Helper()
	r.send(http.StatusOK, dlq+"/load", "mode", string(mode))
	eventually(r.t, "the load", func() bool {
		q := decode[web.Queue](r.get(v1 + dlq))
		return q.Loading == nil && q.Last != nil && q.Last.Mode == mode
	})
	return decode[web.GroupList](r.get(v1 + "/groups")).Groups[0]
}

func TestQueueIsReceivedFromOnlyWhenAsked(t *testing.T) {
	r := newRig(t, rigOptions{noBridges: true})
	r.fillQueue(12)
	before := r.dlq.Messages()
	r.shows("/", "1 dead-letter queue holds messages", "12 in work-dlq")
	r.shows("/dead-letters", "12 messages wait in 1 dead-letter queue", "Fed by sqs://prod/work", "Messages expire after 4 d", "raises their receive counts", "deletes them from work-dlq")
	for _, each := range r.routes() {
		if each.method == http.MethodGet {
			r.try(http.MethodGet, strings.Replace(each.path, "kafka/east/orders", "sqs/prod/work-dlq", 1))
		}
	}
	r.shows("/streams/sqs/prod/work-dlq/record?lane=queue", "no longer kept")
	for i, m := range r.dlq.Messages() {
		if m.Receives != before[i].Receives {
			t.Fatalf("a page received %+v", m)
		}
	}

	g := r.load(inbox.Sample)
	if g.Counts.Open != 12 || g.Origin.String() != "sqs://prod/work" || r.dlq.Counts().Visible != 12 {
		t.Errorf("after a load the group is %+v, and the queue %+v", g, r.dlq.Counts())
	}
	r.shows("/dead-letters", "12 dead letters, with 1 cause", decode[web.Queue](r.get(v1+dlq)).Last.Summary, "The oldest message seen expires in 3 d")
	r.shows("/dead-letters/1", "still in work-dlq, where it expires in 3 d")
	if r.load(inbox.Custody); r.dlq.Len() != 0 {
		t.Errorf("custody left %d messages", r.dlq.Len())
	}
	r.shows("/dead-letters/1", "Sluice keeps it")
}

func TestFiltersNarrowPagesAndTheAPIAlike(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.fillQueue(12)
	r.load(inbox.All)
	r.park(poison())
	for query, want := range map[string]int{
		"": 13, "origin=sqs://prod/work": 12, "bridge=orders": 1, "queue=sqs://prod/work-dlq": 12, "text=POISON": 1,
		"expr=value.order>=9": 3, "since=1h+ago": 13, "until=2001-01-01+12:00+UTC": 0, "state=discarded": 0, "id=2&id=3": 2,
	} {
		listed := len(decode[web.DeadLetterList](r.get(v1 + "/dead-letters?" + query)).DeadLetters)
		rows := strings.Count(r.get("/dead-letters?view=records&"+query).body, `name="ticked"`)
		lines := strings.Count(r.get(v1+"/dead-letters/export?"+query).body, "\n")
		if listed != want || rows != want || lines != want {
			t.Errorf("%s: the API lists %d, the page %d and the export %d, want %d", query, listed, rows, lines, want)
		}
	}
	r.shows("/dead-letters?expr=value.order>=9", "3 letters match", "Searched 13 of 13", "The expression failed on 1")
	if got := r.expect(http.StatusBadRequest, http.MethodGet, "/groups/1?text=kept&expr=value.order=9", ""); !strings.Contains(got.body, `value="value.order=9"`) || !strings.Contains(got.body, `value="kept"`) {
		t.Errorf("the page forgot what was typed: %s", got.text())
	}
}

func TestNoteThroughBothDoors(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.park(poison())
	r.send(http.StatusOK, "/groups/1/note", "note", "one\r\n"+markup)
	if g := decode[web.Group](r.get(v1 + "/groups/1")); g.Note != "one\n"+markup || len(g.Trend) != inbox.TrendSpans {
		t.Errorf("group = %+v", g)
	}
	long := strings.Repeat("x", 2001)
	r.says(r.send(http.StatusBadRequest, "/groups/1/note", "note", long), long, "2000 characters")
	r.post(v1+"/groups/1/note", `{"note":"Fixed in 2.4"}`)
	r.shows("/dead-letters", "Fixed in 2.4")
}

func (r *rig) upload(status int, file string) reply {
	r.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(must(form.CreateFormFile("file", "letters.jsonl")).Write([]byte(file)))
	must(0, form.Close())
	return r.expect(status, http.MethodPost, "/dead-letters/import", body.String(), "Content-Type", form.FormDataContentType())
}

func TestImportNamesItsBadLine(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.park(marked(), kgo.KeyStringRecord("\xff", strings.Repeat("x", 100_000)))
	file := r.get("/dead-letters/export").body
	t.Run("elsewhere", func(t *testing.T) {
		r := newRig(t, rigOptions{})
		r.says(r.upload(http.StatusBadRequest, file+"{oops\n"+file), "Line 3")
		r.says(r.expect(http.StatusBadRequest, http.MethodPost, v1+"/dead-letters/import", "{oops\n"+file), "line 1")
		r.shows("/dead-letters", "Nothing has been set aside")
		r.says(r.upload(http.StatusOK, file), "Imported 2 dead letters")
		if again := decode[inbox.Imported](r.post(v1+"/dead-letters/import", file)); again != (inbox.Imported{Letters: 2}) {
			t.Errorf("a second import gave %+v", again)
		}
		if got := decode[web.DeadLetter](r.get(v1 + "/dead-letters/2")); string(got.Key) != "\xff" || len(got.Value) != 100_000 {
			t.Errorf("the letter has the key %q and %d bytes", got.Key, len(got.Value))
		}
	})
}

func TestOriginalIsReadUntilItExpires(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.produce(good())
	page := pageOf(r.park(kgo.KeyStringRecord("k", `{"order":4711}`))[0])
	r.produce(good())
	const original = "/streams/kafka/east/orders/record?lane=0&offset=1"
	if !strings.Contains(r.get(page).body, strings.ReplaceAll(original, "&", "&amp;")) {
		t.Error("the letter does not link to its original")
	}
	r.shows(original, `"order": 4711`)

	r.awaitDelivered(2)
	second := r.stream.Records()[1]
	inStream := "/streams/kinesis/prod/out/record?lane=" + second.Shard + "&seq=" + second.Sequence
	r.shows(inStream, `"total": 1`, second.Sequence)
	r.shows(inStream+"&offset=1", "has expired")

	for _, end := range []int64{2, 3} {
		var upTo kadm.Offsets
		upTo.AddOffset("orders", 0, end, -1)
		must(kadm.NewClient(r.producer).DeleteRecords(t.Context(), upTo))
		r.shows(original, "has expired")
	}
}
