package kinesis

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/connectors"
	"sluice/connectors/awsconn"
	"sluice/connectors/sandbox"
)

// hollow answers the first reads of a shard itself, as a broken proxy might.
type hollow struct {
	replies []string
	reads   atomic.Int32
}

func (h *hollow) Do(req *http.Request) (*http.Response, error) {
	if strings.HasSuffix(req.Header.Get("X-Amz-Target"), ".GetRecords") {
		if n := int(h.reads.Add(1)); n <= len(h.replies) {
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(h.replies[n-1]))}, nil
		}
	}
	req.Close = true
	return http.DefaultTransport.RoundTrip(req)
}

func TestAnEmptyReplyDoesNotEndAShard(t *testing.T) {
	r := newRig(t, sandbox.StreamOptions{})
	cfg := r.aws.Config()
	cfg.HTTPClient = &hollow{replies: []string{"", "{}"}}
	r.Connector = New(awsconn.Tune(cfg))
	r.put("k", numbers(1, 3)...)
	r.read(connectors.SourceSpec{Name: name, Bridge: "b"}, nil).expect(numbers(1, 3)...)
}
