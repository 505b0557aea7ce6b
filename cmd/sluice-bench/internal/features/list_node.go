package features

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"sluice/cmd/sluice-bench/internal/rig"
)

// audited checks a change that leaves nothing else to see.
func audited(action string) act { return then(ask("/audit?limit=1"), has(action)) }

func controlling(name, verb, state string) feature {
	path := "/bridges/bridge-1/" + verb
	return feature{name, once, submit(path, ""), post(path, ""), run("bridge", verb, "bridge-1"), then(ask("/bridges/bridge-1"), until(has(`"state":"`, state)))}
}

func (w *world) bridgeFeatures() []feature {
	const first, rewind, made = "/bridges/bridge-0", "/bridges/bridge-2/rewind", "/bridges/made"
	const family, pattern, copies = "/families/many", "kafka://east/team.events.19*", "kafka://west/copy{match}"
	members := 0
	for i := range topics * w.scale {
		if strings.HasPrefix(fmt.Sprint(i), "19") {
			members++
		}
	}
	n, from, to := bridges*w.scale, "kafka://east/team.events.0", w.spare.Address()
	form, body := "name=made&from="+from+"&to="+to, fmt.Sprintf(`{"name": "made", "from": %q, "to": %q}`, from, to)
	return []feature{
		{"Check a config file", repeated, nil, nil, run("check", "--config", bridgesFile), has("bridge-0")},
		{
			"Import a config file", once, then(upload("/settings/config/preview", bridgesFile), press("/import", "")), postFile("/config", bridgesFile),
			run("config", "import", bridgesFile, "--yes"), then(ask("/bridges?limit=1000"), until(counts(n, `"state":"running"`))),
		},
		{"Export the config", repeated, get("/settings/config/export"), ask("/config"), run("config", "export"), counts(n, "bridge-")},
		{"Print the config's schema", repeated, nil, ask("/config/schema"), run("schema"), has("on_error")},
		{"Print an IAM policy", repeated, nil, nil, run("iam", "look"), has("kinesis:")},
		{"List bridges", repeated, get("/"), ask("/bridges"), run("bridge", "list"), has("bridge-0")},
		listing("Show a bridge", first, has("team.events.0")),
		{"A bridge's history", repeated, then(get(first+"?range=30d"), has("30d")), then(ask(first+"/history?range=30d"), has(`"step_seconds":3600`)), nil, nil},
		{"A bridge's cost", repeated, get(first), ask(first + "/cost"), nil, has("month")},
		controlling("Pause a bridge", "pause", "paused"),
		controlling("Resume a bridge", "resume", "running"),
		{
			"Rewind a bridge", once, then(get(rewind+"?to=earliest"), press("/rewind", "")), post(rewind, `{"to": "earliest"}`),
			run("bridge", "rewind", "bridge-2", "--to", "earliest", "--yes"), audited("bridges/rewind"),
		},
		{"Preview a bridge", repeated, submit("/bridges/new/preview", form), post("/bridges/new/preview", body), nil, has("xactly once")},
		{"Make a bridge", once, submit("/bridges/new", form), post("/bridges", body), nil, then(ask(made), until(has(`"state":"running"`)))},
		{
			"Edit a bridge", once, submit(made+"/edit", form+"&version=1&rate=77"), call(http.MethodPut, made+"?version=1", body[:len(body)-1]+`, "rate": 77}`), nil,
			then(ask(made+"/definition"), has(`"version":2`)),
		},
		listing("List a bridge's versions", made+"/versions", has("77")),
		{"Delete a bridge", once, submit(made+"/delete", "version=2"), remove(made + "?version=2"), nil, audited("bridges/delete")},
		{
			"Add a connection", once, submit("/settings/connections/new", "name=third&type=kafka&brokers="+w.East.Addr),
			post("/connections", fmt.Sprintf(`{"name": "third", "type": "kafka", "brokers": [%q]}`, w.East.Addr)), nil, then(ask("/connections"), has("third")),
		},
		{"List connections", repeated, get("/settings/connections"), ask("/connections"), nil, has("east")},
		{"Test a connection", repeated, submit("/settings/connections/east/test", ""), post("/connections/east/test", ""), nil, has("can be seen")},
		{"Metrics", repeated, nil, get("/metrics"), nil, has("bridge-0")},
		tracing("Trace a key over every bridge", "second"),
		{
			"Make bridges by a pattern", once, submit("/bridges/new", "name=many&create=true&from="+pattern+"&to="+copies),
			post("/bridges", fmt.Sprintf(`{"name": "many", "create": true, "from": %q, "to": %q}`, pattern, copies)), nil, then(ask(family), until(counts(members, `"state":"running"`))),
		},
		listing("Show a pattern's bridges", family, has("team.events.1")),
		{"Pause a pattern's bridges", once, submit(family+"/pause", ""), post(family+"/pause", ""), nil, then(ask(family), until(counts(members, `"state":"paused"`)))},
	}
}

func (w *world) adminFeatures() []feature {
	const viewer, reader = `"grants": [{"role": "viewer"}]}`, `{"grants": [{"role": "reader"}]}`
	withToken := func(next func(id string) act) act { return then(ask("/tokens"), withField("id", next)) }
	note := post("/groups/1/note", `{"note": "audited"}`)
	return []feature{
		listing("List alerts", "/alerts", has("lerts")),
		{"Silence alerts", once, submit("/alerts/silences", "subject=bridge-3&for=1h"), post("/silences", `{"subject": "bridge-3", "for": "1h"}`), nil, then(ask("/silences"), has("bridge-3"))},
		{
			"Save a rule of alerts", once, submit("/settings/alerts/rules", "name=mine&when=blocked"), call(http.MethodPut, "/alert-rules/mine", `{"when": "blocked"}`), nil,
			then(ask("/alert-rules"), has("mine")),
		},
		{"Add a user", once, submit("/settings/users", "name=ada&role=viewer"), post("/users", `{"name": "ada", `+viewer), run("user", "add", "ada", "--role", "viewer"), has("/welcome")},
		{"List users", repeated, get("/settings/users"), ask("/users"), run("user", "list"), has("ada")},
		{
			"Change a user's role", once, submit("/settings/users/ada/grants", "role=reader"), post("/users/ada/grants", reader), run("user", "set-role", "ada", "--role", "reader"),
			then(ask("/users/ada"), has("reader")),
		},
		{"Remove a user", once, submit("/settings/users/ada/delete", ""), remove("/users/ada"), run("user", "remove", "ada"), then(ask("/users"), lacks(`"ada"`))},
		{
			"Make a token", once, submit("/settings/tokens", "name=robot&role=viewer"), post("/tokens", `{"name": "robot", `+viewer), run("token", "create", "robot", "--role", "viewer"),
			audited("tokens/add"),
		},
		{"List tokens", repeated, get("/settings/tokens"), ask("/tokens"), run("token", "list"), has("robot")},
		{
			"Revoke a token", once, then(get("/settings/tokens"), press("/revoke", "")), withToken(func(id string) act { return remove("/tokens/" + id) }),
			withToken(func(id string) act { return run("token", "revoke", id) }), then(ask("/tokens"), lacks("robot")),
		},
		{"", once, nil, then(slices.Repeat([]act{note}, notes*w.scale)...), nil, has("audited")},
		{"Search the audit log", repeated, get("/settings/audit?text=discard"), ask("/audit?text=discard"), nil, has("replays/draft")},
		{"Export the audit log", once, get("/settings/audit/export"), ask("/audit/export"), nil, counts(notes*w.scale+1, "groups/note")},
		{"Back up the database", once, nil, nil, run("backup", "backup.db"), has("backup.db")},
		{"Restore a backup", once, nil, nil, run("restore", "backup.db", "--db", "restored.db"), has("restored.db")},
		{"", once, nil, stop, nil, nil},
		{"Start, to the first page", once, nil, nil, then(start, get("/")), has("bridge-0")},
	}
}

func start(ctx context.Context, w *world) error { return w.serve(ctx) }

func stop(_ context.Context, w *world) error {
	w.stopped = true
	return w.sluice.Stop(rig.Patience)
}
