package web

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sluice/bridge/catalog"
	"sluice/bridge/config"
	"sluice/bridge/setup"
	"sluice/connectors"
	"sluice/views"
)

func (s *server) connectionsPage(r *http.Request) (*views.Page, error) {
	s.Catalog.Watch(visibleScope(r))
	rows := convert(s.definitions(r, setup.Connection), s.connectionRow)
	return views.Connections(s.fleet(), rows, r.FormValue("saved")), nil
}

// connectionRow reports a problem only if no system answers: a connection is often meant
// for one service alone.
func (s *server) connectionRow(d setup.Definition) views.ConnectionRow {
	row := views.ConnectionRow{Definition: d}
	if d.Deleted || d.Trouble != "" {
		return row
	}
	row.ReadOnly = s.Config().Connections[d.Name].ReadOnly
	row.Bridges = len(only(s.Setup.Users(d.Name), func(user setup.Ref) bool { return user.Kind == setup.Bridge }))
	var problem error
	var unlisted bool
	for _, system := range s.Catalog.Systems(catalog.Scope{Connection: d.Name}) {
		row.Streams += system.Streams
		switch {
		case system.Unused:
		case system.Unlisted():
			unlisted = true
		case system.Problem != nil:
			problem = cmp.Or(problem, system.Problem)
		case system.At.After(row.Answered):
			row.Answered = system.At
		}
	}
	switch {
	case !row.Answered.IsZero():
	case problem != nil:
		row.Problem = connectors.Plainly(problem)
	default:
		row.Unlisted = unlisted
	}
	return row
}

func (s *server) connectionForm(form views.SpecForm, d setup.Definition) views.ConnectionFormData {
	all := s.Config().Connections
	accounts := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return all[name].AWS == nil })
	return views.ConnectionFormData{Fleet: s.fleet(), SpecForm: form, Definition: d, Accounts: accounts}
}

func (s *server) connectionPage(r *http.Request) (page *views.Page, err error) {
	var d setup.Definition
	edit := setup.Edit{Connection: config.ConnectionSpec{Type: cmp.Or(r.FormValue("type"), "kafka")}}
	if refOf(r).Name != "" {
		d, edit, err = s.toEdit(r)
	}
	spec := edit.Connection
	if spec.Type = strings.ToLower(spec.Type); err != nil || !slices.Contains([]string{"kafka", "aws", "lake"}, spec.Type) {
		return nil, cmp.Or[error](err, invalid("the type of a connection is kafka, aws or lake"))
	}
	form := views.SpecForm{Form: views.Form{Values: formOf(spec)}, Version: edit.Base}
	if spec.TLS != nil && !spec.TLS.Disable {
		form.Set("tls", "on")
	} else if spec.TLS != nil && spec.SASL != nil && spec.SASL.AWS != "" {
		form.Set("tls", "off") // which is not the default there
	}
	return views.ConnectionForm(s.connectionForm(form, d)), nil
}

// connectionSpec leaves out the sign-in's fields that the form does not show.
func connectionSpec(form url.Values) (config.ConnectionSpec, error) {
	spec, err := config.FromForm[config.ConnectionSpec](func(path string) string {
		if key, nested := strings.CutPrefix(path, "sasl."); nested && !config.SASLTakes(form.Get("sasl.mechanism"), key) {
			return ""
		}
		return form.Get(path)
	})
	switch tls := form.Get("tls"); {
	case tls == "on":
		spec.TLS = cmp.Or(spec.TLS, &config.TLSSpec{})
	case tls == "off":
		spec.TLS = &config.TLSSpec{Disable: true}
	case spec.TLS != nil && form.Get("sasl.aws") == "":
		err = cmp.Or(err, fieldFault("tls", "is off, so the certificates below would not be used: switch it on, or clear them"))
	}
	return spec, err
}

// typedConnection returns the form to show again, which has none of the secrets that were
// typed, and a fault of its settings in that form's place if it has one.
func (s *server) typedConnection(r *http.Request) (d views.ConnectionFormData, edit setup.Edit, err error) {
	var was setup.Definition
	if name := refOf(r).Name; name != "" {
		was, err = s.definition(r, refOf(r))
	}
	form, unread := typedForm(r, was.Name != "")
	spec, fault := connectionSpec(form.Values)
	edit = setup.Edit{Ref: setup.Ref{Kind: setup.Connection, Name: cmp.Or(was.Name, strings.TrimSpace(form.Get("name")))}, Connection: spec, Base: form.Version}
	for _, f := range config.Fields[config.ConnectionSpec]() {
		if typed := form.Get(f.Path); f.Is("secret") && typed != "" && typed != config.Hidden {
			form.Withheld = append(form.Withheld, f.Path)
			form.Del(f.Path)
		}
	}
	did(r, edit.Name, 0)
	return s.connectionForm(form, was), edit, cmp.Or(err, unread, fault)
}

func (s *server) testConnectionForm(r *http.Request) (*views.Page, error) {
	d, edit, err := s.typedConnection(r)
	switch {
	case errors.Is(err, setup.ErrNotFound):
		return nil, err
	case d.Definition.InFile:
		d.Probes, err = s.Setup.ProbeDefined(r.Context(), edit.Name)
	case err == nil:
		d.Probes, err = s.Setup.Probe(r.Context(), edit)
	}
	s.blame(r, &d.SpecForm, err)
	return views.ConnectionForm(d), nil
}

var errUntested = &Error{http.StatusUnprocessableEntity, CodeRefused, "the connection failed its test"}

func (s *server) saveConnectionForm(r *http.Request) (string, error) {
	d, edit, err := s.typedConnection(r)
	var plan setup.Plan
	if err == nil {
		plan, err = s.check(r, edit)
	}
	if err == nil && !d.Has("anyway") {
		d.Probes, err = s.Setup.Probe(r.Context(), edit)
	}
	var held error
	if err == nil {
		held = accept(&d.SpecForm, plan)
		if d.Unsaved = d.Has("anyway") || connectors.Worst(d.Probes) == connectors.Failed; d.Unsaved && !d.Has("anyway") {
			held = errUntested
		}
	}
	if err == nil && held == nil {
		if _, err = s.save(r, edit); err == nil {
			return views.ConnectionsURL + "?saved=" + url.QueryEscape(edit.Name), nil
		}
	}
	s.blame(r, &d.SpecForm, err)
	return "", formError{s.classify(r, cmp.Or(err, held)), views.ConnectionForm(d)}
}
