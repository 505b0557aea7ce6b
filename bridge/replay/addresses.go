package replay

import (
	"sluice/connectors"
	"sluice/store"
)

// Addresses returns all that the job's legs read from and write to. Some may be zero.
func (j *Job) Addresses() []connectors.Address {
	all := []connectors.Address{j.Request.To}
	for _, leg := range j.Legs {
		all = append(all, leg.Origin, leg.Queue, leg.To)
	}
	return all
}

// Through names the bridge whose rules a replay applies to some letters unless it is given a
// destination, or is empty.
func (m *Manager) Through(k store.Kinship) string { return m.legOf(Request{Action: Replay}, k).Bridge }
