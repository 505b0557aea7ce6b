// Package replay sends dead letters and ranges of streams on their way again, and
// discards and restores dead letters, as durable jobs.
package replay

import (
	"errors"
	"time"

	"sluice/bridge/inbox"
	"sluice/bridge/search"
	"sluice/codec"
	"sluice/connectors"
	"sluice/errkind"
	"sluice/store"
)

// ErrRefused marks a request that cannot be carried out as it stands. The rest of
// the error's text says why.
var ErrRefused = errors.New("refused")

func refuse(format string, args ...any) error { return errkind.Errorf(ErrRefused, format, args...) }

// Action is what a job does.
type Action string

// The actions.
const (
	Replay Action = "replay"
	// Discard resolves open letters unsent, and deletes them from their queue.
	Discard Action = "discard"
	// Restore opens resolved letters again, from Sluice's copy.
	Restore Action = "restore"
)

// Request says what a job is to do.
type Request struct {
	// Action is Replay if empty.
	Action Action `json:"action,omitempty"`
	// Letters selects the dead letters, unless there is a Range. Restore takes its
	// State, or else the discarded ones; the other actions take open ones.
	Letters inbox.Query `json:"letters,omitzero"`
	Range   *Range      `json:"range,omitempty"`

	// To sends everything to one address. By default a bridge's letter goes to that
	// bridge's destination, and another goes back where it was. What takes a bridge's
	// way goes through its rules.
	To     connectors.Address `json:"to,omitzero"`
	Format connectors.Format  `json:"format,omitempty"`
	// Edit is an expression that gives each record's new value.
	Edit string `json:"edit,omitempty"`
	// Edited replaces the key, value and headers of the one selected letter's record.
	Edited *store.Part `json:"edited,omitempty"`
	// KeepHeaders keeps the failure headers and replication markers that other
	// systems added.
	KeepHeaders bool `json:"keep_headers,omitempty"`
	// AtLeastOnce writes to Kafka without transactions.
	AtLeastOnce bool `json:"at_least_once,omitempty"`
}

// Range is a part of a topic or stream.
type Range struct {
	From connectors.Address `json:"from"`
	// Since is zero for the oldest record, and Until for the moment of the preview.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Lane, if set, is the one partition or shard to read. First and Last are then
	// offsets or sequence numbers, both included, and each may be empty.
	Lane  string `json:"lane,omitempty"`
	First string `json:"first,omitempty"`
	Last  string `json:"last,omitempty"`
	// A record is sent if it meets these, which are those of search.Where.
	Contains string       `json:"contains,omitempty"`
	Key      string       `json:"key,omitempty"`
	Header   string       `json:"header,omitempty"`
	Filter   string       `json:"filter,omitempty"`
	Decode   codec.Format `json:"decode,omitempty"`
	// Through, if set, is where a search stopped, and After where it began if it went on
	// from another. With the search's times and conditions, the range is then its hits.
	After   search.Cursor `json:"after,omitempty"`
	Through search.Cursor `json:"through,omitempty"`
}

// Controls say how a job runs.
type Controls struct {
	// First, if positive, makes the job stop as a Trial after that many in all.
	First int64 `json:"first,omitempty"`
	// Rate is the most a second, or 0 for no limit.
	Rate float64 `json:"rate,omitempty"`
	// Watch is consent to read the dead-letter queues for records that fail again.
	Watch bool `json:"watch,omitempty"`
}

// State is where a job stands.
type State string

// The states of a job.
const (
	// Draft jobs have a frozen set, and have done nothing.
	Draft   State = "draft"
	Running State = "running"
	Paused  State = "paused"
	// Trial jobs have sent their first records, and wait for Resume.
	Trial State = "trial"
	// Watching jobs have sent all, and wait to see whether any comes back.
	Watching   State = "watching"
	Cancelling State = "cancelling"
	Done       State = "done"
	Cancelled  State = "cancelled"
)

// Ended reports whether nothing more will happen.
func (s State) Ended() bool { return s == Done || s == Cancelled }

// Route is the way that some of a job's records take.
type Route struct {
	// Origin is where the records first were, and Queue the other system's
	// dead-letter queue. Either may be zero, as To is for a discard or a restore.
	Origin connectors.Address `json:"origin,omitzero"`
	Queue  connectors.Address `json:"queue,omitzero"`
	To     connectors.Address `json:"to,omitzero"`
	Format connectors.Format  `json:"format,omitempty"`
	// Bridge is the bridge whose current rules apply, if any.
	Bridge string `json:"bridge,omitempty"`
}

// Leg is the records that take one route. A job does its legs one after another.
type Leg struct {
	Route
	Count  int64   `json:"count"`
	Groups []int64 `json:"groups,omitempty"`
	// Queued says that the messages are taken out of their queue. It is set once the
	// job is Prepared.
	Queued bool `json:"queued,omitempty"`
	// Promise says what a crash can do to this leg.
	Promise string `json:"promise,omitempty"`
	// Patience is how long a record may take to fail again and come back. It is 0
	// where there is nothing to watch.
	Patience time.Duration `json:"patience,omitempty"`
	// Warnings should be read before the start. A Refusal prevents it.
	Warnings []string `json:"warnings,omitempty"`
	Refusal  string   `json:"refusal,omitempty"`
}

// Job is a snapshot of a replay, a discard or a restore.
type Job struct {
	ID    int64 `json:"-"`
	State State `json:"-"`
	// Outcomes of a range count records: Failed ones are new dead letters.
	store.Outcomes `json:"-"`
	// Reason says why the job is paused, or what a running one waits for.
	Reason string `json:"reason,omitempty"`

	// Gaps say which records of a range expired before they could be sent.
	Gaps []string `json:"gaps,omitempty"`

	Request  Request  `json:"request"`
	Controls Controls `json:"controls"`
	Legs     []Leg    `json:"legs"`
	// Total is the size of the frozen set, or of the range before its filter. It is
	// valid if Counted, which a Kinesis range is not.
	Total   int64 `json:"total"`
	Counted bool  `json:"counted"`
	// Prepared is set once the job has claimed its letters and put them in order.
	Prepared bool `json:"prepared,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	StartedAt time.Time `json:"started_at,omitzero"`
	// EndedAt is when the last record was dealt with, or the job was cancelled.
	EndedAt time.Time `json:"ended_at,omitzero"`
	// WatchUntil is when what has been sent so far can no longer come back.
	WatchUntil time.Time `json:"watch_until,omitzero"`

	// Speed is the records dealt with a second, lately.
	Speed float64 `json:"-"`
}

// Handled is how much of Total is behind the job.
func (j *Job) Handled() int64 { return j.Sent + j.Failed + j.Gone + j.Skipped }

// Left estimates the time until all is handled, or is 0 if that is unknown.
func (j *Job) Left() time.Duration {
	goal := j.Total
	if j.Controls.First > 0 && j.Request.Range == nil {
		goal = min(goal, j.Controls.First)
	}
	if j.State != Running || !j.Counted || j.Speed <= 0 {
		return 0
	}
	return time.Duration(float64(max(goal-j.Handled(), 0)) / j.Speed * float64(time.Second))
}

// StillWatching is how many sent records may yet come back.
func (j *Job) StillWatching() int64 {
	if !j.watches() || j.State.Ended() || j.State != Running && time.Now().After(j.WatchUntil) {
		return 0
	}
	return j.Sent - j.Returned
}

// Patience is the longest that a record of the job may take to come back.
func (j *Job) Patience() (d time.Duration) {
	for _, l := range j.Legs {
		d = max(d, l.Patience)
	}
	return d
}

func (j *Job) watches() bool { return j.Controls.Watch && j.Patience() > 0 }

// record is all that is stored of a job.
type record struct {
	Job
	// Token makes the job's delivery ids its own, even beside another database.
	Token string `json:"token"`
	// Earliest are the letters of the dry run, which take a pass over the whole set to find.
	Earliest []int64 `json:"earliest,omitempty"`
	// Shown are the records of a range's dry run.
	Shown []place `json:"shown,omitempty"`
	// Leg is the one under way.
	Leg int `json:"leg"`
	// Unclaimed letters had been dealt with by someone else when the job started.
	Unclaimed int64 `json:"unclaimed,omitempty"`
	// Newest is the newest letter's id before any is sent. Only later ones can be returns.
	Newest int64 `json:"newest,omitempty"`
	// Baseline is the outcomes at the last Resume, from which returns are judged.
	Baseline store.Outcomes `json:"baseline,omitzero"`
	// Bounds and Streamed belong to a range.
	Bounds   *bounds        `json:"bounds,omitempty"`
	Streamed store.Outcomes `json:"streamed,omitzero"`
}
