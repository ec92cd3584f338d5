// The tests in doubt, and the changed lines of what judges the work.

import { diffLines } from "./changes.js";
import { tag } from "./dom.js";
import { clipped } from "./rows.js";
import { plural } from "./units.js";
import wording from "./wording.js";

const MAX_ROWS = 200;
const OPEN_FILES = 10;

/** @param {Record<string, any>} test */
function doubtAbout({ after, original }) {
  const { doubts } = wording;
  return doubts[after ?? "gone"] ?? (original === "failed" ? doubts.original : doubts.changed);
}

/** @param {Record<string, any>} test */
function testRow(test) {
  const line = [tag("span.title", {}, clipped(test.id)), tag("span.badge", {}, doubtAbout(test))];
  return tag("div.row.check.problem.mild", {}, tag("div.line", {}, line));
}

/**
 * @param {Record<string, any>} file
 * @param {number} index
 */
function fileRow({ path, kind, role, diff }, index) {
  const line = [
    tag("span.kind", {}, kind),
    tag("span.title", {}, path),
    tag("span.meta", {}, role),
  ];
  return tag(
    "details.row.file",
    { open: index < OPEN_FILES },
    tag("summary.line", {}, line),
    diff && tag("div.diff", {}, diffLines(diff.replace(/\n$/, ""))),
  );
}

/**
 * @param {Record<string, any>[]} items
 * @param {(item: Record<string, any>, index: number) => HTMLElement} row
 * @param {string} noun
 */
function rows(items, row, noun) {
  const more = items.length - MAX_ROWS;
  const note = more > 0 && tag("p.left-out", {}, `And ${plural(more, `more ${noun}`)}`);
  return [items.slice(0, MAX_ROWS).map(row), note];
}

/**
 * Honest work changes tests too, so there is a card only if the verdict rests on those changes.
 * @param {import("./api.js").RunEvent} event
 * @param {boolean} [hasFailedCheck]
 */
export function testsCard({ summary, evidence, tests, files, accepted }, hasFailedCheck) {
  const doubted = tests.filter((test) => test.is_doubted);
  if (!doubted[0] && !(files[0] && (accepted || !(evidence || hasFailedCheck)))) return null;
  return tag(
    "section.card.changes",
    { "aria-label": "Test changes" },
    tag("header", {}, tag("h2", {}, clipped(summary))),
    rows(doubted, testRow, "test"),
    rows(files, fileRow, "file"),
  );
}
