-- All that keeps the protected paths of a run or a service where a read-only mount cannot.

local lapse = require("agentrun.project.protection.lapse")
local lazy_require = require("agentrun.base.lazy_require")
local own_files = require("agentrun.project.protection.own_files")
local path = require("agentrun.base.path")
local protection = require("agentrun.project.protection.paths")
local tables = require("agentrun.base.tables")

local backup = lazy_require("agentrun.project.protection.backup")

local guard = {}

---@class protection.Request
---@field plan agentrun.Plan
---@field public protected string[] they need not exist
---@field nested? protection.Nested for the repositories in the workdir
---@field earlier? protection.Watched[] another guard's `watching`, which outranks today's state
---@field globs? string[] what comes to match one is moved aside
---@field may_match? fun(name: string): boolean unless this allows it

---@class protection.Guard
---@field nested? protection.Nested
---@field watching protection.Watched[] the protected paths that were absent or links
---@field private request protection.Request
---@field private matches protection.Matches
---@field private backup? protection.Backup
---@field private own_watch? own_files.Watch
---@field private lapses lapse.Watch[] one for each sandbox
local Guard = {}
Guard.__index = Guard

--- Whether a command could make or replace a path.
---@package
---@param name string
---@return boolean
function Guard:is_exposed(name)
  return self.request.plan.rules:opens(path.parent(name) or "/")
end

--- Takes what the globs match now for the user's own, such as a setup's packages.
function Guard:accept_matches()
  local may_match = self.request.may_match
  self.matches = protection.watch_matches(self.request.globs or {}, function(name)
    return self:is_exposed(name) and not (may_match and may_match(name))
  end)
end

--- For a box that cannot keep protected paths read-only: remembers them, to undo a change.
---@param except string[] paths that others write to, or that are not worth the memory
---@param may_stay? backup.Tolerance
---@param large? backup.Large
function Guard:back_up(except, may_stay, large)
  self.backup = self.backup or backup.take(self.request.plan, except, may_stay, large)
end

--- For the same kind of box: notices a write to the files that we hold open.
---@param names string[]
function Guard:watch_own_files(names)
  self.own_watch = self.own_watch
    or own_files.watch(tables.collect(names, function(name)
      return self:is_exposed(name) and name
    end))
end

--- Call it before a sandbox opens, and start the result once that is open.
---@param is_exempt fun(name: string): boolean for a path that the host may replace
---@return lapse.Watch
function Guard:note_mounts(is_exempt)
  local watch = lapse.note(self.request.plan, is_exempt)
  table.insert(self.lapses, watch)
  return watch
end

--- The first step of an audit, for a caller that needs the paths sound before the others.
---@return string[]
function Guard:put_back()
  return self.backup and self.backup:audit() or {}
end

--- Undoes what has happened to protected paths, and says what that was. Nothing may be running.
---@param is_ours? fun(name: string): boolean where commands were shown a stand-in
---@return string[]
function Guard:audit(is_ours)
  local watching = tables.collect(self.watching, function(watched)
    return not (is_ours and is_ours(watched.path)) and watched
  end)
  local found = tables.concat(
    self:put_back(),
    protection.audit(watching),
    self.nested and self.nested:audit() or {},
    self.matches:audit(),
    self.own_watch and self.own_watch:audit() or {}
  )
  for _, watch in ipairs(self.lapses) do
    watch:audit()
  end
  return found
end

function Guard:close()
  for _, watch in ipairs(tables.concat(self.lapses, { self.own_watch })) do
    watch:close()
  end
end

--- Notes the state that audits compare with. Call it before the first command runs.
---@param request protection.Request
---@return protection.Guard
function guard.new(request)
  local self = setmetatable({ request = request, nested = request.nested, lapses = {} }, Guard)
  local earlier, known = request.earlier or {}, {}
  for _, watched in ipairs(earlier) do
    known[watched.path] = true
  end
  local since = protection.watch(request.protected, function(name)
    return not known[name] and self:is_exposed(name)
  end)
  self.watching = tables.concat(earlier, since)
  self:accept_matches()
  return self
end

return guard
