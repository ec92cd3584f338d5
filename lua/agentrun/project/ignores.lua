--- What git's rules say of each path, from the files of one moment. A later edit to a rule has no
--- say, so an agent cannot hide a change behind one.
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local git_config = require("agentrun.project.git.config")
local indexes = require("agentrun.project.git.index")
local listing = require("agentrun.project.listing")
local paths = require("agentrun.base.path")
local patterns = require("agentrun.project.git.patterns")
local tables = require("agentrun.base.tables")

local ignores = {}

ignores.RULE_FILES = { ".gitignore", ".gitattributes" }

-- stylua: ignore
local REBUILT_NAMES = tables.set({
  "node_modules", ".venv", "__pycache__", ".gradle", ".next", ".nuxt", ".svelte-kit",
  ".turbo", ".parcel-cache", ".tox", ".nox",
})

--- `target` is also a name for data, so it counts only beside one of these.
local TARGET_MAKERS = { "Cargo.toml", "pom.xml", "build.sbt", "project.clj", "dbt_project.yml" }

--- All the files of a project that the rules may read.
ignores.READ_FILES = tables.concat(ignores.RULE_FILES, TARGET_MAKERS)

--- A folder that holds one of these is a cache, or a virtual environment.
ignores.REBUILT_MARKS = { "CACHEDIR.TAG", "pyvenv.cfg" }

--- The rules in one folder.
---@class project.Scope
---@field repository? snapshot.Repository
---@field prefix string the folder's path in its repository: "" or "src/"
---@field ignores? git.Rules
---@field conversions? git.Rules
---@field is_matched boolean a rule matches the folder, or one above it
---@field is_buried boolean it lies in a folder that another repository ignores

---@class project.Ignores
---@field package workdir string
---@field package top string
---@field package read fun(path: string): string?
---@field package source git.IndexSource
---@field package user_rules? git.Rules
---@field package repositories table<string, snapshot.Repository> by root
---@field package scopes table<string, project.Scope>
---@field package indexes table<string, git.Index>
local Ignores = {}
Ignores.__index = Ignores

---@param repository snapshot.Repository
function Ignores:add_repository(repository)
  self.repositories[repository.root] = repository
end

---@param repository snapshot.Repository
---@return git.Index
function Ignores:index_of(repository)
  local git_dir = repository.git_dir
  if not self.indexes[git_dir] then
    local read = repository.root == self.top and indexes.read or indexes.try
    self.indexes[git_dir] = read(git_dir, repository.hash, self.source) or indexes.EMPTY
  end
  return self.indexes[git_dir]
end

--- Frees a repository's index. It is read again if it is needed.
---@param git_dir string
function Ignores:release_index(git_dir)
  local _ <close> = self.indexes[git_dir]
  self.indexes[git_dir] = nil
end

--- A folder's scope, before its own rule files are added.
---@package
---@param folder string
---@return project.Scope
function Ignores:inherited_scope(folder)
  local repository = self.repositories[folder]
  if repository or folder == self.top then
    local info = repository and repository.common_dir .. "/info/"
    return {
      repository = repository,
      prefix = "",
      ignores = patterns.add_ignores(info and self.read(info .. "exclude"), "", self.user_rules),
      conversions = patterns.add_conversions(info and self.read(info .. "attributes"), "", nil),
      is_matched = false,
      is_buried = #folder > #self.workdir and self:is_ignored(folder, true),
    }
  end
  local outer, name = self:scope(assert(paths.parent(folder))), paths.base(folder)
  local scope = tables.merge(outer, { prefix = outer.prefix .. name .. "/" })
  scope.is_matched = outer.is_matched
    or patterns.decide(outer.ignores, outer.prefix, name, true) == true
  if scope.is_matched and folder == self.workdir then
    -- The repository's rules would hide every change.
    scope.is_matched, scope.ignores = false, self.user_rules
  end
  return scope
end

---@param folder string the workdir, or one in it
---@return project.Scope
function Ignores:scope(folder)
  local scope = self.scopes[folder]
  if not scope then
    scope = self:inherited_scope(folder)
    local text = self.read(paths.join(folder, ".gitignore"))
    scope.ignores = patterns.add_ignores(text, scope.prefix, scope.ignores)
    text = self.read(paths.join(folder, ".gitattributes"))
    scope.conversions = patterns.add_conversions(text, scope.prefix, scope.conversions)
    self.scopes[folder] = scope
  end
  return scope
end

--- The scope that a path lies in, and its last name.
---@param path string
---@return project.Scope, string
function Ignores:locate(path)
  return self:scope(assert(paths.parent(path))), paths.base(path)
end

---@param path string
---@param is_folder boolean
---@return boolean
function Ignores:is_tracked(path, is_folder)
  local scope, name = self:locate(path)
  return scope.repository ~= nil
    and self:index_of(scope.repository):tracks(scope.prefix .. name, is_folder)
end

---@param folder string
---@return boolean
function Ignores:holds_tracked(folder)
  return self:is_tracked(folder, true)
end

--- As in git, a tracked entry is never ignored.
---@param path string
---@param is_folder boolean
---@return boolean
function Ignores:is_ignored(path, is_folder)
  local scope, name = self:locate(path)
  if scope.is_buried then
    return true
  end
  local is_matched = scope.is_matched
    or patterns.decide(scope.ignores, scope.prefix, name, is_folder)
  return is_matched == true and not self:is_tracked(path, is_folder)
end

--- Whether a folder holds what a build depends on, rather than what it makes.
---@param folder string
---@return boolean
function ignores.holds_packages(folder)
  return paths.base(folder) == "node_modules" or files.is_file(paths.join(folder, "pyvenv.cfg"))
end

--- Whether a path lies in a folder that tools fill as they please, be it ignored or not.
---@param name string relative
---@return boolean
function ignores.is_in_cache(name)
  for folder in name:gmatch("([^/]+)/") do
    if REBUILT_NAMES[folder] then
      return true
    end
  end
  return false
end

--- Whether a tool can make a folder again. Such tools ignore it, if need be by a rule inside it.
---@param folder string
---@param packed core.Listing its listing
---@return boolean
function Ignores:is_rebuilt(folder, packed)
  local name = paths.base(folder)
  local is_marked = REBUILT_NAMES[name]
    or name == "target"
      and tables.find(TARGET_MAKERS, function(maker)
        return self.read(paths.join(assert(paths.parent(folder)), maker))
      end)
  for _, mark in ipairs(ignores.REBUILT_MARKS) do
    is_marked = is_marked
      or listing.may_hold(packed, mark)
        and tables.find(listing.entries(packed), function(entry)
          return entry.name == mark
        end)
  end
  if not is_marked or listing.may_hold(packed, ".git") or self:holds_tracked(folder) then
    return false
  end
  local own_rules = "\n" .. (self.read(folder .. "/.gitignore") or "") .. "\n"
  return self:is_ignored(folder, true) or own_rules:find("\n%*\r?\n") ~= nil
end

--- Whether git commits a pointer to Git LFS in a file's place.
---@param path string
---@return boolean
function Ignores:is_in_lfs(path)
  local scope, name = self:locate(path)
  return scope.repository ~= nil
    and scope.repository.uses_lfs
    and patterns.decide(scope.conversions, scope.prefix, name, false) == true
end

--- The user's own ignore file, as git finds it.
---@param location agentrun.Repository?
---@param context project.Context
---@return string?
function ignores.of_user(location, context)
  local name =
    failure.need(git_config.read(location, context.env, context.home)):path("core.excludesFile")
  local xdg = context.env.XDG_CONFIG_HOME or ""
  if not name and (xdg ~= "" or context.home) then
    name = (xdg ~= "" and xdg or context.home .. "/.config") .. "/git/ignore"
  end
  return name and files.is_file(name) and files.read(name) or nil
end

--- Where the rules apply. A snapshot's header is one.
---@class ignores.Site
---@field workdir string
---@field repository? snapshot.Repository
---@field nested snapshot.Repository[]
---@field user_ignores? string

---@param header ignores.Site|snapshot.Header
---@param read fun(path: string): string? gives a regular file's content
---@param source git.IndexSource
---@return project.Ignores
function ignores.new(header, read, source)
  local self = setmetatable({
    workdir = header.workdir,
    top = header.repository and header.repository.root or header.workdir,
    read = read,
    source = source,
    user_rules = patterns.add_ignores(header.user_ignores, "", nil),
    repositories = {},
    scopes = {},
    indexes = {},
  }, Ignores)
  for _, repository in ipairs(tables.concat({ header.repository }, header.nested)) do
    self:add_repository(repository)
  end
  return self
end

return ignores
