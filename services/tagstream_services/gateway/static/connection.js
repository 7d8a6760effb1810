// The site and the secret key that this tab's pages call the API with. The key lasts as long as the tab.

export const connection = {
  site: new URLSearchParams(location.search).get("site") || sessionStorage.getItem("site") || "default",
  key: sessionStorage.getItem("key") || "",
};

export function connect(site, key) {
  Object.assign(connection, { site, key });
  sessionStorage.setItem("site", site);
  sessionStorage.setItem("key", key);
}

/** Call a route under /v1/sites/SITE. A refusal throws an error that has its `status` and `field`. */
export async function call(method, path, body, { site, key } = connection) {
  const response = await fetch(new URL(`../v1/sites/${encodeURIComponent(site)}${path}`, import.meta.url), {
    method,
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("the server cannot be reached");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.detail ?? response.statusText), { status: response.status, field: answer.field });
}
