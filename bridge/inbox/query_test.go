package inbox_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/bridge/expr"
	"sluice/bridge/inbox"
	"sluice/connectors"
	"sluice/store"
)

// parked makes a bridge's letters, of which each third has another cause.
func parked(n int) []store.DeadLetter {
	letters := make([]store.DeadLetter, n)
	for i := range letters {
		l := &letters[i]
		l.Record = connectors.Record{Key: fmt.Append(nil, "c-", i), Value: fmt.Appendf(nil, `{"n":%d}`, i), Offset: int64(i)}
		l.Bridge, l.Holder, l.Lane, l.FailedAt, l.Cause = "orders", "orders", "0", time.Now(), "too large"
		if i%3 == 0 {
			l.Cause = "refused"
		}
	}
	return letters
}

// offline is an inbox with no connection, on a store with the letters.
func offline(t testing.TB, letters []store.DeadLetter) (*inbox.Inbox, *store.Store) {
	s := openStore(t)
	must(s.Add(t.Context(), letters))
	return inbox.New(inbox.Options{Store: s}), s
}

func TestPagesAndSelectAgree(t *testing.T) {
	t.Parallel()
	letters := parked(700)
	letters[1].Detail = "Über Limit"
	letters[2].Record.Headers = []connectors.Header{{Key: "trace", Value: []byte("über")}}
	letters[3].Record.Value = []byte("a pointer")
	letters[3].Parts = []store.Part{{Record: connectors.Record{Value: []byte(`{"n":-1,"at":"ÜBER"}`)}}}
	letters[4].Record.Time, letters[4].Record.Key, letters[5].Record.Value = time.Unix(77, 0), nil, nil
	for i := 600; i < 610; i++ {
		letters[i].Detail = strings.Repeat("x", 500<<10)
	}
	in, _ := offline(t, letters)
	for _, c := range []struct {
		query inbox.Query
		want  int
	}{
		{inbox.Query{}, 700},
		{inbox.Query{Text: "über"}, 3},
		{inbox.Query{Text: "C-69"}, 11},
		{inbox.Query{Key: "c-69"}, 1},
		{inbox.Query{Expr: "value.n < 0"}, 1},
		{inbox.Query{Expr: `error.contains("Limit")`}, 1},
		{inbox.Query{Expr: `error.size() > 1000`}, 10},
		{inbox.Query{Expr: `key == "c-7" || key == null`}, 3},
		{inbox.Query{Expr: `"trace" in headers`}, 1},
		{inbox.Query{Expr: `time == timestamp(77)`}, 1},
		{inbox.Query{Expr: `text == null`}, 1},
		{inbox.Query{Filter: store.Filter{Groups: []int64{1}}, Expr: "value.n > 3"}, 232},
		{inbox.Query{Text: "refused", Expr: "value.n >= 100"}, 200},
		{inbox.Query{Filter: store.Filter{Bridge: "other"}, Text: "n"}, 0},
	} {
		var paged []int64
		for cursor, more := int64(0), true; more; more = cursor != 0 {
			page := must(in.Page(t.Context(), c.query, cursor, 50))
			for _, l := range page.Letters {
				paged = append(paged, l.ID)
			}
			cursor = page.Next
		}
		if selected := store.IDs(must(in.Select(t.Context(), c.query))); len(selected) != c.want || !slices.Equal(paged, selected) {
			t.Errorf("%+v selects %d and pages %d, want %d", c.query, len(selected), len(paged), c.want)
		}
	}
	if page := must(in.Page(t.Context(), inbox.Query{Expr: "value.typo == 1"}, 0, 0)); page.Total != 700 || page.Unanswered != page.Scanned || page.Why != `the field "typo" is missing` {
		t.Errorf("got %+v", page)
	}
	_, err := in.Page(t.Context(), inbox.Query{Expr: "value.n = 1"}, 0, 0)
	if fault, ok := errors.AsType[*expr.Error](err); !ok || fault.Column != 9 {
		t.Errorf("got %v", err)
	}
	groups := must(in.Groups(t.Context(), store.Filter{}))
	if len(groups) != 2 || groups[0].Cause != "too large" || groups[1].Trend[inbox.TrendSpans-1] != 234 {
		t.Errorf("got %+v", groups)
	}
}

func TestATimeSelectsExactlyEvenAfterPruning(t *testing.T) {
	t.Parallel()
	letters, start := parked(300), time.Now().Add(-30*24*time.Hour).Truncate(time.Second)
	minute := func(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }
	for i := range letters {
		letters[i].FailedAt = minute(i * 7 % 300)
	}
	in, s := offline(t, letters[:150])
	must(s.Add(t.Context(), letters[150:]))
	check(t, s.Prune(t.Context(), time.Now()))
	for want, f := range map[int]store.Filter{
		287: {Since: minute(13)}, 14: {Until: minute(13)}, 3: {Since: minute(101), Until: minute(103)}, 0: {Since: minute(300)},
	} {
		if got := len(must(in.Select(t.Context(), inbox.Query{Filter: f}))); got != want {
			t.Errorf("%+v selects %d, want %d", f, got, want)
		}
	}
}

func BenchmarkAMillionLetters(b *testing.B) {
	in, s := offline(b, nil)
	for round := range 100 {
		letters := parked(10_000)
		for i := range letters {
			letters[i].Generation, letters[i].Pattern = int64(round), fmt.Sprint("pattern ", i%10)
			letters[i].FailedAt = time.Now().Add(time.Duration(round-100) * time.Hour)
			letters[i].Record.Value = fmt.Appendf(nil, `{"n":%d,"pad":"%0200d"}`, i, 0)
		}
		must(s.Add(b.Context(), letters))
	}
	for name, page := range map[string]func(){
		"first page":  func() { must(in.Page(b.Context(), inbox.Query{}, 0, 50)) },
		"middle page": func() { must(in.Page(b.Context(), inbox.Query{}, 500_000, 50)) },
		"group":       func() { must(in.Page(b.Context(), inbox.Query{Filter: store.Filter{Groups: []int64{3}}}, 0, 50)) },
		"groups":      func() { must(in.Groups(b.Context(), store.Filter{})) },
		"common text": func() { must(in.Page(b.Context(), inbox.Query{Text: "refused"}, 0, 50)) },
		"old hours": func() {
			must(in.Page(b.Context(), inbox.Query{Filter: store.Filter{Until: time.Now().Add(-90 * time.Hour)}}, 0, 50))
		},
		"empty hour": func() { must(in.Page(b.Context(), inbox.Query{Filter: store.Filter{Since: time.Now()}}, 0, 50)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				page()
			}
		})
	}
	for name, q := range map[string]inbox.Query{"rare text": {Text: "nowhere"}, "rare field": {Expr: "value.n < 0"}} {
		b.Run(name, func(b *testing.B) {
			var scanned int64
			for b.Loop() {
				scanned += must(in.Page(b.Context(), q, 0, 50)).Scanned
			}
			b.ReportMetric(float64(scanned)/b.Elapsed().Seconds(), "letters/s")
		})
	}
}
