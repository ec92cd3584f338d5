// Where prompts are written, and where they wait for their turn.

import { call, sessionPath } from "./api.js";
import { tag, update } from "./dom.js";
import { Outbox } from "./drafts.js";
import { backwards } from "./log.js";
import { button, guarded, submitOnEnter } from "./widgets.js";

export class Composer {
  #returned = tag(
    "p.hint.returned",
    { hidden: true, role: "status" },
    "The agent never got this prompt. You can send it again.",
  );
  #hint = tag("p.hint", { hidden: true }, "Go on, or finish the run to get its diff and verdict.");
  #queue = tag("div.queue");
  #text = tag("textarea", {
    rows: 1,
    "aria-label": "Prompt",
    "data-focus": true,
    onkeydown: submitOnEnter,
  });
  #send = tag("button.primary", {}, "Send");
  #interrupt;

  /**
   * @param {string} id the session's
   * @param {AbortSignal} signal
   * @param {() => void} onsent
   */
  constructor(id, signal, onsent) {
    this.path = sessionPath(id);
    this.outbox = new Outbox(id);
    this.#text.oninput = () => this.outbox.change({ text: this.#text.value });
    Outbox.changes.addEventListener(id, () => this.#render(), { signal });
    this.#render();
    this.#interrupt = button("Interrupt", () => call("POST", `${sessionPath(id)}/interrupt`), {
      title: "End this turn. The run stays open.",
      hidden: true,
    });
    const onsubmit = guarded(() => this.#submit().then(onsent));
    const form = tag("form.card.composer", { onsubmit }, this.#text, this.#interrupt, this.#send);
    this.element = tag("div", {}, this.#hint, this.#queue, this.#returned, form);
  }

  async #submit() {
    if (!this.#text.value.trim()) return;
    this.#returned.hidden = true;
    await this.outbox.send();
  }

  #render() {
    const { text, prompts } = this.outbox.state;
    if (this.#text.value !== text) this.#text.value = text;
    if (!text) this.#returned.hidden = true;
    const row = ({ message }) => tag("p", {}, tag("b", {}, "Waiting"), message);
    update(this.#queue, prompts.filter((each) => each.isStored).map(row));
  }

  /** @param {import("./api.js").RunEvent} event */
  take(event) {
    if (this.outbox.take(event)) this.#returned.hidden = false;
  }

  /**
   * Finds out what became of the prompts while the page was away.
   * @param {number} before the first sequence that `take` has had
   */
  async catchUp(before) {
    if (!this.outbox.state.prompts[0]) return;
    for await (const event of backwards(this.path, before)) {
      this.take(event);
      if (!this.outbox.state.prompts[0]) return;
    }
  }

  /** @param {import("./sidebar.js").Session} session */
  suit({ status, ended, agent, hasRun }) {
    const isAtWork = status === "working" || status === "asking";
    this.#interrupt.hidden = !isAtWork;
    this.#text.readOnly = this.#send.disabled = ended;
    this.#text.placeholder = isAtWork ? "Queue a prompt" : `Message ${agent}`;
    if (ended) this.#text.placeholder = "This session has been terminated.";
    this.#hint.hidden = !hasRun || status !== "idle";
  }
}
