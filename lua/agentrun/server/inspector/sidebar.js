// The list of sessions.

import { call, sessionPath } from "./api.js";
import { fill, tag, update } from "./dom.js";
import { ago, baseName, dotted, plural } from "./units.js";
import { stateBadge, toast } from "./widgets.js";
import wording from "./wording.js";

/** @typedef {Record<string, any>} Session as /v1/sessions describes it */

const MAX_LISTED = 200;
const SEARCH_PAUSE_MS = 200;

/** What a session is doing, or else how its latest run ended. @param {Session} session */
export function sessionBadge({ status, hasRun, verdict }) {
  if (status === "asking") return stateBadge("warn.live", "Needs you");
  if (status === "working") return stateBadge("calm.live", "Working");
  if (status === "checking") return stateBadge("calm.live", "Checking");
  if (status === "stopping") return stateBadge("plain.live", "Stopping");
  if (status === "ended") return stateBadge("plain", "Terminated");
  if (hasRun || !verdict) return stateBadge("plain", "Idle");
  const { tone = "calm", title = verdict.status } = wording.statuses[verdict.status] ?? {};
  return stateBadge(tone, title);
}

export class Sidebar {
  /** @type {?Session[]} the newest first */
  sessions = null;
  #selected = null;
  /** @type {?Set<string>} the ids of those that match, while there is a search */
  #found = null;
  #searchTimer;
  #list = tag("ul.sessions");
  #search = tag("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search the sessions",
    oninput: () => {
      clearTimeout(this.#searchTimer);
      const find = () => this.#find().catch((error) => toast(error.message));
      this.#searchTimer = setTimeout(find, SEARCH_PAUSE_MS);
    },
  });

  /** @param {HTMLElement} element */
  constructor(element) {
    const start = tag("a.button.primary", { href: "#/new" }, "New session");
    fill(element, tag("header", {}, this.#search, start), this.#list);
  }

  async refresh() {
    this.sessions = (await call("GET", "sessions")).sessions.reverse();
    const asking = this.sessions.filter((session) => session.status === "asking").length;
    document.title = asking ? `(${asking}) agentrun` : "agentrun";
    this.#render();
  }

  async #find() {
    const search = this.#search.value.trim();
    const answer = search && (await call("GET", `sessions?${new URLSearchParams({ search })}`));
    if (search !== this.#search.value.trim()) return;
    this.#found = search ? new Set(answer.sessions.map((each) => each.sessionId)) : null;
    this.#render();
  }

  /** Takes newer word of one session. @param {Session} session */
  note(session) {
    this.sessions &&= this.sessions.map((old) =>
      old.sessionId === session.sessionId ? session : old,
    );
    this.#render();
  }

  /** @param {?string} id */
  select(id) {
    this.#selected = id;
    this.#render();
  }

  /** @param {Session} session */
  #item(session) {
    const id = session.sessionId;
    return tag(
      "li",
      { "data-key": id },
      tag(
        "a",
        { href: `#/${sessionPath(id)}`, "aria-current": id === this.#selected && "page" },
        tag("b", {}, session.title || id),
        tag(
          "span.meta",
          {},
          dotted(session.agent, baseName(session.directory), ago(session.updatedAt)),
        ),
        sessionBadge(session),
      ),
    );
  }

  #render() {
    if (!this.sessions) return;
    const isAsking = ({ status }) => status === "asking";
    const found = this.sessions
      .filter(({ sessionId }) => this.#found?.has(sessionId) ?? true)
      .sort((one, other) => isAsking(other) - isAsking(one));
    const more = found.length - MAX_LISTED;
    update(
      this.#list,
      found.slice(0, MAX_LISTED).map((session) => this.#item(session)),
      more > 0 && tag("li.note", {}, `Search to find ${plural(more, "older session")}.`),
      !found[0] && tag("li.note", {}, this.#found ? "No session matches." : "No sessions yet."),
    );
  }
}
