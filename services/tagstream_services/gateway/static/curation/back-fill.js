// Storing verdicts, and what becomes of the accepted ones: the connector applies them, or they are saved as CSV.
// `queued` is fired at the document when changes were handed to the connector, and `back-filled` once it has ended.

import { call, connection } from "../connection.js";
import { byId, counted, element, number, write } from "../dashboard/parts.js";
import { attempt, confirm, onClick, sentence, withCode } from "./ui.js";

const POLL_MS = 1500, AFTER_VERDICT_MS = 200;
export const UNAPPLIED = ["accepted", "queued", "writing", "failed"];

let verdicts = Promise.resolve(), status, timer, shownText;

/** They are sent in turn, so that an undo cannot overtake what it takes back. */
export function sendVerdict({ id, tag, problem }, verdict) {
  const sent = verdicts.then(() => call("POST", "/reviews", { id, tag, problem, verdict }));
  verdicts = sent.then(() => askIn(AFTER_VERDICT_MS), () => {});
  return sent;
}

export const afterVerdicts = () => verdicts;

const count = (...states) => states.reduce((sum, state) => sum + (status?.counts[state] ?? 0), 0);

function askIn(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(showBackFill, milliseconds);
}

function show(now) {
  const wasWaiting = count("queued", "writing");
  status = now;
  const ready = count("accepted", "failed"), waiting = count("queued", "writing");
  const totals = { accepted: count(...UNAPPLIED), dismissed: count("dismissed"), applied: count("applied") };
  for (const [view, total] of Object.entries(totals)) byId("views").querySelector(`[value=${view}] small`).textContent = number(total);
  const news = [
    waiting && `${counted(waiting, "change")} queued for the connector`,
    count("failed") && `${counted(count("failed"), "change")} not applied: see Accepted for the reason`,
    totals.accepted && status.obstacle,
  ];
  write({ apply: ready ? `Apply ${counted(ready, "change")}` : "Apply" });
  const text = news.filter(Boolean).map(sentence).join(" ");
  if (text !== shownText) byId("back-fill-state").replaceChildren(...withCode((shownText = text))); // or it is read out again
  byId("apply").ariaDisabled = !(ready && status.connected);
  byId("save").ariaDisabled = !totals.accepted;
  if (wasWaiting && !waiting) document.dispatchEvent(new Event("back-filled"));
}

const refresh = async () => show(await call("GET", "/reviews?limit=1"));

export async function showBackFill() {
  await attempt(byId("keys"), refresh);
  if (count("queued", "writing")) askIn(POLL_MS);
}

onClick(byId("apply"), async () => {
  await afterVerdicts();
  await refresh();
  const question = `Apply ${counted(count("accepted", "failed"), "change")}?`;
  const consequence = "The connector adds and removes these tags on your forum or tracker. A change that it has made can only be undone there.";
  if (!(await confirm({ question, consequence, action: "Apply", kind: "primary" }))) return;
  show(await call("POST", "/reviews/apply"));
  document.dispatchEvent(new Event("queued"));
});

onClick(byId("save"), async () => {
  await afterVerdicts();
  const href = URL.createObjectURL(await call("GET", "/reviews.csv", undefined, { asFile: true }));
  element("a", { href, download: `${connection.site}-changes.csv` }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
});
