// The chips of suggested tags, each of which can be taken or dismissed.

import { onSingleClick } from "./clicks.js";
import { element, focusedIn, setChildren, setText } from "./dom.js";

const percent = (confidence) => Math.round(confidence * 100);

export class Suggestions {
  group = element("div", { class: "suggestions", role: "group" });
  legend = element("p", { id: "legend", class: "note", part: "legend", hidden: "" });
  #note = element("p", { class: "note" });
  #chips = new Map(); // by tag
  #actions;

  /** `leave` moves the focus elsewhere, when the last chip goes. */
  constructor({ take, dismiss, leave }) {
    this.#actions = { take, dismiss, leave };
  }

  get tags() {
    return [...this.#chips.keys()];
  }

  focus() {
    this.group.querySelector("button")?.focus();
  }

  /** The note stands in for an empty list. */
  show(suggestions, note, words) {
    const focused = focusedIn(this.group), shown = suggestions.filter(({ confidence }) => percent(confidence));
    this.#chips = new Map(shown.map((suggestion) => [suggestion.tag, this.#chip(suggestion, words)]));
    setText(this.#note, note);
    setText(this.legend, words.legend);
    this.legend.hidden = !shown.length;
    setChildren(this.group, shown.length ? [...this.#chips.values()] : [this.#note]);
    if (!focused) return;
    if (focused.isConnected) focused.focus();
    else if (shown.length) this.focus();
    else this.#actions.leave();
  }

  #chip({ tag, confidence, selected, reasons = [] }, words) {
    const chip = this.#chips.get(tag) ?? this.#newChip(tag), [take, dismiss] = chip.children;
    take.className = selected ? "selected" : "";
    take.replaceChildren(
      element("bdi", {}, tag), " ", element("small", {}, `${percent(confidence)}%`),
      element("small", { class: "reason" }, reasons.length ? `${words.because} ${reasons.join(", ")}` : ""),
    );
    dismiss.ariaLabel = dismiss.title = `${words.dismiss} ${tag}`;
    return chip;
  }

  #newChip(tag) {
    const take = element("button", { type: "button", part: "suggestion", value: tag, "aria-keyshortcuts": "Delete" });
    const dismiss = element("button", { type: "button", part: "dismiss", tabindex: "-1" });
    const chip = element("span", { class: "chip" }, take, dismiss);
    const end = (action) => {
      const neighbour = (chip.nextElementSibling ?? chip.previousElementSibling)?.firstElementChild;
      if (!this.group.getRootNode().activeElement?.matches("input")) {
        if (neighbour) neighbour.focus();
        else this.#actions.leave();
      }
      chip.remove();
      this.#chips.delete(tag);
      action(tag);
    };
    onSingleClick(take, () => end(this.#actions.take));
    onSingleClick(dismiss, () => end(this.#actions.dismiss));
    take.addEventListener("keydown", (event) => event.key === "Delete" && !event.repeat && dismiss.click());
    return chip;
  }
}
