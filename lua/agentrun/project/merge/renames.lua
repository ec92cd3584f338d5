--- Finds where files have moved since a run began, committed or not. git pairs what is gone with
--- what is new, in a repository of ours, so that no filter of the project's runs.
local alternates = require("agentrun.project.git.alternates")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local git = require("agentrun.project.git.tools")
local indexes = require("agentrun.project.git.index")
local paths = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local renames = {}

--- A larger file that is new is not read just to see whether it is an old one.
local MAX_FILE_BYTES = 64 << 20

---@class merge.Search
---@field repository agentrun.Repository
---@field tools git.Tools
---@field folder string one of ours, which those can write
---@field disk project.Disk
---@field gone string[] the names to look for
---@field bases table<string, string> what some of them held
---@field since_ns integer a file that was there before this is not one of them

--- The last commit that had a file, or else HEAD.
---@param search merge.Search
---@param name string
---@return string?
local function last_commit_with(search, name)
  local function ask(...)
    local said = search.tools:try(git.command(search.repository.git_dir, { ... }))
    return said and said:match("^%x+")
  end
  local removal = not ask("rev-parse", "--verify", "HEAD:" .. name)
    and ask("rev-list", "-1", "HEAD", "--", name)
  return ask("rev-parse", "--verify", removal and removal .. "^" or "HEAD")
end

--- A file that moves with its folder keeps its name, and its times too.
---@param search merge.Search
---@param name string one that the commit lacks
---@param was_base table<string, true> the last parts of the names that are gone
---@return boolean
local function may_have_moved(search, name, was_base)
  local entry = search.disk:entry(paths.join(search.repository.root, name))
  return entry ~= nil
    and entry.kind ~= "folder"
    and entry.size <= MAX_FILE_BYTES
    and (entry.ctime_ns >= search.since_ns or was_base[paths.base(name)] == true)
end

--- Gives a way to run git on the checkout's files and objects, with an index of ours.
---@param search merge.Search
---@return fun(arguments: git.Command): string
local function open_blank(search)
  local repository = search.repository
  local blank = git.make_blank(search.folder .. "/renames.git", indexes.hash_of(repository))
  local excludes = repository.common_dir .. "/info/exclude"
  local place = { "-C", repository.root, "--work-tree=.", "-c", "core.fsync=none" }
  if files.is_file(excludes) then
    place = tables.concat(place, { "-c", "core.excludesFile=" .. excludes })
  end
  return function(arguments)
    local command = git.command(blank, tables.concat(place, arguments))
    command.env, command.stdin = alternates.borrowing(repository), arguments.stdin
    return search.tools:run(command)
  end
end

--- Every file that is gone takes part, so that none is given the new name of a similar one.
---@param search merge.Search
---@param commit string
---@param names string[]
---@return table<string, string> moved
local function moved_since(search, commit, names)
  local ask = open_blank(search)
  ask({ "read-tree", commit })
  for _, name in ipairs(names) do
    if search.bases[name] then
      local blob = ask({ "hash-object", "-w", "--stdin", stdin = search.bases[name] }):match("%x+")
      ask({ "update-index", "--add", "--replace", "--cacheinfo", "100644", blob, name })
    end
  end
  local old_tree = ask({ "write-tree", "--missing-ok" }):match("%x+")

  local gone, was_base, new = ask({ "ls-files", "-z", "--deleted" }), {}, {}
  for name in gone:gmatch("[^\0]+") do
    was_base[paths.base(name)] = true
  end
  for name in ask({ "ls-files", "-z", "--others", "--exclude-standard" }):gmatch("[^\0]+") do
    new[#new + 1] = not name:find("/$") and may_have_moved(search, name, was_base) and name .. "\0"
      or nil
  end
  ask({ "update-index", "--force-remove", "-z", "--stdin", stdin = gone })
  ask({ "update-index", "--add", "--replace", "-z", "--stdin", stdin = table.concat(new) })

  local moved = {}
  -- stylua: ignore
  local listed = ask({
    "diff-index", "--cached", "--find-renames", "--no-rename-empty", "-l7000",
    "--diff-filter=R", "--name-status", "-z", old_tree, "--",
  })
  for from, to in listed:gmatch("R%d+\0([^\0]+)\0([^\0]+)\0") do
    moved[from] = to
  end
  return moved
end

--- Where git cannot tell, as in a clone that lacks the old files, nothing has moved.
---@param search merge.Search
---@return table<string, string> moved the new names, by the old
function renames.find(search)
  local names_by_commit, moved = {}, {}
  for _, name in ipairs(search.gone) do
    local commit = last_commit_with(search, name)
    if commit then
      names_by_commit[commit] = tables.concat(names_by_commit[commit] or {}, { name })
    end
  end
  for commit, names in pairs(names_by_commit) do
    local found = failure.attempt("find renames", moved_since, search, commit, names) or {}
    for _, name in ipairs(names) do
      moved[name] = found[name]
    end
  end
  return moved
end

return renames
