// Signing in, and moving between the tasks. The address names the task, so Back and links work.

import { call, connect, connection } from "../connection.js";
import { byId, counted, write } from "../dashboard/parts.js";
import { followAudit } from "./audit-run.js";
import "./erase.js";
import { showMerges } from "./merges.js";
import { showRules } from "./moderation.js";
import "./posts.js";
import { showReview } from "./review.js";
import "./rules.js";
import { showTags } from "./tags.js";
import { onSubmit, sentence } from "./ui.js";

const signIn = byId("connect");
const TASKS = { audit: showReview, merges: showMerges, tags: showTags, rules: showRules };

async function showTask() {
  const sections = [...document.querySelectorAll("[data-task]")];
  const section = sections.find(({ dataset }) => `#${dataset.task}` === location.hash) ?? sections[0];
  const { task } = section.dataset, needsAudit = task === "audit" || task === "merges";
  for (const other of sections) other.hidden = other !== section;
  for (const link of byId("tasks").children) link.ariaCurrent = link.hash === `#${task}` ? "true" : null;
  byId("run").hidden = !needsAudit;
  if (!section.contains(document.activeElement)) section.focus({ preventScroll: true });
  if (needsAudit) await followAudit();
  TASKS[task]?.();
}

function showSignIn(open, trouble = "") {
  signIn.hidden = !open;
  byId("site-button").ariaExpanded = open;
  signIn.querySelector(".trouble").textContent = trouble;
}

function showRefusal(error) {
  const needsKey = error.field === "Authorization";
  byId("workspace").hidden = true;
  write({ size: needsKey ? "This site needs its secret key." : "Not connected." });
  showSignIn(true, needsKey && !connection.key ? "" : sentence(error.message));
  signIn.elements[needsKey ? "key" : "site"].focus();
}

async function showSize() {
  const { posts, tags } = await call("GET", "");
  write({ size: posts ? `${counted(posts, "post")} with ${counted(tags, "tag")}` : "This site has no tagged posts yet." });
}

byId("site-name").textContent = signIn.elements.site.value = connection.site;
signIn.elements.key.value = connection.key;
document.title = `Curation · ${connection.site} · Tagstream`;
byId("site-button").onclick = () => showSignIn(signIn.hidden);
onSubmit("connect", async ({ site, key }) => {
  await call("GET", "", undefined, { site, key });
  connect(site, key);
  location.reload(); // so that nothing of another site stays
});
document.addEventListener("refused", ({ detail }) => signIn.hidden && showRefusal(detail));
document.addEventListener("erased", () => showSize().catch(showRefusal));
document.addEventListener("audited", showTask);

showSize().then(() => {
  byId("workspace").hidden = false;
  window.addEventListener("hashchange", () => {
    byId("notice").replaceChildren();
    showTask();
  });
  showTask();
}, showRefusal);
