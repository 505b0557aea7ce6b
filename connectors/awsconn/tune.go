package awsconn

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// connectionsPerHost covers a sink and a source at full speed.
const connectionsPerHost = 1024

// Tune returns cfg set up for many concurrent calls. Each call makes one attempt,
// because retries belong to the engine. The clients made from the result share
// one pool of connections, with the proxy and CA bundle of cfg's HTTP client; a
// client that is not the SDK's own is kept as it is.
func Tune(cfg aws.Config) aws.Config {
	cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	cfg.RetryMaxAttempts = 0
	cfg.Logger = logging.Nop{} // The SDK's warnings repeat errors that are reported anyway.
	if cfg.HTTPClient == nil {
		cfg.HTTPClient = guardedClient()
	}
	if client, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		t := client.GetTransport()
		t.MaxIdleConns, t.MaxIdleConnsPerHost, t.MaxConnsPerHost = 0, connectionsPerHost, 0
		// Catching up opens many connections, each with a file and two goroutines.
		t.IdleConnTimeout = 15 * time.Second
		t.WriteBufferSize = 16 << 10
		t.DisableCompression = true // A compressed reply would hide its size.
		// Kinesis speaks HTTP/2. By default each reply that waits for room would buffer
		// 4 MiB, and calls would go on sharing a connection that has fallen silent.
		t.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 256 << 10, SendPingTimeout: 15 * time.Second}
		cfg.HTTPClient = direct{t}
	}
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), new(wire).install)
	return cfg
}

// direct follows no redirects. These services send none, and being ready for one
// costs a copy of the headers on every call.
type direct struct{ *http.Transport }

func (d direct) Do(req *http.Request) (*http.Response, error) { return d.RoundTrip(req) }

type replySizeKey struct{}

// OnReplySize returns a context whose calls tell learn the length of a successful
// reply before its body is read, so that a source can reserve the true size. It
// may block, though the call's deadline runs on, and an error from it fails the
// call. It is not called for a reply of unstated length.
func OnReplySize(ctx context.Context, learn func(bytes int) error) context.Context {
	return context.WithValue(ctx, replySizeKey{}, learn)
}

// wire is the last step before the HTTP client.
type wire struct {
	// onTime is set while calls succeed and this machine's clock agrees with AWS's.
	onTime atomic.Bool
}

func (*wire) ID() string { return "SluiceWire" }

// install adds w to a call's stack, and removes the steps that feed telemetry or
// serve options that Sluice never sets. One that is absent is as good as removed.
func (w *wire) install(stack *middleware.Stack) error {
	if _, done := stack.Deserialize.Get(w.ID()); done {
		return nil
	}
	for _, id := range []string{"ClientRequestID", "UserAgent", "RecursionDetection"} {
		_, _ = stack.Build.Remove(id)
	}
	for _, id := range []string{"InterceptBeforeRetryLoop", "InterceptAttempt", "disableHTTPS", "setLegacyContextSigningOptions"} {
		_, _ = stack.Finalize.Remove(id)
	}
	for _, id := range []string{"AddRawResponseToMetadata", "RequestIDRetriever", "RequestResponseLogger"} {
		_, _ = stack.Deserialize.Remove(id)
	}
	if w.onTime.Load() {
		// With no retries to make, all that these two do is correct a skewed clock.
		_, _ = stack.Finalize.Remove("Retry")
		_, _ = stack.Deserialize.Remove("RecordResponseTiming")
	}
	return stack.Deserialize.Add(w, middleware.After)
}

var userAgent = []string{"sluice aws-sdk-go-v2/" + aws.SDKVersion}

func (w *wire) HandleDeserialize(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
	middleware.DeserializeOutput, middleware.Metadata, error,
) {
	var body *lent
	if req, ok := in.Request.(*smithyhttp.Request); ok {
		req.Header["User-Agent"] = userAgent
		if body, ok = req.GetStream().(*lent); ok {
			in.Request = inMemory(req, &body.Reader)
		} else if plain, ok := req.GetStream().(*bytes.Reader); ok && req.ContentLength > 0 {
			in.Request = inMemory(req, plain)
		}
	}
	out, metadata, err := next.HandleDeserialize(ctx, in)
	reply, ok := out.RawResponse.(*smithyhttp.Response)
	if !ok || err != nil {
		return out, metadata, err
	}
	if w.watchClock(reply); body != nil && reply.StatusCode == http.StatusOK {
		body.pool.Put(body.memory)
	}
	if learn, ok := ctx.Value(replySizeKey{}).(func(int) error); ok && reply.StatusCode == http.StatusOK && reply.ContentLength >= 0 {
		err = learn(int(reply.ContentLength))
	}
	return out, metadata, err
}

func (w *wire) watchClock(reply *smithyhttp.Response) {
	if reply.StatusCode != http.StatusOK {
		w.onTime.Store(false)
	} else if !w.onTime.Load() {
		date, err := http.ParseTime(reply.Header.Get("Date"))
		w.onTime.Store(err == nil && time.Since(date).Abs() < time.Minute)
	}
}

// inMemory shows net/http that the body is in memory, which the SDK's own wrapper
// hides. Headers and body then leave in one write, and a request that found its
// idle connection closed, with nothing written, moves to another.
func inMemory(req *smithyhttp.Request, body *bytes.Reader) *smithyhttp.Request {
	req.GetBody = func() (io.ReadCloser, error) {
		fresh := *body
		return io.NopCloser(&fresh), nil
	}
	req.Body, _ = req.GetBody()
	return &smithyhttp.Request{Request: req.Request}
}
