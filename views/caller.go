package views

import (
	"context"
	"slices"
	"sync"

	"sluice/bridge/access"
	"sluice/connectors"
	"sluice/store"
)

// Caller is who a page is rendered for. Pages hide what the caller cannot use, and the routes
// refuse it.
type Caller struct {
	access.Principal
	// Opens reports whether the caller may see the page at a fixed path.
	Opens func(path string) bool
	// Locate answers from memory, or within a moment.
	Locate func(connection string) Whereabouts
	// ReplayUses returns the connections that a replay of some letters reads and writes.
	ReplayUses func(store.Kinship) []string
}

// Whereabouts is where a connection leads. What does not apply or is not known is empty.
type Whereabouts struct {
	Connection string   `json:"connection"`
	ReadOnly   bool     `json:"read_only"`
	AWS        bool     `json:"aws"`
	Account    string   `json:"account,omitempty"`
	Region     string   `json:"region,omitempty"`
	Brokers    []string `json:"brokers,omitempty"`
	Folder     string   `json:"folder,omitempty"`
}

type callerKey struct{}

// WithCaller returns the context in which pages are rendered for the caller.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// caller has no role unless the context names one.
func caller(ctx context.Context) Caller {
	if c, ok := ctx.Value(callerKey{}).(Caller); ok {
		return c
	}
	return Caller{Opens: func(string) bool { return false }, Locate: func(name string) Whereabouts { return Whereabouts{Connection: name} }}
}

func may(ctx context.Context, role access.Role, connections ...string) bool {
	return caller(ctx).May(role, connections...)
}

func mayAt(ctx context.Context, role access.Role, addresses ...connectors.Address) bool {
	return caller(ctx).MayAt(role, addresses...)
}

// lackToMove is what the caller lacks to replay letters in a state, or to restore them. It is
// empty if that is nothing.
func lackToMove(ctx context.Context, state store.State, k store.Kinship) string {
	c := caller(ctx)
	if resolved(state) || !c.May(access.Operator) || c.May(access.Operator, access.Everywhere) {
		return c.Lack(access.Operator, access.ConnectionsOf(k.Addresses()...)...)
	}
	return c.Lack(access.Operator, c.ReplayUses(k)...)
}

func locate(ctx context.Context, connections []string) (all []Whereabouts) {
	names := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(connections))), func(name string) bool {
		return name == "" || name == access.Everywhere || !may(ctx, access.Viewer, name)
	})
	all = make([]Whereabouts, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { all[i] = caller(ctx).Locate(name) })
	}
	asking.Wait()
	return all
}

// For returns the bridges that p may see, as p may see them.
func (f Fleet) For(p access.Principal) Fleet {
	if p.May(access.Reader, access.Everywhere) {
		return f
	}
	var kept Fleet
	for i := range f {
		if b := &f[i]; p.MayAt(access.Reader, b.From, b.To) {
			kept = append(kept, *b)
		} else if p.MayAt(access.Viewer, b.From, b.To) {
			kept = append(kept, b.Redacted())
		}
	}
	return kept
}

// Dress gives the page's sidebar its counts, of what the caller may see, or none for a stranger.
func (p *Page) Dress(who access.Principal, unresolved Unresolved) *Page {
	if p.fleet, p.Unresolved = p.fleet.For(who), unresolved; who.Name == "" {
		p.section = doorSection
	}
	return p
}
