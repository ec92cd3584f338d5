// A run's verdict, in the words and on the card of the HTML report.

import { tag } from "./dom.js";
import { clipped } from "./rows.js";
import { duration, plural, usageFigures } from "./units.js";
import { figureCells } from "./widgets.js";
import wording from "./wording.js";

/**
 * @typedef {import("./api.js").RunEvent} RunEvent
 * @typedef {{ value: import("./dom.js").Content, note?: string, tone?: string }} Answer
 */

const NAMED_FILES = 3;

/** That command would go on outside the session, whose timeline would never show it. */
const CONTINUE_COMMAND = /agentrun continue \w+ (--wait )?-p TEXT/;

/** @param {string} status */
export function lookOf(status) {
  return wording.statuses[status] ?? { ...wording.statuses.running, title: status };
}

/** @param {RunEvent} end @returns {Answer} */
function evidenceAnswer({ evidence, reason, evidence_detail }) {
  const answer = wording.evidence[evidence] ?? wording.evidence[reason] ?? wording.evidence.other;
  return { ...answer, note: evidence_detail || answer.note };
}

/**
 * @param {RunEvent} end
 * @param {{ changes?: RunEvent, start?: number }} run
 * @returns {Answer}
 */
function changesAnswer({ status }, { changes, start }) {
  if (!changes && status === "rejected") return wording.never_started;
  if (!changes) return start ? wording.unmeasured : { value: "Not among these events" };
  const { files } = changes;
  if (!files[0]) return wording.no_changes;
  const work = files.filter((file) => !file.ignored);
  const [ignored, more] = [files.length - work.length, files.length - NAMED_FILES];
  const total = (key) => files.reduce((sum, file) => sum + (file[key] ?? 0), 0);
  const [added, removed] = [total("added_lines"), total("removed_lines")];
  const counts = [tag("span.plus", {}, `+${added}`), " ", tag("span.minus", {}, `−${removed}`)];
  const names = files.slice(0, NAMED_FILES).map((file) => file.path);
  return {
    value: [
      plural(work.length, "file"),
      ignored > 0 && `, ${ignored} ignored`,
      added + removed > 0 && [" ", tag("span.meta", {}, counts)],
    ],
    note: names.join(", ") + (more > 0 ? ` and ${more} more` : ""),
  };
}

/** @param {RunEvent} end @returns {Answer} */
function costAnswer({ status, usage }) {
  if (usage?.cost_usd != null) return { value: `$${usage.cost_usd.toFixed(4)}` };
  const known = Object.values(usage?.by_model ?? {}).reduce((sum, of) => sum + of.cost_usd, 0);
  if (known > 0) return { ...wording.partial_cost, value: `$${known.toFixed(4)}+` };
  return status === "rejected" ? wording.never_started : wording.unknown_cost;
}

/** @param {string} name @param {Answer} answer */
function answerCell(name, { value, note, tone = "neutral" }) {
  const cells = [tag("dt", {}, name), tag("dd.value", {}, value), tag("dd", {}, note)];
  return tag(`div.${tone}`, {}, cells);
}

/**
 * @param {RunEvent} end
 * @param {{ changes?: RunEvent, start?: number }} run what has been seen of it
 */
export function verdictCard(end, run) {
  const { status, reason, detail, advice, overridden, duration_ms, usage } = end;
  const { title, tone, icon } = lookOf(status);
  const aside = (name, text) => tag("p.aside", {}, tag("b", {}, name), tag("span", {}, text));
  const figures = [
    duration_ms && ["Duration", duration(duration_ms)],
    ...usageFigures({ ...usage, cost_usd: null }),
  ].filter(Boolean);
  return tag(
    `section.card.verdict.${tone}`,
    { "aria-label": "Verdict" },
    tag(
      "div.outcome",
      {},
      tag("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, tag("path", { d: icon })),
      tag("h1", { "aria-level": 2 }, title, reason && [" ", tag("code", {}, reason)]),
      detail && tag("p.prose", {}, clipped(detail)),
      advice && aside("Next", advice.replace(CONTINUE_COMMAND, "send another prompt")),
      overridden && aside("Script", `changed the verdict from ${overridden}`),
    ),
    tag(
      "dl.answers",
      {},
      answerCell("Evidence", evidenceAnswer(end)),
      answerCell("Changes", changesAnswer(end, run)),
      answerCell("Cost", costAnswer(end)),
    ),
    figures[0] && tag("dl.figures", {}, figureCells(figures)),
  );
}
