package monitor

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/bridge"
	"sluice/bridge/alert"
	"sluice/bridge/catalog"
	"sluice/bridge/verdict"
	"sluice/connectors"
)

// abandoned is how long a consumer group stays of interest after it was last seen at work.
const abandoned = 24 * time.Hour

// survey is what is known of the subjects that are not bridges.
type survey struct {
	subjects []alert.Subject
	// activeAt is the minute in which each group last had members or moved, by its subject's name.
	activeAt map[string]time.Time
	queues   map[connectors.Address]filling
}

// filling is how many messages a dead-letter queue holds, and when that last rose.
type filling struct {
	messages int64
	roseAt   time.Time
}

// TroubledGroups returns the consumer groups that do not keep up, and are not abandoned,
// worst first. The result is shared.
func (m *Monitor) TroubledGroups() []*catalog.Group {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.troubled
}

func (m *Monitor) alert(ctx context.Context, now time.Time, fleet []bridge.Status) error {
	// Without these dates new letters go unnoticed, which must not hide a blocked bridge.
	failures, err := m.opts.Store.LatestFailures(ctx)
	subjects := m.survey.subjects
	for i := range fleet {
		subjects = append(subjects, bridgeSubject(fleet[i].Redacted(), failures[fleet[i].Name]))
	}
	return errors.Join(err, m.opts.Alerts.Step(ctx, now, subjects))
}

func bridgeSubject(b bridge.Status, letterAt time.Time) alert.Subject {
	s := alert.Subject{
		Type: alert.Bridge, Name: b.Name, Family: b.Family, Connections: []string{b.From.Connection, b.To.Connection},
		Path: "/bridges/" + b.Name, LettersPath: "/dead-letters?bridge=" + b.Name,
		Verdict: b.Verdict, Lag: b.Lag, Linger: b.Linger, Bottleneck: b.Bottleneck.Detail, Halt: b.State.Phrase(),
		Shards: b.From.Kind == connectors.Kinesis, Unsettled: b.State == bridge.Starting || b.State == bridge.Retrying,
		Letters: b.DeadLetters, LetterAt: letterAt,
	}
	if len(b.Gaps) > 0 {
		s.Gap = b.Gaps[0].Detail
	}
	return s
}

func (m *Monitor) surveyOthers(now time.Time) {
	next := survey{activeAt: map[string]time.Time{}, queues: map[connectors.Address]filling{}}
	m.mu.Lock()
	activeAt := m.activeAt
	m.mu.Unlock()
	troubled := next.addGroups(m.opts.Catalog.Groups(catalog.Scope{}), activeAt, now)
	next.addUnread(m.opts.Alerts.Firing(), m.opts.Catalog.Systems(catalog.Scope{Kind: connectors.Kafka}))
	next.addConnections(m.opts.Catalog.Systems(catalog.Scope{}))
	for _, kind := range []connectors.Kind{connectors.Kinesis, connectors.SQS} {
		next.addStreams(m.opts.Catalog.All(catalog.Scope{Kind: kind}))
	}
	for _, q := range m.opts.Inbox.Queues() {
		if !q.Address.IsZero() && !q.CountedAt.IsZero() {
			next.addQueue(q.Address, q.State.Visible+q.State.InFlight, m.survey.queues, now)
		}
	}
	m.survey = next
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.troubled = troubled; m.leading {
		m.activeAt = next.activeAt
	}
}

// addGroups tells a consumer that has died from a group that nobody uses any more: the
// first was seen at work. It returns the groups that need attention.
func (v *survey) addGroups(groups []*catalog.Group, activeAt map[string]time.Time, now time.Time) (troubled []*catalog.Group) {
	for _, g := range groups {
		if g.Bridge != "" {
			continue
		}
		name := strings.ToValidUTF8(g.Connection+"/"+g.Name, "\uFFFD")
		at := activeAt[name]
		// A bridge's group moves without members. One of no bridge here is left over from a
		// deleted bridge, or is watched by another Sluice.
		if g.Live || g.Verdict.Out > 0 && !strings.HasPrefix(g.Name, connectors.ConsumerName("")) {
			at = now.Truncate(time.Minute)
		}
		dormant := now.Sub(at) > abandoned || strings.HasPrefix(g.Name, "console-consumer-")
		if !dormant {
			v.activeAt[name] = at
		}
		v.subjects = append(v.subjects, alert.Subject{
			Type: alert.Group, Name: name, Alias: g.Name, Connections: []string{g.Connection}, Path: GroupPath(g.Connection, g.Name),
			Verdict: g.Verdict, Lag: g.Lag, Unsettled: g.Stale, Dormant: dormant,
		})
		if kind := g.Verdict.Kind; !dormant && (kind == verdict.Stalled || kind == verdict.FallingBehind || g.Verdict.Expires) {
			troubled = append(troubled, g)
		}
	}
	slices.SortStableFunc(troubled, func(a, b *catalog.Group) int { return a.Verdict.Kind.Compare(b.Verdict.Kind) })
	return troubled
}

// addUnread keeps the alerts of the groups on a cluster that has not answered since the
// start from clearing as if those were gone.
func (v *survey) addUnread(firing []alert.Firing, clusters []catalog.System) {
	for _, a := range firing {
		unread := slices.ContainsFunc(clusters, func(s catalog.System) bool { return s.At.IsZero() && slices.Contains(a.Connections, s.Connection) })
		if a.SubjectType == alert.Group && unread && !slices.ContainsFunc(v.subjects, func(s alert.Subject) bool { return s.Name == a.Subject }) {
			_, group, _ := strings.Cut(a.Subject, "/")
			v.subjects = append(v.subjects, alert.Subject{Type: alert.Group, Name: a.Subject, Alias: group, Connections: a.Connections, Unsettled: true})
		}
	}
}

// addConnections takes a connection to be unreachable if none of its systems answers. A
// refusal to list is no outage, since a policy for bridges alone allows no listing; but a
// cluster shows anyone who can sign in what they may see.
func (v *survey) addConnections(systems []catalog.System) {
	byConnection := map[string][]catalog.System{}
	for _, s := range systems {
		byConnection[s.Connection] = append(byConnection[s.Connection], s)
	}
	for name, own := range byConnection {
		subject := alert.Subject{Type: alert.Connection, Name: name, Connections: []string{name}, Path: "/streams"}
		down := slices.IndexFunc(own, func(s catalog.System) bool {
			return s.Problem != nil && !s.Unused && (s.Kind == connectors.Kafka || connectors.ClassOf(s.Problem) != connectors.ClassBlocked)
		})
		switch {
		case slices.ContainsFunc(own, func(s catalog.System) bool { return s.Problem == nil && !s.At.IsZero() }):
		case slices.ContainsFunc(own, func(s catalog.System) bool { return s.Problem == nil }):
			subject.Unsettled = true
		case down >= 0:
			subject.Outage = own[down].Problem.Error()
		}
		v.subjects = append(v.subjects, subject)
	}
}

// GroupPath is the page of a consumer group.
func GroupPath(connection, name string) string {
	return "/consumers/" + connection + "/" + url.PathEscape(name)
}

// addStreams adds the ages that CloudWatch gives. They count every reader, a search from
// the oldest record too, so only a rule that names a stream watches it.
func (v *survey) addStreams(streams []*catalog.Stream) {
	for _, s := range streams {
		if a := s.Address; s.Age != nil {
			lag := verdict.Lag{Age: *s.Age, Aged: true}
			v.subjects = append(v.subjects, alert.Subject{
				Type: alert.Stream, Name: a.String(), Alias: a.Name, Connections: []string{a.Connection}, Path: "/streams/" + string(a.Kind) + "/" + a.Connection + "/" + a.Name,
				Verdict: verdict.Verdict{Reason: verdict.Waiting(lag)}, Lag: lag, Shards: a.Kind == connectors.Kinesis, Dormant: true,
			})
		}
	}
}

// addQueue takes what a queue held when it was first counted for old.
func (v *survey) addQueue(a connectors.Address, messages int64, last map[connectors.Address]filling, now time.Time) {
	f, known := last[a]
	if known && messages > f.messages {
		f.roseAt = now
	}
	v.queues[a] = filling{messages, f.roseAt}
	v.subjects = append(v.subjects, alert.Subject{
		Type: alert.Queue, Name: a.String(), Alias: a.Name, Connections: []string{a.Connection}, LettersPath: "/dead-letters#queues",
		Letters: messages, LetterAt: f.roseAt,
	})
}
