package awsconn

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"sluice/slab"
)

// maxStated is the most memory that a reply gets on its word. These services send less.
const maxStated = 32 << 20

// Operations are those of a service that carry records, each with the names of the members
// of its reply that nothing reads.
//
// Their inputs must hold nothing but text, bytes and 32-bit numbers, in structures, maps and
// lists that are not empty or flattened. Replies may also hold times, truths and 64-bit numbers.
type Operations map[string][]string

// ReuseBuffers returns a client's JSON or query protocol with the requests of some operations,
// and their JSON replies, in reused memory. The SDK makes several times their size in garbage.
func ReuseBuffers(p smithyhttp.ClientProtocol, operations Operations) smithyhttp.ClientProtocol {
	if p.ID().Name == "awsQuery" {
		return &reusing{ClientProtocol: p, operations: operations, bodies: &forms}
	}
	return reusingReplies{&reusing{ClientProtocol: p, operations: operations, bodies: &jsonBodies}}
}

type reusing struct {
	smithyhttp.ClientProtocol
	operations Operations
	bodies     *sync.Pool
	// blanks holds a blank for each operation that has been called.
	blanks sync.Map
	// buffers are one client's own. A server that answered before it had read a request could
	// otherwise be sent another's records.
	buffers slab.Pool[byte]
}

// blank is what the SDK makes of a call with no input.
type blank struct {
	header http.Header
	body   []byte
}

// body is the part of a serializer that Operations promises.
type body interface {
	// build is given the body of a blank. Its result lasts until the next call.
	build(blank []byte, in smithy.Serializable) []byte
}

// lent is a request's body that goes back to its pool after a success. After anything else
// net/http may still be reading it.
type lent struct {
	bytes.Reader
	memory []byte
	pool   *slab.Pool[byte]
}

func (p *reusing) SerializeRequest(ctx context.Context, schema *smithy.OperationSchema, in smithy.Serializable, req *smithyhttp.Request) error {
	if _, ok := p.operations[schema.ID().Name]; !ok {
		return p.ClientProtocol.SerializeRequest(ctx, schema, in, req)
	}
	empty, err := p.blank(ctx, schema, in)
	if err != nil {
		return err
	}
	b := p.bodies.Get().(body)
	defer p.bodies.Put(b)
	built := b.build(empty.body, in)
	stream := &lent{memory: append(p.buffers.Get(len(built))[:0], built...), pool: &p.buffers}
	stream.Reset(stream.memory)
	filled, err := req.SetStream(stream)
	if err != nil {
		return err
	}
	*req = *filled
	req.Method, req.URL.Path = http.MethodPost, cmp.Or(req.URL.Path, "/")
	maps.Copy(req.Header, empty.header)
	return nil
}

func (p *reusing) blank(ctx context.Context, schema *smithy.OperationSchema, in smithy.Serializable) (*blank, error) {
	if known, ok := p.blanks.Load(schema.Schema); ok {
		return known.(*blank), nil
	}
	noInput, req := *schema, smithyhttp.NewStackRequest().(*smithyhttp.Request)
	noInput.Input = nil
	if err := p.ClientProtocol.SerializeRequest(ctx, &noInput, in, req); err != nil {
		return nil, err
	}
	made := &blank{header: req.Header}
	made.body, _ = io.ReadAll(req.GetStream()) // from memory
	p.blanks.Store(schema.Schema, made)
	return made, nil
}

type reusingReplies struct{ *reusing }

func (p reusingReplies) DeserializeResponse(ctx context.Context, schema *smithy.OperationSchema, types *smithy.TypeRegistry,
	reply *smithyhttp.Response, out smithy.Deserializable,
) error {
	unused, ok := p.operations[schema.ID().Name]
	if !ok || reply.StatusCode != http.StatusOK {
		return p.ClientProtocol.DeserializeResponse(ctx, schema, types, reply, out)
	}
	memory := p.buffers.Get(int(min(reply.ContentLength, maxStated)) + bytes.MinRead)
	defer p.buffers.Put(memory)
	text := bytes.NewBuffer(memory[:0])
	_, err := text.ReadFrom(reply.Body)
	if err == nil && text.Len() > 0 {
		err = readJSON(text.Bytes(), out, unused)
	}
	if err != nil {
		return &smithy.DeserializationError{Err: err}
	}
	return nil
}
