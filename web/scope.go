package web

import (
	"cmp"
	"net/http"
	"slices"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/bridge/config"
	"sluice/bridge/inbox"
	"sluice/bridge/replay"
	"sluice/bridge/setup"
	"sluice/connectors"
	"sluice/store"
	"sluice/views"
)

// usedBy returns the connections on which the role is needed for a bridge or a pattern, or none
// if there is no such.
func (s *server) usedBy(name string, role access.Role) []string {
	file := s.Config()
	if i := slices.IndexFunc(file.Bridges, func(b config.Bridge) bool { return b.Name == name }); i >= 0 {
		return neededFor(file.Bridges[i], role)
	}
	if family, ok := file.Family(name); ok {
		return neededFor(family.Bridge, role)
	}
	return nil
}

// neededFor is a bridge's ends for whoever looks. Whoever acts on it also has it read its
// registry and write its fault events.
func neededFor(b config.Bridge, role access.Role) []string {
	if role >= access.Operator {
		return b.Connections()
	}
	return access.ConnectionsOf(b.From, b.To)
}

// connectionsOfBridge is usedBy, but also knows a definition that is deleted or not in effect,
// and gives Everywhere for an unknown name.
func (s *server) connectionsOfBridge(name string, role access.Role) []string {
	if used := s.usedBy(name, role); used != nil {
		return used
	}
	if d, err := s.Setup.Definition(setup.Ref{Kind: setup.Bridge, Name: name}); err == nil && len(d.Bridge.Connections()) > 0 {
		return d.Bridge.Connections()
	}
	return []string{access.Everywhere}
}

// visible is the bridges that the caller may see, as the caller may see them.
func (s *server) visible(r *http.Request) views.Fleet { return s.fleet().For(who(r)) }

// bridgeStatus is one of the visible bridges.
func (s *server) bridgeStatus(r *http.Request, name string) (bridge.Status, error) {
	status, err := s.Engine.Bridge(name)
	if err = cmp.Or(allowAt(r, access.Viewer, status.From, status.To), err); err != nil {
		return bridge.Status{}, err
	}
	return views.Fleet{status}.For(who(r))[0], nil
}

// visibleQueues is the dead-letter queues that the caller may see.
func (s *server) visibleQueues(r *http.Request) []inbox.Queue {
	return slices.DeleteFunc(s.Inbox.Queues(), func(q inbox.Queue) bool { return !who(r).MayAt(access.Viewer, q.Address) })
}

// within keeps the dead letters on all of whose connections the caller has the role.
func (s *server) within(r *http.Request, role access.Role) func(store.Kinship) bool {
	p := who(r)
	if p.May(role, access.Everywhere) {
		return nil
	}
	return func(k store.Kinship) bool { return p.MayAt(role, k.Addresses()...) }
}

// replayUses returns the connections that a replay of some letters reads and writes, unless it
// is given a destination.
func (s *server) replayUses(k store.Kinship) []string {
	return append(access.ConnectionsOf(k.Addresses()...), s.usedBy(s.Replays.Through(k), access.Operator)...)
}

// unresolved counts the dead letters that the caller may know of, by bridge.
func (s *server) unresolved(r *http.Request) (views.Unresolved, error) {
	within := s.within(r, access.Viewer)
	if within == nil {
		return s.Store.Unresolved(r.Context())
	}
	groups, err := s.Store.Groups(r.Context(), store.Filter{Within: within})
	counts := views.Unresolved{}
	for i := range groups {
		counts[groups[i].Bridge] += groups[i].Unresolved()
	}
	return counts, err
}

// allowNamed refuses a filter that names what the caller may not have, which would otherwise
// read as "there is none".
func (s *server) allowNamed(r *http.Request, role access.Role, f store.Filter) error {
	if who(r).May(role, access.Everywhere) {
		return nil
	}
	refusal := allow(r, role, s.usedBy(f.Bridge, role)...)
	check := func(addresses ...connectors.Address) { refusal = cmp.Or(refusal, allowAt(r, role, addresses...)) }
	if !f.Queue.IsZero() || !f.Origin.IsZero() {
		check(f.Queue, f.Origin)
	}
	letters, err := s.Store.Summaries(r.Context(), f.IDs)
	for i := range letters {
		check(letters[i].Addresses()...)
	}
	if len(f.Groups) > 0 && err == nil {
		var groups []store.Group
		groups, err = s.Store.Groups(r.Context(), store.Filter{Groups: f.Groups})
		for i := range groups {
			check(groups[i].Addresses()...)
		}
	}
	return cmp.Or(err, refusal)
}

// allowJob checks the role on all that a job reads, writes or discards.
func (s *server) allowJob(r *http.Request, role access.Role, job replay.Job) error {
	if who(r).May(role, access.Everywhere) {
		return nil
	}
	groups, err := s.groupsOf(r.Context(), job)
	addresses := job.Addresses()
	for i := range groups {
		addresses = append(addresses, groups[i].Addresses()...)
	}
	for _, leg := range job.Legs {
		err = cmp.Or(err, allow(r, role, s.usedBy(leg.Bridge, role)...))
	}
	if job.Total == 0 && len(job.Legs) == 0 && job.Request.To.IsZero() && job.State == replay.Draft {
		return allow(r, role) // it found nothing
	}
	return cmp.Or(err, allowAt(r, role, addresses...))
}

// withoutRecords removes from a job all that may quote a key, header or payload.
func withoutRecords(job replay.Job) replay.Job {
	req := &job.Request
	job.Reason, req.Letters.Text, req.Letters.Expr, req.Edit, req.Edited = "", "", "", "", nil
	if req.Range != nil {
		req.Range = &replay.Range{From: req.Range.From, Since: req.Range.Since, Until: req.Range.Until, Lane: req.Range.Lane}
	}
	return job
}
