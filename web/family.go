package web

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/bridge/config"
	"sluice/bridge/setup"
	"sluice/store"
	"sluice/views"
)

// Family is the bridges of one pattern.
type Family struct {
	Definition Definition `json:"definition"`
	// Paused says that it was paused as one, so that new members start paused.
	Paused  bool     `json:"paused"`
	Members []Bridge `json:"members"`
}

// familyOf is the one that the path names, if the caller has the route's role for it.
func (s *server) familyOf(r *http.Request) (config.Family, error) {
	name := chi.URLParam(r, "family")
	family, ok := s.Config().Family(name)
	if ok {
		return family, allow(r, needOf(r), neededFor(family.Bridge, needOf(r))...)
	}
	if err := allow(r, needOf(r), access.Everywhere); err != nil {
		return family, err
	}
	return family, notFound("there is no pattern %.60q", name)
}

func (s *server) family(r *http.Request) (d views.FamilyData, err error) {
	if d.Family, err = s.familyOf(r); err != nil {
		return d, err
	}
	name := d.Family.Name
	d.Members = slices.DeleteFunc(s.visible(r), func(b bridge.Status) bool { return b.Family != name })
	saved, err := s.Store.Bridge(r.Context(), name)
	if d.Paused = saved.Paused(); err == nil || errors.Is(err, store.ErrNotFound) {
		d.Definition, err = s.Setup.Definition(setup.Ref{Kind: setup.Bridge, Name: name})
	}
	return d, err
}

func (s *server) familyPage(r *http.Request) (*views.Page, error) {
	d, err := s.family(r)
	d.Fleet, d.History = s.fleet(), map[string][]bridge.Sample{}
	for _, b := range d.Members {
		d.History[b.Name] = s.Engine.Recent(b.Name, views.SparkSamples)
	}
	return views.Family(d), err
}

func (s *server) apiFamily(r *http.Request) (Family, error) {
	d, err := s.family(r)
	return Family{newDefinition(r, d.Definition), d.Paused, convert(d.Members, newBridge)}, err
}

type familyAction struct {
	verb, summary string
	do            func(ctx context.Context, family string) error
}

func (s *server) familyActions() []familyAction {
	return []familyAction{
		{"pause", "Pause the bridges of a pattern, and those that it gains.", func(ctx context.Context, family string) error { return s.Engine.PauseFamily(ctx, family, true) }},
		{"resume", "Resume the bridges of a pattern.", func(ctx context.Context, family string) error { return s.Engine.PauseFamily(ctx, family, false) }},
		{"look", "Start to look for new streams now.", func(context.Context, string) error { s.Setup.Look(); return nil }},
	}
}

func (s *server) familyForm(act familyAction) func(*http.Request) (string, error) {
	return func(r *http.Request) (string, error) {
		family, err := s.familyOf(r)
		if err == nil {
			err = act.do(r.Context(), family.Name)
		}
		return views.FamilyURL(family.Name), err
	}
}

func (s *server) apiFamilyAction(act familyAction) func(*http.Request) (Family, error) {
	return func(r *http.Request) (Family, error) {
		if _, err := s.familyForm(act)(r); err != nil {
			return Family{}, err
		}
		return s.apiFamily(r)
	}
}
