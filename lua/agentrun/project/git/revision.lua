--- Reads files as a git revision has them, also in its submodules.
local failure = require("agentrun.base.failure")
local find_submodule = require("agentrun.project.git.submodule")
local git = require("agentrun.project.git.tools")
local path = require("agentrun.base.path")
local range = require("agentrun.project.git.range")
local tables = require("agentrun.base.tables")

local MAX_FILES = 2000
local MAX_BYTES = 16 << 20
--- Of submodules in submodules, and of links that lead into them.
local MAX_DEPTH = 8

local ENTRY, LINK_MODE = "(%d+) (%a+) (%x+)\t([^\0]*)\0", "120000"

---@class git.Revision
---@field commit string
---@field files table<string, string> contents by path from the repository's root

---@alias git.AskGit fun(arguments: git.Command): string

---@param ask git.AskGit
---@param commit string
---@param paths string[]
---@return string[] names of the files and links at or under those paths
---@return table<string, string> links the id of each link's text, by its path
---@return table<string, string> submodules the commit of each, by its path
local function list(ask, commit, paths)
  local names, links, submodules = {}, {}, {}
  local output = ask({ "ls-tree", "-r", "-z", "--full-tree", commit, "--", table.unpack(paths) })
  for mode, kind, id, name in output:gmatch(ENTRY) do
    if kind == "commit" then
      submodules[name] = id
    elseif not name:find("[\r\n]") then
      names[#names + 1], links[name] = name, mode == LINK_MODE and id or nil
    end
  end
  if #names > MAX_FILES then
    failure.raise(
      failure.SYSTEM,
      "it has over %d files in %s",
      MAX_FILES,
      table.concat(paths, ", ")
    )
  end
  return names, links, submodules
end

--- git lists nothing for a path that lies inside a submodule, so the folders above are looked at.
---@param ask git.AskGit
---@param commit string
---@param paths string[]
---@return table<string, string> submodules
local function submodules_above(ask, commit, paths)
  local folders, found = {}, {}
  for _, name in ipairs(paths) do
    for stop in name:gmatch("()/") do
      folders[#folders + 1] = name:sub(1, stop - 1)
    end
  end
  local listing =
    { "ls-tree", "-z", "--full-tree", commit, "--", table.unpack(tables.unique(folders)) }
  for _, kind, id, name in (folders[1] and ask(listing) or ""):gmatch(ENTRY) do
    found[name] = kind == "commit" and id or nil
  end
  return found
end

--- Follows links within the revision. One that leaves it, or leads to no file, is left out.
---@param ask git.AskGit
---@param commit string
---@param names string[]
---@return { name: string, id: string, size: integer }[] blobs
---@return string[] dangling the links that git could not follow to their end
local function resolve(ask, commit, names)
  local requests = {}
  for number, name in ipairs(names) do
    requests[number] = ("%s:%s\n"):format(commit, name)
  end
  local output =
    ask({ "cat-file", "--batch-check", "--follow-symlinks", stdin = table.concat(requests) })
  local blobs, position, total_bytes, dangling = {}, 1, 0, {}
  for _, name in ipairs(names) do
    local line, stop = output:match("^([^\n]*)\n()", position)
    if not line or line:find(" missing$") then
      failure.raise(failure.SYSTEM, "git does not have the content of %s; fetch it", name)
    end
    local id, size = line:match("^(%x+) blob (%d+)$")
    if id then
      blobs[#blobs + 1] = { name = name, id = id, size = tonumber(size) }
      total_bytes = total_bytes + tonumber(size)
    elseif line:find("^dangling ") or line:find("^notdir ") then
      dangling[#dangling + 1] = name
    end
    -- A link that git did not follow is explained in that many bytes more.
    local explanation_bytes = line:match("^%a+ (%d+)$")
    position = explanation_bytes and stop + tonumber(explanation_bytes) + 1 or stop
  end
  if total_bytes > MAX_BYTES then
    failure.raise(failure.SYSTEM, "the files to read from it exceed %d MiB", MAX_BYTES >> 20)
  end
  return blobs, dangling
end

---@param ask git.AskGit
---@param blobs { name: string, id: string, size: integer }[]
---@return table<string, string>
local function read(ask, blobs)
  local requests, contents = {}, {}
  for number, blob in ipairs(blobs) do
    requests[number] = blob.id .. "\n"
  end
  local output, position = ask({ "cat-file", "--batch", stdin = table.concat(requests) }), 1
  for _, blob in ipairs(blobs) do
    local start = output:match(("^%s blob %d\n()"):format(blob.id, blob.size), position)
    failure.need(start, "git could not read " .. blob.name)
    contents[blob.name] = output:sub(start, start + blob.size - 1)
    position = start + blob.size + 1
  end
  return contents
end

--- A commit of the project, or of one of its submodules.
---@alias git.CommitAt { tools: git.Tools, location: agentrun.Repository, commit: string }

local read_paths

---@param at git.CommitAt
---@param name string the submodule's path
---@param commit string
---@param paths string[] of which some may lie in it, or hold it
---@param depth integer
---@return table<string, string> contents by path in the outer repository
local function read_submodule(at, name, commit, paths, depth)
  local inside = tables.collect(paths, function(wanted)
    return path.within(name, wanted) and "." or path.relative(wanted, name)
  end)
  if not inside[1] then
    return {}
  end
  local modules = at.tools:try(
    git.command(at.location.git_dir, { "cat-file", "blob", at.commit .. ":.gitmodules" })
  )
  local inner = find_submodule(at.location, modules or "", name)
  if not (inner and at.tools:try(git.command(inner.git_dir, { "cat-file", "-e", commit }))) then
    local problem = "the submodule %s lacks the commit %s here; "
      .. "run git submodule update --init, or git fetch in it"
    failure.raise(failure.SYSTEM, problem, name, commit)
  end
  local found, within = {}, { tools = at.tools, location = inner, commit = commit }
  for file, text in pairs(read_paths(within, inside, depth + 1)) do
    found[name .. "/" .. file] = text
  end
  return found
end

---@param at git.CommitAt
---@param paths string[]
---@param depth integer
---@return table<string, string>
function read_paths(at, paths, depth)
  failure.need(depth <= MAX_DEPTH, ("its submodules and links go over %d deep"):format(MAX_DEPTH))
  local function ask(arguments)
    return at.tools:run(git.command(at.location.git_dir, arguments))
  end
  local names, links, submodules = list(ask, at.commit, paths)
  local found, dangling = {}, {}
  if names[1] then
    local blobs
    blobs, dangling = resolve(ask, at.commit, names)
    found = read(ask, blobs)
  end
  for name, commit in pairs(tables.merge(submodules, submodules_above(ask, at.commit, paths))) do
    found = tables.merge(found, read_submodule(at, name, commit, paths, depth))
  end
  -- git follows no link into a submodule.
  for _, name in ipairs(dangling) do
    local text = ask({ "cat-file", "blob", links[name] })
    local target = path.relative(path.absolute(text, "/_/" .. name .. "/.."), "/_")
    found[name] = target and read_paths(at, { target }, depth + 1)[target]
  end
  return found
end

---@param context project.Context
---@param revision string
---@param paths string[]
---@return git.Revision
return function(context, revision, paths)
  local location = failure.need(context.repository, context.workdir .. " is in no git repository")
  local tools <close> = git.tools(context.open_box)
  local commit = range.commit_of(tools, location, revision)
  local at = { tools = tools, location = location, commit = commit }
  return { commit = commit, files = paths[1] and read_paths(at, paths, 0) or {} }
end
