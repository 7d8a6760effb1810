// Finding tags, and renaming, declaring and blocking them.

import { call } from "../connection.js";
import { byId, counted, element } from "../dashboard/parts.js";
import { block, change, merge, showRules } from "./moderation.js";
import { button, chip, detail, onSubmit, pagedList, row } from "./ui.js";

const PAGE = 25, TYPING_MS = 120;

const query = byId("query");
const find = async (q, limit, offset = 0) => (await call("GET", `/tags?${new URLSearchParams({ q, limit, offset })}`)).tags;

async function fetchPage(offset) {
  const found = await find(query.value.trim(), PAGE + 1, offset);
  return { items: found.slice(0, PAGE), next: found.length > PAGE ? offset + PAGE : null };
}

function fillIn(form, values, next) {
  const { elements } = byId(form);
  for (const [name, value] of Object.entries(values)) elements[name].value = value;
  elements[next].focus();
}

const draw = ({ tag, posts, alias, description = "" }) => row(
  [chip(tag), " ", element("span", { className: "quiet" }, counted(posts, "post"), alias && `, also known as ${alias}`), detail(description)],
  button("Rename", tag, () => fillIn("alias", { tag }, "target")),
  button("Describe", tag, () => fillIn("declare", { tag, description }, "description")),
  button("Block", tag, () => block(tag)),
);

const emptyText = () => (query.value.trim() ? "No tag is like this." : "The site has no tags yet. You can declare some.");
const pages = pagedList(byId("found-tags"), byId("more-tags"), fetchPage, draw, emptyText);

export const showTags = () => Promise.all([pages.reload(), showRules()]);

function afterTyping(work) {
  let timer;
  return (event) => {
    clearTimeout(timer);
    timer = setTimeout(work, TYPING_MS, event.target);
  };
}

/** A failure leaves the field without completions, and its form reports any that lasts. */
async function complete(input) {
  const typed = input.value, found = await find(typed.trim(), 10).catch(() => []);
  if (input.value !== typed) return;
  byId("completions").replaceChildren(...found.map(({ tag }) => element("option", { value: tag })));
}

query.oninput = afterTyping(pages.reload);
for (const input of document.querySelectorAll("[list=completions]")) {
  Object.assign(input, { oninput: afterTyping(complete), maxLength: query.maxLength, autocapitalize: "none", autocomplete: "off" });
}
document.addEventListener("moderated", () => query.checkVisibility() && pages.reload());

onSubmit("alias", ({ tag, target }, form) => merge(tag, target).then(() => form.reset()));
onSubmit("block", ({ tag }, form) => block(tag).then(() => form.reset()));
onSubmit("declare", ({ tag, description }, form) => change("declared", tag, { description }, `${tag} is declared.`).then(() => form.reset()));
