package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"sluice/bridge/access"
	"sluice/nodetest"
	"sluice/store/storetest"
	"sluice/web"
	"sluice/web/providertest"
)

const clientSecret = "the-client-secret"

// identityProvider signs in for a rig.
type identityProvider struct{ *providertest.Provider }

func startProvider(t *testing.T) identityProvider {
	return identityProvider{providertest.Start(t, "sluice", clientSecret)}
}

func (p identityProvider) options(o *web.Options) {
	o.OIDC = &web.OIDC{Issuer: p.URL, ClientID: "sluice", ClientSecret: clientSecret, GroupsClaim: "groups", Groups: map[string]access.Grants{
		"sre": {{Role: access.Admin}}, "staff": {{Role: access.Viewer}}, "qa": {{Role: access.Operator, Connections: []string{"east"}}},
	}}
}

// signInAt goes to the provider and back in a new browser, and says who the caller then is. It
// lets tamper change what the provider is asked.
func (r *rig) signInAt(tamper func(url.Values)) string {
	r.t.Helper()
	client := &http.Client{Jar: must(cookiejar.New(nil))}
	do := func(method, address string) (*http.Response, string) {
		res := must(client.Do(must(http.NewRequestWithContext(r.t.Context(), method, address, nil))))
		defer res.Body.Close()
		return res, string(must(io.ReadAll(res.Body)))
	}
	res, _ := do(http.MethodGet, r.url+"/sign-in/oidc?next=/api/v1/me") //nolint:bodyclose // do closes it
	login := res.Request.URL
	if asked := login.Query(); tamper != nil {
		tamper(asked)
		login.RawQuery = asked.Encode()
	}
	res, body := do(http.MethodPost, login.String()) //nolint:bodyclose // do closes it
	if res.StatusCode != http.StatusOK {
		if me, _ := do(http.MethodGet, r.url+v1+"/me"); me.StatusCode != http.StatusUnauthorized || strings.Contains(body, clientSecret) { //nolint:bodyclose // do closes it
			r.t.Errorf("a refused sign-in left a session, or showed a secret: %s", body)
		}
		return fmt.Sprint(res.StatusCode)
	}
	me := decode[web.Caller](reply{body: body})
	return me.Name + " " + me.Grants.String()
}

func TestOIDCMapsGroupsAndJoinsNoAccounts(t *testing.T) {
	p := startProvider(t)
	r := newRig(t, rigOptions{fresh: true, noBridges: true, adjust: p.options})
	r.as(access.Admin).post(v1+"/users", `{"name":"root@example.com","grants":[{"role":"admin"}]}`)
	for _, c := range []struct{ claims, userInfo, want string }{
		{`{"sub":"1","email":"Ada@example.com","groups":["qa","staff","other"]}`, "", "ada@example.com viewer operator:east"},
		{`{"sub":"1","email":"renamed@example.com","groups":"sre"}`, "", "ada@example.com admin"},
		{`{"sub":"1","groups":["SRE"]}`, "", "403"},
		{`{"sub":"2","email":"root@example.com","groups":["staff"]}`, "", "root@example.com-"},
		{`{"sub":"3","email":"boss@example.com","email_verified":false,"preferred_username":"bob"}`, `{"sub":"3","groups":["qa"]}`, "bob operator:east"},
		{`{"sub":"4"}`, `{"sub":"3","groups":["sre"]}`, "403"},
	} {
		if p.Next(c.claims, c.userInfo, false); !strings.HasPrefix(r.signInAt(nil), c.want) {
			t.Errorf("%s signs in as %s, want %s", c.claims, r.signInAt(nil), c.want)
		}
	}
	if ada := decode[access.User](r.as(access.Admin).get(v1 + "/users/ada@example.com")); len(ada.Grants) > 0 {
		t.Errorf("someone who has left every group keeps %s", ada.Grants)
	}
}

func TestALapsedSignInGoesBackToTheProvider(t *testing.T) {
	t.Parallel()
	p, w := startProvider(t), nodetest.New(t)
	r := serve(t, w, nodetest.Connections, rigOptions{fresh: true, adjust: p.options})
	browser := &http.Client{Jar: must(cookiejar.New(nil))}
	// visit returns where the browser ends up, and what it shows.
	visit := func(method, address string, header http.Header) (*url.URL, string) {
		req := must(http.NewRequestWithContext(t.Context(), method, address, nil))
		req.Header = header.Clone() // the jar adds to it
		res, err := browser.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		return res.Request.URL, string(must(io.ReadAll(res.Body)))
	}
	page := http.Header{"Accept": {"text/html"}}
	p.Next(`{"sub":"1","groups":["sre"]}`, "", false)
	login, _ := visit(http.MethodGet, r.url+"/sign-in/oidc", page)
	visit(http.MethodPost, login.String(), page)
	token := decode[web.NewToken](r.as(access.Viewer).post(v1+"/tokens", `{"name":"cli","grants":[{"role":"viewer"}]}`)).Secret

	lapse := func() { storetest.Exec(t, w.DB, `UPDATE users SET seen_at = 1`) }
	lapse()
	if _, said := visit(http.MethodGet, r.url+v1+"/me", http.Header{"Authorization": {"Bearer " + token}}); !strings.Contains(said, "only for 60 min after") {
		t.Errorf("a token gets %s", said)
	}
	login, _ = visit(http.MethodGet, r.url+"/replays", page)
	if at, _ := visit(http.MethodPost, login.String(), page); login.Path != "/login" || at.Path != "/replays" {
		t.Errorf("the browser went to %s, and then to %s", login, at)
	}
	// The provider no longer answers for the user, who is not sent there for ever.
	lapse()
	visit(http.MethodGet, r.url+"/replays", page)
	if at, _ := visit(http.MethodGet, r.url+"/replays", page); at.Path != "/sign-in" {
		t.Errorf("the browser went to %s", at)
	}
}

func TestOIDCRefusesWhatThisSignInDidNotAskFor(t *testing.T) {
	p := startProvider(t)
	r := newRig(t, rigOptions{fresh: true, noBridges: true, adjust: p.options})
	const admin = `"sub":"1","groups":["sre"]`
	for param, want := range map[string]string{"state": "401", "nonce": "502", "code_challenge": "502", "prompt": "1 admin"} {
		p.Next("{"+admin+"}", "", false)
		if got := r.signInAt(func(asked url.Values) { asked.Set(param, "another") }); got != want {
			t.Errorf("another %s gave %s", param, got)
		}
	}
	for _, claim := range []string{`"aud":"another"`, `"iss":"http://localhost:1"`, `"exp":1`, `"forged":true`} {
		if p.Next("{"+admin+","+claim+"}", "", strings.Contains(claim, "forged")); r.signInAt(nil) != "502" {
			t.Errorf("a token with %s was accepted", claim)
		}
	}
	r.expect(http.StatusUnauthorized, http.MethodGet, web.OIDCCallback+"?code=x&state=", "")
}
