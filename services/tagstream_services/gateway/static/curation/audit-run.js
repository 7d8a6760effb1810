// Starting an audit and following its progress. Once a new one is done, `audited` is fired at the document.

import { call } from "../connection.js";
import { byId, counted, write } from "../dashboard/parts.js";
import { attempt, onClick } from "./ui.js";

const POLL_MS = 500, RETRY_MS = 3000;

let status = { state: "none", finished_at_ms: null }, timer;

export const hasAudit = () => status.finished_at_ms !== null;
const isUnderWay = () => status.state === "waiting" || status.state === "running";

function describe({ state, posts, finished_at_ms: finished }) {
  if (state === "waiting") return "Waiting for its turn…";
  if (state === "running") return "Auditing…";
  if (state === "failed") return "The audit has failed. The server's log has the cause.";
  if (state === "none") return "No audit has run since the server started.";
  return `Audited ${counted(posts, "post")} on ${new Date(finished).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" })}.`;
}

function show(now) {
  const wasUnderWay = isUnderWay(), bar = byId("progress"), start = byId("start");
  status = now;
  write({ "run-state": describe(status), start: hasAudit() ? "Run it again" : "Run an audit" });
  start.className = hasAudit() ? "" : "primary";
  start.ariaDisabled = isUnderWay();
  bar.hidden = !isUnderWay();
  if (status.judged) bar.value = status.judged / status.posts;
  else bar.removeAttribute("value");
  if (wasUnderWay && status.state === "done" && !byId("run").hidden) document.dispatchEvent(new Event("audited"));
}

/** Resolves once the audit's state is known, and goes on asking while it is under way. */
export async function followAudit() {
  let wait = RETRY_MS;
  await attempt(byId("progress"), async () => {
    show(await call("GET", "/audit"));
    wait = POLL_MS;
  });
  clearTimeout(timer);
  if (isUnderWay()) timer = setTimeout(followAudit, wait);
}

onClick(byId("start"), async () => {
  show(await call("POST", "/audit"));
  followAudit();
});
