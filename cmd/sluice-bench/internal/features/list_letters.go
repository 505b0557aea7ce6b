package features

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
)

const exportFile = "letters.jsonl"

func loading(name, address string, n int) feature {
	path := "/queues/" + strings.Replace(address, "://", "/", 1)
	return feature{
		name, once, then(submit(path+"/load", "mode=all"), get("/dead-letters"), until(lacks("Cancel the load"))),
		then(post(path+"/load", `{"mode": "all"}`), ask(path), until(has(`"loading":null`))), run("dlq", "load", address, "--all", "--yes"),
		then(ask(path), has(`"added":`, n, ",")),
	}
}

func exportingLetters(name string, s selection, right act) feature {
	path := "/dead-letters/export?" + s.query
	return feature{name, once, get(path), ask(path), run(append([]string{"dlq", "export"}, s.flags...)...), right}
}

// keepExport saves the reply's lines as the export of another store.
func keepExport(_ context.Context, w *world) error {
	text := w.reply.Bytes()
	text = text[:bytes.LastIndex(text, []byte("}\n"))+2]
	for line := range bytes.Lines(text) {
		copy(line[bytes.LastIndex(line, []byte(`"holder":"kafka`)):], `"holder":"other`)
	}
	return os.WriteFile(w.file(exportFile), text, 0o600)
}

// tracing needs a new name for the run each time.
func tracing(name, run string) feature {
	path := "/trace?match=key&q=" + string(spec.Record(0).Key)
	return feature{
		name, once, then(get(path+"&run="+run), until(lacks(" so far.")), lacks("Not everything"), has("Held in ")),
		then(ask(path), has(`"complete":true`), has(`"kind":"dead_letter"`)), nil, nil,
	}
}

func (w *world) letterFeatures() []feature {
	const queue, cause, anyLetter = "sqs://aws/" + deadQueue, "Exception", `"dead_letter":`
	const edit = `value.with("mended", true)`
	n, imported, spare := letters*w.scale, fmt.Sprint(2*letters*w.scale), w.spare.Address()
	return []feature{
		{"Discover dead-letter queues", once, submit("/queues/discover", ""), post("/queues/discover", "{}"), run("dlq", "queues", "--refresh"), then(ask("/queues"), has(deadQueue))},
		{"List dead-letter queues", repeated, get("/dead-letters"), ask("/queues"), run("dlq", "queues"), has(deadTopic)},
		loading("Load the dead-letter topic", "kafka://east/"+deadTopic, n),
		{"List groups of dead letters", repeated, get("/dead-letters"), ask("/groups"), run("dlq", "groups"), has(cause)},
		listing("Show a group", "/groups/1", has(cause)),
		{"Write a group's note", once, submit("/groups/1/note", "note=known"), post("/groups/1/note", `{"note": "known"}`), run("dlq", "note", "1", "known", "--yes"), then(ask("/groups/1"), has("known"))},
		{"List the newest dead letters", repeated, get("/dead-letters?view=records"), ask("/dead-letters"), run("dlq", "list"), has(cause)},
		{"List all dead letters", once, nil, nil, run("dlq", "list", "--limit", "0"), counts(n, cause)},
		listing("Show a dead letter", "/dead-letters/1", has(cause), "dlq", "show", "1"),
		exportingLetters("Select dead letters by text", byText, counts(hits(n), anyLetter)),
		exportingLetters("Select dead letters on a field", byField, counts(hits(n), anyLetter)),
		exportingLetters("Export dead letters", selection{}, then(counts(n, anyLetter), keepExport)),
		tracing("Trace a key", "first"),
		job("Discard dead letters", n, submit("/replays", "do=discard"), `{"action": "discard"}`, "dlq", "discard", "--all"),
		job("Restore dead letters", n, submit("/replays", "do=restore&state=discarded"), `{"action": "restore"}`, "dlq", "restore", "--all"),
		job("Replay dead letters", n, submit("/replays", "do=replay"), `{}`, "dlq", "replay", "--all"),
		listing("List replays", "/replays", has("restore"), "replays", "list"),
		listing("Show a replay", "/replays/6", has("orders"), "replays", "show", "6"),
		{
			"Import dead letters", once, upload("/dead-letters/import", exportFile), postFile("/dead-letters/import", exportFile), run("dlq", "import", exportFile, "--yes"),
			then(ask("/dead-letters?limit=1"), has(`"total":`, n)),
		},
		job("Edit a dead letter, and replay it", 1, submit("/dead-letters/"+imported+"/edit", "key_as=absent&value_as=plain&value=mended&to="+spare),
			fmt.Sprintf(`{"letters": {"ids": [%s]}, "edit": %q}`, imported, edit), "dlq", "replay", imported, "--edit", edit),
		loading("Load the dead-letter queue", queue, queued*w.scale),
		job("Replay the dead-letter queue", queued*w.scale, then(submit("/replays", "do=replay&queue="+queue), press("/change", "to="+spare)),
			fmt.Sprintf(`{"letters": {"queue": %q}, "to": %q}`, queue, spare), "dlq", "replay", "--queue", queue, "--to", spare),
	}
}
