package send_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"sluice/bridge/send"
	"sluice/connectors"
)

// read lists the refusals, then the records, then the error.
func read(t *testing.T, in send.Input, text string) string {
	var out strings.Builder
	records := make(chan connectors.Record, 100)
	err := in.Read(t.Context(), strings.NewReader(text), records, func(line int64, reason string) { fmt.Fprintf(&out, "%d! %s; ", line, reason) })
	close(records)
	for r := range records {
		fmt.Fprintf(&out, "%d %s=%s; ", r.Offset, r.Key, r.Value)
	}
	return out.String() + fmt.Sprint(err)
}

func TestRead(t *testing.T) {
	const clean = "1 =a; 3 = é; <nil>"
	for _, c := range []struct {
		in         send.Input
		text, want string
	}{
		{text: "a\n\n é\n", want: clean},
		{text: "\uFEFFa\r\n \t\r\n é", want: clean},
		{text: "\xff\xfea\x00\r\x00\n\x00\n\x00 \x00\xe9\x00", want: clean},
		{text: "\xff\x00\xe9\n", want: "1 =\xff\x00\xe9; <nil>"},
		{text: "a\n" + strings.Repeat("x", 17<<20), want: "1 =a; line 2 is longer than the limit of 16 MiB: nothing from there on was read"},
		{text: "a\rb\r", want: "1! a lone CR may be a line end or payload: end lines with LF or CRLF, or send the payload with --json; <nil>"},
		{send.Input{Key: []byte("k")}, "a", "1 k=a; <nil>"},
		{send.Input{Separator: ":"}, "k:a:b\nbare\n:c", `2! the key separator ":" is missing; 1 k=a:b; 3 =c; <nil>`},
		{send.Input{JSON: true}, `{"key":"k","value":"a\nb","offset":9}`, "1 k=a\nb; <nil>"},
		{send.Input{JSON: true}, strings.Repeat("\uFEFF"+`{"value":"a"}`+"\r\n", 2), "1 =a; 2 =a; <nil>"},
		{send.Input{JSONValues: true}, "\uFEFF1\n\uFEFF\n\uFEFF3", "1 =1; 3 =3; <nil>"},
		{text: "a\n\uFEFFb", want: "1 =a; 2 =\uFEFFb; <nil>"},
	} {
		if got := read(t, c.in, c.text); got != c.want {
			t.Errorf("%.40q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestATypedLineGoesAtOnce(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	records := make(chan connectors.Record)
	go func() { _ = send.Input{}.Read(t.Context(), r, records, nil) }()
	fmt.Fprint(w, "a\n")
	if got := <-records; string(got.Value) != "a" {
		t.Errorf("got %q", got.Value)
	}
}
