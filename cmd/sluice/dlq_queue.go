package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/bridge/inbox"
	"sluice/connectors"
	"sluice/store"
	"sluice/web"
)

// queues lists the known queues, after a new search if one is asked for or the first has
// not counted them yet.
func (f serverFlag) queues(ctx context.Context, refresh bool) (list web.QueueList, err error) {
	uncounted := func(q web.Queue) bool { return q.CountedAt.IsZero() && q.Problem == "" }
	if list, err = f.knownQueues(ctx); err == nil && (refresh || list.Discovery.At.IsZero() || slices.ContainsFunc(list.Queues, uncounted)) {
		if err = f.post(ctx, "queues/discover", nil, &web.QueueList{}); err == nil {
			return f.knownQueues(ctx)
		}
	}
	return list, err
}

func (f serverFlag) knownQueues(ctx context.Context) (list web.QueueList, err error) {
	list.Queues, err = everyPage(ctx, f, "queues", nil, "after", func(p web.QueueList) ([]web.Queue, string) {
		list.Discovery = p.Discovery
		return p.Queues, p.NextAfter
	})
	return list, err
}

// warnUnloaded names the queues whose messages a query may have been meant to find, and cannot.
func (f serverFlag) warnUnloaded(ctx context.Context, q inbox.Query) {
	if q.State != store.StateOpen || len(q.IDs) > 0 || q.Bridge != "" {
		return
	}
	list, _ := f.knownQueues(ctx) // a warning is not worth a failure
	for _, queue := range list.Queues {
		whole := queue.Last != nil && queue.Last.Complete && !queue.Address.Kind.Traits().Log
		if meant := q.Queue == queue.Address || q.Queue.IsZero() && len(q.Groups) == 0; meant && !whole && queue.Messages > 0 {
			say("%s has messages that are not loaded: sluice dlq load %[1]s --all", queue.Address)
		}
	}
}

type queuesCommand struct {
	Refresh bool `help:"Search and count again first. That receives nothing."`
	apiFlags
}

func (c *queuesCommand) Run(ctx context.Context) error {
	list, err := c.queues(ctx, c.Refresh)
	if err != nil {
		return err
	}
	return c.print(list, func() {
		t := newTable("QUEUE", "MESSAGES", "FED BY", "LAST LOAD")
		for _, q := range list.Queues {
			messages := "unknown"
			if !q.CountedAt.IsZero() {
				messages = fmt.Sprint(q.Messages)
			}
			t.row(queueName(q), messages, feedersText(q), loadText(q))
		}
		t.Flush()
		for _, q := range list.Queues {
			showAdvice(q)
		}
		warnUnsearched(list.Discovery)
	})
}

func warnUnsearched(d inbox.Discovery) {
	for _, n := range d.Notes {
		if !n.Quiet {
			say("%s on %s was not searched in full: %s", n.Kind, n.Connection, n.Text)
		}
	}
}

func queueName(q web.Queue) string { return cmp.Or(q.Address.String(), q.ARN, q.Name) }

func feedersText(q web.Queue) string {
	var names []string
	for _, f := range q.Feeders {
		if f.Origin != "" && f.Consumer != "" {
			f.Origin += " → " + f.Consumer
		}
		names = append(names, cmp.Or(f.Origin, f.Consumer))
	}
	return strings.Join(names, ", ")
}

func loadText(q web.Queue) string {
	switch {
	case q.Loading != nil:
		return fmt.Sprintf("under way: %d of about %d", q.Loading.Seen, q.Loading.Expected)
	case q.Last != nil:
		return timeText(q.Last.Ended) + " " + cmp.Or(q.Last.Error, q.Last.Summary)
	}
	return "never"
}

func showAdvice(q web.Queue) {
	if q.Problem != "" {
		show("%s: %s", queueName(q), q.Problem)
	}
	for _, a := range q.Advice {
		show("%s: %s", queueName(q), a.Text)
	}
}

type loadCommand struct {
	Queue   connectors.Address `arg:"" help:"The dead-letter queue or topic."`
	All     bool               `help:"Copy every message. The default is a quick sample."`
	Custody bool               `help:"Move every message into Sluice, and delete it from its queue."`
	changeFlags
}

func (c *loadCommand) Run(ctx context.Context) error {
	q, err := c.find(ctx)
	if err != nil {
		return err
	}
	mode, plan := c.plan(q)
	ok, err := c.confirm(ctx, q, func() {
		show("%s", plan)
		showAdvice(q)
		c.showWhereabouts(ctx, c.Queue)
	})
	if !ok {
		return err
	}
	if q, err = c.load(ctx, mode); err != nil {
		return err
	}
	if err := c.print(q, func() { show("%s", q.Last.Summary) }); err != nil {
		return err
	}
	switch {
	case q.Last.Error != "":
		return fmt.Errorf("load %s: %s", c.Queue, q.Last.Error)
	case mode != inbox.Sample && !q.Last.Complete:
		return fmt.Errorf("the load did not reach every message of %s", c.Queue)
	}
	return nil
}

// find searches anew for a queue that is not known, since it may have just been made.
func (c *loadCommand) find(ctx context.Context) (web.Queue, error) {
	for _, refresh := range []bool{false, true} {
		list, err := c.queues(ctx, refresh)
		if err != nil {
			return web.Queue{}, err
		}
		if i := slices.IndexFunc(list.Queues, func(q web.Queue) bool { return q.Address == c.Queue }); i >= 0 {
			return list.Queues[i], nil
		}
		if refresh {
			warnUnsearched(list.Discovery)
		}
	}
	return web.Queue{}, fmt.Errorf("%s is %w: sluice dlq queues lists those that are, and dead_letter_queues in the config file adds one", c.Queue, inbox.ErrUnknownQueue)
}

func (c *loadCommand) plan(q web.Queue) (inbox.Mode, string) {
	effect := "They stay in the queue, but are hidden meanwhile, and their receive counts rise."
	if c.Queue.Kind.Traits().Log {
		effect = "The topic is only read."
	}
	switch {
	case c.Custody:
		return inbox.Custody, fmt.Sprintf("Move the messages of %s (about %d) into Sluice. Each is deleted from the queue once its copy is on disk.", c.Queue, q.Messages)
	case c.All:
		return inbox.All, fmt.Sprintf("Copy the messages of %s (about %d). %s", c.Queue, q.Messages, effect)
	}
	return inbox.Sample, fmt.Sprintf("Copy a sample of about %d of the messages of %s (about %d). %s", inbox.SampleSize, c.Queue, q.Messages, effect)
}

// load returns the queue with its Last load, which is this one. An interrupt cancels it.
func (c *loadCommand) load(ctx context.Context, mode inbox.Mode) (q web.Queue, err error) {
	var line statusLine
	defer line.clear()
	path := web.QueuePath(c.Queue)
	if err := c.post(ctx, path+"/load", web.LoadRequest{Mode: mode}, &q); err != nil {
		return q, err
	}
	begun := cmp.Or(q.Loading, q.Last)
	for began := time.Now(); q.Loading != nil && err == nil; {
		line.draw(q.Loading.Seen, q.Loading.Expected, "loading")
		_ = connectors.Sleep(ctx, pollPause(began)) // the call sees the interrupt
		q = web.Queue{}
		err = c.get(ctx, path, nil, &q)
	}
	switch {
	case ctx.Err() != nil:
		return q, cmp.Or(c.post(context.WithoutCancel(ctx), path+"/cancel-load", nil, &q), errors.New("the load is cancelled; what it copied stays"))
	case err == nil && (q.Last == nil || q.Last.Started.Before(begun.Started)):
		err = errors.New("the server restarted during the load; what it copied stays, so load again")
	}
	return q, err
}
