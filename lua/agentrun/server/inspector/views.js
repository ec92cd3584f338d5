// A check's output and a run's changes and verdict, which the server takes from the HTML report.

import { connection, markup, request } from "./api.js";
import { fill, tag } from "./dom.js";
import { startOf } from "./log.js";
import { button, download } from "./widgets.js";

/** @typedef {import("./api.js").RunEvent} RunEvent */

/** They outlive a timeline that is drawn again. @type {WeakMap<RunEvent, Element[]>} */
const loaded = new WeakMap();

/**
 * @param {string} path the session's
 * @param {RunEvent} event
 * @param {number} [start] the sequence of its run's start, if that has been seen
 */
async function load(path, event, start) {
  const run = event.type === "end" && (start ?? (await startOf(path, event.sequence)));
  const body = await markup(`${path}/view?event=${event.sequence}${run ? `&run=${run}` : ""}`);
  const save = async () => download(await request(`${path}/patch?run=${run}`), "changes.patch");
  body.querySelector(".changes h2")?.after(button("Download the patch", save, { look: "quiet" }));
  body.querySelector("h1")?.setAttribute("aria-level", 2);
  loaded.set(event, [...body.children]);
}

/** What is being read further down stays where it is. @param {Element} old @param {Element[]} fresh */
function replace(old, fresh) {
  const scroller = old.closest(".scroller");
  if (!scroller) return;
  const { scrollHeight, scrollTop } = scroller;
  const isAbove = old.getBoundingClientRect().top < scroller.getBoundingClientRect().top;
  old.replaceWith(...fresh);
  if (isAbove) scroller.scrollTop = scrollTop + scroller.scrollHeight - scrollHeight;
}

/**
 * The view of a `check` or an `end`, or an element that gives way to it.
 * @type {(path: string, event: RunEvent, start?: number) => Element[]}
 */
export function viewOf(path, event, start) {
  if (loaded.has(event)) return loaded.get(event);
  const waiting = tag("p.waiting", {}, "Loading…");
  const attempt = () =>
    load(path, event, start).then(
      () => replace(waiting, loaded.get(event)),
      (error) => {
        fill(waiting, error.message);
        if (error.isPassing) connection.addEventListener("online", attempt, { once: true });
      },
    );
  attempt();
  return [waiting];
}
