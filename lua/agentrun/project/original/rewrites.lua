--- Finds the judged files that a command has rewritten or deleted, and puts them back.
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local layers = require("agentrun.project.original.layers")
local path = require("agentrun.base.path")
local stamps = require("agentrun.project.original.stamps")

local rewrites = {}

--- By each file's name, the folder that holds it under that name as it must stay.
---@alias original.Judged table<string, string>

---@class original.Rewrites
---@field package judged original.Judged
---@field stamps original.Stamps
local Rewrites = {}
Rewrites.__index = Rewrites

--- Nothing may be running.
---@param counts fun(name: string): boolean whether the command could have written that path
---@param keep_in? string a folder that is made for what they had become
---@return string[] names sorted
function Rewrites:put_back(counts, keep_in)
  local root, names = self.stamps.root, {}
  local suspects = self.stamps:suspects(function()
    return false
  end)
  local disk <close> = disks.open({ root })
  for _, suspect in ipairs(suspects) do
    local name = assert(path.relative(suspect.path, root))
    local from = suspect.before and self.judged[name]
    if from and not layers.are_same(disk, suspect.path, path.join(from, name)) then
      names[#names + 1] = counts(suspect.path) and name or nil
    end
  end
  table.sort(names)
  local is_kept = names[1] and keep_in and failure.need(files.make_folders(keep_in))
  local kept <close> = is_kept and layers.open(files.resolve(assert(keep_in))) or nil
  local layer <close> = layers.open(root)
  for _, name in ipairs(names) do
    if kept and (disk:entry(path.join(root, name)) or {}).kind == "file" then
      kept:put(root, name)
    end
    layer:put_fresh(self.judged[name], name)
  end
  return names
end

--- Call it before the command starts.
---@param root string
---@param judged original.Judged
---@return original.Rewrites
function rewrites.watch(root, judged)
  local holds_judged = {}
  for name in pairs(judged) do
    local folder = assert(path.parent(path.join(root, name)))
    while folder ~= root and not holds_judged[folder] do
      holds_judged[folder], folder = true, assert(path.parent(folder))
    end
  end
  local taken = stamps.take(root, function(folder)
    return holds_judged[folder] == true
  end)
  return setmetatable({ judged = judged, stamps = taken }, Rewrites)
end

return rewrites
