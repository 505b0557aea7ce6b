package inbox

import (
	"cmp"
	"context"
	"math"
	"time"

	"sluice/store"
)

const (
	// scanTime is how long a page looks for text or evaluates an expression.
	scanTime = 500 * time.Millisecond

	defaultPage, maxPage = 50, 1000
)

// Query selects dead letters. Each field that is set narrows it.
type Query struct {
	store.Filter
	// Text is looked for, in any letter case, in the key, value, headers, error and parts.
	Text string `json:"text,omitempty"`
	// Expr is a filter expression that the letter's record or one of its parts must
	// match. A bad one gives an *expr.Error.
	Expr string `json:"expr,omitempty"`
	// Key must be the whole key of the record, or of one of the parts.
	Key string `json:"-"`
}

// Select returns every match, newest first. A letter on which the expression fails is none.
func (in *Inbox) Select(ctx context.Context, q Query) ([]store.Hit, error) {
	s, err := in.newScan(q, math.MaxInt)
	if err != nil {
		return nil, err
	} else if s == nil {
		return in.opts.Store.Find(ctx, q.Filter, 0, math.MaxInt)
	}
	return s.run(ctx, 0, &Page{})
}

// Page is some of a query's matches, newest first.
type Page struct {
	Letters []store.DeadLetterSummary
	// Next is the cursor of what follows, or 0 at the end.
	Next int64
	// Total is the number of letters in the query's groups and state, before ids, time,
	// text and expression narrow them. Scanned of them were read for this page.
	Total, Scanned int64
	// Partial is set if the time for a scan ran out before the page was full.
	Partial bool
	// Unanswered counts the scanned letters on which the expression failed, and Why is
	// the first such failure.
	Unanswered int64
	Why        string
}

// Page returns up to limit matches (50 if that is not positive, and at most 1,000) from a
// cursor, which is 0 at first. With text or an expression it scans for half a second at most.
func (in *Inbox) Page(ctx context.Context, q Query, cursor int64, limit int) (p Page, err error) {
	limit = min(cmp.Or(max(limit, 0), defaultPage), maxPage)
	s, err := in.newScan(q, limit)
	if err != nil {
		return p, err
	}
	groups, err := in.opts.Store.Groups(ctx, q.Filter)
	if err != nil {
		return p, err
	}
	for _, g := range groups {
		p.Total += g.Counts[q.State]
	}
	var hits []store.Hit
	if s != nil {
		s.deadline = time.Now().Add(scanTime)
		hits, err = s.run(ctx, cursor, &p)
	} else if hits, err = in.opts.Store.Find(ctx, q.Filter, cursor, limit+1); len(hits) > limit {
		hits, p.Next = hits[:limit], hits[limit-1].ID
	}
	if err == nil {
		p.Letters, err = in.opts.Store.Summaries(ctx, store.IDs(hits))
	}
	return p, err
}
