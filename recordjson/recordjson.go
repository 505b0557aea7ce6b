// Package recordjson is the JSON Lines form of a record, which loses nothing.
//
// A line has key, value, headers and time. Bytes that are UTF-8 are a string, and
// others are base64 under key_base64 or value_base64. A missing key, a tombstone
// and a header without a value are null.
package recordjson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"sluice/connectors"
	"sluice/timetext"
)

// pair is a record's or a header's key and value.
type pair struct {
	Key         jsontext.Value `json:"key,omitempty"`
	KeyBase64   []byte         `json:"key_base64,omitempty"`
	Value       jsontext.Value `json:"value,omitempty"`
	ValueBase64 []byte         `json:"value_base64,omitempty"`
}

// Line is a record's JSON form. A type that embeds it adds fields to the line.
type Line struct {
	pair
	Headers []pair `json:"headers,omitempty"`
	Time    stamp  `json:"time,omitzero"`
	// TimeMillis stands in for a time beyond the years of RFC 3339.
	TimeMillis int64 `json:"time_ms,omitempty"`

	Lane   string `json:"lane,omitempty"`
	Seq    string `json:"seq,omitempty"`
	Offset int64  `json:"offset"`
}

// stamp is written as RFC 3339, and read as people type it.
type stamp struct{ time.Time }

func (s *stamp) UnmarshalJSON(text []byte) (err error) {
	if string(text) != "null" {
		s.Time, err = timetext.Time(string(decode(text, nil)))
	}
	return err
}

// NewLine shares memory with r.
func NewLine(lane string, r *connectors.Record) Line {
	l := Line{pair: encodePair(r.Key, r.Value), Time: stamp{r.Time.UTC()}, Lane: lane, Seq: r.Seq, Offset: r.Offset}
	if !Dated(l.Time.Time) {
		l.Time, l.TimeMillis = stamp{}, r.Time.UnixMilli()
	}
	for _, h := range r.Headers {
		l.Headers = append(l.Headers, encodePair(append([]byte{}, h.Key...), h.Value))
	}
	return l
}

var (
	// writing keeps a null and the escapes that a line has.
	writing = json.JoinOptions(jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true))
	// reading takes what people type: any letter case, a repeated name, half a surrogate pair.
	reading = json.JoinOptions(json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true), jsonv1.ParseBytesWithLooseRFC4648(true))
)

// Encode adds a Line, or a type that embeds one, to dst, with no line end.
func Encode(dst []byte, line any) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	if err := json.MarshalWrite(out, line, writing); err != nil {
		return dst, err
	}
	return out.Bytes(), nil
}

func encodePair(key, value []byte) (p pair) {
	p.Key, p.KeyBase64 = encode(key)
	p.Value, p.ValueBase64 = encode(value)
	return p
}

func encode(b []byte) (text jsontext.Value, binary []byte) {
	if b == nil {
		return jsontext.Value("null"), nil
	}
	if text, ok := appendString(make([]byte, 0, len(b)+len(b)/4+2), b); ok {
		return text, nil
	}
	return nil, b
}

// Unsafe reports whether r can move a terminal's cursor or reorder its text.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Parse reads one line, stored or not, and ignores the place that it names. A key or
// value that is an object, a list, a number or a boolean stands for its own text. The
// record shares no memory with the line.
func Parse(text []byte) (connectors.Record, error) {
	var l struct {
		Line
		N      int    `json:"n"`
		Origin string `json:"origin"`
	}
	if err := Decode(text, &l); errors.Is(err, errNotUTF8) {
		return connectors.Record{}, err
	} else if err != nil {
		return connectors.Record{}, fmt.Errorf(`not a record such as {"key":"k","value":"v","headers":[{"key":"h","value":"v"}]}: %w`, err)
	}
	return l.Record()
}

// Record returns the line's record, without its place.
func (l *Line) Record() (_ connectors.Record, err error) {
	if l.Value == nil && l.ValueBase64 == nil {
		return connectors.Record{}, errors.New(`"value" is missing: give a string, or null for a tombstone`)
	}
	r := connectors.Record{Time: l.Time.Time}
	if l.TimeMillis != 0 {
		r.Time = time.UnixMilli(l.TimeMillis)
	}
	if r.Key, r.Value, err = l.decode(); err != nil {
		return connectors.Record{}, err
	}
	for i, h := range l.Headers {
		key, value, err := h.decode()
		if err == nil && key == nil {
			err = errors.New(`"key" is missing`)
		}
		if err != nil {
			return connectors.Record{}, fmt.Errorf("header %d: %w", i+1, err)
		}
		r.Headers = append(r.Headers, connectors.Header{Key: string(key), Value: value})
	}
	return r, nil
}

var errNotUTF8 = errors.New("the line is not UTF-8: give other bytes as value_base64")

// Decode reads text into a Line, or a type that embeds one, and refuses unknown fields.
func Decode(text []byte, line any) error {
	if !utf8.Valid(text) {
		return errNotUTF8
	}
	err := json.Unmarshal(text, line, reading)
	if err != nil && bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		return errors.New("it starts a JSON list: put each object on a line of its own, as jq -c '.[]' does")
	}
	return explain(err, text)
}

// explain words an error without the names of Go's types.
func explain(err error, text []byte) error {
	if bad, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%.40q is not a time such as 2026-03-01T12:00:00Z or 2026-03-01T13:00:00+01:00", bad.Value)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		field := wrong.JSONPointer.LastToken()
		if errors.Is(wrong.Err, json.ErrUnknownName) {
			return fmt.Errorf("unknown field %.40q", field)
		}
		kinds := map[jsontext.Kind]string{'{': "object", '[': "list", '"': "string", '0': "number", 't': "true", 'f': "false"}
		if err = cmp.Or(wrong.Err, fmt.Errorf("an unexpected %s", kinds[wrong.JSONKind])); field != "" {
			err = fmt.Errorf("%w in %.40q", err, field)
		}
	} else if broken, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if err = broken.Err; jsontext.Value(text[:broken.ByteOffset]).IsValid(reading) {
			err = errors.New("more follows the object: end each with LF or CRLF")
		}
	}
	return err
}

func (p pair) decode() (key, value []byte, err error) {
	if p.Key != nil && p.KeyBase64 != nil || p.Value != nil && p.ValueBase64 != nil {
		return nil, nil, errors.New("a field is given both as text and as base64: keep one")
	}
	return decode(p.Key, p.KeyBase64), decode(p.Value, p.ValueBase64), nil
}

func decode(text jsontext.Value, binary []byte) []byte {
	switch text.Kind() {
	case 0:
		return binary
	case 'n':
		return nil
	case '"':
		b, _ := jsontext.AppendUnquote(make([]byte, 0, len(text)), text) // Half a surrogate pair becomes U+FFFD.
		return b
	}
	return text
}
