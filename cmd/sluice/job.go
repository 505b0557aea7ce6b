package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"time"

	"sluice/bridge/replay"
	"sluice/connectors"
	"sluice/web"
)

// jobFlags are those of a command that starts a job, or goes on with one.
type jobFlags struct {
	Detach bool `help:"Return once the job has started. It runs in the server either way."`
	changeFlags
}

func jobPath(id int64, verb string) string { return fmt.Sprintf("replays/%d%s", id, verb) }

func (f serverFlag) job(ctx context.Context, id int64) (job web.Replay, err error) {
	err = f.get(ctx, jobPath(id, ""), nil, &job)
	return job, err
}

func (f serverFlag) control(ctx context.Context, id int64, verb string, body any) (job web.Replay, err error) {
	err = f.post(ctx, jobPath(id, "/"+verb), body, &job)
	return job, err
}

// launch previews a request and, once that is confirmed, runs it. If the same request
// rests after a trial, that job goes on instead, since it holds the rest of the set.
func (f jobFlags) launch(ctx context.Context, req replay.Request, c replay.Controls) error {
	var recent web.ReplayList
	if err := f.get(ctx, "replays", url.Values{"limit": {"200"}}, &recent); err != nil {
		return err
	}
	if i := slices.IndexFunc(recent.Replays, func(j web.Replay) bool { return j.State == replay.Trial && reflect.DeepEqual(j.Request, req) }); i >= 0 {
		return f.resume(ctx, recent.Replays[i], c)
	}
	var draft web.Replay
	if err := f.post(ctx, "replays", req, &draft); err != nil {
		return err
	}
	f.warnLeftOut(ctx, draft, recent.Replays)
	if err := obstacle(draft); err != nil || draft.Total != nil && *draft.Total == 0 {
		return cmp.Or(f.print(draft, func() { showPlan(draft, c) }), err)
	}
	if ok, err := f.confirm(ctx, draft, func() {
		showPlan(draft, c)
		f.showWhereabouts(ctx, endsOfLegs(draft)...)
	}); !ok {
		return err
	}
	var job web.Replay
	err := persist(ctx, &statusLine{}, func() (err error) {
		job, err = f.control(ctx, draft.ID, "start", c)
		return err
	})
	if err != nil {
		return err
	}
	return f.see(ctx, job)
}

// warnLeftOut says which dead letters a draft could not take.
func (f jobFlags) warnLeftOut(ctx context.Context, draft web.Replay, others []web.Replay) {
	if draft.Request.Range != nil || draft.Request.Action == replay.Restore {
		return
	}
	q := draft.Request.Letters
	f.warnUnloaded(ctx, q)
	meant := func(leg web.Leg) bool {
		return (q.Queue.IsZero() || q.Queue == leg.Queue) && (q.Bridge == "" || leg.Queue.IsZero())
	}
	for _, j := range others {
		if j.Request.Range == nil && !j.State.Ended() && j.Handled < *j.Total && slices.ContainsFunc(j.Legs, meant) {
			say("replay %d (%s) holds %s, which no other can take: sluice replays show %[1]d", j.ID, j.State, counted(*j.Total-j.Handled, "dead letter"))
		}
	}
}

// obstacle says why a draft cannot be what was asked for.
func obstacle(draft web.Replay) error {
	for _, leg := range draft.Legs {
		if leg.Refusal != "" {
			return errors.New(leg.Refusal)
		}
	}
	if q := draft.Request.Letters; len(q.IDs) > 0 && *draft.Total == 0 {
		return fmt.Errorf("none of these ids is a dead letter that is %s and meets the other flags", q.State)
	}
	return nil
}

// resume goes on with a job that rests. Here First counts from where it stands.
func (f jobFlags) resume(ctx context.Context, job web.Replay, c replay.Controls) error {
	if c.Watch && !job.Controls.Watch {
		return fmt.Errorf("replay %d holds the rest, and began without --watch: leave that out, or cancel the replay first", job.ID)
	}
	ok, err := f.confirm(ctx, job, func() {
		show("%s", jobText(job))
		showLegs(job)
		f.showWhereabouts(ctx, endsOfLegs(job)...)
		if c.First > 0 {
			show("Go on with it, for %d more.", c.First)
		} else {
			show("Go on with it.")
		}
	})
	if !ok {
		return err
	}
	if c.Rate > 0 {
		if _, err := f.control(ctx, job.ID, "rate", web.RateRequest{Rate: &c.Rate}); err != nil {
			return err
		}
	}
	if job, err = f.control(ctx, job.ID, "resume", web.ResumeRequest{More: c.First}); err != nil {
		return err
	}
	return f.see(ctx, job)
}

// see sees a job that was just set going to its end, unless the command detaches.
func (f jobFlags) see(ctx context.Context, job web.Replay) error {
	if f.Detach {
		return f.print(job, func() { show("Replay %d is under way: sluice replays show %[1]d --follow", job.ID) })
	}
	return f.report(ctx, job)
}

// report follows a job, and fails unless all that it dealt with went well.
func (f apiFlags) report(ctx context.Context, job web.Replay) error {
	job, err := f.follow(ctx, job)
	if err == nil {
		err = f.printOutcome(ctx, job)
	}
	switch bad := job.Failed + job.Gone + job.Returned; {
	case err != nil:
		return err
	case job.State == replay.Paused || job.State == replay.Cancelled:
		return fmt.Errorf("replay %d is %s", job.ID, job.State)
	case len(job.Gaps) > 0:
		return fmt.Errorf("some records of replay %d expired before they were sent", job.ID)
	case bad > 0:
		return fmt.Errorf("%d of the %d in replay %d failed, were gone or came back", bad, job.Handled, job.ID)
	}
	return nil
}

// follow returns the job once it waits for a person, or has ended.
func (f serverFlag) follow(ctx context.Context, job web.Replay) (web.Replay, error) {
	var line statusLine
	defer line.clear()
	began := time.Now()
	for job.State != replay.Paused && job.State != replay.Draft && !job.State.Ended() && (job.State != replay.Trial || job.StillWatching > 0) {
		drawJob(&line, job)
		_ = connectors.Sleep(ctx, pollPause(began)) // the call sees the interrupt
		err := persist(ctx, &line, func() error {
			now, err := f.job(ctx, job.ID)
			if err == nil {
				job = now
			}
			return err
		})
		if err != nil {
			return job, fmt.Errorf("%w; replay %d goes on in the server, and sluice replays pause %[2]d stops it", err, job.ID)
		}
	}
	return job, nil
}
