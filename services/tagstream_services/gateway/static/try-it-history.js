// The list of posts that this browser has taught a site. It outlasts the page, so that each can be unlearned later.
// An entry is `{ id, title, tags, before, after, sentAt, isConfirmed }`, with a confidence for each tag in `before` and `after`.

const byId = (id) => document.getElementById(id);
const copyOf = (template) => byId(template).content.firstElementChild.cloneNode(true);
const percent = (confidence) => `${Math.round(confidence * 100)}%`;
const storageKey = (site) => `taught ${new URL(".", location.href).pathname} ${site}`; // servers may share an origin

/** Newest first. */
export function entriesOf(site) {
  return JSON.parse(localStorage.getItem(storageKey(site)) ?? "[]");
}

function store(site, entries) {
  if (entries.length) localStorage.setItem(storageKey(site), JSON.stringify(entries));
  else localStorage.removeItem(storageKey(site));
}

export function forget(site, id) {
  store(site, entriesOf(site).filter((entry) => entry.id !== id));
}

export function remember(site, entry) {
  store(site, [entry, ...entriesOf(site).filter(({ id }) => id !== entry.id)]);
}

/** An entry that has been forgotten meanwhile stays so. */
export function amend(site, id, changes) {
  store(site, entriesOf(site).map((entry) => (entry.id === id ? { ...entry, ...changes } : entry)));
}

/** Items that stay keep their elements, and so their focus and their bars' motion. */
export function showEntries(entries, unlearn) {
  const list = byId("learned-posts"), items = new Map([...list.children].map((item) => [item.dataset.id, item]));
  for (const [id, item] of items) if (!entries.some((entry) => entry.id === id)) item.remove();
  entries.forEach((entry, at) => {
    const item = items.get(entry.id) ?? copyOf("learned-post"), button = item.querySelector("button");
    item.dataset.id = entry.id;
    item.querySelector("h3").textContent = entry.title;
    item.querySelector(".unconfirmed").hidden = entry.isConfirmed;
    button.ariaLabel = `Unlearn ${entry.title}`;
    button.onclick = () => unlearn(entry, button);
    showShifts(item.querySelector("ul"), entry);
    if (list.children[at] !== item) list.insertBefore(item, list.children[at] ?? null);
  });
}

function showShifts(list, { tags, before, after }) {
  while (list.children.length > tags.length) list.lastElementChild.remove();
  tags.forEach((tag, at) => {
    const row = list.children[at] ?? list.appendChild(copyOf("shift")), from = percent(before[at]), to = percent(after[at]);
    row.querySelector(".tag").textContent = tag;
    row.querySelector(".change").textContent = `${from} → ${to}`;
    row.style.setProperty("--before", from);
    row.style.setProperty("--after", to);
  });
}
