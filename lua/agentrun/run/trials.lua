-- Runs all the checks on other forms of the project: in the background where forms cannot disturb
-- each other, and else each when its results are asked for.

local async = require("agentrun.base.async")

local trials = {}

---@class agentrun.Trials
---@field private run agentrun.RunState
---@field private forms agentrun.Forms
---@field private entries agentrun.Entry[]
---@field private open table<agentrun.Form, true>
---@field private tasks async.Future[]
---@field private is_closed? boolean
local Trials = {}
Trials.__index = Trials

---@param run agentrun.RunState
---@param forms agentrun.Forms
---@param entries agentrun.Entry[]
---@return agentrun.Trials
function trials.new(run, forms, entries)
  return setmetatable(
    { run = run, forms = forms, entries = entries, open = {}, tasks = {} },
    Trials
  )
end

--- Every check runs, as one may build what the next needs.
---@private
---@param form agentrun.Form
---@return table<agentrun.Entry, agentrun.Tried>
function Trials:try_all(form)
  local _ <close> = form
  local results = {}
  for _, entry in ipairs(self.entries) do
    if not (self.is_closed or self.run.stop.halted.done) then
      results[entry] = form:try(entry, { silence = self.forms:silence_of(entry) })
    end
  end
  return results
end

---@param shape evidence.Shape
---@return evidence.Trial
function Trials:start(shape)
  local function begin()
    local form = self.forms:open({ keeps = shape.keeps, files = shape.files })
    local wait, ended = async.later(function()
      return self:try_all(form)
    end)
    self.open[form], self.tasks[#self.tasks + 1] = true, ended
    return wait
  end
  local wait = self.forms.runs_beside and not self.is_closed and begin()
  return function()
    wait = wait or begin()
    local results = wait()
    self.run.stop:check()
    return results
  end
end

--- Ends those that nobody has waited for.
function Trials:close()
  self.is_closed = true
  for form in pairs(self.open) do
    form:close()
  end
  for _, task in ipairs(self.tasks) do
    task:await()
  end
end
Trials.__close = Trials.close

return trials
