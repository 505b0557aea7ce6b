package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"sluice/bridge/access"
	"sluice/bridge/alert"
	"sluice/store"
	"sluice/timetext"
	"sluice/views"
)

// clearedAlerts is how many the Alerts page lists at once.
const clearedAlerts = 20

func (s *server) firing(r *http.Request) []alert.Firing {
	return only(s.Alerts.Firing(), func(a alert.Firing) bool { return who(r).May(access.Viewer, a.Connections...) })
}

func (s *server) cleared(r *http.Request, before int64, limit int) ([]store.Alert, int64, error) {
	return s.Alerts.Cleared(r.Context(), before, limit, func(a store.Alert) bool { return who(r).May(access.Viewer, a.Connections...) })
}

func (s *server) silences(r *http.Request) []store.Silence {
	return only(s.Alerts.Silences(time.Now()), func(si store.Silence) bool { return who(r).May(access.Viewer, views.SilenceScope(si)...) })
}

func (s *server) alertsPage(r *http.Request) (*views.Page, error) {
	return s.alertsPageWith(r, views.Form{}, nil)
}

// alertsPageWith states the mistake, if there is one, on the form of a silence.
func (s *server) alertsPageWith(r *http.Request, form views.Form, mistake error) (page *views.Page, err error) {
	f := fieldsOf(r)
	d := views.AlertsData{
		Fleet: s.fleet(), Firing: s.firing(r), Silences: s.silences(r), Rules: s.Alerts.Rules(), Channels: len(s.Alerts.Channels()),
		Before: f.number("before"), Form: form,
	}
	if d.Cleared, d.Next, err = s.cleared(r, d.Before, clearedAlerts); cmp.Or(f.err, err) != nil {
		return nil, cmp.Or(f.err, err)
	}
	return s.retype(r, mistake, &d.Form, func() *views.Page { return views.Alerts(d) })
}

// SilenceRequest asks for a silence.
type SilenceRequest struct {
	// Subject is the name of a bridge, family, consumer group or queue, or a pattern with *.
	Subject string `json:"subject"`
	// Rule is empty for every rule.
	Rule string `json:"rule,omitempty"`
	// For is a duration such as 2h, up to 30d.
	For     string `json:"for"`
	Comment string `json:"comment,omitempty"`
}

// silence limits one that someone with a limited role makes to their own connections.
func (s *server) silence(r *http.Request, req SilenceRequest) (store.Silence, error) {
	d, err := timetext.Duration(req.For)
	if err != nil {
		return store.Silence{}, invalid("for: %v", err)
	}
	si := store.Silence{Rule: req.Rule, Subject: req.Subject, Until: time.Now().Add(d), Author: who(r).Name, Comment: req.Comment}
	if si.Connections = s.connectionsOfSubject(r, req.Subject); si.Connections == nil && !who(r).May(access.Operator, access.Everywhere) {
		for _, g := range who(r).Grants {
			if g.Role >= access.Operator {
				si.Connections = append(si.Connections, g.Connections...)
			}
		}
	}
	if err := allow(r, access.Operator, views.SilenceScope(si)...); err != nil {
		return si, err
	}
	did(r, req.Subject, 0)
	si, err = s.Alerts.Silence(r.Context(), si)
	return si, alertError(err)
}

// connectionsOfSubject is nil unless the name is that of a firing alert's subject.
func (s *server) connectionsOfSubject(r *http.Request, name string) []string {
	for _, a := range s.firing(r) {
		if a.Subject == name {
			return a.Connections
		}
	}
	return nil
}

func (s *server) silenceFromForm(r *http.Request) (string, error) {
	f := fieldsOf(r)
	err := f.err
	if err == nil {
		_, err = s.silence(r, SilenceRequest{f.text("subject"), f.text("rule"), f.text("for"), f.text("comment")})
	}
	if err != nil {
		_, err = s.alertsPageWith(r, views.Form{Values: f.Values}, err)
	}
	return views.AlertsURL, err
}

func (s *server) apiSilence(r *http.Request) (Silence, error) {
	var req SilenceRequest
	if err := readJSON(r, &req, `{"subject": "orders", "for": "2h"}`); err != nil {
		return Silence{}, err
	}
	req.Subject = strings.TrimSpace(req.Subject)
	si, err := s.silence(r, req)
	return newSilence(si), err
}

func (s *server) apiEndSilence(r *http.Request) (Silence, error) {
	id, err := pathID(r)
	if err != nil {
		return Silence{}, err
	}
	all := s.silences(r)
	i := slices.IndexFunc(all, func(si store.Silence) bool { return si.ID == id })
	if i < 0 {
		return Silence{}, notFound("there is no silence %d: it may have ended", id)
	}
	if err := allow(r, access.Operator, views.SilenceScope(all[i])...); err != nil {
		return Silence{}, err
	}
	did(r, all[i].Subject, 0)
	all[i].Until = time.Now()
	return newSilence(all[i]), s.Alerts.EndSilence(r.Context(), id)
}

func (s *server) endSilenceFromForm(r *http.Request) (string, error) {
	_, err := s.apiEndSilence(r)
	return views.AlertsURL, err
}

func (s *server) apiSilences(r *http.Request) (SilenceList, error) {
	page, next, err := pageAfter(r, s.silences(r), func(si store.Silence) string { return fmt.Sprintf("%016x", si.ID) })
	return SilenceList{convert(page, newSilence), next}, err
}

func (s *server) apiAlerts(r *http.Request) (list AlertList, err error) {
	f := fieldsOf(r)
	state, before, limit := f.text("state"), f.number("before"), f.limit()
	switch {
	case f.err != nil:
		return list, f.err
	case state == alert.StatusCleared:
		page, next, err := s.cleared(r, before, limit)
		return AlertList{convert(page, func(a store.Alert) Alert { return newAlert(alert.Firing{Alert: a}) }), next}, err
	case state != "" && state != alert.StatusFiring:
		return list, invalid("state must be firing or cleared")
	}
	page := only(s.firing(r), func(a alert.Firing) bool { return before == 0 || a.ID < before })
	if len(page) > limit {
		page, list.NextBefore = page[:limit], page[limit-1].ID
	}
	list.Alerts = convert(page, newAlert)
	return list, nil
}
