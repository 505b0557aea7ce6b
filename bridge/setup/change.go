package setup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/bridge/config"
	"sluice/connectors"
	"sluice/store"
)

// Edit is a wish to create, change or delete one definition.
type Edit struct {
	Ref
	// One of Connection and Bridge is set, by Kind, unless Delete is. Its Name is ignored.
	// A secret that is config.Hidden keeps the stored one.
	Connection config.ConnectionSpec
	Bridge     config.Spec
	Delete     bool
	// Base is the version that the author saw, or 0 to create. An edit over a newer
	// version is refused. A bridge that is created begins at its start, whatever an earlier
	// one of its name had read.
	Base int64

	// inherit has a bridge that is created go on from the checkpoint of its name.
	inherit bool
}

// Plan is what a change would lead to.
type Plan struct {
	Config *config.File
	// Consequences are sentences that the author should read first.
	Consequences []string

	next *state
	// changed are the versions that it adds.
	changed []Definition
}

// Check changes nothing. A fault of the edit's own settings is a *config.FieldError.
func (s *Setup) Check(ctx context.Context, edit Edit) (Plan, error) {
	return s.plan(ctx, s.state.Load(), []Edit{edit})
}

// Save is Check, but stores a new version and puts it into effect. A changed bridge is
// drained first, and goes on from its checkpoint. A deleted one keeps its checkpoint and
// dead letters, so that restoring it loses nothing.
func (s *Setup) Save(ctx context.Context, author string, edit Edit) (Plan, error) {
	end, err := s.turn(ctx)
	if err != nil {
		return Plan{}, err
	}
	defer end()
	plan, err := s.Check(ctx, edit)
	if err != nil {
		return plan, err
	}
	return plan, s.commit(ctx, author, plan)
}

// Restoring returns the edit that makes an earlier version the newest, which also undoes
// a deletion.
func (s *Setup) Restoring(ctx context.Context, ref Ref, version, base int64) (Edit, error) {
	versions, err := s.Versions(ctx, ref)
	if err != nil {
		return Edit{}, err
	}
	i := slices.IndexFunc(versions, func(d Definition) bool { return d.Version == version })
	if i < 0 || base == 0 {
		return Edit{}, fmt.Errorf("version %d of %s: %w", version, ref, ErrNotFound)
	}
	return Edit{Ref: ref, Connection: versions[i].Connection, Bridge: versions[i].Bridge, Base: base}, nil
}

// commit takes a plan that was made in the caller's turn.
func (s *Setup) commit(ctx context.Context, author string, plan Plan, alerts ...store.AlertSetting) (err error) {
	if len(plan.changed)+len(alerts) == 0 {
		return nil
	}
	rows := make([]store.Definition, len(plan.changed))
	for i, d := range plan.changed {
		d.Author, d.Time = author, time.Now()
		if rows[i], err = s.pack(d); err != nil {
			return err
		}
		plan.next.stored[d.Ref] = d
	}
	if err := s.opts.Store.Define(s.topic.Announcing(ctx), rows, alerts...); errors.Is(err, store.ErrStale) {
		return conflict("someone else has changed it meanwhile")
	} else if err != nil {
		return err
	}
	return s.publish(ctx, plan.next)
}

func (s *Setup) plan(ctx context.Context, old *state, edits []Edit) (Plan, error) {
	p := Plan{next: old.clone()}
	for _, edit := range edits {
		d, err := old.revise(edit)
		was := old.stored[d.Ref]
		if err == nil {
			err = s.checkSource(ctx, edit, was)
		}
		if err != nil {
			return Plan{}, err
		}
		if was.Version > 0 && was.Deleted == d.Deleted && !was.locked && same(was, d) {
			continue
		}
		if sentence, err := s.inheritance(ctx, old, d); err != nil {
			return Plan{}, err
		} else if sentence != "" {
			p.Consequences = append(p.Consequences, sentence)
		}
		if p.next.stored[d.Ref], p.changed = d, append(p.changed, d); d.renews {
			delete(p.next.matches, d.Name)
		}
	}
	p.next.resolve(s.origin(), p.changed)
	for _, edit := range edits {
		if err := p.next.troubles[edit.Ref]; err != nil {
			return Plan{}, err
		}
	}
	p.Config, p.Consequences = p.next.config, append(p.Consequences, consequences(old.config, p.next.config)...)
	return p, p.next.harm(old)
}

// checkSource refuses another source while there is a checkpoint to lose.
func (s *Setup) checkSource(ctx context.Context, edit Edit, was Definition) error {
	from := was.Bridge.From
	if edit.Kind != Bridge || edit.Delete || edit.Base == 0 || sameSource(from, edit.Bridge.From) {
		return nil
	}
	const clone = "clone the bridge, and delete this one once it has caught up"
	if config.IsPattern(from) || config.IsPattern(edit.Bridge.From) {
		return edit.fault(errors.New("cannot change between a pattern and one stream, nor move a pattern to another system: "+clone), "from")
	}
	saved, err := s.saved(ctx, edit.Name)
	if err == nil && len(saved.Positions) > 0 {
		return edit.fault(errors.New("cannot change, because the checkpoint is that of "+from+": "+clone), "from")
	}
	return err
}

// revise makes the version that an edit asks for.
func (st *state) revise(edit Edit) (Definition, error) {
	was := st.stored[edit.Ref]
	exists := was.Version > 0 && !was.Deleted
	_, inFile := st.inFile(edit.Ref)
	member := edit.Kind == Bridge && slices.ContainsFunc(st.config.Bridges, func(b config.Bridge) bool { return b.Name == edit.Name && b.Family != "" })
	switch {
	case inFile && (edit.Base > 0 || edit.Delete) && (!edit.Delete || !exists):
		return was, conflict("%s is defined in the config file: change it there", edit.Ref)
	case edit.Base == 0 && !edit.Delete && (exists || inFile) || member && !exists:
		return was, edit.fault(errors.New("the name is taken: choose another"), "name")
	case edit.Delete && !exists, edit.Base > 0 && was.Version == 0:
		return was, fmt.Errorf("%s: %w", edit.Ref, ErrNotFound)
	case (edit.Base > 0 || edit.Delete) && edit.Base != was.Version:
		return was, conflict("%s is at version %d, saved by %s, and this change was made to version %d: look at the newer one first", edit.Ref, was.Version, was.Author, edit.Base)
	case edit.Delete && edit.Kind == Connection && !inFile && len(st.users(edit.Name)) > 0:
		return was, conflict("%s is used by %s: change or delete what uses it first", edit.Ref, several(st.users(edit.Name)))
	}
	d := Definition{Ref: edit.Ref, Version: was.Version + 1, Deleted: edit.Delete}
	switch {
	case edit.Delete:
		d.Bridge, d.Connection = was.Bridge, was.Connection.Redacted()
	case edit.Kind == Bridge:
		d.Bridge, d.Bridge.Name, d.renews = edit.Bridge, edit.Name, edit.Base == 0 && !edit.inherit
	default:
		d.Connection, d.Connection.Name = edit.Connection.Clone(), edit.Name
		return d, edit.keepSecrets(&d.Connection, was)
	}
	return d, nil
}

// sameSource lets a pattern change within its system.
func sameSource(was, is string) bool {
	a, errA := sourceOf(was)
	b, errB := sourceOf(is)
	if config.IsPattern(was) {
		a.Name, b.Name = "", ""
	}
	return errA != nil || errB != nil || a == b && config.IsPattern(was) == config.IsPattern(is)
}

// sourceOf gives a pattern the name of a stream that would match.
func sourceOf(from string) (connectors.Address, error) {
	return connectors.ParseAddress(strings.ReplaceAll(from, "*", "x"))
}

// keepSecrets puts the stored secret in place of each that is Hidden.
func (e Edit) keepSecrets(spec *config.ConnectionSpec, was Definition) error {
	stored, typed := config.Secrets(&was.Connection), config.Secrets(spec)
	for _, key := range slices.Sorted(maps.Keys(typed)) {
		switch kept := stored[key]; {
		case *typed[key] != config.Hidden:
		case kept == nil || *kept == "" || *kept == config.Hidden:
			return e.fault(errors.New("is not stored here: enter the secret itself"), strings.Split(key, ".")...)
		case was.Connection.Recipients() != spec.Recipients():
			return e.fault(errors.New("must be entered again, because it would go to another host, or in another way"), strings.Split(key, ".")...)
		default:
			*typed[key] = *kept
		}
	}
	return nil
}

func (e Edit) fault(err error, keys ...string) error {
	return &config.FieldError{Path: append([]string{e.Kind.section(), e.Name}, keys...), Err: err}
}
