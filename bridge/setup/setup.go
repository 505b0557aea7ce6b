// Package setup decides what runs. It joins the config file with the connections and
// bridges that were made in the dashboard, keeps the versions of those, and gives each
// stream that matches a pattern its bridge.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/bridge/cluster"
	"sluice/bridge/config"
	"sluice/bridge/secrets"
	"sluice/connectors"
	"sluice/store"
)

var (
	// ErrNotFound means that nothing has the name, or the version.
	ErrNotFound = errors.New("no such definition")
	// ErrConflict means that a change is well formed, and does not fit what is defined now.
	ErrConflict = errors.New("nothing was changed")
)

func conflict(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrConflict, fmt.Sprintf(format, args...))
}

// topic names the changes among the nodes, and the lease under which they are made.
const topic = "setup"

// Options are what a Setup works with.
type Options struct {
	Store   *store.Store
	Secrets *secrets.Box
	Cluster *cluster.Cluster
	// File is the config file, and is empty if there is none.
	File *config.File
	// Dir is where the folders that stored connections name are kept.
	Dir string
	// Directory must follow Config. It is not used before Run.
	Directory connectors.Directory
	// Connect makes a directory for a Probe.
	Connect func(func() config.Connections) connectors.Directory
	// Apply puts a new Config into effect, and is called by one goroutine at a time.
	Apply func(context.Context, *config.File) error
	// Log may be nil.
	Log *slog.Logger
}

// Setup is safe for concurrent use. A change that returns nil is stored and in effect.
type Setup struct {
	opts Options
	// changing is held from reading the state until its successor is in effect.
	changing sync.Mutex
	// unapplied is set, under changing, while the last Apply has failed.
	unapplied bool
	topic     *cluster.Topic
	state     atomic.Pointer[state]
	// look has the patterns matched now.
	look chan struct{}
}

// New reads what is stored. It reaches no broker and calls no Apply. A stored definition
// that no longer fits the file is left out, and is shown with its Trouble.
func New(ctx context.Context, opts Options) (*Setup, error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	s := &Setup{opts: opts, look: make(chan struct{}, 1)}
	s.topic = cluster.NewTopic(opts.Cluster, topic, s.catchUp)
	empty := &state{file: opts.File}
	st, err := s.read(ctx, empty)
	if err != nil {
		return nil, err
	}
	st.resolve(s.origin(), nil)
	s.warnOfTroubles(empty, st)
	s.state.Store(st)
	return s, nil
}

func (s *Setup) origin() config.Origin { return config.Origin{Dir: s.opts.Dir} }

// Config is what is in effect, with the members of families among its bridges. Its
// Document holds secrets.
func (s *Setup) Config() *config.File { return s.state.Load().config }

// File is the config file alone.
func (s *Setup) File() *config.File { return s.state.Load().file }

// Kind is what a definition defines.
type Kind string

// The kinds of definition.
const (
	Connection Kind = "connection"
	Bridge     Kind = "bridge"
)

func (k Kind) section() string { return string(k) + "s" }

// Ref names a definition.
type Ref struct {
	Kind Kind
	Name string
}

func (r Ref) String() string { return string(r.Kind) + " " + r.Name }

// Definition is one version of a connection or a bridge. Those that Setup returns have
// config.Hidden in place of each secret.
type Definition struct {
	Ref
	// One of Connection and Bridge is set, by Kind.
	Connection config.ConnectionSpec
	Bridge     config.Spec
	// InFile definitions have no versions, and are changed in the config file.
	InFile  bool
	Version int64
	Deleted bool
	Author  string
	Time    time.Time
	// Trouble says why it is not in effect, or of a family why it is not wholly so.
	Trouble string

	// Shadowed is set for a stored one whose name the config file has too.
	Shadowed bool

	// locked is set if its secrets cannot be opened.
	locked bool
	// renews is set for a new bridge, which takes nothing over from an earlier one.
	renews bool
}

// Definitions returns those of a kind: the file's, then the stored ones by name, with
// the deleted ones, which can be restored.
func (s *Setup) Definitions(kind Kind) (all []Definition) {
	st := s.state.Load()
	stored := slices.SortedFunc(maps.Values(st.stored), func(a, b Definition) int { return cmp.Compare(a.Name, b.Name) })
	for _, d := range slices.Concat(definitions(st.file.Document), stored) {
		if d.Kind == kind {
			all = append(all, st.show(d))
		}
	}
	return all
}

// Definition returns the one that holds a name, which may be deleted.
func (s *Setup) Definition(ref Ref) (Definition, error) {
	st := s.state.Load()
	d, ok := st.inFile(ref)
	if !ok {
		if d, ok = st.stored[ref]; !ok {
			return d, fmt.Errorf("%s: %w", ref, ErrNotFound)
		}
	}
	return st.show(d), nil
}

// Stored returns the newest version of a name, even if the config file has that too. It
// has only its Ref if there is none.
func (s *Setup) Stored(ref Ref) Definition {
	st := s.state.Load()
	d := st.stored[ref]
	d.Ref = ref
	return st.show(d)
}

// Sidelined lists the stored bridges that are not in effect until something is mended, and the
// members that such families had. Only Name, From and FanOut are set. A shadowed one is not
// among them: the config file's has taken over from it.
func (s *Setup) Sidelined() (all []config.Bridge) {
	st := s.state.Load()
	for ref, trouble := range st.troubles {
		spec := st.stored[ref].Bridge
		from, err := sourceOf(spec.From)
		if ref.Kind != Bridge || err != nil || errors.Is(trouble, errShadowed) {
			continue
		}
		if !config.IsPattern(spec.From) {
			all = append(all, config.Bridge{Name: ref.Name, From: from, FanOut: spec.FanOut})
			continue
		}
		for _, from.Name = range st.matches[ref.Name].Streams {
			all = append(all, config.Bridge{Name: config.MemberName(ref.Name, from.Name), From: from, FanOut: spec.FanOut})
		}
	}
	return all
}

// Users lists the definitions in effect that rely on a connection.
func (s *Setup) Users(connection string) []Ref { return s.state.Load().users(connection) }

// Versions returns those of a stored definition, newest first.
func (s *Setup) Versions(ctx context.Context, ref Ref) ([]Definition, error) {
	rows, err := s.opts.Store.Versions(ctx, string(ref.Kind), ref.Name)
	all := make([]Definition, len(rows))
	for i := 0; err == nil && i < len(rows); i++ {
		rows[i].Secrets = nil
		all[i], err = s.unpack(rows[i])
	}
	return all, err
}

// YAML is the definition as a part of a config file.
func (d Definition) YAML() (string, error) { return document([]Definition{d}).YAML() }

// Reload replaces the config file. If a stored definition that is in effect would no
// longer be, other than by moving into the file, nothing changes. It logs the consequences.
func (s *Setup) Reload(ctx context.Context, file *config.File) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	old := s.state.Load()
	next := old.clone()
	next.file = file
	next.resolve(s.origin(), nil)
	if err := next.harm(old); err != nil {
		return err
	}
	for _, sentence := range consequences(old.config, next.config) {
		s.opts.Log.Warn("the config file changed", "consequence", sentence)
	}
	for ref, err := range old.troubles {
		if errors.Is(err, errShadowed) && next.troubles[ref] == nil {
			s.opts.Log.Warn("it has left the config file, so the stored one of its name is in effect again", string(ref.Kind), ref.Name)
		}
	}
	return s.publish(ctx, next)
}

// publish is apply, and has the patterns matched again.
func (s *Setup) publish(ctx context.Context, next *state) error {
	s.state.Store(next)
	s.Look()
	return s.apply(ctx, next)
}

// apply puts a state into effect. The caller holds changing.
func (s *Setup) apply(ctx context.Context, next *state) error {
	s.state.Store(next)
	// Half a change is worse than a late one, so the caller's leaving ends nothing.
	err := s.opts.Apply(context.WithoutCancel(ctx), next.config)
	s.unapplied = err != nil
	return err
}
