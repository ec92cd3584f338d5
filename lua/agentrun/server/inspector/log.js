// Reads a session's log of events from its end backwards.

import { call } from "./api.js";
import { SETTLES } from "./requests.js";

/** @typedef {import("./api.js").RunEvent} RunEvent */

export const PAGE_EVENTS = 1000;

/**
 * The page of events that ends before a sequence.
 * @param {string} path the session's
 * @param {number} before
 * @returns {Promise<RunEvent[]>}
 */
export async function pageBefore(path, before) {
  const offset = Math.max(before - 1 - PAGE_EVENTS, 0);
  return (await call("GET", `${path}/run/events?offset=${offset}&limit=${before - 1 - offset}`))
    .events;
}

/**
 * @param {string} path
 * @param {number} before
 * @returns {AsyncGenerator<RunEvent>}
 */
export async function* backwards(path, before) {
  for (let next = before; next > 1; next -= PAGE_EVENTS) {
    yield* (await pageBefore(path, next)).reverse();
  }
}

/**
 * The requests of the turn under way that were still open before a sequence.
 * @param {string} path
 * @param {number} before
 */
export async function openRequests(path, before) {
  const settled = new Set();
  const open = [];
  for await (const event of backwards(path, before)) {
    if (event.type === "exchange_start" || event.type === "exchange_end") break;
    if (SETTLES[event.type]) settled.add(`${SETTLES[event.type]} ${event.id}`);
    const isRequest = Object.values(SETTLES).includes(event.type);
    if (isRequest && !settled.has(`${event.type} ${event.id}`)) open.unshift(event);
  }
  return open;
}

/**
 * The sequence of the `start` of the run that has this `end`. A rejected run has none.
 * @param {string} path
 * @param {number} end
 */
export async function startOf(path, end) {
  for await (const { type, sequence } of backwards(path, end)) {
    if (type === "start" || type === "end") return type === "start" && sequence;
  }
}
