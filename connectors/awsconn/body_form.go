package awsconn

import (
	"bytes"
	"encoding/base64"
	"net/url"
	"strconv"
	"sync"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"
)

var forms = sync.Pool{New: func() any { return new(form) }}

// form is a body of the query protocol, in which each value is named by its path, as in
// Entries.member.1.Attributes.entry.2.Name.
type form struct {
	smithy.ShapeSerializer
	text bytes.Buffer
	// path leads to the value that is being written, and starts with a dot.
	path []byte
	open []level
}

// level is a structure, list or map that is being written.
type level struct {
	// end is where its own path ends, and count its items or entries so far.
	end, count int
	list       bool
}

func (f *form) build(blank []byte, in smithy.Serializable) []byte {
	f.text.Reset()
	f.text.Write(blank) // the action and the version
	f.path = f.path[:0]
	in.Serialize(f)
	return f.text.Bytes()
}

// step sets the path to that of a member of the innermost level.
func (f *form) step(member *smithy.Schema) {
	if len(f.open) == 0 {
		return
	}
	name := member.MemberName()
	if renamed, ok := smithy.SchemaDirectTrait[*traits.XMLName](member); ok {
		name = renamed.Name
	}
	switch in := &f.open[len(f.open)-1]; {
	case in.list:
		in.count++
		f.path = strconv.AppendInt(append(f.path[:in.end], ".member."...), int64(in.count), 10)
	case in.count > 0:
		f.path = strconv.AppendInt(append(f.path[:in.end], ".entry."...), int64(in.count), 10)
		f.path = append(append(f.path, '.'), name...)
	default:
		f.path = append(append(f.path[:in.end], '.'), name...)
	}
}

func (f *form) enter(member *smithy.Schema, list bool) {
	f.step(member)
	f.open = append(f.open, level{end: len(f.path), list: list})
}

func (f *form) WriteStruct(member *smithy.Schema) { f.enter(member, false) }
func (f *form) WriteMap(member *smithy.Schema)    { f.enter(member, false) }
func (f *form) WriteList(member *smithy.Schema)   { f.enter(member, true) }
func (f *form) CloseStruct()                      { f.open = f.open[:len(f.open)-1] }
func (f *form) CloseMap()                         { f.CloseStruct() }
func (f *form) CloseList()                        { f.CloseStruct() }

func (f *form) WriteKey(member *smithy.Schema, key string) {
	f.open[len(f.open)-1].count++
	f.WriteString(member, key)
}

func (f *form) WriteString(member *smithy.Schema, text string) {
	f.step(member)
	f.text.WriteByte('&')
	f.text.Write(f.path[1:])
	f.text.WriteByte('=')
	f.text.WriteString(url.QueryEscape(text))
}

func (f *form) WriteBlob(member *smithy.Schema, data []byte) {
	f.WriteString(member, base64.StdEncoding.EncodeToString(data))
}
