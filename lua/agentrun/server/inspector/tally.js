// The figures of a session's latest run, as far as its events have been seen.

import { tokens, usageFigures } from "./units.js";

const COUNTS = [
  "input_tokens",
  "output_tokens",
  "cache_read_tokens",
  "cache_write_tokens",
  "cost_usd",
];

export class Tally {
  #usage = {};
  #counts = { "Tool calls": 0, Subagents: 0, "Refused hosts": 0 };
  #context = 0;
  #hasStart = false;
  #hasTotal = false;
  #first = Number.POSITIVE_INFINITY;

  /** @param {import("./api.js").RunEvent} event */
  take(event) {
    this.#first = Math.min(this.#first, event.sequence);
    switch (event.type) {
      case "start":
        for (const name in this.#counts) this.#counts[name] = 0;
        this.#usage = {};
        this.#context = 0;
        this.#hasStart = this.#hasTotal = true;
        break;
      case "usage":
        for (const key of COUNTS) this.#usage[key] = (this.#usage[key] ?? 0) + (event[key] ?? 0);
        if (!event.parent) this.#context = event.context_tokens ?? this.#context;
        break;
      case "exchange_end":
      case "end":
        this.#usage = { ...event.usage };
        this.#hasTotal = true;
        break;
      case "tool_start":
        this.#counts["Tool calls"]++;
        break;
      case "subagent_start":
        this.#counts.Subagents++;
        break;
      case "network":
        if (!event.allowed) this.#counts["Refused hosts"]++;
    }
  }

  /** Adds what came before the first event. @param {import("./api.js").RunEvent[]} events */
  takeEarlier(events) {
    if (this.#hasStart) return;
    const earlier = new Tally();
    for (const event of events) if (event.sequence < this.#first) earlier.take(event);
    for (const name in this.#counts) this.#counts[name] += earlier.#counts[name];
    for (const key of this.#hasTotal ? [] : COUNTS) {
      this.#usage[key] = (this.#usage[key] ?? 0) + (earlier.#usage[key] ?? 0);
    }
    this.#context ||= earlier.#context;
    this.#hasStart = earlier.#hasStart;
    this.#hasTotal ||= earlier.#hasTotal;
    this.#first = Math.min(this.#first, earlier.#first);
  }

  /**
   * A figure that earlier events may add to is marked with a plus.
   * @returns {[string, string][]}
   */
  figures() {
    const usage = usageFigures(this.#usage).map(([name, value]) => [
      name,
      this.#hasTotal ? value : `${value}+`,
    ]);
    const counts = Object.entries(this.#counts)
      .filter(([, count]) => count > 0)
      .map(([name, count]) => [name, count.toLocaleString("en") + (this.#hasStart ? "" : "+")]);
    return [...usage, ...(this.#context ? [["Context", tokens(this.#context)]] : []), ...counts];
  }
}
