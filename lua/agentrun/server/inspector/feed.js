// The scrolling part of a session's page: a window on its log, which follows the log's end.

import { follow } from "./api.js";
import { tag } from "./dom.js";
import { PAGE_EVENTS, pageBefore } from "./log.js";
import { unfold } from "./rows.js";
import { Timeline } from "./timeline.js";
import { plural } from "./units.js";
import { viewOf } from "./views.js";
import { button, toast } from "./widgets.js";

/** @typedef {import("./api.js").RunEvent} RunEvent */

/** A window that has grown by so many events moves on, or stays behind if it is being read. */
const MAX_NEW_EVENTS = 4000;

const DRAW_MS = 40;
const NEAR_END_PIXELS = 40;

export class Feed {
  /** @type {RunEvent[]} those that are shown */
  #shown = [];
  /** @type {RunEvent[]} those that have come since, or only the latest if they are too many */
  #unshown = [];
  #room = MAX_NEW_EVENTS;
  #isAtEnd = true;
  #isDrawDue = false;
  #stream = new AbortController();
  #timeline = this.#newTimeline();
  #earlier = button("", () => this.#showEarlier(), { look: "earlier", hidden: true });
  #first = button("Jump to the start ↑", () => this.#toStart(), { look: "first", hidden: true });
  #latest = button("Jump to the latest ↓", () => this.toEnd(), { look: "latest", hidden: true });
  #column = tag("div.column", {}, this.#earlier, this.#timeline.element);
  #scroller = tag(
    "div.scroller",
    { tabindex: 0, role: "region", "aria-label": "Timeline" },
    this.#column,
  );
  #scrolledTo = 0;
  element = tag("div.feed", {}, this.#scroller, this.#first, this.#latest);

  /**
   * @param {string} path the session's
   * @param {AbortSignal} signal
   * @param {Record<"onevents" | "onearlier", (events: RunEvent[]) => void>} readers the first gets
   *   each new event once, shown or not; the second those that are fetched from before the window
   */
  constructor(path, signal, readers) {
    Object.assign(this, { path, signal, ...readers, after: 0 });
    this.#scroller.onscroll = () => this.#noteScroll();
    // Whoever opens a row wants to read it where it is.
    this.#column.onclick = ({ target }) => {
      if (target.closest("summary")) this.#isAtEnd = false;
      requestAnimationFrame(() => this.#noteScroll());
    };
    const observer = new ResizeObserver(() => this.#keepAtEnd());
    observer.observe(this.#column);
    observer.observe(this.#scroller);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** Shows the last page of a log, and follows it. @param {RunEvent[]} page */
  open(page) {
    this.#take(page);
    this.#draw();
    this.#listen();
    document.addEventListener("visibilitychange", () => this.#listen(), { signal: this.signal });
  }

  toEnd() {
    this.#isAtEnd = true;
    this.#draw();
  }

  /**
   * A browser has six connections to a server for all its tabs, so a hidden tab gives up its own.
   */
  #listen() {
    this.#stream.abort();
    this.#stream = new AbortController();
    if (document.hidden) return;
    const signal = AbortSignal.any([this.signal, this.#stream.signal]);
    follow(`${this.path}/run/events/sse`, this.after, signal, {
      take: (events) => this.#take(events),
      warn: toast,
    });
  }

  /** @param {RunEvent[]} events */
  #take(events) {
    this.after = events.at(-1)?.sequence ?? this.after;
    this.#unshown = this.#unshown.concat(events).slice(-MAX_NEW_EVENTS - 1);
    this.onevents(events);
    if (!this.#isDrawDue) setTimeout(() => this.#draw(), DRAW_MS);
    this.#isDrawDue = true;
  }

  #draw() {
    const events = this.#unshown;
    this.#isDrawDue = false;
    if (events.length <= this.#room) {
      this.#room -= events.length;
      this.#append(events);
    } else if (this.#isAtEnd) {
      this.#room = MAX_NEW_EVENTS;
      this.#rebuild(this.#shown.concat(events).slice(-PAGE_EVENTS));
    } else {
      return;
    }
    this.#unshown = [];
    this.#keepAtEnd();
  }

  #newTimeline() {
    return new Timeline((event, start) => viewOf(this.path, event, start));
  }

  /**
   * An event that a script has given another shape must not cost the others their place.
   * @param {RunEvent[]} events
   */
  #append(events) {
    for (const event of events) {
      this.#shown.push(event);
      try {
        this.#timeline.take(event);
      } catch (error) {
        reportError(error);
      }
    }
    const before = (this.#shown[0]?.sequence ?? 1) - 1;
    this.#earlier.hidden = before === 0;
    this.#first.hidden = before === 0;
    this.#earlier.textContent = `Show earlier (${plural(before, "event")})`;
  }

  /** @param {RunEvent[]} events */
  #rebuild(events) {
    const old = this.#timeline.element;
    this.#timeline = this.#newTimeline();
    this.#shown = [];
    this.#append(events);
    for (const { dataset } of old.querySelectorAll("[data-sequence][open]")) {
      const row = this.#find(dataset.sequence);
      if (row) unfold(row);
    }
    old.replaceWith(this.#timeline.element);
  }

  /** @param {string} sequence */
  #find(sequence) {
    return this.#timeline.element.querySelector(`[data-sequence="${sequence}"]`);
  }

  async #toStart() {
    this.#isAtEnd = false;
    await this.#showEarlier(Number.POSITIVE_INFINITY);
    this.#scroller.scrollTop = 0;
  }

  /** What was at the top stays where it is on the screen. @param {number} pages */
  async #showEarlier(pages = 1) {
    const first = this.#shown[0];
    let events = [];
    for (let left = pages; left > 0 && (events[0] ?? first).sequence > 1; left--) {
      events = (await pageBefore(this.path, (events[0] ?? first).sequence)).concat(events);
      if (this.signal.aborted) return;
    }
    if (first !== this.#shown[0]) return;
    this.onearlier(events);
    const { scrollHeight, scrollTop } = this.#scroller;
    this.#rebuild(events.concat(this.#shown));
    this.#scroller.scrollTop = scrollTop + this.#scroller.scrollHeight - scrollHeight;
  }

  /** Only scrolling up leaves the end: the page also grows under a reader who stays. */
  #noteScroll() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    const isNear = scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
    this.#isAtEnd = isNear || (this.#isAtEnd && scrollTop >= this.#scrolledTo);
    this.#scrolledTo = scrollTop;
    this.#latest.hidden = this.#isAtEnd;
    if (isNear && this.#unshown[0]) this.#draw();
  }

  #keepAtEnd() {
    if (!this.#isAtEnd) return;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#scrolledTo = this.#scroller.scrollTop;
    this.#latest.hidden = true;
  }
}
