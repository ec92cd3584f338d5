// The files that a run has changed, each with its part of the run's patch.

import { connection } from "./api.js";
import { fill, tag } from "./dom.js";
import { clipped } from "./rows.js";
import { plural } from "./units.js";
import { button, download } from "./widgets.js";

const MAX_FILES = 300;
const MAX_LINES = 3000;

/** Changes of up to so many lines are shown without a click. */
const SMALL_LINES = 80;

const ESCAPES = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/** A path without the quotes and escapes that git gives an unusual one. @param {string} name */
function unquoted(name) {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, octals, letter) => {
    if (letter) return ESCAPES[letter] ?? letter;
    const bytes = octals.match(/\d+/g).map((digits) => Number.parseInt(digits, 8));
    return new TextDecoder().decode(new Uint8Array(bytes));
  });
}

/**
 * A file that became a link, or the reverse, is in the patch twice.
 * @param {string} patch
 * @returns {Map<string, string>} each file's change of mode and its hunks, by its name there
 */
function partsByName(patch) {
  const parts = new Map();
  for (const part of patch
    .replace(/\n$/, "")
    .split(/(?:^|\n)diff --git /)
    .slice(1)) {
    const [names] = part.split("\n", 1);
    const name = unquoted(names.slice(0, (names.length - 1) / 2)).slice("a/".length);
    const modes = part.match(/\nold mode \d*(\d{3})\nnew mode \d*(\d{3})/);
    const hunks = part.match(/\n(@@ .*)/s)?.[1];
    const texts = [parts.get(name), modes && `Mode ${modes[1]} → ${modes[2]}`, hunks];
    parts.set(name, texts.filter(Boolean).join("\n"));
  }
  return parts;
}

/**
 * The patch's names start at the repository's root, and the event's paths at the workdir. Of the
 * folders that the workdir could be, it is the one from which the paths reach the most names.
 * @param {string} patch
 * @param {string[]} paths
 * @returns {Map<string, string | undefined>} each path's part of the patch
 */
function partsByPath(patch, paths) {
  const parts = partsByName(patch);
  const steps = paths.map((path) => {
    const rest = path.replace(/^(\.\.\/)+/, "");
    return { ups: (path.length - rest.length) / "../".length, rest };
  });
  const names = [...parts.keys()];
  const endingIn = (rest) => names.filter((name) => `/${name}`.endsWith(`/${rest}`));
  const nearest = steps
    .toSorted((one, other) => one.ups - other.ups)
    .find(({ rest }) => endingIn(rest)[0]);
  const from = (folders) =>
    steps.map(({ ups, rest }) =>
      [...folders.slice(0, Math.max(folders.length + nearest.ups - ups, 0)), rest].join("/"),
    );
  let best = { names: [], reached: 0 };
  for (const name of nearest ? endingIn(nearest.rest) : []) {
    const tried = from(name.slice(0, -nearest.rest.length).split("/").slice(0, -1));
    const reached = new Set(tried.filter((each) => parts.has(each))).size;
    if (reached > best.reached) best = { names: tried, reached };
    if (reached === parts.size) break;
  }
  return new Map(paths.map((path, index) => [path, parts.get(best.names[index])]));
}

/**
 * @param {number} count
 * @param {string} noun
 */
function leftOut(count, noun) {
  return count > 0 && tag("p.left-out", {}, `The patch has ${plural(count, `more ${noun}`)}`);
}

/** @param {string} hunks */
export function diffLines(hunks) {
  const lines = hunks.split("\n");
  let [before, after] = [0, 0];
  const shown = lines.slice(0, MAX_LINES).map((line) => {
    const place = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (place) [before, after] = [Number(place[1]), Number(place[2])];
    if (place || /^[^-+ ]/.test(line)) return tag("div.hunk", {}, line);
    return tag(
      { "+": "ins", "-": "del" }[line[0]] ?? "div",
      {},
      tag("i", {}, line[0] !== "+" && before++),
      tag("i", {}, line[0] !== "-" && after++),
      tag("span", {}, clipped(line.slice(1))),
    );
  });
  return [shown, leftOut(lines.length - MAX_LINES, "line")];
}

/**
 * @param {?number} added
 * @param {?number} removed
 */
function lineCounts(added, removed) {
  if (added == null && removed == null) return tag("span.meta", {}, "binary");
  const counts = [
    tag("span.plus", {}, `+${added ?? 0}`),
    " ",
    tag("span.minus", {}, `−${removed ?? 0}`),
  ];
  return tag("span.meta", {}, counts);
}

/**
 * @param {Record<string, any>} file
 * @param {() => Promise<Map<string, string>>} load
 */
function fileRow({ path, kind, added_lines, removed_lines, ignored, rebuilt, unread }, load) {
  const diff = tag("div.diff");
  const note = (text) => tag("div.hunk", {}, text);
  const ontoggle = async ({ target }) => {
    if (!target.open) return;
    try {
      const hunks = (await load()).get(path);
      fill(diff, hunks ? diffLines(hunks) : note("The patch has no lines of this file."));
    } catch (error) {
      fill(diff, note(error.message));
      if (error.isPassing)
        connection.addEventListener("online", () => ontoggle({ target }), { once: true });
    }
  };
  const marks = [ignored && "ignored", rebuilt && "rebuilt", unread && "not read"];
  const hasNoLines = added_lines === 0 && removed_lines === 0;
  const mark =
    marks.filter(Boolean).join(", ") || (hasNoLines && (kind === "modified" ? "mode" : "empty"));
  const line = [
    tag("span.kind", {}, kind),
    tag("span.title", {}, path),
    mark ? tag("span.meta", {}, mark) : lineCounts(added_lines, removed_lines),
  ];
  return tag("details.row.file", { ontoggle }, tag("summary.line", {}, line), diff);
}

/**
 * @param {Record<string, any>[]} files those of a `changes` event
 * @param {() => Promise<Response>} fetchPatch
 * @returns {{ element: HTMLElement, unfold: () => void }} `unfold` opens small diffs
 */
export function changesCard(files, fetchPatch) {
  // Those with lines come first, since git may know nothing of another's change of mode.
  const size = (file) => Number(file.added_lines !== 0 || file.removed_lines !== 0);
  const patched = files
    .filter((file) => !file.ignored)
    .sort((one, other) => size(other) - size(one))
    .map((file) => file.path);
  let known;
  const load = async () => {
    known ??= fetchPatch().then(async (response) => partsByPath(await response.text(), patched));
    return known.catch((error) => {
      known = undefined;
      throw error;
    });
  };
  const total = (key) => files.reduce((sum, file) => sum + (file[key] ?? 0), 0);
  const [added, removed] = [total("added_lines"), total("removed_lines")];
  const work = files.filter((file) => !file.ignored);
  const ignored = files.filter((file) => file.ignored);
  const besides = ignored.length > 0 ? `, ${ignored.length} ignored` : "";
  const rows = [...work, ...ignored].slice(0, MAX_FILES).map((file) => fileRow(file, load));
  const save = async () => download(await fetchPatch(), "changes.patch");
  const header = [
    tag("h2", {}, `${plural(work.length, "file")} changed${besides}`),
    added + removed > 0 ? lineCounts(added, removed) : tag("span.meta"),
    button("Download the patch", save, { look: "quiet" }),
  ];
  return {
    element: tag(
      "section.card.changes",
      {},
      tag("header", {}, header),
      rows,
      leftOut(files.length - MAX_FILES, "file"),
    ),
    unfold() {
      const isSmall = added + removed + work.length <= SMALL_LINES;
      for (const row of rows.slice(0, work.length)) row.open = isSmall;
    },
  };
}
