//go:build browser

package web_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/connectors"
	"sluice/web"
)

func TestBrowserPausesResumesAndCharts(t *testing.T) {
	b := newRig(t, rigOptions{}).open(orders, nil)
	b.click("#do-pause button")
	b.untilText("Paused")
	b.produce(good(), good())
	b.until(`document.querySelector("#chart-lag .readout").textContent == "2 records"`)
	b.click("#do-resume button")
	b.awaitDelivered(2)
	b.untilText("2 delivered")
	b.hover("#chart-rate .u-over")
	b.until(`/^\d\d:\d\d:\d\d · /.test(document.querySelector("#chart-rate .readout").textContent)`)
}

func TestBrowserRefreshDisturbsNothing(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.replaceTopic()
	b := r.open(orders, nil)
	b.click("#rewind-earliest summary")
	b.until(`document.querySelector("#chart-rate canvas")`)
	b.eval(`window.button = document.querySelector("#rewind-earliest button"); button.focus();
		window.canvas = document.querySelector("#chart-rate canvas");
		getSelection().selectAllChildren(document.querySelector("#state-replaced time")); window.selected = String(getSelection());
		scrollTo(0, 60); window.swaps = 0; document.addEventListener("htmx:after:swap", (e) => window.swaps += e.target.id == "live")`)
	b.until("window.swaps >= 4")
	for _, condition := range []string{
		`document.activeElement == button`, `document.querySelector("#rewind-earliest").open`, `canvas.isConnected`,
		`selected != "" && String(getSelection()) == selected`, `scrollY == 60`,
	} {
		if !b.holds(condition) {
			t.Errorf("after a refresh, not %s", condition)
		}
	}
	b.run(chromedp.KeyEvent(kb.Enter))
	b.awaitDelivered(2)
}

func TestBrowserKeyboard(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.awaitState(bridge.Running)
	b := r.open("/", nil)
	b.untilText("Nothing needs attention")
	b.run(chromedp.KeyEvent("jjk"))
	b.until(`document.activeElement.textContent == "orders"`)
	b.run(slash(), chromedp.KeyEvent("ref"))
	b.until(`location.search == "?q=ref" && !document.querySelector("#bridge-orders") && document.activeElement.value == "ref"`)
	b.run(chromedp.KeyEvent(kb.Escape + "j" + kb.Enter))
	b.until(`location.pathname == "/bridges/refunds"`)

	b.run(chromedp.KeyEvent("k", chromedp.KeyModifiers(kb.ModifierCtrl)))
	b.until(`document.querySelector('#places a[href="/bridges/orders"]')`)
	b.run(chromedp.KeyEvent("dead"))
	b.until(`document.querySelector("#places a").pathname == "/dead-letters"`)
	b.run(chromedp.KeyEvent(kb.ArrowDown + kb.Enter))
	b.until(`location.pathname == "/dead-letters"`)
	b.run(slash(), chromedp.KeyEvent("4711"+kb.Enter))
	b.untilText("0 letters match")
	b.visit("/replays")
	b.run(slash(), chromedp.KeyEvent("orders"+kb.Enter))
	b.until(`location.pathname == "/bridges/orders"`)
}

func TestBrowserShowsMarkupAsTextAndFitsAPhone(t *testing.T) {
	r := newRig(t, rigOptions{})
	b := r.open("/dead-letters?view=records", nil)
	b.run(chromedp.EmulateViewport(390, 800))
	page := pageOf(r.park(marked())[0])
	b.click("#newer")
	b.click("tbody a")
	b.untilText(markup)
	b.untilText(`"id": 18446744073709551615`)
	b.eval(`const toast = document.querySelector("#copied"); new MutationObserver(() => window.said ??= toast.textContent).observe(toast, { childList: true })`)
	b.click("#origin .copy")
	b.until(`window.said == "Copied"`)
	for _, path := range []string{"/", orders, "/dead-letters", "/groups/1", page, page + "?view=hex", page + "/edit", r.send(200, "/replays").path, "/search"} {
		b.visit(path)
		if !b.holds(`document.documentElement.scrollWidth <= innerWidth && !document.querySelector("main img, main script") &&
			[...document.querySelectorAll("#nav a")].every((a) => a.getBoundingClientRect().right <= innerWidth)`) {
			t.Errorf("%s is too wide, hides a section, or holds a record's markup", path)
		}
		if !b.holds(`[...document.querySelectorAll(".payload")].every((p) => p.innerText && p.scrollWidth <= p.clientWidth)`) {
			t.Errorf("%s has a payload that is empty, or scrolls sideways", path)
		}
	}
}

func TestBrowserStreamRestsWhileHiddenAndShowsItsLoss(t *testing.T) {
	r := newRig(t, rigOptions{})
	b := r.open("/", func(m chromedp.ConsoleMessage) bool {
		return m.Source == "network" && strings.Contains(m.URL, "/live/")
	})
	b.eval(`window.streams = []; window.EventSource = class extends EventSource { constructor(url) { super(url); streams.push(this) } };
		window.hide = (value) => { Object.defineProperty(document, "hidden", { value, configurable: true }); document.dispatchEvent(new Event("visibilitychange")) };
		hide(false); hide(false)`)
	b.until(`streams.filter((s) => s.readyState == EventSource.OPEN).length == 1`)
	b.eval("hide(true)")
	b.until(`streams.every((s) => s.readyState == EventSource.CLOSED)`)
	b.eval("hide(false)")

	r.down.Store(true)
	r.server.CloseClientConnections()
	b.until(`/This data is \d+ s old/.test(document.body.innerText)`)
	r.produce(poison())
	r.down.Store(false)
	b.untilText("1 dead letter needs a look")
	b.until(`document.querySelector("#stale").hidden`)
}

func TestBrowserSaysWhyItsStreamIsRefused(t *testing.T) {
	r := newRig(t, rigOptions{})
	b := r.open("/", func(m chromedp.ConsoleMessage) bool {
		return m.Source == "network" && strings.Contains(m.URL, "/live/")
	})
	must(0, r.store.Close())
	b.until(`/database is closed\. This data is \d+ s old/.test(document.querySelector("#stale:not([hidden])")?.innerText)`)
}

func TestBrowserWithoutScripts(t *testing.T) {
	r := newRig(t, rigOptions{onError: config.Stop})
	r.produce(poison(), good())
	r.awaitState(bridge.Stopped)
	b := r.open("", nil)
	must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
	b.visit("/")
	b.click("#attention a")
	b.click("#do-set-aside button")
	b.awaitDelivered(1)
	b.until(`!window.htmx && !document.querySelector("#do-set-aside")`)
}

func TestBrowserEditorKeepsTheBytesThatWereNotChanged(t *testing.T) {
	r := newRig(t, rigOptions{})
	b := r.open("", nil)
	for _, value := range []string{"\n{\n\t\"a\": \"é</textarea>\"\n}\n", "{\r\n}\r\n", "\xff\x00\\n"} {
		want := &kgo.Record{Key: []byte("\nk\r"), Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "a:b"}, {Key: "c", Value: []byte(" \n")}}}
		b.visit(pageOf(r.park(want)[0]) + "/edit")
		b.eval(`document.querySelector("[name=value]").value += "!"; document.querySelector("[name=to]").value = "kafka://east/refunds"`)
		b.click("#editor button")
		b.until(`document.querySelector(".diff ins")`)
		got := decode[web.Replay](r.get(v1 + b.path())).Request.Edited
		headers := []connectors.Header{{Key: "a:b"}, {Key: "c", Value: []byte(" \n")}}
		if string(got.Value) != value+"!" || string(got.Key) != string(want.Key) || !reflect.DeepEqual(got.Headers, headers) {
			t.Errorf("the edit of %q is %+v", value, got.Record)
		}
	}
}

func TestBrowserSelectionAndTypingOutlastARefresh(t *testing.T) {
	r := newRig(t, rigOptions{})
	r.park(poison(), poison(), poison())
	b := r.open("/dead-letters", nil)
	b.run(slash(), chromedp.KeyEvent("pois"+kb.Escape))
	r.park(poison())
	b.untilText("4 dead letters, with 1 cause")
	b.until(`document.querySelector("[name=text]").value == "pois"`)
	b.click("#group-1 [data-row]")
	b.click("[data-tick-all]")
	b.click("tbody [type=checkbox]")
	b.untilText("Only those ticked")
	b.click(".toolbar [value=discard]")
	b.untilText("Discard 3 dead letters?")
}
