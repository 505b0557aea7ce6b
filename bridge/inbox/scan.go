package inbox

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/bridge/expr"
	"sluice/codec"
	"sluice/store"
)

const (
	// A scan takes firstScan letters from the index, then twice as many each time, and deals
	// them out by scanBlock.
	firstScan, lastScan, scanBlock = 128, 16384, 1000
	// maxMatchers leaves pages one of the store's connections.
	maxMatchers = 3
)

// scan is the part of a query that the index cannot answer.
type scan struct {
	store  *store.Store
	codec  *codec.Codec
	filter store.Filter
	limit  int
	// deadline, if set, ends the scan once it has read a letter.
	deadline time.Time
	// idle holds the matchers that are not at work.
	idle   chan *matcher
	groups map[int64]kin
}

// kin is what matching needs of a group.
type kin struct {
	decoder *codec.Decoder
	cause   string
}

// verdict has an error if the expression failed on every record of the letter.
type verdict struct {
	reached, matched bool
	err              error
}

// newScan returns nil for a query that the index answers alone.
func (in *Inbox) newScan(q Query, limit int) (_ *scan, err error) {
	var filter *expr.Filter
	if strings.TrimSpace(q.Expr) != "" {
		if filter, err = expr.CompileLetterFilter(q.Expr); err != nil {
			return nil, fmt.Errorf("expression: %w", err)
		}
	} else if q.Text+q.Key == "" {
		return nil, nil
	}
	// An expression cannot read a variable without naming it.
	needs := func(variable string) bool { return q.Text != "" || strings.Contains(q.Expr, variable) }
	aspects := store.Aspects{Key: needs("key") || q.Key != "", Headers: needs("headers"), Detail: needs("error"), Time: strings.Contains(q.Expr, "time")}
	s := &scan{store: in.opts.Store, codec: in.opts.Codec, filter: q.Filter, limit: limit, idle: make(chan *matcher, min(runtime.GOMAXPROCS(0), maxMatchers))}
	for range cap(s.idle) {
		s.idle <- &matcher{Skimmer: s.store.Skimmer(aspects), key: q.Key, text: newCaseless(q.Text), filter: filter}
	}
	return s, nil
}

// run returns the matches below the cursor, and notes in p how far it got. It stops only
// before a letter, so that a cursor always has one behind it.
func (s *scan) run(ctx context.Context, cursor int64, p *Page) (matches []store.Hit, err error) {
	hits, err := s.store.Find(ctx, s.filter, cursor, firstScan)
	if err == nil {
		err = s.readGroups(ctx)
	}
	for n := 2 * firstScan; err == nil && len(hits) > 0; n = min(2*n, lastScan) {
		var verdicts []verdict
		round := hits
		if verdicts, hits, err = s.judge(ctx, round, n, p.Scanned == 0); err != nil {
			break
		}
		for i, v := range verdicts {
			if len(matches) == s.limit || !v.reached {
				p.Partial = len(matches) < s.limit
				return matches, nil
			}
			if p.Scanned, p.Next = p.Scanned+1, round[i].ID; v.matched {
				matches = append(matches, round[i])
			} else if v.err != nil {
				p.Unanswered, p.Why = p.Unanswered+1, cmp.Or(p.Why, v.err.Error())
			}
		}
	}
	if p.Next = 0; err != nil {
		return nil, err
	}
	return matches, nil
}

func (s *scan) readGroups(ctx context.Context) error {
	groups, err := s.store.Groups(ctx, s.filter)
	s.groups = make(map[int64]kin, len(groups))
	for _, g := range groups {
		s.groups[g.ID] = kin{s.codec.For(cmp.Or(g.Origin, g.Queue)), g.Cause}
	}
	return err
}

// judge matches the letters on several cores, and meanwhile finds the next n. If it is the
// first round, it reaches one letter whatever the time.
func (s *scan) judge(ctx context.Context, hits []store.Hit, n int, first bool) (verdicts []verdict, next []store.Hit, err error) {
	verdicts = make([]verdict, len(hits))
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(cap(s.idle))
	work.Go(func() (err error) {
		next, err = s.store.Find(ctx, s.filter, hits[len(hits)-1].ID, n)
		return err
	})
	for from := 0; from < len(hits); from += scanBlock {
		to := min(from+scanBlock, len(hits))
		work.Go(func() error { return s.judgeBlock(ctx, hits[from:to], verdicts[from:to], first && from == 0) })
	}
	err = work.Wait()
	return verdicts, next, err
}

func (s *scan) judgeBlock(ctx context.Context, hits []store.Hit, verdicts []verdict, first bool) (err error) {
	m := <-s.idle
	defer func() { s.idle <- m }()
	var bodies []store.Body
	for ids, i, read := store.IDs(hits), 0, 0; i < len(hits) && ctx.Err() == nil; i++ {
		if (i > 0 || !first) && !s.deadline.IsZero() && time.Until(s.deadline) < 0 {
			break
		}
		if i == read {
			if bodies, read, err = m.Read(ctx, ids[i:]); err != nil {
				return err
			}
			read += i
		}
		v := &verdicts[i]
		if v.reached = true; len(bodies) == 0 || bodies[0].ID != ids[i] {
			continue // It was pruned meanwhile.
		}
		if k, known := s.groups[hits[i].Group]; known {
			v.matched, v.err = m.match(ctx, &bodies[0], k)
		}
		bodies = bodies[1:]
	}
	return ctx.Err()
}
