package alert

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sluice/bridge/config"
	"sluice/store"
)

// Export returns the section of a config file that has all that is in effect, secrets included,
// or nil. It also names the stored settings that are not in effect.
func (s *Service) Export() (spec *config.AlertsSpec, broken []string) {
	set := s.current()
	for _, c := range set.brokenChannels {
		broken = append(broken, "alert channel "+c.Name)
	}
	for _, r := range set.brokenRules {
		broken = append(broken, "alert rule "+r.Name)
	}
	if len(set.Channels)+len(set.Rules) > 0 {
		spec = new(set.Spec())
	}
	return spec, broken
}

// Change is what an import does to one channel or rule.
type Change struct {
	Kind Kind
	Name string
	// Before and After are its YAML. Before is empty for a new one.
	Before, After string
	Changed       bool
}

// Import is a checked import.
type Import struct {
	Changes []Change
	rows    []store.AlertSetting
}

// PlanImport checks a section against the connections that will be in effect, and changes
// nothing. A URL that is config.Hidden keeps the stored one. A fault is a *config.FieldError.
func (s *Service) PlanImport(spec config.AlertsSpec, connections config.Connections) (plan Import, err error) {
	set := s.current()
	var added config.AlertsSpec
	for _, c := range spec.Channels {
		was, _ := set.Channel(c.Name)
		if c.URL == config.Hidden && was.URL == "" {
			return plan, &config.FieldError{Path: []string{"channels", c.Name, "url"}, Err: errors.New("is not stored here: enter the secret itself")}
		} else if c.URL == config.Hidden {
			c.URL = was.URL
		}
		if !set.inFile(ChannelKind, c.Name) {
			added.Channels = append(added.Channels, c)
		}
		err = cmp.Or(err, s.planChange(&plan, set, ChannelKind, c.Name, config.AlertsSpec{Channels: []config.ChannelSpec{c}}))
	}
	for _, r := range spec.Rules {
		if !set.inFile(RuleKind, r.Name) {
			added.Rules = append(added.Rules, r)
		}
		err = cmp.Or(err, s.planChange(&plan, set, RuleKind, r.Name, config.AlertsSpec{Rules: []config.AlertRuleSpec{r}}))
	}
	others := config.Alerts{
		Channels: slices.DeleteFunc(slices.Clone(set.Channels), func(c config.Channel) bool { return len(only(added, ChannelKind, c.Name).Channels) > 0 }),
		Rules:    slices.DeleteFunc(slices.Clone(set.Rules), func(r config.AlertRule) bool { return len(only(added, RuleKind, r.Name).Rules) > 0 }),
	}
	_, invalid := others.With(added, connections)
	return plan, cmp.Or(err, invalid)
}

func (s *Service) planChange(plan *Import, set *settings, kind Kind, name string, is config.AlertsSpec) (err error) {
	c, was := Change{Kind: kind, Name: name}, only(set.Spec(), kind, name)
	if c.After, err = (config.Document{Alerts: &is}).YAML(); err == nil && len(was.Channels)+len(was.Rules) > 0 {
		c.Before, err = config.Document{Alerts: &was}.YAML()
	}
	switch inFile := set.inFile(kind, name); {
	case err != nil:
		return err
	case inFile && c.Before != c.After:
		return &config.FieldError{Path: []string{string(kind) + "s", name}, Err: errors.New("differs from the config file's, which cannot be changed here: change it there, or rename this one")}
	case !inFile && (c.Before != c.After || !slices.Equal(was.Channels, is.Channels)):
		row, err := s.pack(is)
		if err != nil {
			return err
		}
		c.Changed, plan.rows = true, append(plan.rows, row)
	}
	plan.Changes = append(plan.Changes, c)
	return nil
}

// only cuts a section down to one channel or rule, or to nothing.
func only(spec config.AlertsSpec, kind Kind, name string) (one config.AlertsSpec) {
	if i := slices.IndexFunc(spec.Channels, func(c config.ChannelSpec) bool { return c.Name == name }); i >= 0 && kind == ChannelKind {
		one.Channels = spec.Channels[i : i+1]
	}
	if i := slices.IndexFunc(spec.Rules, func(r config.AlertRuleSpec) bool { return r.Name == name }); i >= 0 && kind == RuleKind {
		one.Rules = spec.Rules[i : i+1]
	}
	return one
}

// Import has commit store what was planned, in one write with the rest of an import, and puts
// into effect what is stored then.
func (s *Service) Import(ctx context.Context, plan Import, commit func(context.Context, []store.AlertSetting) error) error {
	if len(plan.rows) == 0 {
		return commit(ctx, nil)
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	// A commit may fail after its write.
	return cmp.Or(commit(s.topic.Announcing(ctx), plan.rows), s.changed(ctx))
}
