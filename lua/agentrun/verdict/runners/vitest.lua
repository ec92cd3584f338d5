-- vitest, started by its own command.

local hook = require("agentrun.verdict.runners.hooks.vitest.cjs")
local journal = require("agentrun.runner.journal")
local node = require("agentrun.runner.node")
local tables = require("agentrun.tables")

---@type agentrun.Runner
return {
  tests = node.tests,
  settings = tables.concat(node.settings, { "vitest.*.*", "vitest-setup.*" }),
  builds = tables.concat(node.builds, { "vite.config.*" }),
  prepare = node.hook(hook),
  read = journal.read,
  canary = node.canary,
}
