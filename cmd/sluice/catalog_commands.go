package main

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"sluice/views"
	"sluice/web"
)

type catalogCommands struct {
	Streams   streamsCommand `cmd:"" help:"List the topics, streams and queues that a running Sluice sees."`
	Consumers struct {
		List  consumersCommand `cmd:"" default:"withargs" help:"List the Kafka consumer groups, the worst first."`
		Show  consumerCommand  `cmd:"" help:"Show a group's lag in each partition."`
		Reset resetCommand     `cmd:"" help:"Move a stopped group's offsets."`
	} `cmd:"" help:"Follow Kafka consumer groups, and reset their offsets."`
}

// catalogFlags choose and order the rows of a list.
type catalogFlags struct {
	Contains   string `placeholder:"WORDS" help:"Only those that have every word in their name or connection."`
	Connection string `placeholder:"NAME" help:"Only those of this connection."`
	apiFlags
}

func (f catalogFlags) query(sort string) url.Values {
	return url.Values{"q": {f.Contains}, "connection": {f.Connection}, "sort": {sort}, "limit": {"1000"}}
}

// sayIncomplete tells of the systems whose rows are missing or old.
func sayIncomplete(systems []web.System) {
	for _, s := range systems {
		switch {
		case s.Unused:
		case s.Problem != "":
			say("%s on %s cannot be listed, so its rows are missing or old: %s", s.System.Traits().Title, s.Connection, s.Problem)
		case s.ReadAt.IsZero():
			say("%s on %s is still being read", s.System.Traits().Title, s.Connection)
		}
	}
}

// cell is a figure, or a dash if it is unknown.
func cell[T any](format string, n *T) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprintf(format, *n)
}

func ageCell(s *float64) string {
	if s == nil {
		return "-"
	}
	return seconds(*s).String()
}

type streamsCommand struct {
	System string `placeholder:"kafka|kinesis|sqs|sns|lake" help:"Only those of this system."`
	Sort   string `default:"name" enum:"name,lanes,records,size,in,backlog,age" help:"One of ${enum}."`
	catalogFlags
}

func (c *streamsCommand) Run(ctx context.Context) (err error) {
	var list web.StreamList
	query := c.query(c.Sort)
	query.Set("system", c.System)
	list.Streams, err = everyPage(ctx, c.serverFlag, "streams", query, "after", func(page web.StreamList) ([]web.Stream, string) {
		list.Matched, list.Systems = page.Matched, page.Systems
		return page.Streams, page.NextAfter
	})
	if err != nil {
		return err
	}
	sayIncomplete(list.Systems)
	return c.print(list, func() {
		t := newTable("ADDRESS", "RECORDS", "BYTES", "IN/S", "BACKLOG", "BEHIND")
		for _, s := range list.Streams {
			t.row(s.Address, cell("%d", s.Records), cell("%d", s.Bytes), cell("%.1f", s.RateIn), cell("%d", s.Backlog), ageCell(s.AgeSeconds))
		}
		t.Flush()
	})
}

type consumersCommand struct {
	Sort string `default:"verdict" enum:"verdict,name,members,lag,age,in,out" help:"One of ${enum}."`
	catalogFlags
}

func (c *consumersCommand) Run(ctx context.Context) (err error) {
	var list web.ConsumerList
	list.Consumers, err = everyPage(ctx, c.serverFlag, "consumers", c.query(c.Sort), "after", func(page web.ConsumerList) ([]web.Consumer, string) {
		list.Matched, list.Systems = page.Matched, page.Systems
		return page.Consumers, page.NextAfter
	})
	if err != nil {
		return err
	}
	sayIncomplete(list.Systems)
	return c.print(list, func() {
		t := newTable("CONNECTION", "GROUP", "VERDICT", "LAG", "BEHIND", "IN/S", "OUT/S", "CATCHES UP")
		for _, g := range list.Consumers {
			t.row(g.Connection, g.Name, g.Verdict, cell("%d", g.Lag.Records), ageCell(g.Lag.Seconds), cell("%.1f", g.RateIn), cell("%.1f", g.RateOut), ageCell(g.CatchUpSeconds))
		}
		t.Flush()
	})
}

type consumerArgs struct {
	Connection string `arg:"" help:"The Kafka connection's name."`
	Group      string `arg:"" help:"The consumer group's name."`
}

func (a consumerArgs) path() string { return views.ConsumerURL(url.PathEscape(a.Connection), a.Group) }

type consumerCommand struct {
	consumerArgs
	apiFlags
}

func (c *consumerCommand) Run(ctx context.Context) error {
	var g web.ConsumerDetails
	if err := c.get(ctx, c.path(), nil, &g); err != nil {
		return err
	}
	return c.print(g, func() {
		show("%s: %s. %s Read at %s.", g.Name, g.Verdict, g.Reason, timeText(g.ReadAt))
		t := newTable("TOPIC", "PARTITION", "COMMITTED", "LAG", "BEHIND", "MEMBER")
		for _, topic := range g.Topics {
			for _, p := range topic.Partitions {
				t.row(topic.Name, p.Partition, cell("%d", p.Committed), cell("%d", p.Lag.Records), ageCell(p.Lag.Seconds), p.Member)
			}
		}
		t.Flush()
	})
}

type resetCommand struct {
	consumerArgs
	To        string `required:"" xor:"target" placeholder:"earliest|latest|15m|TIME" help:"Where to read on from."`
	Offset    string `required:"" xor:"target" placeholder:"N" help:"The offset to read on from."`
	Topic     string `help:"Only this topic. The default is all in which the group has offsets."`
	Partition string `placeholder:"N" help:"Only this partition of the topic."`
	changeFlags
}

func (c *resetCommand) Run(ctx context.Context) error {
	query := url.Values{"to": {c.To}, "offset": {c.Offset}, "topic": {c.Topic}, "partition": {c.Partition}}
	if c.Offset != "" {
		query.Set("to", "offset")
	}
	var preview, done web.Reset
	if err := c.get(ctx, c.path()+"/reset", query, &preview); err != nil {
		return err
	}
	ok, err := c.confirm(ctx, preview, func() {
		show("Reset %s on %s (%s). %s.", c.Group, c.Connection, strings.Join(preview.Brokers, ", "), views.ResetConsequence(preview.Again, preview.Skipped))
		t := newTable("TOPIC", "PARTITION", "FROM", "TO")
		for _, m := range preview.Moves {
			t.row(m.Topic, m.Partition, cell("%d", m.From), m.To)
		}
		t.Flush()
	})
	if !ok {
		return err
	}
	if err := c.post(ctx, c.path()+"/reset", web.ResetRequest{Preview: preview.Preview}, &done); err != nil {
		return err
	}
	return c.print(done, func() { show("%s is reset in %s", c.Group, counted(int64(len(done.Moves)), "partition")) })
}
