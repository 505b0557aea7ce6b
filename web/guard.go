package web

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5/middleware"

	"sluice/bridge/access"
	"sluice/views"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

var (
	errNotLoopback = forbidden("the demo has no sign-in, and answers only at localhost")
	errForeignHost = forbidden("Sluice does not answer at this host name: start it with --public-url, or name the host in --allow-host")
	errCrossOrigin = forbidden("this change was sent by another site: make it from Sluice's own pages")
)

func secureHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// guarded is a route behind every check, and the only kind of handler that the router has.
type guarded struct {
	*server
	route route
}

func (g guarded) ServeHTTP(plain http.ResponseWriter, r *http.Request) {
	if g.route.probe {
		g.route.serve(plain, r)
		return
	}
	w, identify := middleware.NewWrapResponseWriter(plain, r.ProtoMajor), g.identifier(r)
	v := &visit{route: &g.route}
	var err error
	if !g.route.anonymous {
		v.who, err = identify(r.Context())
	}
	ctx := context.WithValue(r.Context(), visitKey{}, v)
	r = r.WithContext(views.WithCaller(ctx, views.Caller{Principal: v.who, Opens: v.opens(g.table), Locate: g.locate, ReplayUses: g.replayUses}))
	defer g.record(w, r)
	if e := g.checkSite(r); e != nil {
		turnAway(w, r, e)
		return
	}
	if errors.Is(err, access.ErrUnknown) {
		challenge(w, r, g.classify(r, err))
		return
	}
	if err == nil && v.who.Name == "" && !v.mayUse(&g.route) {
		g.askToSignIn(w, r)
		return
	}
	if err = cmp.Or(err, g.permit(r), g.checkQuery(r)); err != nil {
		g.fail(w, r, err)
		return
	}
	if g.route.limit > maxBody {
		r.Body = upload{r.Body, http.NewResponseController(w)}
	}
	r.Body = http.MaxBytesReader(w, r.Body, cmp.Or(g.route.limit, maxBody))
	if reads := r.Method == http.MethodGet || len(g.route.media) > 0; reads && v.who.Name != "" {
		ctx, stop := whileUnchanged(r.Context(), v.who, identify)
		defer stop()
		r = r.WithContext(ctx)
	}
	if v.relayed = g.relay(w, r); !v.relayed {
		g.begin(r)
		g.route.serve(w, r)
	}
	v.finished = true
}

// checkSite stops a foreign site, whether its name was pointed at this server or its page sends
// a change. Without sign-in it also stops a remote client that merely claims to call localhost.
func (s *server) checkSite(r *http.Request) *Error {
	host := hostOf(r.Host)
	_, err := netip.ParseAddr(host)
	named := func(name string) bool { return strings.EqualFold(name, host) }
	switch {
	case s.NoSignIn && (!IsLoopback(r.Host) || !IsLoopback(r.RemoteAddr)):
		return errNotLoopback
	case err != nil && !named("localhost") && !named(s.public.Hostname()) && !slices.ContainsFunc(s.Hosts, named):
		return errForeignHost
	case s.origins.Check(r) != nil:
		return errCrossOrigin
	}
	return nil
}

func hostOf(hostPort string) string { return (&url.URL{Host: hostPort}).Hostname() }

// IsLoopback takes a host with or without a port, and looks no name up.
func IsLoopback(hostPort string) bool {
	ip, err := netip.ParseAddr(hostOf(hostPort))
	return strings.EqualFold(hostOf(hostPort), "localhost") || err == nil && ip.IsLoopback()
}

// checkQuery refuses a parameter that an API call does not declare: a misspelt filter would
// select everything.
func (g guarded) checkQuery(r *http.Request) error {
	if len(r.URL.RawQuery) > maxQuery {
		return invalid("the query string is longer than %d bytes", maxQuery)
	}
	if g.route.summary == "" {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(r.URL.Query())) {
		if !slices.Contains(g.route.params, name) {
			return invalid("this call has no parameter %.40q: it takes %s", name, cmp.Or(strings.Join(g.route.params, ", "), "none"))
		}
	}
	return nil
}

// clientOf is the nearest address that is not a trusted proxy's.
func (s *server) clientOf(r *http.Request) netip.Addr {
	client, _ := netip.ParseAddr(hostOf(r.RemoteAddr))
	trusted := func(p netip.Prefix) bool { return p.Contains(client.Unmap()) }
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		next, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !slices.ContainsFunc(s.Proxies, trusted) {
			break
		}
		client = next
	}
	return client.Unmap().WithZone("")
}

// turnAway answers a caller who may see nothing, not even the layout.
func turnAway(w http.ResponseWriter, r *http.Request, e *Error) {
	visitOf(r).failure = e
	if isAPI(r) {
		writeJSON(w, e.Status, ErrorReply{e})
		return
	}
	http.Error(w, e.Message, e.Status)
}
