-- agentrun diff [ID]: prints a past run's patch. A pipe gets its exact bytes.

local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local origin = require("agentrun.run.history.origin")
local past_work = require("agentrun.cli.past_work")
local patch = require("agentrun.base.text.patch")
local quote = require("agentrun.project.git.quote")
local terminal = require("agentrun.base.text.terminal")
local units = require("agentrun.report.formats.common.units")

local CHUNK_BYTES = 256 << 10
local BOLD = "1"
local COLORS = { ["+"] = "32", ["-"] = "31", ["@"] = "36" }

---@alias cli.Paint fun(text: string, color: string?): string

--- Iterates over a patch's lines, each with its part: "header", "hunk" or "binary".
---@param file file*
---@return fun(): string?, string?
local function parts_of(file)
  local part = "header"
  return function()
    local line = file:read("l")
    if not line then
      return nil
    elseif line:find("^diff %-%-git ") then
      part = "header"
    elseif line:find("^@@ ") then
      part = "hunk"
    elseif line == "GIT binary patch" then
      part = "binary"
    end
    return line, part
  end
end

---@param text string
---@return boolean has_reader
local function put(text)
  console.out(text)
  console.wait_for_room(console.broken)
  return not console.broken.done
end

---@param file file*
local function print_bytes(file)
  for chunk in file:lines(CHUNK_BYTES) do
    if not put(chunk) then
      return
    end
  end
end

--- Spells out what a terminal would act on or drop, so that nothing hides from a review.
---@param line string
---@return string
local function visible(line)
  local function spell(character)
    if terminal.clean(character) == character then
      return nil
    elseif utf8.len(character) then
      return ("<U+%04X>"):format(utf8.codepoint(character))
    end
    return (character:gsub(".", function(byte)
      return ("<%02X>"):format(byte:byte())
    end))
  end
  local text = line:gsub("[\128-\255][\128-\191]*", spell)
  return (
    text:gsub("[\0-\8\10-\31\127]", function(control)
      return "^" .. string.char(control:byte() ~ 64)
    end)
  )
end

---@param file file*
---@param paint cli.Paint
local function print_for_terminal(file, paint)
  for line, part in parts_of(file) do
    if part ~= "binary" or line == "GIT binary patch" then
      local color = part == "hunk" and COLORS[line:sub(1, 1)] or part ~= "hunk" and BOLD or nil
      if not put(paint(visible(line), color) .. "\n") then
        return
      end
    end
  end
end

---@param file file*
---@return { name: string, is_binary: boolean?, ["+"]: integer, ["-"]: integer }[]
local function count_lines(file)
  local rows, row = {}, {}
  for line, part in parts_of(file) do
    local sign = line:sub(1, 1)
    if part == "hunk" and row[sign] then
      row[sign] = row[sign] + 1
    elseif line:find("^diff %-%-git ") then
      local name = quote(patch.files(line)[1].path)
      if name ~= row.name then
        row = { name = name, ["+"] = 0, ["-"] = 0 }
        rows[#rows + 1] = row
      end
    elseif part == "binary" or line:find("^Binary files ") then
      row.is_binary = true
    end
  end
  return rows
end

---@param file file*
---@param paint cli.Paint
local function print_stat(file, paint)
  local function counts(added, removed)
    return paint("+" .. added, COLORS["+"]) .. " " .. paint("-" .. removed, COLORS["-"])
  end
  local rows, width, added, removed = count_lines(file), 0, 0, 0
  for _, row in ipairs(rows) do
    width, added, removed = math.max(width, #row.name), added + row["+"], removed + row["-"]
  end
  for _, row in ipairs(rows) do
    local size = row.is_binary and "binary" or counts(row["+"], row["-"])
    put(("%s%s  %s\n"):format(row.name, (" "):rep(width - #row.name), size))
  end
  put(("%s  %s\n"):format(units.plural(#rows, "file"), counts(added, removed)))
end

---@param past agentrun.PastRun
---@return file*?, string?
local function open_patch(past)
  local name, missing = origin.patch(past)
  if not name then
    return nil, missing
  end
  return io.open(name, "rb")
end

---@param options { id: string?, stat: boolean? }
---@return integer exit_code
return function(options)
  local past, exit_code = past_work(options.id, fs.realpath(".") or ".")
  if not past then
    return exit_code
  end
  local file <close>, message = open_patch(past)
  if not file then
    console.err(("agentrun: %s\n"):format(message))
    return 1
  end
  local is_terminal = fd.is_terminal(console.STDOUT)
  local has_color = is_terminal and host.env.TERM ~= "dumb" and (host.env.NO_COLOR or "") == ""
  local function paint(text, color)
    return has_color and color and ("\27[%sm%s\27[0m"):format(color, text) or text
  end
  if options.stat then
    print_stat(file, paint)
  elseif is_terminal then
    print_for_terminal(file, paint)
  else
    print_bytes(file)
  end
  return 0
end
