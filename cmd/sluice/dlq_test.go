package main

import (
	"fmt"
	"strings"
	"testing"

	"sluice/connectors/sandbox"
	"sluice/recordjson"
	"sluice/web"
)

// letters lists the dead letters that some flags select.
func (p *process) letters(flags string) []web.DeadLetterSummary {
	p.w.Helper()
	return decode[web.DeadLetterList](p.w, p.client("dlq list --json --limit 0 "+flags).succeeds()).DeadLetters
}

func TestDiscardRestoreAndEdit(t *testing.T) {
	w := newWorld(t)
	origin, dlq, _ := w.deadQueue(6)
	serve := w.serve()
	serve.client("dlq queues").succeeds()
	if p := serve.client("dlq replay --all --yes").prints("Nothing matches"); !strings.Contains(p.stderr.String(), "sluice dlq load sqs://a/orders-dlq") {
		t.Errorf("no word of the queue: %s", &p.stderr)
	}
	serve.client("dlq load sqs://a/orders --yes").fails("not a known dead-letter queue")
	serve.client("dlq load sqs://a/orders-dlq --yes").succeeds()

	serve.client("dlq discard --yes --bridge", " ").fails("nothing is selected")
	serve.client("dlq discard --yes --bridge typo").fails("no such bridge")
	serve.client("dlq discard --yes 99").fails("none of these ids")
	serve.client("dlq discard --filter value.order<2").prints("Discard 2 dead letters", "dry run")
	if dlq.Len() != 6 {
		t.Fatal("something was discarded unconfirmed")
	}
	serve.client("dlq discard --filter value.order<2 --yes").prints("2 discarded")
	if dlq.Len() != 4 || len(serve.letters("--state Discarded")) != 2 {
		t.Errorf("%d are left", dlq.Len())
	}
	serve.client("dlq restore --all --yes").prints("2 restored")
	serve.client("dlq load sqs://a/orders-dlq --custody --yes").prints("Moved out of the queue: 4")

	serve.client("dlq replay --all --yes --edit", "value.with(").fails("edit: column")
	serve.client("dlq replay --all --yes --edit", "value.none").fails("6 of the 6").await("would fail: the edit failed")
	serve.client("dlq replay --origin sqs://a/orders --since 1h --yes --edit", `value.without("note")`).prints(`becomes \{"order": \d\}`, "6 sent")
	if got := origin.Messages(); len(got) != 6 || strings.Contains(got[0].Body, "note") || dlq.Len() > 0 {
		t.Errorf("the origin has %+v", got)
	}
}

func TestAMessageThatHasLeftIsNotSentFromItsCopy(t *testing.T) {
	w := newWorld(t)
	origin, dlq, _ := w.deadQueue(3)
	serve := w.serve()
	serve.client("dlq load sqs://a/orders-dlq --all --yes").succeeds()
	dlq.Drain()
	serve.client("dlq replay --all --yes").fails("3 of the 3").await("0 sent, 3 gone")
	if origin.Len() > 0 {
		t.Error("a copy was sent")
	}
}

func TestAnImportWithABadLineAddsNothing(t *testing.T) {
	w := newWorld(t)
	w.deadQueue(3)
	first := w.serve()
	first.client("dlq load sqs://a/orders-dlq --custody --yes").succeeds()
	export := first.client("dlq export").succeeds()
	lines := strings.SplitAfter(export, "\n")
	w.write("bad.jsonl", lines[0]+lines[1][:40]+"\n"+lines[2])
	w.write("saved.jsonl", "\ufeff"+strings.ReplaceAll(export, "\n", "\r\n")+"\r\n")

	second := w.command("serve --config s.yaml --db second.db --listen 127.0.0.1:0").started()
	second.client("dlq import bad.jsonl").fails("bad.jsonl: line 2")
	second.client("dlq import bad.jsonl --yes").fails("nothing was imported: line 2")
	second.client("dlq import saved.jsonl").prints("3 dead letters", "dry run")
	if got := second.letters(""); len(got) > 0 {
		t.Fatalf("imported %+v", got)
	}
	second.client("dlq import saved.jsonl --yes").prints("Added 3 of 3")
	second.client("dlq import - --yes").feed(export).prints("Added 0 of 3")
	second.client("dlq replay --all --yes").prints("to sqs://a/orders", "3 sent")
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	const hostile = "\x1b]0;title\a\u009b2J\u202e\x7f\r"
	w := newWorld(t)
	in := w.kafkaEnd("in")
	w.queue("out")
	w.must(in.write(hostile, hostile+"\xff"))
	w.must(w.queue("b-dlq").Send(sandbox.Message{Body: "{\"\u009b\u202e\": 1}"}))
	w.configure(`b: {from: "kafka://k/in", to: "sqs://a/out", filter: value.keep}`)
	serve := w.serve()
	w.eventually("the dead letter", func() bool { return len(serve.letters("")) == 1 })
	serve.client("dlq load sqs://a/b-dlq --yes").succeeds()
	printed := serve.client("dlq note 1 --yes", hostile).succeeds()
	for _, line := range []string{"groups", "list", "show 1", "show 2", "export", "replay --all --to sqs://a/out", "discard --all", "note 1 x"} {
		printed += serve.client("dlq "+line).succeeds() + serve.client("dlq "+line+" --json").succeeds()
	}
	if raw := strings.IndexFunc(printed, func(r rune) bool { return r != '\n' && recordjson.Unsafe(r) }); raw >= 0 || !strings.Contains(printed, `\u001b]0;title`) {
		t.Errorf("at %d of %q", raw, printed)
	}
	groups := decode[web.GroupList](w, serve.client("dlq groups --bridge b --json").succeeds()).Groups
	if groups[0].Note != strings.TrimSpace(hostile) {
		t.Errorf("the escapes changed the JSON: %q", groups[0].Note)
	}
}

func TestAFullStoreStopsABridge(t *testing.T) {
	w := newWorld(t)
	in := w.kafkaEnd("in")
	w.queue("out")
	w.configure(`b: {from: "kafka://k/in", to: "sqs://a/out", filter: value.keep}`)
	serve := w.command("serve --config s.yaml --listen 127.0.0.1:0 --max-dead-letters 1 --keep-resolved 36h").started()
	w.must(in.write("k", "first"))
	w.eventually("the first", func() bool { return len(serve.letters("")) == 1 })
	w.must(in.write("k", "second"))
	if line := w.awaitState(serve.url(), "b", "blocked"); !strings.Contains(line, "full") {
		t.Errorf("no reason is given: %s", line)
	}
	serve.client("dlq discard 1 --yes").succeeds()
	w.eventually("the second", func() bool { return len(serve.letters("--contains second")) == 1 })
	serve.client("dlq groups --json").prints(fmt.Sprint(`"retention_seconds":`, 36*3600))
}
