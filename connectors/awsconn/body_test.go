package awsconn

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	kinesistypes "github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"pgregory.net/rapid"
)

// capture is an HTTP client that sends nothing, and keeps what it was given.
type capture struct {
	seen []captured
}

type captured struct {
	line, target, contentType, queryMode string
	body                                 any
}

func (c *capture) Do(req *http.Request) (*http.Response, error) {
	got := captured{req.Method + " " + req.URL.String(), req.Header.Get("X-Amz-Target"), req.Header.Get("Content-Type"), req.Header.Get("X-Amzn-Query-Mode"), nil}
	if req.ParseForm() == nil && len(req.PostForm) > 0 {
		got.body = byAttributeName(req.PostForm)
		c.seen = append(c.seen, got)
	} else if json.NewDecoder(req.Body).Decode(&got.body) == nil {
		c.seen = append(c.seen, got)
	}
	return nil, errors.New("not sent")
}

var mapEntry = regexp.MustCompile(`^(.*\.entry\.)[1-4]\.`)

// byAttributeName puts each map entry's name in place of its number, since maps have no order.
func byAttributeName(form url.Values) url.Values {
	named := url.Values{}
	for path, values := range form {
		if m := mapEntry.FindStringSubmatch(path); m != nil {
			path = fmt.Sprintf("%s%q.%s", m[1], form[m[0]+"Name"], path[len(m[0]):])
		}
		named[path] = append(named[path], values...)
	}
	return named
}

var (
	text = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "{", "[", `"`, `\`, "a\xffb", "a+b c&d=%"}))
	data = rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.SliceOfN(rapid.Byte(), 20, 70), rapid.SliceOfN(rapid.Byte(), 200, 300))
)

func TestReusedBuffersHoldWhatTheSDKWouldSend(t *testing.T) {
	attribute := rapid.Custom(func(t *rapid.T) types.MessageAttributeValue {
		return types.MessageAttributeValue{DataType: new("String"), StringValue: rapid.Ptr(text, true).Draw(t, "text"), BinaryValue: data.Draw(t, "binary")}
	})
	message := rapid.Custom(func(t *rapid.T) types.SendMessageBatchRequestEntry {
		return types.SendMessageBatchRequestEntry{
			Id: new("0"), MessageBody: new(text.Draw(t, "body")), MessageGroupId: rapid.Ptr(text, true).Draw(t, "group"),
			MessageAttributes: rapid.MapOfN(rapid.String(), attribute, 0, 3).Draw(t, "attributes"),
		}
	})
	record := rapid.Custom(func(t *rapid.T) kinesistypes.PutRecordsRequestEntry {
		return kinesistypes.PutRecordsRequestEntry{Data: append([]byte{}, data.Draw(t, "data")...), PartitionKey: new(text.Draw(t, "key"))}
	})
	rapid.Check(t, func(t *rapid.T) {
		var c capture
		cfg := Tune(aws.Config{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: &c})
		send := &sqs.SendMessageBatchInput{QueueUrl: new("q"), Entries: rapid.SliceOfN(message, 1, 4).Draw(t, "messages")}
		put := &kinesis.PutRecordsInput{StreamName: new("s"), Records: rapid.SliceOfN(record, 1, 4).Draw(t, "records")}
		poll := &sqs.ReceiveMessageInput{
			QueueUrl: new("q"), MaxNumberOfMessages: 10, WaitTimeSeconds: rapid.Int32Range(0, 20).Draw(t, "wait"),
			MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"SentTimestamp", "MessageGroupId"},
		}
		get := &kinesis.GetRecordsInput{ShardIterator: new(text.Draw(t, "iterator")), Limit: new(rapid.Int32().Draw(t, "limit"))}
		for _, operations := range []Operations{nil, {"SendMessageBatch": nil, "ReceiveMessage": nil, "PutRecords": nil, "GetRecords": nil}} {
			queues := sqs.NewFromConfig(cfg, func(o *sqs.Options) { o.Protocol = ReuseBuffers(o.Protocol, operations) })
			streams := kinesis.NewFromConfig(cfg, func(o *kinesis.Options) { o.Protocol = ReuseBuffers(o.Protocol, operations) })
			_, _ = queues.SendMessageBatch(t.Context(), send)
			_, _ = queues.ReceiveMessage(t.Context(), poll)
			_, _ = streams.PutRecords(t.Context(), put)
			_, _ = streams.GetRecords(t.Context(), get)
		}
		if len(c.seen) != 8 || !reflect.DeepEqual(c.seen[:4], c.seen[4:]) {
			t.Fatalf("the SDK's four requests, then ours: %q", c.seen)
		}
	})
}

func TestReusedFormsHoldWhatTheSDKWouldSend(t *testing.T) {
	attribute := rapid.Custom(func(t *rapid.T) snstypes.MessageAttributeValue {
		return snstypes.MessageAttributeValue{DataType: new("String"), StringValue: rapid.Ptr(text, true).Draw(t, "text"), BinaryValue: data.Draw(t, "binary")}
	})
	message := rapid.Custom(func(t *rapid.T) snstypes.PublishBatchRequestEntry {
		return snstypes.PublishBatchRequestEntry{
			Id: new("0"), Message: new(text.Draw(t, "body")), MessageGroupId: rapid.Ptr(text, true).Draw(t, "group"),
			MessageDeduplicationId: rapid.Ptr(text, true).Draw(t, "dedup"), MessageAttributes: rapid.MapOfN(text, attribute, 0, 4).Draw(t, "attributes"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		var c capture
		cfg := Tune(aws.Config{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: &c})
		publish := &sns.PublishBatchInput{TopicArn: new("arn:aws:sns:us-east-1:1:t"), PublishBatchRequestEntries: rapid.SliceOfN(message, 1, 10).Draw(t, "messages")}
		for _, operations := range []Operations{nil, {"PublishBatch": nil}} {
			_, _ = sns.NewFromConfig(cfg, func(o *sns.Options) { o.Protocol = ReuseBuffers(o.Protocol, operations) }).PublishBatch(t.Context(), publish)
		}
		if len(c.seen) != 2 || !reflect.DeepEqual(c.seen[0], c.seen[1]) {
			t.Fatalf("the SDK's request, then ours: %q", c.seen)
		}
	})
}
