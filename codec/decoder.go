package codec

import (
	"context"
	"errors"
	"sync/atomic"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/bridge/config"
	"sluice/codec/schema"
	"sluice/connectors"
)

// Decoder decodes the payloads of one address. It is safe for concurrent use.
type Decoder struct {
	codec *Codec
	at    connectors.Address
	keys  bool
	// rule, if set, stands in for what the config says of the address.
	rule *config.SchemaRule
	// own is the rule's schema, compiled.
	own    *schema.Schema
	cached atomic.Pointer[plan]
}

// plan is what one config says of an address.
type plan struct {
	of       *config.File
	schemas  []config.SchemaUse
	registry *registry
}

func (d *Decoder) plan() *plan {
	file := d.codec.config()
	if p := d.cached.Load(); p != nil && p.of == file {
		return p
	}
	p := &plan{of: file}
	schemas, registry := file.Decoding(d.at)
	switch {
	case d.own != nil && d.own.Kind != schema.JSON:
		schemas, registry = []config.SchemaUse{{Schema: d.own, Title: d.rule.Title()}}, ""
	case d.rule != nil && d.rule.Registry != "":
		schemas, registry = nil, d.rule.Registry
	}
	if p.registry = d.codec.registry(file, registry); !d.keys {
		p.schemas = schemas
	}
	d.cached.Store(p)
	return p
}

// Value is Decode with Auto for those who need only the data. Plain JSON and text cost it
// a look at their first bytes, and come back as they are.
func (d *Decoder) Value(ctx context.Context, data []byte) ([]byte, error) {
	p := d.plan()
	if len(p.schemas) == 0 && !layered(data) {
		return data, nil
	}
	u := newUnwrapping(ctx, p)
	return u.peel(data)
}

// Decode takes every layer off a payload. A format other than Auto is that of the
// outermost layer or, for Avro and Protobuf, of the innermost; JSON, Text and Hex take
// nothing off. Only a registry can make it wait.
func (d *Decoder) Decode(ctx context.Context, data []byte, as Format) Decoded {
	u := newUnwrapping(ctx, d.plan())
	out := Decoded{Data: data}
	switch as {
	case Hex:
		return Decoded{Data: data, Format: Hex}
	case Text:
		if out.Format = Text; !utf8.Valid(data) {
			out.Format, out.Err = Hex, errors.New("it is not UTF-8 text")
		}
		return out
	case JSON:
	case Auto, "":
		out.Data, out.Err = u.peel(data)
	default:
		out.Data, out.Err = u.force(as, data)
	}
	out.Steps, out.Format = u.steps, FormatOf(out.Data)
	switch {
	case out.Err != nil || data == nil:
	case as == JSON && out.Format != JSON:
		out.Err = errors.New("it is not JSON")
	case out.Format == Hex:
		out.Err = errors.New("it is binary, in no form that Sluice knows: for Avro or Protobuf, give its schema under schemas in the config file")
	}
	return out
}

// FormatOf says whether data is JSON, Text or Hex as it stands.
func FormatOf(data []byte) Format {
	if !utf8.Valid(data) {
		return Hex
	}
	if jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return JSON
	}
	for _, c := range data {
		// Tabs, line ends and a terminal's colours are text.
		if c < ' ' && (c < '\t' || c > '\r') && c != 0x1b {
			return Hex
		}
	}
	return Text
}
