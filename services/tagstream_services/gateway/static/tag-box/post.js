// The post being written, read from the fields that a box's attributes name.

// For each field of a request, the attribute that holds its source's id, and the most characters that are sent.
const FIELDS = { text: ["for", 4000], body: ["body", 16_000], category: ["category", 256] };
const INLINE_FILE = /\bdata:[\w.+/-]*(?:;[\w=.+-]+){1,4},[^\s"'<>)]*/g; // a pasted image would crowd out the text

const sourceOf = (box, attribute) => box.getRootNode().getElementById?.(box.getAttribute(attribute) ?? "");

/** The first characters, none of them cut in two. */
const startOf = (text, length) => [...text.slice(0, 2 * length)].slice(0, length).join("").toWellFormed();

/** What a form field, an editable element or a group of radio buttons holds. */
function valueOf(source) {
  if (typeof source.value === "string") return source.value;
  return source.querySelector("input[type=radio]") ? source.querySelector(":checked")?.value ?? "" : source.innerHTML;
}

/** It has only the fields that are not empty. */
export function readPost(box) {
  const post = {};
  for (const [field, [attribute, length]] of Object.entries(FIELDS)) {
    const source = sourceOf(box, attribute), value = source ? valueOf(source) : "";
    if (value) post[field] = startOf(field === "body" ? value.replace(INLINE_FILE, " ") : value, length);
  }
  return post;
}

export const hasText = (post) => Boolean(post.text?.trim() || post.body?.trim());

export const isPartOfPost = (box, node) => Object.values(FIELDS).some(([name]) => sourceOf(box, name)?.contains(node));
