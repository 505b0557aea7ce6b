package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"sluice/interop/certs"
)

const (
	testPassword = "correct horse battery"
	welcomeLink  = `(https?://\S+/welcome\?code=\w+)\n`
)

// visitor is a browser without scripts.
type visitor struct {
	*world
	http.Client
}

func (w *world) visitor() *visitor {
	jar, err := cookiejar.New(nil)
	w.must(err)
	return &visitor{w, http.Client{Jar: jar}}
}

// send posts the form if there is one, and returns the status and the body.
func (v *visitor) send(address string, form url.Values) (int, string) {
	v.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(v.Context(), method, address, strings.NewReader(form.Encode()))
	v.must(err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	res, err := v.Do(req)
	v.must(err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	v.must(err)
	return res.StatusCode, string(body)
}

func (v *visitor) redeem(link, name, password string) int {
	page, code, _ := strings.Cut(link, "?code=")
	status, _ := v.send(page, url.Values{"code": {code}, "name": {name}, "password": {password}, "again": {password}})
	return status
}

func TestServeFromItsFirstLinkToARecovery(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "SLUICE_ADMIN_TOKEN=", "SLUICE_LOG_FORMAT=json")
	serve, ada := w.serve(), w.visitor()
	serve.client("bridge list").fails("set SLUICE_TOKEN")
	link := serve.await(welcomeLink)
	if first, second := ada.redeem(link, "ada", testPassword), w.visitor().redeem(link, "eve", testPassword); first != http.StatusOK || second != http.StatusUnauthorized {
		t.Fatalf("the link gave %d, and then %d", first, second)
	}
	_, page := ada.send(serve.url()+"/settings/tokens", url.Values{"name": {"cli"}, "role": {"admin"}})
	token := regexp.MustCompile(`sluice_\w+`).FindString(page)
	w.env = append(w.env, "SLUICE_TOKEN="+token)
	serve.client("user remove ada").fails("the last admin")
	serve.stop()
	for line := range strings.Lines(serve.stderr.String()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has %q", line)
		}
	}

	again := serve.restart()
	if status, _ := ada.send(again.url()+"/settings/users", nil); status != http.StatusOK || strings.Contains(again.stdout.String(), "welcome") {
		t.Errorf("after a restart the session gives %d, and serve says %s", status, &again.stdout)
	}
	recovery := w.command("user recover --public-url", again.url()).prints(welcomeLink).await(welcomeLink)
	if status := w.visitor().redeem(recovery, "ada", testPassword+" staple"); status != http.StatusOK {
		t.Errorf("the recovery gave %d", status)
	}
	if status, _ := ada.send(again.url()+"/settings/users", nil); status != http.StatusUnauthorized {
		t.Errorf("the session of the lost password gives %d", status)
	}
	w.holdsNone(again, testPassword, token, recovery[strings.LastIndex(recovery, "=")+1:])
}

// holdsNone looks for secrets in the server's output and in its database's files.
func (w *world) holdsNone(serve *process, secrets ...string) {
	files, err := filepath.Glob(filepath.Join(w.dir, "sluice.db*"))
	w.must(err)
	kept := serve.stdout.String() + serve.stderr.String()
	for _, name := range files {
		content, err := os.ReadFile(name)
		w.must(err)
		kept += string(content)
	}
	for _, secret := range secrets {
		if strings.Contains(kept, secret) {
			w.Errorf("%q is in the output or the database", secret)
		}
	}
}

func TestUserAndTokenCommands(t *testing.T) {
	w := newWorld(t)
	w.topic("in")
	w.queue("out")
	w.configure(`b: {from: "kafka://k/in", to: "sqs://a/out"}`)
	serve := w.serve()
	serve.client("user add bob --role viewer --role operator:k,a").prints("bob is viewer operator:a,k", welcomeLink)
	serve.client("user add zoë --role reader --password-stdin").feed(testPassword + "\r\n").prints(`^zoë is reader\n$`)
	serve.client("user add eve --role owner").fails("is not a role")
	if status, _ := w.visitor().send(serve.url()+"/sign-in", url.Values{"name": {"zoë"}, "password": {testPassword}}); status != http.StatusOK {
		t.Errorf("signing in gave %d", status)
	}
	serve.client("user set-role zoë --role admin:k").prints("zoë is admin:k")
	serve.client("user invite zoë").prints(welcomeLink)
	serve.client("user remove bob").prints("bob is removed")
	serve.client("user list").prints(`^NAME.*\nzoë +admin:k +local +\d.*\n$`)

	w.awaitState(serve.url(), "b", "running")
	serve.client("bridge rewind b --to earliest").prints(`connection k leads to 127\.0\.0\.1`, "connection a leads to account 000000000000, region us-east-1")
	serve.as("operator:k")
	serve.client("bridge pause b").fails("needs the operator role on another connection")
	serve.client("token create wider --role operator").fails("cannot do more than you can")
	id := serve.client("token list").prints(`test +operator:k +SLUICE_ADMIN_TOKEN`).await(`\n(\d+) +test`)
	serve.client("token revoke", id).prints("is revoked")
	serve.client("token list").fails("set SLUICE_TOKEN")
	w.holdsNone(serve, testPassword, adminToken)
}

func TestServeOverTLS(t *testing.T) {
	w := newWorld(t)
	authority, err := certs.NewAuthority()
	w.must(err)
	id, err := authority.Issue("localhost")
	w.must(err)
	w.write("cert.pem", string(id.CertPEM))
	w.write("key.pem", string(id.KeyPEM))
	serve := w.command("serve --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem").started()
	v := w.visitor()
	v.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority.Pool()}, ForceAttemptHTTP2: true}
	if status := v.redeem(serve.await(welcomeLink), "ada", testPassword); status != http.StatusOK || !strings.HasPrefix(serve.url(), "https://") {
		t.Errorf("signing in at %s gave %d", serve.url(), status)
	}
	site, _ := url.Parse(serve.url())
	if cookies := v.Jar.Cookies(site); len(cookies) != 1 || cookies[0].Name != "__Host-sluice_session" {
		t.Errorf("the cookies are %v", cookies)
	}
}

func TestARenewedCertificateIsPickedUp(t *testing.T) {
	w := &world{T: t, dir: t.TempDir()}
	pair := &keyPair{cert: filepath.Join(w.dir, "cert.pem"), key: filepath.Join(w.dir, "key.pem")}
	served := func() *x509.Certificate {
		pair.tried = time.Time{}
		got, err := pair.current(nil)
		w.must(err)
		return got.Leaf
	}
	first, err := certs.NewAuthority()
	w.must(err)
	second, err := first.Issue("localhost")
	w.must(err)
	w.write("cert.pem", string(first.CertPEM))
	w.write("key.pem", string(first.KeyPEM))
	w.must(pair.load())
	if w.write("cert.pem", string(second.CertPEM)); !served().Equal(first.Leaf) {
		t.Error("half of a renewal replaced the certificate")
	}
	if w.write("key.pem", string(second.KeyPEM)); !served().Equal(second.Leaf) {
		t.Error("the renewal was not picked up")
	}
}

func TestWrongServingFlags(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "SLUICE_LISTEN=127.0.0.1:0", "SLUICE_OIDC_CLIENT_SECRET=hunter2")
	const oidc = "--oidc-issuer https://localhost:1 --oidc-client-id c "
	for flags, want := range map[string]string{
		"--public-url localhost":                                 "--public-url is not a URL",
		"--public-url https://u:hunter2@localhost":               "--public-url is not a URL",
		"--public-url https://localhost/a/../b":                  "a plain path",
		"--allow-host localhost:80":                              "no scheme, port",
		"--trusted-proxy nginx":                                  "is not an address",
		"--tls-cert s.yaml":                                      "go together",
		"--tls-cert s.yaml --tls-key s.yaml":                     "PEM",
		"--session-lifetime 1s":                                  "a minute or more",
		"--oidc-lifetime 1s":                                     "a minute or more",
		"--oidc-issuer http://login.example":                     "must be an https URL",
		oidc:                                                     "nobody could sign in",
		oidc + "--oidc-role admin":                               "is not GROUP=ROLE",
		oidc + "--oidc-role g=admin:":                            "not the name of a connection",
		oidc + "--oidc-role g=admin --oidc-client-secret-file f": "are both set",
	} {
		w.command("serve " + flags).fails(want)
	}
	w.env = append(w.env, "SLUICE_ADMIN_TOKEN=hunter2")
	w.command("serve --public-url https://localhost").fails("could be guessed")
}

func TestEveryFlagOfServeHasAVariable(t *testing.T) {
	t.Setenv("SLUICE_OIDC_ROLE", "cn=sre,ou=groups=admin;qa=operator:a,b")
	ctx, err := newParser(t.Context()).Parse(strings.Fields("serve --oidc-issuer https://localhost --oidc-client-id c --public-url HTTPS://Localhost:443/a/"))
	if err != nil {
		t.Fatal(err)
	}
	for _, flag := range ctx.Selected().Flags {
		if want := "SLUICE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")); !reflect.DeepEqual(flag.Envs, []string{want}) {
			t.Errorf("--%s has the variables %q, want %s", flag.Name, flag.Envs, want)
		}
	}
	serve := ctx.Selected().Target.Addr().Interface().(*serveCommand)
	provider, err := serve.provider()
	if err != nil || provider.Groups["cn=sre,ou=groups"].String() != "admin" || provider.Groups["qa"].String() != "operator:a,b" {
		t.Errorf("got %+v: %v", provider, err)
	}
	if public, err := serve.public(); public != "https://localhost/a" {
		t.Errorf("the public URL is %q: %v", public, err)
	}
}
