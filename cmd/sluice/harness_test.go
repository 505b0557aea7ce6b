package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"sluice/connectors/sandbox"
	"sluice/testkit"
)

const (
	patience = 90 * time.Second
	// adminToken is that of every server, and what commands send.
	adminToken = "the-admin-token-of-the-tests"
)

// TestMain lets the test binary stand in for the sluice command.
func TestMain(m *testing.M) {
	if os.Getenv("SLUICE_TEST_COMMAND") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// world is a folder and brokers in which commands run.
type world struct {
	*testing.T
	dir   string
	env   []string
	kafka *sandbox.Kafka
	aws   *sandbox.AWS
}

func newWorld(t *testing.T, opts ...kfake.Opt) *world {
	t.Parallel()
	w := &world{T: t, dir: t.TempDir()}
	var err error
	w.kafka, err = sandbox.StartKafka(0, opts...)
	w.must(err)
	t.Cleanup(w.kafka.Close)
	w.aws, err = sandbox.StartAWS(0)
	w.must(err)
	t.Cleanup(w.aws.Close)
	w.env = append(w.aws.Env(), "SLUICE_TEST_COMMAND=1", "GORACE=atexit_sleep_ms=0", "TMPDIR="+w.dir, "BROKER="+w.kafka.Addr(),
		"SLUICE_ADMIN_TOKEN="+adminToken, "SLUICE_TOKEN="+adminToken)
	w.configure()
	return w
}

func (w *world) must(err error) {
	w.Helper()
	testkit.Check(w, err)
}

func (w *world) write(name, text string) {
	w.must(os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
}

// configure writes s.yaml, with the connections k and a.
func (w *world) configure(bridges ...string) {
	w.write("s.yaml", `connections:
  k: {type: kafka, brokers: "${BROKER}"}
  a: {type: aws, endpoint: "${AWS_ENDPOINT_URL}"}
bridges:
  `+strings.Join(bridges, "\n  "))
}

func (w *world) eventually(what string, met func() bool) {
	w.Helper()
	testkit.Eventually(w, what, met)
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	*exec.Cmd
	w              *world
	stdout, stderr output
}

// command prepares sluice with the words of line, and then more arguments.
func (w *world) command(line string, more ...string) *process {
	self, err := os.Executable()
	w.must(err)
	return w.program(self, append(strings.Fields(line), more...)...)
}

func (w *world) program(path string, args ...string) *process {
	ctx, cancel := context.WithTimeout(w.Context(), 2*patience)
	p := &process{w: w, Cmd: exec.CommandContext(ctx, path, args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = w.dir, w.env, &p.stdout, &p.stderr
	w.Cleanup(func() {
		cancel()
		_ = p.Wait()
		if w.Failed() && p.stderr.String() != "" {
			w.Logf("%.300s:\n%.3000s%.1000s", strings.Join(args, " "), &p.stderr, &p.stdout)
		}
	})
	return p
}

func (p *process) feed(input string) *process {
	p.Stdin = strings.NewReader(input)
	return p
}

// succeeds runs the command to its end, and returns what it printed.
func (p *process) succeeds() string {
	p.w.Helper()
	p.w.must(p.Run())
	return p.stdout.String()
}

// prints runs the command to its end, and wants each pattern on standard output.
func (p *process) prints(patterns ...string) *process {
	p.w.Helper()
	got := p.succeeds()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(got) {
			p.w.Errorf("%v: no %q in:\n%s", p.Args[1:], pattern, got)
		}
	}
	return p
}

// fails wants an exit status other than 0, and a line on standard error for each text.
func (p *process) fails(want ...string) *process {
	p.w.Helper()
	err := p.Run()
	got := strings.Split(strings.TrimSpace(p.stderr.String()), "\n")
	ok := err != nil && len(got) == len(want)
	for i := 0; ok && i < len(want); i++ {
		ok = strings.Contains(got[i], want[i]) && !strings.Contains(got[i], "hunter2")
	}
	if !ok {
		p.w.Errorf("%v: got %v and %q, want %q", p.Args[1:], err, got, want)
	}
	return p
}

// await waits for a pattern on standard output, and returns its last group.
func (p *process) await(pattern string) string {
	p.w.Helper()
	var found []string
	p.w.eventually(pattern, func() bool {
		found = regexp.MustCompile(pattern).FindStringSubmatch(p.stdout.String())
		return found != nil
	})
	return found[len(found)-1]
}

func (p *process) started() *process {
	p.w.must(p.Start())
	return p
}

func (p *process) url() string { return p.await(` at (https?://\S+)\n`) }

func (p *process) stop() {
	p.w.Helper()
	p.w.must(p.Process.Signal(syscall.SIGTERM))
	p.w.must(p.Wait())
}

func (w *world) serve() *process {
	p := w.command("serve --config s.yaml --listen 127.0.0.1:0").started()
	p.url()
	return p
}

// client prepares a command that calls this server.
func (p *process) client(line string, more ...string) *process {
	return p.w.command(line, append(more, "--server", p.url())...)
}

// fetch asks this server as its admin. A body goes as curl -d sends it.
func (p *process) fetch(method, path, body string) (status int, text string) {
	p.w.Helper()
	request, err := http.NewRequestWithContext(p.w.Context(), method, p.url()+path, strings.NewReader(body))
	p.w.must(err)
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply, err := http.DefaultClient.Do(request)
	p.w.must(err)
	defer reply.Body.Close()
	all, err := io.ReadAll(reply.Body)
	p.w.must(err)
	return reply.StatusCode, string(all)
}

// as has later commands send a token with the role, such as "viewer" or "operator:k".
func (p *process) as(role string) {
	p.w.Helper()
	p.w.env = append(p.w.env, "SLUICE_TOKEN="+adminToken)
	p.w.env = append(p.w.env, "SLUICE_TOKEN="+strings.TrimSpace(p.client("token create test --role", role).succeeds()))
}

func (p *process) awaitKill() {
	p.w.Helper()
	if err := p.Wait(); p.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		p.w.Fatal("the server was not killed: ", err)
	}
}

// restart serves again on the same port.
func (p *process) restart() *process {
	next := p.w.command("serve --config s.yaml --listen", strings.TrimPrefix(p.url(), "http://")).started()
	next.url()
	return next
}

// awaitState waits until bridge list shows a bridge in a state, and returns its line.
func (w *world) awaitState(url, name, state string) (line string) {
	w.Helper()
	pattern := regexp.MustCompile(fmt.Sprintf(`(?m)^%s +(%s) .*`, name, state))
	w.eventually(name+" to be "+state, func() bool {
		line = pattern.FindString(w.command("bridge list --server", url).succeeds())
		time.Sleep(100 * time.Millisecond)
		return line != ""
	})
	return line
}

func (w *world) topic(name string) { w.must(w.kafka.Cluster.CreateTopic(name, 2, nil)) }

func (w *world) queue(name string) *sandbox.Queue {
	q, err := w.aws.CreateQueue(name, nil)
	w.must(err)
	return q
}

func (w *world) stream(name string) *sandbox.Stream {
	s, err := w.aws.CreateStream(name, sandbox.StreamOptions{Shards: 2})
	w.must(err)
	return s
}

// snsTopic makes a topic, and a subscribed queue of the same name.
func (w *world) snsTopic(name string) (*sandbox.Topic, *sandbox.Queue) {
	topic, err := w.aws.CreateTopic(name, nil)
	w.must(err)
	q := w.queue(name)
	_, err = topic.Subscribe(q, true)
	w.must(err)
	return topic, q
}
