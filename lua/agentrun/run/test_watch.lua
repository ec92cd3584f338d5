-- Follows one run of one check, to learn each test's result.

local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local path = require("agentrun.base.path")
local reading = require("agentrun.verdict.runners.kit.reading")
local runners = require("agentrun.verdict.runners")
local setup = require("agentrun.verdict.runners.kit.setup")
local system = require("agentrun.core.system")

local test_watch = {}

---@class agentrun.TestWatch
---@field on_output fun(text: string)
---@field package run agentrun.RunState
---@field package work_root string
---@field package known agentrun.KnownRunner[]
---@field package place runners.Place
---@field package box agentrun.Box
---@field package worker agentrun.Worker
---@field package chunks string[]
---@field package output_bytes integer
---@field package started_ms integer
local Watch = {}
Watch.__index = Watch

---@param run agentrun.RunState
---@param confined agentrun.RunSandbox
---@return agentrun.TestWatch
function test_watch.new(run, confined)
  local box, name = confined.box, "check-" .. system.random_hex(8)
  local work_root = confined.guarded.layout.work_root
  local self = setmetatable({
    run = run,
    box = box,
    work_root = work_root,
    known = runners.all(run.config),
    worker = run.workers:start(),
    chunks = {},
    output_bytes = 0,
    place = {
      base = files.resolve(confined.folder),
      inner = path.join(assert(path.relative(confined.state_folder, confined.folder)), name),
      folder = path.join(box.state_dir, name),
      root = box:place_of(work_root),
    },
  }, Watch)
  function self.on_output(text)
    self.output_bytes = self.output_bytes + #text
    if self.output_bytes <= reading.MAX_BYTES then
      table.insert(self.chunks, text)
    end
  end
  return self
end

--- Returns what to start in place of `spawn`.
---@param command agentrun.SandboxCommand
---@param spawn agentrun.Spawn
---@return agentrun.Spawn
function Watch:prepare(command, spawn)
  self.place.cwd = self.box:place_of(spawn.cwd or self.box.workdir)
  local prepared = setup.apply(self.known, self.place, command, spawn)
  self.started_ms = system.file_clock_ms()
  return prepared
end

---@param exit_code? integer
---@return agentrun.TestReport?
function Watch:report(exit_code)
  local function warn(text)
    self.run.log:notice("warning", "tests", text)
  end
  if self.output_bytes > reading.MAX_BYTES then
    warn("a check wrote more than 64 MiB; test results in the rest of its output are not read")
  end
  return reading.report(self.known, {
    place = self.place,
    work_root = self.work_root,
    started_ms = self.started_ms,
    output = table.concat(self.chunks),
    exit_code = exit_code,
    redactor = self.run.redactor,
    worker = self.worker,
    warn = warn,
  })
end

function Watch:__close()
  self.worker:close()
  local folder = path.join(self.place.base, self.place.inner)
  if fs.realpath(folder) == folder then
    fs.remove_tree(folder)
  end
end

return test_watch
