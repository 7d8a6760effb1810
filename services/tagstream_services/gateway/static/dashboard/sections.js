// Drawing what the server says of a site.

import { bar, byId, counted, duration, element, fill, milliseconds, number, percent, tagLink, write } from "./parts.js";

export function showFigures({ rate, posts, tags, latency, services }) {
  const slow = rate > 0 && rate < 1;
  write({
    rate: number(slow ? rate * 60 : rate),
    "rate-unit": slow ? "events a minute" : "events a second",
    posts: number(posts),
    tags: number(tags),
    median: milliseconds(latency?.median),
    p95: milliseconds(latency?.p95),
    "latency-note": latency?.events ? `Latency is of the latest ${counted(latency.events, "event")}, to within 10%.` : "",
    waiting: number(services.length ? Math.max(...services.map(({ waiting }) => waiting)) : null),
  });
}

export function showQuality({ quality, kept }) {
  const { tests, overall } = quality ?? {}, keptName = kept?.shown || kept?.share == null ? "kept" : "would keep";
  write({
    precision: percent(quality?.precision_at_1),
    recall: percent(quality?.recall_at_5),
    tests: tests ? `latest ${counted(tests, "test")}, ${percent(quality.abstained)} abstained` : "",
    kept: percent(kept?.share),
    "kept-name": keptName,
    overall: overall?.tests > tests
      ? `All ${counted(overall.tests, "test")}: precision ${percent(overall.precision_at_1)}, recall ${percent(overall.recall_at_5)}.`
      : "",
    "kept-note": kept?.selected ? keptNote(kept) : "",
  });
}

function keptNote({ shown, posts, selected, share, overall }) {
  const ever = overall === share ? "" : ` (${percent(overall)} of all so far)`;
  const tags = counted(selected, "selected tag");
  return shown ? `Kept is of ${tags} on the latest ${counted(posts, "post")} that came untagged${ever}.` : `Would keep is of ${tags}${ever}.`;
}

export function showApplied({ applied: { kept, removed, waiting }, connector }) {
  const all = kept + removed + waiting;
  byId("applied").hidden = !all && !connector;
  byId("connector").className = connector?.error ? "trouble" : "";
  write({
    "applied-count": `${counted(all, "tag")} so far`,
    "applied-kept": number(kept),
    "applied-removed": number(removed),
    "applied-waiting": number(waiting),
    connector: connector ? `${connector.url}: ${connectorState(connector)}` : "",
  });
}

function connectorState({ imported, idle_seconds, error }) {
  if (!imported) return "the import is not finished.";
  return `${idle_seconds == null ? "imported" : `last read ${duration(idle_seconds)} ago`}${error ? `; ${error}` : ""}.`;
}

export function showServices({ services, runtime, unreachable }) {
  write({ runtime: runtime === "kafka" ? "on Kafka, all sites" : "embedded" });
  byId("services").dataset.empty = unreachable.length ? "Unknown just now." : "Asking Kafka…";
  fill("services", services.map(({ name }) => name), (name) =>
    element("li", {}, element("h3", {}, name), element("b", {}), element("span", {})));
  services.forEach(({ state, rate, waiting, seconds_each }, at) => {
    const service = byId("services").children[at], [, speed, lag] = service.children;
    service.className = state;
    speed.textContent = state === "stuck" ? "stuck" : `${number(rate)}/s`;
    lag.textContent = waiting || !seconds_each ? `${number(waiting)} waiting` : `${milliseconds(seconds_each * 1000)} each`;
  });
}

export function showFeed(posts) {
  const seen = new Set([...byId("feed").children].map((row) => row.dataset.key));
  fill("feed", posts, (post) => {
    const row = postRow(post);
    row.dataset.key = `${post.time} ${post.id}`;
    row.classList.toggle("fresh", seen.size > 0 && !seen.has(row.dataset.key));
    return row;
  });
}

const FEED_TAGS = 10; // the most that the feed keeps of a post

function postRow({ id, time, text, tags, suggestions, held_out, abstention }) {
  const suggested = suggestions.map(({ tag, confidence, selected, chosen }) => {
    const sure = Math.min(Math.max(confidence, 0.001), 0.999); // the feed rounds it, and it is never 0 or 1
    const chip = tagLink(tag, "chip", element("small", {}, percent(sure)));
    chip.classList.toggle("right", chosen);
    chip.classList.toggle("selected", selected);
    return chip;
  });
  const chosen = tags?.map(({ tag, suggested }) => tagLink(tag, suggested ? "chip right" : "chip missed")) ?? [];
  if (chosen.length === FEED_TAGS) chosen.push(element("i", {}, `the first ${FEED_TAGS}`));
  const group = (name, chips, otherwise) => element("div", { className: `chips ${name.toLowerCase()}`, role: "group", ariaLabel: name },
    ...(chips.length ? chips : [element("i", {}, otherwise)]));
  const note = [!held_out && "already learned", new Date(time * 1000).toLocaleTimeString("en-GB")];
  return element("li", {},
    element("header", {},
      element("h3", { dir: "auto", title: `Post ${id}` }, text),
      element("time", {}, note.filter(Boolean).join(" · "))),
    group("Suggested", suggested, abstention ? `no suggestion: ${abstention}` : "no suggestion"),
    group("Chosen", chosen, tags ? "no tag chosen" : "not tagged yet"));
}

export function showTrends({ posts, trends: { window, before, rising, all_rising, new: fresh, all_new } }) {
  for (const note of document.querySelectorAll(".window")) note.textContent = window ? `latest ${counted(window, "post")}` : "";
  const unknown = posts && !window && "Unknown until the site is loaded.";
  byId("rising").dataset.empty = unknown || (before ? "No tag is used clearly more than usual." : "Too few posts to compare.");
  byId("new").dataset.empty = unknown || "None.";
  const most = Math.max(...rising.map(({ times }) => times));
  fill("rising", rising, ({ tag, times, posts, before: earlier }) => Object.assign(
    bar(tagLink(tag, ""), times / most, `${earlier ? "" : ">"}×${number(times)}`),
    { title: `${counted(posts, "post")}, and ${number(earlier)} before` }));
  fill("new", fresh, ({ tag, posts }) => tagLink(tag, "chip", element("small", {}, number(posts))));
  const steepest = all_rising > rising.length ? ` The steepest ${rising.length} of ${number(all_rising)}.` : "";
  write({
    "rising-note": before ? `Against the ${counted(before, "post")} before, for tags with 3 posts or more and a rise beyond chance.${steepest}` : "",
    "new-note": all_new > fresh.length ? `The newest ${fresh.length} of ${number(all_new)}.` : "",
  });
}

export function showLetters({ dead_letters = [], runtime, services, time: now }) {
  const none = runtime === "kafka" ? "None." : "None: the embedded runtime refuses bad input at once.";
  byId("letters").dataset.empty = runtime === "kafka" && !services.length ? "Unknown just now." : none;
  write({ "letters-window": runtime === "kafka" ? "up to 20, of all sites' newest 200" : "" });
  const letters = dead_letters.map((letter) => ({ ...letter, time: duration(now - letter.time) }));
  fill("letters", letters, ({ reason, service, post, time }) => element("li", {},
    element("p", {}, reason), element("small", {}, `${service} · ${time} ago · `, element("bdi", {}, post || "no key"))));
}

const EMPTY_CHARTS = { rate: "No events in this time", latency: "No events in this time", quality: "No newly tagged posts in this time" };

/** Without `charts`, each says `why` it is missing, since it is not known to be empty. */
export function showCharts(charts, why) {
  for (const [name, empty] of Object.entries(EMPTY_CHARTS)) {
    byId(`${name}-chart`).dataset.empty = why ?? empty;
    fill(`${name}-chart`, [charts?.[name]].filter(Boolean), (svg) =>
      new DOMParser().parseFromString(svg, "image/svg+xml").documentElement);
  }
}

const BEFORE_MERGE = "Earlier tests were judged name by name, so a post that had two of the names counts twice in them.";

export function showTag({ tag, aliases, posts, precision, selected, recall, chosen, words, words_window }) {
  write({
    "tag-name": tag,
    "tag-posts": number(posts),
    "tag-precision": percent(precision),
    "tag-selected": selected ? `of ${number(selected)} selected` : "",
    "tag-recall": percent(recall),
    "tag-chosen": chosen ? `of ${number(chosen)} chosen` : "",
    "tag-aliases": aliases.length ? `Joined with ${aliases.join(", ")}. ${BEFORE_MERGE}` : "",
    "words-window": words_window ? `stems, with their posts among the site's latest ${number(words_window)}` : "",
  });
  fill("words", words, ({ word, weight, posts }) => bar(element("bdi", {}, word), weight, number(posts)));
}
