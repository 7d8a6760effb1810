// Lists of tags, and their text: a line of CSV, such as `bread, "salt, coarse"`.

export const MAX_TAGS = 100, MAX_TAG_LENGTH = 256;

const QUOTED_OR_PLAIN = /[^\S\r\n\t]*"((?:[^"]|"")*)"[^\S\r\n\t]*(?=[,，、\r\n\t]|$)|[^,，、\r\n\t]+/g;
const SEPARATOR = /[,，、\r\n\t]/;
const OPEN_QUOTE = /^\s*"(?:[^"]|"")*$/;

export const tidy = (tag) => String(tag).toWellFormed().trim().replace(/\s+/g, " ");
export const identity = (tag) => tag.normalize("NFKC").toLowerCase();
export const isTooLong = (tag) => [...tag].length > MAX_TAG_LENGTH;

export function distinct(tags) {
  const kept = new Map();
  for (const tag of tags.map(tidy)) if (tag && !kept.has(identity(tag))) kept.set(identity(tag), tag);
  return [...kept.values()];
}

export function without(tags, others) {
  const unwanted = new Set(others.map(identity));
  return tags.filter((tag) => !unwanted.has(identity(tag)));
}

/** As many as the server takes in a request. */
export const withinLimits = (tags) => tags.filter((tag) => !isTooLong(tag)).slice(0, MAX_TAGS);

export const splitTags = (text) =>
  distinct([...text.matchAll(QUOTED_OR_PLAIN)].map(([plain, quoted]) => quoted?.replaceAll('""', '"') ?? plain));

export const joinTags = (tags) =>
  tags.map((tag) => (SEPARATOR.test(tag) || tag.startsWith('"') ? `"${tag.replaceAll('"', '""')}"` : tag)).join(", ");

/** Divides what is being typed into the tags that a separator has ended, and the rest. */
export function splitTyped(text) {
  if (OPEN_QUOTE.test(text) || !SEPARATOR.test(text)) return [[], text];
  const last = [...text.matchAll(QUOTED_OR_PLAIN)].at(-1);
  const end = last && last.index + last[0].length === text.length ? last.index : text.length;
  return [splitTags(text.slice(0, end)), text.slice(end).trimStart()];
}

/** The tags of a list, of a list in JSON, or of any other text. An item may be an object with a `name`. */
export function readTags(value) {
  let list = value;
  try {
    if (typeof value === "string") list = JSON.parse(value);
  } catch {
    // It is plain text.
  }
  if (list === null || list === undefined) return [];
  return Array.isArray(list) ? distinct(list.map((item) => item?.name ?? item ?? "")) : splitTags(String(value));
}
