-- agentrun replay: judges a recording again.

local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local history = require("agentrun.run.history")
local path = require("agentrun.base.path")
local replay = require("agentrun.run.replay")

--- A word that names no file may be a run's id.
---@param word string
---@return string
local function events_file(word)
  if word == "-" or fs.lstat(word) or not word:find("^[%x-]+$") then
    return word
  end
  return path.join(failure.unless("usage", history.find(word)).folder, history.EVENTS)
end

---@param request agentrun.Request
---@return agentrun.ReplaySource
local function source_of(request)
  local words = request.words
  if #words == 1 and not request.exit_code then
    return { file = events_file(words[1]), diff = request.diff }
  elseif #words ~= 2 then
    failure.raise("usage", "replay takes a runtime and its output, or a file of events alone")
  end
  local typed = request.exit_code or "0"
  local exit_code = typed:find("^%-?%d+$") and math.tointeger(tonumber(typed))
  failure.unless("usage", exit_code, "--exit-code: expected a whole number, not " .. typed)
  local source = { runtime = words[1], file = words[2], protocol = request.protocol }
  source.diff = request.diff
  -- A negative code stands for a signal, as it does in many tools' records.
  if exit_code >= 0 then
    source.exit_code = exit_code
  end
  return source
end

---@param request agentrun.Request
---@return integer
return function(request)
  return replay(request, source_of)
end
