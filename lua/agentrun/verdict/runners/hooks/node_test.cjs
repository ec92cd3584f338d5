// Listens to the root test's events, in the process that runs a file's tests. The parent that
// `node --test` starts would take a file that exits early for one that has passed.
const { AsyncResource } = require("node:async_hooks");

const entry = process.argv[1];
const flags = process.execArgv.join(" ");
const isParent = process.execArgv.includes("--test") && !/test-isolation[= ]none/.test(flags);
const isChild = Boolean(process.env.NODE_TEST_CONTEXT);

function fileOf({ file }) {
  if (isChild || !file) return entry;
  return file.startsWith("file:") ? require("node:url").fileURLToPath(file) : file;
}

/** A script that is a test by its exit code may end itself, or have its framework do so. */
function isEndedByItself() {
  const caller = String(new Error().stack).match(/ at process\.exit .*\n(.*)/);
  return Boolean(caller) && (caller[1].includes(entry) || caller[1].includes("/node_modules/"));
}

module.exports = ({ Journal, onAssign, results }) => {
  if (isParent) return;
  const titles = [];
  const seen = { root: false, plan: false, idle: false, failure: false, error: undefined };
  let journal;

  function finish(code) {
    if (code ? !seen.failure : !seen.root) {
      journal.add(entry, [], code ? "failed" : "passed", seen.error);
    }
    return seen.root ? seen.plan : seen.idle || code !== 0 || isEndedByItself();
  }

  function record(test, outcome) {
    const { type, error } = test.details || {};
    const isExcused = [test.skip, test.todo, test.expectFailure].some(
      (mark) => mark || mark === "",
    );
    const status = isExcused ? "skipped" : outcome;
    seen.failure = seen.failure || status === "failed";
    if (type !== "suite") {
      const path = [...titles.slice(0, test.nesting), test.name];
      journal.add(fileOf(test), path, status, error?.message);
    } else if (status === "failed" && error.failureType !== "subtestsFailed") {
      journal.add(fileOf(test), [], status, error.message);
    }
  }

  function listen(events) {
    seen.root = true;
    events.on("test:start", (test) => titles.splice(test.nesting, Infinity, test.name));
    events.on("test:pass", (test) => record(test, "passed"));
    events.on("test:fail", (test) => record(test, "failed"));
    events.on("test:plan", (plan) => {
      seen.plan = seen.plan || plan.nesting === 0;
    });
  }

  onAssign(AsyncResource.prototype, "reporter", (test, events) => {
    if (!seen.root && test.constructor.name === "Test" && (journal || !Journal.isOpen)) {
      journal = journal || new Journal(results, finish);
      listen(events);
    }
  });

  if (isChild) {
    journal = new Journal(results, finish);
    process.once("beforeExit", () => {
      seen.idle = true;
    });
    process.once("uncaughtExceptionMonitor", (error) => {
      seen.error = error;
    });
  }
};
