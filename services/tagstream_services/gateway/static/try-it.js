import { call, connect, connection } from "./connection.js";

const SETTLING_MS = [0, 400, 800, 1600]; // on Kafka a post is learned a moment after it is accepted

const byId = (id) => document.getElementById(id);
const copyOf = (template) => byId(template).content.firstElementChild.cloneNode(true);
const percent = (confidence = 0) => `${Math.round(confidence * 100)}%`;
const identity = (tag) => tag.normalize("NFKC").toLowerCase();
const excerpt = (text) => text.trim().replace(/^(.{100}).+/su, "$1…");
const box = byId("tags"), title = byId("title"), body = byId("body"), category = byId("category");
let submitting = false;

function report(message, failed = false) {
  byId("outcome").textContent = message;
  byId("outcome").classList.toggle("trouble", failed);
}

async function showSize() {
  let size = {}, trouble = "";
  try {
    size = await call("GET", "");
  } catch (error) {
    const needsKey = [401, 403].includes(error.status);
    trouble = needsKey ? "This site needs its secret key." : `No figures: ${error.message}.`;
    byId("connection").open ||= needsKey;
  }
  byId("post-count").textContent = size.posts?.toLocaleString("en") ?? "–";
  byId("tag-count").textContent = size.tags?.toLocaleString("en") ?? "–";
  byId("trouble").textContent = trouble;
}

function showConnection() {
  byId("site-name").textContent = byId("site").value = connection.site;
  byId("key").value = connection.key;
  box.setAttribute("site", connection.site);
  box.setAttribute("key", connection.key);
  box.refresh();
  showSize();
}

async function confidences(post, via) {
  const { suggestions } = await call("POST", "/suggest", { ...post, limit: 100 }, via);
  return new Map(suggestions.map(({ tag, confidence }) => [identity(tag), confidence]));
}

async function whileSettling(look) {
  for (const pause of SETTLING_MS) {
    await new Promise((resume) => setTimeout(resume, pause));
    await Promise.allSettled([look(), showSize()]);
  }
}

function showLearnedPost({ path, post, tags, before, via }) {
  const item = copyOf("learned-post"), rows = tags.map(() => copyOf("shift"));
  const draw = (after) => tags.forEach((tag, at) => {
    const [from, to] = [before, after].map((known) => percent(known.get(identity(tag))));
    rows[at].querySelector(".tag").textContent = tag;
    rows[at].querySelector(".change").textContent = `${from} → ${to}`;
    rows[at].style.setProperty("--before", from);
    rows[at].style.setProperty("--after", to);
  });
  item.querySelector("h3").textContent = post.text.trim() || excerpt(post.body);
  item.querySelector("ul").append(...rows);
  item.querySelector("button").onclick = async () => {
    try {
      await call("DELETE", path, undefined, via);
    } catch (error) {
      return report(`Not unlearned: ${error.message}.`, true);
    }
    item.remove();
    report("The post is unlearned.");
    title.focus();
    whileSettling(() => box.refresh());
  };
  draw(before);
  byId("learned-posts").prepend(item);
  whileSettling(async () => draw(await confidences(post, via)));
}

byId("post").addEventListener("submit", async (event) => {
  event.preventDefault();
  const post = { text: title.value, body: body.value, category: category.value };
  const tags = box.tags, via = { ...connection };
  if (submitting) return;
  if (!post.text.trim() && !post.body.trim()) {
    title.focus();
    return report("Type a title or a body first.", true);
  }
  if (!tags.length) {
    box.focus();
    return report("Take a suggestion or type a tag first.", true);
  }
  submitting = true;
  try {
    const path = `/posts/try-it-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
    const before = await confidences(post, via);
    await call("PUT", path, { ...post, tags, created_at: new Date().toISOString() }, via);
    showLearnedPost({ path, post, tags, before, via });
    event.target.reset();
    title.focus();
    report("Submitted. Now try a similar post.");
  } catch (error) {
    report(`Not submitted: ${error.message}.`, true);
  } finally {
    submitting = false;
  }
});

for (const field of [title, body]) field.addEventListener("input", () => report(""));

byId("connect").addEventListener("submit", (event) => {
  event.preventDefault();
  connect(byId("site").value.trim(), byId("key").value.trim());
  byId("connection").open = false;
  showConnection();
});

showConnection();
