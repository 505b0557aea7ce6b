// Package rights works out the least permissions that a job needs, as IAM policies and
// Kafka ACLs.
package rights

import (
	"fmt"
	"path"
	"strings"

	"sluice/bridge/config"
	"sluice/connectors"
)

// Needs collects what some jobs need of some connections.
type Needs struct {
	connections config.Connections
	// grants and acls are by connection, in the order in which they were added.
	grants map[string][]grant
	acls   map[string][]acl
}

// New needs nothing yet.
func New(connections config.Connections) *Needs {
	return &Needs{connections: connections, grants: map[string][]grant{}, acls: map[string][]acl{}}
}

func at(kind connectors.Kind, connection, name string) connectors.Address {
	return connectors.Address{Kind: kind, Connection: connection, Name: name}
}

// each visits the systems of a connection.
func (n *Needs) each(connection, pattern string, visit func(system, connectors.Address)) {
	for kind, s := range systems {
		if kind.Traits().Connection == n.connections[connection].Type() {
			visit(s, at(kind, connection, pattern))
		}
	}
}

// Look adds listing, describing, reading logs and finding dead-letter queues, on the names
// that match a pattern. None of it changes anything.
func (n *Needs) Look(connection, pattern string) {
	n.each(connection, pattern, func(s system, a connectors.Address) {
		s.list.add(n, a)
		s.look.add(n, a)
	})
	if aws := n.connections[connection].AWS; aws != nil && aws.CloudWatch {
		n.anywhere(connection, "cloudwatch:GetMetricData")
	}
}

// Replay adds Look, taking messages from queues, and sending to any address.
func (n *Needs) Replay(connection, pattern string) {
	n.Look(connection, pattern)
	n.each(connection, pattern, func(s system, a connectors.Address) {
		s.write.add(n, a)
		s.replay.add(n, a)
	})
}

// Watch adds watching SNS topics through temporary queues.
func (n *Needs) Watch(connection, pattern string) {
	n.each(connection, pattern, func(s system, a connectors.Address) { s.watch.add(n, a) })
}

// Bridge adds what a bridge needs to run, or a family and all that it may match.
func (n *Needs) Bridge(b config.Bridge) {
	from, to := systems[b.From.Kind], systems[b.To.Kind]
	if config.IsPattern(b.From.Name) {
		// A member's name may be cut short, for a hash.
		b.Name = fmt.Sprintf("%.47s*", b.Name+"--")
		b.To.Name = strings.NewReplacer("{name}", b.From.Name, "{match}", "*").Replace(b.To.Name)
		from.list.add(n, b.From)
	}
	from.read(n, b)
	to.write.add(n, b.To)
	for _, outlet := range b.Outlets() {
		systems[outlet.Kind].write.add(n, outlet)
	}
	if to.recover != nil {
		to.recover(n, b)
	}
	if b.Offload.Bucket != "" {
		n.s3(b.To.Connection, path.Join(b.Offload.Bucket, b.Offload.Prefix, "*"), "PutObject")
	}
	if b.Create {
		to.create.add(n, b.To)
	}
}
