// What the tasks of this page share: busy and error states, notices, confirmations, and how tags and posts are shown.

import { byId, element, write } from "../dashboard/parts.js";

const NOTICE_MS = 12_000;

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
/** The server's messages put commands in backticks. */
export const withCode = (text) => text.split(/`(tagstream [^`]*)`/).map((part, place) => (place % 2 ? element("code", {}, part) : part));
export const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

/** A name as one segment of a route's path. */
export function segment(name) {
  if (/^\.\.?$/.test(name)) throw new Error(`a browser cannot send the name ${name}: use the tagstream command`);
  return encodeURIComponent(name);
}

/** Do some work for an element, which is busy meanwhile. An error shows in the element's card. */
export async function attempt(origin, work) {
  const trouble = origin.closest(".card").querySelector(":scope > .trouble");
  origin.ariaBusy = true;
  trouble.textContent = "";
  try {
    await work();
  } catch (error) {
    trouble.replaceChildren(...withCode(sentence(error.message)));
    if (error.field === "Authorization") document.dispatchEvent(new CustomEvent("refused", { detail: error }));
  } finally {
    origin.ariaBusy = null;
  }
}

/** A click does nothing while the last one's work goes on. Nor does the second of a double click, which may hit a new row. */
export function onClick(target, work) {
  target.onclick = ({ detail }) => detail > 1 || target.ariaBusy || target.ariaDisabled === "true" || attempt(target, work);
  return target;
}

/** `work` gets the form's values by name. */
export function onSubmit(id, work) {
  const form = byId(id), submit = form.querySelector("button");
  form.onsubmit = (event) => {
    event.preventDefault();
    const values = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
    if (!submit.ariaBusy) attempt(submit, () => work(Object.fromEntries(values), form));
  };
}

/** `about` tells it from the same button in other rows, for a screen reader. */
export const button = (label, about, work) =>
  onClick(element("button", { type: "button", ariaLabel: `${label}: ${about}` }, label), work);

/** If the focus was in the list, it stays in the task. */
export function showRows(list, rows, empty = "") {
  const hadFocus = list.contains(document.activeElement);
  list.dataset.empty = empty;
  list.replaceChildren(...rows);
  if (hadFocus) list.closest("[data-task]").focus({ preventScroll: true });
}

export const row = (content, ...buttons) =>
  element("li", {}, element("div", {}, ...content), element("div", { className: "actions" }, ...buttons));

export const chip = (tag, kind = "") => element("bdi", { className: `chip ${kind}` }, tag);
export const chips = (tags, kindOf = () => "") => element("p", { className: "chips" }, ...tags.map((tag) => chip(tag, kindOf(tag))));
export const detail = (text) => text && element("p", { className: "quiet", dir: "auto" }, text);

/** Only a web address becomes a link. */
export function postTitle({ id, text, url }) {
  const link = /^https?:\/\//i.test(url) && { href: url, target: "_blank", rel: "noopener noreferrer" };
  const title = element(link ? "a" : "span", { ...link, dir: "auto" }, text || "Without a title");
  return element("p", { className: "title" }, title, " ", element("bdi", { className: "quiet" }, `#${id}`));
}

let noticeTimer;

/** Say what was done. With `undo`, offer to take it back. It stays while it has the pointer or the focus. */
export function notify(text, undo) {
  const notice = element("div", { className: "card" }, element("span", {}, text));
  if (undo) notice.append(onClick(element("button", {}, "Undo"), undo));
  notice.append(element("p", { className: "trouble" }));
  byId("notice").replaceChildren(notice);
  clearInterval(noticeTimer);
  noticeTimer = setInterval(() => notice.matches(":hover, :focus-within") || notice.remove(), NOTICE_MS);
}

/** Resolves to whether the curator agrees. With `typed`, they have to type that first. */
export function confirm({ question, consequence, action, kind = "danger", typed }) {
  const dialog = byId("confirm"), input = byId("typed"), agree = byId("confirmed");
  write({ question, consequence, confirmed: action });
  agree.className = kind;
  byId("typed-label").hidden = !typed;
  input.value = dialog.returnValue = "";
  input.oninput = () => (agree.disabled = Boolean(typed) && input.value.trim() !== typed);
  input.oninput();
  byId("cancel").onclick = () => dialog.close();
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/**
 * A list that a route fills a page at a time. `fetchPage` gets an offset, and returns `{items, next}`.
 *
 * `reload` starts over, and outdates any answer on its way.
 */
export function pagedList(list, moreButton, fetchPage, draw, emptyText) {
  let next = null, latest;
  async function load(offset) {
    const mine = (latest = Symbol()), page = await fetchPage(offset);
    if (mine !== latest) return;
    const rows = page.items.map(draw);
    if (offset === 0) showRows(list, rows, emptyText());
    else list.append(...rows);
    next = page.next;
    if (next === null && document.activeElement === moreButton) list.closest("[data-task]").focus({ preventScroll: true });
    moreButton.hidden = next === null;
  }
  onClick(moreButton, () => load(next));
  return { reload: () => attempt(list, () => load(0)), more: () => next !== null && !list.ariaBusy && moreButton.click() };
}
