package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"sluice/bridge/config"
	"sluice/connectors"
	"sluice/store"
)

// Kind is what a setting sets.
type Kind string

// The kinds of setting.
const (
	ChannelKind Kind = "channel"
	RuleKind    Kind = "rule"
)

// Origin is where a setting was made.
type Origin string

// The origins.
const (
	Default   Origin = "default"
	InFile    Origin = "file"
	Dashboard Origin = "dashboard"
)

// Channel is what may be shown of a channel.
type Channel struct {
	Name   string
	Type   config.ChannelType
	Topic  connectors.Address
	Origin Origin
	// Trouble says why it is not in effect.
	Trouble string
}

// Rule is a rule, with where it was set. Only its Spec and Name are set if it has Trouble.
type Rule struct {
	config.AlertRule
	Origin Origin
	// Trouble says why it is not in effect.
	Trouble string
}

// settings joins the file's with the stored ones. It is never changed once it is made.
type settings struct {
	file   *config.File
	stored []store.AlertSetting

	config.Alerts
	// rules are all that are in effect.
	rules []config.AlertRule
	// brokenChannels and brokenRules are stored, and do not fit.
	brokenChannels []Channel
	brokenRules    []Rule
}

func (s *Service) loadSettings(ctx context.Context) error {
	stored, err := s.opts.Store.AlertSettings(ctx)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.settings = s.resolve(s.opts.Config(), stored)
	}
	return err
}

func (s *Service) current() *settings {
	s.mu.Lock()
	defer s.mu.Unlock()
	if file := s.opts.Config(); file != s.settings.file {
		s.settings = s.resolve(file, s.settings.stored)
	}
	return s.settings
}

// resolve takes the stored channels before the stored rules.
func (s *Service) resolve(file *config.File, stored []store.AlertSetting) *settings {
	set := &settings{file: file, stored: stored, Alerts: file.Alerts}
	for _, row := range stored {
		spec, err := s.unpack(row)
		next := set.Alerts
		if err == nil {
			next, err = set.With(spec, file.Connections)
		}
		switch {
		case err == nil:
			set.Alerts = next
		case Kind(row.Kind) == ChannelKind:
			set.brokenChannels = append(set.brokenChannels, Channel{Name: row.Name, Type: config.ChannelType(spec.Channels[0].Type), Origin: Dashboard, Trouble: err.Error()})
		default:
			set.brokenRules = append(set.brokenRules, Rule{config.AlertRule{Name: row.Name, Spec: spec.Rules[0]}, Dashboard, err.Error()})
		}
	}
	set.rules = set.AllRules()
	return set
}

func purpose(channel string) string { return "alert channel " + channel }

// pack takes a spec of one channel or one rule, and seals a channel's URL apart.
func (s *Service) pack(spec config.AlertsSpec) (row store.AlertSetting, err error) {
	if len(spec.Rules) > 0 {
		row.Kind, row.Name = string(RuleKind), spec.Rules[0].Name
		row.Spec, err = json.Marshal(spec.Rules[0])
		return row, err
	}
	c := spec.Channels[0]
	if row.Kind, row.Name = string(ChannelKind), c.Name; c.URL != "" {
		if row.Secret, err = s.opts.Secrets.Seal(purpose(c.Name), []byte(c.URL)); err != nil {
			return row, err
		}
	}
	c.URL = ""
	row.Spec, err = json.Marshal(c)
	return row, err
}

// unpack returns a spec of one channel or one rule, even with an error.
func (s *Service) unpack(row store.AlertSetting) (config.AlertsSpec, error) {
	if Kind(row.Kind) == RuleKind {
		spec := config.AlertsSpec{Rules: make([]config.AlertRuleSpec, 1)}
		return spec, json.Unmarshal(row.Spec, &spec.Rules[0])
	}
	spec := config.AlertsSpec{Channels: make([]config.ChannelSpec, 1)}
	if err := json.Unmarshal(row.Spec, &spec.Channels[0]); err != nil || len(row.Secret) == 0 {
		return spec, err
	}
	url, err := s.opts.Secrets.Open(purpose(row.Name), row.Secret)
	spec.Channels[0].URL = string(url)
	return spec, err
}

func (set *settings) inFile(kind Kind, name string) bool {
	if kind == RuleKind {
		return slices.ContainsFunc(set.file.Alerts.Rules, func(r config.AlertRule) bool { return r.Name == name })
	}
	_, ok := set.file.Alerts.Channel(name)
	return ok
}

func (set *settings) origin(kind Kind, name string) Origin {
	switch {
	case set.inFile(kind, name):
		return InFile
	case kind == RuleKind && !slices.ContainsFunc(set.Rules, func(r config.AlertRule) bool { return r.Name == name }):
		return Default
	}
	return Dashboard
}

// channelsOf names those that a rule tells. A broken one counts, so that it gets its
// messages once it is mended.
func (set *settings) channelsOf(r *config.AlertRule) []string {
	names := slices.Clone(r.Spec.Channels)
	if len(names) == 0 {
		for _, c := range set.channels() {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (set *settings) channels() (all []Channel) {
	for _, c := range set.Channels {
		all = append(all, Channel{Name: c.Name, Type: c.Type, Topic: c.Topic, Origin: set.origin(ChannelKind, c.Name)})
	}
	return append(all, set.brokenChannels...)
}

// Channels returns the file's, then the stored ones.
func (s *Service) Channels() []Channel { return s.current().channels() }

// Rules returns the built-in ones, then the file's, then the stored ones.
func (s *Service) Rules() (all []Rule) {
	set := s.current()
	for _, r := range set.rules {
		all = append(all, Rule{AlertRule: r, Origin: set.origin(RuleKind, r.Name)})
	}
	return append(all, set.brokenRules...)
}

// SaveChannel creates or replaces a stored channel. A fault of its own is a *config.FieldError.
func (s *Service) SaveChannel(ctx context.Context, spec config.ChannelSpec) error {
	return s.save(ctx, ChannelKind, spec.Name, config.AlertsSpec{Channels: []config.ChannelSpec{spec}})
}

// SaveRule is SaveChannel for a rule, which may have the name of a built-in one.
func (s *Service) SaveRule(ctx context.Context, spec config.AlertRuleSpec) error {
	return s.save(ctx, RuleKind, spec.Name, config.AlertsSpec{Rules: []config.AlertRuleSpec{spec}})
}

func (s *Service) save(ctx context.Context, kind Kind, name string, spec config.AlertsSpec) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	set := s.current()
	if set.inFile(kind, name) {
		return errInFile(kind, name)
	}
	if _, err := s.without(set, kind, name).With(spec, set.file.Connections); err != nil {
		return err
	}
	row, err := s.pack(spec)
	if err != nil {
		return err
	}
	if err := s.opts.Store.SaveAlertSetting(s.topic.Announcing(ctx), row); err != nil {
		return err
	}
	return s.changed(ctx)
}

// Delete removes a stored channel or rule. A built-in rule goes back to its default.
func (s *Service) Delete(ctx context.Context, kind Kind, name string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	set := s.current()
	next := s.without(set, kind, name)
	if len(next.stored) == len(set.stored) && set.inFile(kind, name) {
		return errInFile(kind, name)
	}
	for _, r := range next.brokenRules {
		if kind == ChannelKind && slices.Contains(r.Spec.Channels, name) {
			return fmt.Errorf("%w: the rule %s tells the channel %s, so change or delete that first", ErrConflict, r.Name, name)
		}
	}
	if err := s.opts.Store.DeleteAlertSetting(s.topic.Announcing(ctx), string(kind), name); err != nil {
		return fmt.Errorf("%s %.60s: %w", kind, name, err)
	}
	return s.changed(ctx)
}

func (s *Service) without(set *settings, kind Kind, name string) *settings {
	return s.resolve(set.file, slices.DeleteFunc(slices.Clone(set.stored), func(row store.AlertSetting) bool { return Kind(row.Kind) == kind && row.Name == name }))
}

func errInFile(kind Kind, name string) error {
	return fmt.Errorf("%w: the %s %s is defined in the config file, so change it there", ErrConflict, kind, name)
}
