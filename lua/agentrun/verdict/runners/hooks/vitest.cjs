// vitest's sequencer is given its state, which has every result whatever the reporters are.
const fs = require("node:fs");
const Module = require("node:module");

const STATUSES = { pass: "passed", fail: "failed", skip: "skipped", todo: "skipped" };

/** Records a file or a suite. Returns whether all of its tests came to an end. */
function record(add, suite, titles, isInSkipped) {
  const isSkipped = isInSkipped || STATUSES[suite.mode] === "skipped";
  if (suite.result?.errors?.length) add([], "failed", suite);
  const endings = suite.tasks.map((task) => {
    if (task.tasks) return record(add, task, [...titles, task.name], isSkipped);
    let status = STATUSES[task.result?.state || (isSkipped ? "skip" : task.mode)];
    if (task.fails && status === "passed") status = "skipped";
    if (status) add([...titles, task.name], status, task);
    return Boolean(status);
  });
  return endings.every(Boolean);
}

function recordFile(journal, file) {
  const name = file.filepath;
  const isInSource = fs.existsSync(name) && fs.readFileSync(name).includes("import.meta.vitest");
  const add = (titles, status, { result }) =>
    journal.add(name, titles, status, result?.errors?.[0]?.message, isInSource);
  return record(add, file, []) && Boolean(file.result);
}

function finish(journal, state, awaited) {
  const key = (file) => `${file.filepath} ${file.projectName}`;
  const files = state.getFiles().sort((a, b) => key(a).localeCompare(key(b)));
  const endings = files.map((file) => recordFile(journal, file));
  return files.length >= awaited && endings.every(Boolean);
}

module.exports = ({ Journal, results }) => {
  if (!/\/vitest(\.mjs)?$/.test(process.argv[1])) return;

  function watch({ BaseSequencer }) {
    const { sort } = BaseSequencer.prototype;
    let awaited = 0;
    // Older versions settle the workers' variables before the files are sorted.
    Journal.hide();
    BaseSequencer.prototype.sort = function (files) {
      awaited += files.length;
      if (!Journal.isOpen) {
        const journal = new Journal(results, () => finish(journal, this.ctx.state, awaited));
        for (const { config } of this.ctx.projects) {
          journal.addSettings(config.setupFiles, config.globalSetup, config.snapshotSerializers);
        }
      }
      return sort.call(this, files);
    };
  }

  const { runMain } = Module;
  Module.runMain = (...parameters) => {
    const start = () => runMain(...parameters);
    const entry = require("node:url").pathToFileURL(fs.realpathSync(process.argv[1]));
    // Another program of this name has no such module, and starts unwatched.
    import(new URL("dist/node.js", entry)).then(watch).then(start, start);
  };
};
