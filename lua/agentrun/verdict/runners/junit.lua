-- Any runner that writes JUnit's XML into the project.

local junit = require("agentrun.runner.junit")

---@type agentrun.Runner
return { is_fallback = true, reports = { "*.xml" }, read = junit.read }
