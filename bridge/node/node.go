// Package node puts together the services of one Sluice process, and runs them.
package node

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/bridge/alert"
	"sluice/bridge/catalog"
	"sluice/bridge/cluster"
	"sluice/bridge/config"
	"sluice/bridge/fanout"
	"sluice/bridge/inbox"
	"sluice/bridge/monitor"
	"sluice/bridge/replay"
	"sluice/bridge/search"
	"sluice/bridge/secrets"
	"sluice/bridge/setup"
	"sluice/bridge/trace"
	"sluice/codec"
	"sluice/connectors"
	"sluice/store"
	"sluice/webhook"
)

// Options are what a node is made from.
type Options struct {
	Store   *store.Store
	Secrets *secrets.Box
	// File is the config file, and is empty if there is none.
	File *config.File
	// Dir is the folder of the database.
	Dir string
	// Connect makes a directory that follows the connections that it is given. One that
	// has a Close method is closed by its user.
	Connect func(func() config.Connections) connectors.Directory
	// Retention is that of resolved dead letters, or 0 for the default.
	Retention time.Duration
	// URL is where people reach the dashboard, with no slash at the end.
	URL string
	// Name and Version tell this node from others that share its database.
	Name, Version string
	// Log may be nil.
	Log *slog.Logger
}

// Node is the services. Each is safe for concurrent use.
type Node struct {
	Options
	Directory connectors.Directory
	Cluster   *cluster.Cluster
	Setup     *setup.Setup
	Codec     *codec.Codec
	Engine    *bridge.Engine
	Inbox     *inbox.Inbox
	Replays   *replay.Manager
	Catalog   *catalog.Catalog
	Search    *search.Service
	Trace     *trace.Tracer
	Alerts    *alert.Service
	Monitor   *monitor.Monitor
	Access    *access.Service

	fanOuts    *fanout.Sweeper
	folders    *folders
	mismatches *atomic.Pointer[[]Mismatch]
	// services each run until their context ends. An error from one stops them all.
	services []func(context.Context) error
}

// New reads the store, and reaches no broker. Each service uses only those made before it.
func New(ctx context.Context, opts Options) (n *Node, err error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	n = &Node{Options: opts, folders: &folders{pinned: map[string]string{}, faults: map[string]error{}}, mismatches: new(atomic.Pointer[[]Mismatch])}
	n.mismatches.Store(new([]Mismatch))
	n.Cluster = cluster.New(cluster.Options{Store: n.Store, Name: n.Name, Version: n.Version, Log: n.Log})
	n.Directory = n.Connect(n.connections)
	n.Setup, err = setup.New(ctx, setup.Options{Store: n.Store, Cluster: n.Cluster, Secrets: n.Secrets, File: n.File, Dir: n.Dir, Directory: n.Directory, Connect: n.Connect, Apply: n.apply, Log: n.Log})
	if err != nil {
		return nil, err
	}
	n.Codec = codec.New(n.Config)
	n.Engine, err = bridge.New(ctx, bridge.Options{Store: n.Store, Cluster: n.Cluster, Directory: n.Directory, Codec: n.Codec, Log: n.Log})
	if err != nil {
		return nil, err
	}
	n.Inbox = inbox.New(inbox.Options{Store: n.Store, Cluster: n.Cluster, Directory: n.Directory, Codec: n.Codec, Retention: n.Retention, Log: n.Log})
	n.Replays = replay.New(replay.Options{Store: n.Store, Cluster: n.Cluster, Directory: n.Directory, Engine: n.Engine, Inbox: n.Inbox, Codec: n.Codec, Log: n.Log})
	n.Catalog = catalog.New(catalog.Options{Directory: n.Directory, Config: n.Config, Cluster: n.Cluster})
	n.Search = search.New(search.Options{Directory: n.Directory, Store: n.Store, Codec: n.Codec, Log: n.Log})
	n.Trace = trace.New(trace.Options{Store: n.Store, Directory: n.Directory, Codec: n.Codec, Engine: n.Engine, Inbox: n.Inbox, Replays: n.Replays, Search: n.Search})
	n.Alerts, err = alert.New(ctx, alert.Options{Store: n.Store, Cluster: n.Cluster, Secrets: n.Secrets, Config: n.Config, Directory: n.Directory, Post: webhook.Post, URL: n.URL, Log: n.Log})
	if err != nil {
		return nil, err
	}
	n.Monitor = monitor.New(monitor.Options{Store: n.Store, Cluster: n.Cluster, Setup: n.Setup, Engine: n.Engine, Catalog: n.Catalog, Inbox: n.Inbox, Replays: n.Replays, Alerts: n.Alerts, Log: n.Log})
	n.Access = access.New(n.Store, n.Log)
	n.fanOuts = fanout.New(n.Store, n.Cluster, n.Directory, n.Log)

	n.services = append(n.services, n.Inbox.Run, n.Replays.Run)
	n.keep(n.Setup.Run, n.runEngine, n.Catalog.Run, n.Search.Run, n.Trace.Run, n.Monitor.Run, n.Access.Run, n.fanOuts.Run)
	if n.Cluster.Shared() {
		n.keep(n.comparePeers, n.watchFolders)
	}
	return n, n.apply(ctx, n.Config())
}

// Config is what is in effect now.
func (n *Node) Config() *config.File { return n.Setup.Config() }

func (n *Node) runEngine(ctx context.Context) {
	if err := n.Engine.Run(ctx); err != nil {
		n.Log.Warn("a last checkpoint was not saved, so the next start resumes from an earlier one", "error", err)
	}
}

// keep adds services that cannot fail.
func (n *Node) keep(services ...func(context.Context)) {
	for _, run := range services {
		n.services = append(n.services, func(ctx context.Context) error {
			run(ctx)
			return nil
		})
	}
}

func (n *Node) apply(ctx context.Context, file *config.File) error {
	n.checkFolders(ctx, file)
	var connections []inbox.Connection
	for _, name := range slices.Sorted(maps.Keys(file.Connections)) {
		c := file.Connections[name]
		connections = append(connections, inbox.Connection{Name: name, Type: c.Type(), Digest: c.Digest})
	}
	n.Inbox.Configure(connections, file.DeadLetterQueues)
	if err := n.Engine.Apply(ctx, file.Bridges, file.Connections); err != nil {
		return err
	}
	n.fanOuts.Keep(slices.Concat(file.Bridges, n.Setup.Sidelined()))
	return nil
}

// Run is called once. It returns when ctx has ended and the bridges and replays have drained.
func (n *Node) Run(ctx context.Context) error {
	// The leases outlast the drain.
	member, depart := context.WithCancel(context.WithoutCancel(ctx))
	var membership sync.WaitGroup
	membership.Go(func() { n.Cluster.Run(member) })
	defer membership.Wait()
	defer depart()
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, n.Cluster.Leave)
	for _, run := range n.services {
		group.Go(func() error { return run(ctx) })
	}
	err := group.Wait()
	if closer, ok := n.Directory.(interface{ Close() }); ok {
		closer.Close()
	}
	return err
}
