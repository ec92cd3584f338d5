-- vitest, started by its own command.

local hook = require("agentrun.verdict.runners.hooks.vitest.cjs")
local journal = require("agentrun.runner.journal")
local node = require("agentrun.runner.node")
local tables = require("agentrun.tables")

---@type agentrun.Runner
return {
  tests = node.tests,
  settings = tables.concat(node.settings, { "vitest.*.*", "vitest-setup.*", "vite.config.*" }),
  builds = node.builds,
  prepare = node.hook(hook),
  read = journal.read,
  canary = node.canary,
}
