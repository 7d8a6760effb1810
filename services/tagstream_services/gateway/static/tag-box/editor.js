// The chosen tags and the input beside them: typing, pasting, completing and removing. It knows no form.

import { onSingleClick, whenReleased } from "./clicks.js";
import { Completions, siteName } from "./completions.js";
import { element, focusedIn, setChildren } from "./dom.js";
import { LatestRequest } from "./server.js";
import { distinct, splitTags, splitTyped, tidy, without } from "./tag-list.js";

const MOST_LOOKED_UP = 10; // of one paste
const IME_KEY_CODE = 229; // Safari ends a composition before the keydown of the Enter that confirms it

export class Editor {
  input = element("input", { part: "input", autocomplete: "off", autocapitalize: "none", enterkeyhint: "enter" });
  #chips = element("span", { class: "chosen" });
  field = element("div", { class: "field", part: "field" }, this.#chips, this.input);
  completions = new Completions(this.input, (tag) => this.add([tag]));
  #chosen = [];
  #owner;
  #lookup = new LatestRequest(() => this.#owner.lookUp(tidy(this.input.value)), (found) => this.#complete(found ?? []));

  /**
   * The owner gives `words()`, `lookUp(text)` for tags that may join the chosen ones, and `lookUpAny(text)`. It hears of
   * the author's work through `onTyping()` and `onChange(announcement)`, and `onArrowDown()` when there is no
   * completion to go to.
   */
  constructor(owner) {
    this.#owner = owner;
    this.field.addEventListener("click", (event) => event.target === this.field && this.input.focus());
    this.input.addEventListener("input", (event) => this.#onInput(event));
    this.input.addEventListener("compositionend", (event) => this.#onInput(event));
    this.input.addEventListener("keydown", (event) => this.#onKey(event));
    this.input.addEventListener("paste", (event) => this.#onPaste(event));
    this.input.addEventListener("blur", () => this.#onBlur());
  }

  get chosen() {
    return this.#chosen;
  }

  /** The chosen tags, with any that is typed but not yet entered. */
  get tags() {
    return distinct([...this.#chosen, ...this.#typed]);
  }

  /** Tells the owner nothing. */
  set(chosen, typed = "") {
    this.#showChosen(chosen);
    if (this.input.value !== typed) this.input.value = typed;
    this.stopCompleting();
  }

  /** Whatever was typed gives way to `typed`, since it was the start of one of these tags. */
  add(tags, typed = "") {
    const added = without(distinct(tags), this.#chosen);
    this.set([...this.#chosen, ...added], typed);
    if (added.length) this.#owner.onChange(`${this.#owner.words().added} ${added.join(", ")}`);
    else this.#owner.onTyping();
  }

  /** Turns what is typed, or the completion that was reached, into a chosen tag. */
  enter() {
    if (this.completions.active !== null) this.add([this.completions.active]);
    else if (this.input.value) this.#addTyped(this.#typed);
  }

  stopCompleting() {
    this.#lookup.cancel();
    this.completions.close();
  }

  get #typed() {
    return splitTags(this.input.value);
  }

  /** A quick typist is ahead of the completions, so a tag that they did not have is looked up afterwards. */
  async #addTyped(tags, rest = "") {
    this.add(tags.map((tag) => this.completions.siteName(tag)), rest);
    for (const tag of tags.slice(0, MOST_LOOKED_UP)) {
      const name = this.#chosen.includes(tag) ? siteName(tag, await this.#owner.lookUpAny(tag).catch(() => [])) : tag;
      if (name === tag || !this.#chosen.includes(tag)) continue;
      this.#showChosen(this.#chosen.map((one) => (one === tag ? name : one)));
      this.#owner.onChange(`${this.#owner.words().added} ${name}`);
    }
  }

  #showChosen(chosen) {
    const chips = new Map([...this.#chips.children].map((chip) => [chip.value, chip]));
    this.#chosen = distinct(chosen);
    setChildren(this.#chips, this.#chosen.map((tag) => chips.get(tag) ?? this.#chip(tag)));
  }

  #chip(tag) {
    const { remove, removed } = this.#owner.words();
    const chip = element("button", { type: "button", part: "tag", value: tag, "aria-label": `${remove} ${tag}` });
    chip.append(element("bdi", {}, tag));
    onSingleClick(chip, () => {
      this.input.focus();
      this.set(without(this.#chosen, [tag]), this.input.value);
      this.#owner.onChange(`${removed} ${tag}`);
    });
    return chip;
  }

  #complete(found) {
    if (focusedIn(this.input)) this.completions.show(found, this.#owner.words());
  }

  /** Commas are found here and not by their key, which a phone's keyboard does not report. */
  #onInput({ isComposing }) {
    const [ended, rest] = isComposing ? [[], this.input.value] : splitTyped(this.input.value);
    if (rest === this.input.value) this.#owner.onTyping();
    else this.#addTyped(ended, rest);
    this.completions.activate(null);
    if (tidy(rest)) this.#lookup.soon();
    else this.stopCompleting();
  }

  /** The input itself would join pasted lines into one. */
  #onPaste(event) {
    const { value, selectionStart, selectionEnd } = this.input;
    const text = value.slice(0, selectionStart) + event.clipboardData.getData("text") + value.slice(selectionEnd);
    if (!splitTyped(text)[0].length) return;
    event.preventDefault();
    this.#addTyped(splitTags(text));
  }

  #onBlur() {
    this.#lookup.cancel();
    whenReleased(() => {
      if (this.completions.active !== null && document.hasFocus()) this.enter();
      this.completions.close();
    });
  }

  #onKey(event) {
    if (event.isComposing || event.keyCode === IME_KEY_CODE) return;
    const { key, repeat } = event, { value } = this.input, { isOpen } = this.completions;
    if (key === "Enter" && value) {
      this.enter();
    } else if (key === "Backspace" && !value && !repeat) {
      this.#chips.lastElementChild?.click();
    } else if (key === "Escape" && isOpen) {
      event.stopPropagation(); // or it would also close a dialog around the form
      this.stopCompleting();
    } else if ((key === "ArrowDown" || key === "ArrowUp") && isOpen) {
      this.completions.move(key === "ArrowDown" ? 1 : -1);
    } else if (key === "ArrowDown" && event.altKey) {
      this.#lookup.now();
    } else if (key === "ArrowDown") {
      this.#owner.onArrowDown();
    } else {
      return;
    }
    event.preventDefault();
  }
}
