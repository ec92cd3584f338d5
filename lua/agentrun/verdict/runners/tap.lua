-- Any runner that prints the Test Anything Protocol.

local tap = require("agentrun.runner.tap")

---@type agentrun.Runner
return {
  is_fallback = true,
  tests = { "*.bats", "*.t", "/t/" },
  settings = { ".proverc", ".taprc" },
  read = function(seen)
    return tap.parse(seen.output)
  end,
}
