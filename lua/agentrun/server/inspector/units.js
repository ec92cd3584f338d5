// Numbers and times, as the HTML report shows them.

/**
 * "1 file", "2 files".
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Joins the parts that are there. @param {...any} parts */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/** "42", "0.9k", "1.2M". @param {number} count */
export function tokens(count) {
  if (count < 100) return String(count);
  return count < 1e6 ? `${(count / 1e3).toFixed(1)}k` : `${(count / 1e6).toFixed(1)}M`;
}

/** "12ms", "31.3s", "4m 05s", "1h 30m". @param {?number} ms */
export function duration(ms) {
  if (typeof ms !== "number") return "";
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 60000) return `${(ms / 1000).toFixed(1)}s`;
  const minutes = Math.floor(ms / 60000);
  const rest = (count) => String(Math.floor(count) % 60).padStart(2, "0");
  if (minutes < 60) return `${minutes}m ${rest(ms / 1000)}s`;
  return `${Math.floor(minutes / 60)}h ${rest(minutes)}m`;
}

/** "512 B", "3.4 GiB". @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(count || 1) / 10), 4);
  const figure = Number((count / 1024 ** power).toFixed(1));
  return `${figure} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** "just now", "5m ago", "2d ago". @param {number | string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / 1440)}d ago`;
}

/** "14:05:09" today, else "2025-03-01 14:05:09", in the reader's zone. @param {string} time */
export function clock(time) {
  const day = (date) => date.toLocaleDateString("sv");
  const then = new Date(time);
  const hour = then.toTimeString().slice(0, 8);
  return day(then) === day(new Date()) ? hour : `${day(then)} ${hour}`;
}

/** The last part of a path. @param {string} path */
export function baseName(path) {
  return path.split("/").at(-1) || path;
}

/** A code as words. @param {?string} code */
export function words(code) {
  return String(code ?? "").replaceAll("_", " ");
}

/**
 * The figures of a usage that are known, each a name and a value.
 * @param {?Record<string, ?number>} usage
 * @returns {[string, string][]}
 */
export function usageFigures(usage) {
  const { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_usd } =
    usage ?? {};
  const input = (input_tokens ?? 0) + (cache_read_tokens ?? 0) + (cache_write_tokens ?? 0);
  return [
    input && ["Tokens in", tokens(input)],
    output_tokens && ["Tokens out", tokens(output_tokens)],
    cache_read_tokens && ["Cached", `${Math.round((cache_read_tokens * 100) / input)}%`],
    cost_usd && ["Cost", `$${Number(cost_usd).toFixed(4)}`],
  ].filter(Boolean);
}
