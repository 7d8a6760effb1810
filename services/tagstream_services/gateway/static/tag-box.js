// <tag-box for="ID OF THE TITLE FIELD" name="tags" site="NAME" key="PUBLISHABLE KEY"></tag-box>
// It also watches the fields whose ids are in the attributes `body` and `category`.
// Tags and reasons are users' text: they reach the page only as text nodes and attribute values.
(() => {
  if (customElements.get("tag-box")) return;

  const SERVER = new URL(".", document.currentScript.src);
  const PAUSE_MS = 120;
  const MAX_TAGS = 100, MAX_TAG = 256;
  // For each field of a request, the attribute that names its source, and the most characters that are sent.
  const FIELDS = { text: ["for", 4000], body: ["body", 16_000], category: ["category", 256] };
  const INLINE_FILE = /\bdata:[\w.+/-]*(?:;[\w=.+-]+){1,4},[^\s"'<>)]*/g; // a pasted image would crowd out the text
  const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

  const WORDS = {
    en: {
      add: "Add a tag", suggested: "Suggested tags", because: "because of", remove: "Remove",
      added: "Added", removed: "Removed", none: "No suggestions yet.",
      failed: "Suggestions are not available. You can still type tags.",
    },
    de: {
      add: "Tag hinzufügen", suggested: "Vorgeschlagene Tags", because: "wegen", remove: "Entfernen:",
      added: "Hinzugefügt:", removed: "Entfernt:", none: "Noch keine Vorschläge.",
      failed: "Vorschläge sind nicht verfügbar. Tags lassen sich weiter eintippen.",
    },
  };

  const STYLE = new CSSStyleSheet();
  STYLE.replaceSync(`
    :host { display: block; --accent: var(--tag-box-accent, #2563eb);
      --line: color-mix(in srgb, currentColor 30%, transparent); }
    :host([hidden]) { display: none; }
    * { box-sizing: border-box; }
    button, input { font: inherit; color: inherit; }
    button { max-width: 100%; cursor: pointer; overflow-wrap: anywhere; text-align: start; }
    button:focus-visible, .field:has(input:focus) { outline: 2px solid var(--accent); outline-offset: 1px; }
    .field, .suggestions { display: flex; flex-wrap: wrap; gap: .45em; }
    .field { padding: .45em; border: 1px solid var(--line); border-radius: .6em; cursor: text; }
    .chosen { display: contents; }
    .chosen button { padding: .25em .65em; border: 1px solid transparent; border-radius: .4em;
      background: color-mix(in srgb, var(--accent) 18%, transparent); }
    .chosen button::after { content: "\\d7"; margin-inline-start: .45em; }
    input { flex: 1 1 8em; min-width: 0; padding: .3em .35em; border: 0; outline: 0; background: none; }
    .suggestions { margin-top: .6em; min-height: 3.3em; align-items: stretch; }
    .suggestions button { padding: .35em .75em; border: 1px dashed var(--line); border-radius: .6em; background: none; }
    .suggestions button.selected { border: 1px solid var(--accent); }
    .suggestions button:hover { background: color-mix(in srgb, var(--accent) 10%, transparent); }
    bdi { font-weight: 600; }
    small, .note { font-size: .8em; opacity: .78; }
    .reason { display: block; }
    .note { margin: .3em 0; }
    .spoken { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
    @media (max-width: 30em) { .suggestions button { flex: 1 1 40%; } }
    @media (pointer: coarse) { button, input { min-height: 44px; } }
  `);

  function element(name, attributes, ...children) {
    const made = document.createElement(name);
    for (const [attribute, value] of Object.entries(attributes)) made.setAttribute(attribute, value);
    made.append(...children);
    return made;
  }

  const tidy = (tag) => tag.trim().replace(/\s+/g, " ");
  const identity = (tag) => tag.normalize("NFKC").toLowerCase();

  /** The first characters, none of them cut in two. */
  const startOf = (text, length) => [...text.slice(0, 2 * length)].slice(0, length).join("");

  /** What a form field, an editable element or a group of radio buttons holds. */
  function valueOf(source) {
    if (typeof source.value === "string") return source.value;
    return source.querySelector("input[type=radio]") ? source.querySelector(":checked")?.value ?? "" : source.innerHTML;
  }

  function distinct(tags) {
    const kept = new Map();
    for (const tag of tags.map(tidy)) if (tag && !kept.has(identity(tag))) kept.set(identity(tag), tag);
    return [...kept.values()].slice(0, MAX_TAGS);
  }

  class TagBox extends HTMLElement {
    static formAssociated = true;

    #internals = this.attachInternals();
    #chosenList = element("span", { class: "chosen" });
    #input = element("input", { part: "input", maxlength: MAX_TAG, autocapitalize: "none", enterkeyhint: "enter" });
    #offers = element("div", { class: "suggestions", role: "group" });
    #status = element("div", { class: "spoken", role: "status" });
    #chosen = null;
    #asked = 0;
    #timer;
    #connection;

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      const field = element("div", { class: "field", part: "field" }, this.#chosenList, this.#input);
      root.adoptedStyleSheets = [STYLE];
      root.append(field, this.#offers, this.#status);
      root.addEventListener("keydown", (event) => this.#onKey(event));
      field.addEventListener("click", (event) => event.target === field && this.focus());
      this.addEventListener("click", (event) => event.composedPath()[0] === this && this.focus()); // from a label
      this.#input.addEventListener("input", () => this.#fillForm());
    }

    connectedCallback() {
      this.#internals.role = "group";
      this.#input.placeholder = this.#input.ariaLabel = this.#words.add;
      this.#offers.ariaLabel = this.#words.suggested;
      // Listening on the root also finds a field that is parsed, or replaced, later.
      this.#connection = new AbortController();
      const { signal } = this.#connection;
      const isWatched = (target) => Object.values(FIELDS).some(([name]) => this.#source(name)?.contains(target));
      const onInput = (event) => event.target !== this && isWatched(event.target) && this.#askSoon();
      this.getRootNode().addEventListener("input", onInput, { signal });
      this.tags = this.#chosen ?? this.#initial;
    }

    disconnectedCallback() {
      this.#connection.abort();
      clearTimeout(this.#timer);
    }

    formResetCallback() {
      this.tags = this.#initial;
    }

    /** The chosen tags, with one that is typed but not yet entered. */
    get tags() {
      return distinct([...(this.#chosen ?? []), this.#input.value]);
    }

    set tags(tags) {
      this.#input.value = "";
      this.#choose(tags);
    }

    focus() {
      this.#input.focus();
    }

    /** Ask now, as after a script has changed a field. */
    async refresh() {
      clearTimeout(this.#timer);
      const turn = ++this.#asked;
      const post = this.#post;
      let suggestions = [], note = "";
      if (post.text?.trim() || post.body?.trim()) {
        try {
          suggestions = await this.#ask(post);
          note = this.#words.none;
        } catch (error) {
          console.warn(`tag-box: ${error.message}`);
          note = this.#words.failed;
        }
      }
      if (turn === this.#asked) this.#offer(suggestions, note); // otherwise it answers an older text
    }

    #source(attribute) {
      return this.getRootNode().getElementById?.(this.getAttribute(attribute) ?? "");
    }

    get #post() {
      const post = {};
      for (const [field, [attribute, length]] of Object.entries(FIELDS)) {
        const source = this.#source(attribute), value = source ? valueOf(source) : "";
        if (value) post[field] = startOf(field === "body" ? value.replace(INLINE_FILE, " ") : value, length);
      }
      return post;
    }

    get #initial() {
      return JSON.parse(this.getAttribute("value") || "[]");
    }

    get #words() {
      return WORDS[this.closest("[lang]")?.lang.slice(0, 2).toLowerCase()] ?? WORDS.en;
    }

    #askSoon() {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.refresh(), PAUSE_MS);
    }

    async #ask(post) {
      const site = encodeURIComponent(this.getAttribute("site") || "default"), key = this.getAttribute("key");
      const limit = Number(this.getAttribute("limit") || 5);
      const response = await fetch(new URL(`v1/sites/${site}/suggest`, SERVER), {
        method: "POST",
        headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
        body: JSON.stringify({ ...post, tags: this.#chosen, limit, explain: true }),
        signal: AbortSignal.timeout(10_000),
      });
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.detail);
      return answer.suggestions;
    }

    #offer(suggestions, note) {
      const before = [...this.#offers.children], focused = before.indexOf(this.shadowRoot.activeElement);
      const kept = new Map(before.map((chip) => [chip.value, chip]));
      const chips = suggestions.map((suggestion) => this.#chip(suggestion, kept.get(suggestion.tag)));
      // Chips that stay in place are left alone, so that a click in progress still lands.
      if (chips.length && chips.length === before.length && chips.every((chip, at) => chip === before[at])) return;
      this.#offers.replaceChildren(...(chips.length ? chips : [element("p", { class: "note" }, note)]));
      if (focused >= 0) (chips.includes(before[focused]) ? before[focused] : chips[0] ?? this).focus();
      this.#say(chips.length ? `${this.#words.suggested}: ${chips.map((chip) => chip.value).join(", ")}` : note);
    }

    #chip({ tag, confidence, selected, reasons = [] }, chip) {
      chip ??= element("button", { type: "button", part: "suggestion", value: tag });
      const reason = reasons.length ? `${this.#words.because} ${reasons.join(", ")}` : "";
      chip.className = selected ? "selected" : "";
      chip.replaceChildren(
        element("bdi", {}, tag), " ", element("small", {}, `${Math.round(confidence * 100)}%`),
        element("small", { class: "reason" }, reason),
      );
      chip.onclick = () => {
        (chip.nextElementSibling ?? chip.previousElementSibling ?? this).focus();
        chip.remove();
        this.#change([...this.#chosen, tag], `${this.#words.added} ${tag}`);
      };
      return chip;
    }

    #choose(tags) {
      this.#asked++; // a reply on its way knows nothing of these tags
      this.#chosen = distinct(tags);
      this.#chosenList.replaceChildren(...this.#chosen.map((tag) => {
        const label = `${this.#words.remove} ${tag}`;
        const chip = element("button", { type: "button", part: "tag", "aria-label": label }, element("bdi", {}, tag));
        chip.onclick = () => {
          this.focus();
          this.#change(this.#chosen.filter((other) => other !== tag), `${this.#words.removed} ${tag}`);
        };
        return chip;
      }));
      this.#fillForm();
      this.#askSoon();
    }

    #change(tags, announcement) {
      this.#choose(tags);
      this.#say(announcement);
      this.dispatchEvent(new Event("change", { bubbles: true }));
    }

    #fillForm() {
      const data = new FormData();
      for (const tag of this.tags) data.append(this.getAttribute("name") || "tags", tag);
      this.#internals.setFormValue(data);
    }

    #say(message) {
      if (this.#status.textContent !== message) this.#status.textContent = message;
    }

    #onKey(event) {
      if (event.isComposing) return;
      const input = this.#input, typed = tidy(input.value);
      if (event.target !== input) {
        if (event.key === "Escape") return this.focus();
        if (!(event.key in STEPS)) return;
        const stops = [...this.shadowRoot.querySelectorAll("button, input")];
        stops[stops.indexOf(event.target) + STEPS[event.key]]?.focus();
      } else if (event.key === "Enter" && typed) {
        input.value = "";
        this.#change([...this.#chosen, typed], `${this.#words.added} ${typed}`);
      } else if (event.key === "Backspace" && !input.value && !event.repeat) {
        this.#chosenList.lastElementChild?.click();
      } else if (event.key === "ArrowDown") {
        this.#offers.querySelector("button")?.focus();
      } else {
        return;
      }
      event.preventDefault();
    }
  }

  customElements.define("tag-box", TagBox);
})();
