// Looking up a stored post, and the posts most like a text.

import { call } from "../connection.js";
import { byId, percent } from "../dashboard/parts.js";
import { chips, detail, onSubmit, postTitle, row, segment, showRows } from "./ui.js";

const SIMILAR_TIMEOUT_MS = 120_000; // it reads every post of the site

function draw(post) {
  const { score, author, category, tags, machine_tags: ours, rejected_tags: rejected } = post;
  const facts = [
    score !== undefined && `${percent(score)} alike`,
    author && `by ${author}`,
    category && `in ${category}`,
    ours.length && `applied by Tagstream, and not confirmed: ${ours.join(", ")}`,
    rejected.length && `rejected: ${rejected.join(", ")}`,
  ];
  return row([postTitle(post), chips(tags, (tag) => (ours.includes(tag) ? "machine" : "")), detail(facts.filter(Boolean).join(" · "))]);
}

onSubmit("look-up", async ({ post }) => {
  showRows(byId("found-post"), []);
  showRows(byId("found-post"), [draw(await call("GET", `/posts/${segment(post)}`))]);
});

onSubmit("similar", async ({ text }) => {
  const { posts } = await call("POST", "/similar", { text, limit: 20 }, { timeoutMs: SIMILAR_TIMEOUT_MS });
  showRows(byId("similar-posts"), posts.map(draw), "No post has any of these words.");
});
