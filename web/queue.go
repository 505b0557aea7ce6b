package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"

	"sluice/bridge/access"
	"sluice/bridge/catalog"
	"sluice/bridge/inbox"
	"sluice/connectors"
)

const queueRoute = "/queues/{kind}/{connection}/{name}"

func queueAddress(r *http.Request) connectors.Address {
	return connectors.Address{Kind: connectors.Kind(chi.URLParam(r, "kind")), Connection: chi.URLParam(r, "connection"), Name: chi.URLParam(r, "name")}
}

func (s *server) queue(a connectors.Address) (inbox.Queue, error) {
	q, ok := s.Inbox.Queue(a)
	if !ok {
		return q, fmt.Errorf("%s: %w", a, inbox.ErrUnknownQueue)
	}
	return q, nil
}

// discovery has the notes on the connections that the caller may see.
func (s *server) discovery(r *http.Request) inbox.Discovery {
	d := s.Inbox.Discovery()
	d.Notes = slices.DeleteFunc(slices.Clone(d.Notes), func(n inbox.Note) bool { return !who(r).May(access.Viewer, n.Connection) })
	for i, n := range d.Notes {
		for _, system := range s.Catalog.Systems(catalog.Scope{Kind: n.Kind, Connection: n.Connection}) {
			d.Notes[i].Quiet = n.Quiet || system.Unused
		}
	}
	return d
}

func (s *server) apiQueues(r *http.Request) (QueueList, error) {
	queues, next, err := pageAfter(r, s.visibleQueues(r), func(q inbox.Queue) string {
		return q.Resource.Name + " " + cmp.Or(q.Address.String(), q.Resource.ARN)
	})
	return QueueList{convert(queues, newQueue), next, s.discovery(r)}, err
}

func (s *server) load(r *http.Request, mode inbox.Mode) error {
	q, _ := s.Inbox.Queue(queueAddress(r))
	err := s.Inbox.StartLoad(r.Context(), queueAddress(r), mode)
	if n := q.State.Visible; err == nil {
		if mode == inbox.Sample {
			n = min(n, inbox.SampleSize)
		}
		did(r, fmt.Sprintf("%s, %s", queueAddress(r), mode), n)
	}
	return err
}

func (s *server) apiDiscover(r *http.Request) (QueueList, error) {
	if err := s.Inbox.Discover(r.Context()); err != nil {
		return QueueList{}, err
	}
	return s.apiQueues(r)
}

func (s *server) apiQueue(r *http.Request) (Queue, error) {
	q, err := s.queue(queueAddress(r))
	return newQueue(q), err
}

func (s *server) apiLoad(r *http.Request) (Queue, error) {
	var body LoadRequest
	if err := readJSON(r, &body, `{"mode":"sample"}`); err != nil {
		return Queue{}, err
	}
	if err := s.load(r, body.Mode); err != nil {
		return Queue{}, err
	}
	return s.apiQueue(r)
}

func (s *server) apiCancelLoad(r *http.Request) (Queue, error) {
	if err := s.Inbox.CancelLoad(r.Context(), queueAddress(r)); err != nil {
		return Queue{}, err
	}
	return s.apiQueue(r)
}
