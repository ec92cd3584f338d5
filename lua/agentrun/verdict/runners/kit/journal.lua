-- Reads what a hook inside a runner writes as it goes: one file for each start of the runner, with
-- one JSON object on each line. Each is a test's result or {"setting": PATH}, but for the last:
-- {"is_end": true}.

local json = require("agentrun.core.json")

local journal = {}

local STATUSES = { passed = true, failed = true, skipped = true }

--- A runner's `read`.
---@param seen agentrun.RunnerSeen
---@return agentrun.TestResult[]?, boolean?, string[]?
function journal.read(seen)
  local tests, settings, is_cut_short = {}, {}, false
  for _, file in ipairs(seen.files) do
    local has_end = false
    for line in file.text:gmatch("[^\n]+") do
      local row = json.decode(line, true)
      row = type(row) == "table" and row or {}
      has_end = row.is_end == true
      if type(row.id) == "string" and row.id ~= "" and STATUSES[row.status] then
        tests[#tests + 1] = row
      end
      settings[#settings + 1] = row.setting
    end
    is_cut_short = is_cut_short or not has_end
  end
  return seen.files[1] and tests, is_cut_short, settings
end

return journal
