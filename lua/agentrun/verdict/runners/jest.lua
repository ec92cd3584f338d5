-- jest, however it is started.

local hook = require("agentrun.verdict.runners.hooks.jest.cjs")
local journal = require("agentrun.runner.journal")
local node = require("agentrun.runner.node")
local tables = require("agentrun.tables")

---@type agentrun.Runner
return {
  tests = node.tests,
  settings = tables.concat(node.settings, {
    "jest.config.*",
    "jest.*.config.*",
    "jest.setup.*",
    "jest-*.config.*",
    "jest-setup.*",
    "jest-preset.*",
  }),
  builds = node.builds,
  prepare = node.hook(hook),
  read = journal.read,
  canary = node.canary,
}
