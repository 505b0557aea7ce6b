package views

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"sluice/bridge"
	"sluice/bridge/verdict"
)

// unknown stands for a number that the source cannot give.
const unknown = "–"

var english = message.NewPrinter(language.English)

func exact[N int | int64](n N) string { return english.Sprintf("%d", n) }

// scaled divides n by base until it is short, and names the unit that it reached.
func scaled(n, base float64, units ...string) string {
	for math.Round(n) >= base && len(units) > 1 {
		n, units = n/base, units[1:]
	}
	digits := 0
	if n < 100 {
		digits = 1
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', digits, 64), ".0") + units[0]
}

// count is exact below 10,000, and rounded above.
func count(n int64) string {
	if n < 10_000 {
		return exact(n)
	}
	return rounded(float64(n))
}

func rounded(n float64) string { return scaled(n, 1000, "", " k", " M", " B", " T") }

func rate(perSecond float64) string {
	if perSecond >= 10 {
		return count(int64(math.Round(perSecond))) + "/s"
	}
	return rounded(perSecond) + "/s"
}

func size(n int) string { return scaled(float64(n), 1024, " B", " KiB", " MiB", " GiB") }

func span(d time.Duration) string { return verdict.Span(d) }

func relative(t time.Time) string {
	switch d := time.Since(t); {
	case d.Abs() < 2*time.Second:
		return "just now"
	case d < 0:
		return "in " + span(-d)
	default:
		return span(d) + " ago"
	}
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 MST") }

// plural puts n before the form that suits it.
func plural[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return exact(n) + " " + many
}

func lagRecords(l bridge.Lag) string {
	if !l.Counted {
		return unknown
	}
	return count(l.Records)
}

func lagAge(l bridge.Lag) string {
	if !l.Aged {
		return unknown
	}
	return span(l.Age)
}

// capital starts a sentence, unless its first word is an address.
func capital(s string) string {
	if first, _, _ := strings.Cut(s, " "); strings.Contains(first, "://") {
		return s
	}
	_, n := utf8.DecodeRuneInString(s)
	return strings.ToUpper(s[:n]) + s[n:]
}

// printable shows up to limit bytes on one line: as they are if they are plain
// text, and otherwise quoted, with escapes.
func printable(b []byte, limit int) string {
	head := prefix(b, limit)
	s := string(head)
	if !utf8.Valid(head) || strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) || len(bytes.TrimSpace(b)) != len(b) {
		s = strconv.Quote(s)
	}
	if len(head) < len(b) {
		s += "…"
	}
	return s
}

// prefix returns up to limit bytes, and does not split a character.
func prefix(b []byte, limit int) []byte {
	if len(b) <= limit {
		return b
	}
	end := limit
	for end > max(limit-utf8.UTFMax, 0) && !utf8.RuneStart(b[end]) {
		end--
	}
	return b[:end]
}

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

// some lists the first few names.
func some(names []string) string {
	const named = 4
	if len(names) > named {
		names = append(names[:named:named], exact(len(names)-named)+" more")
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}
