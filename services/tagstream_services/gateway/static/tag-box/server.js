// Requests to Tagstream, and their retries.

const PAUSE_MS = 120, TIMEOUT_MS = 10_000, FIRST_RETRY_MS = 1000, LONGEST_RETRY_MS = 10_000;

// A module has no `currentScript`, and a classic script may not mention `import.meta`. A stack trace serves both.
const SCRIPT = document.currentScript?.src || new Error().stack.match(/https?:\/\/\S+(?=:\d+:\d+)/)?.[0];

/** Calls a route of the box's site, by POST if there is a body. A refusal throws an error that has its `status`. */
export async function callServer(box, route, body) {
  const server = box.getAttribute("server")?.replace(/\/?$/, "/"), key = box.getAttribute("key");
  const site = encodeURIComponent(box.getAttribute("site") || "default");
  const response = await fetch(new URL(`v1/sites/${site}/${route}`, new URL(server ?? SCRIPT, document.baseURI)), {
    method: body ? "POST" : "GET",
    headers: { ...(body && { "Content-Type": "application/json" }), ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.ok) return response.json();
  const { detail = `HTTP ${response.status}` } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail), { status: response.status });
}

/** These say that the box's attributes are wrong, which no retry mends. */
const isPermanent = (error) => [400, 401, 403, 413, 422].includes(error.status);

/** A request whose latest answer alone is shown. After a failure it is sent again, at growing intervals. */
export class LatestRequest {
  #send;
  #show;
  #turn = 0;
  #timer;
  #retryMs = FIRST_RETRY_MS;

  /** `show` gets what `send` resolves to, or null if it failed. */
  constructor(send, show) {
    this.#send = send;
    this.#show = show;
  }

  /** After a pause in typing. */
  soon(pauseMs = PAUSE_MS) {
    this.cancel();
    this.#timer = setTimeout(() => this.now(), pauseMs);
  }

  async now() {
    this.cancel();
    const turn = this.#turn;
    let answer = null, failure = null;
    try {
      answer = await this.#send();
    } catch (error) {
      console.warn(`tag-box: ${(failure = error).message}`);
    }
    if (turn !== this.#turn) return;
    if (failure && !isPermanent(failure)) this.soon(this.#retryMs * (1 - Math.random() / 2));
    this.#retryMs = failure ? Math.min(2 * this.#retryMs, LONGEST_RETRY_MS) : FIRST_RETRY_MS;
    this.#show(answer);
  }

  cancel() {
    clearTimeout(this.#timer);
    this.#turn++;
  }
}
