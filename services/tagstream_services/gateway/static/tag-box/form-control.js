// What a form expects of a field: its value, validity, reset, `disabled` and `required`, and restoring after Back.

import { SiteInput } from "./site-input.js";
import { MAX_TAG_LENGTH, MAX_TAGS, isTooLong, readTags } from "./tag-list.js";

export class FormControl {
  #box;
  #internals;
  #editor;
  #onLoad;
  #siteInput = null;
  #restored = null; // the tags that the page had before Back
  #isDisabledByForm = false;

  /** `onLoad` gets tags that come from the page or the browser, and `onAttributes` hears of the input's attributes. */
  constructor(box, editor, { onLoad, onAttributes }) {
    this.#box = box;
    this.#editor = editor;
    this.#onLoad = onLoad;
    this.#internals = box.attachInternals();
    this.#internals.role = "group";
    // A script that runs early meets the box before its input is parsed.
    new MutationObserver(() => (this.findInput(), onAttributes()))
      .observe(box, { childList: true, subtree: true, attributeFilter: ["disabled", "readonly", "required"] });
  }

  get internals() {
    return this.#internals;
  }

  get label() {
    return this.#siteInput?.label;
  }

  get initialTags() {
    return this.#siteInput?.initialTags ?? readTags(this.#box.getAttribute("value"));
  }

  get isLocked() {
    const input = this.#siteInput?.element;
    return this.#isDisabled || this.#box.hasAttribute("readonly") || Boolean(input?.readOnly);
  }

  get isRequired() {
    return this.#box.hasAttribute("required") || Boolean(this.#siteInput?.element.required);
  }

  /** Takes over an input that has appeared in the box, with whatever the author has typed into it. */
  findInput() {
    const input = this.#box.querySelector("input");
    if (input === (this.#siteInput?.element ?? null)) return;
    const focus = () => this.#editor.input.focus();
    this.#siteInput = input && new SiteInput(input, { onEdit: () => this.readInput(), onFocus: focus });
    if (!input) return;
    const wasFocused = input.getRootNode().activeElement === input, { isDirty } = this.#siteInput;
    const tags = this.#siteInput.read(), isTyping = wasFocused && isDirty && input.value.trim().endsWith(tags.at(-1));
    if (this.#box.hasAttribute("disabled")) input.disabled = true;
    if (isTyping) this.#onLoad(tags.slice(0, -1), tags.at(-1) + input.value.match(/\s*$/)[0]);
    else this.#onLoad(isDirty ? tags : this.#restored ?? tags);
    if (wasFocused) focus();
  }

  /** Catches up with a value that was set without an event. */
  readInput() {
    if (this.#siteInput?.wasEdited) this.#onLoad(this.#siteInput.read());
  }

  /** What the author has typed into the site's input while the script was loading is newer than these. */
  restore(tags) {
    this.#restored = tags;
    if (this.#siteInput?.isDirty) this.readInput();
    else this.#onLoad(tags);
  }

  setDisabled(isDisabled) {
    this.#isDisabledByForm = isDisabled;
  }

  /** The box's own attribute holds for the site's input too. */
  disableInput(isDisabled) {
    if (this.#siteInput) this.#siteInput.element.disabled = isDisabled;
  }

  setValue(tags, rejected) {
    const data = new FormData(), name = (attribute, usual) => this.#box.getAttribute(attribute) || usual;
    if (!this.#isDisabled) {
      if (!this.#siteInput?.element.name) for (const tag of tags) data.append(name("name", "tags"), tag);
      for (const tag of rejected) data.append(name("rejected-name", "rejected_tags"), tag);
    }
    this.#internals.setFormValue(data, JSON.stringify({ tags, rejected }));
    this.#siteInput?.write(tags);
  }

  /** Stops the form for `violations` of the site's rules, and for what the box can tell by itself. Returns the latter. */
  validate(tags, violations, words) {
    const pastLimits = [
      ...(tags.length > MAX_TAGS ? [words.tooMany(MAX_TAGS)] : []),
      ...(tags.some(isTooLong) ? [words.tooLong(MAX_TAG_LENGTH)] : []),
    ];
    const valueMissing = this.isRequired && !tags.length, broken = [...pastLimits, ...violations];
    const message = broken.join(" ") || words.required;
    this.#internals.setValidity(this.isLocked ? {} : { valueMissing, customError: broken.length > 0 }, message, this.#editor.input);
    return pastLimits;
  }

  /** It comes from the site's input if there is one, where the site's scripts listen, and bubbles through the box. */
  dispatchChange() {
    (this.#siteInput?.element ?? this.#box).dispatchEvent(new Event("change", { bubbles: true }));
  }

  get #isDisabled() {
    return this.#isDisabledByForm || Boolean(this.#siteInput?.element.disabled);
  }
}
