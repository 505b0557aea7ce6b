package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"sluice/bridge/access"
	"sluice/bridge/replay"
	"sluice/store"
	"sluice/views"
)

// preview makes a draft, which sends nothing.
func (s *server) preview(r *http.Request, req replay.Request) (replay.Job, error) {
	if err := s.vet(r, access.Operator, &req.Letters.Filter); err != nil {
		return replay.Job{}, err
	}
	// "All" is all that the caller may replay. Letters that are named are refused instead.
	if f := &req.Letters.Filter; f.Within != nil && cmp.Or(req.Action, replay.Replay) == replay.Replay && req.To.IsZero() && len(f.IDs)+len(f.Groups) == 0 {
		p := who(r)
		f.Within = func(k store.Kinship) bool { return p.May(access.Operator, s.replayUses(k)...) }
	}
	// A preview reaches these, so they are checked before it. Its legs may lead elsewhere.
	var named []string
	if !req.To.IsZero() {
		named = append(named, req.To.Connection)
	}
	if req.Range != nil {
		named = append(named, req.Range.From.Connection)
	}
	if err := allow(r, access.Operator, named...); err != nil {
		return replay.Job{}, err
	}
	job, err := s.Replays.Preview(r.Context(), req)
	if err == nil {
		did(r, jobSubject(job), job.Total)
		err = s.allowJob(r, access.Operator, job)
	}
	return job, err
}

// jobSubject names a job and its routes, for the audit log.
func jobSubject(job replay.Job) string {
	var routes []string
	for _, leg := range job.Legs {
		route := cmp.Or(leg.Queue.String(), leg.Origin.String(), "Sluice's store")
		if !leg.To.IsZero() {
			route += " to " + leg.To.String()
		}
		routes = append(routes, route)
	}
	return fmt.Sprintf("%s %d: %s", job.Request.Action, job.ID, cmp.Or(strings.Join(routes, "; "), "nothing"))
}

func (s *server) apiPreview(r *http.Request) (Replay, error) {
	var req *replay.Request
	const example = `{"letters":{"groups":[3]}}`
	if err := readJSON(r, &req, example); err != nil || req == nil {
		return Replay{}, cmp.Or(err, error(invalid("the body must be JSON such as %s", example)))
	}
	job, err := s.preview(r, *req)
	if err != nil {
		return Replay{}, err
	}
	samples, err := s.Replays.DryRun(r.Context(), job.ID)
	reply := newReplay(job)
	reply.DryRun = convert(samples, newSample)
	return reply, err
}

// jobs reads a page of jobs, and the cursor of the next or 0.
func (s *server) jobs(r *http.Request) ([]replay.Job, int64, error) {
	f := fieldsOf(r)
	before, limit := f.number("before"), f.limit()
	if f.err != nil {
		return nil, 0, f.err
	}
	var shown []replay.Job
	for {
		jobs, err := s.Replays.Jobs(r.Context(), before, limit+1)
		for _, job := range jobs {
			if before = job.ID; s.allowJob(r, access.Reader, job) == nil {
				shown = append(shown, job)
			} else if s.allowJob(r, access.Viewer, job) == nil {
				shown = append(shown, withoutRecords(job))
			}
		}
		if len(shown) > limit {
			return shown[:limit], shown[limit-1].ID, err
		}
		if err != nil || len(jobs) <= limit {
			return shown, 0, err
		}
	}
}

func (s *server) apiReplays(r *http.Request) (ReplayList, error) {
	jobs, next, err := s.jobs(r)
	return ReplayList{convert(jobs, newReplay), next}, err
}

func (s *server) job(r *http.Request) (replay.Job, error) {
	id, err := pathID(r)
	if err != nil {
		return replay.Job{}, err
	}
	return s.jobWithID(r, id)
}

// jobWithID refuses one on any of whose connections the caller lacks the route's role.
func (s *server) jobWithID(r *http.Request, id int64) (replay.Job, error) {
	job, err := s.Replays.Job(r.Context(), id)
	if err == nil {
		err = s.allowJob(r, needOf(r), job)
	}
	if err != nil {
		return replay.Job{}, err
	}
	return job, nil
}

func (s *server) apiReplay(r *http.Request) (Replay, error) {
	job, err := s.job(r)
	return newReplay(job), err
}

// mishaps reads a page of a job's mishaps, and the cursor of the next or 0.
func (s *server) mishaps(r *http.Request, job int64) ([]store.Attempt, int64, error) {
	f := fieldsOf(r)
	after, limit := f.number("after"), f.limit()
	if f.err != nil {
		return nil, 0, f.err
	}
	all, err := s.Store.Mishaps(r.Context(), job, after, limit+1)
	if len(all) > limit {
		return all[:limit], all[limit-1].Letter, err
	}
	return all, 0, err
}

func (s *server) apiMishaps(r *http.Request) (MishapList, error) {
	job, err := s.job(r)
	if err != nil {
		return MishapList{}, err
	}
	mishaps, next, err := s.mishaps(r, job.ID)
	return MishapList{convert(mishaps, newAttempt), next}, err
}

func (s *server) replaysPage(r *http.Request) (*views.Page, error) {
	jobs, next, err := s.jobs(r)
	return views.Replays(views.ReplaysData{Fleet: s.visible(r), Jobs: jobs, Before: fieldsOf(r).number("before"), Next: next}), err
}

func (s *server) replayPage(r *http.Request) (*views.Page, error) {
	job, err := s.job(r)
	switch {
	case err != nil:
		return nil, err
	case job.State == replay.Draft && isStream(r):
		return nil, notFound("a draft does not change, so it has no events")
	case job.State == replay.Draft:
		d, err := s.draft(r, job)
		return views.Draft(d), err
	}
	groups, err := s.groupsOf(r.Context(), job)
	if err != nil {
		return nil, err
	}
	mishaps, next, err := s.mishaps(r, job.ID)
	return views.Replay(views.ReplayData{
		Fleet: s.visible(r), Job: job, Groups: groups, Mishaps: mishaps, After: fieldsOf(r).number("after"), Next: next, Retention: s.Inbox.Retention(),
	}), err
}

func (s *server) groupsOf(ctx context.Context, job replay.Job) ([]store.Group, error) {
	var ids []int64
	for _, leg := range job.Legs {
		ids = append(ids, leg.Groups...)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	return s.Store.Groups(ctx, store.Filter{Groups: ids})
}
