-- pytest, however it is started.

local hook = require("agentrun.verdict.runners.hooks.pytest.py")
local journal = require("agentrun.runner.journal")
local python = require("agentrun.runner.python")
local tables = require("agentrun.tables")

---@type agentrun.Runner
return {
  -- stylua: ignore
  tests = {
    "test_*.py", "*_test.py", "tests.py", "tests/", "test/", "testdata/", "test_data/",
    "__snapshots__/", "cassettes/",
  },
  -- stylua: ignore
  settings = tables.concat(python.settings, {
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pytest.py",
    "/pytest/", "/src/pytest/", "_pytest/", "_pytest.py", "/pluggy.py", "/pluggy/", "/py.py",
    "/iniconfig.py", "/iniconfig/", "entry_points.txt",
  }),
  builds = python.builds,
  prepare = python.hook("_pytest.config", hook),
  read = journal.read,
  canary = python.canary,
}
