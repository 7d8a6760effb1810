// <tag-box for="ID OF THE TITLE" site="NAME" key="PUBLISHABLE KEY"><input name="tags"></tag-box>
// The element, which joins the editor, the suggestions and the form. docs/guides/tag-box.md says how to use it.

import { whenReleased } from "./clicks.js";
import { MOST_COMPLETIONS } from "./completions.js";
import { element, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { FormControl } from "./form-control.js";
import { hasText, isPartOfPost, readPost } from "./post.js";
import { LatestRequest, callServer } from "./server.js";
import STYLE from "./style.css" with { type: "css" };
import { Suggestions } from "./suggestions.js";
import { MAX_TAGS, distinct, isTooLong, readTags, withinLimits, without } from "./tag-list.js";
import { wordsFor } from "./words.js";

const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

class TagBox extends HTMLElement {
  static formAssociated = true;
  static observedAttributes = ["disabled", "readonly", "required"];

  #editor = new Editor({
    words: () => wordsFor(this),
    lookUp: (text) => this.#lookUp(text, this.#editor.chosen),
    lookUpAny: (text) => this.#lookUp(text, []),
    onTyping: () => this.#onTyping(),
    onChange: (announcement) => this.#onChange(announcement),
    onArrowDown: () => this.#suggestions.focus(),
  });
  #suggestions = new Suggestions({
    take: (tag) => this.#editor.add([tag]),
    dismiss: (tag) => this.#dismiss(tag),
    leave: () => this.focus(),
  });
  #control = new FormControl(this, this.#editor, {
    onLoad: (tags, typed) => this.#load(tags, typed),
    onAttributes: () => this.#update(),
  });
  #controls = element("fieldset", { role: "none" });
  #problems = element("p", { id: "problems", part: "problems", "aria-live": "polite" });
  #status = element("div", { class: "spoken", role: "status" });
  #suggest = new LatestRequest(() => this.#askForSuggestions(), (answer) => this.#offer(answer));
  #checkTyped = new LatestRequest(() => this.#askAboutRules(), (answer) => this.#judge(answer));
  #rejected = null;
  #violations = [];
  #judged = ""; // the tags and the category that the violations are of
  #hasTags = false;
  #connection;

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open", delegatesFocus: true }); // Firefox wants an invalid field focusable
    const editor = this.#editor, suggestions = this.#suggestions;
    root.adoptedStyleSheets = [STYLE];
    this.#controls.append(editor.field, editor.completions.list, this.#problems, suggestions.group, suggestions.legend);
    root.append(this.#controls, this.#status, element("slot", {}));
    editor.input.setAttribute("aria-describedby", this.#problems.id);
    root.addEventListener("keydown", (event) => event.target.matches("button") && this.#onChipKey(event));
    // A press moves no focus. Safari gives a button none, which would count as leaving the box, and from a blank spot
    // it would be delegated to the first tag's button.
    root.addEventListener("mousedown", (event) => event.target !== editor.input && event.preventDefault());
    this.#controls.addEventListener("focusin", () => this.#control.readInput());
    this.#controls.addEventListener("focusout", (event) => this.#onFocusOut(event));
    this.addEventListener("click", (event) => event.composedPath()[0] === this && this.focus()); // from a label
  }

  connectedCallback() {
    this.#connection = new AbortController();
    const listen = (target, type, listener) => target.addEventListener(type, listener, { signal: this.#connection.signal });
    // Listening on the root also finds a field that is parsed, or replaced, later.
    for (const type of ["input", "change"]) {
      listen(this.getRootNode(), type, ({ target }) => !this.contains(target) && isPartOfPost(this, target) && this.#update());
    }
    // By these events the page is parsed, the browser has restored its fields, or the network is back.
    for (const type of ["DOMContentLoaded", "pageshow", "online"]) {
      listen(window, type, () => (this.#control.readInput(), this.#update()));
    }
    this.#rejected ??= readTags(this.getAttribute("rejected"));
    this.#control.findInput();
    if (!this.#hasTags) this.#load(this.#control.initialTags);
    this.#takeEarlyProperties();
    this.#update();
  }

  disconnectedCallback() {
    this.#connection.abort();
    this.#suggest.cancel();
    this.#checkTyped.cancel();
    this.#editor.stopCompleting();
  }

  attributeChangedCallback(name, _, value) {
    if (name === "disabled") this.#control.disableInput(value !== null);
    if (this.#hasTags) this.#update();
  }

  formDisabledCallback(isDisabled) {
    this.#control.setDisabled(isDisabled);
    if (this.#hasTags) this.#update();
  }

  formResetCallback() {
    this.#rejected = readTags(this.getAttribute("rejected"));
    this.#load(this.#control.initialTags);
  }

  formStateRestoreCallback(state) {
    if (typeof state !== "string") return; // saved by release 0.1.0's script
    const { tags, rejected } = JSON.parse(state);
    this.#rejected = rejected;
    this.#control.restore(tags);
    this.#update();
  }

  /** The chosen tags, with one that is typed but not yet entered. */
  get tags() {
    this.#control.readInput();
    return this.#editor.tags;
  }

  set tags(tags) {
    this.#control.readInput();
    this.#load(readTags(tags));
  }

  /** The suggestions that were dismissed, and not chosen after all. */
  get rejectedTags() {
    return without(this.#rejected ?? [], this.#editor.tags);
  }

  set rejectedTags(tags) {
    this.#rejected = readTags(tags);
    this.#update();
  }

  get disabled() { return this.hasAttribute("disabled"); }
  set disabled(value) { this.toggleAttribute("disabled", Boolean(value)); }
  get required() { return this.hasAttribute("required"); }
  set required(value) { this.toggleAttribute("required", Boolean(value)); }
  get validity() { return this.#control.internals.validity; }
  get validationMessage() { return this.#control.internals.validationMessage; }
  checkValidity() { return this.#control.internals.checkValidity(); }
  reportValidity() { return this.#control.internals.reportValidity(); }

  focus() {
    this.#editor.input.focus();
  }

  /** Ask now, as after a script has changed a field. */
  async refresh() {
    this.#control.readInput();
    this.#render();
    await this.#suggest.now();
  }

  /** A page's script may have set these before this one arrived, which hides the accessors. */
  #takeEarlyProperties() {
    for (const name of ["tags", "rejectedTags", "disabled", "required"].filter((name) => Object.hasOwn(this, name))) {
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
  }

  #load(tags, typed) {
    this.#hasTags = true;
    this.#editor.set(tags, typed);
    this.#update();
  }

  #onTyping() {
    this.#render();
    this.#checkTyped.soon();
  }

  #onChange(announcement) {
    this.#update();
    setText(this.#status, announcement);
    this.#control.dispatchChange();
  }

  #dismiss(tag) {
    this.#rejected = distinct([...this.rejectedTags, tag]).slice(-MAX_TAGS);
    this.#update();
    setText(this.#status, `${wordsFor(this).dismissed} ${tag}`);
    this.dispatchEvent(new CustomEvent("dismiss", { bubbles: true, detail: { tag } }));
  }

  #update() {
    this.#render();
    if (this.isConnected) this.#suggest.soon();
  }

  #render() {
    const control = this.#control, { input, tags } = this.#editor, words = wordsFor(this);
    // Only a verdict on these very tags stops the form. An older one stays in view until its successor comes.
    const pastLimits = control.validate(tags, this.#judged === this.#subject(tags) ? this.#violations : [], words);
    control.setValue(tags, this.rejectedTags);
    setText(this.#problems, control.isLocked ? "" : [...pastLimits, ...this.#violations].join(" "));
    this.#controls.disabled = control.isLocked;
    this.#suggestions.group.ariaLabel = words.suggested;
    input.placeholder = words.add;
    input.ariaLabel = control.label || words.add;
    input.ariaRequired = String(control.isRequired);
    input.ariaInvalid = String(this.validity.customError);
  }

  #subject(tags) {
    return JSON.stringify([tags, readPost(this).category]);
  }

  async #lookUp(text, chosen) {
    if (isTooLong(text)) return [];
    const query = new URLSearchParams({ q: text, limit: MOST_COMPLETIONS });
    if (this.hasAttribute("category")) query.set("category", readPost(this).category ?? "");
    for (const tag of withinLimits(chosen)) query.append("chosen", tag);
    return (await callServer(this, `tags?${query}`)).tags;
  }

  async #askForSuggestions() {
    const post = readPost(this), { chosen } = this.#editor, subject = this.#subject(chosen);
    if (this.#control.isLocked) return {};
    if (!hasText(post)) return this.#isBlankForm ? {} : this.#askAboutRules();
    const options = { limit: Number(this.getAttribute("limit") || 5), explain: true };
    const tags = { tags: withinLimits(chosen), rejected_tags: withinLimits(this.rejectedTags) };
    return { ...(await callServer(this, "suggest", { ...post, ...tags, ...options })), subject };
  }

  async #askAboutRules() {
    const { tags } = this.#editor, subject = this.#subject(tags), { category } = readPost(this);
    const { violations } = await callServer(this, "suggest", { text: "", category, tags: withinLimits(tags) });
    return { violations, subject };
  }

  /** Whether there is a text to wait for, and the tags are still those that the page came with. */
  get #isBlankForm() {
    const isUntouched = this.#subject(this.#editor.tags) === this.#subject(this.#control.initialTags);
    return isUntouched && (this.hasAttribute("for") || this.hasAttribute("body"));
  }

  #offer(answer) {
    const words = wordsFor(this), asked = hasText(readPost(this)) && !this.#control.isLocked;
    const note = asked ? (answer ? words.none : words.failed) : "", before = this.#suggestions.tags.join();
    this.#suggestions.show(answer?.suggestions ?? [], note, words);
    const { tags } = this.#suggestions;
    if (!tags.length) setText(this.#status, note);
    else if (tags.join() !== before) setText(this.#status, `${words.suggested}: ${tags.join(", ")}`);
    if (answer?.subject && answer.subject !== this.#subject(this.#editor.tags)) this.#checkTyped.soon();
    else this.#judge(answer);
  }

  /** Without an answer no rule is held against the author. */
  #judge(answer) {
    [this.#violations, this.#judged] = [answer?.violations ?? [], answer?.subject];
    this.#render();
  }

  #onFocusOut({ relatedTarget }) {
    const hasLeft = () => !this.shadowRoot.activeElement; // a switch to another window is not leaving
    if (!this.shadowRoot.contains(relatedTarget) && !this.contains(relatedTarget)) {
      whenReleased(() => hasLeft() && this.#editor.enter());
    }
  }

  #onChipKey(event) {
    if (event.key === "Escape") {
      event.stopPropagation();
      this.focus();
    } else if (event.key in STEPS) {
      const stops = [...this.shadowRoot.querySelectorAll("button:not([tabindex]), input")];
      stops[stops.indexOf(event.target) + STEPS[event.key]]?.focus();
    } else if (!(event.key === "Enter" && event.repeat)) { // a held key would take one chip after another
      return;
    }
    event.preventDefault();
  }
}

if (!customElements.get("tag-box")) customElements.define("tag-box", TagBox);
