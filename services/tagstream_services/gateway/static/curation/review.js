// Reviewing findings by keyboard or pointer. A verdict shows at once, and goes back if the server refuses it.

import { call } from "../connection.js";
import { byId, element, percent } from "../dashboard/parts.js";
import { hasAudit } from "./audit-run.js";
import { UNAPPLIED, afterVerdicts, sendVerdict, showBackFill } from "./back-fill.js";
import { chip, chips, detail, pagedList, postTitle, sentence } from "./ui.js";

const ROWS_AHEAD = 10; // with fewer below the current one, the next page is fetched
const VIEWS = {
  doubtful: { empty: "No doubtful tag is left to review." },
  missing: { empty: "No missing tag is left to review." },
  accepted: { states: UNAPPLIED, empty: "No accepted change waits to be applied." },
  dismissed: { states: ["dismissed"], empty: "Nothing is dismissed. Dismissed findings stay out of later audits." },
  applied: { states: ["applied"], empty: "The connector has applied nothing yet." },
};
const STATES = { accepted: "Accepted", dismissed: "Dismissed", queued: "Queued", writing: "Being applied", applied: "Applied", failed: "Not applied" };

const list = byId("findings"), section = list.closest("section"), findings = new WeakMap();
const trouble = byId("review").querySelector(".trouble");
let view = "doubtful", decided = [];

async function fetchPage(offset) {
  const { states } = VIEWS[view];
  await afterVerdicts();
  if (!states && !hasAudit()) return { items: [], next: null };
  // A verdict that was changed meanwhile has left the server's list of reviews.
  if (states && offset) offset = [...list.children].filter((row) => states.includes(findings.get(row).state)).length;
  const query = new URLSearchParams([["offset", offset], ...(states?.map((state) => ["state", state]) ?? [["problem", view]])]);
  const page = await call("GET", `${states ? "/reviews" : "/audit/findings"}?${query}`);
  return { items: page.reviews ?? page.findings, next: page.next };
}

function draw(finding) {
  const row = element("li", { tabIndex: -1 }), { tag, problem, confidence, tags } = finding;
  const others = tags.filter((other) => other !== tag);
  const change = element("p", { className: "change" }, problem === "doubtful" ? "Remove " : "Add ", chip(tag, problem));
  const fit = confidence !== null && `Fits the post: ${confidence < 0.01 ? "under 1%" : percent(confidence)}`;
  const act = (label, verdict) => // the second click of a double click would hit the button that has taken this one's place
    element("button", { value: verdict ?? "", onclick: (click) => click.detail > 1 || decide(row, verdict) }, label);
  row.append(
    element("div", {}, change, detail(fit)),
    element("div", {}, postTitle(finding), others.length && chips(others), element("p", { className: "trouble" })),
    element("div", { className: "actions" }, element("b"), act("Accept", "accepted"), act("Dismiss", "dismissed"), act("Undo", null)),
  );
  findings.set(row, finding);
  setTabStops(row, -1);
  showState(row, finding.state, finding.error);
  return row;
}

const isFinal = (state) => state === "writing" || state === "applied";

function showState(row, state, error = "") {
  row.dataset.state = state ?? "";
  findings.get(row).state = state;
  row.querySelector("b").textContent = STATES[state] ?? "";
  row.querySelector(".trouble").textContent = error && sentence(error);
  for (const button of row.querySelectorAll("button")) button.hidden = isFinal(state) || Boolean(button.value) === Boolean(state);
}

/** Tab passes through the current row only, so the buttons below a long list stay in reach. */
function setTabStops(row, tabIndex) {
  for (const stop of [row, ...row.querySelectorAll("a, button")]) stop.tabIndex = tabIndex;
}

const current = () => list.querySelector("[aria-current]");

function makeCurrent(row) {
  for (const other of list.querySelectorAll("[aria-current]")) {
    other.ariaCurrent = null;
    setTabStops(other, -1);
  }
  row.ariaCurrent = "true";
  setTabStops(row, 0);
}

function moveTo(row) {
  if (!row) return;
  makeCurrent(row);
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
  if (list.children.length - [...list.children].indexOf(row) < ROWS_AHEAD) pages.more();
}

async function decide(row, verdict) {
  const finding = row && findings.get(row);
  if (!finding || isFinal(finding.state)) return;
  const { state: before } = finding;
  showState(row, verdict);
  trouble.textContent = "";
  decided = [...decided.filter((other) => other !== row), ...(verdict ? [row] : [])];
  moveTo((verdict && row.nextElementSibling) || row);
  try {
    await sendVerdict(finding, verdict);
  } catch (error) {
    showState(row, before, `Not saved: ${error.message}`);
    trouble.textContent = sentence(`the verdict on post ${finding.id} was not saved`);
  }
}

const KEYS = {
  j: () => moveTo(current()?.nextElementSibling),
  k: () => moveTo(current()?.previousElementSibling),
  a: () => decide(current(), "accepted"),
  d: () => decide(current(), "dismissed"),
  u: () => decide(current()?.dataset.state ? current() : decided.at(-1), null),
  o: () => current()?.querySelector("a")?.click(),
};

section.onkeydown = (event) => {
  const letter = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", ""); // by position, in another script
  const key = { ArrowDown: "j", ArrowUp: "k" }[letter] ?? letter.toLowerCase();
  if (!Object.hasOwn(KEYS, key) || event.ctrlKey || event.metaKey || event.altKey || list.ariaBusy) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(key)) KEYS[key](); // a key that is held down decides nothing more
};
list.addEventListener("focusin", ({ target }) => makeCurrent(target.closest("li")));

const emptyText = () => (VIEWS[view].states || hasAudit() ? VIEWS[view].empty : "Run an audit to find doubtful and missing tags.");
const pages = pagedList(list, byId("more-findings"), fetchPage, draw, emptyText);

export async function showReview() {
  for (const button of byId("views").children) button.ariaPressed = button.value === view;
  decided = [];
  showBackFill();
  await pages.reload();
  if (!list.firstChild || current()) return;
  makeCurrent(list.firstChild);
  if (section.contains(document.activeElement)) list.firstChild.focus({ preventScroll: true });
}

function showView(name) {
  view = name;
  list.replaceChildren();
  showReview();
}

for (const button of byId("views").children) button.onclick = () => showView(button.value);
document.addEventListener("queued", () => showView("accepted"));
document.addEventListener("back-filled", () => VIEWS[view].states && !section.hidden && showReview());
