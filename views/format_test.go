package views

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestNumbersReadWell(t *testing.T) {
	for _, c := range [][2]string{
		{count(0), "0"}, {count(9999), "9,999"}, {count(18_249), "18.2 k"}, {count(999_700), "1 M"}, {count(1_234_567), "1.2 M"},
		{rate(0), "0/s"}, {rate(0.33), "0.3/s"}, {rate(41.6), "42/s"}, {rate(1970), "1,970/s"}, {rate(250_000), "250 k/s"},
		{size(0), "0 B"}, {size(1023), "1023 B"}, {size(1536), "1.5 KiB"}, {size(5 << 20), "5 MiB"},
		{span(0), "<1 s"}, {span(119 * time.Second), "119 s"}, {span(4 * time.Minute), "4 min"}, {span(50 * time.Hour), "2 d"},
		{printable([]byte("Zoë 1"), 9), "Zoë 1"}, {printable([]byte("a "), 9), `"a "`}, {printable([]byte("a\u202eb"), 9), `"a\u202eb"`},
		{printable([]byte("aé"), 2), "a…"}, {printable([]byte("a b"), 2), "a …"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestPrintableHidesNoByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(t, "bytes")
		shown := printable(b, 20)
		if unquoted, _ := strconv.Unquote(shown); shown != string(b) && unquoted != string(b) {
			t.Fatalf("%q is shown as %s", b, shown)
		}
	})
}

func TestSentences(t *testing.T) {
	for got, want := range map[string]string{
		some(nil):                            "",
		some(strings.Fields("a")):            "a",
		some(strings.Fields("a b c")):        "a, b and c",
		some(strings.Fields("a b c d e f")):  "a, b, c, d and 2 more",
		capital("read kafka://east/orders"):  "Read kafka://east/orders",
		capital("kafka://east/orders is on"): "kafka://east/orders is on",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
