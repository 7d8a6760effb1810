// The site's own input inside a box. It stays the form's field, so a post has the same value with the script or without.

import { joinTags, readTags, splitTags } from "./tag-list.js";

const tagsOf = (text) => (text.startsWith("[") ? readTags(text) : splitTags(text)); // `null` is a tag here, and not JSON

export class SiteInput {
  #known = ""; // its value, as last read or written

  /** `onEdit` is called when a script or the browser has set its value, and `onFocus` when it gets the focus. */
  constructor(input, { onEdit, onFocus }) {
    this.element = input;
    input.tabIndex = -1;
    input.ariaHidden = "true";
    input.addEventListener("focus", onFocus);
    for (const type of ["input", "change"]) input.addEventListener(type, () => this.wasEdited && onEdit());
  }

  get wasEdited() {
    return this.element.value !== this.#known;
  }

  /** Whether the author, or the browser going back to the page, has changed what the site put there. */
  get isDirty() {
    return this.element.value !== this.element.defaultValue;
  }

  get initialTags() {
    return tagsOf(this.element.defaultValue);
  }

  get label() {
    return [...(this.element.labels ?? [])].map((label) => label.textContent.trim()).join(" ");
  }

  read() {
    return tagsOf((this.#known = this.element.value));
  }

  /** Tags that are already there keep the site's own spelling of the list. */
  write(tags) {
    if (joinTags(tags) === joinTags(tagsOf(this.#known))) return;
    // React replaces the element's own setter, and ignores a value that went through it.
    Reflect.set(HTMLInputElement.prototype, "value", (this.#known = joinTags(tags)), this.element);
    this.element.dispatchEvent(new Event("input", { bubbles: true }));
  }
}
