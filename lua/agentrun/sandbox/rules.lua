-- A set of rules for paths, in which the deepest one counts and, among equals, the last.

local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local rules = {}

--- A folder of the host's that commands can change, though nothing is ever written to it.
---@class agentrun.Overlay
---@field path string where it shows
---@field lower? string the host's folder, if that is not `path`; a real path
---@field upper string takes the writes, and is made if need be. It lies in the run's temp folder,
--- where names that begin like it are ours too. A later sandbox can go on with it, but two at once
--- may miss each other's writes. What was removed is a character device there, and a folder that
--- was replaced has the attribute user.overlay.opaque

---@class agentrun.Rule: core.Rule
---@field overlay? agentrun.Overlay on a back end that has none, the path is only read
---@field private_name? string the sandbox has a place of its own here, which starts out empty

---@class agentrun.Rules
---@field private by_path table<string, agentrun.Rule>
---@field private wanted string[] the paths that were to be shown, with a rule or without
local Rules = {}
Rules.__index = Rules

---@return agentrun.Rules
function rules.new()
  return setmetatable({ by_path = {}, wanted = {} }, Rules)
end

---@param intent "read"|"write"|"protect"|"hide"
---@param name string a real path
---@param private_name? string
function Rules:set(intent, name, private_name)
  self.by_path[name] = { intent = intent, path = name, private_name = private_name }
end

---@param overlay agentrun.Overlay
function Rules:overlay(overlay)
  self.by_path[overlay.path] = { intent = "read", path = overlay.path, overlay = overlay }
end

---@param name string
function Rules:unset(name)
  self.by_path[name] = nil
end

---@return agentrun.Rules
function Rules:copy()
  local by_path = {}
  for name, rule in pairs(self.by_path) do
    by_path[name] = tables.merge(rule)
  end
  return setmetatable({ by_path = by_path, wanted = tables.concat(self.wanted) }, Rules)
end

--- The rule that decides about a path. Nil means visible and read-only.
---@param name string
---@return agentrun.Rule?
function Rules:governing(name)
  local parent = path.parent(name)
  return self.by_path[name] or parent and self:governing(parent)
end

--- Whether the host's own content can be seen at a path.
---@param name string
---@return boolean
function Rules:shows(name)
  local rule = self:governing(name)
  if not rule then
    return not path.within(name, "/dev/shm") -- No sandbox has the host's.
  end
  return rule.intent ~= "hide" and not rule.private_name
end

--- Whether the host's own content can be changed at a path.
---@param name string
---@return boolean
function Rules:opens(name)
  local rule = self:governing(name)
  return rule ~= nil and rule.intent == "write" and not rule.private_name
end

--- The overlay that takes the writes to a path.
---@param name string
---@return agentrun.Overlay?
function Rules:overlay_at(name)
  local rule = self:governing(name)
  return rule and rule.overlay
end

--- Shows a path read-only, unless it can be seen already.
---@param name string
function Rules:show(name)
  self.wanted[#self.wanted + 1] = name
  if not self:shows(name) then
    self:set("read", name)
  end
end

--- Drops the rules that lie strictly under a path.
---@param name string
function Rules:clear_under(name)
  for other in pairs(self.by_path) do
    if other ~= name and path.within(other, name) then
      self.by_path[other] = nil
    end
  end
end

--- Keeps the folders above a path from being renamed, which would carry it out of its rule.
---@param name string
function Rules:pin_above(name)
  local parent = path.parent(name)
  if parent and self:opens(parent) then
    self:set("write", parent)
    self:pin_above(parent)
  end
end

--- Outer paths first. Every mount costs time, so a rule that changes nothing is left out.
---@return agentrun.Rule[]
function Rules:list()
  return tables.collect(tables.sorted_keys(self.by_path), function(name)
    local rule, parent = self.by_path[name], path.parent(name) or name
    local redundant = rule.intent == "read" and self:shows(parent) and not self:opens(parent)
    return (rule.overlay or not redundant) and rule or nil
  end)
end

--- For a sandbox in which nothing of the host is visible without a rule. Outer paths first.
---@param also string[] more paths to show, unless a rule decides about them
---@return agentrun.Rule[]
function Rules:list_all(also)
  local all = tables.merge(self.by_path)
  for _, name in ipairs(tables.concat(self.wanted, also)) do
    all[name] = all[name] or not self:governing(name) and { intent = "read", path = name } or nil
  end
  return tables.collect(tables.sorted_keys(all), function(name)
    return all[name]
  end)
end

return rules
