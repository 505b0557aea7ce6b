package inbox

import (
	"context"
	"slices"

	"sluice/connectors"
)

// site returns the connection with the name, or nil. The caller holds mu.
func (in *Inbox) site(name string) *site {
	if i := slices.IndexFunc(in.sites, func(s *site) bool { return s.Name == name }); i >= 0 {
		return in.sites[i]
	}
	return nil
}

// learnTenancy asks for a connection's account and region, unless they are known. A
// failure leaves them unknown, and a scout or a count that matters will meet it too.
func (in *Inbox) learnTenancy(ctx context.Context, s *site) {
	var known bool
	if in.locked(func() { known = s.account != "" }); known || s.Type != connectors.SQS.Traits().Connection {
		return
	}
	tenant, err := connector[connectors.Tenant](in, connectors.Address{Kind: connectors.SQS, Connection: s.Name})
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	if account, region, err := tenant.Tenancy(ctx); err == nil {
		in.locked(func() { s.account, s.region = account, region })
	}
}

// candidates returns the addresses that a resource may have: only that on the connection
// near, if it can be there. The caller holds mu.
func (in *Inbox) candidates(r connectors.Resource, near string) (all []connectors.Address) {
	for _, s := range in.sites {
		if s.Type != r.Kind.Traits().Connection || r.ARN != "" && (s.account != r.Account || s.region != r.Region) {
			continue
		}
		addr := connectors.Address{Kind: r.Kind, Connection: s.Name, Name: r.Name}
		if s.Name == near {
			return []connectors.Address{addr}
		}
		all = append(all, addr)
	}
	if r.ARN != "" {
		return all[:min(len(all), 1)] // they all lead to the same thing
	}
	return all
}

// Address finds a resource among the connections, first on the one called near. It is zero
// unless the resource can be in only one place. It does no I/O.
func (in *Inbox) Address(r connectors.Resource, near string) (a connectors.Address) {
	in.locked(func() { a = in.address(r, near) })
	return a
}

// address is zero unless the resource can be in only one place. The caller holds mu.
func (in *Inbox) address(r connectors.Resource, near string) connectors.Address {
	if all := in.candidates(r, near); len(all) == 1 {
		return all[0]
	}
	return connectors.Address{}
}

// locate is address, but asks the connections where a name alone leaves a choice. One
// that does not answer could have it too, so the choice is then left to the user.
func (in *Inbox) locate(ctx context.Context, r connectors.Resource, near string) connectors.Address {
	var all []connectors.Address
	if in.locked(func() { all = in.candidates(r, near) }); len(all) > 1 {
		all = slices.DeleteFunc(all, func(addr connectors.Address) bool {
			ctx, cancel := context.WithTimeout(ctx, callTime)
			defer cancel()
			c, err := in.opts.Directory.Connector(addr)
			if err == nil {
				_, err = c.Describe(ctx, addr.Name)
			}
			return connectors.ClassOf(err) == connectors.ClassBlocked
		})
	}
	if len(all) == 1 {
		return all[0]
	}
	return connectors.Address{}
}

// Resource gives an address's ARN as well as it can: without the connection's account
// it has only the kind and the name.
func (in *Inbox) Resource(ctx context.Context, addr connectors.Address) connectors.Resource {
	r := connectors.Resource{Kind: addr.Kind, Name: addr.Name}
	var s *site
	if in.locked(func() { s = in.site(addr.Connection) }); s == nil {
		return r
	}
	in.learnTenancy(ctx, s)
	if in.locked(func() { r.Account, r.Region = s.account, s.region }); r.Account == "" {
		return r
	}
	r.ARN = connectors.ARN(string(r.Kind), r.Region, r.Account, r.Kind.Traits().ARNPrefix+r.Name)
	return r
}
