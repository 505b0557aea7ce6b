package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"sluice/bridge/access"
	"sluice/connectors"
	"sluice/store"
)

// visit is what is known of a request, for its checks and the audit log.
type visit struct {
	route *route
	who   access.Principal
	// claimed is who tried to sign in.
	claimed string
	subject string
	count   int64
	failure *Error
	// entry is the id of the audit log's entry that was begun, or 0.
	entry int64
	// finished is not set if the handler gave up in the middle of its reply.
	finished bool
	// relayed is set if another node answered.
	relayed bool
}

type visitKey struct{}

func visitOf(r *http.Request) *visit { return r.Context().Value(visitKey{}).(*visit) }

// who made the request.
func who(r *http.Request) access.Principal { return visitOf(r).who }

// needOf is the role of the request's route.
func needOf(r *http.Request) access.Role { return visitOf(r).route.need }

// allow refuses the request unless its caller has the role on every one of the connections.
func allow(r *http.Request, role access.Role, connections ...string) error {
	lack := who(r).Lack(role, connections...)
	switch {
	case lack == "":
		return nil
	case who(r).Token != "":
		return forbidden("this needs %s: use a token that has it", lack)
	}
	return forbidden("this needs %s, which an admin can give you", lack)
}

// allowAt is allow for the connections of some addresses.
func allowAt(r *http.Request, role access.Role, addresses ...connectors.Address) error {
	return allow(r, role, access.ConnectionsOf(addresses...)...)
}

// did tells the audit log what a request acted on, and on how many records. The subject
// holds no payload and no secret.
func did(r *http.Request, subject string, count int64) {
	v := visitOf(r)
	v.subject, v.count = subject, count
}

// mayUse looks at no path.
func (v *visit) mayUse(r *route) bool {
	return v.who.May(r.need) && (!r.unlimited || v.who.May(r.need, access.Everywhere))
}

// opens tells whether the caller may see the page at a path without parameters.
func (v *visit) opens(table []route) func(string) bool {
	return func(path string) bool {
		i := slices.IndexFunc(table, func(r route) bool { return r.path == path && r.method == http.MethodGet })
		return i >= 0 && v.mayUse(&table[i])
	}
}

// permit checks the route's role on all that its path names.
func (g guarded) permit(r *http.Request) error {
	var connections []string
	if g.route.unlimited {
		connections = append(connections, access.Everywhere)
	}
	if strings.Contains(g.route.path, "{connection}") {
		connections = append(connections, chi.URLParam(r, "connection"))
	}
	if strings.Contains(g.route.path, "/bridges/{name}") {
		connections = append(connections, g.connectionsOfBridge(bridgeName(r), g.route.need)...)
	}
	return allow(r, g.route.need, connections...)
}

// auditEntry is the request as far as it is known, taken to be done.
func (s *server) auditEntry(r *http.Request) store.AuditEntry {
	v := visitOf(r)
	return store.AuditEntry{
		ID: v.entry, Who: cmp.Or(v.claimed, v.who.Name), Token: v.who.Token, Address: s.clientOf(r).String(), Action: v.route.action,
		Subject: cmp.Or(v.subject, strings.Join(chi.RouteContext(r.Context()).URLParams.Values, "/")), Count: v.count, Outcome: store.AuditDone,
	}
}

// begin puts a request in the audit log before it acts. A sign-in is nobody's until it ends.
func (s *server) begin(r *http.Request) {
	if v := visitOf(r); v.route.audited && v.who.Name != "" {
		v.entry = s.Access.Begin(r.Context(), s.auditEntry(r))
	}
}

// record adds the request to the audit log, if it belongs there.
func (s *server) record(w middleware.WrapResponseWriter, r *http.Request) {
	v, e := visitOf(r), s.auditEntry(r)
	switch status := w.Status(); {
	case v.failure != nil && (status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusTooManyRequests):
		e.Outcome, e.Detail = store.AuditRefused, v.failure.Message
	case !v.route.audited, v.relayed:
		return
	case status >= http.StatusBadRequest:
		// Other messages may quote a record.
		e.Outcome, e.Detail = store.AuditFailed, strings.ToLower(http.StatusText(status))
	case !v.finished && v.who.Name == "":
		return // a browser was sent to sign in
	case !v.finished:
		e.Detail = "cut short"
	}
	s.Access.Record(r.Context(), e)
}
