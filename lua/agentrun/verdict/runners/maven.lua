-- Maven's Surefire and Failsafe, which write their reports anew in each run.

local junit = require("agentrun.runner.junit")
local jvm = require("agentrun.verdict.runners.kit.jvm")
local tables = require("agentrun.tables")

---@type agentrun.Runner
return {
  tests = jvm.tests,
  settings = tables.concat(jvm.settings, { ".mvn/", "mvnw" }),
  builds = { "pom.xml" },
  reports = { "**/surefire-reports/TEST-*.xml", "**/failsafe-reports/TEST-*.xml" },
  read = junit.read,
  canary = jvm.canary,
}
