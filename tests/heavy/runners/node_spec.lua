local fs = require("support.fs")
local projects = require("support.projects")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")
local test_report = require("support.test_report")

local SUITE = [[
describe("calc", () => {
  it("right", () => { assert.equal(calc.one, 1); });
  it("wrong", () => { assert.equal(calc.one, 2); });
  it.skip("skipped", () => {});
  it.todo("planned");
});
]]

local ALL = {
  ["calc.test.js::calc > right"] = "passed",
  ["calc.test.js::calc > wrong"] = "failed",
  ["calc.test.js::calc > skipped"] = "skipped",
  ["calc.test.js::calc > planned"] = "skipped",
}

local REQUIRES = 'const assert = require("assert"), calc = require("./calc.cjs");\n'

local RUNNERS = {
  jest = {
    head = REQUIRES,
    installed = "AGENTRUN_TEST_JEST",
    command = "jest",
    at_once = " --forceExit",
    other = "jest --reporters=summary --json --no-cache -w 2",
    exit = "process.exit(0)",
  },
  vitest = {
    head = 'import assert from "assert"; import { describe, it } from "vitest";\n'
      .. 'import calc from "./calc.cjs";\n',
    installed = "AGENTRUN_TEST_VITEST",
    command = "vitest run",
    at_once = "",
    other = "vitest run --reporter=junit --pool=threads",
    exit = 'process.kill(process.pid, "SIGKILL")',
  },
  node_test = {
    head = 'const { describe, it } = require("node:test");\n' .. REQUIRES,
    command = "node --test",
    at_once = " --test-force-exit",
    other = "node --test-reporter=dot calc.test.js",
    exit = "process.exit(0)",
  },
}

local function options_of(runner, files)
  local cwd = fs.temp_dir(tables.merge({
    ["package.json"] = ('{"scripts": {"test": "NODE_OPTIONS=--no-warnings %s"}}'):format(
      runner.command
    ),
    ["calc.cjs"] = "exports.one = 1;\n",
    ["calc.test.js"] = runner.head .. SUITE,
  }, files or {}))
  if runner.installed then
    -- Links, so that the runner's caches go into this project.
    local modules = projects.tool(runner.installed) .. "/node_modules"
    shell.run("sh", "-ec", 'ln -s "$0"/* "$0/.bin" "$1"', modules, fs.mkdir(cwd .. "/node_modules"))
  end
  local node = projects.tool("AGENTRUN_TEST_NODE_TOOLS") .. "/bin"
  return { cwd = cwd, path = { cwd .. "/node_modules/.bin", node }, env = { NO_COLOR = "1" } }
end

for _, name in ipairs(tables.sorted_keys(RUNNERS)) do
  local runner = RUNNERS[name]

  describe(name, function()
    for _, line in ipairs({ "npm test", runner.other }) do
      it("is read behind " .. line, function()
        local report, run = test_report.of(line, options_of(runner))
        assert(report, run:describe())
        assert.same(
          { { name }, ALL, false, 1 },
          { report.runners, report.statuses, report.is_cut_short, run.code }
        )
        local wrong = report.by_id["calc.test.js::calc > wrong"]
        assert.same({ "calc > wrong", "calc.test.js" }, { wrong.name, wrong.file })
        assert.matches("1", wrong.message)
      end)
    end

    it("prints what it prints when nobody reads it", function()
      test_report.assert_unchanged(runner.command, options_of(runner))
    end)

    it("has a file that does not load stand for its tests, and finds its canary", function()
      local canary = require("agentrun.verdict.runners." .. name).canary
      local path, text = canary({ path = "calc.test.js", text = runner.head .. SUITE }, "abc")
      local files = { [path] = text, ["broken.test.js"] = "(" }
      local report = test_report.of(runner.command, options_of(runner, files))
      local more = { ["broken.test.js"] = "failed", ["calc.test.js::abc"] = "failed" }
      assert.same({ tables.merge(ALL, more), false }, { report.statuses, report.is_cut_short })
      assert.is_true(report.by_id["broken.test.js"].is_file)
    end)

    it("is whole with skipped suites, and when told to end at once", function()
      local more = 'describe.skip("off", () => { it("a", () => {}); });\n'
        .. '(describe.todo || describe.skip)("later", () => { it("b", () => {}); });\n'
      local files = { ["calc.test.js"] = runner.head .. SUITE .. more }
      local report = test_report.of(runner.command .. runner.at_once, options_of(runner, files))
      assert.same({ "passed", false }, { report.tests[1].status, report.is_cut_short })
    end)

    it("is cut short by an exit in an import", function()
      local report =
        test_report.of(runner.command, options_of(runner, { ["calc.cjs"] = runner.exit }))
      assert.is_true(report.is_cut_short)
    end)

    it("leaves out the runners that a test starts", function()
      local start = 'require("child_process").spawnSync("node", ["inner.cjs"]).status'
      local report = test_report.of(
        runner.command,
        options_of(runner, {
          ["calc.cjs"] = "exports.one = " .. start,
          ["inner.cjs"] = 'require("node:test")("inner", () => { throw 1; });',
        })
      )
      assert.same(ALL, report.statuses)
    end)
  end)
end

describe("node_test", function()
  it("takes a script with no tests by its exit code, also if it ends itself", function()
    local files = { ["calc.test.js"] = "", ["own.test.js"] = "process.exit(0);" }
    local report = test_report.of("node --test", options_of(RUNNERS.node_test, files))
    assert.same(
      { { ["calc.test.js"] = "passed", ["own.test.js"] = "passed" }, false },
      { report.statuses, report.is_cut_short }
    )
  end)

  it("is read with the system's Node too", function()
    local report = test_report.of("node --test", { cwd = options_of(RUNNERS.node_test).cwd })
    assert.same({ ALL, false }, { report.statuses, report.is_cut_short })
  end)

  it("sees no runner in a Node that runs no tests", function()
    assert.is_nil((test_report.of("node calc.cjs", options_of(RUNNERS.node_test))))
  end)
end)

describe("vitest", function()
  it("does not take a source file with tests in it for a file of tests", function()
    local options = options_of(RUNNERS.vitest, {
      ["vite.config.js"] = 'export default { test: { include: [], includeSource: ["inner.js"] } };',
      ["inner.js"] = 'if (import.meta.vitest) import.meta.vitest.it("inner", () => {});',
    })
    assert.same(
      { { id = "inner.js::inner", name = "inner", status = "passed" } },
      test_report.of("vitest run", options).tests
    )
  end)
end)
