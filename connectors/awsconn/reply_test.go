package awsconn

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	kinesisschemas "github.com/aws/aws-sdk-go-v2/service/kinesis/schemas"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqsschemas "github.com/aws/aws-sdk-go-v2/service/sqs/schemas"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	"pgregory.net/rapid"
)

// answering is an HTTP client that sends nothing, and gives one reply of unstated length.
type answering []byte

func (a answering) Do(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(a))}, nil
}

func answeredWith(reply []byte) aws.Config {
	return Tune(aws.Config{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: answering(reply)})
}

func getRecords(ctx context.Context, reply []byte, operations Operations) (*kinesis.GetRecordsOutput, error) {
	client := kinesis.NewFromConfig(answeredWith(reply), func(o *kinesis.Options) { o.Protocol = ReuseBuffers(o.Protocol, operations) })
	out, err := client.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: new("i")})
	if err == nil {
		out.ResultMetadata = middleware.Metadata{}
	}
	return out, err
}

func receive(ctx context.Context, reply []byte, operations Operations) (*sqs.ReceiveMessageOutput, error) {
	client := sqs.NewFromConfig(answeredWith(reply), func(o *sqs.Options) {
		o.Protocol, o.DisableMessageChecksumValidation = ReuseBuffers(o.Protocol, operations), true
	})
	out, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: new("q")})
	if err == nil {
		out.ResultMetadata = middleware.Metadata{}
	}
	return out, err
}

var reads = Operations{"GetRecords": nil, "ReceiveMessage": nil}

// anyJSON draws a value of a shape, with members missing, null or unknown. It fails on a
// shape that a reply cannot hold, which a newer SDK could bring.
func anyJSON(t *rapid.T, shape *smithy.Schema) string {
	marshal := func(v any) string {
		out, _ := json.Marshal(v)
		return string(out)
	}
	var parts []string
	switch shape.Type() {
	case smithy.ShapeTypeString, smithy.ShapeTypeEnum:
		return marshal(text.Draw(t, "text"))
	case smithy.ShapeTypeBlob:
		return strings.ReplaceAll(marshal(append([]byte{}, data.Draw(t, "data")...)), "/", rapid.SampledFrom([]string{"/", `\/`}).Draw(t, "slash"))
	case smithy.ShapeTypeBoolean:
		return marshal(rapid.Bool().Draw(t, "truth"))
	case smithy.ShapeTypeInteger, smithy.ShapeTypeLong:
		return marshal(rapid.Int32().Draw(t, "number"))
	case smithy.ShapeTypeTimestamp:
		return rapid.StringMatching(`1[0-9]{9}(\.[0-9]{1,6})?|1\.[0-9]{12}E9`).Draw(t, "time")
	case smithy.ShapeTypeList:
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			parts = append(parts, anyJSON(t, shape.ListMember()))
		}
		return "[" + strings.Join(parts, " ,\n") + "]"
	case smithy.ShapeTypeMap:
		for range rapid.IntRange(0, 3).Draw(t, "entries") {
			parts = append(parts, anyJSON(t, shape.MapKey())+":"+anyJSON(t, shape.MapValue()))
		}
	case smithy.ShapeTypeStructure:
		for _, name := range slices.Sorted(maps.Keys(shape.Members())) {
			value := anyJSON(t, shape.Member(name))
			parts = append(parts, rapid.SampledFrom([]string{marshal(name) + " : " + value, marshal(name) + ":null", `"New":[{"a":1.5}]`}).Draw(t, "member"))
		}
	default:
		t.Fatalf("%s is of a type that jsonReply cannot read", shape.ID())
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestRepliesReadAsTheSDKReadsThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		page, messages := []byte(anyJSON(t, kinesisschemas.GetRecordsOutput)), []byte(anyJSON(t, sqsschemas.ReceiveMessageResult))
		// Both are read before either is compared, so a share in reused memory would show.
		gotPage, pageErr := getRecords(t.Context(), page, reads)
		gotMessages, messagesErr := receive(t.Context(), messages, reads)
		if want, err := getRecords(t.Context(), page, nil); err != nil || pageErr != nil || !reflect.DeepEqual(gotPage, want) {
			t.Fatalf("%s gave %+v, %v; the SDK gives %+v, %v", page, gotPage, pageErr, want, err)
		}
		if want, err := receive(t.Context(), messages, nil); err != nil || messagesErr != nil || !reflect.DeepEqual(gotMessages, want) {
			t.Fatalf("%s gave %+v, %v; the SDK gives %+v, %v", messages, gotMessages, messagesErr, want, err)
		}
		for shape, out := range map[*smithy.Schema]smithy.Deserializable{
			kinesisschemas.PutRecordsOutput: new(kinesis.PutRecordsOutput), sqsschemas.SendMessageBatchResult: new(sqs.SendMessageBatchOutput),
			sqsschemas.DeleteMessageBatchResult: new(sqs.DeleteMessageBatchOutput),
		} {
			if reply := anyJSON(t, shape); readJSON([]byte(reply), out, nil) != nil {
				t.Fatalf("%s was not read", reply)
			}
		}
	})
}

const onePage = `{"Records":[{"Data":"YWJj","PartitionKey":"k","SequenceNumber":"1","ApproximateArrivalTimestamp":1.5}],"NextShardIterator":"n"}`

// A page without its iterator would say that the shard has ended.
func TestNoPartOfAReplyPassesForAWholeOne(t *testing.T) {
	for n := 1; n < len(onePage); n++ {
		if out, err := getRecords(t.Context(), []byte(onePage[:n]), reads); err == nil {
			t.Errorf("%q gave %+v", onePage[:n], out)
		}
	}
}

// SQS escapes what encoding/json does not, and names the members that have no value.
func TestRepliesInAWSsSpelling(t *testing.T) {
	for _, reply := range []string{
		`{}`, `{"Messages":null}`, "{\"Messages\":[]}\n",
		`{"Messages":[{"Body":"\uD83D\uDE00\u00E9\/\uFFFD\uD83D\uDE00","Attributes":null,"MessageAttributes":` +
			`{"\u0061":{"BinaryListValues":null,"BinaryValue":null,"DataType":"String","StringListValues":[],"StringValue":"\uDBFF\uDFFF"}}}]}`,
	} {
		got, gotErr := receive(t.Context(), []byte(reply), reads)
		if want, err := receive(t.Context(), []byte(reply), nil); err != nil || gotErr != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v; the SDK gives %+v, %v", reply, got, gotErr, want, err)
		}
	}
}

func TestUnusedMembersAreLeftOut(t *testing.T) {
	out, err := getRecords(t.Context(), []byte(onePage), Operations{"GetRecords": {"PartitionKey"}})
	if err != nil || out.Records[0].PartitionKey != nil || string(out.Records[0].Data) != "abc" {
		t.Fatalf("got %+v, %v", out, err)
	}
}

func FuzzReply(f *testing.F) {
	f.Add([]byte(onePage))
	f.Add([]byte(`{"Messages":[{"Body":"\u00e9\n","Attributes":{"a":"b"},"MessageAttributes":{"a":{"BinaryValue":"AA=="}}}]}`))
	for _, broken := range []string{`{"Records":[{}{}]}`, `{}[`, `{}"`, `{}t`, `{}{"a":`, `{}-`} {
		f.Add([]byte(broken))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		for _, out := range []smithy.Deserializable{new(kinesis.GetRecordsOutput), new(sqs.ReceiveMessageOutput)} {
			if readJSON(reply, out, nil) == nil && !json.Valid(reply) {
				t.Fatalf("%q was taken for JSON", reply)
			}
		}
	})
}
