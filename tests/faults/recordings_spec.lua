-- Whatever has happened to a recording, its replay ends once, with everything that began closed.
local agentrun = require("support.agentrun")
local fake = require("support.fake")
local faults = require("support.faults")
local fixtures = require("support.fixtures")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local process = require("support.process")
local tables = require("agentrun.base.tables")

local random = math.random

local EXIT_CODES =
  { finished = 0, failed = 1, rejected = 2, timeout = 3, limit = 4, interrupted = 130 }
local STARTS = { tool = "tool_start", subagent_end = "subagent_start" }
local ODD_VALUES = { json.null, true, -1.5, 1 << 62, "", "other", json.array({ 7 }), { a = {} } }
local ROUNDS = faults.exhaustive and 5 or 3

local function lines_of(text)
  local lines = {}
  for line in text:gmatch("[^\n]+\n?") do
    table.insert(lines, line)
  end
  return lines
end

local function pick(list)
  return list[random(#list)]
end

local function change_member(value)
  local key = pick(tables.concat(tables.sorted_keys(value), { next(value) == nil and "a" or nil }))
  if type(value[key]) == "table" and random(3) > 1 then
    change_member(value[key])
  else
    value[key] = pick(ODD_VALUES)
  end
end

--- Each changes a list of lines at one of them.
local DAMAGES = {
  function(lines, at)
    table.remove(lines, #lines > 1 and at or 2)
  end,
  function(lines, at)
    table.insert(lines, random(#lines), lines[at])
  end,
  function(lines, at)
    local other = random(#lines)
    lines[at], lines[other] = lines[other], lines[at]
  end,
  function(lines, at)
    local place = random(#lines[at])
    lines[at] = lines[at]:sub(1, place - 1)
      .. string.char(random(0, 255))
      .. lines[at]:sub(place + 1)
  end,
  function(lines, at)
    local record = json.decode(lines[at])
    if type(record) == "table" then
      change_member(record)
      lines[at] = json.encode(record) .. "\n"
    end
  end,
}

local function mutated(text)
  local lines = lines_of(text)
  for _ = 1, random(4) do
    pick(DAMAGES)(lines, random(#lines))
  end
  return table.concat(lines)
end

local function cut(text)
  return text:sub(1, random(0, #text))
end

--- In our own events an end may lack its start, since a hook can drop that.
local function assert_consistent(run, is_ours)
  local open = { tool_start = {}, subagent_start = {} }
  for _, event in ipairs(run.events) do
    if open[event.type] then
      assert(not open[event.type][event.id], "one began twice")
      open[event.type][event.id] = true
    elseif STARTS[event.type] then
      assert(is_ours or open[STARTS[event.type]][event.id], "one ended that was not open")
      open[STARTS[event.type]][event.id] = nil
    end
  end
  assert(not next(open.tool_start) and not next(open.subagent_start), "one was left open")
  assert(run.code == EXIT_CODES[run.ending.status], "the exit code is not the status's")
  assert(not run.stderr:find("internal error"), "agentrun blames itself")
  assert(run.ending.reason ~= "script", "a built-in script raised")
end

--- Replays into each kind of report too, and shows an input that fails.
local function replay(text, runtime)
  local reports = tables.collect({ "text", "github", "junit", "markdown", "html" }, function(name)
    return ("--report=%s=%s"):format(name, name)
  end)
  local words = tables.concat({ "replay", runtime }, { "-" }, reports)
  local run = agentrun.run(words, { stdin = text })
  local is_consistent, problem = pcall(assert_consistent, run, not runtime)
  if not is_consistent then
    error(("%s%s\n--- input\n%s"):format(problem, run:describe(), text), 0)
  end
  return run
end

for _, runtime in ipairs(require("agentrun.adapters")) do
  describe("a recording of " .. runtime, function()
    local recordings = tables.collect(fixtures.all(), function(fixture)
      local has_tools = (fs.read(fixture:path("events.jsonl")) or ""):find('_start"')
      return fixture.runtime == runtime
        and (has_tools or faults.exhaustive)
        and fs.read(fixture:path("raw.jsonl"))
    end)
    before_each(faults.seed)

    it("ends properly wherever it is cut, and however it is changed", function()
      assert.is_true(#recordings > 0)
      for _, text in ipairs(recordings) do
        for _ = 1, text == "" and 0 or ROUNDS do
          replay(cut(text), runtime)
          replay(mutated(text), runtime)
        end
      end
    end)

    it("does so as our own events too, and passes only with its end", function()
      for _, text in ipairs(recordings) do
        local events = replay(text, runtime).stdout
        for _ = 1, ROUNDS do
          assert.not_equal(0, replay(cut(events:sub(1, -3))).code)
          replay(mutated(events))
        end
      end
    end)
  end)
end

describe("a recording", function()
  local raw = fs.read(fs.root .. "/fixtures/claude-code/tools.raw.jsonl")

  it("that was saved in another form is refused, with the way back", function()
    local events = replay(raw, "claude"):expect(0).stdout
    for runtime, text in pairs({ claude = raw, [false] = events }) do
      for remedy, saved in pairs({
        ["save it as UTF-8"] = "\255\254" .. text:gsub(".", "%0\0"),
        ["gunzip"] = process.run({ "gzip" }, { stdin = text }).stdout,
        ["jq -c '.[]'"] = "[\n  " .. table.concat(lines_of(text), ",") .. "]",
        ["jq -c ."] = text:gsub("{", "{\n  "),
        ["change them to newlines"] = text:gsub("\n", "\r"),
      }) do
        assert.matches(remedy, replay(saved, runtime or nil):expect(2).ending.detail, 1, true)
      end
    end
  end)

  it("of a runtime that prints text may begin in any way", function()
    assert.equal('{\n  "a": 1\n}', replay('{\n  "a": 1\n}\n', "dsh"):expect(0).ending.result)
  end)

  it("does not pass by losing the check that failed", function()
    local events = fake.run(fake.doing(), { "--check", "false" }):expect(1).stdout
    assert.equal("check", replay(events):expect(1).ending.reason)
    local damaged = replay((events:gsub('"type":"check"', '"type":check"')))
    assert.matches("has lost the check that failed", damaged:expect(1).ending.detail)
  end)
end)
