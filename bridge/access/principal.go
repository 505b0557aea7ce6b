package access

import (
	"slices"
	"strings"

	"sluice/connectors"
	"sluice/store"
)

// Principal is who made a request. The zero value is someone who has not signed in.
type Principal struct {
	Name   string
	Grants Grants
	// Token is the name of the API token that was used, if one was.
	Token string

	// by is the session or token, and is zero for the admin token and the demo.
	by store.Credential
}

// May reports whether p has the role on every one of the connections, or with none given
// on any connection. Everywhere stands for all that there are and will be.
func (p Principal) May(role Role, connections ...string) bool {
	return p.Grants.Highest() >= role && !slices.ContainsFunc(connections, func(name string) bool { return p.Grants.On(name) < role })
}

// Lack words what May finds missing, as in "the operator role on prod", or is empty. It names
// connections only to someone who may see them all.
func (p Principal) Lack(role Role, connections ...string) string {
	if p.May(role, connections...) {
		return ""
	}
	lack := "the " + role.String() + " role"
	switch {
	case slices.Contains(connections, Everywhere):
		return lack + " on all connections"
	case !p.May(role):
		return lack
	case !p.May(Viewer, connections...):
		return lack + " on another connection"
	}
	names := slices.DeleteFunc(slices.Sorted(slices.Values(connections)), func(name string) bool { return p.May(role, name) })
	return lack + " on " + strings.Join(slices.Compact(names), " and ")
}

// MayAt is May for the connections of some addresses.
func (p Principal) MayAt(role Role, addresses ...connectors.Address) bool {
	return p.May(role, ConnectionsOf(addresses...)...)
}

// ConnectionsOf leaves out zero addresses. What has no address could be anyone's, and is
// given as Everywhere.
func ConnectionsOf(addresses ...connectors.Address) (names []string) {
	for _, a := range addresses {
		if a.Connection != "" && !slices.Contains(names, a.Connection) {
			names = append(names, a.Connection)
		}
	}
	if len(names) == 0 {
		return []string{Everywhere}
	}
	return names
}

// InSession reports whether p signed in, and so can sign out.
func (p Principal) InSession() bool { return p.by.Kind == store.Session }

// ByOIDC reports whether p is a provider's user, or has the token of one.
func (p Principal) ByOIDC() bool { return p.by.Owner.Subject != "" }

// HasPassword reports whether p is a local user in a session.
func (p Principal) HasPassword() bool { return p.InSession() && !p.ByOIDC() }

// Warrant is a principal as one node names it to another. It holds no secret, and is good for
// showing pages, and not for changing the principal's own credentials.
type Warrant struct {
	Name, Token, Subject string
	Grants               Grants
	Kind                 store.CredentialKind
}

// Warrant goes as JSON.
func (p Principal) Warrant() Warrant {
	return Warrant{p.Name, p.Token, p.by.Owner.Subject, p.Grants, p.by.Kind}
}

// Principal must be called only for a warrant that came from another node.
func (w Warrant) Principal() Principal {
	return Principal{w.Name, w.Grants, w.Token, store.Credential{Kind: w.Kind, Owner: store.User{Subject: w.Subject}}}
}
