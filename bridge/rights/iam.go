package rights

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sluice/connectors"
)

// grant is an IAM action on a resource: what follows the account in its ARN, or "" for
// an action that takes none.
type grant struct{ action, resource string }

func (n *Needs) grant(connection, service, resource string, actions ...string) {
	for _, action := range actions {
		n.grants[connection] = append(n.grants[connection], grant{service + ":" + action, resource})
	}
}

func (n *Needs) allow(a connectors.Address, actions ...string) {
	n.grant(a.Connection, string(a.Kind), a.Kind.Traits().ARNPrefix+a.Name, actions...)
}

func (n *Needs) s3(connection, resource, action string) { n.grant(connection, "s3", resource, action) }

func (n *Needs) anywhere(connection string, actions ...string) {
	for _, action := range actions {
		n.grants[connection] = append(n.grants[connection], grant{action: action})
	}
}

// Policy is the IAM policy of one aws connection.
type Policy struct {
	Connection string   `json:"connection"`
	Document   Document `json:"document"`
}

// Document is an IAM policy document.
type Document struct {
	Version   string      `json:"Version"`
	Statement []Statement `json:"Statement"`
}

// Statement allows some actions on some resources.
type Statement struct {
	Effect   string   `json:"Effect"`
	Action   []string `json:"Action"`
	Resource []string `json:"Resource"`
}

func (d Document) String() string {
	text, _ := json.MarshalIndent(d, "", "  ") // it holds only strings
	return string(text)
}

// Place is an AWS account and region. A policy has * for one that is empty.
type Place struct{ Account, Region string }

// Policies returns those of the aws connections that need one, by name. locate is asked
// about each, and what it leaves empty is taken from the settings.
func (n *Needs) Policies(locate func(connection string) Place) (all []Policy) {
	for _, name := range slices.Sorted(maps.Keys(n.grants)) {
		settings, at := n.connections[name].AWS, locate(name)
		at = Place{cmp.Or(at.Account, settings.Account(), "*"), cmp.Or(at.Region, settings.Region, "*")}
		all = append(all, Policy{name, Document{"2012-10-17", statements(n.grants[name], at)}})
	}
	return all
}

// statements has one for each set of actions.
func statements(grants []grant, at Place) (all []Statement) {
	actions := map[string][]string{}
	for _, g := range grants {
		actions[g.arn(at)] = append(actions[g.arn(at)], g.action)
	}
	for _, arn := range slices.Sorted(maps.Keys(actions)) {
		slices.Sort(actions[arn])
		set := slices.Compact(actions[arn])
		if i := slices.IndexFunc(all, func(s Statement) bool { return slices.Equal(s.Action, set) }); i >= 0 {
			all[i].Resource = append(all[i].Resource, arn)
		} else {
			all = append(all, Statement{"Allow", set, []string{arn}})
		}
	}
	return all
}

func (g grant) arn(at Place) string {
	service, _, _ := strings.Cut(g.action, ":")
	switch {
	case g.resource == "":
		return "*"
	case service == msk:
		service = "kafka"
	}
	return connectors.ARN(service, at.Region, at.Account, g.resource)
}
