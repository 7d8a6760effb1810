// Polling the server, and what a visitor can do.

import { call, connect, connection, isSiteChosen } from "../connection.js";
import { byId, element, fill, tagAddress, write } from "./parts.js";
import {
  showApplied, showCharts, showFeed, showFigures, showLetters, showQuality, showServices, showTag, showTrends,
} from "./sections.js";
import { verdict } from "./verdict.js";

const HOLD_MS = 10_000; // not for good, or a resting pointer would keep a deleted post in view

let span = "10m", heldUntil = 0;
let isAdmitted = false; // a tag's dialog is modal, and would keep a visitor without a key from the form that asks for it

/** Ask at an interval, while the page is in view. The function returned asks now, and outdates any answer on its way. */
function poll(milliseconds, path, show, fail) {
  let timer, latest;
  async function ask() {
    clearTimeout(timer);
    const mine = (latest = Symbol()), wanted = !document.hidden && path();
    const outcome = wanted && await call("GET", wanted).then((answer) => () => show(answer), (error) => () => fail(error));
    if (mine !== latest) return;
    timer = setTimeout(ask, milliseconds);
    if (outcome) outcome();
  }
  document.addEventListener("visibilitychange", ask);
  return ask;
}

function announce(state, headline, advice) {
  document.body.dataset.state = state;
  document.title = `${headline} · ${connection.site} · Tagstream`;
  write({ verdict: headline, advice });
}

function showOverview(view) {
  if (!isSiteChosen() && (view.sites.length || view.posts)) { // from here on, the address names the site
    return openSite(view.posts || view.sites.includes(view.site) ? view.site : view.sites[0], connection.key);
  }
  admit(true);
  announce(...verdict(view));
  byId("board").hidden = false;
  byId("board").className = view.feed ? "" : "without-store";
  fill("sites", view.sites, (value) => element("option", { value }));
  showFigures(view);
  showQuality(view);
  showServices(view);
  showLetters(view);
  if (!view.feed) return;
  showApplied(view);
  const held = Date.now() < heldUntil;
  write({ held: held ? "held while you point" : "" });
  if (held) return;
  showFeed(view.feed);
  showTrends(view);
}

function showTrouble(error) {
  const needsKey = error.field === "Authorization" || [401, 403].includes(error.status);
  if (!error.unanswered && (needsKey || [404, 422].includes(error.status))) {
    const advice = `${error.status ? "The server says" : "Not sent"}: ${error.message}.`;
    announce("idle", needsKey ? "This site needs its secret key" : "No such site", advice);
    admit(false);
    byId("board").hidden = true;
    return showConnection(true);
  }
  const headline = error.field === "site" ? "This site is in trouble" : "No answer from the server";
  announce("stuck", headline, `Trying again: ${error.message}.`);
  byId("board").className = "without-server";
}

const wantedTag = () => new URLSearchParams(location.hash.slice(1)).get("tag");
const askOverview = poll(1500, () => "/dashboard", showOverview, showTrouble);
const askCharts = poll(5000, () => `/dashboard/charts?span=${span}`, showCharts, () => showCharts(null, "Unknown just now"));
const askTag = poll(5000, () => isAdmitted && wantedTag() && `/dashboard/tag?${new URLSearchParams({ name: wantedTag() })}`, (tag) => {
  showTag(tag);
  byId("tag-details").hidden = false;
  write({ "tag-trouble": "" });
}, (error) => write({ "tag-trouble": `No figures: ${error.message}.` }));

function showConnection(open) {
  byId("connect").hidden = !open;
  byId("site-button").ariaExpanded = open;
}

function openSite(site, key) {
  connect(site, key);
  start();
}

function start() {
  byId("site-name").textContent = byId("site").value = connection.site;
  byId("key").value = connection.key;
  byId("board").hidden = true;
  heldUntil = 0;
  showConnection(false);
  showCharts(null, "Loading…");
  showFeed([]);
  askOverview();
  askCharts();
  admit(false);
}

function admit(admitted) {
  if (admitted === isAdmitted) return;
  isAdmitted = admitted;
  followAddress();
}

function followAddress() {
  const tag = wantedTag();
  if (!tag || !isAdmitted) return byId("tag-page").close();
  write({ "tag-name": tag, "tag-trouble": "" });
  byId("tag-details").hidden = true;
  byId("tag-page").showModal();
  askTag();
}

byId("site-button").onclick = () => showConnection(byId("connect").hidden);
byId("connect").onsubmit = (event) => {
  event.preventDefault();
  openSite(byId("site").value.trim(), byId("key").value.trim());
};
byId("find").onsubmit = (event) => {
  event.preventDefault();
  location.hash = tagAddress(byId("wanted").value.trim());
};
for (const button of byId("spans").children) {
  button.onclick = () => {
    span = button.value;
    for (const other of byId("spans").children) other.ariaPressed = other === button;
    document.querySelector(".step").textContent = button.dataset.step;
    showCharts(null, "Loading…");
    askCharts();
  };
}
for (const list of ["feed", "rising", "new"].map(byId)) { // so that a tag stays where it is until it is clicked
  list.onpointermove = list.onkeyup = () => (heldUntil = Date.now() + HOLD_MS);
  list.onpointerleave = () => (heldUntil = 0);
}
byId("tag-page").onclose = ({ target }) => {
  if (isAdmitted && !target.open) history.replaceState(null, "", location.pathname + location.search);
};
window.addEventListener("hashchange", followAddress);

start();
