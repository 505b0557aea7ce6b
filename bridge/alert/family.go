package alert

import (
	"slices"
	"time"

	"sluice/bridge/config"
	"sluice/store"
)

// gatherTime is the least wait before a family's alert is sent again, so that members that fail
// together make one message.
const gatherTime = time.Minute

// keyOf gives the members of a family one alert for each built-in rule, since what stops one
// mostly stops them all.
func keyOf(r *config.AlertRule, s *Subject) key {
	if s.Family != "" && r.BuiltIn() && watches(r, s, false) {
		return key{r.Name, subjectKey{s.Type, s.Family}}
	}
	return key{r.Name, subjectKey{s.Type, s.Name}}
}

// counts reports whether the alert is about s already: it is its subject, or a counted member.
func (w *watch) counts(s *Subject) bool {
	_, counted := slices.BinarySearch(w.alert.Members, s.Name)
	return counted || w.alert.Subject == s.Name
}

func (w *watch) noteUnwell(s *Subject, now time.Time) {
	if w.unwell == nil {
		w.unwell = map[string]time.Time{}
	}
	w.unwell[s.Name] = now
}

// spread reports whether a further member has held for long enough to be told of, and then
// words the alert for it.
func (w *watch) spread(silences []store.Silence, now time.Time) bool {
	i := slices.IndexFunc(w.holders, func(s *Subject) bool { return !w.counts(s) && w.silencedFor(s, silences).IsZero() })
	if i < 0 {
		w.spreading = time.Time{}
		return false
	}
	if w.spreading.IsZero() {
		w.spreading = now
	}
	if now.Sub(w.spreading) < max(w.rule.For, gatherTime) {
		return false
	}
	w.subject = w.holders[i]
	w.word()
	return true
}

func (w *watch) holdingMembers() (names []string) {
	for _, s := range w.holders {
		if s.Name != w.alert.Subject {
			names = append(names, s.Name)
		}
	}
	return names
}

// remembered is the counted members but for those that have been fine for so long that another
// failure would be news.
func (w *watch) remembered(now, began time.Time) []string {
	return slices.DeleteFunc(slices.Clone(w.alert.Members), func(name string) bool {
		return min(now.Sub(w.unwell[name]), now.Sub(began)) > relapseTime
	})
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
