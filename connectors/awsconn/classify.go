package awsconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"sluice/connectors"
	"sluice/dialer"
	"sluice/errkind"
)

// failure puts a person's words in place of the SDK's, and keeps its error for
// errors.As.
type failure struct {
	text string
	err  error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.err }

func (f *failure) Is(target error) bool { return target == connectors.ErrMissing && Missing(f.err) }

// Code returns the service's error code in one spelling: without the prefix
// "AWS.SimpleQueueService." or the suffix "Exception". It is empty if the service
// gave none.
func Code(err error) string {
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(api.ErrorCode(), "AWS.SimpleQueueService."), "Exception")
}

// Missing reports whether the queue, topic, stream or bucket does not exist.
func Missing(err error) bool {
	code := Code(err)
	return code == "NonExistentQueue" || code == "QueueDoesNotExist" || code == "NotFound" || code == "ResourceNotFound" || code == "NoSuchBucket"
}

// Denied reports whether a policy or a KMS key stands in the way.
func Denied(err error) bool {
	code := Code(err)
	return code == "AccessDenied" || code == "AuthorizationError" || code == "NotAuthorized" || code == "Forbidden" ||
		aboutKMS(code) && !strings.Contains(code, "Throttl")
}

// Oversized reports whether the request was refused for its length on the wire,
// which escapes can make several times that of its records.
func Oversized(err error) bool { return statusOf(err) == http.StatusRequestEntityTooLarge }

func aboutKMS(code string) bool { return strings.HasPrefix(strings.ToUpper(code), "KMS") }

// EntryError is the failure of one entry of a batch, in a form that Code and
// Classify read.
func EntryError(code, message string) error {
	return &smithy.GenericAPIError{Code: code, Message: message}
}

// Classify gives an SDK error its class and a text that says what to mend.
// Permission is the IAM action that the call needs, such as "sqs:SendMessage".
// The result is never a rejection: a request that the service finds invalid is
// Blocked, until a sink has shown that one record is at fault.
func Classify(err error, permission string) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		return &failure{permission + " was cancelled", err}
	}
	if refusal, ok := errors.AsType[*readOnlyError](err); ok {
		return connectors.Blocked(refusal)
	}
	if errors.Is(err, dialer.ErrForbidden) {
		return connectors.Blocked(dialer.ErrForbidden)
	}
	if creds, ok := errors.AsType[*credentialsError](err); ok {
		return connectors.Blocked(creds)
	}
	if Code(err) != "" {
		return classifyAnswer(err, permission)
	}
	return classifyTransport(err, permission)
}

func classifyAnswer(err error, permission string) error {
	say := func(text string) error { return &failure{text + " (" + Detail(err) + ")", err} }
	code, status := Code(err), statusOf(err)
	switch {
	case strings.Contains(code, "Throttl"), status == http.StatusTooManyRequests,
		code == "ProvisionedThroughputExceeded", code == "LimitExceeded", code == "OverLimit", code == "SlowDown":
		return connectors.Retry(say("AWS is throttling " + permission))
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, code == "RequestTimeout":
		return say("AWS failed while serving " + permission)
	case skewed(err):
		return connectors.Retry(say("this machine's clock differs from AWS's, and the next call allows for it"))
	case aboutKMS(code):
		return connectors.Blocked(say("the KMS key cannot be used: check that it is enabled, and allows kms:GenerateDataKey and kms:Decrypt"))
	case Denied(err):
		return connectors.Blocked(errkind.Errorf(connectors.ErrDenied, "%w", say("access is denied: allow the IAM action "+permission)))
	case Missing(err):
		return connectors.Blocked(say("it does not exist in this account and region: check the name, or create it"))
	}
	switch code {
	case "PermanentRedirect", "MovedPermanently", "AuthorizationHeaderMalformed", "IllegalLocationConstraint":
		return connectors.Blocked(say("the bucket is in another region than its connection: use a bucket and a connection of one region"))
	case "ExpiredToken", "TokenRefreshRequired":
		return connectors.Blocked(say("the AWS credentials have expired: renew them"))
	case "InvalidClientTokenId", "UnrecognizedClient", "InvalidSecurity", "InvalidSignature", "SignatureDoesNotMatch",
		"IncompleteSignature", "MissingAuthenticationToken", "InvalidAccessKeyId":
		return connectors.Blocked(say("AWS does not accept the credentials: check the access key, its secret and the region"))
	case "InternalFailure", "InternalError", "ServiceUnavailable", "ExpiredIterator", "ExpiredNextToken", "ResourceInUse",
		"ReceiptHandleIsInvalid", "MessageNotInflight", "ConcurrentAccess", "QueueDeletedRecently", "ConditionalRequestConflict", "OperationAborted":
		return connectors.Retry(say("AWS cannot serve " + permission + " just now"))
	}
	return connectors.Blocked(say("AWS refused " + permission))
}

func skewed(err error) bool {
	code, text := Code(err), Detail(err)
	return code == "RequestExpired" || code == "RequestTimeTooSkewed" ||
		strings.Contains(text, "Signature expired") || strings.Contains(text, "Signature not yet current")
}

func classifyTransport(err error, permission string) error {
	say := func(format string, args ...any) error { return &failure{fmt.Sprintf(format, args...), err} }
	if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return connectors.Blocked(say("the AWS endpoint's certificate is not trusted: check the endpoint, or set AWS_CA_BUNDLE (%v)", cert.Err))
	}
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil { // in the handshake, so nothing was sent
		return connectors.Blocked(say("the AWS endpoint does not speak TLS on this port: write http:// in place of https://, or check the port"))
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return connectors.Retry(say("cannot reach the AWS endpoint: check the connection's endpoint and region (%s)", Detail(err)))
	}
	switch status := statusOf(err); {
	case errors.Is(err, context.DeadlineExceeded):
		return say("AWS did not answer %s in time", permission)
	case status == http.StatusTooManyRequests:
		return connectors.Retry(say("AWS is throttling %s", permission))
	case status >= http.StatusMultipleChoices && status < http.StatusInternalServerError && status != http.StatusRequestTimeout:
		return connectors.Blocked(say("the endpoint answered %s with HTTP %d, and not as AWS does: check the connection's endpoint", permission, status))
	}
	return say("%s got no usable reply (%s)", permission, Detail(err))
}

func statusOf(err error) int {
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		return reply.HTTPStatusCode()
	}
	return 0
}

// Detail is the text of err without the SDK's wrapping.
func Detail(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return strings.TrimSuffix(api.ErrorCode()+": "+api.ErrorMessage(), ": ")
	}
	if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return send.Err.Error()
	}
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		if statusOf(err) == 0 {
			return reply.Err.Error()
		}
		return fmt.Sprintf("HTTP %d: %v", statusOf(err), reply.Err)
	}
	if op, ok := errors.AsType[*smithy.OperationError](err); ok {
		return op.Err.Error()
	}
	return err.Error()
}
