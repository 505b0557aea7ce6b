package views

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/bridge"
	"sluice/bridge/catalog"
	"sluice/bridge/monitor"
	"sluice/bridge/verdict"
	"sluice/connectors"
)

const (
	consumersURL = "/consumers"
	// listedLanes is how many partitions or shards a page has, unless it is asked for all.
	listedLanes = 100
)

// ConsumerURL is the address of a consumer group's page.
func ConsumerURL(connection, group string) string { return monitor.GroupPath(connection, group) }

// CatalogList is what the lists of streams and of consumer groups share.
type CatalogList struct {
	Fleet Fleet
	Query catalog.Query
	// Systems are all that the list can show, whatever its filters.
	Systems []catalog.System
	path    string
	// usual is the sort of a query that names none.
	usual string
}

// link is the list's address with a change, which leads back to its first page.
func (l CatalogList) link(change func(*catalog.Query)) string {
	q := l.Query
	q.After = ""
	change(&q)
	params := url.Values{}
	for name, value := range map[string]string{
		"q": q.Text, "system": when(l.path != consumersURL, string(q.Kind)), "connection": q.Connection, "sort": when(q.Sort != l.usual, q.Sort), "after": q.After,
	} {
		if value != "" {
			params.Set(name, value)
		}
	}
	return withAll(l.path, params)
}

func (l CatalogList) page(after string) string {
	return l.link(func(q *catalog.Query) { q.After = after })
}

// filters are the parameters that a new text keeps.
func (l CatalogList) filters() url.Values {
	_, query, _ := strings.Cut(l.link(func(q *catalog.Query) { q.Text = "" }), "?")
	params, _ := url.ParseQuery(query) // link made it.
	return params
}

// order is the value of aria-sort for a column, and the address that sorts by it.
func (l CatalogList) order(column string) (way, address string) {
	by, reversed := strings.CutPrefix(cmp.Or(l.Query.Sort, l.usual), "-")
	way = "none"
	if by == column {
		way = cmp.Or(when(reversed == (column == catalog.ByName), "descending"), "ascending")
	}
	return way, l.link(func(q *catalog.Query) { q.Sort = when(by == column && !reversed, "-") + column })
}

func (l CatalogList) kinds() []connectors.Kind {
	return slices.DeleteFunc(slices.Clone(catalog.Kinds), func(k connectors.Kind) bool {
		return !slices.ContainsFunc(l.Systems, func(s catalog.System) bool { return s.Kind == k })
	})
}

func (l CatalogList) connections() (names []string) {
	for _, s := range l.Systems {
		names = append(names, s.Connection)
	}
	return slices.Compact(names)
}

// shown is the systems that pass the filters.
func (l CatalogList) shown() []catalog.System {
	return slices.DeleteFunc(slices.Clone(l.Systems), func(s catalog.System) bool {
		return cmp.Or(l.Query.Kind, s.Kind) != s.Kind || cmp.Or(l.Query.Connection, s.Connection) != s.Connection
	})
}

// reading is true while a system has not yet answered once.
func (l CatalogList) reading() bool {
	return slices.ContainsFunc(l.shown(), func(s catalog.System) bool { return s.At.IsZero() && s.Problem == nil })
}

// readAt is the time of the oldest figures among the systems that answer.
func (l CatalogList) readAt() (oldest time.Time) {
	for _, s := range l.shown() {
		if s.Problem == nil && !s.At.IsZero() && (oldest.IsZero() || s.At.Before(oldest)) {
			oldest = s.At
		}
	}
	return oldest
}

// systemTrouble is why some of a connection's rows or figures are missing or old.
type systemTrouble struct {
	look    look
	reasons []string
	// since is the time of the oldest rows that are still shown, if any are.
	since time.Time
}

// troubles tells of failed systems, and of those of the parts that are withheld.
func (l CatalogList) troubles(parts ...connectors.Part) (all []systemTrouble) {
	failed := map[string][]catalog.System{}
	var withheld []systemTrouble
	for _, s := range l.shown() {
		switch {
		case s.Unused:
		case s.Problem != nil:
			failed[s.Connection] = append(failed[s.Connection], s)
		default:
			for _, part := range parts {
				if err := s.Withheld[part]; err != nil {
					title := s.Kind.Traits().Title + " on " + s.Connection + " is missing its " + string(part)
					withheld = append(withheld, systemTrouble{look: look{warn, "alert", title}, reasons: []string{err.Error()}})
				}
			}
		}
	}
	for _, name := range l.connections() {
		if systems := failed[name]; len(systems) > 0 {
			all = append(all, listingTrouble(systems))
		}
	}
	all = append(all, withheld...)
	slices.SortStableFunc(all, func(a, b systemTrouble) int { return a.look.compare(b.look) })
	return all
}

// listingTrouble tells of one connection's failed systems together.
func listingTrouble(systems []catalog.System) systemTrouble {
	t := systemTrouble{look: look{tone: idle, icon: "lock"}}
	var titles []string
	for _, s := range systems {
		titles, t.reasons = append(titles, s.Kind.Traits().Title), append(t.reasons, connectors.Plainly(s.Problem))
		if !s.Unlisted() {
			t.look.tone, t.look.icon = bad, "alert"
		}
		if !s.At.IsZero() && (t.since.IsZero() || s.At.Before(t.since)) {
			t.since = s.At
		}
	}
	t.look.word, t.reasons = some(titles)+" on "+systems[0].Connection+" cannot be listed", slices.Compact(t.reasons)
	return t
}

// unread is true if none of the systems answers.
func (l CatalogList) unread() bool {
	return !slices.ContainsFunc(l.shown(), func(s catalog.System) bool { return s.Problem == nil })
}

// unused is the systems that the connections seem not to be meant for.
func (l CatalogList) unused() []catalog.System {
	return slices.DeleteFunc(l.shown(), func(s catalog.System) bool { return !s.Unused })
}

// census counts the streams of each system.
func (l CatalogList) census() string {
	var parts []string
	for _, kind := range l.kinds() {
		var n int
		for _, s := range l.Systems {
			if s.Kind == kind {
				n += s.Streams
			}
		}
		if t := kind.Traits(); n > 0 {
			parts = append(parts, plural(n, t.Title+" "+t.Noun, t.Title+" "+t.Noun+"s"))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "Nothing so far") + " on " + plural(len(l.connections()), "connection", "connections") + "."
}

// figure formats what may be unknown.
func figure[T any](n *T, format func(T) string) string {
	if n == nil {
		return unknown
	}
	return format(*n)
}

func storedSize(bytes int64) string {
	return scaled(float64(bytes), 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB")
}

func waitedFor(d time.Duration) string { return cmp.Or(when(d == 0, "0 s"), span(d)) }

func retentionOf(s connectors.StreamInfo) string {
	switch {
	case s.Forever:
		return "For ever"
	case s.Retention == 0:
		return unknown
	}
	return span(s.Retention)
}

func progressAge(p catalog.Progress) string {
	if !p.Lag.Aged {
		return unknown
	}
	return when(p.Estimated, "≈ ") + waitedFor(p.Lag.Age)
}

func progressRate(p catalog.Progress, perSecond float64) string {
	return cmp.Or(when(!p.Verdict.Inflow, unknown), rate(perSecond))
}

func catchUp(v verdict.Verdict) string {
	switch v.Kind {
	case verdict.CatchingUp:
		return span(v.CatchUp)
	case verdict.FallingBehind, verdict.Stalled:
		return "never"
	}
	return unknown
}

// ConsumerVerdict is the bridge's own for a group that only shows a bridge's progress, since
// that knows of pauses and blocks.
func (f Fleet) ConsumerVerdict(g *catalog.Group, p catalog.Progress) verdict.Verdict {
	if g.Bridge == "" {
		return p.Verdict
	}
	if i := slices.IndexFunc(f, func(b bridge.Status) bool { return b.Name == g.Bridge && b.From.Connection == g.Connection }); i >= 0 {
		p.Verdict.Kind, p.Verdict.Reason = f[i].Verdict.Kind, f[i].Verdict.Reason
	}
	return p.Verdict
}

// percent is a length in a drawing.
func percent(share float64) string {
	return strconv.FormatFloat(100*min(max(share, 0), 1), 'f', 3, 64) + "%"
}
