-- The one reader of git's configuration, since git must not run on the host. It takes the files and
-- variables that git would, in git's order. What it cannot read is an error, never an empty file.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local syntax = require("agentrun.project.git.config_syntax")
local tables = require("agentrun.base.tables")

local glob = lazy_require("agentrun.base.text.glob")

local config = {}

local MAX_FILE_BYTES = 1 << 20
local MAX_INCLUDE_DEPTH = 10
local MAX_FILES = 1000

---@class git.Config
---@field settings git.Setting[] in the order that git reads them
---@field dormant git.Setting[] those behind an `includeIf` that does not hold now
---@field files string[] all that git looks for, present or not, and whatever the conditions
---@field package repository? agentrun.Repository
---@field package home? string
---@field package urls? string[] of the remotes, once they are known
local Config = {}
Config.__index = Config

---@param fields table
---@return git.Config
local function new(fields)
  return setmetatable(tables.merge({ settings = {}, dormant = {}, files = {} }, fields), Config)
end

---@param value? string
---@return boolean
local function is_true(value)
  local word = (value or ""):lower()
  return word == "true" or word == "yes" or word == "on" or word:find("^[+-]?0*[1-9]") ~= nil
end

--- Every value of a setting, in order.
---@param name string such as "core.hooksPath" or "remote.origin.url"
---@return string[]
function Config:all(name)
  name = syntax.canonical(name)
  return tables.collect(self.settings, function(setting)
    return setting.name == name and setting.value
  end)
end

--- The value that counts, which is the last.
---@param name string
---@return string?
function Config:get(name)
  return table.remove(self:all(name))
end

---@param name string
---@return boolean
function Config:is_true(name)
  return is_true(self:get(name))
end

---@param user string
---@return string?
local function home_of(user)
  local accounts = files.read("/etc/passwd") or ""
  for name, home in accounts:gmatch("([^:\n]*):[^\n]*:([^:\n]*):[^:\n]*") do
    if name == user then
      return home
    end
  end
end

--- The path that a value names. Nil for an empty one, and for a home that is not known.
---@param value string
---@param base? string what a relative path starts from; without it, the path stays relative
---@return string?
function Config:locate(value, base)
  local user, rest = value:match("^~([^/]*)(.*)$")
  if user == "" then
    return self.home and self.home .. rest
  elseif user then
    local home = home_of(user)
    return home and home .. rest
  end
  value = value:gsub("^%%%(prefix%)//", "/"):gsub("^%%%(prefix%)/", "/usr/")
  if value == "" then
    return nil
  elseif base and not value:find("^/") then
    return path.join(base, value)
  end
  return value
end

--- The path that a setting names. A relative one starts from the top of the working tree.
---@param name string
---@return string?
function Config:path(name)
  return self:locate(self:get(name) or "", self.repository and self.repository.root)
end

--- A file that is not there is empty, as for git. A pipe would make us wait for ever.
---@param name string
---@return git.Setting[]?, string?, integer? errno if it cannot be opened
local function read_file(name)
  local status, fault, code = fs.stat(name)
  if code == fs.ENOENT or code == fs.ENOTDIR or fs.realpath(name) == "/dev/null" then
    return {}
  elseif not status or status.type ~= "file" then
    return nil, fault or name .. ": it is not a file", code
  end
  local text, message, refusal = files.read(name, MAX_FILE_BYTES)
  if not text then
    return nil, message, refusal
  end
  local settings, problem = syntax.file(text)
  return settings, problem and name .. ": " .. problem
end

--- git's patterns have no braces, and `**` crosses folders only as a whole name.
---@param pattern string
---@param text string
---@return boolean
local function matches(pattern, text)
  pattern = pattern:gsub("\\?{", "\\{"):gsub("[^/]+", function(name)
    return name:find("[^*]") and (name:gsub("%*+", "*"))
  end)
  return failure.need(glob.compile((pattern:gsub("/$", "/**"))))(text)
end

---@package
---@param pattern string
---@param folder string that of the file with the condition
---@param ignores_case boolean
---@return boolean
function Config:is_in_git_dir(pattern, folder, ignores_case)
  pattern = self:locate(pattern) or pattern
  if pattern:find("^%./") then
    pattern = folder:gsub("[*?%[\\]", "\\%0") .. pattern:sub(2)
  elseif not pattern:find("^/") then
    pattern = "**/" .. pattern
  end
  local git_dir = self.repository.git_dir
  if ignores_case then
    return matches(pattern:lower(), git_dir:lower())
  end
  return matches(pattern, git_dir)
end

--- Whether the condition of an `includeIf` holds. One that git does not know never does.
---@package
---@param condition string
---@param file? string
---@return boolean
function Config:holds(condition, file)
  local url_pattern = condition:match("^hasconfig:remote%.%*%.url:(.*)")
  local kind, pattern = condition:match("^(.-):(.*)$")
  if url_pattern then
    return nil
      ~= tables.find(self.urls or {}, function(url)
        return matches(url_pattern, url)
      end)
  elseif not self.repository then
    return false
  elseif kind == "onbranch" then
    local head = files.read_beneath(self.repository.git_dir, "HEAD", MAX_FILE_BYTES) or ""
    local branch = head:match("^ref:%s*refs/heads/(%S+)")
    return branch ~= nil and matches(pattern, branch)
  elseif kind == "gitdir" or kind == "gitdir/i" then
    local folder = path.parent(files.resolve(file or "/")) or "/"
    return self:is_in_git_dir(pattern, folder, kind == "gitdir/i")
  end
  return false
end

---@class git.Source
---@field scope string
---@field file? string
---@field depth integer
---@field dormant? boolean

---@package
---@param settings git.Setting[]
---@param source git.Source
function Config:add(settings, source)
  for _, setting in ipairs(settings) do
    setting.scope, setting.file = source.scope, source.file
    table.insert(source.dormant and self.dormant or self.settings, setting)
    local condition = setting.name:match("^includeif%.(.*)%.path$")
    local included = (condition or setting.name == "include.path")
      and self:locate(setting.value, source.file and path.parent(source.file))
    if included then
      self:add_file({
        scope = source.scope,
        file = included,
        depth = source.depth + 1,
        dormant = source.dormant or condition and not self:holds(condition, source.file),
      })
    end
  end
end

---@package
---@param source git.Source
function Config:add_file(source)
  local name = assert(source.file)
  if source.dormant and tables.index_of(self.files, name) then
    return
  elseif source.depth > MAX_INCLUDE_DEPTH or #self.files >= MAX_FILES then
    error(
      failure.new(failure.SYSTEM, name .. ": the includes are too many, or go round in a circle")
    )
  end
  table.insert(self.files, name)
  local settings, message, code = read_file(name)
  -- git passes over a home that is closed to it, as after `sudo -u`.
  local may_lack = source.dormant or source.scope == "global" and source.depth == 0 and code
  failure.need(settings or may_lack, message)
  self:add(settings or {}, source)
end

--- The files that git starts from, each after its scope.
---@param repository? agentrun.Repository
---@param env table<string, string>
---@param home? string
---@return [string, string?][]
local function first_files(repository, env, home)
  local found = {}
  if not is_true(env.GIT_CONFIG_NOSYSTEM) then
    table.insert(found, { "system", env.GIT_CONFIG_SYSTEM or "/etc/gitconfig" })
  end
  if env.GIT_CONFIG_GLOBAL then
    table.insert(found, { "global", env.GIT_CONFIG_GLOBAL })
  else
    local xdg = (env.XDG_CONFIG_HOME or ""):match(".+") or home and home .. "/.config"
    table.insert(found, { "global", xdg and xdg .. "/git/config" })
    table.insert(found, { "global", home and home .. "/.gitconfig" })
  end
  if repository then
    table.insert(found, { "local", repository.common_dir .. "/config" })
    local own = config.of_folder(repository.common_dir)
    if own and own:is_true("extensions.worktreeConfig") then
      table.insert(found, { "worktree", repository.git_dir .. "/config.worktree" })
    end
  end
  return found
end

---@package
---@param env table<string, string>
---@return git.Config
function Config:load(env)
  for _, first in ipairs(first_files(self.repository, env, self.home)) do
    if first[2] then
      self:add_file({ scope = first[1], file = first[2], depth = 0 })
    end
  end
  self:add(failure.need(syntax.variables(env)), { scope = "command", depth = 0 })
  self.files = tables.unique(self.files)

  -- A condition on a remote looks ahead, at every file, and so takes a second pass.
  local looks_ahead = tables.find(self.settings, function(setting)
    return setting.name:find("^includeif%.hasconfig:")
  end)
  if not looks_ahead or self.urls then
    return self
  end
  local urls = tables.collect(self.settings, function(setting)
    return setting.name:find("^remote%..*%.url$") and setting.value
  end)
  return new({ repository = self.repository, home = self.home, urls = urls }):load(env)
end

--- The text of one file. Its includes are not followed.
---@param text string
---@return git.Config?, string?
function config.parse(text)
  local settings, message = syntax.file(text)
  return settings and new({ settings = settings }), message
end

--- A git folder's own file alone, which is where git takes `extensions.*` and `core.worktree` from.
---@param git_dir string
---@return git.Config?, string?
function config.of_folder(git_dir)
  local settings, message = read_file(path.join(git_dir, "config"))
  return settings and new({ settings = settings }), message
end

--- All that git would read in a repository, or outside any.
---@param repository? agentrun.Repository
---@param env table<string, string>
---@param home? string
---@return git.Config?, string?
function config.read(repository, env, home)
  local empty = new({ repository = repository, home = home })
  local loaded, message = failure.attempt("read git's configuration", Config.load, empty, env)
  return loaded, message and message .. "; mend it"
end

return config
