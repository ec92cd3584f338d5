// Turns a stretch of a session's events into elements. The stretch may begin anywhere, so whatever
// ends must also make sense without its beginning.

import { fill, tag } from "./dom.js";
import { clipped, ROWS, rowElement, toolRow, unfold } from "./rows.js";
import { clock, dotted, duration, plural, usageFigures } from "./units.js";

/**
 * @typedef {import("./api.js").RunEvent} RunEvent
 * @typedef {import("./rows.js").Call & { element: HTMLElement }} Tool
 *
 * @typedef {object} Run what is known of the run that the events have reached
 * @property {number} [start] the sequence of its first event
 * @property {Map<string, Tool>} tools those that are running
 * @property {Map<string, { number: number, kind: string, depth: number }>} agents
 * @property {Map<string, HTMLElement>} messages those that still grow, by type and parent
 */

const COLORS = 6;
const MAX_DEPTH = 3;

/** @returns {Run} */
const newRun = () => ({ tools: new Map(), agents: new Map(), messages: new Map() });

export class Timeline {
  element = tag("div.timeline");
  #run = newRun();
  #viewOf;

  /** @param {(event: RunEvent, start?: number) => Element[]} viewOf */
  constructor(viewOf) {
    this.#viewOf = viewOf;
  }

  /** @param {RunEvent} event */
  take(event) {
    if (event.type === "start") this.#run = { ...newRun(), start: event.sequence };
    if (event.type === "exchange_end") this.#run.messages.clear();
    const taker = this.#takers[event.type];
    const row = !taker && ROWS[event.type]?.(event);
    if (row) this.#addRow(row, event);
    else taker?.(event);
  }

  /** @type {Record<string, (event: RunEvent) => void>} */
  #takers = {
    prompt: (event) => {
      const images = Array.isArray(event.images) ? event.images.length : event.images;
      this.#addMessage(
        "mine",
        dotted("Prompt", images && plural(images, "image")),
        event,
        event.text,
      );
    },
    text_delta: (event) => this.#growing("text", event).append(clipped(event.text)),
    text: (event) => {
      fill(this.#growing("text", event), clipped(event.text));
      this.#run.messages.delete(`text ${event.parent}`);
    },
    reasoning: (event) => this.#growing("reasoning", event).append(clipped(event.text)),
    question: (event) => {
      const text = event.questions.map((question) => question.text).join("\n");
      this.#addMessage("theirs", "Question", event, text);
    },
    answer: (event) => {
      const text = event.answers?.map((answer) => answer.join(", ")).join("\n");
      this.#addMessage("mine", "Answer", event, text ?? "(none)");
    },
    tool_start: (event) => {
      this.#run.messages.delete(`reasoning ${event.parent}`);
      const element = this.#addRow(toolRow({ start: event }), event);
      this.#run.tools.set(event.id, { start: event, element });
    },
    permission_request: (event) => {
      const tool = this.#run.tools.get(event.tool_id);
      if (tool) this.#redraw(Object.assign(tool, { isAsking: true, permission: undefined }));
    },
    permission: (event) => {
      const tool = this.#run.tools.get(event.tool_id);
      if (tool) this.#redraw(Object.assign(tool, { permission: event }));
      else this.#addRow(ROWS.permission(event), event);
    },
    tool: (event) => {
      const tool = this.#run.tools.get(event.id);
      if (tool) this.#redraw(Object.assign(tool, { end: event }));
      else this.#addRow(toolRow({ start: event, end: event }), event);
      // Its request may be withdrawn only after it has ended.
      if (!tool?.isAsking || tool.permission) this.#run.tools.delete(event.id);
    },
    subagent_start: (event) => {
      const { id, number, kind, parent, description, model } = event;
      const depth = Math.min((this.#run.agents.get(parent)?.depth ?? 0) + 1, MAX_DEPTH);
      this.#run.agents.set(id, { number, kind, depth });
      this.#addRow(
        { look: "event", kind: "agent", title: dotted(description || "started", model) },
        event,
        id,
      );
    },
    subagent_end: (event) => {
      const spent = usageFigures(event.usage).map(
        ([name, value]) => `${name.toLowerCase()} ${value}`,
      );
      const title = dotted(event.status, ...spent);
      const problem = event.status === "failed" && "failed";
      this.#addRow(
        { look: "event.settled", kind: "agent", title, problem, meta: duration(event.duration_ms) },
        event,
        event.id,
      );
    },
    check: (event) => {
      const body = event.detail && (() => this.#viewOf(event));
      this.#addRow({ ...ROWS.check(event), body }, event);
    },
    end: (event) => {
      this.element.append(...this.#viewOf(event, this.#run.start));
      this.#run = newRun();
    },
  };

  /** @param {?string} id a subagent's */
  #label(id) {
    const { number = 0, kind } = this.#run.agents.get(id) ?? {};
    const name = number ? `#${number} ${kind ?? ""}` : "subagent";
    return id && tag(`span.agent.color-${(number + COLORS - 1) % COLORS}`, {}, name);
  }

  /**
   * @param {import("./rows.js").Row} row
   * @param {RunEvent} event
   * @param {?string} [agent]
   */
  #rowElement(row, event, agent = event.parent) {
    const look = `${row.look}.depth-${this.#run.agents.get(agent)?.depth ?? 0}`;
    return rowElement({ ...row, look }, event, this.#label(agent));
  }

  /**
   * Rows that follow each other share a card.
   * @param {import("./rows.js").Row} row
   * @param {RunEvent} event
   * @param {?string} [agent]
   */
  #addRow(row, event, agent) {
    let card = this.element.lastElementChild;
    if (!card?.matches(".steps")) {
      card = this.element.appendChild(tag("div.card.steps"));
    }
    return card.appendChild(this.#rowElement(row, event, agent));
  }

  /**
   * @param {string} look
   * @param {string} title
   * @param {RunEvent} event
   * @param {string} [text]
   */
  #addMessage(look, title, event, text) {
    const prose = tag("p.prose", {}, clipped(text));
    const time = tag("time", { datetime: event.time }, clock(event.time));
    const header = tag("header", {}, tag("b", {}, title), time);
    this.element.append(
      tag(`article.said.${look}`, { "data-sequence": event.sequence }, header, prose),
    );
    return prose;
  }

  /**
   * The element that takes the pieces of a message or of reasoning. A subagent's message is a row.
   * @param {"text" | "reasoning"} type
   * @param {RunEvent} event
   */
  #growing(type, event) {
    const { messages } = this.#run;
    const key = `${type} ${event.parent}`;
    if (messages.has(key)) return messages.get(key);
    let prose = tag("span.prose");
    if (type === "reasoning") {
      this.#addRow(
        { look: "event.settled", kind: "think", title: "Reasoning", body: () => prose },
        event,
      );
    } else {
      messages.delete(`reasoning ${event.parent}`);
      if (event.parent) this.#addRow({ look: "message", kind: "text", title: prose }, event);
      else prose = this.#addMessage("theirs", "Agent", event);
    }
    messages.set(key, prose);
    return prose;
  }

  /** Draws a tool's row again, as open and as focused as it was. @param {Tool} tool */
  #redraw(tool) {
    const old = tool.element;
    const hadFocus = old.contains(document.activeElement);
    tool.element = this.#rowElement(toolRow(tool), tool.start);
    if (old.open) unfold(tool.element);
    old.replaceWith(tool.element);
    if (hadFocus) tool.element.firstChild.focus();
  }
}
