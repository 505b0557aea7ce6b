package views

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/bridge/expr"
	"sluice/bridge/search"
	"sluice/connectors"
	"sluice/store"
)

// SearchParams are those that say what a search looks for, and that a saved one keeps.
var SearchParams = []string{"text", "key", "header", "expr", "since", "until", "lane", "all", "decode", "limit"}

// longestCursor leaves room for the rest of an address, within what a server takes.
const longestCursor = 12 << 10

// RecordsData is the Records tab of a stream. At most one of Page and Run is set.
type RecordsData struct {
	Fleet   Fleet
	Address connectors.Address
	// Form holds the parameters that are not empty.
	Form Form
	// Fault is set if the mistake lies in the expression.
	Fault *expr.Error
	Saved []store.SavedSearch

	Page *search.Page
	// Rows are those of the Page, in the order in which they are shown.
	Rows []search.Row
	Run  *search.RunState
	// Forgotten says that the address names a run that is no longer kept.
	Forgotten bool

	// Queue is the state of an SQS queue.
	Queue    *connectors.QueueState
	ReadOnly bool
}

// Records browses, searches or follows an address.
func Records(d RecordsData) *Page {
	p := &Page{title: "Records of " + d.Address.Name, section: streamsSection, fleet: d.Fleet}
	if d.Run == nil || !d.Run.Running() {
		p.live = recordsPage(&d)
		return p
	}
	p.live, p.stream = recordsPage(&d), eventsURL(d.self())
	if !d.Run.Paused {
		p.still = reloadWithoutScript()
	}
	return p
}

// only keeps the named parameters.
func (d *RecordsData) only(names ...string) url.Values {
	kept := url.Values{}
	for _, name := range names {
		if value := d.Form.Get(name); value != "" {
			kept.Set(name, value)
		}
	}
	return kept
}

func (d *RecordsData) self() string { return RecordsURL(d.Address, d.Form.Values) }

// again is the address of the same search or tail, run anew.
func (d *RecordsData) again() string {
	return with(RecordsURL(d.Address, d.only(SearchParams...)), "live", d.Form.Get("live"))
}

func (d *RecordsData) browse(name, value string) string {
	return with(RecordsURL(d.Address, d.only("lane", "decode", "limit")), name, value)
}

// Ascending reports whether a page of records was reached from an earlier point, and so
// starts with its oldest.
func Ascending(params url.Values) bool {
	return params.Get("order") == "oldest" || params.Get("since")+params.Get("at") != ""
}

// turn is the address of the page on one side of a cursor.
func (d *RecordsData) turn(side string, c search.Cursor) string {
	return with(d.browse(side, string(c)), "order", when(Ascending(d.Form.Values), "oldest"))
}

func (d *RecordsData) tailURL(paused bool) string {
	return with(RecordsURL(d.Address, d.only(slices.Concat(SearchParams, []string{"live", "run"})...)), "paused", when(paused, "1"))
}

// fixed is the search with the times that it had when it ran.
func (d *RecordsData) fixed() url.Values {
	params := d.only("text", "key", "header", "expr", "decode", "all", "after", "lane", "since")
	if d.Run != nil {
		period := d.Run.Query.Period(d.Run.Began)
		for name, t := range map[string]time.Time{"since": period.Since, "until": period.Until} {
			if params.Del(name); !t.IsZero() {
				params.Set(name, t.UTC().Format(time.RFC3339Nano))
			}
		}
	}
	return params
}

func (d *RecordsData) exportURL(format string) string {
	params := d.fixed()
	params.Del("after")
	params.Set("format", format)
	return withAll(StreamURL(d.Address)+"/records/export", params)
}

// replayURL leads to the form of a range, bounded by what the search read.
func (d *RecordsData) replayURL() string {
	params := d.fixed()
	params.Del("all")
	params.Del("lane")
	params.Set("from", d.Address.String())
	params.Set("through", string(d.Run.Coverage.Next))
	return withAll(rangeURL, params)
}

func (d *RecordsData) laneWord() string { return capital(d.Address.Kind.Traits().Lane) }

func (d *RecordsData) placeWord() string {
	if d.Address.Kind.Traits().Sequenced {
		return "Sequence number"
	}
	return "Offset"
}

// folded reports whether a narrow screen may hide all fields but the first.
func (d *RecordsData) folded() bool {
	return len(d.only("key", "header", "expr", "since", "until", "lane", "decode")) == 0
}

// pointAt splits an expression's line at its fault.
func pointAt(source string, fault *expr.Error) (before, at, after string) {
	lines := strings.Split(source, "\n")
	line := []rune(lines[min(fault.Line, len(lines))-1] + " ")
	i := min(fault.Column, len(line)) - 1
	return string(line[:i]), string(line[i]), string(line[i+1:])
}

func runLook(run *search.RunState) look {
	switch c := &run.Coverage; {
	case run.Err != nil:
		return look{bad, "stop", "Failed"}
	case !run.Running() && run.Query.Follow:
		return look{idle, "stop", "Ended"}
	case run.Paused:
		return look{idle, "pause", "Paused"}
	case run.Running() && !run.Opened:
		return look{idle, "clock", "Connecting"}
	case run.Query.Follow:
		return look{good, "overview", "Live"}
	case run.Running():
		return look{idle, "search", "Searching"}
	case c.Complete():
		return look{good, "check", "Complete"}
	}
	return look{warn, "alert", "Stopped early"}
}

var tailEndings = map[search.Stop]string{
	search.StopEnd:       "There is no more to follow.",
	search.StopTime:      "A live tail ends by itself after " + span(search.TailTime) + ".",
	search.StopUnwatched: "It ended because its page was closed or hidden.",
	search.StopCancelled: "It was stopped.",
}

// tailEnding says why a tail ended, unless its error does, and what its list lacks.
func tailEnding(run *search.RunState) string {
	return strings.TrimSpace(tailEndings[run.Coverage.Stop] + when(run.LeftOut > 0, " These are a sample: "+exact(run.LeftOut)+" were left out."))
}

// pace says how much a search has read, and how fast.
func pace(c *search.Coverage) string {
	if c.Elapsed < time.Second {
		return size(int(c.Bytes)) + " in " + exact(c.Elapsed.Milliseconds()) + " ms"
	}
	return size(int(c.Bytes)) + " in " + span(c.Elapsed) + ", " + rate(float64(c.Scanned)/c.Elapsed.Seconds())
}
