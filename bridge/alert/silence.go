package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/bridge/config"
	"sluice/store"
)

// The limits of silences.
const (
	MaxSilence  = 30 * 24 * time.Hour
	MaxSilences = 1000
	maxWords    = 500
)

// Silences returns those that have not ended, oldest first.
func (s *Service) Silences(now time.Time) []store.Silence {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.silences), func(si store.Silence) bool { return !si.Until.After(now) })
}

// Silence keeps alerts from their channels. They still fire and show, and one that outlasts
// the silence is sent then. A fault of its own is a *config.FieldError.
func (s *Service) Silence(ctx context.Context, si store.Silence) (store.Silence, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	fault := func(field, text string) (store.Silence, error) {
		return si, &config.FieldError{Path: []string{field}, Err: errors.New(text)}
	}
	switch left := time.Until(si.Until); {
	case strings.TrimSpace(si.Subject) == "":
		return fault("subject", "is missing: give a name, a pattern such as orders-*, or * for all")
	case utf8.RuneCountInString(si.Subject) > maxWords:
		return fault("subject", fmt.Sprintf("is longer than the limit of %d characters", maxWords))
	case utf8.RuneCountInString(si.Comment) > maxWords:
		return fault("comment", fmt.Sprintf("is longer than the limit of %d characters", maxWords))
	case left <= 0 || left > MaxSilence:
		return fault("for", "must be more than 0s and at most 30d")
	case si.Rule != "" && !slices.ContainsFunc(s.current().rules, func(r config.AlertRule) bool { return r.Name == si.Rule }):
		return fault("rule", fmt.Sprintf("there is no rule %.60q", si.Rule))
	case len(s.Silences(time.Now())) >= MaxSilences:
		return si, fmt.Errorf("%w: there are %d silences already, which is the limit", ErrConflict, MaxSilences)
	}
	var err error
	if si.ID, err = s.opts.Store.AddSilence(s.topic.Announcing(ctx), si); err != nil {
		return si, err
	}
	return si, s.changed(ctx)
}

// EndSilence lifts a silence.
func (s *Service) EndSilence(ctx context.Context, id int64) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := s.opts.Store.EndSilence(s.topic.Announcing(ctx), id); err != nil {
		return fmt.Errorf("silence %d: %w", id, err)
	}
	return s.changed(ctx)
}

func (s *Service) loadSilences(ctx context.Context) error {
	silences, err := s.opts.Store.Silences(ctx, time.Now())
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.silences = silences
	}
	return err
}

// silenced is until when silences cover the alert, or zero. They cover a family's only while
// they cover each member on which it holds.
func (w *watch) silenced(silences []store.Silence) time.Time {
	subjects := w.holders
	if len(subjects) == 0 {
		subjects = []*Subject{cmp.Or(w.subject, &Subject{Name: w.alert.Subject})}
	}
	ends := make([]time.Time, len(subjects))
	for i, subject := range subjects {
		ends[i] = w.silencedFor(subject, silences)
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

func (w *watch) silencedFor(subject *Subject, silences []store.Silence) (until time.Time) {
	for _, si := range silences {
		outside := len(si.Connections) > 0 && slices.ContainsFunc(w.alert.Connections, func(c string) bool { return !slices.Contains(si.Connections, c) })
		if (si.Rule == "" || si.Rule == w.alert.Rule) && !outside && subject.named(si.Subject) && si.Until.After(until) {
			until = si.Until
		}
	}
	return until
}
