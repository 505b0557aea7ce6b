//go:build browser

package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"sluice/bridge/access"
	"sluice/web"
)

// submitForm fills in a form's fields, given as name, value, name, value, and presses its last button.
func (b *tab) submitForm(form string, pairs ...string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)", form))
	for i := 0; i < len(pairs); i += 2 {
		b.eval(fmt.Sprintf("document.querySelector(%q).elements[%q].value = %q", form, pairs[i], pairs[i+1]))
	}
	b.click(form + " button:last-of-type")
}

func TestBrowserSignsInWithOIDCBelowABasePath(t *testing.T) {
	p := startProvider(t)
	p.Next(`{"sub":"1","email":"ada@example.com","groups":["sre"]}`, "", false)
	r := newRig(t, rigOptions{fresh: true, base: base, adjust: p.options})
	b := r.open(base+"/dead-letters", nil)
	b.click("#oidc")
	b.click("#agree")
	b.untilText("ada@example.com")
	r.produce(poison())
	b.untilText("1 dead letter, with 1 cause")
	b.click("#groups [data-row]")
	b.click("#replay-group button")
	b.untilText("account 000000000000")
	b.until(fmt.Sprintf("location.pathname == %q", base+"/replays/1"))
	b.click("#sign-out button")
	b.untilText("Continue with single sign-on")
}

func TestBrowserFromTheFirstLinkToASecondUser(t *testing.T) {
	r := newRig(t, rigOptions{fresh: true})
	b := r.open(web.WelcomePath(must(r.node.Access.FirstAdminCode(t.Context()))), func(m chromedp.ConsoleMessage) bool {
		return strings.Contains(fmt.Sprint(m), "401") // the page whose session has ended asks once more
	})
	b.submitForm("#welcome", "name", "ada", "password", password, "again", password)
	b.untilText("Nothing needs attention")

	b.visit("/settings/tokens")
	b.submitForm("#add-token", "name", "prometheus", "role", "viewer")
	b.untilText("It is not shown again")
	b.click("#tokens [popovertarget]")
	b.click(".question .primary")
	b.untilText("No tokens yet")

	b.visit("/settings/users")
	b.submitForm("#add-user", "name", "bob", "role", "viewer")
	b.untilText("Send this link to bob")
	b.eval(`location = document.querySelector("#invitation pre").textContent`)
	b.submitForm("#welcome", "password", password, "again", password)
	b.click("#sign-out button")
	b.submitForm("#sign-in", "name", "bob", "password", password)
	b.untilText("Nothing needs attention")
	b.until(`!document.querySelector("#nav-inbox")`)

	r.as(access.Admin).expect(http.StatusOK, http.MethodDelete, v1+"/users/bob", "")
	b.until(`document.querySelector("form#sign-in")`)
}
