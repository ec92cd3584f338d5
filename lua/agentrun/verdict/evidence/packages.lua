-- Which changes to installed packages a manifest accounts for, so that any checkout would get them.

local diff = require("agentrun.base.text.diff")
local loose_json = require("agentrun.base.text.loose_json")
local names = require("agentrun.verdict.evidence.names")
local tables = require("agentrun.base.tables")

local packages = {}

local SECTIONS = { "dependencies", "devDependencies", "optionalDependencies" }

---@param name string
---@return string
local function plain(name)
  return (name:lower():gsub("[-_.]", "_"))
end

--- The words of the lines that build files have gained.
---@param site evidence.Site
---@param roles evidence.Roles
---@return table<string, true>? words nil if no build file has changed
local function new_words(site, roles)
  local words
  for _, change in ipairs(site.changes) do
    if roles.of[change.path] == "build" then
      words = words or {}
      local before, after = site.read(change.path, "before"), site.read(change.path, "after")
      for _, hunk in ipairs(diff.hunks(diff.lines(before or ""), diff.lines(after or ""))) do
        for word in table.concat(hunk.added):gmatch("[%w_.-]+") do
          words[plain(word)] = true
        end
      end
    end
  end
  return words
end

--- Whether a package that the old package.json asks for was missing, and is installed now.
---@param site evidence.Site
---@param folder string with its slash, or empty for the work root
---@return boolean
local function has_caught_up(site, folder)
  local _, manifest = loose_json.read(site.read(folder .. "package.json", "before") or "")
  for _, section in ipairs(type(manifest) == "table" and SECTIONS or {}) do
    for name in pairs(type(manifest[section]) == "table" and manifest[section] or {}) do
      local own = ("%snode_modules/%s/package.json"):format(folder, name)
      if site.read(own, "after") and not site.read(own, "before") then
        return true
      end
    end
  end
  return false
end

--- Says whether an installed file is of a package that the agent has named in a build file, or is
--- new where it has installed what was declared already.
---@param site evidence.Site
---@param roles evidence.Roles
---@return (fun(name: string): boolean)? nil if neither has happened
function packages.declared(site, roles)
  local words, caught_up, installed = new_words(site, roles), {}, {}
  for _, change in ipairs(site.changes) do
    local folder = change.kind == "added" and change.path:match("^(.-)node_modules/")
    if folder and caught_up[folder] == nil then
      caught_up[folder] = has_caught_up(site, folder)
    end
    installed[#installed + 1] = folder and caught_up[folder] and change.path or nil
  end
  if not (words or installed[1]) then
    return nil
  end
  local is_installed = tables.set(installed)
  return function(name)
    return is_installed[name] or (words or {})[plain(names.package(name) or "")] == true
  end
end

return packages
