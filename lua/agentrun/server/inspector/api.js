// Talks to the server. The token is kept for this tab only, and is sent only as a header.

/** @typedef {{ type: string, time: string, sequence: number } & Record<string, any>} RunEvent */

const TOKEN_KEY = "agentrun.token";
const RETRY_MS = 1000;
const MAX_EXTRA_PAUSE_MS = 10000;

/** The server sends a heartbeat every 15 seconds, so a stream this silent is dead. */
const SILENCE_MS = 45000;

/** Tells of "online", "offline" and "unauthorized". */
export const connection = new EventTarget();

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** A refusal, or a server that cannot be reached, which has no status. */
class Problem extends Error {
  /**
   * @param {string} message
   * @param {number} [status]
   * @param {string} [code]
   */
  constructor(message, status, code) {
    super(message);
    this.status = status;
    this.code = code;
    this.isPassing = status === undefined;
  }
}

/** @param {string} id */
export function sessionPath(id) {
  return `sessions/${encodeURIComponent(id)}`;
}

/** An id for a session or a prompt. @param {string} prefix */
export function newId(prefix) {
  return `${prefix}-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
}

/**
 * @param {string} path under /v1/
 * @param {RequestInit} [options]
 * @param {typeof fetch} [send]
 * @returns {Promise<Response>} one that has succeeded
 */
export async function request(path, options = {}, send = fetch) {
  const sent = token.get();
  const headers = { ...options.headers, ...(sent && { Authorization: `Bearer ${sent}` }) };
  const response = await send(`../v1/${path}`, { ...options, headers }).catch(() => {
    options.signal?.throwIfAborted();
    connection.dispatchEvent(new Event("offline"));
    throw new Problem("The server cannot be reached. Is agentrun serve still running?");
  });
  connection.dispatchEvent(new Event("online"));
  if (response.ok) return response;
  if (response.status === 401 && sent === token.get()) {
    connection.dispatchEvent(new Event("unauthorized"));
  }
  const body = await response.json().catch(() => ({}));
  const detail = body.detail ?? `The server answered ${response.status}.`;
  throw new Problem(detail, response.status, body.type?.split(":").at(-1));
}

/**
 * The page's policy lets no string become markup, so the browser parses the answer as it arrives.
 * @param {string} path
 * @returns {Promise<HTMLElement>} the body of a document from the server
 */
export async function markup(path) {
  const loader = Object.assign(new XMLHttpRequest(), { responseType: "document" });
  const send = (url, { headers }) =>
    new Promise((resolve, reject) => {
      loader.onload = () => resolve(new Response(null, { status: loader.status }));
      loader.onerror = reject;
      loader.open("GET", url);
      for (const header of Object.entries(headers)) loader.setRequestHeader(...header);
      loader.send();
    });
  await request(path, {}, send);
  return loader.response.body;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const headers = body && { "Content-Type": "application/json" };
  const response = await request(path, { method, headers, body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

/** @param {number} ms */
function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Takes a step now and again until the signal aborts. A step that fails is simply taken again.
 * @param {number} ms between steps
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} step
 */
async function repeat(ms, signal, step) {
  while (!signal.aborted) {
    await step().catch((error) => {
      if (!(error instanceof Problem || error.name === "AbortError")) reportError(error);
    });
    await sleep(ms);
  }
}

/**
 * Like `repeat`, but a question that is slow to answer is asked less often.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} step
 */
export function poll(ms, signal, step) {
  repeat(ms, signal, async () => {
    const started = performance.now();
    await step();
    await sleep(Math.min(2 * (performance.now() - started), MAX_EXTRA_PAUSE_MS));
  });
}

/**
 * The frames of an event stream, as many at a time as have come. It ends however the stream does.
 * @param {Response} response
 * @returns {AsyncGenerator<string[]>}
 */
async function* framesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { value } = await reader.read().catch(() => ({}));
    clearTimeout(watchdog);
    if (value === undefined) return;
    const frames = (rest + value).split("\n\n");
    rest = frames.pop();
    yield frames;
  }
}

/**
 * Follows a log until the signal aborts. After a break it goes on where it was.
 * @param {string} path
 * @param {number} after the last sequence that is not wanted
 * @param {AbortSignal} signal
 * @param {{ take: (events: RunEvent[]) => void, warn: (detail: string) => void }} reader
 */
export function follow(path, after, signal, { take, warn }) {
  repeat(RETRY_MS, signal, async () => {
    const response = await request(path, { signal, headers: { "Last-Event-ID": after } });
    for await (const frames of framesOf(response)) {
      const events = [];
      for (const frame of frames) {
        const data = frame.match(/(?:^|\n)data: ([^\n]*)/)?.[1];
        if (frame.startsWith("event: error")) warn(JSON.parse(data).detail);
        else if (data) events.push(JSON.parse(data));
      }
      if (signal.aborted || events.length === 0) continue;
      after = events.at(-1).sequence;
      take(events);
    }
  });
}
