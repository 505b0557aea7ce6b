// Package providertest is an OIDC provider on loopback, for tests.
package providertest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"sluice/testkit"
)

var signingKeys = sync.OnceValues(func() (own, foreign *rsa.PrivateKey) {
	return testkit.Must(rsa.GenerateKey(rand.Reader, 2048)), testkit.Must(rsa.GenerateKey(rand.Reader, 2048))
})

// Provider checks its client's secret, the redirect and PKCE, and a code works once. A POST to
// its page of sign-in agrees.
type Provider struct {
	// URL is the issuer. To a browser it is another site than 127.0.0.1.
	URL            string
	client, secret string

	mu               sync.Mutex
	claims, userInfo string
	forged           bool
	codes            map[string]url.Values
}

// Start serves one client until the test ends.
func Start(t testing.TB, client, secret string) *Provider {
	key, _ := signingKeys()
	p, mux := &Provider{client: client, secret: secret, codes: map[string]url.Values{}}, http.NewServeMux()
	mux.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}})
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer":"%s","authorization_endpoint":"%[1]s/login","token_endpoint":"%[1]s/token","userinfo_endpoint":"%[1]s/me","jwks_uri":"%[1]s/keys"}`, p.URL)
	})
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><link rel=icon href="data:,"><form method=post action="%s"><button id=agree>Agree</button></form>`, html.EscapeString(r.URL.RequestURI()))
	})
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		code, asked := rand.Text(), r.URL.Query()
		p.codes[code] = asked
		http.Redirect(w, r, asked.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode(), http.StatusSeeOther)
	})
	mux.HandleFunc("POST /token", p.token)
	mux.HandleFunc("/me", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, p.userInfo) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	return p
}

// Next sets the claims of the next ID token and the answer of the UserInfo endpoint, both in
// JSON, and whether the token is signed with another's key.
func (p *Provider) Next(claims, userInfo string, forged bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims, p.userInfo, p.forged = claims, userInfo, forged
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	asked, known := p.codes[r.FormValue("code")]
	delete(p.codes, r.FormValue("code"))
	w.Header().Set("Content-Type", "application/json")
	if id, secret, _ := r.BasicAuth(); !known || id != p.client || secret != url.QueryEscape(p.secret) || r.FormValue("redirect_uri") != asked.Get("redirect_uri") ||
		asked.Get("code_challenge_method") != "S256" || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != asked.Get("code_challenge") {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_grant"}`)
		return
	}
	var claims map[string]json.RawMessage
	for _, set := range []string{fmt.Sprintf(`{"iss":%q,"aud":%q,"exp":%d,"nonce":%q}`, p.URL, p.client, time.Now().Add(time.Hour).Unix(), asked.Get("nonce")), p.claims} {
		testkit.Must(0, json.Unmarshal([]byte(set), &claims))
	}
	key, foreign := signingKeys()
	if p.forged {
		key = foreign
	}
	fmt.Fprintf(w, `{"access_token":"a","token_type":"Bearer","id_token":%q}`, oidctest.SignIDToken(key, "k", oidc.RS256, string(testkit.Must(json.Marshal(claims)))))
}
