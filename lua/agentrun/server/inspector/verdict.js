// A run's verdict, on the card of the HTML report.

import { tag } from "./dom.js";
import { clipped } from "./rows.js";
import { duration, usageFigures } from "./units.js";
import { figureCells } from "./widgets.js";

// An icon is a path for a square of 24 units.
const LOOKS = {
  finished: { title: "Finished", tone: "good", icon: "M6 12.5l4 4 8-9" },
  review: { title: "Needs review", tone: "warn", icon: "M12 6v8M12 18h0" },
  failed: { title: "Failed", tone: "bad", icon: "M7 7l10 10M17 7L7 17" },
  rejected: { title: "Rejected", tone: "bad", icon: "M6 12h12" },
  timeout: { title: "Timed out", tone: "warn", icon: "M12 6v6.5l4 2.5" },
  limit: { title: "Stopped at a limit", tone: "warn", icon: "M5 12h9M11 8l4 4-4 4M19 6v12" },
  interrupted: { title: "Interrupted", tone: "warn", icon: "M9 7v10M15 7v10" },
};

/** @param {string} status */
export function lookOf(status) {
  return LOOKS[status] ?? { title: status, tone: "calm", icon: "M6 12h0M12 12h0M18 12h0" };
}

/** @param {import("./api.js").RunEvent} end */
export function verdictCard(end) {
  const { status, reason, detail, evidence_detail, advice, overridden, duration_ms, usage } = end;
  const { title, tone, icon } = lookOf(status);
  const aside = (name, text) => tag("p.aside", {}, tag("b", {}, name), tag("span", {}, text));
  const figures = [
    duration_ms && ["Duration", duration(duration_ms)],
    ...usageFigures(usage),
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
      evidence_detail && aside("Tests", evidence_detail),
      advice && aside("Next", advice),
      overridden && aside("Script", `changed the verdict from ${overridden}`),
    ),
    figures[0] && tag("dl.figures", {}, figureCells(figures)),
  );
}
