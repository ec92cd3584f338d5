// A session's page: what it is and has spent, its timeline, and what the reader can do about it.

import { call, poll, request, sessionPath } from "./api.js";
import { Composer } from "./composer.js";
import { fill, tag, update } from "./dom.js";
import { Feed } from "./feed.js";
import { openRequests, pageBefore } from "./log.js";
import { changeModel } from "./model.js";
import { Requests } from "./requests.js";
import { sessionBadge } from "./sidebar.js";
import { Tally } from "./tally.js";
import { dotted } from "./units.js";
import { blank, button, confirmed, download, figureCells } from "./widgets.js";

/**
 * @typedef {import("./app.js").Context} Context
 * @typedef {import("./sidebar.js").Session} Session
 */

const POLL_MS = 2000;
const FILTERS = ["All", "Messages", "Tools", "Problems"];
const MODES = { plan: "plan only", acceptEdits: "edits allowed", bypass: "never asks" };

/** The events after which a session may be in another state. */
const TURNING_POINTS = /^(start|end|exchange_\w+|permission\w*|question|answer|error)$/;

const TERMINATE = {
  title: "Terminate this session?",
  text: "It will take no more prompts. Its events stay.",
  verb: "Terminate",
};
const DELETE = {
  title: "Delete this session?",
  text: "Its run is stopped, and its events and patches are deleted. The folder stays as it is.",
  verb: "Delete",
};

/** @param {HTMLElement} target gets the choice as `data-show` */
function filters(target) {
  const choices = FILTERS.map((name, index) => {
    const [id, value] = [`show-${name.toLowerCase()}`, name.toLowerCase()];
    const onchange = () => target.setAttribute("data-show", value);
    return [
      tag("input", { type: "radio", name: "show", id, checked: index === 0, onchange }),
      tag("label", { for: id }, name),
    ];
  });
  return tag("div.filters", { role: "radiogroup", "aria-label": "Show" }, choices);
}

class SessionPage {
  #about = tag("div.heading");
  #figures = tag("dl.tally", { "aria-label": "The latest run" });
  #tally = new Tally();
  #isOpen = false;
  #refreshing = null;
  #isStale = false;
  #gone = new AbortController();

  /**
   * @param {Context} context
   * @param {string} id
   */
  constructor(context, id) {
    const signal = AbortSignal.any([context.signal, this.#gone.signal]);
    this.context = { ...context, signal };
    this.path = sessionPath(id);
    this.feed = new Feed(this.path, signal, {
      onevents: (events) => this.#take(events),
      onearlier: (events) => {
        this.#tally.takeEarlier(events);
        this.#take([]);
      },
    });
    this.requests = new Requests(this.path);
    this.composer = new Composer(id, signal, () => {
      this.feed.toEnd();
      return this.#refresh();
    });
    this.element = tag(
      "div.session",
      {},
      tag(
        "header",
        {},
        this.#about,
        tag("div.strip", {}, filters(this.feed.element), this.#figures),
      ),
      this.feed.element,
      tag("div.dock", {}, tag("div.column", {}, this.requests.element, this.composer.element)),
    );
    poll(POLL_MS, signal, () => this.#refresh());
  }

  /** @param {import("./api.js").RunEvent[]} events */
  #take(events) {
    for (const event of events) {
      for (const part of [this.#tally, this.requests, this.composer]) part.take(event);
    }
    this.requests.render();
    update(this.#figures, figureCells(this.#tally.figures()));
    if (events.some(({ type }) => TURNING_POINTS.test(type))) this.#refresh().catch(() => {});
  }

  /** One at a time, so that an older answer never replaces a newer one. */
  #refresh() {
    const loadUntilFresh = async () => {
      while (this.#isStale && !this.context.signal.aborted) {
        this.#isStale = false;
        await this.#load();
      }
    };
    this.#isStale = true;
    this.#refreshing ??= Promise.resolve()
      .then(loadUntilFresh)
      .finally(() => {
        this.#refreshing = null;
      });
    return this.#refreshing;
  }

  async #load() {
    const session = await call("GET", this.path).catch((error) => {
      if (error.status === 404) this.#showGone();
      throw error;
    });
    update(this.#about, this.#heading(session));
    this.composer.suit(session);
    this.context.sidebar.note(session);
    if (this.#isOpen) return;
    // A request may wait while other subagents fill many pages.
    const count = session.runEventCount;
    const waiting = session.status === "asking" ? await openRequests(this.path, count + 1) : [];
    const page = await pageBefore(this.path, count + 1);
    this.#isOpen = true;
    this.feed.open(page);
    for (const event of waiting) this.requests.take(event);
    this.requests.render();
    await this.composer.catchUp(page[0]?.sequence ?? 1);
  }

  #showGone() {
    const { text, prompts } = this.composer.outbox.state;
    const unsent = [...prompts.filter((each) => each.isStored).map((each) => each.message), text];
    this.#gone.abort();
    fill(
      this.element,
      blank("There is no such session", "It may have been deleted."),
      unsent.filter(Boolean).map((each) => tag("p.card.prose.unsent", {}, each)),
    );
  }

  /** @param {string} verb */
  async #post(verb) {
    await call("POST", `${this.path}/${verb}`);
    await this.#refresh();
  }

  async #remove() {
    await call("DELETE", this.path);
    location.hash = "#/";
    await this.context.sidebar.refresh();
  }

  /** @param {Session} session */
  #menu({ sessionId, model, ended }) {
    const save = async () => download(await request(`${this.path}/export`), `${sessionId}.jsonl`);
    const terminate = async () => (await confirmed(TERMINATE)) && this.#post("terminate");
    const remove = async () => (await confirmed(DELETE)) && this.#remove();
    return [
      tag("button", { type: "button", popovertarget: "more", "aria-label": "More" }, "···"),
      tag(
        "div.card.menu",
        { id: "more", popover: true, onclick: ({ currentTarget }) => currentTarget.hidePopover() },
        button("Change the model…", () => changeModel(this.path, model), { disabled: ended }),
        button("Export", save, { title: "Finish the run, and save the session as a file" }),
        button("Terminate…", terminate, { disabled: ended }),
        button("Delete…", remove, { look: "bad" }),
      ),
    ];
  }

  /** @param {Session} session */
  #heading(session) {
    const { title, sessionId, agent, model, directory, permissionMode, status, hasRun } = session;
    const hidden = !hasRun && status !== "working";
    return [
      tag("h1", { title }, title || sessionId),
      sessionBadge(session),
      tag("p.meta", { title: directory }, dotted(agent, model, MODES[permissionMode], directory)),
      tag(
        "div.buttons",
        {},
        button("Finish", () => this.#post("finish"), {
          hidden: hidden || status === "checking" || status === "stopping",
          title: "Once the agent is done, run the checks and give the diff and the verdict",
        }),
        button("Stop", () => this.#post("stop"), {
          hidden,
          look: "bad",
          title: "Stop the run now, without its checks",
        }),
        this.#menu(session),
      ),
    ];
  }
}

/**
 * @param {Context} context
 * @param {string} id
 */
export function sessionPage(context, id) {
  return new SessionPage(context, id).element;
}
