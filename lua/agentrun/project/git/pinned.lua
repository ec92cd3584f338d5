-- One commit of a repository elsewhere: fetched once with the user's git, and kept for offline use.
--
-- What is kept is git's own objects, as `git cat-file --batch` prints them. Each is held to its id
-- whenever it is read, so neither a server, nor a program that poses as git, nor whoever can write
-- the cache has a say in what the commit holds.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local git = require("agentrun.project.git.tools")
local host = require("agentrun.base.host")
local path = require("agentrun.base.path")
local scratches = require("agentrun.base.scratch")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local users_git = require("agentrun.project.git.users_git")

local need = failure.need

local pinned = {}

local MAX_FILES = 2000
local MAX_BYTES = 16 << 20
local MAX_DEPTH = 32
local TIMEOUT_S = 120

--- By the length of an id.
local HASHES = { [40] = "sha1", [64] = "sha256" }

local FOLDER_MODE, FILE_MODES = "40000", { ["100644"] = true, ["100755"] = true }

---@param text string
---@return boolean
function pinned.is_id(text)
  return HASHES[#text] ~= nil and not text:find("%X")
end

--- The content of each object that is what its id says.
---@param batch string
---@param hash core.HashName
---@return table<string, string> by "KIND ID"
local function verified_objects(batch, hash)
  local objects, position = {}, 1
  while true do
    local id, kind, size, start =
      batch:match("^(%x+) (%l+) (%d%d?%d?%d?%d?%d?%d?%d?)\n()", position)
    if not id then
      return objects
    end
    local content = batch:sub(start, start + tonumber(size) - 1)
    if system[hash](("%s %d\0"):format(kind, #content) .. content) == id then
      objects[kind .. " " .. id] = content
    end
    position = start + #content + 1
  end
end

---@param bytes string
---@return string
local function to_hex(bytes)
  return ("%02x"):rep(#bytes):format(bytes:byte(1, -1))
end

--- The commit's plain files. Links and submodules are left out.
---@param batch string
---@param commit string
---@return table<string, string> contents by path
local function unpack_files(batch, commit)
  local objects, found, count = verified_objects(batch, HASHES[#commit]), {}, 0
  local function object(kind, id)
    return need(objects[kind .. " " .. id], ("there is no sound %s %s"):format(kind, id))
  end
  local function walk(id, prefix, depth)
    need(depth <= MAX_DEPTH, ("its folders nest deeper than %d"):format(MAX_DEPTH))
    local entry_pattern = "(%d+) ([^\0]+)\0(" .. ("."):rep(#commit // 2) .. ")"
    for mode, name, raw_id in object("tree", id):gmatch(entry_pattern) do
      count = count + 1
      need(count <= MAX_FILES, ("it has over %d files and folders"):format(MAX_FILES))
      if mode == FOLDER_MODE then
        walk(to_hex(raw_id), prefix .. name .. "/", depth + 1)
      elseif FILE_MODES[mode] then
        found[prefix .. name] = object("blob", to_hex(raw_id))
      end
    end
  end
  walk(object("commit", commit):match("^tree (%x+)") or "", "", 0)
  return found
end

---@param url string
---@param commit string
---@param project_root string
---@return string batch
local function fetch(url, commit, project_root)
  local scratch <close> = need(scratches.create(project_root))
  local git_dir = git.make_blank(path.join(scratch.path, "rules.git"), HASHES[#commit])
  local own <close> = users_git.open(project_root, git_dir, TIMEOUT_S)

  local function ask(arguments, stdin)
    arguments.stdin = stdin
    local result, message = own:capture(arguments, MAX_BYTES)
    if not result and tostring(message):find("is larger than") then
      failure.raise(failure.SYSTEM, "its files exceed %d MiB", MAX_BYTES >> 20)
    end
    result = need(result, message)
    local reason = result.stderr:match("fatal: ([^\n]+)") or result.stderr:match("([^\n]+)\n*$")
    return result.exit_code == 0 and result.stdout or nil, "git says: " .. (reason or "nothing")
  end

  local quietly = { "fetch", "--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules" }
  -- Not every server gives out a single commit.
  if not ask(tables.concat(quietly, { "--depth=1", "--", url, commit })) then
    need(
      ask(
        tables.concat(
          quietly,
          { "--", url, "refs/heads/*:refs/fetched/*", "refs/tags/*:refs/tags/*" }
        )
      )
    )
  end
  local listed = ask({ "rev-list", "--objects", "--no-object-names", "--no-walk", commit })
  return need(ask({ "cat-file", "--batch" }, need(listed, "the repository has no such commit")))
end

--- The files of a commit. Only the first call for it needs git and the network.
---@param url string
---@param commit string its full id, in lower case
---@param project_root string
---@return table<string, string>? contents by path
---@return string? message
function pinned.read(url, commit, project_root)
  -- No sandbox shows the state folder.
  local folder = host.state_folder and path.join(host.state_folder, "extends")
  local kept = folder and files.read(path.join(folder, commit), MAX_BYTES)
  local found = kept and failure.attempt("use the cache", unpack_files, kept, commit)
  if found then
    return found
  end
  return failure.attempt("fetch it", function()
    local batch = fetch(url, commit, project_root)
    local fetched = unpack_files(batch, commit)
    -- Without a place to keep it, each run fetches.
    if folder and files.make_folders(folder) then
      files.write_atomic(path.join(folder, commit), batch)
    end
    return fetched
  end)
end

return pinned
