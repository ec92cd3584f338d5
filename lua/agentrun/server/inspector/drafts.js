// What has been typed in this tab, kept through reloads until an agent has it.

import { call, newId, sessionPath } from "./api.js";

/** @typedef {{ id: string, message: string, isStored: boolean }} Prompt */

/** Holds it also when the browser's storage is full. */
const memory = new Map();

export const drafts = {
  /** @param {string} key */
  get: (key) => memory.get(key) ?? JSON.parse(sessionStorage.getItem(`agentrun.typed.${key}`)),
  /**
   * @param {string} key
   * @param {any} value
   */
  set(key, value) {
    memory.set(key, value);
    sessionStorage.removeItem(`agentrun.typed.${key}`);
    try {
      if (value) sessionStorage.setItem(`agentrun.typed.${key}`, JSON.stringify(value));
    } catch (error) {
      if (error.name !== "QuotaExceededError") throw error;
    }
  },
  clear() {
    memory.clear();
    sessionStorage.clear();
  },
};

/**
 * Has a control keep what is typed into it.
 * @param {HTMLInputElement} control
 * @param {string} key
 */
export function kept(control, key) {
  control.value = drafts.get(key) ?? control.value;
  control.addEventListener("input", () => drafts.set(key, control.value));
  return control;
}

/** A session's draft, and its prompts that have been sent and have not begun. */
export class Outbox {
  /** Tells of each change, under the session's id. */
  static changes = new EventTarget();
  #id;

  /** @param {string} id the session's */
  constructor(id) {
    this.#id = id;
  }

  /** @returns {{ text: string, prompts: Prompt[] }} */
  get state() {
    return drafts.get(`outbox.${this.#id}`) ?? { text: "", prompts: [] };
  }

  /** @param {{ text?: string, prompts?: Prompt[] }} changes */
  change(changes) {
    drafts.set(`outbox.${this.#id}`, { ...this.state, ...changes });
    Outbox.changes.dispatchEvent(new Event(this.#id));
  }

  /** A draft that is sent again keeps its id, so it runs once even if a reply was lost. */
  async send() {
    const { text: message, prompts } = this.state;
    const tried = prompts.find((each) => !each.isStored && each.message === message);
    const id = tried?.id ?? newId("turn");
    const stored = prompts.filter((each) => each.isStored);
    this.change({ prompts: [...stored, { id, message, isStored: false }] });
    await call("POST", `${sessionPath(this.#id)}/messages`, { id, message });
    this.#noteStored(id);
  }

  /** A prompt leaves the draft only now. @param {string} id */
  #noteStored(id) {
    const { text, prompts } = this.state;
    const prompt = prompts.find((each) => each.id === id && !each.isStored);
    if (!prompt) return;
    prompt.isStored = true;
    this.change({ text: text.replace(prompt.message, ""), prompts });
  }

  /**
   * Forgets a prompt that has begun. One that never will goes back into the draft.
   * @param {import("./api.js").RunEvent} event
   * @returns {boolean} whether one has come back
   */
  take({ type, id }) {
    if (type !== "exchange_start" && type !== "error") return false;
    const prompt = this.state.prompts.find((each) => each.id === id);
    if (!prompt) return false;
    this.#noteStored(id);
    const { text, prompts } = this.state;
    this.change({
      text: [text, type === "error" && prompt.message].filter(Boolean).join("\n\n"),
      prompts: prompts.filter((each) => each.id !== id),
    });
    return type === "error";
  }
}
