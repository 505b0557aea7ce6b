//go:build !race

package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"

	"sluice/store/storetest"
	"sluice/testkit"
	"sluice/web/providertest"
)

const publicHost = "sluice.example.com"

var (
	postgresURL = regexp.MustCompile(`postgres://\S+`)
	serving     = regexp.MustCompile(`(?m)^sluice serve `)
)

func needsPostgres(example string) bool { return postgresURL.MatchString(example) }
func needsProvider(example string) bool { return strings.Contains(example, "--oidc-issuer") }

// eachExample gives those of a kind a furnished world each.
func eachExample(t *testing.T, kind func(string) bool, run func(w *world, example string)) {
	found := 0
	for _, p := range pages(t) {
		for _, example := range p.examples() {
			if kind(example) {
				found++
				t.Run(p.name, func(t *testing.T) {
					w := newWorld(t)
					w.furnish()
					run(w, example)
				})
			}
		}
	}
	if found == 0 {
		t.Error("the docs have no such example")
	}
}

// serveAs runs an example, and then serves unless it ends by doing so. It returns the address
// of that server, which is on loopback.
func (w *world) serveAs(example string) string {
	if !serving.MatchString(example) {
		example += "sluice serve --config sluice.yaml\n"
	}
	example = serving.ReplaceAllString(strings.ReplaceAll(example, "0.0.0.0:8080", "127.0.0.1:0"), "exec $0")
	server := w.script("set -e; export SLUICE_LISTEN=127.0.0.1:0\n" + example).started()
	if address := strings.TrimPrefix(server.url(), "http://"); !strings.Contains(address, publicHost) {
		return address
	}
	var logged []string
	w.eventually("the address", func() bool {
		logged = regexp.MustCompile(`listening.*(127\.0\.0\.1:\d+)`).FindStringSubmatch(server.stderr.String())
		return logged != nil
	})
	return logged[1]
}

func TestTheDocsCommandsRunOnPostgres(t *testing.T) {
	storetest.Postgres(t)
	eachExample(t, needsPostgres, func(w *world, example string) {
		want, db := "orders-to-kinesis:", storetest.Postgres(w)
		if strings.Contains(example, "copy-db") {
			// The secret shows that the key came along.
			alone := w.command("serve --config sluice.yaml --listen 127.0.0.1:0").started()
			alone.client("config import - --yes").feed("alerts: {channels: {kept: {type: webhook, url: 'http://127.0.0.1:9'}}}").succeeds()
			alone.stop()
			want, w.env = "kept:", append(w.env, "SLUICE_DB="+db)
		}
		w.env = append(w.env, "DB="+db)
		example = strings.ReplaceAll(postgresURL.ReplaceAllLiteralString(example, `"$DB"`), "SLUICE_KEY=...", "SLUICE_KEY="+strings.Repeat("A", 43)+"=")
		w.command("config export --server", "http://"+w.serveAs(example)).prints(want)
	})
}

// proxy stands for what ends TLS at the public URL.
type proxy string

func (address proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	sent := r.Clone(r.Context())
	if r.URL.Host == publicHost {
		sent.Host, sent.URL.Scheme, sent.URL.Host = publicHost, "http", string(address)
	}
	return http.DefaultTransport.RoundTrip(sent)
}

func TestTheDocsSingleSignOnWorks(t *testing.T) {
	eachExample(t, needsProvider, func(w *world, example string) {
		provider := providertest.Start(w, "sluice", "…")
		server := proxy(w.serveAs(strings.ReplaceAll(example, "https://login.example.com", provider.URL)))
		mappings := regexp.MustCompile(`--oidc-role (\w+)=(\w+)`).FindAllStringSubmatch(example, -1)
		for _, mapping := range mappings {
			browser := &http.Client{Transport: server, Jar: testkit.Must(cookiejar.New(nil))}
			visit := func(method, address string) (at, body string) {
				reply, err := browser.Do(testkit.Must(http.NewRequestWithContext(w.Context(), method, address, nil)))
				w.must(err)
				defer reply.Body.Close()
				return reply.Request.URL.String(), string(testkit.Must(io.ReadAll(reply.Body)))
			}
			provider.Next(`{"sub":"`+mapping[1]+`","groups":["`+mapping[1]+`"]}`, "", false)
			login, _ := visit(http.MethodGet, "https://"+publicHost+"/sign-in/oidc?next=/api/v1/me")
			if _, me := visit(http.MethodPost, login); !strings.Contains(me, `"`+mapping[2]+`"`) {
				w.Errorf("%s: signed in as %.300s", mapping[0], me)
			}
		}
		if len(mappings) == 0 {
			w.Error("no group has a role")
		}
	})
}
