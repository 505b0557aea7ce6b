package timetext_test

import (
	"strings"
	"testing"
	"time"

	"sluice/timetext"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestMomentsAsPeopleTypeThem(t *testing.T) {
	for text, ago := range map[string]time.Duration{
		"Now":                        0,
		"15m":                        15 * time.Minute,
		"15m ago":                    15 * time.Minute,
		"1.5D":                       36 * time.Hour,
		"2026-03-01":                 12 * time.Hour,
		"2026-03-01t11:00z":          time.Hour,
		"2026-03-01 11:00:00 UTC":    time.Hour,
		" 2026-03-01 12:00:00 +0100": time.Hour,
	} {
		if got, err := timetext.Moment(text, noon); err != nil || noon.Sub(got) != ago {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "15", "-15m", "1M", "03/01/2026", "2026-03-01 12:00:00"} {
		if _, err := timetext.Moment(text, noon); err == nil || !strings.Contains(err.Error(), "is not a time with a zone") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzMoment(f *testing.F) {
	f.Add("1d12h ago")
	f.Add("2026-03-01 12:00:00.5+01:00")
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := timetext.Duration(text); err == nil && d < 0 {
			t.Errorf("%q is %v", text, d)
		}
		got, err := timetext.Moment(text, noon)
		if want, strict := time.Parse(time.RFC3339, text); strict == nil && (err != nil || !got.Equal(want)) {
			t.Errorf("%q: got %v, %v, want %v", text, got, err, want)
		}
	})
}
