// The frame: takes the token, and shows the page that the address names.

import { call, connection, poll, token } from "./api.js";
import { fill, tag } from "./dom.js";
import { drafts } from "./drafts.js";
import { sessionPage } from "./session.js";
import { Sidebar } from "./sidebar.js";
import { startPage } from "./start.js";
import { field } from "./widgets.js";
import { workspacesPage } from "./workspaces.js";

/**
 * @typedef {object} Context what a page is given
 * @property {{ version: string, roots: string[] }} server
 * @property {Sidebar} sidebar
 * @property {AbortSignal} signal aborts when the page is left
 */

const POLL_MS = 2000;

const byId = (id) => document.getElementById(id);

/** The open tabs of this server sign in and out together. */
const tabs = new BroadcastChannel("agentrun");

let visit = new AbortController();
let page = new AbortController();

/** @type {?Omit<Context, "signal">} set while signed in */
let context = null;

/**
 * @param {string} name
 * @param {(signal: AbortSignal) => Node} build
 */
function show(name, build) {
  page.abort();
  page = new AbortController();
  document.body.dataset.page = name;
  byId("sidebar").hidden = name === "workspaces" || name === "sign-in";
  byId("to-sessions").ariaCurrent = byId("sidebar").hidden ? null : "page";
  byId("to-workspaces").ariaCurrent = name === "workspaces" ? "page" : null;
  fill(byId("view"), build(page.signal));
  if (!matchMedia("(pointer: coarse)").matches) byId("view").querySelector("[data-focus]")?.focus();
}

function route() {
  const [, name, escaped] = location.hash.split("/");
  const id = name === "sessions" && escaped ? unescaped(escaped) : null;
  context.sidebar.select(id);
  if (id) show("session", (signal) => sessionPage({ ...context, signal }, id));
  else if (name === "workspaces") show(name, (signal) => workspacesPage({ ...context, signal }));
  else show(name === "new" ? name : "home", (signal) => startPage({ ...context, signal }));
}

/** @param {string} text */
function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function signInForm() {
  const input = tag("input", {
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    "data-focus": true,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    enter();
  };
  return tag(
    "form.card.sign-in",
    { onsubmit },
    tag("img", { src: "icon.svg", alt: "", width: 40, height: 40 }),
    tag("h2", {}, "Sign in to this server"),
    field("Token", input, "The one that agentrun serve printed or was given."),
    token.get() && tag("p.complaint.bad", { role: "alert" }, "That is not this server's token."),
    tag("button.primary", {}, "Sign in"),
  );
}

function leave() {
  visit.abort();
  context = null;
  byId("sign-out").hidden = true;
  document.title = "agentrun";
  show("sign-in", signInForm);
}

function signOut() {
  token.forget();
  leave();
  drafts.clear();
}

function enter() {
  visit.abort();
  visit = new AbortController();
  context = null;
  const { signal } = visit;
  poll(POLL_MS, signal, async () => {
    if (!context) {
      const server = await call("GET", "server");
      signal.throwIfAborted();
      context = { server, sidebar: new Sidebar(byId("sidebar")) };
      byId("sign-out").hidden = !token.get();
      tabs.postMessage({ token: token.get() });
      route();
    }
    await context.sidebar.refresh();
  });
}

/** A token in the address is taken out of it, and so out of the tab's history. */
function navigate() {
  const given = location.hash.match(/^#token=(.+)/)?.[1];
  if (given) {
    token.set(unescaped(given).replace(/[^!-~]/g, "?"));
    history.replaceState(null, "", "#/");
  }
  if (context && !given) route();
  else enter();
}

connection.addEventListener("unauthorized", () => {
  if (visit.signal.aborted) return;
  leave();
  tabs.postMessage({ wantsToken: true });
});
tabs.onmessage = ({ data }) => {
  if (data.wantsToken && context) {
    tabs.postMessage({ token: token.get() });
  } else if (data.hasSignedOut) {
    signOut();
  } else if (data.token && data.token !== token.get() && !context) {
    token.set(data.token);
    enter();
  }
};
for (const state of ["online", "offline"]) {
  connection.addEventListener(state, () => {
    byId("offline").hidden = state === "online";
  });
}
byId("sign-out").onclick = () => {
  tabs.postMessage({ hasSignedOut: true });
  signOut();
};
addEventListener("hashchange", navigate);
navigate();
