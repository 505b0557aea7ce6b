package alert

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/bridge/config"
	"sluice/store"
)

const (
	// An alert clears once its subject has been fine for the rule's own wait, within these bounds.
	leastCalm, mostCalm = 2 * time.Second, time.Minute
	// One that fires again within relapseTime of clearing needs twice the calm of the last
	// time, up to relapseTime.
	relapseTime = 10 * time.Minute
	// warmUp is how long the figures behind an alert may take to come back after a start.
	warmUp = 5 * time.Minute
)

type subjectKey struct{ kind, name string }

type key struct {
	rule string
	subjectKey
}

// watch follows one rule on one subject or family, while there is anything to remember.
type watch struct {
	// alert has no ID unless it is firing.
	alert store.Alert
	// inherited alerts fired before this process began, and have not been seen to hold since.
	inherited bool
	// since is when the reading last turned against the alert's state, or zero.
	since time.Time

	calm      time.Duration
	clearedAt time.Time

	// unwell is when each member of a family was last not fine, and spreading is since when the
	// rule holds on one that no message has counted.
	unwell    map[string]time.Time
	spreading time.Time

	// rule and subject are those of the latest step, and nil if they are gone. Of a family,
	// the subject and the reading are the worst member's, and holders are all on which the rule holds.
	rule    *config.AlertRule
	subject *Subject
	reading reading
	holders []*Subject
}

func (w *watch) take(r *config.AlertRule, s *Subject, got reading, now time.Time) {
	if w.subject == nil || got > w.reading {
		w.rule, w.subject, w.reading = r, s, got
	}
	if got == holds {
		w.holders = append(w.holders, s)
	}
	if got != fine && s.Family != "" {
		w.noteUnwell(s, now)
	}
}

// word gives the alert the words of the latest step.
func (w *watch) word() {
	a := &w.alert
	if a.Title, a.Detail, a.Path = describe(w.rule, w.subject); len(w.holders) > 1 {
		a.Title += fmt.Sprintf(" (%d of the family %s)", len(w.holders), w.subject.Family)
		a.Path = "/families/" + w.subject.Family
	}
}

func (w *watch) firing() bool { return w.alert.ID != 0 }

// Step holds the subjects against the rules, and stores what fires and clears. If that
// fails, the next step tries again.
func (s *Service) Step(ctx context.Context, now time.Time, subjects []Subject) error {
	s.stepping.Lock()
	defer s.stepping.Unlock()
	if s.began.IsZero() {
		s.began = now
	}
	set, silences := s.current(), s.Silences(now)
	for _, w := range s.watches {
		w.rule, w.subject, w.reading, w.holders = nil, nil, fine, nil
	}
	for i := range subjects {
		s.readAll(set.rules, &subjects[i], now)
	}
	defer s.publish(silences)
	if err := s.fire(ctx, now); err != nil {
		return err
	}
	return s.tell(ctx, set, silences, now)
}

var aboutLag = []config.Condition{config.WhenBlocked, config.WhenStalled, config.WhenIteratorAge, config.WhenLag}

// readAll holds one subject against every rule.
func (s *Service) readAll(rules []config.AlertRule, subject *Subject, now time.Time) {
	// explained is set once a built-in rule has fired about the cause of the lag, so that the
	// later ones add no alert about its consequences. One that is only pending holds them
	// back and leaves their clocks running, since it may come and go without ever firing.
	var explained, pending bool
	for i := range rules {
		r := &rules[i]
		k := keyOf(r, subject)
		w := s.watches[k]
		firing := w != nil && w.firing() && w.counts(subject)
		got := fine
		if watches(r, subject, firing) {
			got = read(r, subject, firing, now)
		}
		if r.BuiltIn() && slices.Contains(aboutLag, r.When) {
			switch {
			case firing:
			case explained:
				got = fine
			case got == holds && (pending || needsNobody(subject.Verdict)):
				got = unsure
			}
			// A family's alert explains nothing about a member that is fine.
			explained, pending = explained || firing && (subject.Family == "" || got != fine), pending || got == holds
		}
		if w == nil && got == holds {
			w = &watch{}
			s.watches[k] = w
		}
		if w != nil {
			w.take(r, subject, got, now)
		}
	}
}

// due follows the latest reading, and reports whether the alert should now fire or clear.
func (w *watch) due(now, began time.Time) bool {
	if w.reading == holds {
		w.inherited = false
		w.word()
	}
	switch {
	case w.reading == unsure && !w.firing():
		return false
	case w.firing() && w.reading != fine, !w.firing() && w.reading == fine:
		w.since = time.Time{}
		return false
	case w.since.IsZero():
		w.since = now
	}
	if !w.firing() {
		return now.Sub(w.since) >= w.rule.For
	}
	blind := w.inherited && w.slowToShow() && now.Sub(began) < warmUp
	return !blind && now.Sub(w.since) >= max(w.calm, leastCalm)
}

// slowToShow reports whether a fresh process could miss that the alert still holds.
func (w *watch) slowToShow() bool {
	return w.alert.SubjectType != Bridge || w.rule != nil && w.rule.When != config.WhenBlocked && w.rule.When != config.WhenDeadLetters
}

func (s *Service) fire(ctx context.Context, now time.Time) error {
	var fired []*watch
	var alerts []store.Alert
	for k, w := range s.watches {
		switch {
		case w.firing():
		case w.due(now, s.began):
			a := w.alert
			a.Rule, a.SubjectType, a.Subject, a.Connections, a.FiredAt = k.rule, k.kind, k.name, w.subject.Connections, now
			fired, alerts = append(fired, w), append(alerts, a)
		case w.since.IsZero() && now.Sub(w.clearedAt) > relapseTime:
			delete(s.watches, k)
		}
	}
	if len(alerts) == 0 {
		return nil
	}
	if err := s.opts.Store.SaveAlerts(ctx, alerts, nil); err != nil {
		return err
	}
	for i, w := range fired {
		w.alert, w.since = alerts[i], time.Time{}
		if w.calm = min(2*w.calm, relapseTime); now.Sub(w.clearedAt) > relapseTime {
			w.calm = 0
		}
		s.opts.Log.Warn("alert fired", "rule", w.alert.Rule, "alert", w.alert.Title, "detail", w.alert.Detail)
	}
	return nil
}

// tell clears the alerts that are due, and queues every message that is owed.
func (s *Service) tell(ctx context.Context, set *settings, silences []store.Silence, now time.Time) error {
	var changed []*watch
	var alerts []store.Alert
	var messages []store.Outgoing
	for _, w := range s.watches {
		if !w.firing() {
			continue
		}
		if w.rule != nil {
			w.calm = max(w.calm, min(w.rule.For, mostCalm), leastCalm)
		}
		clears := w.due(now, s.began)
		spread := w.spread(silences, now)
		a, to := w.alert, []string(nil)
		a.Members = w.remembered(now, s.began)
		switch {
		case clears:
			a.ClearedAt, a.Detail, to = now, outcome(w.rule, w.subject), a.Told
		case w.reading == holds && w.silenced(silences).IsZero():
			to = slices.DeleteFunc(set.channelsOf(w.rule), func(name string) bool { return !spread && slices.Contains(a.Told, name) })
			if spread || len(a.Told) == 0 {
				a.Members = union(a.Members, w.holdingMembers())
			}
			a.Told = union(a.Told, to)
		}
		if clears || len(to) > 0 || !slices.Equal(a.Members, w.alert.Members) {
			changed, alerts, messages = append(changed, w), append(alerts, a), append(messages, s.messageOf(a).to(to, now)...)
		}
	}
	if len(alerts) == 0 {
		return nil
	}
	if err := s.opts.Store.SaveAlerts(ctx, alerts, messages); err != nil {
		return err
	}
	for i, w := range changed {
		if w.alert = alerts[i]; !w.alert.ClearedAt.IsZero() {
			s.opts.Log.Info("alert cleared", "rule", w.alert.Rule, "alert", w.alert.Title)
			*w = watch{calm: w.calm, clearedAt: now}
		}
	}
	s.hurry()
	return nil
}

func (s *Service) publish(silences []store.Silence) {
	var firing []Firing
	for _, w := range s.watches {
		if w.firing() {
			firing = append(firing, Firing{w.alert, w.silenced(silences)})
		}
	}
	s.Show(firing)
}
