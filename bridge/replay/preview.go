package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/connectors"
	"sluice/store"
)

const (
	// defaultPatience is how long a watch lasts where nothing says how long a record
	// can take to fail.
	defaultPatience = 5 * time.Minute
	// reachTime bounds a preview's look at a destination.
	reachTime = 5 * time.Second
)

// Preview freezes what a request selects, and returns it as a draft that says what
// would go where. It sends, receives and claims nothing.
func (m *Manager) Preview(ctx context.Context, req Request) (Job, error) {
	if err := req.complete(); err != nil {
		return Job{}, err
	}
	r := record{Job: Job{Request: req, CreatedAt: time.Now()}, Token: strings.ToLower(rand.Text()[:10])}
	var (
		ids []int64
		err error
	)
	if req.Range != nil {
		err = m.planRange(ctx, &r)
	} else {
		ids, err = m.planLetters(ctx, &r)
	}
	if err == nil && req.Action == Replay {
		err = m.vet(ctx, &r, ids)
	}
	if err != nil {
		return Job{}, err
	}
	data, err := json.Marshal(r)
	if err == nil {
		r.ID, err = m.opts.Store.CreateReplay(ctx, string(Draft), data, ids)
	}
	r.State = Draft
	return r.Job, err
}

// complete fills in the defaults, and refuses parts that do not go together.
func (req *Request) complete() error {
	req.Action = cmp.Or(req.Action, Replay)
	if req.Action == Restore {
		req.Letters.State = cmp.Or(req.Letters.State, store.StateDiscarded)
	}
	edits := req.Edit != "" || req.Edited != nil
	switch {
	case req.Action != Replay && req.Action != Discard && req.Action != Restore:
		return refuse("%q is not an action: choose replay, discard or restore", req.Action)
	case req.Action != Replay && (req.Range != nil || !req.To.IsZero() || edits):
		return refuse("a range, a destination and an edit belong to a replay")
	case req.Letters.State == store.StateClaimed, req.Action != Restore && req.Letters.State != store.StateOpen:
		return refuse("letters that are %s cannot be taken: only open ones are replayed or discarded, and only resolved ones restored", req.Letters.State)
	case req.Range != nil && (req.To.IsZero() || edits):
		return refuse("a range needs a destination, and takes no edit")
	case req.Range != nil && req.To.Kind == connectors.Lambda:
		return refuse("a function takes dead letters, not a range")
	case req.Edit != "" && req.Edited != nil:
		return refuse("give an edited record or an expression, not both")
	}
	return nil
}

func (m *Manager) planRange(ctx context.Context, r *record) (err error) {
	req := r.Request
	if _, err := m.matcher(req.Range, &bounds{}); err != nil {
		return err
	}
	guard, _ := m.guard(req.Range.From, req.To)
	format, err := config.ParseFormat(string(cmp.Or(req.Format, guard.Format)), req.To)
	if err != nil {
		return refuse("format: %w", err)
	}
	if r.Bounds, err = m.freezeRange(ctx, req.Range); err != nil {
		return err
	}
	if r.Prepared, r.Counted = true, r.Bounds.Counted; r.Counted {
		r.Total = r.Bounds.between(r.Bounds.End)
	}
	r.Legs = []Leg{{Route: Route{Origin: req.Range.From, To: req.To, Format: format, Bridge: guard.Name}, Count: r.Total}}
	if r.Shown, err = m.findPlaces(ctx, r); err != nil {
		return refuse("%w", err)
	}
	return nil
}

// planLetters returns the frozen set, oldest first.
func (m *Manager) planLetters(ctx context.Context, r *record) ([]int64, error) {
	hits, err := m.opts.Inbox.Select(ctx, r.Request.Letters)
	if err != nil {
		return nil, err
	}
	groups, err := m.opts.Store.Groups(ctx, r.Request.Letters.Filter)
	if err != nil {
		return nil, err
	}
	counts := map[int64]int64{}
	for _, h := range hits {
		counts[h.Group]++
	}
	for _, g := range groups {
		if counts[g.ID] == 0 {
			continue
		}
		leg := m.legOf(r.Request, g.Kinship)
		i := slices.IndexFunc(r.Legs, func(l Leg) bool { return l.Route == leg.Route })
		if i < 0 {
			i, r.Legs = len(r.Legs), append(r.Legs, leg)
		}
		r.Legs[i].Count, r.Legs[i].Groups = r.Legs[i].Count+counts[g.ID], append(r.Legs[i].Groups, g.ID)
	}
	r.Total, r.Counted = int64(len(hits)), true
	ids := store.IDs(hits)
	slices.Sort(ids)
	r.Earliest, err = m.earliest(ctx, r, ids)
	return ids, err
}

// legOf finds the way for a group's letters.
func (m *Manager) legOf(req Request, k store.Kinship) Leg {
	if req.Action != Replay {
		return Leg{Route: Route{Queue: k.Queue}}
	}
	leg := Leg{Route: Route{Origin: k.Origin, Queue: k.Queue, To: cmp.Or(req.To, k.Destination, k.Function)}}
	format := req.Format
	b, err := m.opts.Engine.Bridge(k.Bridge)
	guard, guarded := m.guard(k.Origin, leg.To)
	switch {
	case leg.To.Kind == connectors.Lambda:
		format = connectors.Raw // a function gets its event
	case err == nil && (req.To.IsZero() || req.To == b.To):
		leg.Bridge, leg.To, format = b.Name, b.To, cmp.Or(format, b.Format)
	case guarded:
		leg.Bridge, format = guard.Name, cmp.Or(format, guard.Format)
	case k.Masked && req.To.IsZero():
		leg.Refusal = fmt.Sprintf("The bridge that masked or changed these on their way to %s is gone. Put it back, or choose a destination to send them as they were read.", leg.To)
		return leg
	case k.Bridge != "" && req.To.IsZero():
		leg.Warnings = []string{fmt.Sprintf("The bridge %s is gone, so these go to its last destination without its rules.", k.Bridge)}
	case !k.Queue.IsZero() && leg.To == k.Origin:
		format = cmp.Or(format, connectors.Raw) // as its consumers know it
	}
	if leg.Bridge == "" && (k.Masked || b.Rules.Hides()) && leg.To != k.Origin {
		leg.Warnings = []string{unmasked(leg.To)}
	}
	if leg.To.IsZero() {
		leg.Refusal = fmt.Sprintf("Nothing says where the letters in %s came from: choose a destination.", k.Queue)
	} else if leg.Format, err = config.ParseFormat(string(format), leg.To); err != nil {
		leg.Refusal = fmt.Sprintf("The format for %s: %v.", leg.To, err)
	}
	return leg
}

func unmasked(to connectors.Address) string {
	return fmt.Sprintf("These go as they were read, unmasked: no bridge's rules apply on this way to %s.", to)
}

// vet reaches each leg's destination, and words its promise and its warnings.
func (m *Manager) vet(ctx context.Context, r *record, ids []int64) error {
	var reaching sync.WaitGroup
	defer reaching.Wait()
	for i := range r.Legs {
		leg := &r.Legs[i]
		k, err := m.newMaker(ctx, r.Request, leg.Route)
		if err != nil {
			return err
		}
		if leg.Refusal == "" {
			m.advise(leg, k)
			reaching.Go(func() { m.reach(ctx, leg, k) })
		}
	}
	if reaching.Wait(); r.Request.Edited == nil {
		return nil
	}
	samples, err := m.sampleLetters(ctx, r, ids)
	switch {
	case err != nil:
		return err
	case len(ids) != 1 || len(samples) != 1 || len(samples[0].Before) != 1:
		return refuse("an edited record stands for exactly one, and the selection is not one open letter with one record")
	case samples[0].Problem != "":
		return refuse("the edited record cannot go: %s", samples[0].Problem)
	}
	return nil
}

func (m *Manager) advise(leg *Leg, k *maker) {
	promised := k.bridge
	if promised.From = leg.Queue; promised.From.IsZero() {
		promised.From.Kind = connectors.Kafka // stored letters are read as a log
	}
	promise := bridge.PromiseOf(promised)
	leg.Promise = promise.Name
	if promise.Drops != "" && leg.To != leg.Origin && leg.To.Kind != connectors.Lambda {
		leg.Warnings = append(leg.Warnings, promise.Drops)
	}
	if leg.Bridge == "" {
		masksInto := func(b bridge.Status) bool { return b.To == leg.To && len(b.Rules.Transform.Mask) > 0 }
		if leg.To != leg.Origin && !slices.Contains(leg.Warnings, unmasked(leg.To)) && slices.ContainsFunc(m.opts.Engine.Bridges(), masksInto) {
			leg.Warnings = append(leg.Warnings, unmasked(leg.To))
		}
		traits := leg.To.Kind.Traits()
		if leg.To.Kind == connectors.SNS {
			leg.Warnings = append(leg.Warnings, fmt.Sprintf("Publishing to %s reaches every subscriber, including those that never failed.", leg.To))
		} else if traits.Log && leg.To == leg.Origin {
			leg.Warnings = append(leg.Warnings, fmt.Sprintf("Every consumer of %s reads these again, including those that never failed.", leg.To))
		}
	}
	if leg.To == leg.Queue {
		leg.Refusal = fmt.Sprintf("%s is where these letters are: choose another destination.", leg.To)
	}
	// A function answers at once, and so does a bridge's destination.
	if !leg.Queue.IsZero() && leg.To.Kind != connectors.Lambda {
		queue, _ := m.opts.Inbox.Queue(leg.Queue)
		patience := cmp.Or(queue.Patience, defaultPatience)
		leg.Patience = patience + patience/10 + 5*time.Second
	}
}

func (m *Manager) reach(ctx context.Context, leg *Leg, k *maker) {
	ctx, cancel := context.WithTimeout(ctx, reachTime)
	defer cancel()
	sink, err := m.openSink(ctx, k)
	switch {
	case err == nil:
		_ = sink.Close() // nothing was written
	case connectors.ClassOf(err) == connectors.ClassBlocked:
		leg.Refusal = fmt.Sprintf("Cannot write to %s: %v.", leg.To, err)
	default:
		leg.Warnings = append(leg.Warnings, fmt.Sprintf("%s does not answer now, and the replay would wait for it: %v.", leg.To, err))
	}
}

// openSink opens a leg's destination to look at it, and not to write.
func (m *Manager) openSink(ctx context.Context, k *maker) (connectors.Sink, error) {
	to, err := m.opts.Directory.Connector(k.To)
	if err != nil {
		return nil, err
	}
	return to.OpenSink(ctx, connectors.SinkSpec{Name: k.To.Name, From: k.bridge.From, Format: k.Format, Verbatim: k.verbatim(), Offload: k.bridge.Offload, Promoted: k.bridge.Rules.Promoted()})
}
