// Package timetext reads durations and times as people type them.
package timetext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var days = regexp.MustCompile(`^(\d{1,4}(?:\.\d+)?)d(.*)$`)

// Duration reads a span such as 90s, 15m, 1h30m or 7d. It is never negative.
func Duration(text string) (time.Duration, error) {
	spelled := strings.ReplaceAll(text, " ", "")
	// A capital M may mean months.
	spelled = strings.NewReplacer("D", "d", "H", "h", "S", "s").Replace(spelled)
	if parts := days.FindStringSubmatch(spelled); parts != nil {
		n, _ := strconv.ParseFloat(parts[1], 64)
		spelled = strconv.FormatFloat(n*24, 'f', -1, 64) + "h" + parts[2]
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%.64q is not a duration: write a number and a unit, as in 90s, 15m, 1h or 7d", text)
	}
	return d, nil
}

// Time reads an RFC 3339 time, whose seconds are optional, whose T may be a space
// and whose Z may be UTC, as on the pages, or a date, which starts at midnight UTC.
func Time(text string) (time.Time, error) {
	spelled := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), "UTC", "Z", 1)
	spelled = strings.ReplaceAll(strings.Replace(spelled, " ", "T", 1), " ", "")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", time.DateOnly} {
		if t, err := time.Parse(layout, spelled); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%.64q is not a time with a zone, such as 2026-03-01T12:00:00Z, or a date, such as 2026-03-01", text)
}

// Moment reads a [Time], "now", or how long before now it was, as in 15m or 15m ago.
func Moment(text string, now time.Time) (time.Time, error) {
	if strings.EqualFold(strings.TrimSpace(text), "now") {
		return now, nil
	}
	if ago, err := Duration(strings.TrimSuffix(text, "ago")); err == nil {
		return now.Add(-ago), nil
	}
	t, err := Time(text)
	if err != nil {
		return t, fmt.Errorf("%w, or how long ago, such as 15m", err)
	}
	return t, nil
}
