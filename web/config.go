package web

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"

	"sluice/bridge/config"
	"sluice/bridge/setup"
	"sluice/views"
)

// ConfigUpload is the body of POST /api/v1/config/import.
type ConfigUpload struct {
	YAML string `json:"yaml"`
	// Variables give ${NAME} its value. The server's own environment never does.
	Variables map[string]string `json:"variables"`
}

// ConfigImport is what an import did, or in a dry run would do.
type ConfigImport struct {
	Steps        []ImportStep `json:"steps"`
	Consequences []string     `json:"consequences"`
	// Stamp, given with the import itself, has that refused if a definition was saved meanwhile.
	Stamp string `json:"stamp"`
}

// ImportStep is what an import does to one connection, bridge, alert channel or alert rule.
type ImportStep struct {
	Kind    setup.Kind `json:"kind"`
	Name    string     `json:"name"`
	Changed bool       `json:"changed"`
	// Before and After are YAML, with a variable for each secret. Before is empty for a new one.
	Before string `json:"before"`
	After  string `json:"after"`
}

func configSchema(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/schema+json")
	_, _ = w.Write(config.JSONSchema()) // It fails only if the client has gone.
}

func (s *server) exportConfig(w http.ResponseWriter, r *http.Request) {
	text, err := s.Setup.Export(s.Alerts)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/yaml")
	w.Header().Set("Content-Disposition", `attachment; filename="sluice.yaml"`)
	_, _ = io.WriteString(w, text) // It fails only if the client has gone.
}

func (s *server) importConfig(r *http.Request, upload setup.Upload) (setup.Imported, error) {
	done, err := s.Setup.Import(r.Context(), s.Alerts, who(r).Name, upload)
	var changed []string
	for _, step := range done.Steps {
		if step.Changed {
			changed = append(changed, step.Name)
		}
	}
	if did(r, strings.Join(changed[:min(len(changed), 10)], ", "), int64(len(changed))); upload.DryRun {
		did(r, "dry run", 0)
	}
	return done, err
}

func (s *server) apiImportYAML(r *http.Request) (ConfigImport, error) {
	return s.apiImportConfig(r, setup.Upload{Text: r.Body})
}

func (s *server) apiImportJSON(r *http.Request) (ConfigImport, error) {
	body := ConfigUpload{Variables: map[string]string{}}
	if err := readJSON(r, &body, `{"yaml":"bridges: …","variables":{"NAME":"value"}}`); err != nil {
		return ConfigImport{}, err
	}
	return s.apiImportConfig(r, setup.Upload{Text: strings.NewReader(body.YAML), Variables: body.Variables})
}

func (s *server) apiImportConfig(r *http.Request, upload setup.Upload) (ConfigImport, error) {
	f := queryOf(r)
	if upload.DryRun, upload.Stamp = f.dryRun(), f.text("stamp"); f.err != nil {
		return ConfigImport{}, f.err
	}
	done, err := s.importConfig(r, upload)
	steps := convert(done.Steps, func(s setup.Step) ImportStep { return ImportStep{s.Kind, s.Name, s.Changed, s.Before, s.After} })
	return ConfigImport{steps, orEmpty(done.Consequences), done.Stamp}, err
}

func (s *server) configPage(r *http.Request) (*views.Page, error) {
	return views.Config(views.ConfigData{Fleet: s.fleet(), Imported: r.URL.Query().Has("imported")}), nil
}

// sealedFor is the purpose under which a previewed text waits in its page. It may hold
// secrets, so it is never sent back as it is.
func sealedFor(r *http.Request) string { return "import by " + who(r).Name }

func (s *server) previewImport(r *http.Request) (*views.Page, error) {
	d := views.ConfigData{Fleet: s.fleet()}
	text, err := uploadedConfig(r)
	var preview setup.Imported
	if err == nil {
		preview, err = s.importConfig(r, setup.Upload{Text: bytes.NewReader(text), DryRun: true})
	}
	if err == nil {
		text, err = s.Secrets.Seal(sealedFor(r), text)
	}
	if err == nil {
		d.Preview, d.Sealed = &preview, base64.RawURLEncoding.EncodeToString(text)
	}
	return s.retype(r, err, &d.Form, func() *views.Page { return views.Config(d) })
}

// uploadedConfig is the text that was pasted, or the file that was chosen.
func uploadedConfig(r *http.Request) ([]byte, error) {
	if err := r.ParseMultipartForm(maxUpload); err != nil {
		return nil, unreadable(err, "paste YAML, or choose a file")
	}
	pasted := r.FormValue("yaml")
	file, _, err := r.FormFile("file")
	switch blank := strings.TrimSpace(pasted) == ""; {
	case errors.Is(err, http.ErrMissingFile) && blank:
		return nil, invalid("paste YAML, or choose a file")
	case errors.Is(err, http.ErrMissingFile):
		return []byte(pasted), nil
	case err != nil:
		return nil, err
	case !blank:
		return nil, cmp.Or(file.Close(), error(invalid("there is both pasted text and a file: clear the text, or reload the page to drop the file")))
	}
	defer file.Close()
	return io.ReadAll(file)
}

func (s *server) importFromForm(r *http.Request) (string, error) {
	f := fieldsOf(r)
	text, err := base64.RawURLEncoding.DecodeString(f.Get("sealed"))
	if err == nil {
		text, err = s.Secrets.Open(sealedFor(r), text)
	}
	if err != nil || f.Get("stamp") == "" {
		return "", cmp.Or(f.err, error(invalid("this is not an import that you previewed: preview it again")))
	}
	_, err = s.importConfig(r, setup.Upload{Text: bytes.NewReader(text), Stamp: f.Get("stamp")})
	return views.ConfigURL + "?imported", err
}
