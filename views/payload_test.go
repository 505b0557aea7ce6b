package views

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func joined(spans []textSpan) string {
	var b strings.Builder
	for _, s := range spans {
		b.WriteString(s.text)
	}
	return b.String()
}

// The standard library is the oracle: the layout is json.Indent's, and a cut one
// is a prefix of it.
func FuzzFormatJSON(f *testing.F) {
	for _, seed := range []string{
		`{"id":18446744073709551615,"a":[1.10,-0,1e400,{}],"a":[ ],"s":"\\\"é,:{\u0000"}`, " null\r\n", `"x"`, `[[[]],{"":{"":true}}]`, `12`,
	} {
		f.Add([]byte(seed), uint8(9))
	}
	f.Fuzz(func(t *testing.T, src []byte, limit uint8) {
		var want bytes.Buffer
		if len(src) > 2000 || !utf8.Valid(src) || json.Indent(&want, bytes.TrimRight(src, jsonSpace), "", "  ") != nil {
			return
		}
		if spans, read := formatJSON(src, 1<<30); joined(spans) != want.String() || read != len(src) {
			t.Fatalf("read %d of %d bytes into %q, want %q", read, len(src), joined(spans), &want)
		}
		spans, read := formatJSON(src, int(limit))
		if cut := joined(spans); !strings.HasPrefix(want.String(), cut) || !utf8.ValidString(cut) || (read == len(src)) != (cut == want.String()) {
			t.Fatalf("cut at %d, read %d of %d bytes into %q", limit, read, len(src), cut)
		}
	})
}

func TestJSONIsHighlighted(t *testing.T) {
	var got []string
	for _, s := range newPayload([]byte(`{"a" :"b","c":[1,null]}`), "").spans {
		if s.class != "" {
			got = append(got, s.class+s.text)
		}
	}
	if want := `name"a" string"b" name"c" literal1 literalnull`; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEveryViewIsBounded(t *testing.T) {
	for name, value := range map[string]string{
		"deep":   strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + strings.Repeat(" ", payloadBytes),
		"string": `"` + strings.Repeat("x", 5<<20) + `"`,
		"binary": strings.Repeat("\x80", 5<<20),
	} {
		for _, view := range []string{viewJSON, viewText, viewHex} {
			p := newPayload([]byte(value), view)
			if n := len(joined(p.spans)); n == 0 || n > 4*payloadBytes || p.shown >= len(value) {
				t.Errorf("%s as %s: %d bytes of output for %d of %d", name, view, n, p.shown, len(value))
			}
		}
	}
}

func TestHexDump(t *testing.T) {
	want := "0000  00 7f 80 ff 20 7e 3c 0a  |.... ~<.|\n0008  61 62                    |ab|\n"
	if got := hexDump([]byte("\x00\x7f\x80\xff ~<\nab"), 8); got != want {
		t.Errorf("got\n%s", got)
	}
}
