package awsconn

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Shortcut is the signer of a client whose calls all go to one endpoint. It notes where the SDK
// sends a call and for what scope it signs. While calls succeed, it then stands in for the
// five steps that would work those out again.
type Shortcut struct {
	signer      v4.HTTPSigner
	credentials aws.CredentialsProvider
	operations  Operations
	known       atomic.Pointer[route]
}

type route struct {
	url             url.URL
	service, region string
}

// NewShortcut takes a client's signer and credentials, and the operations of its ReuseBuffers.
func NewShortcut(signer v4.HTTPSigner, credentials aws.CredentialsProvider, operations Operations) *Shortcut {
	return &Shortcut{signer: signer, credentials: credentials, operations: operations}
}

func (s *Shortcut) SignHTTP(ctx context.Context, credentials aws.Credentials, req *http.Request, hash, service, region string,
	at time.Time, options ...func(*v4.SignerOptions),
) error {
	s.known.Store(&route{*req.URL, service, region})
	return s.signer.SignHTTP(ctx, credentials, req, hash, service, region, at, options...)
}

func (*Shortcut) ID() string { return "SluiceShortcut" }

// Install is an API option, to follow those of Tune.
func (s *Shortcut) Install(stack *middleware.Stack) error {
	_, reused := s.operations[stack.ID()]
	if _, correctsClock := stack.Finalize.Get("Retry"); !reused || correctsClock || s.known.Load() == nil {
		return nil
	}
	for _, id := range []string{"ResolveAuthScheme", "GetIdentity", "ResolveEndpointV2", "ComputePayloadHash"} {
		_, _ = stack.Finalize.Remove(id)
	}
	_, err := stack.Finalize.Swap("Signing", s)
	return err
}

func (s *Shortcut) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	out middleware.FinalizeOutput, metadata middleware.Metadata, err error,
) {
	credentials, err := s.credentials.Retrieve(ctx)
	if err != nil {
		return out, metadata, fmt.Errorf("get identity: %w", err)
	}
	req, to := in.Request.(*smithyhttp.Request), s.known.Load()
	*req.URL = to.url
	hash := sha256.Sum256(req.GetStream().(*lent).memory)
	if err := s.signer.SignHTTP(ctx, credentials, req.Request, hex.EncodeToString(hash[:]), to.service, to.region, time.Now()); err != nil {
		return out, metadata, fmt.Errorf("sign request: %w", err)
	}
	return next.HandleFinalize(ctx, in)
}
