package awsconn

import (
	"sync"
	"unicode/utf8"

	"github.com/aws/smithy-go"
	"github.com/go-faster/jx"
)

var jsonBodies = sync.Pool{New: func() any { return new(jsonBody) }}

// jsonBody is a body of the JSON protocols.
type jsonBody struct {
	smithy.ShapeSerializer
	json jx.Writer
	// open holds the closing bracket of each value that is being written, and ':' for a map.
	open []byte
}

func (b *jsonBody) build(_ []byte, in smithy.Serializable) []byte {
	b.json.Reset()
	in.Serialize(b)
	return b.json.Buf
}

// separate puts a comma after an earlier member or item.
func (b *jsonBody) separate() {
	if last := b.json.Buf[len(b.json.Buf)-1]; last != '{' && last != '[' {
		b.json.Comma()
	}
}

// begin writes what goes before a value. In a map, WriteKey has done so.
func (b *jsonBody) begin(member *smithy.Schema) {
	if len(b.open) == 0 || b.open[len(b.open)-1] == ':' {
		return
	}
	if b.separate(); b.open[len(b.open)-1] == '}' {
		b.json.FieldStart(member.MemberName())
	}
}

func (b *jsonBody) enter(member *smithy.Schema, bracket, kind byte) {
	b.begin(member)
	b.json.Buf, b.open = append(b.json.Buf, bracket), append(b.open, kind)
}

func (b *jsonBody) leave(bracket byte) {
	b.json.Buf, b.open = append(b.json.Buf, bracket), b.open[:len(b.open)-1]
}

// valid replaces what is not UTF-8, as the SDK does.
func valid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return string([]rune(text))
}

func (b *jsonBody) WriteStruct(member *smithy.Schema) { b.enter(member, '{', '}') }
func (b *jsonBody) WriteMap(member *smithy.Schema)    { b.enter(member, '{', ':') }
func (b *jsonBody) WriteList(member *smithy.Schema)   { b.enter(member, '[', ']') }
func (b *jsonBody) CloseStruct()                      { b.leave('}') }
func (b *jsonBody) CloseMap()                         { b.leave('}') }
func (b *jsonBody) CloseList()                        { b.leave(']') }

func (b *jsonBody) WriteKey(_ *smithy.Schema, key string) {
	b.separate()
	b.json.FieldStart(valid(key))
}

func (b *jsonBody) WriteString(member *smithy.Schema, text string) {
	b.begin(member)
	b.json.Str(valid(text))
}

func (b *jsonBody) WriteInt32(member *smithy.Schema, n int32) {
	b.begin(member)
	b.json.Int32(n)
}

func (b *jsonBody) WriteBlob(member *smithy.Schema, data []byte) {
	b.begin(member)
	b.json.Base64(data)
}
