// Whatever the reporters are, jest adds up each file's results with @jest/test-result.
const Module = require("node:module");

const STATUSES = { passed: "passed", failed: "failed" };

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
  let journal;
  let fileCount = 0;

  const isWhole = () => fileCount >= runs.reduce((sum, run) => sum + run.numTotalTestSuites, 0);

  const watched = (real) => ({
    ...real,
    makeEmptyAggregatedTestResult() {
      if (!Journal.isOpen) journal = new Journal(results, isWhole);
      runs.push(real.makeEmptyAggregatedTestResult());
      return runs[runs.length - 1];
    },
    addResult(run, result) {
      fileCount += 1;
      if (journal) record(journal, result);
      real.addResult(run, result);
    },
  });

  // A module's `loaded` is set to false when it is made, and to true when it has run.
  onAssign(Module.prototype, "loaded", (made) => {
    if (String(made.id).endsWith("/@jest/test-result/build/index.js")) {
      onAssign(made, "loaded", () => {
        made.exports = watched(made.exports);
      });
    }
  });
};
