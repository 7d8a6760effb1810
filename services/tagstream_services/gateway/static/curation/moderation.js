// The site's aliases, blocked and declared tags and rules: listing them, and changing them with a way back.

import { call } from "../connection.js";
import { byId, counted, element } from "../dashboard/parts.js";
import { attempt, button, chip, chips, detail, notify, row, segment, showRows } from "./ui.js";

const bounds = ({ at_least: least, at_most: most }) => (least === most ? `exactly ${most}` : least ? `${least} to ${most}` : `at most ${most}`);

// By route: each entry as its name and the body that would set it, how it is shown, and what its button says.
const KINDS = {
  aliases: {
    entries: ({ aliases }) => Object.entries(aliases).map(([tag, target]) => [tag, { target }]),
    draw: (tag, { target }) => [chip(tag), " is now ", chip(target)],
    remove: "Undo",
  },
  declared: {
    entries: ({ declared = {} }) => Object.entries(declared).map(([tag, description]) => [tag, { description }]),
    draw: (tag, { description }) => [chip(tag), detail(description)],
  },
  blocked: { entries: ({ blocked }) => blocked.map((tag) => [tag, {}]), draw: (tag) => [chip(tag)], remove: "Unblock" },
  groups: {
    entries: ({ groups = {} }) => Object.entries(groups),
    draw: (name, group) => [element("b", { dir: "auto" }, name), `: ${bounds(group)} of`, chips(group.tags)],
  },
  categories: {
    entries: ({ categories = {} }) => Object.entries(categories).map(([tag, names]) => [tag, { categories: names }]),
    draw: (tag, { categories }) => [chip(tag), ` only in ${categories.join(", ")}`],
  },
  "most-tags": {
    entries: ({ most_tags }) => (most_tags ? [["", { most_tags }]] : []),
    draw: (_, { most_tags }) => [`At most ${counted(most_tags, "tag")} on a post`],
  },
};

const isSame = (one, other) => one?.toLowerCase() === other?.toLowerCase();
const send = (kind, name, body) => call(body ? "PUT" : "DELETE", `/moderation/${kind}${name && `/${segment(name)}`}`, body);

async function refresh() {
  const moderation = await call("GET", "/moderation");
  for (const [kind, { entries, draw, remove = "Remove" }] of Object.entries(KINDS)) {
    const removal = (name) => button(remove, name || "the limit", () => change(kind, name, undefined, name ? `Removed the entry for ${name}.` : "Removed the limit."));
    showRows(byId(kind), entries(moderation).map(([name, body]) => row(draw(name, body), removal(name))));
  }
}

export const showRules = () => attempt(document.querySelector("[data-task]:not([hidden]) form .rows"), refresh);

/** Set an entry or, without a `body`, remove it. Then `moderated` is fired at the document, as it is after an undo. */
export async function change(kind, name, body, outcome) {
  const entries = KINDS[kind].entries(await call("GET", "/moderation"));
  // Renaming a tag back to an old name removes that name's alias, which is then what an undo has to restore.
  const reversed = entries.find(([other, { target }]) => body?.target && isSame(other, body.target) && isSame(target, name));
  const earlier = reversed ?? entries.find(([other]) => isSame(other, name)) ?? [name];
  async function apply(entry, text, undo) {
    await send(kind, ...entry);
    notify(text, undo);
    document.dispatchEvent(new Event("moderated"));
    await refresh();
  }
  await apply([name, body], outcome, () => apply(earlier, "Undone."));
}

export const merge = (tag, target) => change("aliases", tag, { target }, `${tag} is now ${target}.`);
export const block = (tag) => change("blocked", tag, {}, `${tag} is blocked.`);
