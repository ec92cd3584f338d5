-- Finds the files in which a check has reported. They lie in hostile folders.

local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local glob = require("agentrun.base.text.glob")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local written = {}

--- These are large, and no runner reports into them.
local PASSED_OVER = tables.set({ ".git", "node_modules", ".venv", "site-packages", "__pycache__" })

---@class runners.File
---@field base string
---@field inner string the way from `base`, in which no link is followed
---@field path string as the runner is told

---@param folder string
---@param visit fun(name: string) gets each file's path from there
---@param prefix? string
local function walk(folder, visit, prefix)
  local others, folders = fs.list_by_kind(folder)
  for _, name in ipairs(others) do
    visit((prefix or "") .. name)
  end
  for _, name in ipairs(folders) do
    if not PASSED_OVER[name] then
      walk(path.join(folder, name), visit, (prefix or "") .. name .. "/")
    end
  end
end

---@param found runners.File[]
---@return runners.File[]
local function sorted(found)
  table.sort(found, function(a, b)
    return a.path < b.path
  end)
  return found
end

--- What is in a runner's own folder.
---@param place runners.Place
---@param runner string
---@return runners.File[]
function written.results(place, runner)
  local inner, found = ("%s/results/%s"):format(place.inner, runner), {}
  local folder = path.join(files.resolve(place.base), inner)
  if fs.realpath(folder) == folder then
    walk(folder, function(name)
      if name ~= ".keep" then
        found[#found + 1] = { base = place.base, inner = path.join(inner, name), path = name }
      end
    end)
  end
  return sorted(found)
end

--- The project's files that match a runner's `reports`, and were written since a time.
---@param root string
---@param known agentrun.KnownRunner[]
---@param since_ms integer by the clock of files
---@return table<string, runners.File[]> by runner
function written.reports(root, known, since_ms)
  local wishes, found = {}, {}
  for _, runner in ipairs(known) do
    found[runner.name] = {}
    for _, pattern in ipairs(runner.reports) do
      wishes[#wishes + 1] = {
        list = found[runner.name],
        ending = pattern:match("[%w._-]*$"),
        matches = assert(glob.compile(pattern)),
      }
    end
  end
  local function visit(name)
    for _, wish in ipairs(wishes) do
      local last = wish.list[#wish.list]
      local may_match = wish.ending == "" or name:sub(-#wish.ending) == wish.ending
      if may_match and not (last and last.path == name) and wish.matches(name) then
        local status = fs.lstat(path.join(root, name))
        if status and status.type == "file" and status.changed_ms >= since_ms then
          table.insert(wish.list, { base = root, inner = name, path = name })
        end
      end
    end
  end
  if wishes[1] then
    walk(root, visit)
  end
  for _, list in pairs(found) do
    sorted(list)
  end
  return found
end

return written
