// The permissions and questions that wait for the reader.

import { call } from "./api.js";
import { tag } from "./dom.js";
import { kept } from "./drafts.js";
import { inputText } from "./rows.js";
import { button, guarded } from "./widgets.js";

/** @typedef {import("./api.js").RunEvent} RunEvent */

const HOLD_MS = 400;

/** For each event that settles a request, the request's type. */
export const SETTLES = { permission: "permission_request", answer: "question" };

/** Spells out the characters that could make a command look like another. @param {?string} text */
function revealed(text) {
  const spell = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  return String(text ?? "").replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, spell);
}

/**
 * @param {RunEvent} event
 * @param {string} path the session's
 */
function permissionCard(event, path) {
  const message = tag("input", {
    placeholder: "Why not? (optional)",
    "aria-label": "The reason for a rejection",
  });
  const reply = (reply) => () =>
    call("POST", `${path}/permissions/req_${event.sequence}/reply`, {
      reply,
      message: (reply === "reject" && message.value) || undefined,
    });
  const reject = button("Reject", reply("reject"));
  kept(message, `${path}.${event.sequence}`).onkeydown = ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) reject.click();
  };
  const scope = event.kind === "shell" ? "this command" : "this tool";
  const summary = !event.input?.command && event.summary;
  const asked = [summary, inputText(event.input)].filter(Boolean).join("\n");
  const asker = event.parent ? "A subagent" : "The agent";
  const isCommand = event.kind === "shell" && event.input?.command;
  const wish = isCommand ? "run a command" : ["use ", tag("code", {}, revealed(event.name))];
  return tag(
    "section.card.request.warn",
    { "aria-label": "Permission" },
    tag("h2", {}, `${asker} asks to `, wish),
    tag("pre", { tabindex: 0 }, revealed(asked)),
    tag(
      "div.buttons",
      {},
      message,
      reject,
      button("Always allow", reply("always"), { title: `Allow ${scope} for the rest of the run` }),
      button("Allow once", reply("once"), { look: "primary" }),
    ),
  );
}

/**
 * @param {RunEvent} event
 * @param {string} path the session's
 */
function hostCard(event, path) {
  const reply = (reply) => () =>
    call("POST", `${path}/permissions/req_${event.sequence}/reply`, { reply });
  return tag(
    "section.card.request.warn",
    { "aria-label": "Host" },
    tag("h2", {}, "The sandbox asks to connect to a host"),
    tag("pre", { tabindex: 0 }, revealed(event.summary)),
    tag(
      "div.buttons",
      {},
      button("No", reply("reject"), { title: "Refuse it for the rest of the run" }),
      button("Always", reply("always"), { title: "Allow it in this project from now on" }),
      button("For this run", reply("run")),
      button("Allow once", reply("once"), { look: "primary" }),
    ),
  );
}

/**
 * The reader's own words take the place of a single choice.
 * @param {Record<string, any>} question
 * @param {number} index
 */
function questionFields({ text, header, options, multiple }, index) {
  const own = tag("input.own", {
    placeholder: "Or in your own words",
    "aria-label": "Your own answer",
  });
  const choices = (options ?? []).map(({ label, description }) =>
    tag(
      "label.choice",
      {},
      tag("input", { type: multiple ? "checkbox" : "radio", name: index, value: label }),
      tag("span", {}, label, description && tag("small", {}, description)),
    ),
  );
  const oninput = ({ target }) => {
    if (multiple) return;
    if (target !== own) own.value = "";
    else for (const choice of choices) choice.control.checked = false;
  };
  const legend = tag("legend", {}, header && tag("span.badge", {}, header), text);
  return tag("fieldset", { oninput }, legend, choices, own);
}

/**
 * @param {RunEvent} event
 * @param {string} path
 */
function questionCard(event, path) {
  const fieldsets = event.questions.map(questionFields);
  const base = `${path}/questions/req_${event.sequence}`;
  for (const [index, fieldset] of fieldsets.entries()) {
    kept(fieldset.querySelector(".own"), `${base}.${index}`);
  }
  const onsubmit = guarded(() => {
    const answers = fieldsets.map((fieldset) =>
      [...fieldset.querySelectorAll(":checked, .own")].map((input) => input.value).filter(Boolean),
    );
    if (answers.some((answer) => !answer[0])) throw new Error("Answer each question, or decline.");
    return call("POST", `${base}/reply`, { answers });
  });
  return tag(
    "form.card.request.calm",
    { "aria-label": "Question", onsubmit },
    fieldsets,
    tag(
      "div.buttons",
      {},
      button("Decline", () => call("POST", `${base}/reject`)),
      tag("button.primary", {}, "Answer"),
    ),
  );
}

export class Requests {
  element = tag("div.requests", { "aria-live": "polite" });
  /** @type {Map<string, { event: RunEvent, card?: HTMLElement }>} by type and id */
  #open = new Map();
  #path;
  #timer;

  /** @param {string} path the session's */
  constructor(path) {
    this.#path = path;
  }

  /** @param {RunEvent} event */
  take(event) {
    const key = `${SETTLES[event.type] ?? event.type} ${event.id}`;
    if (event.type === "end") {
      this.#open.clear();
      this.element.replaceChildren();
    } else if (SETTLES[event.type]) {
      this.#open.get(key)?.card?.remove();
      if (this.element.firstChild) this.#holdStill();
      this.#open.delete(key);
    } else if (Object.values(SETTLES).includes(event.type) && !this.#open.has(key)) {
      this.#open.set(key, { event });
    }
  }

  /** A click that was meant for one request must not land on the one that takes its place. */
  #holdStill() {
    clearTimeout(this.#timer);
    this.element.classList.add("moving");
    this.#timer = setTimeout(() => this.element.classList.remove("moving"), HOLD_MS);
  }

  /** Shows those that have none yet. No card takes the focus, where a stray key would allow it. */
  render() {
    for (const request of this.#open.values()) {
      if (request.card) continue;
      const { type, kind } = request.event;
      const build =
        type === "question" ? questionCard : kind === "host" ? hostCard : permissionCard;
      request.card = this.element.appendChild(build(request.event, this.#path));
      this.#holdStill();
    }
  }
}
