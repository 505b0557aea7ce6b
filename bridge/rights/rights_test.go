package rights_test

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/node"
	"sluice/bridge/rights"
	"sluice/cmd/directory"
	"sluice/connectors/sandbox"
	"sluice/nodetest"
	"sluice/store"
	"sluice/testkit"
)

func must[T any](v T, err error) T { return testkit.Must(v, err) }

func statements(needs *rights.Needs) (all []rights.Statement) {
	for _, p := range needs.Policies(func(string) rights.Place { return rights.Place{} }) {
		all = append(all, p.Document.Statement...)
	}
	return all
}

// actions are those that differ from the name of their call.
var actions = map[string]string{"ListObjectsV2": "ListBucket", "HeadObject": "GetObject"}

// enforce has the sandbox refuse what a policy does not allow, and fails the test if it
// does. Its result gives the actions that were allowed and never used.
func enforce(t *testing.T, cloud *sandbox.AWS, policy []rights.Statement) (unused func() []string) {
	var mu sync.Mutex
	idle := map[string]bool{}
	for _, s := range policy {
		for _, action := range s.Action {
			idle[action] = true
		}
	}
	cloud.Intercept(func(call sandbox.Call) sandbox.Verdict {
		action := call.Service + ":" + cmp.Or(actions[call.Operation], strings.TrimSuffix(call.Operation, "Batch"))
		if call.Operation == "HeadBucket" {
			return sandbox.Verdict{Error: "AccessDenied"} // A sink only looks for a bucket that is missing.
		}
		if strings.HasSuffix(action, "Object") {
			call.Resource += "/" + call.Entries[0].Key
		}
		covers := func(arn string) bool {
			name, _, _ := strings.Cut(strings.TrimPrefix(strings.SplitN(arn+":::::*", ":", 7)[5], "stream/"), "/consumer/")
			return arn == "*" || regexp.MustCompile("^"+strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".*")+"$").MatchString(call.Resource)
		}
		mu.Lock()
		defer mu.Unlock()
		delete(idle, action)
		if action == "sts:GetCallerIdentity" || slices.ContainsFunc(policy, func(s rights.Statement) bool {
			return slices.Contains(s.Action, action) && slices.ContainsFunc(s.Resource, covers)
		}) {
			return sandbox.Verdict{}
		}
		t.Errorf("the policy does not allow %s on %q", action, call.Resource)
		return sandbox.Verdict{Error: "AccessDenied"}
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(maps.Keys(idle))
	}
}

func TestABridgeRunsOnItsPolicyAndUsesIt(t *testing.T) {
	for route, spare := range map[string]string{
		"from: sqs://prod/in, to: sns://prod/made, create: true":                       "sqs:ChangeMessageVisibility",
		"from: sqs://prod/in, to: kinesis://prod/made, format: raw, create: true":      "sqs:ChangeMessageVisibility",
		"from: sns://prod/in, to: kinesis://prod/out, format: envelope":                "sqs:ChangeMessageVisibility sns:GetSubscriptionAttributes kinesis:GetRecords kinesis:GetShardIterator",
		"from: kinesis://prod/in, to: sqs://prod/made.fifo, create: true":              "",
		"from: kinesis://prod/in, to: kinesis://prod/out, format: raw, fan_out: true":  "kinesis:DeregisterStreamConsumer",
		"from: sqs://prod/in, to: sns://prod/made, create: true, large_payloads: blob": "sqs:ChangeMessageVisibility",
		"from: kinesis://prod/in, to: lake://lake/out":                                 "s3:GetObject s3:DeleteObject",
	} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			w := nodetest.New(t)
			queue, topic, stream := must(w.AWS.CreateQueue("in", nil)), must(w.AWS.CreateTopic("in", nil)), must(w.AWS.CreateStream("in", sandbox.StreamOptions{}))
			must(w.AWS.CreateStream("out", sandbox.StreamOptions{}))
			must(w.AWS.CreateBucket("blob"))
			file := w.Load(nodetest.Connections + "  lake: {type: lake, aws: prod, bucket: blob, prefix: p, flush_every: 1s}\nbridges: {b: {" + route + "}}")
			body := "x"
			if file.Bridges[0].Offload.Bucket != "" {
				body = strings.Repeat("x", 300<<10)
			}
			must(0, queue.Send(sandbox.Message{Body: body}))
			must(0, stream.Put(sandbox.Record{Key: "k", Data: []byte(body)}))
			needs := rights.New(file.Connections)
			needs.Bridge(file.Bridges[0])
			unused := enforce(t, w.AWS, statements(needs))

			db := must(store.Open(t.Context(), filepath.Join(w.Dir, "db")))
			defer db.Close()
			ctx, stop := context.WithCancel(t.Context())
			engine := must(bridge.New(ctx, bridge.Options{Store: db, Directory: directory.Of(ctx, file.Connections), Bridges: file.Bridges}))
			ended := make(chan error)
			go func() { ended <- engine.Run(ctx) }()
			nodetest.Eventually(t, "a delivery", func() bool {
				must(0, topic.Publish(sandbox.Message{Body: "x"}))
				return t.Failed() || must(engine.Bridge("b")).Totals.Delivered > 0
			})
			stop()
			must(0, <-ended)
			for _, action := range unused() {
				if !strings.Contains(spare, action) {
					t.Errorf("the bridge never needed %s", action)
				}
			}
		})
	}
}

func TestTheDashboardLooksWithThePolicyForLooking(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t)
	queue := must(w.AWS.CreateQueue("q", nil))
	must(0, queue.RedriveTo(must(w.AWS.CreateQueue("q-dlq", nil)), 1))
	must(must(w.AWS.CreateTopic("t", nil)).Subscribe(queue, true))
	must(w.AWS.CreateStream("s", sandbox.StreamOptions{}))
	needs := rights.New(w.Load(nodetest.Connections).Connections)
	needs.Look("prod", "*")
	policy := statements(needs)
	unused := enforce(t, w.AWS, policy)
	w.Start(nodetest.Connections, node.Options{})
	nodetest.Eventually(t, "the listings", func() bool {
		return !slices.ContainsFunc(unused(), func(action string) bool {
			return strings.Contains("kinesis:DescribeStreamSummary sqs:GetQueueAttributes sns:GetSubscriptionAttributes lambda:ListFunctions", action)
		})
	})
	for _, s := range policy {
		for _, action := range s.Action {
			if !regexp.MustCompile(`:(Get|List|Describe)`).MatchString(action) {
				t.Errorf("looking is allowed %s", action)
			}
		}
	}
}

const everything = nodetest.Connections + `  all: {type: aws, region: cn-north-1, role_arn: "arn:aws-cn:iam::123456789012:role/r", cloudwatch: true, payload_buckets: blob}
  lake: {type: lake, aws: all, bucket: events, prefix: p}
  msk: {type: kafka, brokers: "127.0.0.1:1", sasl: {mechanism: aws-msk-iam, aws: all}}
  odd: {type: kafka, brokers: "127.0.0.1:2", sasl: {mechanism: plain, username: "o'x $(y)", password: p}}
bridges:
  a: {from: "kinesis://all/in", to: "sns://all/t", create: true, fan_out: true, large_payloads: blob}
  b: {from: "lake://lake/in", to: "kinesis://all/s", create: true, format: raw}
  m: {from: "kinesis://all/orders-*", to: "kafka://msk/{name}"}
  o: {from: "kafka://odd/in-*", to: "kafka://odd/out-{match}"}
`

// The connectors name the IAM action of each call, for their errors.
func TestEveryCallOfTheConnectorsIsInSomePolicy(t *testing.T) {
	file := nodetest.New(t).Load(everything)
	needs := rights.New(file.Connections)
	for name := range file.Connections {
		needs.Replay(name, "*")
		needs.Watch(name, "*")
	}
	for _, b := range file.Defined() {
		needs.Bridge(b)
	}
	known := []string{"sts:GetCallerIdentity"} // It needs no permission.
	for _, s := range statements(needs) {
		known = append(known, s.Action...)
	}
	named := regexp.MustCompile(`"((?:sqs|sns|kinesis|lambda|s3|sts|cloudwatch):[A-Z]\w+)"|(?:call\(ctx, [\w.]+, |failed\()"([A-Z]\w+)"`)
	found := 0
	must(0, filepath.WalkDir("../../connectors", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "sandbox") {
			return err
		}
		for _, match := range named.FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
			if found++; !slices.Contains(known, match[1]) && !slices.Contains(known, "kinesis:"+match[2]) {
				t.Errorf("%s: no policy has %s%s", path, match[1], match[2])
			}
		}
		return nil
	}))
	if found < 40 {
		t.Errorf("only %d calls were found", found)
	}
}

func TestKafkaRights(t *testing.T) {
	file := nodetest.New(t).Load(everything)
	of := func(name string) *rights.Needs {
		needs := rights.New(file.Connections)
		needs.Bridge(file.Families[slices.IndexFunc(file.Families, func(f config.Family) bool { return f.Name == name })].Bridge)
		return needs
	}
	const start = `kafka-acls.sh --bootstrap-server 127.0.0.1:2 --add --allow-principal 'User:o'\''x $(y)' --operation `
	want := []string{
		start + "Read --topic in- --resource-pattern-type prefixed",
		start + "Read --group sluice-o-- --resource-pattern-type prefixed",
		start + "Write --operation DescribeConfigs --topic out- --resource-pattern-type prefixed",
		start + "Read --operation Write --operation Create --topic _sluice_checkpoints",
		start + "Write --transactional-id sluice.o-- --resource-pattern-type prefixed",
	}
	if got := of("o").ACLs()[0].Commands; !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	msk := of("m")
	policy := rights.Document{Statement: statements(msk)}.String()
	for _, phrase := range []string{
		`"arn:aws-cn:kafka:cn-north-1:123456789012:topic/*/*/orders-*"`, `transactional-id/*/*/sluice.m--*"`, `"kafka-cluster:Connect"`,
		`"arn:aws-cn:kinesis:cn-north-1:123456789012:stream/orders-*"`, `"kinesis:ListStreams"`,
	} {
		if !strings.Contains(policy, phrase) || len(msk.ACLs()) > 0 {
			t.Errorf("no %s in %s", phrase, policy)
		}
	}
}
