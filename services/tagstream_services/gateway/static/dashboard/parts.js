// What the dashboard's sections are made of. Users' text reaches the page only through `element`, and so stays text.

export const byId = (id) => document.getElementById(id);

export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** Set the text of elements by their ids. Unchanged text is left alone, so it stays selected and is not read out again. */
export function write(texts) {
  for (const [id, text] of Object.entries(texts)) if (byId(id).textContent !== text) byId(id).textContent = text;
}

const drawn = new Map();

/** Fill a list, unless it shows these items already: a redraw would take the focus from its links. */
export function fill(id, items, draw) {
  const shown = JSON.stringify(items);
  if (drawn.get(id) !== shown) byId(id).replaceChildren(...items.map(draw));
  drawn.set(id, shown);
}

export const tagAddress = (tag) => `#${new URLSearchParams({ tag })}`;
export const tagLink = (tag, className, ...more) =>
  element("a", { className, href: tagAddress(tag) }, element("bdi", {}, tag), ...more);

export function bar(label, share, figure) {
  const row = element("li", {}, label, element("span", { className: "bar" }), element("span", {}, figure));
  row.style.setProperty("--share", share);
  return row;
}

const known = (format) => (value) => (value == null ? "–" : format(value));

export const number = known((n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 }));
export const percent = known((share) => (share > 0 && share < 0.01 ? "<1%" : share > 0.99 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`));
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const milliseconds = known((ms) =>
  ms < 1 ? `${number(ms * 1000)} µs` : ms < 1000 ? `${number(ms)} ms` : `${number(ms / 1000)} s`);

const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

export function duration(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? UNITS.at(-1);
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}
