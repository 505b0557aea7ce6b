package web

import (
	"time"

	"sluice/bridge/replay"
	"sluice/connectors"
	"sluice/store"
)

// ReplayList is the reply to GET /api/v1/replays: the started jobs, newest first.
type ReplayList struct {
	Replays []Replay `json:"replays"`
	// NextBefore is the "before" of the next page, and is absent on the last.
	NextBefore int64 `json:"next_before,omitempty"`
}

// Replay is a replay, a discard or a restore. It is the reply to POST
// /api/v1/replays, whose body is a replay.Request; to its /start, whose body is a
// replay.Controls; and to every other action on it.
type Replay struct {
	ID    int64        `json:"id"`
	State replay.State `json:"state"`
	// Reason says why the job is paused, or what a running one waits for.
	Reason   string          `json:"reason"`
	Request  replay.Request  `json:"request"`
	Controls replay.Controls `json:"controls"`
	Legs     []Leg           `json:"legs"`
	// Total is the size of the frozen set. It is null for a Kinesis range.
	Total   *int64 `json:"total"`
	Handled int64  `json:"handled"`
	store.Outcomes
	// Gaps say which records of a range expired before they could be sent.
	Gaps []string `json:"gaps"`
	// StillWatching is how many sent records may yet come back.
	StillWatching int64 `json:"still_watching"`
	// Speed is the records handled a second, lately.
	Speed float64 `json:"speed"`
	// SecondsLeft is 0 where it is unknown.
	SecondsLeft float64 `json:"seconds_left"`
	// PatienceSeconds is how long a watch lasts after the last record is sent, or 0
	// where there is nothing to watch.
	PatienceSeconds float64 `json:"patience_seconds"`

	CreatedAt  time.Time `json:"created_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
	WatchUntil time.Time `json:"watch_until,omitzero"`

	// DryRun is the first few records. Only the reply that creates a draft has it.
	DryRun []Sample `json:"dry_run,omitempty"`
}

// Leg is the records that take one route.
type Leg struct {
	replay.Route
	Count   int64  `json:"count"`
	Promise string `json:"promise"`
	// Warnings should be read before the start. A Refusal prevents it.
	Warnings []string `json:"warnings"`
	Refusal  string   `json:"refusal"`
}

// Sample is one letter, or one record of a range, as a job would send it.
type Sample struct {
	Letter int64              `json:"letter,omitempty"`
	To     connectors.Address `json:"to"`
	Before []Record           `json:"before"`
	After  []Record           `json:"after"`
	// Filtered says that the bridge's filter leaves it out, and Problem why it would fail.
	Filtered bool   `json:"filtered"`
	Problem  string `json:"problem"`
	// Unchecked says that the destination could not be asked, so it may yet reject the records.
	Unchecked bool `json:"unchecked"`
}

// ResumeRequest is the body of POST /api/v1/replays/{id}/resume.
type ResumeRequest struct {
	// More, if positive, stops the job as a trial again after that many.
	More int64 `json:"more,omitempty"`
}

// RateRequest is the body of POST /api/v1/replays/{id}/rate.
type RateRequest struct {
	// Rate is the most a second, or 0 for no limit. It must be given.
	Rate *float64 `json:"rate"`
}

// MishapList is the reply to GET /api/v1/replays/{id}/mishaps: the attempts that
// failed, came back or found their letter gone.
type MishapList struct {
	Mishaps []Attempt `json:"mishaps"`
	// NextAfter is the "after" of the next page, and is absent on the last.
	NextAfter int64 `json:"next_after,omitempty"`
}

func newReplay(j replay.Job) Replay {
	r := Replay{
		ID: j.ID, State: j.State, Reason: j.Reason, Request: j.Request, Controls: j.Controls,
		Legs:    convert(j.Legs, func(l replay.Leg) Leg { return Leg{l.Route, l.Count, l.Promise, orEmpty(l.Warnings), l.Refusal} }),
		Handled: j.Handled(), Outcomes: j.Outcomes, Gaps: orEmpty(j.Gaps), StillWatching: j.StillWatching(),
		Speed: j.Speed, SecondsLeft: j.Left().Seconds(), PatienceSeconds: j.Patience().Seconds(),
		CreatedAt: j.CreatedAt.UTC(), StartedAt: j.StartedAt.UTC(), EndedAt: j.EndedAt.UTC(), WatchUntil: j.WatchUntil.UTC(),
	}
	if j.Counted {
		r.Total = new(j.Total)
	}
	return r
}

func newSample(s replay.Sample) Sample {
	return Sample{s.Letter, s.To, convert(s.Before, newRecord), convert(s.After, newRecord), s.Filtered, s.Problem, s.Unchecked}
}
