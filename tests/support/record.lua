-- The work of scripts/record. Each recording is a busted test, for the sake of its cleanup.
local busted = require("busted")
local fixtures = require("support.fixtures")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local need = require("support.need")
local process = require("support.process")
local runtimes = require("support.runtimes")

local REMOVED = "(removed)"

-- Members that hold a vendor's prompts, or what it has installed.
local DROPPED_KEYS = {
  "agents",
  "capabilities",
  "messaging_socket_path",
  "output_file",
  "plugins",
  "skills",
  "slash_commands",
}

local function literal(text)
  return (text:gsub("%p", "%%%0"))
end

local function remove_prompts(value)
  if type(value) == "string" then
    return value:find("[Subagent hand-back]", 1, true) and REMOVED or value
  elseif type(value) ~= "table" then
    return value
  elseif value.role == "system" or value.isSynthetic then
    local message = value.message and { role = value.message.role, content = REMOVED }
    return { type = value.type, role = value.role, message = message }
  end
  for _, key in ipairs(DROPPED_KEYS) do
    value[key] = nil
  end
  for key, member in pairs(value) do
    value[key] = remove_prompts(member)
  end
  return value
end

local function scrub(raw, run)
  local lines = {}
  for line in raw:gmatch("[^\n]+") do
    table.insert(lines, json.encode(remove_prompts(assert(json.decode(line)))) .. "\n")
  end
  local text = table.concat(lines):gsub(literal(run.cwd) .. "%f[%W]", "/project")
  text = text:gsub('/[^%s"]*/tasks/', "/tmp/tasks/")
  for _, folder in ipairs({ os.getenv("TMPDIR"), need("agents"):match("^(.*)/"), fs.root }) do
    assert(not text:find(folder, 1, true), "the recording holds the path " .. folder)
  end
  return text
end

local function version_of(runtime)
  local env = { HOME = fs.temp_dir(), PATH = need("agents") .. ":/usr/bin:/bin" }
  local executable = require("agentrun.adapters." .. runtime).executable
  return process.run({ executable, "--version" }, { env = env }).stdout:match("%d+%.%d+%.%d+")
end

local function record(fixture)
  local scenario, raw_file = fixture.scenario, fs.temp_dir() .. "/raw.jsonl"
  local options = scenario.retries and runtimes.impatient(scenario.retries) or { args = {} }
  table.insert(options.args, "--raw=" .. raw_file)
  local run, calls = runtimes[fixture.runtime]:run(scenario.steps, options)
  run:expect(scenario.reason and 1 or 0)

  local billed = scenario.billed
  if type(billed) == "table" then
    billed = billed[fixture.runtime]
  end
  local meta = {
    format = fixtures.FORMAT,
    runtime = fixture.runtime,
    version = version_of(fixture.runtime),
    exit_code = tonumber(run.ending.exit_code) and math.tointeger(run.ending.exit_code),
    billed = billed and runtimes.bill(calls, billed),
  }
  setmetatable(meta, json.shape({ "format", "runtime", "version", "exit_code", "billed" }))
  fs.write(fixture:path("raw.jsonl"), scrub(assert(fs.read(raw_file)), run))
  fs.write(fixture:path("meta.json"), json.encode(meta) .. "\n")
end

local wanted = " " .. os.getenv("AGENTRUN_RECORD_NAMES") .. " "

for _, fixture in ipairs(fixtures.all()) do
  local function is_wanted(name)
    return wanted:find(" " .. name .. " ", 1, true)
  end
  if is_wanted("") or is_wanted(fixture.runtime) or is_wanted(fixture.name) then
    busted.it(fixture.name, function()
      if os.getenv("AGENTRUN_RECORD_RAW") ~= "" and fixture.is_recordable then
        record(fixture)
      end
      fs.write(fixture:path("events.jsonl"), select(2, fixture:replay()))
    end)
  end
end
