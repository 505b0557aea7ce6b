package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sluice/timetext"
	"strconv"
	"strings"
	"time"
)

// AlertRuleSpec is a rule as someone typed it.
type AlertRuleSpec struct {
	Name     string   `json:"name"`
	When     string   `json:"when,omitempty" enum:"blocked,stalled,iterator-age,lag,expiry,dead-letters,unreachable" doc:"What the rule watches. A built-in rule's name says it."`
	Above    string   `json:"above,omitempty" doc:"For lag, a time such as 5m or a number of records. For iterator-age, a time."`
	Within   string   `json:"within,omitempty" doc:"For expiry, how soon records would expire unread."`
	For      string   `json:"for,omitempty" doc:"How long it must hold before the alert fires."`
	Match    []string `json:"match,omitempty" is:"words" doc:"The bridges, consumer groups, queues and connections to watch, by name or with a *. The default is all."`
	Except   []string `json:"except,omitempty" is:"words" doc:"Names or patterns to leave out."`
	Channels []string `json:"channels,omitempty" is:"words" doc:"The channels to tell. The default is all."`
	Off      bool     `json:"off,omitempty" doc:"Switch the rule off."`
}

func (s *AlertRuleSpec) SetShorthand(text string) error {
	on, err := parseFlag(cmp.Or(text, "on"))
	if s.Off = !on; err != nil {
		return errors.New("write off, or settings as in {above: 10m, for: 1m}")
	}
	return nil
}

// Condition is what a rule watches.
type Condition string

// The conditions.
const (
	WhenBlocked     Condition = "blocked"
	WhenStalled     Condition = "stalled"
	WhenIteratorAge Condition = "iterator-age"
	WhenLag         Condition = "lag"
	WhenExpiry      Condition = "expiry"
	WhenDeadLetters Condition = "dead-letters"
	WhenUnreachable Condition = "unreachable"
)

// AlertRule is a validated rule.
type AlertRule struct {
	// Spec is what was typed.
	Spec AlertRuleSpec
	Name string
	When Condition
	// Time is the threshold, unless the rule Counts Records.
	Time    time.Duration
	Records int64
	Counts  bool
	For     time.Duration
}

// BuiltIn reports whether the rule is one of those that are on by default, changed or not.
func (r AlertRule) BuiltIn() bool { return r.Name == string(r.When) }

// builtInRules has the causes before their consequences.
var builtInRules = []AlertRule{
	{When: WhenBlocked, For: 10 * time.Second},
	{When: WhenStalled, For: time.Minute},
	{When: WhenIteratorAge, Time: 5 * time.Minute, For: 2 * time.Minute},
	{When: WhenLag, Time: 5 * time.Minute, For: 2 * time.Minute},
	{When: WhenExpiry, Time: 6 * time.Hour, For: 30 * time.Second},
	{When: WhenDeadLetters},
	{When: WhenUnreachable, For: time.Minute},
}

// AllRules returns the built-in rules as they are changed, causes first, and then the others.
func (a Alerts) AllRules() []AlertRule {
	all := slices.Clone(builtInRules)
	for i := range all {
		all[i].Name, all[i].Spec.Name = string(all[i].When), string(all[i].When)
	}
	for _, r := range a.Rules {
		if i := slices.IndexFunc(all, func(b AlertRule) bool { return b.Name == r.Name }); i >= 0 {
			all[i] = r
		} else {
			all = append(all, r)
		}
	}
	return all
}

func (s AlertRuleSpec) validate(a Alerts) (AlertRule, error) {
	var r AlertRule
	err := steps(
		step{"name", func() error { return checkName(s.Name) }},
		step{"when", func() (err error) { r, err = s.base(); return }},
		step{"above", func() error { return r.setAbove(s.Above) }},
		step{"within", func() error {
			if s.Within != "" && r.When != WhenExpiry {
				return errors.New("applies only to expiry: remove it")
			}
			return setDuration(&r.Time, s.Within)
		}},
		step{"for", func() error { return r.setFor(s.For) }},
		step{"channels", func() error { return a.checkChannels(s.Channels) }},
	)
	r.Spec, r.Name = s, s.Name
	return r, err
}

// base is the built-in rule that gives the defaults.
func (s AlertRuleSpec) base() (AlertRule, error) {
	var all []Condition
	var names []string
	for _, r := range builtInRules {
		all, names = append(all, r.When), append(names, string(r.When))
	}
	builtIn := slices.Contains(names, s.Name)
	if s.When == "" && !builtIn {
		return AlertRule{}, fmt.Errorf("is missing, and only a built-in rule needs none: %s", suggest(s.Name, names, "those are"))
	}
	when, err := choose(cmp.Or(s.When, s.Name), all...)
	switch {
	case err != nil:
		return AlertRule{}, err
	case builtIn && string(when) != s.Name:
		return AlertRule{}, fmt.Errorf("cannot change in the built-in rule %s: choose another name", s.Name)
	}
	return builtInRules[slices.Index(all, when)], nil
}

func (r *AlertRule) setAbove(text string) error {
	records, err := strconv.ParseUint(strings.NewReplacer(",", "", "_", "").Replace(text), 10, 63)
	switch {
	case text == "":
		return nil
	case r.When == WhenExpiry:
		return errors.New("does not apply to expiry: write within")
	case r.When != WhenLag && r.When != WhenIteratorAge:
		return errors.New("applies only to lag and iterator-age: remove it")
	case r.When == WhenLag && err == nil:
		r.Time, r.Records, r.Counts = 0, int64(records), true
		return nil
	}
	if err = setDuration(&r.Time, text); err != nil && r.When == WhenLag {
		return fmt.Errorf("%w, or a number of records", err)
	}
	return err
}

func (r *AlertRule) setFor(text string) error {
	err := setDuration(&r.For, text)
	if err == nil && r.When == WhenDeadLetters && r.For >= NewLetters {
		return errors.New("must be under 15m, which is how long a dead letter counts as new")
	}
	return err
}

// NewLetters is how long a dead letter counts as new.
const NewLetters = 15 * time.Minute

func setDuration(d *time.Duration, text string) (err error) {
	if text != "" {
		*d, err = timetext.Duration(text)
	}
	return err
}

func (a Alerts) checkChannels(names []string) error {
	var known []string
	for _, c := range a.Channels {
		known = append(known, c.Name)
	}
	for _, name := range names {
		switch {
		case len(known) == 0:
			return fmt.Errorf("there is no channel %q: add it first", clip(name))
		case !slices.Contains(known, name):
			return fmt.Errorf("there is no channel %q: %s", clip(name), suggest(name, known, "the channels are"))
		}
	}
	return nil
}
