-- What manifests and lock files declare.

local encoding = require("agentrun.text.encoding")
local locks = require("agentrun.policies.no_new_dependencies.locks")

local manifests = {}

---@type table<string, dependencies.Readers>
local ECOSYSTEMS = {
  cargo = require("agentrun.policies.no_new_dependencies.cargo"),
  go = require("agentrun.policies.no_new_dependencies.go"),
  gradle = require("agentrun.policies.no_new_dependencies.gradle"),
  maven = require("agentrun.policies.no_new_dependencies.maven"),
  npm = require("agentrun.policies.no_new_dependencies.npm"),
  python = require("agentrun.policies.no_new_dependencies.python"),
  ruby = require("agentrun.policies.no_new_dependencies.ruby"),
}

---@class dependencies.Kind
---@field ecosystem string
---@field reader dependencies.Reader
---@field is_lock boolean

--- Nothing for a file that declares no dependencies.
---@param path string
---@return dependencies.Kind?
function manifests.kind_of(path)
  for _, group in ipairs({ ECOSYSTEMS, locks }) do
    for ecosystem, readers in pairs(group) do
      for pattern, reader in pairs(readers) do
        if ("/" .. path):find(pattern .. "$") then
          return { ecosystem = ecosystem, reader = reader, is_lock = group == locks }
        end
      end
    end
  end
end

--- The packages and registries that a file names, without versions.
---@param kind dependencies.Kind
---@param bytes string
---@return string[]? names
---@return string? problem
function manifests.declared(kind, bytes)
  local text, problem = encoding.decode(bytes)
  if not text then
    return nil, problem
  end
  local names = {}
  local is_read, fault = pcall(kind.reader, (text:gsub("\r\n?", "\n")), function(name)
    names[#names + 1] = name and tostring(name)
  end)
  if not is_read then
    -- A reader trips over a value of the wrong type, and its line number would help nobody.
    return nil, (tostring(fault):gsub("^%S+%.lua:%d+: .*", "a value has an unexpected form"))
  end
  return names
end

return manifests
