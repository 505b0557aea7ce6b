// Package directory turns connections into connectors. It is the one place that names
// the concrete ones.
package directory

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"sluice/bridge/config"
	"sluice/connectors"
)

// linger is how long a connector stays open after its settings changed, for those that
// are draining through it.
const linger = time.Minute

// Directory makes each connector when it is first asked for, and keeps it until its
// connection changes. One that could not be made is tried again.
type Directory struct {
	ctx     context.Context
	current func() config.Connections

	mu   sync.Mutex
	kept map[string]*connection
}

// connection is what was made from one version of a connection's settings.
type connection struct {
	config.Connection
	name     string
	identity *aws.Config
	made     map[connectors.Kind]connectors.Connector
}

// New asks current for the connections at each use. ctx bounds the loading of settings.
func New(ctx context.Context, current func() config.Connections) *Directory {
	return &Directory{ctx: ctx, current: current, kept: map[string]*connection{}}
}

// Of is New for connections that never change.
func Of(ctx context.Context, connections config.Connections) *Directory {
	return New(ctx, func() config.Connections { return connections })
}

// Connector takes an address without a name for its whole system.
func (d *Directory) Connector(a connectors.Address) (connectors.Connector, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	made, err := d.connector(a)
	if err != nil {
		return nil, connectors.Blocked(fmt.Errorf("connection %s: %w", a.Connection, err))
	}
	return made, nil
}

func (d *Directory) connector(a connectors.Address) (made connectors.Connector, err error) {
	all := d.refresh()
	if err := all[a.Connection].Fault; err != nil {
		return nil, err
	}
	if c := d.kept[a.Connection]; c != nil && c.made[a.Kind] != nil {
		return c.made[a.Kind], nil
	}
	if _, err := all.Resolve(connectors.Address{Kind: a.Kind, Connection: a.Connection, Name: cmp.Or(a.Name, "any")}.String()); err != nil {
		return nil, err
	}
	c := d.kept[a.Connection]
	switch a.Kind {
	case connectors.Kafka:
		made, err = d.kafka(c)
	case connectors.Lake:
		made, err = d.lake(c)
	default:
		made, err = d.aws(c, a.Kind)
	}
	if err == nil {
		c.made[a.Kind] = made
	}
	return made, err
}

// refresh makes kept follow the current connections. The caller holds mu.
func (d *Directory) refresh() config.Connections {
	all := d.current()
	for name, c := range d.kept {
		if all[name].Digest != c.Digest {
			delete(d.kept, name)
			time.AfterFunc(linger, c.close)
		}
	}
	for name, settings := range all {
		if d.kept[name] == nil {
			d.kept[name] = &connection{Connection: settings, name: name, made: map[connectors.Kind]connectors.Connector{}}
		}
	}
	return all
}

func (c *connection) close() {
	for _, made := range c.made {
		if closer, ok := made.(interface{ Close() }); ok {
			closer.Close()
		}
	}
}

// Close closes the connectors. The directory must not be used afterwards.
func (d *Directory) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.kept {
		c.close()
	}
}
