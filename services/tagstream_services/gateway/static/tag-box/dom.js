// Tags and reasons are users' text: they reach the page only as text nodes and attribute values.

export function element(name, attributes, ...children) {
  const made = document.createElement(name);
  for (const [attribute, value] of Object.entries(attributes)) made.setAttribute(attribute, value);
  made.append(...children);
  return made;
}

/** Like `replaceChildren`, but a child that stays in its order is left alone, with its focus and any click in progress. */
export function setChildren(parent, children) {
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, at) => parent.children[at] === child || parent.insertBefore(child, parent.children[at] ?? null));
}

/** The element within `parent` that has the focus, or would have it if its window were in front. */
export function focusedIn(parent) {
  const { activeElement } = parent.getRootNode();
  return parent.contains(activeElement) ? activeElement : null;
}

/** A live region would repeat a text that is set again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
