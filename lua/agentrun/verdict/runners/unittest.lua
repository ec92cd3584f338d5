-- Python's unittest, however it is started.

local hook = require("agentrun.verdict.runners.hooks.unittest.py")
local journal = require("agentrun.runner.journal")
local python = require("agentrun.runner.python")

---@type agentrun.Runner
return {
  tests = { "test_*.py", "tests.py", "tests/", "test/" },
  settings = python.settings,
  builds = python.builds,
  prepare = python.hook("unittest.main", hook),
  read = journal.read,
  canary = python.canary,
}
