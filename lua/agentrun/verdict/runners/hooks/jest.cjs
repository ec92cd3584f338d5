// Whatever the reporters are, jest adds up each file's results with @jest/test-result.
const Module = require("node:module");

const STATUSES = { passed: "passed", failed: "failed" };
const SETTINGS = [
  "setupFiles",
  "setupFilesAfterEnv",
  "globalSetup",
  "globalTeardown",
  "snapshotSerializers",
  "testEnvironment",
  "testResultsProcessor",
];

function record(journal, { testFilePath: file, testResults, testExecError }) {
  for (const test of testResults) {
    const status = test.failing && test.status === "passed" ? undefined : STATUSES[test.status];
    const titles = [...test.ancestorTitles, test.title];
    journal.add(file, titles, status || "skipped", test.failureMessages[0]);
  }
  if (testExecError) journal.add(file, [], "failed", testExecError.message);
}

module.exports = ({ Journal, onAssign, results }) => {
  const runs = [];
  const configs = [];
  let journal;
  let fileCount = 0;

  const isWhole = () => fileCount >= runs.reduce((sum, run) => sum + run.numTotalTestSuites, 0);

  const watchResults = (real) => ({
    makeEmptyAggregatedTestResult() {
      if (!Journal.isOpen) {
        journal = new Journal(results, isWhole);
        journal.addSettings(configs.map((config) => SETTINGS.map((key) => config[key])));
      }
      runs.push(real.makeEmptyAggregatedTestResult());
      return runs[runs.length - 1];
    },
    addResult(run, result) {
      fileCount += 1;
      if (journal) record(journal, result);
      real.addResult(run, result);
    },
  });

  const watchConfigs = (real) => ({
    readConfigs: (...parameters) =>
      Promise.resolve(real.readConfigs(...parameters)).then((read) => {
        configs.push(read.globalConfig, ...read.configs);
        return read;
      }),
  });

  const watchers = new Map([
    ["@jest/test-result", watchResults],
    ["jest-config", watchConfigs],
  ]);

  // A module's `loaded` is set to false when it is made, and to true when it has run.
  onAssign(Module.prototype, "loaded", (made) => {
    const watch = watchers.get(/.*\/node_modules\/(.*)\/build\/index\.js$/.exec(made.id)?.[1]);
    if (watch) {
      onAssign(made, "loaded", () => {
        made.exports = { __esModule: true, ...made.exports, ...watch(made.exports) };
      });
    }
  });
};
