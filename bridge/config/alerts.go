package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"sluice/connectors"
)

// MaxAlertSettings bounds the channels, and also the rules.
const MaxAlertSettings = 200

// AlertsSpec is the alerts section, as someone typed it.
type AlertsSpec struct {
	Channels []ChannelSpec   `json:"channels,omitempty" is:"named" doc:"Where alerts are sent, by name."`
	Rules    []AlertRuleSpec `json:"rules,omitempty" is:"named" doc:"When alerts fire, by name. One with the name of a built-in rule changes that."`
}

// ChannelSpec is a channel as someone typed it.
type ChannelSpec struct {
	Name  string `json:"name"`
	Type  string `json:"type" enum:"webhook,slack,sns" doc:"What receives the alerts."`
	URL   string `json:"url,omitempty" is:"secret" doc:"The URL of a webhook, or of a Slack incoming webhook."`
	Topic string `json:"topic,omitempty" doc:"The address of an SNS topic."`
}

// ChannelType is a kind of channel.
type ChannelType string

// The types of channel.
const (
	WebhookChannel ChannelType = "webhook"
	SlackChannel   ChannelType = "slack"
	SNSChannel     ChannelType = "sns"
)

// Channel is a validated channel. Its URL is a secret.
type Channel struct {
	// Spec is what was typed.
	Spec  ChannelSpec
	Name  string
	Type  ChannelType
	URL   string
	Topic connectors.Address
}

// Alerts is the validated alerts section.
type Alerts struct {
	Channels []Channel
	// Rules leaves out the built-in ones that are not changed.
	Rules []AlertRule
}

// addAlerts leaves f as it is if spec is nil.
func (f *File) addAlerts(spec *AlertsSpec) (err error) {
	if spec != nil {
		f.Alerts, err = f.Alerts.With(*spec, f.Connections)
	}
	return err
}

// With returns a with more channels and rules. It stops at the first fault, which is a
// *FieldError that holds no secret.
func (a Alerts) With(spec AlertsSpec, connections Connections) (Alerts, error) {
	a = Alerts{slices.Clone(a.Channels), slices.Clone(a.Rules)}
	for _, s := range spec.Channels {
		c, err := s.validate(connections)
		if _, taken := a.Channel(s.Name); err == nil {
			err = checkRoom(taken, len(a.Channels))
		}
		if a.Channels = append(a.Channels, c); err != nil {
			return Alerts{}, at(err, "channels", s.Name)
		}
	}
	for _, s := range spec.Rules {
		r, err := s.validate(a)
		if err == nil {
			err = checkRoom(slices.ContainsFunc(a.Rules, func(r AlertRule) bool { return r.Name == s.Name }), len(a.Rules))
		}
		if a.Rules = append(a.Rules, r); err != nil {
			return Alerts{}, at(err, "rules", s.Name)
		}
	}
	return a, nil
}

func checkRoom(taken bool, others int) error {
	switch {
	case taken:
		return at(errTaken, "name")
	case others >= MaxAlertSettings:
		return fmt.Errorf("there are %d already, which is the limit", MaxAlertSettings)
	}
	return nil
}

// Spec is the section as it was typed.
func (a Alerts) Spec() (spec AlertsSpec) {
	for _, c := range a.Channels {
		spec.Channels = append(spec.Channels, c.Spec)
	}
	for _, r := range a.Rules {
		spec.Rules = append(spec.Rules, r.Spec)
	}
	return spec
}

// Channel finds a channel by its name.
func (a Alerts) Channel(name string) (Channel, bool) {
	if i := slices.IndexFunc(a.Channels, func(c Channel) bool { return c.Name == name }); i >= 0 {
		return a.Channels[i], true
	}
	return Channel{}, false
}

func (s ChannelSpec) validate(connections Connections) (Channel, error) {
	c := Channel{Spec: s, Name: s.Name, URL: strings.TrimSpace(s.URL)}
	err := steps(
		step{"name", func() error { return checkName(s.Name) }},
		step{"type", func() (err error) {
			if s.Type == "" {
				return errors.New("is missing: write webhook, slack or sns")
			}
			c.Type, err = choose(s.Type, WebhookChannel, SlackChannel, SNSChannel)
			return err
		}},
		step{"url", func() error { return checkHook(c.URL, c.Type) }},
		step{"topic", func() (err error) { c.Topic, err = connections.alertTopic(s.Topic, c.Type); return }},
	)
	return c, err
}

// checkHook never quotes the URL.
func checkHook(text string, of ChannelType) error {
	const longest = 4096
	u, err := url.Parse(text)
	switch {
	case of == SNSChannel && text != "":
		return errors.New("applies only to a webhook or Slack: remove it")
	case of == SNSChannel:
	case text == "":
		return errors.New("is missing or empty: give the URL to post to")
	case len(text) > longest:
		return fmt.Errorf("is longer than the limit of %d bytes", longest)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(text, " "):
		return errors.New("is not a URL: it starts with https:// or http://, and has no spaces")
	}
	return nil
}

func (cs Connections) alertTopic(text string, of ChannelType) (a connectors.Address, err error) {
	switch {
	case of != SNSChannel && text != "":
		return a, errors.New("applies only to a channel of the type sns: remove it")
	case of != SNSChannel:
		return a, nil
	case !strings.HasPrefix(strings.ToLower(text), "sns://"):
		return a, errors.New("must be the address of an SNS topic, as in sns://CONNECTION/alerts")
	}
	return cs.ResolveDestination(text)
}
