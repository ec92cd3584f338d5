// Every Node of a check loads this first, and it runs each file in hooks/.
// biome-ignore-all lint/style/useNodejsImportProtocol: a Node too old for the hooks loads it too
const fs = require("fs");
const path = require("path");

const { env } = process;
const standIn = path.join(__dirname, "../programs/node");

/** The results of one start of a runner. What its tests start in turn is not reported. */
class Journal {
  /** `finish` is called with the exit code, and says whether the runner got to its end. */
  constructor(folder, finish) {
    Journal.isOpen = true;
    const file = fs.openSync(path.join(folder, `${Date.now()}-${process.pid}`), "a", 0o600);
    const { writeSync } = fs;
    const { stringify } = JSON;
    this.write = (row) => writeSync(file, `${stringify(row)}\n`);
    process.on("exit", (code) => this.write({ is_end: finish(code) }));
    Journal.hide();
  }

  /** Keeps the hooks out of the processes that this one starts. */
  static hide() {
    const others = [`"${__filename}"`, __filename].reduce(
      (options, name) => options.replace(`--require=${name}`, ""),
      env.NODE_OPTIONS || "",
    );
    env.NODE_OPTIONS = others.trim();
    if (!env.NODE_OPTIONS) delete env.NODE_OPTIONS;
    if (env.PATH) env.PATH = env.PATH.replace(`${standIn}:`, "");
  }

  /** Takes names and lists of names, and passes over those that are no file's. */
  addSettings(...names) {
    for (const setting of names.flat(Infinity)) {
      if (typeof setting === "string" && path.isAbsolute(setting)) this.write({ setting });
    }
  }

  /** Without `titles`, the result is that of the file as a whole. A source file is no test file. */
  add(file, titles, status, error, isInSource) {
    const name = titles.join(" > ");
    const message = status === "failed" && error ? plain(String(error)).slice(0, 4000) : undefined;
    this.write({
      id: name ? `${file}::${name}` : file,
      name,
      file: isInSource ? undefined : file,
      status,
      message,
      is_file: !name,
    });
  }
}

function plain(text) {
  return text.replace(/\p{Cc}\[[\d;]*m/gu, "").replace(/\n\s+at [\s\S]*/, "");
}

/**
 * Calls back when `key` is first assigned, on `target` or on each object that inherits from it.
 * Unlike a wrapped function, this shows in no stack trace.
 */
function onAssign(target, key, callback) {
  const current = target[key];
  Object.defineProperty(target, key, {
    configurable: true,
    get: () => current,
    set(value) {
      Object.defineProperty(this, key, {
        value,
        configurable: true,
        enumerable: true,
        writable: true,
      });
      callback(this, value);
    },
  });
}

if (parseInt(process.versions.node, 10) >= 16 && require("worker_threads").isMainThread) {
  // The stand-in has left PATH, and the scripts that a package manager starts need it again.
  if (env.AGENTRUN_STAND_IN) env.PATH = `${standIn}:${env.PATH}`;
  delete env.AGENTRUN_STAND_IN;

  const hooks = path.join(__dirname, "hooks");
  for (const name of fs.readdirSync(hooks)) {
    const hook = require(path.join(hooks, name));
    hook({ Journal, onAssign, results: hook.results });
  }
}
