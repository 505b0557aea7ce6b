package features

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"regexp"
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

func (w *world) alertFeatures() []feature {
	const channel, settings = "/alert-channels/pager", "/settings/alerts"
	return []feature{
		listing("List alerts", "/alerts", has("lerts")),
		{"Silence alerts", once, submit("/alerts/silences", "subject=bridge-3&for=1h"), post("/silences", `{"subject": "bridge-3", "for": "1h"}`), nil, then(ask("/silences"), has("bridge-3"))},
		{
			"Save a rule of alerts", once, submit("/settings/alerts/rules", "name=mine&when=blocked"), call(http.MethodPut, "/alert-rules/mine", `{"when": "blocked"}`), nil,
			then(ask("/alert-rules"), has("mine")),
		},
		{
			"Add an alert channel", once, submit(settings+"/channels", "name=pager&type=webhook&url="+w.hook.URL),
			call(http.MethodPut, channel, fmt.Sprintf(`{"type": "webhook", "url": %q}`, w.hook.URL)), nil, audited("alert-channels/save"),
		},
		{"List alert channels", repeated, get(settings), ask("/alert-channels"), nil, has("pager")},
		{"Test an alert channel", once, submit(settings+"/channels/pager/test", ""), post(channel+"/test", ""), nil, hookWasTested},
		{"Delete an alert channel", once, submit(settings+"/channels/pager/delete", ""), remove(channel), nil, then(ask("/alert-channels"), lacks("pager"))},
	}
}

func hookWasTested(_ context.Context, w *world) error {
	if n := w.tested.Load(); n != 1 {
		return fmt.Errorf("the channel got %d test messages", n)
	}
	return nil
}

// welcome follows the link in the reply, and sets the password.
func welcome(password string) act {
	link := regexp.MustCompile(`/welcome\?code=[\w-]+`)
	return func(ctx context.Context, w *world) error {
		return browsing(then(get(link.FindString(w.reply.String())), press("/welcome", "password="+password+"&again="+password)))(ctx, w)
	}
}

func (w *world) adminFeatures() []feature {
	const viewer, reader = `"grants": [{"role": "viewer"}]}`, `{"grants": [{"role": "reader"}]}`
	password, signedIn := rand.Text(), then(has("/sign-out"), has("bridge-0"))
	withToken := func(next func(id string) act) act { return then(ask("/tokens"), withField("id", next)) }
	note := post("/groups/1/note", `{"note": "audited"}`)
	return []feature{
		{"Add a user", once, submit("/settings/users", "name=ada&role=viewer"), post("/users", `{"name": "ada", `+viewer), run("user", "add", "ada", "--role", "viewer"), has("/welcome")},
		{"Accept an invitation", once, welcome(password), nil, nil, signedIn},
		{"Sign in, to the first page", repeated, browsing(submit("/sign-in", "name=ada&password="+password)), nil, nil, signedIn},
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
	}
}

func (w *world) databaseFeatures() []feature {
	list := []feature{
		{"Back up the database", repeated, nil, nil, run("backup", "new.db"), then(has("new.db"), keepAs("backup.db"))},
		{"Restore a backup", repeated, nil, nil, run("restore", "backup.db", "--db", "new.db"), then(has("new.db"), keepAs("restored.db"))},
		{"", once, nil, stop, nil, nil},
	}
	if w.postgres.URL != "" {
		list = append(list, feature{"Copy the database to PostgreSQL", once, nil, nil, run("copy-db", "sluice.db", w.postgres.URL), copied})
	}
	return append(list, feature{"Start, to the first page", once, nil, nil, then(start, get("/")), has("bridge-0")})
}

// keepAs moves the new database out of the next run's way.
func keepAs(name string) act {
	return func(_ context.Context, w *world) error { return os.Rename(w.file("new.db"), w.file(name)) }
}

// copied counts the letters that were loaded from the topic, imported, and loaded from the queue.
func copied(ctx context.Context, w *world) error {
	found, err := rig.Query[struct{ N int }](ctx, w.postgres, "SELECT count(*) FROM letter_bodies")
	if want := (2*letters + queued) * w.scale; err == nil && found[0].N != want {
		return fmt.Errorf("PostgreSQL has %d dead letters, not %d", found[0].N, want)
	}
	return err
}

func start(ctx context.Context, w *world) error { return w.serve(ctx) }

func stop(_ context.Context, w *world) error {
	w.stopped = true
	return w.sluice.Stop(rig.Patience)
}
