//go:build !race

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/connectors/sandbox"
)

const (
	root = "../.."
	// docsData has the shell's set-up, and the files that the examples name.
	docsData = "testdata/docs"
)

var (
	fence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	// usesSluice finds a call of the program or of its API.
	usesSluice = regexp.MustCompile(`(?m)(^|[|;&(] *|^\w+=\S* +)(sluice|curl|api) `)
	// mention is a command in running text, or in a block that is no script.
	mention    = regexp.MustCompile("(?m)(?:^(?:\\$ )?|`|\\| )sluice ((?:'[^'\n]*'|[^`<>|\\\\#\n])+)")
	anyAddress = regexp.MustCompile(`\b(ADDRESS|FROM|TO)\b`)
)

// page is the README, a page of the docs, or the examples of --help.
type page struct{ name, text string }

func pages(t *testing.T) []page {
	names, err := filepath.Glob(root + "/docs/*.md")
	all := []page{{"--help", "```sh\n" + strings.ReplaceAll(examples, "\n\n", "\n```\n```sh\n") + "```"}}
	for _, name := range append(names, root+"/README.md") {
		all = append(all, page{filepath.Base(name), readText(t, name)})
	}
	if err != nil || len(names) == 0 {
		t.Fatal("no docs: ", err)
	}
	return all
}

func readText(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (p page) blocks(language string) (found []string) {
	for _, block := range fence.FindAllStringSubmatch(p.text, -1) {
		if block[1] == language {
			found = append(found, block[2])
		}
	}
	return found
}

// examples are the sh blocks that call Sluice.
func (p page) examples() []string {
	return slices.DeleteFunc(p.blocks("sh"), func(block string) bool { return !usesSluice.MatchString(block) })
}

// Each page's examples are one script, which bash runs against a server of its own. Those that
// need another server have tests of their own.
func TestTheDocsCommandsRun(t *testing.T) {
	for _, p := range pages(t) {
		script := strings.Join(slices.DeleteFunc(p.examples(), func(e string) bool { return needsPostgres(e) || needsProvider(e) }), "")
		if script == "" {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			w := newWorld(t)
			w.furnish()
			if strings.Contains(script, "group") {
				w.command("dlq load sqs://prod/billing-dlq --yes").succeeds()
			}
			w.shell(readText(t, docsData+"/prelude.sh") + script)
		})
	}
}

// furnish makes what the examples name, and serves the README's config file.
func (w *world) furnish() {
	w.must(os.CopyFS(w.dir, os.DirFS(docsData)))
	readme := page{text: readText(w.T, root+"/README.md")}.blocks("yaml")[0]
	w.write("sluice.yaml", strings.Replace(readme, "connections:\n", readText(w.T, docsData+"/connections.yaml"), 1))

	w.must(w.kafka.Cluster.CreateTopic("orders", 4, nil))
	w.topic("orders-v2")
	w.topic("retry")
	client, err := kgo.NewClient(kgo.SeedBrokers(w.kafka.Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	w.must(err)
	defer client.Close()
	var orders []*kgo.Record
	for i := range 200 {
		orders = append(orders, &kgo.Record{Topic: "orders", Partition: 3, Key: fmt.Append(nil, "cus-", i), Value: fmt.Appendf(nil, `{"total": %d}`, i)})
	}
	w.must(client.ProduceSync(w.Context(), orders...).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 3, 200, -1)
	w.must(kadm.NewClient(client).CommitAllOffsets(w.Context(), "billing", offsets))

	w.stream("orders")
	w.queue("review")
	w.queue("new-service.fifo")
	// A watch lasts as long as the origin takes to give up on a message.
	billing, err := w.aws.CreateQueue("billing", map[string]string{"VisibilityTimeout": "1"})
	w.must(err)
	dlq := w.queue("billing-dlq")
	w.must(billing.RedriveTo(dlq, 1))
	for i := range 20 {
		w.must(dlq.Send(sandbox.Message{Body: fmt.Sprintf(`{"type": "credit-note", "id": %d}`, i)}))
	}

	w.env = append(w.env, "HOME="+w.dir, "KAFKA_BROKER="+w.kafka.Addr(), "AWS_CONFIG_FILE=aws-config")
	serve := w.command("serve --config sluice.yaml --db server.db --listen 127.0.0.1:0").started()
	w.env = append(w.env, "SLUICE_SERVER="+serve.url())
}

// shell runs a script to its end.
func (w *world) shell(script string) {
	bash := w.script(script)
	err := bash.Run()
	if w.Logf("%s%s", &bash.stderr, &bash.stdout); err != nil {
		w.Fatal(err)
	}
}

// script prepares one that can find no program but sluice and a few tools, so an example
// that needs another fails.
func (w *world) script(script string) *process {
	bin := w.TempDir()
	self, err := os.Executable()
	w.must(err)
	w.must(os.Symlink(self, filepath.Join(bin, "sluice")))
	for _, tool := range []string{"bash", "cat", "curl", "grep", "jq", "sleep"} {
		path, err := exec.LookPath(tool)
		if err != nil {
			w.Skip("the examples need ", tool)
		}
		w.must(os.Symlink(path, filepath.Join(bin, tool)))
	}
	bash := w.program(filepath.Join(bin, "bash"), "--norc", "-c", script)
	bash.Env, bash.SysProcAttr = append(slices.Clip(w.env), "PATH="+bin), &syscall.SysProcAttr{Setpgid: true}
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) }
	return bash
}

// A block need not repeat the connections that the pages have in common.
func TestTheDocsConfigIsValid(t *testing.T) {
	variables := map[string]string{
		"KAFKA_BROKER": "localhost:9092", "REGISTRY_PASSWORD": "secret",
		"SLACK_WEBHOOK": "https://hooks.example.com/a", "PAGER_URL": "https://pager.example.com/b",
	}
	common := []config.ConnectionSpec{
		{Name: "east", Type: "kafka", Brokers: []string{"east"}, SchemaRegistry: &config.RegistrySpec{URL: "https://registry.example.com"}},
		{Name: "msk", Type: "kafka", Brokers: []string{"msk"}}, {Name: "prod", Type: "aws"},
	}
	for _, p := range pages(t) {
		for _, block := range p.blocks("yaml") {
			if strings.HasPrefix(block, "scrape_configs:") {
				continue // Prometheus's own, which the interop tests give to promtool
			}
			parsed, err := config.Parse(p.name, strings.NewReader(block), variables)
			if err == nil {
				for _, c := range common {
					if !slices.ContainsFunc(parsed.Connections, func(own config.ConnectionSpec) bool { return own.Name == c.Name }) {
						parsed.Connections = append(parsed.Connections, c)
					}
				}
				_, err = new(config.File).With(parsed.Document, config.Origin{Dir: docsData, Trusted: true})
			}
			if err != nil {
				t.Errorf("%s: %v, in:\n%s", p.name, err, block)
			}
		}
	}
}

// A mention may leave out arguments, so only its commands and flags are checked.
func TestTheDocsMentionOnlyWhatExists(t *testing.T) {
	parser, makefile := newParser(t.Context()), readText(t, root+"/Makefile")
	word, target := regexp.MustCompile(`'[^']*'|\S+`), regexp.MustCompile("(?m)(?:^|`)make ([a-z-]+)")
	for _, p := range pages(t) {
		prose := fence.ReplaceAllStringFunc(p.text, func(block string) string {
			language := fence.FindStringSubmatch(block)[1]
			if !slices.Contains([]string{"sh", "yaml", "json", "sql", "go", "text", ""}, language) {
				t.Errorf("%s: no test reads a block of %s", p.name, language)
			}
			if language == "sh" {
				return ""
			}
			return block
		})
		for _, found := range mention.FindAllStringSubmatch(prose, -1) {
			args := word.FindAllString(anyAddress.ReplaceAllString(found[1], "kafka://east/orders"), -1)
			ctx, err := kong.Trace(parser, args)
			if err == nil && ctx.Error != nil && strings.HasPrefix(args[len(args)-1], "--") {
				ctx, err = kong.Trace(parser, append(args, "1")) // a flag that is named without its value
			}
			if err != nil || ctx.Error != nil || ctx.Selected() == nil {
				t.Errorf("%s: sluice %s: %v, %v", p.name, found[1], err, ctx.Error)
			}
		}
		for _, found := range target.FindAllStringSubmatch(p.text, -1) {
			if !strings.Contains(makefile, "\n"+found[1]+":") {
				t.Errorf("%s: the Makefile has no target %s", p.name, found[1])
			}
		}
	}
}
