// The page that starts a session, or imports one.

import { call, newId, request, sessionPath } from "./api.js";
import { fill, tag } from "./dom.js";
import { drafts, kept, Outbox } from "./drafts.js";
import { button, confirmed, field, guarded, submitOnEnter, toast } from "./widgets.js";

/** @typedef {import("./app.js").Context} Context */

const LOST_FOLDER = "import it with ?directory=";

const MODES = {
  default: "Ask before acting",
  acceptEdits: "Allow edits, ask for the rest",
  bypass: "Allow all that the sandbox does",
  plan: "Plan only: the project is read-only",
};

/**
 * @param {string} value
 * @param {string} [label]
 */
const option = (value, label) => tag("option", { value }, label);

/** @param {Record<string, any>} agent */
function lackOf(agent) {
  if (!agent.installed) return " (not installed)";
  return agent.credentialsAvailable ? "" : " (no credentials)";
}

/**
 * Lists the agents, those that are ready first, and suits the form to the chosen one.
 * @param {HTMLFormElement} form
 * @param {Context} context
 */
async function offerAgents(form, { sidebar }) {
  const { agent, model, permissionMode } = form.elements;
  const { agents } = await call("GET", "agents");
  const rank = (each) => each.installed * 2 + each.credentialsAvailable;
  agents.sort((one, other) => rank(other) - rank(one));
  fill(
    agent,
    agents.map((each) => option(each.id, each.id + lackOf(each))),
  );
  const wanted = drafts.get("new.agent") ?? sidebar.sessions?.[0]?.agent;
  const latest = agents.find((each) => each.id === wanted);
  agent.value = (latest ?? agents[0]).id;

  // A mode that one agent has forced must not stay on for another that can ask.
  let isForced = false;
  permissionMode.addEventListener("change", () => {
    isForced = false;
  });
  const suit = async () => {
    const { id, capabilities } = agents.find((each) => each.id === agent.value);
    permissionMode.querySelector("[value=plan]").disabled = !capabilities.planMode;
    for (const mode of ["default", "acceptEdits"]) {
      permissionMode.querySelector(`[value=${mode}]`).disabled = !capabilities.permissions;
    }
    if (permissionMode.selectedOptions[0].disabled) {
      permissionMode.value = capabilities.permissions ? "default" : "bypass";
      isForced = true;
    } else if (isForced && capabilities.permissions) {
      permissionMode.value = "default";
    }
    const { models, defaultModel } = await call("GET", `agents/${encodeURIComponent(id)}/models`);
    if (id !== agent.value) return;
    fill(
      model.list,
      models.map((each) => option(each.id)),
    );
    model.placeholder = defaultModel ?? "The agent's default";
  };
  agent.onchange = () => suit().catch((error) => toast(error.message));
  await suit();
}

/**
 * @param {string} id
 * @param {Context} context
 */
function open(id, { sidebar, signal }) {
  if (!signal.aborted) location.hash = `#/${sessionPath(id)}`;
  return sidebar.refresh();
}

/**
 * Another try after a lost reply finds the same session. A first prompt that is refused is kept
 * as the session's draft.
 * @param {HTMLFormElement} form
 * @param {Context} context
 */
async function start(form, context) {
  const { prompt, ...fields } = Object.fromEntries(new FormData(form));
  const given = Object.entries(fields).map(([name, value]) => [name, value.trim() || undefined]);
  const tried = drafts.get("new.try");
  const id = tried?.given === JSON.stringify(given) ? tried.id : newId("s");
  drafts.set("new.try", { id, given: JSON.stringify(given) });
  await call("POST", sessionPath(id), Object.fromEntries(given)).catch((error) => {
    if (error.code !== "session_already_exists") throw error;
  });
  const outbox = new Outbox(id);
  outbox.change({ text: prompt });
  for (const name of ["try", "prompt", ...Object.keys(fields)]) drafts.set(`new.${name}`, null);
  if (prompt.trim()) await outbox.send().catch((error) => toast(error.message));
  await open(id, context);
}

/**
 * @param {HTMLInputElement} directory
 * @param {Context} context
 */
function importer(directory, context) {
  const onchange = guarded(async () => {
    const [body] = picker.files;
    const id = newId("s");
    const post = (query) => request(`${sessionPath(id)}/import?${query}`, { method: "POST", body });
    picker.value = "";
    try {
      await post("");
    } catch (error) {
      if (!error.message.includes(LOST_FOLDER)) throw error;
      const folder = directory.value.trim() || context.server.roots[0];
      const text = `Its own folder is not on this server. Its next prompt would work in ${folder}.`;
      if (!(await confirmed({ title: "Move this session?", text, verb: "Move" }))) return;
      await post(new URLSearchParams({ directory: folder }));
    }
    await open(id, context);
  });
  const picker = tag("input", { type: "file", accept: ".jsonl", hidden: true, onchange });
  const title = "Continue an exported session in its own folder";
  return [picker, button("Import a session…", () => picker.click(), { look: "quiet", title })];
}

/** @param {Context} context */
export function startPage(context) {
  const { roots } = context.server;
  const known = new Set([
    ...roots,
    ...(context.sidebar.sessions ?? []).map((each) => each.directory),
  ]);
  const directory = tag("input", {
    name: "directory",
    list: "folders",
    value: roots[0],
    spellcheck: "false",
  });
  const prompt = tag("textarea", {
    name: "prompt",
    placeholder: "What should the agent do?",
    "data-focus": true,
    onkeydown: submitOnEnter,
  });
  const form = tag(
    "form.card.start",
    { onsubmit: guarded(() => start(form, context)), autocomplete: "off" },
    field("Prompt", prompt),
    field("Agent", tag("select", { name: "agent", required: true })),
    field("Model", tag("input", { name: "model", list: "models", spellcheck: "false" })),
    field("Folder", directory),
    field(
      "Permissions",
      tag(
        "select",
        { name: "permissionMode" },
        Object.entries(MODES).map((mode) => option(...mode)),
      ),
    ),
    tag("datalist", { id: "models" }),
    tag(
      "datalist",
      { id: "folders" },
      [...known].map((path) => option(path)),
    ),
    tag(
      "div.buttons",
      {},
      importer(directory, context),
      tag("button.primary", {}, "Start session"),
    ),
  );
  for (const control of form.querySelectorAll("[name]")) kept(control, `new.${control.name}`);
  offerAgents(form, context).catch((error) => toast(error.message));
  const about = "The agent works in a sandbox, under the server's rules for paths and hosts.";
  return tag("div.sheet.narrow", {}, tag("h1", {}, "New session"), tag("p.lead", {}, about), form);
}
