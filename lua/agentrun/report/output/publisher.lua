-- Takes events through the scripts' `on_event` hooks to every outlet, in order.

local async = require("agentrun.base.async")
local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local json = require("agentrun.core.json")
local jsonl = require("agentrun.report.formats.jsonl")
local lazy_require = require("agentrun.base.lazy_require")
local outlets = require("agentrun.report.output.outlet")
local tables = require("agentrun.base.tables")

local check = lazy_require("agentrun.events.check")
local schema = lazy_require("agentrun.events.schema")

local publisher = {}

---@class agentrun.Publisher
---@field outlets agentrun.Outlet[] the console's, if there is one, comes first
---@field console? agentrun.Outlet
---@field hooks agentrun.Layer[] those with an `on_event`, the highest rank first
---@field private on_failure fun(message: string)
---@field private queue agentrun.Event[]
---@field private working? async.Future
local Publisher = {}
Publisher.__index = Publisher

---@param on_failure fun(message: string) called when a hook or a format has raised
---@return agentrun.Publisher
function publisher.new(on_failure)
  return setmetatable({ outlets = {}, hooks = {}, on_failure = on_failure, queue = {} }, Publisher)
end

---@param batch agentrun.Event[]
---@param answers any
---@return agentrun.Event[]
local function apply_answers(batch, answers)
  local kept = {}
  for index, event in ipairs(batch) do
    local answer = schema.row(event.type).fixed or answers[index]
    if type(answer) == "table" and answer.type ~= event.type then
      error(("on_event must return the %s event that it was given"):format(event.type), 0)
    elseif type(answer) == "table" then
      answer.time = event.time
      kept[#kept + 1] = (check(answer))
    elseif answer then
      kept[#kept + 1] = event
    end
  end
  return kept
end

---@private
---@param batch agentrun.Event[]
---@return agentrun.Event[]
function Publisher:pass_hooks(batch)
  for _, source in ipairs(self.hooks) do
    local hook = source.on_event
    if hook and batch[1] then
      local succeeded, answers =
        hook.worker:call("hooks.on_event", { handle = hook.number, events = batch })
      if succeeded then
        succeeded, answers = pcall(apply_answers, batch, answers)
        if not succeeded then
          answers = source.script:place("on_event") .. ": " .. answers
        end
      end
      if succeeded then
        batch = answers
      else
        source.on_event = nil
        self.on_failure(answers)
      end
    end
  end
  return batch
end

---@private
---@param batch agentrun.Event[]
---@param number integer the outlet's
---@return string?
function Publisher:render_with_script(batch, number)
  local outlet = self.outlets[number]
  local format = outlet.script_format
  if format and batch[1] then
    local view = tables.merge(outlet.view)
    view.state = nil
    local request = { handle = format.number, events = batch, output = number, view = view }
    local succeeded, text = format.worker:call("hooks.render", request)
    if succeeded and type(text) == "string" then
      return text
    end
    outlet.script_format = nil
    self.on_failure(("the format %s failed: %s"):format(outlet.name, text))
  end
end

---@param outlet agentrun.Outlet
---@param batch agentrun.Event[]
---@return string
local function render(outlet, batch)
  local pieces, event_text, view = {}, outlet.format.event, outlet.view
  if event_text == jsonl then
    return json.encode_lines(batch)
  end
  for index = 1, #batch do
    pieces[#pieces + 1] = event_text(batch[index], view) or nil
  end
  return table.concat(pieces)
end

--- Lets the scripts have their say about a batch. Nothing is written until the result is called.
---@param batch agentrun.Event[]
---@return fun() write
function Publisher:prepare(batch)
  batch = self:pass_hooks(batch)
  local texts = {}
  for number in ipairs(self.outlets) do
    texts[number] = self:render_with_script(batch, number)
  end
  return function()
    for number, outlet in ipairs(self.outlets) do
      local succeeded, text = true, texts[number]
      if not outlet.script_format then
        succeeded, text = pcall(render, outlet, batch)
      end
      if succeeded then
        outlet.write(text)
      else
        self.on_failure(("the format %s failed: %s"):format(outlet.name, text))
      end
    end
  end
end

---@param event agentrun.Event
function Publisher:emit(event)
  self.queue[#self.queue + 1] = event
  if not self.working then
    self.working = async.spawn(function()
      while self.queue[1] do
        local batch = self.queue
        self.queue = {}
        self:prepare(batch)()
      end
      self.working = nil
    end)
  end
end

--- Waits until every event so far has reached the outlets.
function Publisher:settle()
  while self.working do
    self.working:await()
  end
end

--- Writes text that is safe for a terminal to stderr, around whatever the console's format draws.
---@param text string
function Publisher:stderr(text)
  local format, view =
    self.console and self.console.format or {}, self.console and self.console.view or {}
  if text == "" then
    return
  elseif format.stderr and view.terminal and fd.is_terminal(console.STDERR) then
    self.console.write(format.stderr(text, view))
  else
    console.err(format.guard_stderr and format.guard_stderr(text, view) or text)
  end
end

--- Finishes every outlet, and returns what could not be written.
---@return string[]
function Publisher:close()
  local failures = {}
  for _, outlet in ipairs(self.outlets) do
    failures[#failures + 1] = select(2, outlet.close())
    failures[#failures + 1] = select(2, outlets.append(outlet))
  end
  return failures
end

return publisher
