package search

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"sluice/bridge/expr"
	"sluice/codec"
	"sluice/connectors"
)

// maxTerm bounds a text, a key or a header that is looked for.
const maxTerm = 4096

// Where says which records are wanted. All that is set must hold, and letter case counts.
type Where struct {
	// Text must occur in the key, the value or a header.
	Text string
	// Key must be the whole key.
	Key string
	// Header is a header's name, or NAME=VALUE. Any one of a repeated name may match.
	Header string
	// Filter is an expression.
	Filter string
	// Decode says how to decode the values. By default that is detected.
	Decode codec.Format
}

// Selects reports whether some records may be left out.
func (w Where) Selects() bool { return w.Text+w.Key+w.Header+w.Filter != "" }

// Matcher applies a Where to the records of one address. It is safe for concurrent use.
type Matcher struct {
	where        Where
	values, keys *codec.Decoder
	text         *needle
	filter       *expr.Filter
	// Within, if set, also leaves out the records whose own time lies outside it.
	Within connectors.Period
}

// Compile gives an *expr.Error for a wrong expression, and ErrInvalid for other mistakes.
func (w Where) Compile(c *codec.Codec, at connectors.Address) (m *Matcher, err error) {
	if max(len(w.Text), len(w.Key), len(w.Header)) > maxTerm {
		return nil, invalid("a text, key or header to look for has at most %d bytes", maxTerm)
	}
	if w.Decode, err = codec.ParseFormat(string(w.Decode)); err != nil {
		return nil, invalid("%w", err)
	}
	m = &Matcher{where: w, values: c.For(at), keys: c.Keys(at), text: newNeedle(w.Text)}
	if w.Filter != "" {
		if m.filter, err = expr.CompileFilter(w.Filter); err != nil {
			return nil, fmt.Errorf("the expression is wrong: %w", err)
		}
	}
	return m, nil
}

// trouble counts what matching could not decide.
type trouble struct {
	undecided, undecoded Tally
	// outage is set if a registry was out of reach.
	outage error
}

func (t *trouble) noteDecoding(err error) {
	if err == nil {
		return
	}
	if t.undecoded.note(err); connectors.ClassOf(err) == connectors.ClassBlocked {
		t.outage = err
	}
}

// Match leaves out a record on which the expression fails. An error means that there is no
// answer for now, because a schema registry is out of reach or ctx has ended.
func (m *Matcher) Match(ctx context.Context, r *connectors.Record) (bool, error) {
	var t trouble
	matched := false
	if m.inTime(r) {
		matched, _ = m.match(ctx, r, &t)
	}
	return matched, errors.Join(t.outage, ctx.Err())
}

func (m *Matcher) inTime(r *connectors.Record) bool {
	return (m.Within.Since.IsZero() || !r.Time.Before(m.Within.Since)) && (m.Within.Until.IsZero() || !r.Time.After(m.Within.Until))
}

// match tries the cheap conditions first. Its error ends a search.
func (m *Matcher) match(ctx context.Context, r *connectors.Record, t *trouble) (bool, error) {
	w := &m.where
	keyed, deep := w.Key == "" || string(r.Key) == w.Key, m.text != nil || m.filter != nil
	if w.Header != "" && !hasHeader(r, w.Header) {
		return false, nil
	} else if keyed && !deep {
		return true, nil
	}
	key, outage := decodeKey(ctx, m.keys, r.Key)
	if keyed = keyed || string(key) == w.Key; !keyed || !deep {
		t.noteDecoding(outage)
		return keyed, nil
	}
	if err := ctx.Err(); err != nil {
		return false, err // One record can take long to decode or to decide.
	}
	value, err := m.Value(ctx, r.Value)
	if t.noteDecoding(cmp.Or(outage, err)); m.text != nil && !m.hasText(r, key, value) {
		return false, nil
	}
	if m.filter == nil {
		return true, nil
	}
	if !same(value, r.Value) || !same(key, r.Key) {
		r = &connectors.Record{Key: key, Value: value, Headers: r.Headers, Time: r.Time}
	}
	matched, err := m.filter.Match(r)
	if errors.Is(err, expr.ErrCost) {
		return false, invalid("%w: make it simpler, or add a text that narrows the search first", err)
	} else if err != nil {
		t.undecided.note(err)
	}
	return matched, nil
}

// same reports whether decoding gave back what it got.
func same(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// Value decodes a value as the Where says. After an error it is what the last layer left.
func (m *Matcher) Value(ctx context.Context, raw []byte) ([]byte, error) {
	switch as := m.where.Decode; {
	case raw == nil:
		return nil, nil
	case as == codec.Auto:
		return m.values.Value(ctx, raw)
	case as == codec.JSON, as == codec.Text, as == codec.Hex:
		return raw, nil
	}
	decoded := m.values.Decode(ctx, raw, m.where.Decode)
	return decoded.Data, decoded.Err
}

// decodeKey reads a key in a registry's frame, and leaves any other as it stands. One that is a
// string loses its quotes. Many binary keys only look framed, so an outage is the one error.
func decodeKey(ctx context.Context, keys *codec.Decoder, raw []byte) (_ []byte, outage error) {
	if len(raw) == 0 || raw[0] != 0 {
		return raw, nil
	}
	key, err := keys.Value(ctx, raw)
	switch {
	case err != nil && connectors.ClassOf(err) == connectors.ClassBlocked && !errors.Is(err, codec.ErrSpared):
		return raw, err
	case err != nil || same(key, raw):
		return raw, nil
	}
	if text, err := strconv.Unquote(string(key)); err == nil {
		return []byte(text), nil
	}
	return key, nil
}

func hasHeader(r *connectors.Record, wanted string) bool {
	name, value, valued := strings.Cut(wanted, "=")
	for _, h := range r.Headers {
		if h.Key == wanted || valued && h.Key == name && string(h.Value) == value {
			return true
		}
	}
	return false
}

// hasText also looks at a wrapper that is JSON, whose own fields decoding leaves out.
func (m *Matcher) hasText(r *connectors.Record, key, value []byte) bool {
	if m.text.in(value) {
		return true
	}
	rest := connectors.Record{Key: key, Headers: r.Headers}
	if !same(value, r.Value) && bytes.HasPrefix(r.Value, []byte("{")) {
		rest.Value = r.Value
	}
	return rest.Contains(m.text.spellings[0])
}
