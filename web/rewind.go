package web

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"sluice/bridge"
	"sluice/bridge/cluster"
	"sluice/connectors"
	"sluice/timetext"
	"sluice/views"
)

// RewindRequest is the body of POST /api/v1/bridges/{name}/rewind.
type RewindRequest struct {
	// To is "earliest", "latest", an RFC 3339 time, or how long ago, such as "15m".
	To string `json:"to"`
}

// RewindPreview is the reply to GET /api/v1/bridges/{name}/rewind?to=.
type RewindPreview struct {
	// To is the start that was previewed, with a time in place of "how long ago".
	To string `json:"to"`
	// Again records would be sent a second time, and Skipped ones never. Both are
	// null for Kinesis, which cannot count.
	Again   *int64 `json:"again"`
	Skipped *int64 `json:"skipped"`
	// The bridge would read on from From, having got as far as Reached. From is
	// absent for the oldest record.
	From    time.Time `json:"from,omitzero"`
	Reached time.Time `json:"reached,omitzero"`
}

func parseStart(to string) (start connectors.Start, err error) {
	if start.Latest = to == "latest"; to != "earliest" && to != "latest" {
		if start.Time, err = timetext.Moment(to, time.Now()); err != nil {
			return start, invalid(`"to" must be earliest, latest or a time: %v`, err)
		}
		start.Time = start.Time.UTC().Truncate(time.Millisecond)
	}
	return start, nil
}

func (s *server) previewRewind(r *http.Request) (connectors.Start, bridge.RewindPreview, error) {
	start, err := parseStart(fieldsOf(r).text("to"))
	if err != nil {
		return start, bridge.RewindPreview{}, err
	}
	p, err := s.Engine.PreviewRewind(r.Context(), bridgeName(r), start)
	return start, p, err
}

func (s *server) apiPreviewRewind(r *http.Request) (RewindPreview, error) {
	start, p, err := s.previewRewind(r)
	reply := RewindPreview{To: views.StartName(start), From: p.From.UTC(), Reached: p.Reached.UTC()}
	if p.Counted {
		reply.Again, reply.Skipped = new(p.Again), new(p.Skipped)
	}
	return reply, err
}

func (s *server) rewindPage(r *http.Request) (*views.Page, error) {
	status, err := s.Engine.Bridge(bridgeName(r))
	if err != nil {
		return nil, err
	}
	saved, err := s.Store.Bridge(r.Context(), status.Name)
	d := views.RewindData{Fleet: s.fleet(), Status: status, Form: views.Form{Values: r.URL.Query()}, Generation: saved.Generation}
	if err == nil && d.Form.Has("to") {
		var p bridge.RewindPreview
		if d.To, p, err = s.previewRewind(r); err == nil {
			d.Preview = &p
		}
	}
	return s.retype(r, err, &d.Form, func() *views.Page { return views.Rewind(d) })
}

// rewindFromForm refuses a form that was sent twice or left open, which would skip or
// repeat live records. A confirmation names the generation that it previewed, and the
// choice for a replaced source holds only while the bridge waits for it.
func (s *server) rewindFromForm(r *http.Request) error {
	turn, err := s.Cluster.Acquire(r.Context(), cluster.Work{Name: "rewind form"})
	if err != nil {
		return err
	}
	defer turn.Release()
	status, err := s.Engine.Bridge(bridgeName(r))
	if err != nil {
		return err
	}
	saved, err := s.Store.Bridge(r.Context(), status.Name)
	f := fieldsOf(r)
	switch {
	case err != nil || f.err != nil:
		return cmp.Or(err, f.err)
	case f.Has("generation") && f.number("generation") != saved.Generation:
		return fmt.Errorf("bridge %s has been rewound since this preview: %w", status.Name, bridge.ErrState)
	case !f.Has("generation") && status.State != bridge.Replaced:
		return fmt.Errorf("bridge %s is %s, and no longer waits for this choice: %w", status.Name, status.State, bridge.ErrState)
	}
	return s.rewind(r, f.Get("to"))
}

func (s *server) rewindFromJSON(r *http.Request) error {
	var body RewindRequest
	if err := readJSON(r, &body, `{"to":"earliest"}`); err != nil {
		return err
	}
	return s.rewind(r, body.To)
}

func (s *server) rewind(r *http.Request, to string) error {
	start, err := parseStart(to)
	if err != nil {
		return err
	}
	did(r, bridgeName(r)+" to "+views.StartName(start), 0)
	return s.Engine.Rewind(r.Context(), bridgeName(r), start)
}
