-- Finds what a runtime has saved in the user's home.

local lazy_require = require("agentrun.base.lazy_require")
local loose_json = require("agentrun.base.text.loose_json")

local env_file = lazy_require("agentrun.base.text.env_file")

local saved = {}

--- A folder under the home, unless a variable moves it.
---@param lookup agentrun.ProviderLookup
---@param variable string
---@param default string relative to the home
---@return string
function saved.folder(lookup, variable, default)
  local moved = lookup.env[variable] or ""
  return moved ~= "" and moved or (("%s/%s"):format(lookup.home, default):gsub("/$", ""))
end

--- A file of settings, which may have comments and trailing commas.
---@param lookup agentrun.ProviderLookup
---@param path string
---@return any value nil if the file is missing or blank
---@return string? message
function saved.settings(lookup, path)
  local bytes, message = lookup.read_file(path)
  if not (bytes and bytes:find("%S")) then
    return nil, message
  end
  local text, value = loose_json.read(bytes)
  return text and value, not text and value or nil
end

--- The places for a key that is a variable, or a line for that variable in an env file.
---@param lookup agentrun.ProviderLookup
---@param variable string
---@param path string
---@return agentrun.CredentialSource[]
function saved.key_sources(lookup, variable, path)
  local sources = { { kind = "key", variable = variable } }
  -- Line by line, because the runtime's own reader skips what it does not understand.
  for line in (lookup.read_file(path) or ""):gmatch("[^\n]+") do
    local entry = (env_file.parse(line, path) or {})[1]
    if entry and entry.name == variable then
      sources[2] = { kind = "key", value = entry.value, source = path }
    end
  end
  return sources
end

return saved
