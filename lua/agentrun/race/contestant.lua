-- One agent of a race: who it is, and how far it has got.

local change_list = require("agentrun.events.change_list")
local failure = require("agentrun.base.failure")
local field = require("agentrun.report.formats.common.field")
local json = require("agentrun.core.json")
local looks = require("agentrun.batch.formats.looks")
local progress = require("agentrun.batch.progress")
local results = require("agentrun.batch.result")
local runtimes = require("agentrun.runtime")
local summaries = require("agentrun.report.formats.common.summary")
local tables = require("agentrun.base.tables")
local units = require("agentrun.report.formats.common.units")

local contestants = {}

local MAX_CONTESTANTS = 16

---@class race.Contestant: batch.Row
---@field name string as it was typed, and numbered if that was done twice
---@field number integer its place on the command line
---@field runtime string
---@field model? string
---@field began_ms? integer nil until it starts
---@field tally batch.Result what it has used so far
---@field result? batch.Result once it has ended
---@field summary formats.Summary
---@field changes agentrun.Change[] without the ignored ones
---@field folder? string has its events and its patch, until the race ends
local Contestant = {}
Contestant.__index = Contestant

---@param event agentrun.Event
function Contestant:follow(event)
  progress.follow(self, event)
  summaries.add(self, event)
  if event.type == "usage" then
    results.charge(self.tally, event)
  elseif event.type == "changes" then
    self.changes = change_list.split(event.files)
  end
end

--- Its id in the history.
---@return string?
function Contestant:id()
  return self.result and self.result.run_id
end

--- Whether its verdict lets it win.
---@return boolean
function Contestant:may_win()
  local status = self.result and self.result.status
  return status == "finished" or status == "review"
end

--- Whether it has done the job, so that nobody else needs to.
---@return boolean
function Contestant:has_passed()
  return self.result ~= nil and self.result.status == "finished" and self.changes[1] ~= nil
end

--- The size of its change. A file that has no lines to count, as a binary one, counts as one.
---@return integer
function Contestant:lines()
  local lines = 0
  for _, change in ipairs(self.changes) do
    lines = lines + math.max(1, (change.added_lines or 0) + (change.removed_lines or 0))
  end
  return math.floor(lines)
end

--- Its verdict in a word or two, and the tone for that.
---@return string label
---@return string tone
function Contestant:verdict()
  local result = self.result
  if not result then
    return self.began_ms and "running" or "not run", "dim"
  elseif result.status == "interrupted" then
    return "stopped", "dim"
  elseif result.status ~= "finished" then
    return field.line(result.status), looks.tone(result)
  elseif not self.changes[1] then
    return "no change", "warn"
  end
  return result.evidence ~= "none" and field.word(result.evidence) or "finished", "good"
end

--- What lies behind its verdict, on one line.
---@return string
function Contestant:why()
  local result = self.result
  if not result then
    return ""
  elseif result.over_budget then
    local obstacle = result.detail:match("cannot be enforced: .*")
    return obstacle and "--budget " .. field.line(obstacle) or "stopped at its share of the budget"
  end
  return field.word(result.evidence_detail) or field.word(result.detail) or looks.why(result)
end

--- All that it has cost. Nil if any part of that is unknown.
---@return number?
function Contestant:cost_usd()
  local ending = self.summary.ending
  return ending and ending.usage.cost_usd and (self.result or self.tally).cost_usd
end

--- As much as is known, with "+" if that is not all.
---@return string?
function Contestant:cost()
  local known_usd = (self.result or self.tally).cost_usd
  local is_part = self.result and not self:cost_usd()
  return known_usd and looks.dollars(known_usd) .. (is_part and "+" or "")
end

--- "2 files +10 -2".
---@return string?
function Contestant:size()
  local lines = units.line_counts(units.line_totals(self.changes))
  return self.changes[1] and units.plural(#self.changes, "file") .. " " .. lines
end

--- What a hook and a program get of it.
---@return agentrun.Contestant
function Contestant:describe()
  local result = self.result or self.tally
  return {
    name = self.name,
    runtime = self.runtime,
    model = self.model or self.summary.model,
    id = self:id(),
    status = self.result and result.status or "skipped",
    reason = result.reason,
    detail = result.detail,
    evidence = result.evidence,
    changes = json.array(tables.concat(self.changes)),
    lines = self:lines(),
    cost_usd = self:cost_usd(),
    tokens = result.tokens,
    duration_ms = result.duration_ms,
    result = self.summary.verdict.result,
  }
end

---@param word string RUNTIME[:MODEL]
---@param layers agentrun.Layer[]
---@return race.Contestant
local function read_one(word, layers)
  local name, colon, model = word:match("^([^:]*)(:?)(.*)$")
  if name == "" or colon ~= "" and model == "" or word:find("%c") then
    failure.raise("usage", "%s: expected RUNTIME or RUNTIME:MODEL", field.line(word))
  end
  local self = { runtime = runtimes.find(name, layers).name, changes = {} }
  self.model = model ~= "" and model or nil
  self.tally = results.missing({ id = word, definition = "", runtime = self.runtime })
  summaries.add(self, { type = "none" } --[[@as any]])
  return setmetatable(self, Contestant) --[[@as race.Contestant]]
end

--- Those that a command line names.
---@param words string[]
---@param layers agentrun.Layer[]
---@return race.Contestant[]
function contestants.read(words, layers)
  if #words < 2 then
    failure.raise("usage", "a race takes two runtimes or more, as in agentrun race claude codex")
  elseif #words > MAX_CONTESTANTS then
    failure.raise("usage", "a race takes at most %d runtimes; use a batch", MAX_CONTESTANTS)
  end
  local list, times = {}, {}
  for number, word in ipairs(words) do
    times[word] = (times[word] or 0) + 1
    list[number] = read_one(word, layers)
    list[number].number = number
    list[number].name = times[word] > 1 and ("%s #%d"):format(word, times[word]) or word
  end
  return list
end

return contestants
