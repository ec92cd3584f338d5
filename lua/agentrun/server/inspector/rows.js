// The timeline's rows, which are those of the HTML report.

import { tag } from "./dom.js";
import { clock, dotted, duration, plural, words } from "./units.js";
import { button } from "./widgets.js";
import wording from "./wording.js";

/**
 * @typedef {import("./api.js").RunEvent} RunEvent
 * @typedef {import("./dom.js").Content} Content
 *
 * @typedef {object} Row
 * @property {string} look its classes
 * @property {string} kind
 * @property {Content} title
 * @property {string | false} [problem] a badge that marks it as one
 * @property {Content} [badge] any other
 * @property {Content} [meta]
 * @property {false | (() => Content)} [body] built when the row is first opened
 * @property {boolean} [isOpen]
 */

const MAX_SHOWN_CHARACTERS = 100000;
const REPLIES = { once: "allowed", run: "allowed for this run", always: "always allowed" };

/**
 * A very long text would hold up the page, so its end is shown only when asked for.
 * @param {?string} text
 * @returns {string | HTMLElement}
 */
export function clipped(text) {
  const whole = String(text ?? "");
  const more = whole.length - MAX_SHOWN_CHARACTERS;
  if (more <= 0) return whole;
  const label = `Show ${plural(more, "more character")}`;
  const show = button(label, () => start.replaceWith(whole), { look: "quiet" });
  const start = tag("span", {}, whole.slice(0, -more), "…\n", show);
  return start;
}

/**
 * All of a tool's arguments, one a line. A shell command comes first, and bare.
 * @param {any} input
 */
export function inputText(input) {
  if (typeof input !== "object" || input === null) return String(input ?? "");
  const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const { command, ...others } = input;
  const lines = Object.keys(others)
    .sort()
    .map((name) => `${name}: ${plain(others[name])}`);
  return [command && plain(command), ...lines].filter(Boolean).join("\n");
}

/**
 * @param {?string} text
 * @param {string} [look]
 */
function block(text, look = "") {
  return text && tag(`pre.${look}`, { tabindex: 0 }, clipped(text));
}

/**
 * @param {Row} row
 * @param {RunEvent} event the one that began it
 * @param {Content} [agent] the label of its subagent
 */
export function rowElement(
  { look, kind, title, problem, badge, meta, body, isOpen },
  event,
  agent,
) {
  const classes = `row.${look}.${problem ? "problem" : ""}`;
  const line = [
    tag("time", { datetime: event.time }, clock(event.time)),
    tag("span.kind", {}, kind),
    tag("span.title", {}, agent, title),
    problem ? tag("span.badge", {}, problem) : badge,
    tag("span.meta", {}, meta),
  ];
  const marks = { "data-sequence": event.sequence };
  if (!body) return tag(`div.${classes}`, marks, tag("div.line", {}, line));
  const row = tag(`details.${classes}`, marks, tag("summary.line", {}, line));
  row.ontoggle = () => row.children[1] ?? row.append(tag("div.body", {}, body()));
  if (isOpen) unfold(row);
  return row;
}

/** Opens a row, with its body at once. @param {HTMLDetailsElement} row */
export function unfold(row) {
  row.open = true;
  row.ontoggle?.();
}

/** @param {RunEvent} permission */
function replyBadge({ reply, by }) {
  const label = by === "always" ? REPLIES.always : REPLIES[reply];
  return label && tag("span.badge", {}, by === "hook" ? `${label} by a hook` : label);
}

/** @typedef {{ start: RunEvent, end?: RunEvent, permission?: RunEvent, isAsking?: boolean }} Call */

/** What a call is marked with, unless it is under way or is known to have succeeded. @param {Call} call */
function toolProblem({ end, permission }) {
  if (permission && !REPLIES[permission.reply]) return permission.reply ? "rejected" : "never ran";
  if (!end) return false;
  if (end.denied) return "denied";
  if (end.cut_off) return "cut off";
  return end.error == null ? "unknown" : end.error && "error";
}

/** @param {Call} call */
function toolProgress({ end, permission, isAsking }) {
  if (permission && !REPLIES[permission.reply]) return "";
  if (end) return !end.cut_off && duration(end.duration_ms);
  if (isAsking && !permission) return "waits for you";
  return tag("span.spinner", { role: "img", "aria-label": "running" });
}

/**
 * @param {Call} call
 * @returns {Row}
 */
export function toolRow(call) {
  const { start, end, permission } = call;
  const [input, output] = [inputText(start.input), end?.output || permission?.message];
  return {
    look: "tool",
    kind: start.kind && start.kind !== "other" ? start.kind : "tool",
    title: start.summary || start.name,
    problem: toolProblem(call),
    badge: permission && replyBadge(permission),
    meta: toolProgress(call),
    body: (input || output) && (() => [block(input, "input"), block(output)]),
  };
}

/** @param {RunEvent} start */
function runFacts({ cwd, network, isolation, credentials, notes, run_id, version }) {
  const flags = (wanted) => Object.keys(isolation ?? {}).filter((key) => isolation[key] === wanted);
  const facts = {
    Run: run_id,
    Folder: cwd,
    Isolated: flags(true).join(", "),
    "Not isolated": flags(false).join(", "),
    Network: dotted(network?.mode, network?.allow?.join(", ")),
    Credentials: dotted(credentials?.mode, credentials?.source),
    Notes: notes?.join("; "),
    agentrun: version,
  };
  return factList(Object.entries(facts));
}

/** Those that have a value. @param {[string, Content][]} facts */
export function factList(facts) {
  const pairs = facts.map(([name, value]) => value && [tag("dt", {}, name), tag("dd", {}, value)]);
  return tag("dl.facts", {}, pairs);
}

/** @type {Record<string, (event: RunEvent) => Row | false>} for the events that make one row */
export const ROWS = {
  start: (event) => ({
    look: "event.mild",
    kind: "run",
    title: dotted(event.runtime, event.model, event.sandbox !== "none" && event.sandbox),
    problem: event.sandbox === "none" && "no sandbox",
    body: () => runFacts(event),
  }),
  network: ({ host, port, allowed, reason }) => ({
    look: "address",
    kind: "host",
    title: `${host}:${port}`,
    problem: !allowed && `refused: ${wording.refusals[reason] ?? words(reason)}`,
    badge: tag("span.badge", {}, "allowed"),
  }),
  notice: ({ level, message }) => ({
    look: level === "warning" ? "event.mild" : "event",
    kind: "notice",
    title: clipped(message),
    problem: level !== "info" && level,
  }),
  error: ({ code, message }) => ({
    look: "event",
    kind: "error",
    title: clipped(message),
    problem: words(code),
  }),
  permission: ({ summary, name, reply, by, message }) => ({
    look: "event.settled.mild",
    kind: "asked",
    title: dotted(summary || name, message),
    problem: !REPLIES[reply] && (reply ? "rejected" : "withdrawn"),
    badge: replyBadge({ reply, by }),
  }),
  exchange_end: ({ status, reason, detail, duration_ms }) =>
    status !== "finished" && {
      look: status === "interrupted" ? "event.mild" : "event",
      kind: "turn",
      title: clipped(detail || words(reason)),
      problem: status,
      meta: duration(duration_ms),
    },
  check: ({ kind, name, passed, duration_ms }) => ({
    look: "check",
    kind,
    title: name,
    problem: !passed && "failed",
    badge: tag("span.badge", {}, "passed"),
    meta: duration(duration_ms),
    isOpen: !passed,
  }),
  tests: ({ summary }) => ({ look: "event", kind: "tests", title: clipped(summary) }),
};
