// A workspace's MCP servers, and signing in to the remote ones.

import { tag } from "./dom.js";
import { button, field, guarded, stateBadge } from "./widgets.js";

/** @typedef {import("./workspaces.js").Order} Order */

const STATES = {
  signed_in: ["good", "Signed in"],
  signed_out: ["plain", "Not signed in"],
  expired: ["warn", "Expired"],
  unreadable: ["bad", "Unreadable"],
  header: ["plain", "Has its own header"],
};

/** The open dialog, and the URL of the server whose sign-in it waits for. */
let waiting = null;

/**
 * @param {Record<string, string>} server
 * @param {Order} order
 */
async function signIn({ name, url, state }, order) {
  const tail = `/mcp/${name}/login`;
  const { address } = await order("POST", tail);
  const problem = tag("p.meta.problem", { role: "alert" });
  const onsubmit = guarded((form) =>
    order("PUT", tail, { address: form.elements.address.value }).then(
      () => dialog.close(),
      (error) => problem.replaceChildren(error.message),
    ),
  );
  const link = { href: address, target: "_blank", rel: "noreferrer" };
  const dialog = tag(
    "dialog.card.sign-in",
    { "aria-label": `Sign in to ${name}` },
    tag("h2", {}, `Sign in to ${name}`),
    tag("p", {}, tag("a", link, `Continue at ${new URL(address).host}`)),
    tag(
      "form",
      { onsubmit },
      field(
        "The last address",
        tag("input", { name: "address", required: true, autocomplete: "off" }),
        "If the sign-in ends at a page that does not load, paste that page's address here.",
      ),
      problem,
      tag(
        "div.buttons",
        {},
        button("Close", () => dialog.close()),
        tag("button.primary", {}, "Finish"),
      ),
    ),
  );
  dialog.onclose = () => dialog.remove();
  waiting = state === "signed_in" ? null : { dialog, url };
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {Record<string, string>} server
 * @param {Order} order
 */
function serverItem(server, order) {
  const { name, url, state } = server;
  if (state === "signed_in" && waiting?.url === url) waiting.dialog.close();
  const verb = state === "signed_in" ? "Sign in again" : "Sign in";
  return tag(
    "li",
    { "data-key": name },
    tag("code", {}, name),
    state && stateBadge(...STATES[state]),
    tag("span.meta", { title: url }, url),
    state &&
      state !== "header" &&
      button(verb, () => signIn(server, order), { "aria-label": `${verb} to ${name}` }),
  );
}

/**
 * @param {Record<string, any>} workspace
 * @param {Order} order
 */
export function mcpPanel({ mcp_servers, mcp_logins }, order) {
  const items = mcp_servers.map((name) =>
    serverItem(mcp_logins.find((login) => login.name === name) ?? { name }, order),
  );
  return (
    items[0] && tag("section.panel.mcp", {}, tag("h3", {}, "MCP servers"), tag("ul", {}, items))
  );
}
