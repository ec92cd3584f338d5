-- All of a git folder but its objects, in memory: refs, logs, indexes, settings and unfinished
-- operations, also those of its worktrees and submodules. Only a large index is kept in a file. The
-- folder may be hostile.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local spilled = lazy_require("agentrun.project.git_guard.spilled")

local metadata = {}

local MAX_BYTES, MAX_ENTRIES, MAX_DEPTH = 1 << 30, 1000000, 64
local CHUNK_BYTES = 64 << 10

--- An index of this size is spilled. With `MAX_BYTES`, that bounds the open files.
local LARGE_BYTES = 4 << 20

--- The folders in which git keeps its state. `worktrees` and `modules` hold further git folders.
-- stylua: ignore
local STATE_FOLDERS = {
  refs = true, logs = true, info = true, sequencer = true,
  ["rebase-merge"] = true, ["rebase-apply"] = true, ["rr-cache"] = true,
}

---@class git.Entry
---@field content? string a file's
---@field spilled? git.Spilled in place of `content`
---@field target? string a link's
---@field modified_s? integer git trusts an index only for files that are older than it

--- One git folder, whose HEAD and index are its own.
---@class git.Part
---@field entries table<string, git.Entry> by path in it
---@field others string[] the folders that were not read, such as `objects` and `hooks`
---@field listed_refs? table<string, string> as git gave them, if they are not in plain files
---@field hooks? string the names of its hooks, if it has any

---@class git.Metadata
---@field folder string
---@field parts table<string, git.Part> by prefix: "", "worktrees/a/" or "modules/lib/"
---@field strays string[] links that stand where git looks for a git folder
---@field package known? git.Metadata only while it is being read
---@field package bytes integer
---@field package count integer
local Metadata = {}
Metadata.__index = Metadata

--- Iterates over a folder's names and what each is. A lock belongs to a git that is at work.
---@package
---@param prefix string
---@return fun(): string?, core.Status
function Metadata:list(prefix)
  local folder = path.join(self.folder, prefix)
  local names, message, code = fs.list(folder)
  if not names and code ~= fs.ENOENT then
    failure.raise(failure.SYSTEM, "%s", message)
  end
  names = names or {}
  self.count = self.count + #names
  if self.count > MAX_ENTRIES or select(2, prefix:gsub("/", "")) > MAX_DEPTH then
    failure.raise(failure.SYSTEM, "%s has too many files, or they lie too deep", self.folder)
  end
  return coroutine.wrap(function()
    for _, name in ipairs(names) do
      local status = not name:find("%.lock$") and fs.lstat(folder .. name)
      if status then
        coroutine.yield(name, status)
      end
    end
  end)
end

---@param file file*
---@param text string
---@return boolean
local function holds(file, text)
  file:seek("set")
  for done = 0, #text - 1, CHUNK_BYTES do
    if file:read(CHUNK_BYTES) ~= text:sub(done + 1, done + CHUNK_BYTES) then
      return false
    end
  end
  return true
end

--- A file's content. If that is `known`, it takes no memory a second time.
---@param file file*
---@param size integer
---@param known string?
---@return string
local function read_content(file, size, known)
  if known and #known == size and holds(file, known) then
    return known
  end
  system.make_room(size)
  file:seek("set")
  return file:read(size) or ""
end

---@package
---@param prefix string the part's
---@param inner string a path in it
---@param status core.Status
---@return git.Entry?
function Metadata:read_entry(prefix, inner, status)
  local name = prefix .. inner
  if status.type == "link" then
    return { target = fs.readlink(path.join(self.folder, name)) }
  elseif status.type ~= "file" then
    return nil
  end
  local file <close>, message, code = fs.open_beneath(self.folder, name)
  if code == fs.ENOENT then
    return nil
  end
  local size = failure.need(file, message):seek("end")
  self.bytes = self.bytes + size
  if self.bytes > MAX_BYTES then
    failure.raise(failure.SYSTEM, "%s holds more than 1 GiB besides its objects", self.folder)
  end
  ---@cast file file*
  local known = self.known and self.known:part(prefix).entries[inner] or {}
  local entry = { modified_s = status.modified_s }
  if known.spilled and known.spilled:is_in(file, size) then
    entry.spilled = known.spilled
  elseif size >= LARGE_BYTES and (inner == "index" or inner:find("^sharedindex%.")) then
    entry.spilled = spilled.copy(file, size)
  end
  entry.content = not entry.spilled and read_content(file, size, known.content) or nil
  return entry
end

---@package
---@param prefix string the part's
---@param inner string a folder in it
function Metadata:read_state(prefix, inner)
  for name, status in self:list(prefix .. inner) do
    if status.type == "directory" then
      self:read_state(prefix, inner .. name .. "/")
    else
      self.parts[prefix].entries[inner .. name] = self:read_entry(prefix, inner .. name, status)
    end
  end
end

--- A submodule's name may have slashes, so its folder is known by what is in it.
---@package
---@param prefix string
function Metadata:find_parts(prefix)
  for name, status in self:list(prefix) do
    local inner = prefix .. name .. "/"
    if status.type == "link" then
      table.insert(self.strays, prefix .. name)
    elseif status.type == "directory" and fs.lstat(path.join(self.folder, inner .. "HEAD")) then
      self:read_part(inner)
    elseif status.type == "directory" then
      self:find_parts(inner)
    end
  end
end

---@package
---@param prefix string
function Metadata:read_part(prefix)
  local part = { entries = {}, others = {} }
  self.parts[prefix] = part
  for name, status in self:list(prefix) do
    local holds_parts = name == "worktrees" or name == "modules"
    if holds_parts and status.type == "link" then
      table.insert(self.strays, prefix .. name)
    elseif status.type ~= "directory" then
      part.entries[name] = self:read_entry(prefix, name, status)
    elseif holds_parts then
      self:find_parts(prefix .. name .. "/")
    elseif STATE_FOLDERS[name] then
      self:read_state(prefix, name .. "/")
    else
      table.insert(part.others, name)
    end
  end
  if tables.index_of(part.others, "hooks") then
    local hooks = tables.collect(
      files.names(path.join(self.folder, prefix .. "hooks")),
      function(name)
        return not name:find("%.sample$") and name
      end
    )
    part.hooks = hooks[1] and table.concat(hooks, " ")
  end
end

---@param folder string a real path
---@param known? git.Metadata an earlier state, whose unchanged texts it shares
---@return git.Metadata
function metadata.read(folder, known)
  local fields = { folder = folder, known = known, parts = {}, strays = {}, bytes = 0, count = 0 }
  local self = setmetatable(fields, Metadata)
  if fs.realpath(folder) == folder then
    self:read_part("")
  end
  self.known = nil
  return self
end

--- An empty one if there is none.
---@param prefix string
---@return git.Part
function Metadata:part(prefix)
  return self.parts[prefix] or { entries = {}, others = {} }
end

---@param part git.Part
---@param name string
---@return string?
function metadata.text(part, name)
  local entry = part.entries[name] or {}
  return entry.spilled and entry.spilled:text() or entry.content
end

--- Whether two parts have the same under a name, be it nothing.
---@param one git.Part
---@param other git.Part
---@param name string
---@return boolean
function metadata.is_same(one, other, name)
  local a, b = one.entries[name], other.entries[name]
  if not (a and b) then
    return a == b
  elseif a.spilled and b.spilled then
    return a.spilled == b.spilled or a.spilled:is_in(b.spilled:rewound(), b.spilled.size)
  end
  return a.target == b.target and metadata.text(one, name) == metadata.text(other, name)
end

--- The names whose entries differ, sorted.
---@param one git.Part
---@param other git.Part
---@return string[]
function metadata.differences(one, other)
  local differing = {}
  for name in pairs(tables.merge(one.entries, other.entries)) do
    if not metadata.is_same(one, other, name) then
      differing[name] = true
    end
  end
  return tables.sorted_keys(differing)
end

--- The prefix of the part that holds this one's refs and objects: for a worktree, its owner's.
---@param prefix string
---@return string
function metadata.owner(prefix)
  local above = prefix:match("^(.-)worktrees/[^/]+/$")
  if above == "" or above and above:find("/$") and not above:find("modules/$") then
    return above
  end
  return prefix
end

--- The object that each ref names. Symbolic refs and damaged ones are left out.
---@param part git.Part
---@return table<string, string>
function metadata.refs(part)
  local refs = {}
  local packed = "\n" .. (metadata.text(part, "packed-refs") or "")
  for id, name in packed:gmatch("\n(%x+) (refs/[^%c ]+)") do
    refs[name] = id
  end
  for name, entry in pairs(part.entries) do
    if name:find("^refs/[^%c ]+$") then
      refs[name] = (entry.content or ""):match("^(%x+)%s*$")
    end
  end
  return refs
end

---@class git.LogLine
---@field id string
---@field message string
---@field key string all but the earlier id, which git rewrites when it drops a line

--- The oldest line first.
---@param text string?
---@return git.LogLine[]
function metadata.parse_log(text)
  local lines = {}
  for line in (text or ""):gmatch("[^\n]+") do
    local key, id = line:match("^%x+ ((%x+) .*)")
    if key then
      table.insert(lines, { id = id, key = key, message = key:match("\t([^%z]+)") or "" })
    end
  end
  return lines
end

---@param part git.Part
---@param ref string
---@return git.LogLine[]
function metadata.log(part, ref)
  return metadata.parse_log(metadata.text(part, "logs/" .. ref))
end

--- The lines of one log that another lacks.
---@param lines git.LogLine[]
---@param others git.LogLine[]
---@param field "id"|"key" what to compare
---@return git.LogLine[]
function metadata.lines_beyond(lines, others, field)
  local known = {}
  for _, line in ipairs(others) do
    known[line[field]] = true
  end
  return tables.collect(lines, function(line)
    return not known[line[field]] and line
  end)
end

return metadata
