package bridge

import (
	"cmp"
	"slices"
)

// NamedSlot is a slot that says whose it is.
type NamedSlot struct {
	SlotStatus
	Bridge string
	// Number is from 1 to Of.
	Number, Of int
}

// ForeignSlots are what other nodes run of the bridges that this one does not have, as when
// their config files differ. They are by bridge and number.
func (e *Engine) ForeignSlots() (all []NamedSlot) {
	byNode := e.reported.Load()
	if byNode == nil {
		return nil
	}
	view, own := e.opts.Cluster.View(), e.fleet.Load().byName
	for node, theirs := range *byNode {
		for name, said := range theirs {
			for _, r := range said {
				lease := leaseName(name, r.Slot)
				if holder, _ := view.Holder(lease); holder == node && own[name] == nil {
					status := SlotStatus{Lease: lease, Node: node, Held: true, State: r.State, Lanes: r.openLanes(), Rate: r.Rate}
					all = append(all, NamedSlot{status, name, r.Slot + 1, max(r.Spread, 1)})
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b NamedSlot) int { return cmp.Or(cmp.Compare(a.Bridge, b.Bridge), a.Number-b.Number) })
	return all
}
