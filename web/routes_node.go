package web

import (
	"net/http"
	"time"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/bridge/node"
	"sluice/bridge/replay"
	"sluice/views"
)

func (s *server) nodeRoutes() []route {
	return []route{
		s.view(views.NodesURL, access.Viewer, s.nodesPage).everywhere(), s.live(views.NodesURL, access.Viewer, s.nodesPage).everywhere(),
		call(s, http.MethodGet, views.NodesURL, access.Viewer, "List the nodes, with the work that each holds.", s.apiNodes).everywhere(),
	}
}

// NodeList is who holds what.
type NodeList struct {
	// Shared is set on PostgreSQL, where there can be several nodes.
	Shared bool   `json:"shared"`
	Nodes  []Node `json:"nodes"`
	// Unheld is the work that waits for a node.
	Unheld Workload `json:"unheld"`
	// Mismatches compare the nodes' settings with those of the node that answers.
	Mismatches []Mismatch `json:"mismatches"`
}

// Node is a process that shares the database.
type Node struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Joined  time.Time `json:"joined"`
	Leaving bool      `json:"leaving"`
	// Self is set for the node that answers.
	Self  bool     `json:"self"`
	Holds Workload `json:"holds"`
}

// Workload is some of the cluster's work.
type Workload struct {
	Slots   []Slot   `json:"slots"`
	Replays []int64  `json:"replays"`
	Duties  []string `json:"duties"`
}

// Slot is a part of a bridge's lanes, which one node runs.
type Slot struct {
	Bridge string       `json:"bridge"`
	Number int          `json:"number"`
	State  bridge.State `json:"state"`
	Lanes  []string     `json:"lanes"`
	Rate   float64      `json:"rate"`
}

// Mismatch is something in which a node is not set up as it must be.
type Mismatch struct {
	Node   string `json:"node"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
}

func newWorkload(w node.Workload) Workload {
	return Workload{
		convert(w.Slots, func(s node.Slot) Slot { return Slot{s.Bridge, s.Number, s.State, orEmpty(s.Lanes), s.Rate} }),
		convert(w.Replays, func(j replay.Job) int64 { return j.ID }), orEmpty(w.Duties),
	}
}

func (s *server) apiNodes(r *http.Request) (NodeList, error) {
	roster, err := s.Roster(r.Context())
	return NodeList{
		roster.Shared,
		convert(roster.Members, func(m node.Member) Node {
			return Node{m.ID, m.Name, m.Version, m.Joined, m.Leaving, m.Self, newWorkload(m.Workload)}
		}),
		newWorkload(roster.Unheld), convert(roster.Mismatches, func(m node.Mismatch) Mismatch { return Mismatch(m) }),
	}, err
}

func (s *server) nodesPage(r *http.Request) (*views.Page, error) {
	roster, err := s.Roster(r.Context())
	return views.Nodes(s.fleet(), roster), err
}

// meterNode writes what is this node's own.
func (s *server) meterNode(m meter) {
	v, leases := s.Cluster.View(), 0
	for _, h := range v.Holdings {
		if h.Node == v.Self {
			leases++
		}
	}
	m.set("node_members", "The nodes that this one sees, itself included: 0 while it is out of touch with the database.", float64(len(v.Nodes)))
	m.set("node_leases", "The slots, replays and duties that this node holds.", float64(leases))
	m.set("node_monitoring", "1 on the node that keeps the history, sends the alerts and gives the cluster's metrics.", oneIf(s.Monitor.Leading()))
	m.set("node_mismatches", "Differences of config file, key or lake folder that this node sees.", float64(len(s.Mismatches())))
}
