package features

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/cmd/sluice-bench/internal/rig"
	"sluice/connectors/sandbox"
)

const anyRecord = `<tr id="record-`

// selection is one condition, as a query and as flags.
type selection struct {
	query string
	flags []string
}

var (
	filter     = "value.customer == " + sought
	byText     = selection{"text=" + url.QueryEscape(sought), []string{"--contains", sought}}
	byField    = selection{"expr=" + url.QueryEscape(filter), []string{"--filter", filter}}
	searchEnds = until(has(`id="again"`))
)

// listing is a feature whose page and API call have one path.
func listing(name, path string, right act, command ...string) feature {
	f := feature{name, repeated, get(path), ask(path), nil, right}
	if command != nil {
		f.command = run(command...)
	}
	return f
}

func tail(e rig.End, flags ...string) act {
	return run(slices.Concat([]string{"tail", e.Address(), "--since", "earliest", "--until", "now"}, flags)...)
}

func searching(name string, e rig.End, s selection, n int) feature {
	path := rig.Path(e) + "/records"
	return feature{
		name, once, then(get(path+"?"+s.query), searchEnds, counts(n, anyRecord)), then(ask(path+"/search?"+s.query), counts(n, `{"hit"`)),
		then(tail(e, s.flags...), counts(n, sought)), nil,
	}
}

func exporting(name string, e rig.End, n int) feature {
	path := rig.Path(e) + "/records/export"
	return feature{name, once, get(path), ask(path), tail(e, "--json"), counts(n, `"offset":`)}
}

// job drafts a replay, a discard or a restore of n records in each way, and runs it to its end.
func job(name string, n int, draft act, request string, command ...string) feature {
	viaAPI := withField("id", func(id string) act {
		return then(post("/replays/"+id+"/start", "{}"), ask("/replays/"+id), until(has(`"state":"done"`)))
	})
	return feature{
		name, once, then(draft, press("/start", ""), until(has("· took"))), then(post("/replays", request), viaAPI), run(append(command, "--yes")...),
		then(ask("/replays?limit=1"), has(`"sent":`, n, ",")),
	}
}

func replaying(name string, from, to rig.End, n int) feature {
	return job(name, n, submit("/replays/range", "from="+from.Address()+"&to="+to.Address()),
		fmt.Sprintf(`{"range": {"from": %q}, "to": %q}`, from.Address(), to.Address()), "replay", from.Address(), to.Address())
}

func steering(name, verb, fields, body string, right act, args ...string) feature {
	path := "/replays/1/" + verb
	return feature{name, once, submit(path, fields), post(path, body), run(append([]string{"replays", verb, "1"}, args...)...), then(ask("/replays/1"), until(right))}
}

func (w *world) catalogFeatures() []feature {
	const group, reset = "/consumers/east/reader-0", "/consumers/east/reader-0/reset"
	return []feature{
		{"Read the catalogue afresh", once, submit("/streams/refresh", ""), post("/streams/refresh", "{}"), nil, then(run("streams"), counts(topics*w.scale, "team.events."))},
		listing("List streams", "/streams", has(deadTopic), "streams"),
		listing("Show a topic", rig.Path(w.topic), has("retention.ms")),
		{"Jump to a name", repeated, get("/search/places?q=events.19"), nil, nil, has("team.events.19")},
		listing("List consumer groups", "/consumers", has("reader-"), "consumers"),
		listing("Show a consumer group", group, has("team.events.0"), "consumers", "show", "east", "reader-0"),
		{
			"Reset a consumer group", once, then(get(reset+"?to=latest"), press("/reset", "")),
			then(ask(reset+"?to=latest"), withField("preview", func(token string) act { return post(reset, `{"preview": `+token+`}`) })),
			run("consumers", "reset", "east", "reader-0", "--to", "latest", "--yes"), audited("consumers/reset"),
		},
	}
}

func (w *world) recordFeatures() []feature {
	n, inStream, topic, spare := records*w.scale, streamRecords*w.scale, rig.Path(w.topic), rig.Path(w.spare)
	const queue, anyValue = "/streams/sqs/aws/" + lookedQueue, "customer"
	watched := "/streams/sns/aws/" + w.watched.Name()
	slow := fmt.Sprintf(`{"range": {"from": %q}, "to": %q}`, w.topic.Address(), w.spare.Address())
	return []feature{
		listing("Newest records of the topic", topic+"/records", has(anyValue)),
		listing("Show a record", topic+"/record?lane=0&offset=100", has(anyValue)),
		searching("Search the topic for text", w.topic, byText, hits(n)),
		searching("Search the topic on a field", w.topic, byField, hits(n)),
		{
			"Follow the topic, to its first records", once, then(get(topic+"/records?live=1&since=1h"), until(has(anyRecord)), press("/cancel", "")),
			ask(topic + "/records/search?live=1&since=1h&limit=50"), run("tail", w.topic.Address(), "--since", "1h", "--limit", "50"), has(anyValue),
		},
		{
			"Save a search", once, submit(topic+"/records/save", "name=kept&text=a"), post(topic+"/saved-searches", `{"name": "kept", "query": "text=a"}`), nil,
			then(ask(topic+"/saved-searches"), has("kept")),
		},
		exporting("Export the topic", w.topic, n),
		{"Export the topic as CSV", once, get(topic + "/records/export?format=csv"), ask(topic + "/records/export?format=csv"), nil, counts(n+1, "\n")},
		{
			"Send a file of a fifth as many", once, upload(spare+"/send/file?lines=payloads", linesFile), postFile(spare+"/send?lines=payloads", linesFile),
			run("put", w.spare.Address(), "<"+linesFile), then(ask(spare+"/records/export"), counts(n/5, "\n")),
		},
		{"", once, nil, then(post("/replays", slow), post("/replays/1/start", `{"rate": 1}`)), nil, has(`"id":1,`)},
		steering("Change a replay's rate", "rate", "rate=2", `{"rate": 2}`, has(`"rate":2`), "2"),
		steering("Pause a replay", "pause", "", "{}", has(`"state":"paused"`)),
		steering("Resume a replay", "resume", "", "{}", has(`"state":"running"`), "--detach", "--yes"),
		steering("Cancel a replay", "cancel", "", "{}", has(`"state":"cancelled"`), "--yes"),
		replaying("Replay the topic into Kafka", w.topic, w.spare, n),
		replaying("Replay the topic into a lake", w.topic, w.archive, n),
		listing("Newest records of the lake", rig.Path(w.archive)+"/records", has(anyValue)),
		searching("Search the lake", w.archive, byText, hits(n)),
		{"Newest records of the stream", once, get(rig.Path(w.stream) + "/records"), ask(rig.Path(w.stream) + "/records"), nil, has(anyValue)},
		searching("Search the stream", w.stream, byText, hits(inStream)),
		searching("Search the resharded stream", w.resharded, byText, hits(inStream)),
		exporting("Export the resharded stream", w.resharded, inStream),
		{
			"Look into a queue", once, submit(queue+"/records/receive", "limit=10"), post(queue+"/peek?limit=10", ""),
			run("tail", "sqs://aws/"+lookedQueue, "--receive", "--limit", "10"), has(anyValue),
		},
		{
			"Watch an SNS topic, to its first messages", once, publishing(then(submit(watched+"/records/receive", ""), until(has(anyRecord)), press("/cancel", ""))),
			publishing(post(watched+"/watch?limit=50", "")), publishing(run("tail", "sns://aws/"+w.watched.Name(), "--receive", "--db", "sluice.db", "--limit", "50")), has(anyValue),
		},
	}
}

// publishing keeps messages coming to the watched topic for as long as do takes.
func publishing(do act) act {
	return func(ctx context.Context, w *world) error {
		messages := slices.Repeat([]sandbox.Message{{Body: string(spec.Record(0).Value)}}, 5*w.scale)
		doing, done := context.WithCancel(ctx)
		var publisher errgroup.Group
		publisher.Go(func() (err error) {
			for err == nil && rig.Sleep(doing, 5*time.Millisecond) == nil {
				err = w.watched.Publish(messages...)
			}
			return err
		})
		err := do(ctx, w)
		done()
		return errors.Join(err, publisher.Wait())
	}
}
