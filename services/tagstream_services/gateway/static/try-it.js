import { call, connect, connection, isSiteChosen, sitesOpenTo } from "./connection.js";
import { amend, entriesOf, forget, remember, showEntries } from "./try-it-history.js";

const SETTLING_MS = [0, 400, 800, 1600]; // on Kafka a post is learned a moment after it is accepted
const ON_ITS_WAY_MS = 60_000; // a post that is unknown for longer has been deleted elsewhere
const TIMEOUT_MS = 10_000, CHECK_TIMEOUT_MS = 3000;

const byId = (id) => document.getElementById(id);
const identity = (tag) => tag.normalize("NFKC").toLowerCase();
const excerpt = (text) => text.trim().replace(/^(.{100}).+/su, "$1…");
const isBlank = (text) => !/[\p{L}\p{N}]/u.test(text.replace(/\p{Default_Ignorable_Code_Point}/gu, ""));
const newId = () => `try-it-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
const current = () => ({ ...connection, timeoutMs: TIMEOUT_MS }); // a request keeps its site if the visitor changes it
const form = byId("post"), box = byId("tag-box"), title = byId("title"), body = byId("body"), category = byId("category");
let isAdmitted = false;
let draftId = null; // of the post in the form, once it has been sent

function report(message, failed = false) {
  byId("outcome").textContent = message;
  byId("outcome").classList.toggle("trouble", failed);
}

/** A disabled button would lose the focus, so it is only marked. */
async function whileBusy(button, label, work) {
  if (button.ariaDisabled === "true") return;
  const usual = button.textContent;
  Object.assign(button, { ariaDisabled: "true", textContent: label });
  try {
    await work();
  } finally {
    Object.assign(button, { ariaDisabled: null, textContent: usual });
  }
}

const showHistory = () => showEntries(isAdmitted ? entriesOf(connection.site) : [], unlearn);

async function showSize() {
  const via = current();
  let size = {}, trouble = "", isRefused = false;
  try {
    size = await call("GET", "", undefined, via);
  } catch (error) {
    isRefused = error.field === "Authorization";
    trouble = !isRefused ? `No figures: ${error.message}.`
      : via.key ? `The key was refused: ${error.message}.` : "This site needs its secret key.";
  }
  if (via.site !== connection.site || via.key !== connection.key) return;
  isAdmitted = !isRefused;
  byId("connection").open ||= isRefused;
  byId("post-count").textContent = size.posts?.toLocaleString("en") ?? "–";
  byId("tag-count").textContent = size.tags?.toLocaleString("en") ?? "–";
  byId("trouble").textContent = trouble;
  showHistory();
}

function configureBox() {
  box.setAttribute("site", connection.site);
  box.setAttribute("key", connection.key);
  box.refresh();
}

/** A key belongs to one site, so it decides. Without keys, a site that exists is better than an empty `default`. */
async function connectTo(named, key) {
  const { sites, keys_required: keysRequired } = await sitesOpenTo(key, CHECK_TIMEOUT_MS).catch(() => ({ sites: [] }));
  const site = keysRequired ? sites[0] ?? named : named || (sites.includes("default") ? "default" : sites[0]);
  connect(site || "", key);
  byId("sites").replaceChildren(...sites.map((name) => new Option(name)));
  byId("site-name").textContent = keysRequired && !site ? "not chosen" : connection.site;
  byId("site").value = site ?? "";
  byId("key").value = key;
  configureBox();
  if (named && site !== named) report(`The key is for the site ${site}, so that one is open.`);
  await showSize();
  for (const entry of entriesOf(connection.site)) if (isAdmitted) await checkStored(entry, current());
}

/** Whether the server is known to have the post as it was last sent. The list follows what it says. */
async function checkStored({ id, tags, sentAt }, via) {
  let isStored = false;
  try {
    const stored = await call("GET", `/posts/${id}`, undefined, { ...via, timeoutMs: CHECK_TIMEOUT_MS });
    isStored = stored.tags.map(identity).sort().join() === tags.map(identity).sort().join();
    if (isStored) amend(via.site, id, { isConfirmed: true });
  } catch (error) {
    if (error.status === 404 && !error.unanswered && Date.now() - sentAt > ON_ITS_WAY_MS) forget(via.site, id);
  }
  showHistory();
  return isStored;
}

async function confidences(post, tags, via) {
  const { suggestions } = await call("POST", "/suggest", { ...post, limit: 100 }, via);
  return tags.map((tag) => suggestions.find((one) => identity(one.tag) === identity(tag))?.confidence ?? 0);
}

async function whileSettling(look) {
  for (const pause of SETTLING_MS) {
    await new Promise((resume) => setTimeout(resume, pause));
    await Promise.allSettled([look().then(showHistory), showSize()]);
  }
}

function unlearn({ id }, button) {
  const via = current();
  return whileBusy(button, "Unlearning…", async () => {
    try {
      await call("DELETE", `/posts/${id}`, undefined, via);
    } catch (error) {
      return report(`${mayHaveWorked(error) ? "Not confirmed" : "Not unlearned"}: ${error.message}.`, true);
    }
    forget(via.site, id);
    showHistory();
    report("The post is unlearned.");
    title.focus();
    whileSettling(() => box.refresh());
  });
}

const mayHaveWorked = (error) => error.unanswered || error.status >= 500;

/** A post whose fate is unknown gives its id to the next attempt, which then replaces it. */
async function submit(post, tags, rejected, via) {
  const earlier = entriesOf(via.site).find((entry) => entry.id === draftId || !entry.isConfirmed);
  const id = (draftId = earlier?.id ?? newId());
  const before = await confidences(post, tags, via).catch((error) => {
    throw Object.assign(error, { wasNotSent: !earlier });
  });
  const entry = { id, title: post.text || excerpt(post.body), tags, before, after: before, sentAt: Date.now() };
  remember(via.site, { ...entry, isConfirmed: false });
  try {
    await call("PUT", `/posts/${id}`, { ...post, tags, rejected_tags: rejected, created_at: new Date().toISOString() }, via);
    amend(via.site, id, { isConfirmed: true });
  } catch (error) {
    if (!mayHaveWorked(error)) {
      if (earlier) remember(via.site, earlier);
      else forget(via.site, id);
      throw error;
    }
    if (earlier || !(await checkStored(entry, via))) throw error; // what is stored could be the earlier attempt
  } finally {
    showHistory();
  }
  whileSettling(async () => amend(via.site, id, { after: await confidences(post, tags, via) }));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const post = { text: isBlank(title.value) ? "" : title.value.trim(), body: body.value, category: category.value };
  if (!post.text && isBlank(post.body)) {
    title.focus();
    return report("Type a title or a body first.", true);
  }
  if (!box.tags.length) {
    box.focus();
    return report("Take a suggestion or type a tag first.", true);
  }
  whileBusy(byId("submit"), "Submitting…", async () => {
    report("");
    try {
      await submit(post, box.tags, box.rejectedTags, current());
    } catch (error) {
      if (error.wasNotSent || !mayHaveWorked(error)) return report(`Not submitted: ${error.message}.`, true);
      return report(`Not confirmed: ${error.message}. The post may be stored. Submitting it again makes no duplicate.`, true);
    }
    draftId = null;
    form.reset();
    title.focus();
    report("Submitted. Now try a similar post.");
  });
});

for (const field of [title, body]) field.addEventListener("input", () => report(""));

byId("connect").addEventListener("submit", (event) => {
  event.preventDefault();
  byId("connection").open = false;
  report("");
  connectTo(byId("site").value.trim(), byId("key").value.trim());
});

addEventListener("storage", showHistory); // from another tab

configureBox();
connectTo(isSiteChosen() ? connection.site : "", connection.key);
