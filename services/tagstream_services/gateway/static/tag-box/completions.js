// The site's tags that match what is being typed: the list of an ARIA combobox, with manual selection.

import { onSingleClick } from "./clicks.js";
import { element, setChildren } from "./dom.js";
import { identity } from "./tag-list.js";

export const MOST_COMPLETIONS = 6;

/** The same for `Sour dough`, `sour-dough` and `sourdough`. */
const spelling = (tag) => identity(tag).replace(/(?<=\p{L})[\s_-]+(?=\p{L})/gu, "");

/** The site's own name for a tag that was typed in another spelling or as an alias, if it is among those found. */
export function siteName(typed, found) {
  const matchBy = (key) => found.find(({ tag, alias = tag }) => key(typed) === key(tag) || key(typed) === key(alias));
  return (matchBy(identity) ?? matchBy(spelling))?.tag ?? typed;
}

export class Completions {
  list = element("div", { id: "completions", part: "completions", role: "listbox", hidden: "" });
  #input;
  #take;
  #found = [];
  #options = new Map(); // by tag
  #active = null;

  constructor(input, take) {
    this.#input = input;
    this.#take = take;
    const attributes = { role: "combobox", "aria-autocomplete": "list", "aria-controls": this.list.id };
    for (const [name, value] of Object.entries(attributes)) input.setAttribute(name, value);
    this.close();
  }

  get isOpen() {
    return !this.list.hidden;
  }

  /** The tag that the arrow keys have reached, or null. */
  get active() {
    return this.#active;
  }

  siteName(typed) {
    return siteName(typed, this.#found);
  }

  show(found, words) {
    this.#found = found;
    this.#options = new Map(found.map((one, at) => [one.tag, this.#option(one, at, words)]));
    this.list.ariaLabel = words.matches;
    setChildren(this.list, [...this.#options.values()]);
    this.#setOpen(found.length > 0);
    this.activate(this.#options.has(this.#active) ? this.#active : null);
  }

  close() {
    this.#setOpen(false);
    this.activate(null);
  }

  /** One option down or up. Past either end lies the typed text. */
  move(step) {
    const stops = [null, ...this.#options.keys()];
    this.activate(stops.at((stops.indexOf(this.#active) + step) % stops.length));
  }

  activate(tag) {
    this.#active = tag;
    for (const [other, option] of this.#options) option.ariaSelected = String(other === tag);
    if (tag === null) return this.#input.removeAttribute("aria-activedescendant");
    this.#input.setAttribute("aria-activedescendant", this.#options.get(tag).id);
    this.#options.get(tag).scrollIntoView({ block: "nearest" });
  }

  #setOpen(isOpen) {
    this.list.hidden = !isOpen;
    this.#input.ariaExpanded = String(isOpen);
  }

  #option({ tag, posts, alias, description }, at, words) {
    let option = this.#options.get(tag);
    if (!option) onSingleClick((option = element("div", { role: "option", part: "completion" })), () => this.#take(tag));
    const details = [alias && `${words.alias} ${alias}`, words.posts(posts), description].filter(Boolean).join(" · ");
    option.id = `completion-${at}`;
    option.replaceChildren(element("bdi", {}, tag), " ", element("small", {}, details));
    return option;
  }
}
