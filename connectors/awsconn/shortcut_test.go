package awsconn

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"
)

// recorder is an HTTP client that sends nothing, and keeps each request's address and headers.
type recorder struct{ seen []http.Header }

func (r *recorder) Do(req *http.Request) (*http.Response, error) {
	seen := req.Header.Clone()
	seen.Set("Address", req.Host+" "+req.URL.String())
	r.seen = append(r.seen, seen)
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Date": {time.Now().UTC().Format(http.TimeFormat)}}, Body: io.NopCloser(strings.NewReader("{}")),
	}, nil
}

func TestAShortcutSendsWhatTheSDKWould(t *testing.T) {
	for _, endpoint := range []*string{new("http://127.0.0.1:1"), new("http://127.0.0.1:1/a%20b/"), new("https://127.0.0.1:443")} {
		// The clock stands still, so equal requests have equal signatures.
		synctest.Test(t, func(t *testing.T) {
			var (
				sent       [2]recorder
				steps      []string
				operations = Operations{"ReceiveMessage": nil}
			)
			for i := range sent {
				token := ""
				cfg := Tune(aws.Config{Region: "eu-west-1", BaseEndpoint: endpoint, HTTPClient: &sent[i]})
				cfg.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
					return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy", SessionToken: token}, nil
				})
				client := sqs.NewFromConfig(cfg, func(o *sqs.Options) {
					if o.Protocol = ReuseBuffers(o.Protocol, operations); i == 1 {
						s := NewShortcut(o.HTTPSignerV4, o.Credentials, operations)
						o.HTTPSignerV4, o.APIOptions = s, append(o.APIOptions, s.Install, func(stack *middleware.Stack) error {
							steps = stack.Finalize.List()
							return nil
						})
					}
				})
				for _, token = range []string{"first", "renewed", "again"} {
					if _, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &token}); err != nil {
						t.Fatal(err)
					}
				}
			}
			if !reflect.DeepEqual(steps, []string{"SluiceShortcut"}) || !reflect.DeepEqual(sent[0].seen[1:], sent[1].seen[1:]) {
				t.Errorf("the steps %v sent\n%v, and the SDK's\n%v", steps, sent[1].seen, sent[0].seen)
			}
		})
	}
}
