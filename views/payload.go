package views

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/codec"
)

// How much of a record a page shows. Downloads and the API give all of it.
const (
	payloadBytes = 64 << 10
	hexBytes     = 16 << 10
	fieldBytes   = 1 << 10
	shortBytes   = 80
	shownHeaders = 200
)

// The views of a payload, as they stand in a URL.
const (
	viewJSON = "json"
	viewText = "text"
	viewHex  = "hex"
)

// Payload is a value, and what came of decoding it.
type Payload struct {
	Raw []byte
	// As is the decoding that was asked for.
	As codec.Format
	codec.Decoded
}

// tabs are the decodings that stand beside the detected one.
func (p Payload) tabs() []codec.Format {
	if p.As == codec.Auto || p.As == codec.Text || p.As == codec.Hex {
		return []codec.Format{codec.Text, codec.Hex}
	}
	return []codec.Format{p.As, codec.Text, codec.Hex}
}

// payload is a value, laid out in one view.
type payload struct {
	view  string
	views []string
	spans []textSpan
	// narrow stands in for the spans of a hex dump where they do not fit.
	narrow string
	// shown is how many of the value's bytes the spans stand for.
	shown int
}

// textSpan is a run of text with the CSS class that highlights it, if any.
type textSpan struct{ class, text string }

// newPayload lays value out in the view, or in its best if that one does not apply.
func newPayload(value []byte, view string) payload {
	p := payload{view: view, views: []string{viewText, viewHex}}
	best := viewHex
	if utf8.Valid(value) {
		best = viewText
		if json.Valid(value) {
			best, p.views = viewJSON, slices.Insert(p.views, 0, viewJSON)
		}
	}
	if !slices.Contains(p.views, view) {
		p.view = best
	}
	switch p.view {
	case viewJSON:
		p.spans, p.shown = formatJSON(value, payloadBytes)
	case viewText:
		head := prefix(value, payloadBytes)
		p.spans, p.shown = []textSpan{{text: strings.Map(visible, string(head))}}, len(head)
	case viewHex:
		p.shown = min(len(value), hexBytes)
		p.spans, p.narrow = []textSpan{{text: hexDump(value[:p.shown], 16)}}, hexDump(value[:p.shown], 8)
	}
	return p
}

// hexDump gives each line its offset, its bytes, and those as ASCII.
func hexDump(value []byte, perLine int) string {
	var dump strings.Builder
	for at := 0; at < len(value); at += perLine {
		line := value[at:min(at+perLine, len(value))]
		text := slices.Clone(line)
		for i, b := range text {
			if b < ' ' || b > '~' {
				text[i] = '.'
			}
		}
		fmt.Fprintf(&dump, "%04x  %-*s  |%s|\n", at, 3*perLine-1, fmt.Sprintf("% x", line), text)
	}
	return dump.String()
}

// visible swaps the control characters that HTML would drop for their pictures.
func visible(r rune) rune {
	if r < ' ' && r != '\n' && r != '\t' {
		return '␀' + r
	}
	return r
}

const jsonSpace = " \t\r\n"

// formatJSON indents valid JSON and copies each token as it is written. It stops
// near limit bytes of output, which deep nesting would otherwise make quadratic,
// and returns how much of the input it read.
func formatJSON(src []byte, limit int) (spans []textSpan, read int) {
	rest, depth := bytes.TrimLeft(src, jsonSpace), 0
	for len(rest) > 0 && limit > 0 {
		token := rest[:tokenLength(rest)]
		if head := prefix(token, limit); len(head) < len(token) {
			return append(spans, textSpan{tokenClass(token, nil), string(head)}), len(src) - len(rest) + len(head)
		}
		rest = bytes.TrimLeft(rest[len(token):], jsonSpace)
		opens, closes := token[0] == '{' || token[0] == '[', len(rest) > 0 && (rest[0] == '}' || rest[0] == ']')
		if opens {
			depth++
		}
		if closes {
			depth--
		}
		spans = append(spans, textSpan{tokenClass(token, rest), string(token)})
		var gap string
		switch {
		case token[0] == ',' || opens != closes:
			gap = "\n" + strings.Repeat("  ", depth)
		case token[0] == ':':
			gap = " "
		}
		if gap != "" {
			spans = append(spans, textSpan{text: gap})
		}
		limit -= len(token) + len(gap)
	}
	return spans, len(src) - len(rest)
}

func tokenLength(b []byte) int {
	if b[0] == '"' {
		i := 1
		for ; b[i] != '"'; i++ {
			if b[i] == '\\' {
				i++
			}
		}
		return i + 1
	}
	if end := bytes.IndexAny(b, "{}[],:"+jsonSpace); end >= 0 {
		return max(end, 1)
	}
	return len(b)
}

func tokenClass(token, rest []byte) string {
	switch {
	case token[0] == '"' && bytes.HasPrefix(rest, []byte(":")):
		return "name"
	case token[0] == '"':
		return "string"
	case bytes.ContainsAny(token[:1], "{}[],:"):
		return ""
	}
	return "literal"
}
