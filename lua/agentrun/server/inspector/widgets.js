// The controls that the pages share.

import { tag } from "./dom.js";

/** @typedef {import("./dom.js").Content} Content */

const TOAST_MS = 12000;
const DOWNLOAD_MS = 60000;

/** Tells of a failure. @param {string} message */
export function toast(message) {
  const close = () => element.remove();
  const element = tag(
    "div.toast.bad",
    {},
    tag("span", {}, message),
    tag("button.quiet", { type: "button", "aria-label": "Dismiss", onclick: close }, "×"),
  );
  document.getElementById("toasts").append(element);
  setTimeout(close, TOAST_MS);
}

const busy = new WeakSet();

/**
 * A handler that runs once at a time, marks its element meanwhile, and tells of its failure.
 * @param {(element: HTMLElement, event: Event) => any} action
 * @returns {(event: Event) => Promise<void>}
 */
export function guarded(action) {
  return async (event) => {
    const element = event.currentTarget;
    event.preventDefault();
    if (busy.has(element)) return;
    busy.add(element);
    element.ariaBusy = "true";
    try {
      await action(element, event);
    } catch (error) {
      toast(error.message);
    } finally {
      busy.delete(element);
      element.ariaBusy = null;
    }
  };
}

/**
 * @param {string} label
 * @param {() => any} action
 * @param {{ look?: string } & Record<string, any>} [attributes]
 */
export function button(label, action, { look = "", ...attributes } = {}) {
  return tag(`button.${look}`, { type: "button", onclick: guarded(action), ...attributes }, label);
}

/**
 * @param {string} label
 * @param {Content} control
 * @param {Content} [hint]
 */
export function field(label, control, hint) {
  return tag("label.field", {}, tag("span", {}, label), control, hint && tag("small", {}, hint));
}

/**
 * A state, with a dot in its colour.
 * @param {string} tone
 * @param {string} label
 */
export function stateBadge(tone, label) {
  return tag(`span.badge.state.${tone}`, {}, label);
}

/**
 * What stands in for a page that has nothing to show.
 * @param {string} title
 * @param {...Content} content
 */
export function blank(title, ...content) {
  return tag("div.blank", {}, tag("h2", {}, title), tag("p", {}, content));
}

/** @param {[string, Content][]} figures */
export function figureCells(figures) {
  return figures.map(([name, value]) => tag("div", {}, tag("dt", {}, name), tag("dd", {}, value)));
}

/**
 * Shows a dialog, which is gone once it has closed.
 * @param {string} title
 * @param {...Content} content
 * @returns {HTMLDialogElement}
 */
export function modal(title, ...content) {
  const dialog = tag("dialog.card", { "aria-label": title }, tag("h2", {}, title), content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before something that cannot be undone.
 * @param {{ title: string, text: string, verb: string, option?: string }} question
 * @returns {Promise<?{ isChecked: boolean }>} null if it is called off
 */
export function confirmed({ title, text, verb, option }) {
  const box = tag("input", { type: "checkbox" });
  const answer = (value) => () => dialog.close(value);
  const dialog = modal(
    title,
    tag("p", {}, text),
    option && tag("label.choice", {}, box, option),
    tag(
      "div.buttons",
      {},
      button("Cancel", answer(""), { autofocus: true }),
      button(verb, answer("yes"), { look: "primary.bad" }),
    ),
  );
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? { isChecked: box.checked } : null);
  });
}

/**
 * Has the browser save an answer as a file.
 * @param {Response} response
 * @param {string} name
 */
export async function download(response, name) {
  const href = URL.createObjectURL(await response.blob());
  tag("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

/**
 * Enter submits the text's form, except on a touch screen, which has no Shift to make a new line.
 * @param {KeyboardEvent} event
 */
export function submitOnEnter(event) {
  const isTouch = matchMedia("(pointer: coarse)").matches;
  if (event.key === "Enter" && !(event.shiftKey || event.isComposing || isTouch)) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
}
