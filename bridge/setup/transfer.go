package setup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"sluice/bridge/alert"
	"sluice/bridge/config"
	"sluice/connectors"
	"sluice/store"
)

// Export writes all that is in effect as one config file, with a variable for each secret.
// A comment names each stored definition that is left out.
func (s *Setup) Export(alerts *alert.Service) (string, error) {
	st := s.state.Load()
	doc := st.config.Document
	var left []string
	doc.Alerts, left = alerts.Export()
	for ref, trouble := range st.troubles {
		if !errors.Is(trouble, errShadowed) {
			left = append(left, ref.String())
		}
	}
	text, err := doc.YAML()
	for _, name := range slices.Sorted(slices.Values(left)) {
		text += "# Left out, because it is not in effect: " + name + "\n"
	}
	return text, err
}

// Step is what an import does to one definition, or to a channel or rule of the alerts.
type Step struct {
	Ref
	// Before and After are its YAML. Before is empty for a new one. A change of a secret
	// alone leaves them equal.
	Before, After string
	Changed       bool
}

// Upload is a config file to import.
type Upload struct {
	Text io.Reader
	// Variables are the values of the text's variables, or nil if it may have none but
	// those that stand for stored secrets.
	Variables map[string]string
	DryRun    bool
	// Stamp, if set, is that of a dry run. The import is refused if one of its definitions
	// has been saved since.
	Stamp string
}

// Imported is what an import did, or would do.
type Imported struct {
	Steps        []Step
	Consequences []string
	Stamp        string
	// Connections are those in effect that the changed bridges use.
	Connections []string
}

// Import creates or changes the connections, bridges and alerts of a config file, and deletes
// nothing. A bridge goes on from the checkpoint of its name, unless that is of a deleted one
// with another source. A fault in the text is a *config.Error, and changes nothing.
func (s *Setup) Import(ctx context.Context, alerts *alert.Service, author string, upload Upload) (Imported, error) {
	parsed, err := config.Parse("the import", upload.Text, upload.Variables)
	if err != nil {
		return Imported{}, err
	}
	end, err := s.turn(ctx)
	if err != nil {
		return Imported{}, err
	}
	defer end()
	st := s.state.Load()
	steps, edits, err := st.imports(parsed.Document)
	var plan Plan
	if err == nil {
		plan, err = s.plan(ctx, st, edits)
	}
	var alerting alert.Import
	if err == nil && parsed.Alerts != nil {
		alerting, err = alerts.PlanImport(*parsed.Alerts, plan.Config.Connections)
		if fault, ok := errors.AsType[*config.FieldError](err); ok {
			fault.Path = append([]string{"alerts"}, fault.Path...)
		}
	}
	if err != nil {
		return Imported{}, parsed.Locate(err)
	}
	done := Imported{Steps: steps, Consequences: plan.Consequences, Stamp: st.stamp(edits, alerting.Changes)}
	for _, c := range alerting.Changes {
		done.Steps = append(done.Steps, Step{Ref{"alert " + Kind(c.Kind), c.Name}, c.Before, c.After, c.Changed})
	}
	for _, d := range plan.changed {
		done.Connections = append(done.Connections, d.Bridge.Connections()...)
	}
	done.Connections = slices.DeleteFunc(done.Connections, func(name string) bool { return st.config.Connections[name].Type() == "" })
	switch {
	case upload.Stamp != "" && upload.Stamp != done.Stamp:
		return Imported{}, conflict("someone has saved one of these definitions since the preview: preview the import again")
	case upload.DryRun:
		return done, nil
	}
	return done, alerts.Import(ctx, alerting, func(ctx context.Context, settings []store.AlertSetting) error {
		return s.commit(ctx, author, plan, settings...)
	})
}

func (st *state) stamp(edits []Edit, alerts []alert.Change) string {
	var versions []string
	for _, c := range alerts {
		versions = append(versions, c.Before)
	}
	for _, edit := range edits {
		versions = append(versions, fmt.Sprint(edit.Ref, st.stored[edit.Ref].Version))
	}
	return connectors.NewID(versions...).String()
}

func (st *state) imports(doc config.Document) (steps []Step, edits []Edit, err error) {
	if err := st.checkSections(doc); err != nil {
		return nil, nil, err
	}
	for _, d := range definitions(doc) {
		was, inFile := st.inFile(d.Ref)
		if !inFile {
			was = st.stored[d.Ref]
		}
		edit := Edit{Ref: d.Ref, Connection: d.Connection, Bridge: d.Bridge, Base: was.Version, inherit: true}
		if was.Deleted && !sameSource(was.Bridge.From, d.Bridge.From) {
			edit.Base, edit.inherit = 0, false
		}
		step := Step{Ref: d.Ref}
		if step.After, err = d.YAML(); err == nil && (inFile || was.Version > 0 && !was.Deleted) {
			step.Before, err = was.YAML()
		}
		switch {
		case err != nil:
			return nil, nil, err
		case inFile && step.Before != step.After:
			return nil, nil, edit.fault(errors.New("differs from the config file's, which cannot be changed here: change it there, or rename this one"))
		case !inFile:
			revised, err := st.revise(edit)
			if err != nil {
				return nil, nil, err
			}
			step.Changed, edits = step.Before == "" || was.locked || !same(was, revised), append(edits, edit)
		}
		steps = append(steps, step)
	}
	return steps, edits, nil
}

// checkSections refuses what an import would otherwise drop without a word.
func (st *state) checkSections(doc config.Document) error {
	inFile := st.file.Document
	for key, pair := range map[string][2]config.Document{
		"dead_letter_queues": {{DeadLetterQueues: doc.DeadLetterQueues}, {DeadLetterQueues: inFile.DeadLetterQueues}},
		"schemas":            {{Schemas: doc.Schemas}, {Schemas: inFile.Schemas}},
		"prices":             {{Prices: doc.Prices}, {Prices: inFile.Prices}},
	} {
		typed, errA := pair[0].YAML()
		kept, errB := pair[1].YAML()
		if err := errors.Join(errA, errB); err != nil {
			return err
		}
		if typed != kept && !sameJSON(pair[0], config.Document{}) {
			return &config.FieldError{Path: []string{key}, Err: errors.New("only connections, bridges and alerts can be imported: keep this section in the config file")}
		}
	}
	return nil
}

func same(a, b Definition) bool {
	return sameJSON(a.Connection, b.Connection) && sameJSON(a.Bridge, b.Bridge)
}

// sameJSON takes an empty list for none, as the store does.
func sameJSON[T any](a, b T) bool {
	textA, errA := json.Marshal(a)
	textB, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}
