package web

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"sluice/bridge/access"
)

// route is one row of the table of routes.
type route struct {
	method, path string
	// need is the role that the caller must have on some connection, and on each that the
	// path names. A handler asks allow about any others.
	need  access.Role
	serve http.HandlerFunc
	// limit bounds the body, in bytes. It is maxBody if it is 0.
	limit int64
	// unlimited routes need the role on all connections.
	unlimited bool
	// audited routes are kept in the audit log under their action, and others only if refused.
	audited bool
	action  string
	// probe routes answer anyone at any host, and touch no session.
	probe bool
	// anonymous is set where the caller is not looked up, so that the route needs no database.
	anonymous bool
	roams     bool

	// What follows describes an API call. params are all that its query string may have.
	summary     string
	params      []string
	body, reply reflect.Type
	// accepts and media are the types of a body and of a reply that are not JSON.
	accepts, media []string
	// keyed calls take an Idempotency-Key.
	keyed bool
}

func plain(method, path string, need access.Role, serve http.HandlerFunc) route {
	return route{method: method, path: path, need: need, serve: serve, audited: method != http.MethodGet, action: actionOf(method, path)}
}

// actionOf names a route by the fixed parts of its path, so that a form and its API call match.
func actionOf(method, path string) string {
	words := slices.DeleteFunc(strings.Split(strings.TrimPrefix(path, apiRoot), "/"), func(word string) bool {
		return word == "" || word == "live" || word == "settings" || word == "*" || word[0] == '{'
	})
	if verb, ok := map[string]string{http.MethodDelete: "delete", http.MethodPut: "update", http.MethodPatch: "update"}[method]; ok {
		words = append(words, verb)
	}
	return cmp.Or(strings.Join(words, "/"), "overview")
}

// view is a page.
func (s *server) view(path string, need access.Role, load loader) route {
	return plain(http.MethodGet, path, need, s.page(load))
}

// live is the event stream of the page at path.
func (s *server) live(path string, need access.Role, load loader) route {
	return plain(http.MethodGet, "/live"+path, need, s.stream(load))
}

// post is a form, which leads to the address that act returns.
func (s *server) post(path string, need access.Role, act func(*http.Request) (string, error)) route {
	return plain(http.MethodPost, path, need, s.submit(act))
}

// call is an API call below apiRoot. The summary is a sentence for the OpenAPI document.
func call[T any](s *server, method, path string, need access.Role, summary string, do func(*http.Request) (T, error)) route {
	r := rawCall(method, path, need, summary, api(s, do))
	r.reply = reflect.TypeFor[T]()
	return r
}

// rawCall is an API call whose reply is not one JSON value.
func rawCall(method, path string, need access.Role, summary string, serve http.HandlerFunc) route {
	r := plain(method, apiRoot+path, need, serve)
	r.summary = summary
	return r
}

// takes gives the type of the JSON body, by an example.
func (r route) takes(body any) route { r.body = reflect.TypeOf(body); return r }

// query gives the parameters of the query string.
func (r route) query(params ...string) route { r.params = slices.Concat(r.params, params); return r }

func (r route) upTo(bytes int64) route { r.limit = bytes; return r }

func (r route) audit() route { r.audited = true; return r }

// quiet is for a POST that changes nothing.
func (r route) quiet() route { r.audited = false; return r }

func (r route) named(action string) route { r.action = action; return r }

func (r route) everywhere() route { r.unlimited = true; return r }

// gives names the media types of a reply that is not one JSON value.
func (r route) gives(media ...string) route { r.media = media; return r }

// reads names the media types of a body that is not one JSON value.
func (r route) reads(media ...string) route { r.accepts = media; return r }

func (r route) withKey() route { r.keyed = true; return r }

func (r route) forProbes() route { r.probe = true; return r }

func (r route) anonymously() route { r.anonymous = true; return r }
