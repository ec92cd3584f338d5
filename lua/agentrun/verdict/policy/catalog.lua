-- The built-in policies, and how each reads the ARG of NAME=ARG.

local suggest = require("agentrun.base.text.suggest")

local catalog = {}

--- Returns a file's content, or nil and a message.
---@alias agentrun.ReadFile fun(path: string): string?, string?

--- Splits at the commas that are not inside a glob's braces or escaped.
---@param text string
---@return string[]
local function list(text)
  local lpeg = require("lpeg")
  local escaped = "\\" * lpeg.P(1)
  local braces = lpeg.P({ "{" * (escaped + lpeg.V(1) + (1 - lpeg.S("{}"))) ^ 0 * lpeg.P("}") ^ -1 })
  local space = lpeg.P(" ") ^ 0
  local item = space * lpeg.C((space * (escaped + braces + (1 - lpeg.S(", ")))) ^ 0) * space
  return lpeg.Ct(item * ("," * item) ^ 0):match(text)
end

---@param text string
---@return integer|string
local function count(text)
  return text:find("^%d+$") and math.tointeger(tonumber(text)) or text
end

--- "200", or "lines=200,files=5".
---@param text string
---@return any
local function counts(text)
  local named = {}
  for _, item in ipairs(list(text)) do
    local name, value = item:match("^(%a+)=(.*)")
    if not name then
      return count(text)
    end
    named[name] = count(value)
  end
  return named
end

--- JSON itself, or the name of a file that holds it.
---@param text string
---@param read_file? agentrun.ReadFile
---@return string?
---@return string? message
local function json_text(text, read_file)
  if text:find("^%s*{") then
    return text
  elseif not read_file then
    return nil, ("cannot read %s here; write the schema inline"):format(text)
  end
  local bytes, message = read_file(text)
  if not bytes then
    return nil, message or ("cannot read " .. text)
  end
  local content, fault = require("agentrun.base.text.encoding").decode(bytes)
  return content, fault and ("%s: %s"):format(text, fault)
end

--- "COMMAND", "lower:COMMAND" or "higher:COMMAND".
---@param text string
---@return table
local function ratchet(text)
  local better, command = text:match("^(%l+):%s*(.*)")
  if better then
    return { better = better, run = command }
  end
  return { run = text }
end

---@type table<string, fun(text: string, read_file?: agentrun.ReadFile): any, string?>
local ARGUMENT_READERS = {
  forbid_commands = list,
  forbid_paths = list,
  max_diff = counts,
  must_change = list,
  no_changes = tostring,
  no_ci_changes = list,
  no_denied_hosts = list,
  no_new_dependencies = list,
  no_secrets = list,
  no_tool_errors = count,
  only_paths = list,
  proves_fix = tostring,
  ratchet = ratchet,
  result_json = json_text,
  result_matches = tostring,
  review = tostring,
}

---@type string[]
catalog.names = {}
for name in pairs(ARGUMENT_READERS) do
  catalog.names[#catalog.names + 1] = name
end
table.sort(catalog.names)

---@param name string
---@return (fun(...): agentrun.Policy)? constructor
---@return string? message
function catalog.find(name)
  if ARGUMENT_READERS[name] then
    return (require("agentrun.policies." .. name))
  end
  local meant = suggest.closest(name, catalog.names)
  local advice = meant and ("did you mean '%s'?"):format(meant)
    or "the policies are " .. table.concat(catalog.names, ", ")
  return nil, ("unknown policy '%s'; %s"):format(name, advice)
end

--- Whether a built-in policy uses `run.before`, for which a run must keep a copy of the project.
---@param text string NAME or NAME=ARG
---@return boolean
function catalog.looks_back(text)
  local name = text:match("^[^=]*")
  return name == "no_new_dependencies" or name == "ratchet"
end

--- Makes a policy from what --policy was given.
---@param text string NAME or NAME=ARG
---@param read_file? agentrun.ReadFile for an ARG that names a file
---@return agentrun.Policy?
---@return string? message
function catalog.parse(text, read_file)
  local name, argument_text = text:match("^(.-)=(.*)")
  name = name or text
  local constructor, unknown = catalog.find(name)
  if not constructor then
    return nil, unknown
  end

  local argument, unreadable
  if argument_text == "" then
    return nil, name .. ": nothing follows the ="
  elseif argument_text then
    argument, unreadable = ARGUMENT_READERS[name](argument_text, read_file)
    if argument == nil then
      return nil, ("%s: %s"):format(name, unreadable)
    end
  end
  local made, policy = pcall(constructor, argument)
  if not made then
    return nil, tostring(policy)
  end
  return policy
end

return catalog
