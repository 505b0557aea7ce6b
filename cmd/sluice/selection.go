package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/bridge/inbox"
	"sluice/connectors"
	"sluice/store"
	"sluice/timetext"
	"sluice/web"
)

// kinFlags select groups of dead letters.
type kinFlags struct {
	Group  []int64            `placeholder:"ID" help:"Only this group. May be repeated."`
	Bridge string             `placeholder:"NAME" help:"Only this bridge's dead letters."`
	Queue  connectors.Address `placeholder:"ADDRESS" help:"Only those from this dead-letter queue or topic."`
	Origin connectors.Address `placeholder:"ADDRESS" help:"Only those whose records were first at this address."`
}

func (f kinFlags) filter(state store.State) store.Filter {
	return store.Filter{Groups: f.Group, Bridge: strings.TrimSpace(f.Bridge), Queue: f.Queue, Origin: f.Origin, State: state}
}

type stateFlag struct {
	State store.State `default:"open" help:"open, replaying, replayed, discarded or gone."`
}

// selection selects dead letters. Each flag that is given narrows it.
type selection struct {
	IDs []int64 `arg:"" optional:"" name:"id" help:"Only these dead letters."`
	kinFlags
	Since    string `placeholder:"15m|TIME" help:"Only those that failed since then."`
	Until    string `placeholder:"15m|TIME" help:"Only those that failed before then."`
	Contains string `placeholder:"TEXT" help:"Only those with this text, in any letter case, in the record or the error."`
	Filter   string `placeholder:"EXPR" help:"Only those that meet this expression, such as 'value.total > 100'."`
	All      bool   `help:"Every dead letter that no other flag leaves out."`
}

func (s selection) query(state store.State) (q inbox.Query, err error) {
	q = inbox.Query{Filter: s.filter(state), Text: strings.TrimSpace(s.Contains), Expr: strings.TrimSpace(s.Filter)}
	q.IDs = s.IDs
	q.Since, q.Until, err = period(s.Since, s.Until, time.Now())
	return q, err
}

// stated is query for a command that changes what it selects, where a flag that was
// left out, or a variable that was empty, must not mean everything.
func (s selection) stated(state store.State) (inbox.Query, error) {
	q, err := s.query(state)
	narrowing := web.QueryValues(q)
	if narrowing.Del("state"); err == nil && len(narrowing) == 0 && !s.All {
		err = errors.New("nothing is selected: give ids, --group, --bridge, --queue, --origin, --since, --until, --contains or --filter, or --all for every dead letter")
	}
	return q, err
}

// period reads --since and --until. An end that is open is zero.
func period(sinceFlag, untilFlag string, now time.Time) (since, until time.Time, err error) {
	if sinceFlag != "" && !strings.EqualFold(sinceFlag, "earliest") {
		if since, err = timetext.Moment(sinceFlag, now); err != nil {
			return since, until, fmt.Errorf("--since: write earliest or a time: %w", err)
		}
	}
	if untilFlag != "" {
		if until, err = timetext.Moment(untilFlag, now); err != nil {
			return since, until, fmt.Errorf("--until: write now or a time: %w", err)
		}
	}
	if !until.IsZero() && since.After(until) {
		err = errors.New("--since is later than --until: swap them")
	}
	return since.UTC(), until.UTC(), err
}
