-- One of agentrun's own commands, in a process of its own that stops when we end.

local child = require("agentrun.core.child")
local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local options = require("agentrun.config.options")
local stream = require("agentrun.base.stream")
local tables = require("agentrun.base.tables")

local subcommand = {}

---@class agentrun.Subcommand
---@field input agentrun.Stream
---@field output agentrun.Stream
---@field errors? agentrun.Stream nil if it shares our standard error
---@field pid integer
---@field package process? core.Child
local Subcommand = {}
Subcommand.__index = Subcommand

--- Options as they were typed, by key, as words again.
---@param given table<string, any>
---@return string[]
function subcommand.words_of(given)
  local words = {}
  for _, option in ipairs(options.list) do
    local values = given[option.key] or nil
    for _, value in ipairs(type(values) == "table" and values or { values }) do
      words[#words + 1] = value == true and option.flag or option.flag .. "=" .. value
    end
  end
  return words
end

---@param words string[]
---@param keeps_errors? boolean give its standard error a pipe, which the caller must read
---@return agentrun.Subcommand?, string?
function subcommand.start(words, keeps_errors)
  local self, theirs, message = setmetatable({}, Subcommand), {}, nil
  for index, name in ipairs({ "input", "output", keeps_errors and "errors" or nil }) do
    local read_end, write_end = fd.pipe()
    if not read_end then
      message = tostring(write_end)
      break
    end
    ---@cast write_end integer
    theirs[index] = name == "input" and read_end or write_end
    self[name] = stream.own(name == "input" and write_end or read_end)
  end
  if not message then
    self.process, message = child.start({
      arguments = words,
      inherits_variables = true,
      stdin = theirs[1],
      stdout = theirs[2],
      stderr = theirs[3] or console.STDERR,
    })
  end
  tables.collect(theirs, fd.close)
  if not self.process then
    self:close()
    return nil, message
  end
  self.pid = self.process:pid()
  return self
end

---@param number integer
function Subcommand:signal(number)
  if self.process then
    self.process:signal(number)
  end
end

--- Call it once the output has ended; a command that is still running is killed.
---@return integer? exit_code as a shell gives it; nil after the first call
function Subcommand:close()
  for _, name in ipairs({ "input", "output", "errors" }) do
    if self[name] then
      self[name]:close()
    end
  end
  return self.process and self.process:close()
end
Subcommand.__close = Subcommand.close

return subcommand
