// Keeps the page current from one event stream, which is closed while the tab is hidden.
import { drawCharts } from "./charts.js";

const staleAfter = 5000;
const retryAfter = 2000;
const url = document.body.dataset.stream && new URL(document.body.dataset.stream, location);
const loaded = Date.now();
let source;
let ended = false;
let opened = 0;
let received = loaded;
let refusal;

// A refresh leaves alone whatever text is selected.
htmx.registerExtension("keep-selection", {
  htmx_before_morph_node(element) {
    const selection = getSelection();
    if (selection.isCollapsed) return true;
    const selected = (node) => node.nodeType === Node.TEXT_NODE && node.data.trim() && selection.containsNode(node, true);
    return ![...element.childNodes].some(selected);
  },
});

function morph(id, text) {
  const target = document.getElementById(id);
  return htmx.swap({ sourceElement: target, target, text, swap: "innerMorph" });
}

async function show(event) {
  const frame = JSON.parse(event.data);
  received = Date.now();
  refusal = undefined;
  ended = frame.last;
  if (ended) disconnect();
  document.title = frame.title;
  showAge();
  await Promise.all([morph("nav", frame.nav), morph("live", frame.live)]);
  drawCharts();
}

function disconnect() {
  source?.close();
  source = undefined;
}

// An EventSource does not say why it was refused. If the session has ended, a reload leads to sign-in.
async function askWhy() {
  const answer = await fetch(url);
  if (answer.status === 401) location.reload();
  if (answer.ok) return answer.body.cancel();
  const { message } = (await answer.json()).error;
  return message.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");
}

async function lose() {
  const refused = source.readyState === EventSource.CLOSED;
  disconnect();
  refusal = refused ? await askWhy().catch(() => undefined) : undefined;
}

function connect() {
  disconnect();
  if (document.hidden || ended) return;
  opened = Date.now();
  source = new EventSource(url);
  source.onmessage = show;
  source.onerror = lose;
}

function span(ms) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => ms >= 2000 * size) ?? [1, "s"];
  return `${Math.floor(ms / 1000 / size)} ${unit}`;
}

function showAge() {
  const age = Date.now() - received;
  const notice = document.getElementById("stale");
  notice.hidden = age <= staleAfter;
  const [cause, words] = [document.getElementById("stale-cause"), refusal ?? "Sluice does not answer."];
  if (cause.textContent !== words) cause.textContent = words; // Or a screen reader says it again.
  document.getElementById("stale-age").textContent = span(age);
  document.body.classList.toggle("is-stale", !notice.hidden);
}

// Times outside the live part age here, from the server's own measure of them.
function ageTimes() {
  if (!getSelection().isCollapsed) return;
  for (const time of document.querySelectorAll("time:not(#live *)")) {
    const age = Number(time.dataset.age) + Date.now() - loaded;
    time.textContent = age < 0 ? `in ${span(-age)}` : `${span(age)} ago`;
  }
}

// A stream can also die without an error, so silence counts as one.
function watch() {
  if (document.hidden || ended) return;
  showAge();
  const silence = Date.now() - Math.max(opened, received);
  if (silence > (source ? 3 * staleAfter : retryAfter)) connect();
}

// A filter applies as it is typed, and is kept in the page's address.
function filter({ target }) {
  if (!target.matches("[data-filter]")) return;
  const page = new URL(location);
  for (const { searchParams } of [page, url]) {
    if (target.value) searchParams.set(target.name, target.value);
    else searchParams.delete(target.name);
  }
  history.replaceState(null, "", page);
  ended = false;
  connect();
}

setInterval(ageTimes, 10_000);
if (url) {
  document.addEventListener("visibilitychange", connect);
  document.addEventListener("input", filter);
  addEventListener("pagehide", disconnect);
  setInterval(watch, 1000);
  connect();
}
