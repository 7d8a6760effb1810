// The site and the secret key that this tab's pages call the API with.
// The site is in the page's address, and in each link that has `data-keeps-site`. The key lasts as long as the tab.

const TIMEOUT_MS = 25_000; // more than the server waits for Redis

let chosenSite = new URLSearchParams(location.search).get("site") || sessionStorage.getItem("site");

export const connection = { site: chosenSite || "default", key: sessionStorage.getItem("key") || "" };

/** False while the site is `default` only because nobody has named one. */
export const isSiteChosen = () => Boolean(chosenSite);

export function connect(site, key) {
  Object.assign(connection, { site: site || "default", key });
  chosenSite = site;
  sessionStorage.setItem("key", key);
  keepSite();
}

/** A relative address, such as `dashboard#tag=bread`, with the chosen site added. */
export function withSite(address) {
  const { search, hash } = new URL(address, location.href), query = new URLSearchParams(search);
  if (!chosenSite) return address;
  query.set("site", chosenSite);
  return `${address.split(/[?#]/)[0]}?${query}${hash}`;
}

function keepSite() {
  if (!chosenSite) return;
  sessionStorage.setItem("site", chosenSite);
  history.replaceState(history.state, "", withSite(location.search + location.hash));
  for (const link of document.querySelectorAll("a[data-keeps-site]")) link.setAttribute("href", withSite(link.getAttribute("href")));
}

/**
 * Call a route under /v1/sites/SITE. The last argument can name another `site`, `key` or `timeoutMs`. With `asFile`,
 * the answer is a Blob.
 *
 * A refusal throws an error that has its `status` and `field`. A key that cannot be sent has only the `field`, which is
 * `Authorization` as for a wrong key. If the error is `unanswered`, the server may have done what was asked.
 */
export function call(method, path, body, { site = connection.site, ...options } = {}) {
  return request(method, `/${encodeURIComponent(site)}${path}`, body, options);
}

/** `{ sites, keys_required }`: the site that a key is for, or all sites on a server without keys. */
export const sitesOpenTo = (key, timeoutMs) => request("GET", "", undefined, { key, timeoutMs });

async function request(method, path, body, { key = connection.key, timeoutMs = TIMEOUT_MS, asFile }) {
  const address = new URL(`../v1/sites${path}`, import.meta.url);
  const headers = { "Content-Type": "application/json", ...authorization(key) };
  const stop = new AbortController(), timer = setTimeout(() => stop.abort(), timeoutMs);
  let response, text;
  try {
    response = await fetch(address, { method, headers, body: JSON.stringify(body), signal: stop.signal });
    if (asFile && response.ok) return await response.blob();
    text = await response.text();
  } catch {
    const cause = stop.signal.aborted ? `did not answer within ${timeoutMs / 1000} s` : "cannot be reached";
    throw failure(`the server ${cause}`, { unanswered: true });
  } finally {
    clearTimeout(timer);
  }
  return answerOf(response, text);
}

const failure = (message, details) => Object.assign(new Error(message), details);

function authorization(key) {
  const [character] = key.match(/[^ -~]/u) ?? [];
  if (!character) return key ? { Authorization: `Bearer ${key}` } : {};
  const kind = /[\p{Pi}\p{Pf}‚„]/u.test(character) ? `a smart quote, ${character}`
    : /[\p{C}\p{Z}\p{M}]/u.test(character) ? "an invisible character" : `the character ${character}`;
  const code = character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  throw failure(`the key contains ${kind} (U+${code}), which no key has: paste it again as plain text`, { field: "Authorization" });
}

/** What is not JSON comes from something in between, such as a proxy's error page or its sign-in form. */
function answerOf({ ok, status }, text) {
  let answer;
  try {
    answer = JSON.parse(text || "{}");
  } catch {
    throw failure(`the answer (HTTP ${status}) is not Tagstream's: check the proxy`, { status, unanswered: true });
  }
  if (ok) return answer;
  throw failure(answer?.detail ?? `HTTP ${status}`, { status, field: answer?.field, unanswered: status >= 500 && !answer?.detail });
}

keepSite();
