// The files that a run has changed, each with its part of the run's patch.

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
 * @param {string} patch
 * @returns {Map<string, string>} each file's hunks, by its path
 */
function hunksByPath(patch) {
  const files = new Map();
  for (const part of patch.split(/(?:^|\n)diff --git /)) {
    const header = part.match(/\n--- ([^\t\n]*)\t?\n\+\+\+ ([^\t\n]*)\t?\n/);
    if (!header) continue;
    const name = unquoted(header[2] === "/dev/null" ? header[1] : header[2]);
    files.set(
      name.slice("a/".length),
      part.slice(header.index + header[0].length).replace(/\n$/, ""),
    );
  }
  return files;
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
    }
  };
  const marks = [ignored && "ignored", rebuilt && "rebuilt", unread && "not read"];
  const mark = marks.filter(Boolean).join(", ");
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
  let known;
  const load = async () => {
    known ??= fetchPatch().then(async (response) => hunksByPath(await response.text()));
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
    lineCounts(added, removed),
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
