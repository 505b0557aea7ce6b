package node

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"sluice/bridge"
	"sluice/bridge/inbox"
	"sluice/bridge/monitor"
	"sluice/bridge/replay"
	"sluice/connectors"
	"sluice/store"
)

// Roster is who holds what.
type Roster struct {
	// Shared is set if there can be other nodes.
	Shared bool
	// Members are by name. There are none while this node is out of touch with the database.
	Members []Member
	// Unheld waits for a node.
	Unheld     Workload
	Mismatches []Mismatch
}

// Member is a node with its work.
type Member struct {
	store.Node
	// Self is set for the node that made the roster.
	Self bool
	Workload
}

// Workload is some of the cluster's work.
type Workload struct {
	Slots   []Slot
	Replays []replay.Job
	// Duties are in words.
	Duties []string
}

// Slot is a part of a bridge's lanes.
type Slot struct {
	bridge.NamedSlot
	// From is the bridge's source. It is zero if only other nodes have the bridge.
	From connectors.Address
}

// Size counts the pieces of work.
func (w *Workload) Size() int { return len(w.Slots) + len(w.Replays) + len(w.Duties) }

// Totals sums the slots' lanes, and their records a second.
func (w *Workload) Totals() (lanes int, rate float64) {
	for _, s := range w.Slots {
		lanes, rate = lanes+len(s.Lanes), rate+s.Rate
	}
	return lanes, rate
}

// Roster is as of this node's last look at the leases, a moment ago.
func (n *Node) Roster(ctx context.Context) (Roster, error) {
	view := n.Cluster.View()
	r := Roster{Shared: n.Cluster.Shared(), Mismatches: n.Mismatches()}
	if len(view.Nodes) == 0 {
		return r, nil
	}
	for _, each := range view.Nodes {
		r.Members = append(r.Members, Member{Node: each, Self: each.ID == view.Self})
	}
	slices.SortStableFunc(r.Members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	holder := func(lease string) *Workload {
		node, held := view.Holder(lease)
		if i := slices.IndexFunc(r.Members, func(m Member) bool { return m.ID == node }); i >= 0 && (held || !r.Shared) {
			return &r.Members[i].Workload
		}
		return &r.Unheld
	}
	duty := func(lease, words string) { w := holder(lease); w.Duties = append(w.Duties, words) }
	duty(monitor.Lease, "History and alerts")
	for _, h := range view.Holdings {
		if queue, ok := strings.CutPrefix(h.Name, inbox.LeasePrefix); ok {
			duty(h.Name, "Reading "+queue)
		}
	}
	for _, b := range n.Engine.Bridges() {
		for i, s := range b.Slots {
			if w := holder(s.Lease); w != &r.Unheld || b.State != bridge.Paused {
				w.Slots = append(w.Slots, Slot{bridge.NamedSlot{SlotStatus: s, Bridge: b.Name, Number: i + 1, Of: len(b.Slots)}, b.From})
			}
		}
	}
	for _, s := range n.Engine.ForeignSlots() {
		w := holder(s.Lease)
		w.Slots = append(w.Slots, Slot{NamedSlot: s})
	}
	jobs, err := n.Replays.Unfinished(ctx)
	for _, j := range jobs {
		w := holder(replay.Lease(j.ID))
		w.Replays = append(w.Replays, j)
	}
	return r, err
}
