--- Lists all that a snapshot covers, before any content is saved.
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local ignores = require("agentrun.project.ignores")
local indexes = require("agentrun.project.git.index")
local listing = require("agentrun.project.listing")
local locations = require("agentrun.project.git.repository")
local paths = require("agentrun.base.path")
local snapshots = require("agentrun.project.snapshot")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local need = failure.need

local MILLISECOND_NS = 1000000

---@class snapshot.Folder: project.Stop
---@field parent? snapshot.Folder
---@field children snapshot.Folder[]
---@field in_git boolean it is one of git's own
---@field listing core.Listing
---@field newest_ctime_ns integer
---@field bytes integer of all the files in and below it

---@class snapshot.Survey
---@field header snapshot.Header
---@field folders snapshot.Folder[] a parent comes before its children
---@field ignores project.Ignores

---@param location agentrun.Repository
---@param disk project.Disk
---@return snapshot.Repository
local function describe(location, disk)
  return {
    root = location.root,
    git_dir = location.git_dir,
    common_dir = location.common_dir,
    hash = indexes.hash_of(location),
    uses_lfs = disk:entry(location.common_dir .. "/lfs") ~= nil,
  }
end

--- The rule files between the repository's root and the workdir.
---@param workdir string
---@param root string
---@param disk project.Disk
---@return { path: string, text: string }[]
local function read_outer_rules(workdir, root, disk)
  local found = {}
  for _, folder in ipairs(paths.descent(root, workdir)) do
    for _, name in ipairs(folder == workdir and {} or ignores.RULE_FILES) do
      local path = paths.join(folder, name)
      local text = disk:read_file(path)
      found[#found + 1] = text and { path = path, text = text }
    end
  end
  return found
end

---@param context project.Context
---@param roots string[]
---@param disk project.Disk
---@return snapshot.Header
local function new_header(context, roots, disk)
  local workdir, location = context.workdir, context.repository
  local folder <close> = need(tree.open(workdir))
  return {
    version = snapshots.VERSION,
    workdir = workdir,
    roots = tables.collect(roots, function(path)
      local entry = need(disk:entry(path), path .. " is gone")
      return { path = path, mode = entry.mode, owner = entry.owner }
    end),
    repository = location and describe(location, disk),
    nested = {},
    rule_files = location and read_outer_rules(workdir, location.root, disk) or {},
    user_ignores = ignores.of_user(location, context),
    -- Only the folder is resolved: a link planted under our name must not excuse its target.
    excluded = tables.collect(context.exclude or {}, function(name)
      return paths.join(files.resolve(paths.parent(name) or "/"), paths.base(name))
    end),
    rebuilt = {},
    unsaved = {},
    started_ns = system.wall_ms() * MILLISECOND_NS,
    ended_ns = 0,
    stamps_writes = folder:stamps_writes(),
  }
end

---@param folder snapshot.Folder
---@param survey snapshot.Survey
---@param disk project.Disk
local function look_for_repository(folder, survey, disk)
  if folder.depth > 0 and not folder.in_git and listing.may_hold(folder.listing, ".git") then
    local location = locations.find(folder.path)
    if location and location.root == folder.path then
      table.insert(survey.header.nested, describe(location, disk))
      survey.ignores:add_repository(survey.header.nested[#survey.header.nested])
    end
  end
end

---@param context project.Context
---@param roots string[]
---@param disk project.Disk
---@return snapshot.Survey
return function(context, roots, disk)
  local header = new_header(context, roots, disk)
  local survey = { header = header, folders = {} }
  survey.ignores = ignores.new(header, function(path)
    return disk:read_file(path)
  end, disk)
  if header.repository then
    survey.ignores:index_of(header.repository)
  end
  local is_excluded = tables.set(header.excluded)
  local queue = tables.collect(roots, function(path)
    return { path = path, depth = 0, in_git = path ~= header.workdir }
  end)

  disk:walk(queue, function(folder, packed)
    if not packed then
      table.insert(header.unsaved, folder.path)
      return
    elseif folder.depth > 0 and not folder.in_git then
      if survey.ignores:is_rebuilt(folder.path, packed) then
        table.insert(header.rebuilt, folder.path)
        return
      end
    end
    local names
    names, folder.newest_ctime_ns, folder.bytes = tree.summarize(packed)
    folder.listing, folder.children = packed, {}
    table.insert(survey.folders, folder)
    table.insert(folder.parent and folder.parent.children or {}, folder)
    look_for_repository(folder, survey, disk)
    for _, name in ipairs(names) do
      local path = folder.path .. "/" .. name
      if not is_excluded[path] then
        local in_git = folder.in_git or name == ".git"
        table.insert(
          queue,
          { path = path, depth = folder.depth + 1, in_git = in_git, parent = folder }
        )
      end
    end
  end)

  for number = #survey.folders, 1, -1 do
    local folder = survey.folders[number]
    if folder.parent then
      folder.parent.bytes = folder.parent.bytes + folder.bytes
    end
  end
  return survey
end
