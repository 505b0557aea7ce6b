package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"sluice/store/storetest"
)

// get returns the status and the body.
func (p *process) get(path string) (int, string) {
	req, err := http.NewRequestWithContext(p.w.Context(), http.MethodGet, p.url()+path, nil)
	p.w.must(err)
	req.Header.Set("Authorization", "Bearer "+adminToken)
	res, err := http.DefaultClient.Do(req)
	p.w.must(err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	p.w.must(err)
	return res.StatusCode, string(body)
}

func (p *process) reads(path, field string) gjson.Result {
	_, body := p.get("/api/v1" + path)
	return gjson.Get(body, field)
}

func TestADatabaseIsCopiedAndAReplayOutlivesItsNode(t *testing.T) {
	const total = 90
	db := storetest.Postgres(t)
	w := newWorld(t)
	w.topic("in")
	w.topic("out")
	w.configure("strict: {from: kafka://k/in, to: kafka://k/out, filter: value.total > 0}")
	w.command("put kafka://k/in --config s.yaml").feed(strings.Repeat("{}\n", total)).succeeds()
	alone := w.serve()
	w.eventually("the dead letters", func() bool { return alone.reads("/bridges/strict", "dead_letters").Int() == total })
	alone.stop()
	w.command("copy-db sluice.db", db).succeeds()

	w.configure("strict: {from: kafka://k/in, to: kafka://k/out}")
	w.env = append(w.env, "SLUICE_DB="+db)
	nodes := []*process{w.serve(), w.serve(), w.serve()}
	w.eventually("three nodes", func() bool { return nodes[0].reads("/nodes", "nodes.#").Int() == 3 })
	nodes[0].client("dlq replay --all --yes --rate 5 --detach").succeeds()
	w.eventually("some to go", func() bool { return nodes[1].reads("/replays/1", "sent").Int() > 3 })
	holder := slices.IndexFunc(nodes, func(p *process) bool { return p.reads("/nodes", "nodes.#(self==true).holds.replays.#").Int() == 1 })
	w.must(nodes[holder].Process.Kill())
	killed := time.Now()
	nodes = slices.Delete(nodes, holder, holder+1)
	nodes[0].client("replays rate 1 0").succeeds()
	t.Logf("another node took the order after %v", time.Since(killed))
	w.eventually("the end", func() bool { return nodes[1].reads("/replays/1", "state").String() == "done" })
	if got := strings.Count(w.command("tail kafka://k/out --config s.yaml --since earliest --until now").succeeds(), "\n"); got != total {
		t.Errorf("%d records arrived, want %d", got, total)
	}
}

// cable carries connections to an address, unless it is cut.
type cable struct {
	net.Listener
	mu   sync.Mutex
	open []net.Conn
	cut  bool
}

func (c *cable) carry(to string) {
	for near, err := c.Accept(); err == nil; near, err = c.Accept() {
		far, err := net.Dial("tcp", to)
		c.mu.Lock()
		if c.open = append(c.open, near); err == nil {
			c.open = append(c.open, far)
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			go func() { _, _ = io.Copy(near, far); near.Close() }()
		}
		cut := c.cut
		c.mu.Unlock()
		if cut {
			near.Close()
		}
	}
}

func (c *cable) set(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		conn.Close()
	}
	c.cut, c.open = cut, nil
}

func TestReadinessFollowsADatabaseThatRefusesAndItsAddressIsNotShown(t *testing.T) {
	admin, role := storetest.Postgres(t), "test_"+strings.ToLower(rand.Text())
	storetest.Exec(t, admin, "CREATE ROLE "+role+" LOGIN SUPERUSER PASSWORD 'hunter2'")
	t.Cleanup(func() { storetest.Exec(t, admin, "DROP OWNED BY "+role+"; DROP ROLE "+role) })
	db, err := url.Parse(admin)
	w := newWorld(t)
	w.must(err)
	db.User = url.UserPassword(role, "hunter2")
	w.env = append(w.env, "SLUICE_DB="+db.String())
	serve := w.serve()
	storetest.Exec(t, admin, "ALTER ROLE "+role+" NOLOGIN")
	w.eventually("the refusal", func() bool {
		storetest.Exec(t, admin, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1", role)
		var status int
		for range 20 { // until no broken connection is left in the pool
			var body string
			if status, body = serve.get("/api/v1/replays"); strings.Contains(body, db.Host) {
				t.Fatalf("the refusal shows as %d %s", status, body)
			}
		}
		ready, _ := serve.get("/readyz")
		return status == http.StatusServiceUnavailable && ready == status
	})
}

func TestReadinessFollowsTheDatabaseAndItsPasswordIsNeverShown(t *testing.T) {
	db, err := url.Parse(storetest.Postgres(t))
	w := newWorld(t)
	w.must(err)
	line := &cable{}
	line.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	defer line.Close()
	go line.carry(db.Host)
	password, set := db.User.Password()
	if !set {
		password = "hunter2"
	}
	db.Host, db.User = line.Addr().String(), url.UserPassword(db.User.Username(), password)
	w.env = append(w.env, "SLUICE_DB="+db.String())
	serve := w.serve()
	ready := func(want int) {
		w.eventually(fmt.Sprint("readiness ", want), func() bool { status, _ := serve.get("/readyz"); return status == want })
	}
	ready(http.StatusOK)

	line.set(true)
	ready(http.StatusServiceUnavailable)
	var shown string
	for _, path := range []string{"/healthz", "/readyz", "/", "/nodes", "/api/v1/replays", "/api/v1/nodes", "/metrics"} {
		status, body := serve.get(path)
		if shown += body; path == "/healthz" && status != http.StatusOK {
			t.Errorf("an outage made the node unhealthy: %d", status)
		}
	}
	if status, body := serve.get("/api/v1/replays"); status != http.StatusServiceUnavailable || !strings.Contains(body, "cannot reach its database") || strings.Contains(shown, db.Host) {
		t.Errorf("the outage shows as %d %s, or with the database's address", status, body)
	}
	second := w.command("serve --config s.yaml --listen 127.0.0.1:0")
	if second.Run() == nil || !strings.Contains(second.stderr.String(), "open database on PostgreSQL") {
		t.Errorf("a start during the outage said %q", &second.stderr)
	}
	line.set(false)
	ready(http.StatusOK)
	serve.stop()
	if shown += serve.stderr.String() + second.stderr.String(); strings.Contains(shown, password) {
		t.Errorf("the password is in %q", shown)
	}
}
