package web_test

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"sluice/bridge/access"
	"sluice/bridge/search"
	"sluice/bridge/send"
	"sluice/connectors"
	"sluice/nodetest"
)

const sendOrders = "/streams/kafka/east/orders/send"

func (r *rig) newestOrders() []search.Hit {
	return must(r.node.Search.Newest(r.t.Context(), must(connectors.ParseAddress("kafka://east/orders")), 10))
}

func (r *rig) sendFile(status int, lines, text string) reply {
	r.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(must(form.CreateFormFile("file", "orders.jsonl")).Write([]byte(text)))
	must(0, form.WriteField("lines", lines))
	must(0, form.Close())
	return r.expect(status, http.MethodPost, sendOrders+"/file", body.String(), "Content-Type", form.FormDataContentType())
}

func TestSendARecord(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.shows(sendOrders, "It goes on through orders")
	r.says(r.send(http.StatusOK, sendOrders, "value", "{\r\n\"total\":1}", "value_as", "plain", "key", "", "key_as", "plain", "headers", "a: 1\r\na: "+markup), "Sent 1 record")
	if got := r.newestOrders()[0]; string(got.Value) != "{\n\"total\":1}" || got.Key != nil || len(got.Headers) != 2 || string(got.Headers[1].Value) != markup {
		t.Errorf("sent %v", got.Record)
	}
	const stream = "/streams/kinesis/prod/out/send"
	r.says(r.send(http.StatusBadRequest, stream, "value", "kept", "value_as", "plain", "key_as", "plain", "headers", "a: 1"), "is required into Kinesis", "kept")
	r.says(r.send(http.StatusUnprocessableEntity, stream, "value_as", "absent", "key", "k", "key_as", "plain"), "the stream refused 1", "tombstone")
	r.as(access.Operator, "prod").send(http.StatusForbidden, sendOrders, "value", "x", "value_as", "plain", "key_as", "plain")
}

func TestSendAFile(t *testing.T) {
	r := newRig(t, rigOptions{noBridges: true})
	r.says(r.sendFile(http.StatusBadRequest, "payloads", "{}\n{\n\"a\": 1\n}\n"), "Nothing was sent: line 2", "not one JSON value")
	r.says(r.sendFile(http.StatusBadRequest, "records", `{"value":1}`+"\n"+`{"total":1}`), "line 2", "total")
	r.says(r.sendFile(http.StatusBadRequest, "", "{}"), "what the lines are")
	r.says(r.sendFile(http.StatusBadRequest, "payloads", "\r\n"), "no records")
	r.expect(http.StatusRequestEntityTooLarge, http.MethodPost, v1+sendOrders+"?lines=payloads", strings.Repeat(`"`+strings.Repeat("x", 1<<20)+"\"\n", send.MaxFileBytes>>20))
	if got := r.newestOrders(); len(got) > 0 {
		t.Fatalf("a refused file sent %d records", len(got))
	}

	r.says(r.sendFile(http.StatusOK, "payloads", "\uFEFF{\"id\":9007199254740993}\r\n\r\n[2]"), "Sent 2 records")
	if got := r.newestOrders(); len(got) != 2 || string(got[1].Value) != `{"id":9007199254740993}` {
		t.Errorf("sent %v", got)
	}
	got := decode[send.Result](r.post(v1+"/streams/kinesis/prod/out/send?lines=records", `{"key":"a","value":"1"}`+"\n"+`{"key":"b","value":null}`))
	if got.Sent != 1 || got.Refused != 1 || got.Refusals[0].Line != 2 || r.stream.Len() != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestSendAFileThatIsNotHeldInMemory(t *testing.T) {
	const lines = 10_000
	r := newRig(t, rigOptions{noBridges: true})
	file := strings.Repeat(`{"a":"`+strings.Repeat("x", 120)+`","a":2}`+"\n", lines-1)
	r.says(r.sendFile(http.StatusBadRequest, "payloads", file+"{"), "Nothing was sent: line 10000")
	r.says(r.sendFile(http.StatusOK, "payloads", file+"\uFEFF"+`"last"`), "Sent 10,000 records")
	if got := r.newestOrders(); !slices.ContainsFunc(got, func(h search.Hit) bool { return string(h.Value) == `"last"` }) {
		t.Error("the last line did not arrive")
	}
}

func TestAFileIsNotBlamedForAMissingTemporaryFolder(t *testing.T) {
	r := serve(t, nodetest.New(t, kfake.SeedTopics(1, "orders")), `connections: {east: {type: kafka, brokers: "$KAFKA"}}`, rigOptions{})
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "gone"))
	r.says(r.expect(http.StatusInternalServerError, http.MethodPost, v1+sendOrders+"?lines=payloads", "{}"), "gone")
}

func TestNothingIsSentOnAReadOnlyConnection(t *testing.T) {
	t.Parallel()
	r := serve(t, nodetest.New(t, kfake.SeedTopics(1, "orders")), `connections: {east: {type: kafka, brokers: "$KAFKA", read_only: true}}`, rigOptions{})
	r.shows(sendOrders, "east is read-only")
	r.expect(http.StatusForbidden, http.MethodPost, v1+sendOrders+"?lines=payloads", "{}")
	r.expect(http.StatusNotFound, http.MethodGet, "/streams/kafka/west/orders/send", "")
}
