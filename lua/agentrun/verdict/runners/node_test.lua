-- Node's own test runner, with --test or without.

local hook = require("agentrun.verdict.runners.hooks.node_test.cjs")
local journal = require("agentrun.runner.journal")
local node = require("agentrun.runner.node")
local tables = require("agentrun.tables")

---@type agentrun.Runner
return {
  tests = tables.concat(node.tests, { "*-test.*js", "*_test.*js", "test-*.*js", "test.*js" }),
  settings = node.settings,
  builds = node.builds,
  prepare = node.hook(hook),
  read = journal.read,
  canary = node.canary,
}
