-- What is kept of a command's output: all of it up to a limit, and the lines that tell of failure.

local json = require("agentrun.core.json")
local terminal = require("agentrun.base.text.terminal")

local output = {}

--- Of a longer output, this much is kept from each end.
local END_BYTES = 512 * 1024
local GAP = "\n[agentrun: %d bytes are left out here; the first and the last 512 KiB are kept]\n"

local MAX_EXCERPT_LINES, MAX_LINE_COLUMNS, LINES_AFTER = 24, 300, 3
local FAILURES = {
  "^%s*not ok%f[%W]",
  "%f[%w]FAIL",
  "%f[%w]ERROR%f[%W]",
  "%f[%a][Ee]rror[:%[]",
  "%aError:",
  "^%s*[Ff]ail%a*:",
  "[Aa]ssertion.-failed",
  "panicked at",
  "^panic:",
  "^Traceback ",
  "✗",
  "✖",
  "✕",
}
local PASSES = { "^%s*ok%f[%W]", "^[%s-]*PASS", "^%s*✓", "^%s*✔" }

---@class agentrun.KeptOutput
---@field private head string
---@field private tail string
---@field private bytes integer
local Kept = {}
Kept.__index = Kept

---@param text string
function Kept:add(text)
  local room = END_BYTES - #self.head
  self.bytes = self.bytes + #text
  if room > 0 then
    self.head = self.head .. text:sub(1, room)
  end
  self.tail = self.tail .. text:sub(room + 1)
  if #self.tail > 2 * END_BYTES then
    self.tail = self.tail:sub(-END_BYTES)
  end
end

---@return string
function Kept:text()
  local missing = self.bytes - 2 * END_BYTES
  local gap = missing > 0 and GAP:format(missing) or ""
  return json.repair_utf8(self.head .. gap .. self.tail:sub(-END_BYTES))
end

---@return agentrun.KeptOutput
function output.keeper()
  return setmetatable({ head = "", tail = "", bytes = 0 }, Kept)
end

---@param line string
---@param patterns string[]
---@return boolean
local function matches(line, patterns)
  for _, pattern in ipairs(patterns) do
    if line:find(pattern) then
      return true
    end
  end
  return false
end

--- The first lines that look like failures, each with the few after it. It is only a reading aid.
---@param text string
---@return string?
function output.excerpt(text)
  local lines, wanted = {}, 0
  for whole in terminal.clean(text):gmatch("[^\n]+") do
    local line = terminal.truncate(whole, MAX_LINE_COLUMNS)
    if matches(line, PASSES) then
      wanted = 0
    elseif matches(line, FAILURES) then
      wanted = 1 + LINES_AFTER
    end
    if wanted > 0 and #lines == MAX_EXCERPT_LINES then
      return table.concat(lines, "\n") .. "\n…"
    elseif wanted > 0 then
      lines[#lines + 1], wanted = line, wanted - 1
    end
  end
  return lines[1] and table.concat(lines, "\n")
end

return output
