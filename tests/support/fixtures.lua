-- The recordings in fixtures/, which scripts/record makes.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local tables = require("agentrun.base.tables")

local fixtures = {}

--- The pinned dsh prints no JSON, so its fixtures are written by hand from the documented shapes.
--- Amp's are from a build that called the model itself, which today's leaves to its server.
local UNRECORDABLE = { dsh = true, amp = true }

--- The version of the layout of a meta file.
fixtures.FORMAT = 1

local Fixture = {}
Fixture.__index = Fixture

function Fixture:path(suffix)
  return ("%s/fixtures/%s.%s"):format(fs.root, self.name, suffix)
end

function Fixture:meta()
  return json.decode(assert(fs.read(self:path("meta.json"))), true)
end

--- The decoded lines of "raw.jsonl" or "events.jsonl".
function Fixture:lines(suffix)
  local records = {}
  for line in io.lines(self:path(suffix)) do
    table.insert(records, (assert(json.decode(line))))
  end
  return records
end

--- Replays the recording. Returns the run, and its events as text, less what differs each time.
function Fixture:replay()
  local arguments = { "replay", self.runtime, self:path("raw.jsonl") }
  local exit_code = self:meta().exit_code
  table.insert(arguments, exit_code and "--exit-code=" .. exit_code)
  local run = agentrun.run(arguments)
  local text = run.stdout:gsub("^[^\n]*\n", "") -- The start event describes the replay.
  return run, (text:gsub(',"time":"[^"]*"', ""):gsub(',"duration_ms":%d+', ""))
end

--- One for each scenario and runtime, with `name` ("pi/text"), `runtime` and `scenario`.
function fixtures.all()
  local all = {}
  for _, scenario in ipairs(dofile(fs.root .. "/fixtures/scenarios.lua")) do
    for _, runtime in ipairs(scenario.only or require("agentrun.adapters")) do
      local fixture = { name = runtime .. "/" .. scenario.name, runtime = runtime }
      fixture.scenario = scenario
      fixture.is_recordable = not UNRECORDABLE[runtime]
      if not tables.index_of(scenario.except or {}, runtime) then
        table.insert(all, setmetatable(fixture, Fixture))
      end
    end
  end
  return all
end

return fixtures
