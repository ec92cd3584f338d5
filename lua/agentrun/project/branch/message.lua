--- The messages of a branch's commits. What an agent or an issue's author wrote stays text: it
--- mentions nobody, closes no issue, skips no CI, and is no trailer.
local inert = require("agentrun.base.text.inert")
local json = require("agentrun.core.json")
local secrets = require("agentrun.base.text.secrets")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")

local message = {}

local SUBJECT_COLUMNS, BODY_COLUMNS, MAX_BODY_LINES = 72, 72, 60

local UNTITLED = "Changes by agentrun"

--- Besides these, any name with a hyphen is taken for a trailer's.
local TRAILERS = tables.set({ "cc", "closes", "fixes", "resolves" })

---@param line string
---@return string
local function without_trailer(line)
  local name = line:match("^%s*([%w-]+)%s*:")
  local is_trailer = name and (name:find("%w%-%w") or TRAILERS[name:lower()])
  return (is_trailer or line:find("^%-%-%-")) and "> " .. line or line
end

--- A text that can stand in a message.
---@param text string
---@return string
function message.inert(text)
  text = terminal.clean(json.repair_utf8(text)):gsub("\u{feff}", ""):gsub("[\0\r]", "")
  -- "area-name: what" is a usual subject, and git takes no trailer from the first line.
  local subject, rest = text:match("^%s*([^\n]*)(.*)")
  local is_credit = subject:lower():find("^[%w-]+%-by%s*:") or subject:lower():find("^agentrun%-")
  subject = is_credit and "> " .. subject or subject
  return inert(subject .. rest:gsub("[^\n]+", without_trailer)):match("^(.*%S)") or ""
end

--- For one commit that holds all of the work. A part that looks like a key is left out.
---@param prompt string
---@param result? string the agent's answer
---@return string
function message.summary(prompt, result)
  local first = message.inert(prompt):match("[^\n]*[%w\x80-\xff][^\n]*")
  first = first and not secrets.find(first) and first or UNTITLED
  local subject = terminal.truncate(first:gsub("%s+", " "):gsub("^#+ ", ""), SUBJECT_COLUMNS)
  local lines = { subject, "" }
  local body = result and not secrets.find(result) and json.repair_utf8(result) or ""
  for line in body:gmatch("([^\n]*)\n?") do
    if #lines > MAX_BODY_LINES then
      table.insert(lines, "[...]")
      break
    end
    lines = tables.concat(lines, terminal.wrap(terminal.clean(line), BODY_COLUMNS))
  end
  return message.inert(table.concat(lines, "\n"))
end

--- Adds the trailers that say where a commit has come from.
---@param text string an inert one
---@param origin { runtime: string, model?: string, run: string }
---@return string
function message.with_trailers(text, origin)
  local lines = { text ~= "" and text or UNTITLED, "" }
  for _, name in ipairs({ "Runtime", "Model", "Run" }) do
    local value = origin[name:lower()] or "default"
    table.insert(lines, ("Agentrun-%s: %s"):format(name, (value:gsub("[%c%s#]", "_"))))
  end
  return table.concat(lines, "\n") .. "\n"
end

return message
