package awsconn

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/aws/smithy-go"
	"github.com/go-faster/jx"
	"github.com/segmentio/asm/base64"
)

// arenaBytes is the most memory that one short value of a reply keeps alive.
const arenaBytes = 16 << 10

var jsonReplies = sync.Pool{New: func() any { return new(jsonReply) }}

// jsonReply gives the SDK's generated code the values of a JSON reply. Its text and bytes
// share a few allocations, and nothing of the reply.
type jsonReply struct {
	smithy.ShapeDeserializer
	json   jx.Decoder
	unused []string
	open   []container
	// arena has room for further values, and grows by step.
	arena []byte
	step  int
	// unescaped is the last string, and err the end of a list or map that the SDK overlooks.
	unescaped []byte
	err       error
}

// container is a structure, map or list that is being read.
type container struct {
	schema  *smithy.Schema
	members jx.ObjIter
	items   jx.ArrIter
}

// readJSON fills out from a reply, leaving out the members with the unused names.
func readJSON(reply []byte, out smithy.Deserializable, unused []string) error {
	r := jsonReplies.Get().(*jsonReply)
	defer jsonReplies.Put(r)
	r.json.ResetBytes(reply)
	r.unused, r.step = unused, min(len(reply)/2, arenaBytes)
	err := cmp.Or(out.Deserialize(r), r.err)
	if err == nil && (r.json.Next() != jx.Invalid || !errors.Is(r.json.Skip(), io.EOF)) {
		err = errors.New("there is more after the reply's end")
	}
	*r = jsonReply{open: r.open[:0], unescaped: r.unescaped[:0]}
	return err
}

func (r *jsonReply) innermost() *container { return &r.open[len(r.open)-1] }

func (r *jsonReply) leave(err error) error {
	r.open, r.err = r.open[:len(r.open)-1], cmp.Or(r.err, err)
	return r.err
}

func (r *jsonReply) ReadStruct(schema *smithy.Schema) error {
	members, err := r.json.ObjIter()
	r.open = append(r.open, container{schema: schema, members: members})
	return err
}

func (r *jsonReply) ReadStructMember() (*smithy.Schema, error) {
	in := r.innermost()
	for r.err == nil && in.members.Next() {
		member := in.schema.Members()[string(in.members.Key())]
		if member != nil && r.json.Next() != jx.Null && !slices.Contains(r.unused, member.MemberName()) {
			return member, nil
		}
		r.err = r.json.Skip()
	}
	return nil, r.leave(in.members.Err())
}

func (r *jsonReply) ReadMap(schema *smithy.Schema) error { return r.ReadStruct(schema) }

func (r *jsonReply) ReadMapKey(*smithy.Schema) (key string, more bool, err error) {
	in := r.innermost()
	if !in.members.Next() {
		return "", false, r.leave(in.members.Err())
	}
	return r.keep(in.members.Key()), true, nil
}

func (r *jsonReply) ReadList(*smithy.Schema) error {
	items, err := r.json.ArrIter()
	r.open = append(r.open, container{items: items})
	return err
}

func (r *jsonReply) ReadListItem(*smithy.Schema) (more bool, err error) {
	if in := r.innermost(); !in.items.Next() {
		return false, r.leave(in.items.Err())
	}
	return true, nil
}

func (r *jsonReply) ReadNil(*smithy.Schema) (bool, error) {
	if r.json.Next() != jx.Null {
		return false, nil
	}
	return true, r.json.Null()
}

// room returns n bytes of the arena.
func (r *jsonReply) room(n int) []byte {
	if n > r.step/4 {
		return make([]byte, n)
	}
	if n > len(r.arena) || r.arena == nil {
		r.arena = make([]byte, r.step)
	}
	room := r.arena[:n:n]
	r.arena = r.arena[n:]
	return room
}

func (r *jsonReply) keep(text []byte) string {
	kept := r.room(len(text))
	return unsafe.String(unsafe.SliceData(kept), copy(kept, text))
}

func (r *jsonReply) ReadString(_ *smithy.Schema, v *string) (err error) {
	r.unescaped, err = r.json.StrAppend(r.unescaped[:0])
	*v = r.keep(r.unescaped)
	return err
}

func (r *jsonReply) ReadBlob(_ *smithy.Schema, v *[]byte) error {
	text, err := r.json.StrBytes()
	if err != nil {
		return err
	}
	data := r.room(base64.StdEncoding.DecodedLen(len(text)))
	n, err := base64.StdEncoding.Decode(data, text)
	*v = data[:n:n]
	return err
}

func (r *jsonReply) ReadTime(_ *smithy.Schema, v *time.Time) error {
	seconds, err := r.json.Float64()
	*v = time.UnixMilli(int64(seconds * 1e3)).UTC()
	return err
}

func (r *jsonReply) ReadBool(_ *smithy.Schema, v *bool) (err error) {
	*v, err = r.json.Bool()
	return err
}

func (r *jsonReply) ReadInt32(_ *smithy.Schema, v *int32) (err error) {
	*v, err = r.json.Int32()
	return err
}

func (r *jsonReply) ReadInt64(_ *smithy.Schema, v *int64) (err error) {
	*v, err = r.json.Int64()
	return err
}
