// The workspaces page: the host's memory and disk, and a card for each workspace.

import { call, poll } from "./api.js";
import { tag, update } from "./dom.js";
import { mcpPanel } from "./mcp.js";
import { factList } from "./rows.js";
import { ago, baseName, bytes, dotted, duration, plural } from "./units.js";
import { blank, button, confirmed, guarded, modal, stateBadge } from "./widgets.js";

/**
 * @typedef {Record<string, any>} Workspace as /v1/workspaces describes it
 * @typedef {(method: string, tail?: string, body?: object) => Promise<any>} Order acts on one
 */

const POLL_MS = 3000;
const STATES = {
  running: ["good", "Running"],
  stopped: ["plain", "Stopped"],
  busy: ["warn.live", "Busy"],
};
const ENDINGS = { idle: "stopped when idle", killed: "was killed", failed: "has failed" };

/**
 * @param {string} name
 * @param {?number} used
 * @param {?number} [limit]
 * @param {string} [note]
 */
function gauge(name, used, limit, note) {
  const share = limit ? (used ?? 0) / limit : 0;
  const tone = share > 0.9 ? "bad" : share > 0.75 ? "warn" : "calm";
  return tag(
    `div.gauge.${tone}`,
    {},
    tag("h3", {}, name),
    tag(
      "p",
      {},
      tag("b", {}, used == null ? "–" : bytes(used)),
      tag("span", {}, limit ? `of ${bytes(limit)}` : note),
    ),
    limit > 0 && tag("progress", { value: share, "aria-label": name }),
  );
}

/** @param {Record<string, ?number>} host */
function hostCard(host) {
  const memory = host.memory_bytes && host.memory_bytes - host.memory_available_bytes;
  const usable = host.disk_used_bytes + host.disk_available_bytes;
  return tag(
    "section.card.gauges",
    { "aria-label": "The host" },
    gauge("The host's memory", memory, host.memory_bytes),
    gauge("The host's disk", host.disk_used_bytes, usable),
  );
}

/**
 * @param {string} title
 * @param {any[]} items
 * @param {string} none
 * @param {Node} [last]
 */
function panel(title, items, none, last) {
  return tag(
    "section.panel",
    {},
    tag("h3", {}, title),
    tag("ul", {}, items[0] ? items : tag("li.meta", {}, none)),
    last,
  );
}

/**
 * @param {Record<string, any>} port
 * @param {Order} order
 */
function portItem({ port, listening, address, host_port, is_open }, order) {
  const endpoint = `${address?.includes(":") ? `[${address}]` : address}:${host_port}`;
  const [verb, method] = host_port ? ["Unpublish", "DELETE"] : ["Publish", "PUT"];
  const link = { href: `http://${endpoint}/`, target: "_blank", rel: "noreferrer" };
  // A second click may come after the button has changed, and must not undo the first.
  const toggle = async (_, { detail }) => {
    const question = { title: `Unpublish port ${port}?`, text: `${endpoint} is closed.`, verb };
    if (detail > 1 || (host_port && !(await confirmed(question)))) return;
    await order(method, `/ports/${port}`);
  };
  return tag(
    "li",
    { "data-key": port },
    tag("code", {}, port),
    host_port &&
      (is_open ? tag("a", link, endpoint) : tag("span.meta", {}, `${endpoint} is not open`)),
    !listening[0] && tag("span.meta", {}, "nothing listens"),
    button(verb, toggle, { "aria-label": `${verb} port ${port}` }),
  );
}

/**
 * @param {string} name a service's
 * @param {Order} order
 */
async function showLog(name, order) {
  const { text } = await order("GET", `/services/${encodeURIComponent(name)}/log`);
  const log = tag("pre.log", { tabindex: 0 }, text || "It has written nothing.");
  const close = button("Close", () => dialog.close());
  const dialog = modal(`The log of ${name}`, log, tag("div.buttons", {}, close));
  log.scrollTop = log.scrollHeight;
}

/** @param {Order} order */
function portForm(order) {
  const onsubmit = guarded(async (form) => {
    await order("PUT", `/ports/${form.elements.port.valueAsNumber}`);
    form.reset();
  });
  const limits = { type: "number", min: 1, max: 65535, required: true };
  const input = tag("input", {
    name: "port",
    placeholder: "Another port",
    "aria-label": "Another port",
    ...limits,
  });
  return tag("form", { onsubmit }, input, tag("button", {}, "Publish"));
}

/**
 * @param {Workspace} workspace
 * @param {Order} order
 */
function panels({ runs, services, ports }, order) {
  const run = ({ runtime, run_id, started }) =>
    tag(
      "li",
      { title: run_id },
      tag("code", {}, runtime ?? "exec"),
      tag("span.meta", {}, `started ${ago(started)}`),
    );
  const service = ({ name, state, exit_code, command }) => {
    const tone = state === "running" ? "good" : exit_code ? "bad" : "plain";
    const badge = stateBadge(tone, state === "exited" ? `exited with ${exit_code}` : state);
    const log = button("Log", () => showLog(name, order), {
      look: "quiet",
      "aria-label": `The log of ${name}`,
    });
    return tag("li", { title: [command].flat().join(" ") }, tag("code", {}, name), badge, log);
  };
  return tag(
    "div.panels",
    {},
    panel("Running agents", runs.map(run), "None"),
    panel("Services", services.map(service), "None"),
    panel(
      "Ports",
      ports.map((port) => portItem(port, order)),
      "Nothing listens",
      portForm(order),
    ),
  );
}

/** @param {Workspace} workspace */
function settings(workspace) {
  const { mounts, variables, template, image, host_ports, cpus_limit, pids_limit, idle_ms } =
    workspace;
  const chips = (names) =>
    names[0] ? names.map((name) => tag("span.chip", {}, name)) : tag("span.meta", {}, "None");
  const mount = ({ path, access }) => [path, " ", tag("span.meta", {}, access)];
  const isInUse = workspace.runs[0] || workspace.services.some(({ state }) => state === "running");
  const isUnknown = workspace.attention.some(({ code }) => /settings|checkout|state/.test(code));
  const given = (names) => (isUnknown && !isInUse ? tag("span.meta", {}, "Unknown") : chips(names));
  return factList([
    [isInUse ? "Mounts in use" : "Next run's mounts", given(mounts.map(mount))],
    [isInUse ? "Variables in use" : "Next run's variables", given(variables)],
    ["Template", chips([template])],
    ["Image", image && chips([image])],
    ["Host's ports", host_ports[0] && chips(host_ports)],
    [
      "Limits",
      dotted(
        cpus_limit && plural(cpus_limit, "CPU"),
        pids_limit && `${pids_limit} processes`,
        idle_ms && `stops after ${duration(idle_ms)} idle`,
      ),
    ],
  ]);
}

/**
 * @param {Workspace} workspace
 * @param {Order} order
 */
function actions({ root, state, runs, needs_recreate }, order) {
  const stop = async () => {
    const ends = runs[0] ? `This ends ${plural(runs.length, "active run")}. ` : "";
    const text = `${ends}Its services stop, and do not come back by themselves. Its home stays.`;
    if (await confirmed({ title: `Stop the workspace of ${root}?`, text, verb: "Stop" })) {
      await order("POST", "/stop", { force: runs.length > 0 });
    }
  };
  const recreate = async () => {
    const text = "It starts again with today's settings, and without its services. Its ports stay.";
    const option = "Also empty its home, with the caches";
    const answer = await confirmed({
      title: `Recreate the workspace of ${root}?`,
      text,
      verb: "Recreate",
      option,
    });
    if (answer) await order("POST", "/recreate", { clean: answer.isChecked });
  };
  const remove = async () => {
    const text = "Its home, logs and published ports are deleted. The checkout stays.";
    if (await confirmed({ title: `Remove the workspace of ${root}?`, text, verb: "Remove" }))
      await order("DELETE");
  };
  const whenVacant = runs[0] && {
    disabled: true,
    title: "A run is active. Wait for it, or stop the workspace.",
  };
  return tag(
    "div.buttons",
    {},
    state === "stopped" ? button("Start", () => order("POST", "/start")) : button("Stop", stop),
    button("Recreate", recreate, { look: needs_recreate ? "primary" : "", ...whenVacant }),
    button("Remove", remove, { look: "bad", ...whenVacant }),
  );
}

/**
 * @param {Workspace} workspace
 * @param {Order} order
 */
function workspaceCard(workspace, order) {
  const { id, root, state, backend, started, ended_by, attention } = workspace;
  const since = started ? `started ${ago(started)}` : ENDINGS[ended_by];
  return tag(
    "section.card.workspace",
    { "data-key": id, "aria-label": baseName(root) },
    tag(
      "header.heading",
      {},
      tag("h2", { title: id }, baseName(root)),
      stateBadge(...(STATES[state] ?? ["bad", "Unknown"])),
      tag("p.meta", { title: root }, dotted(backend, since, root)),
      actions(workspace, order),
    ),
    tag(
      "ul.attention.warn",
      { "aria-label": "Needs attention" },
      attention.map(({ message }) => tag("li", {}, message)),
    ),
    tag(
      "div.gauges",
      {},
      gauge("Memory", workspace.memory_bytes, workspace.memory_limit_bytes, "no limit"),
      gauge("Disk", workspace.disk_bytes, null, "home and logs"),
    ),
    panels(workspace, order),
    mcpPanel(workspace, order),
    settings(workspace),
  );
}

/** @param {import("./app.js").Context} context */
export function workspacesPage({ server, signal }) {
  const content = tag("div");
  let latest = 0;
  const orderFor =
    ({ id }) =>
    async (method, tail = "", body = undefined) => {
      const answer = await call(method, `workspaces/${id}${tail}`, body);
      await refresh();
      return answer;
    };
  const refresh = async () => {
    const number = ++latest;
    const { host, workspaces } = await call("GET", "workspaces").catch((error) => {
      if (error.status) update(content, blank("The workspaces cannot be listed", error.message));
      throw error;
    });
    if (number !== latest) return;
    const advice = [
      "Run ",
      tag("code", {}, "agentrun workspace up"),
      " in a checkout, or start the server with ",
      tag("code", {}, "--workspace"),
      ".",
    ];
    const cards = workspaces.map((workspace) => workspaceCard(workspace, orderFor(workspace)));
    update(content, hostCard(host), cards[0] ? cards : blank("No workspaces yet", advice));
  };
  poll(POLL_MS, signal, async () => document.hidden || refresh());
  const about = `The lasting sandbox of each checkout under ${server.roots.join(", ")}`;
  return tag("div.sheet", {}, tag("h1", {}, "Workspaces"), tag("p.lead", {}, about), content);
}
