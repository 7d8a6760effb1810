// Erasing a post, an author's posts or the site, each after a confirmation. Then `erased` is fired at the document.

import { call, connection } from "../connection.js";
import { byId, counted, element } from "../dashboard/parts.js";
import { confirm, onSubmit, segment, showRows, withCode } from "./ui.js";

const TIMEOUT_MS = 600_000;

async function erase(target, form, { question, what = "", typed }) {
  if (!(await confirm({ question, consequence: `${what} This cannot be undone.`, action: "Erase", typed }))) return;
  const { erased, remaining = [] } = await call("POST", "/erasures", target, { timeoutMs: TIMEOUT_MS });
  const outcome = erased ? `Erased ${counted(erased, "post")}.` : "No stored post matched.";
  byId("erased").replaceChildren(element("b", {}, outcome), ...remaining.map((text) => element("p", {}, ...withCode(text))));
  form.reset();
  for (const list of document.querySelectorAll(".rows")) showRows(list, []); // they may show what was erased
  document.dispatchEvent(new Event("erased"));
}

/** Its title, so that a mistyped id is noticed. */
async function describePost(id) {
  try {
    return `Its title is “${(await call("GET", `/posts/${segment(id)}`)).text}”.`;
  } catch (error) {
    return error.status === 404 ? "The site has no such post now. Replays and connectors will pass over this id from now on." : "";
  }
}

onSubmit("erase-post", async ({ post }, form) => erase({ post }, form, { question: `Erase post ${post}?`, what: await describePost(post) }));
onSubmit("erase-author", ({ author }, form) => erase({ author }, form, { question: `Erase every post by ${author}?` }));
onSubmit("erase-site", (_, form) => {
  const { site } = connection;
  return erase({ all: true }, form, { question: `Erase the whole site ${site}?`, what: "It loses every post, tag rule and verdict.", typed: site });
});
