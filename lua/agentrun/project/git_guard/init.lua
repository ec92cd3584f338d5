-- Keeps the user's repository whole through a run. Where a sandbox can mount, the agent works in a
-- git folder of its own, and its work is brought back. Elsewhere, what was lost is put back.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local lazy_require = require("agentrun.base.lazy_require")
local metadata = require("agentrun.project.git_guard.metadata")
local path = require("agentrun.base.path")
local private = require("agentrun.project.git_guard.private")
local shortage = require("agentrun.base.shortage")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local git_store = lazy_require("agentrun.project.git_guard.store")
local git_tools = lazy_require("agentrun.project.git.tools")
local mend = lazy_require("agentrun.project.git_guard.mend")
local merge = lazy_require("agentrun.project.git_guard.merge")

local guard = {}

local UNSIGNED = "the agent's commits are not signed, since your keys stay outside the sandbox; "
  .. "git rebase --force-rebase BASE signs them"

--- How a reflog tells of a commit that was made, and not just moved to.
-- stylua: ignore
local MAKING = {
  "^commit", "^cherry%-pick", "^revert", "^am", ": Merge made", "%(pick%):", "%(continue%):",
}

---@class git.Site
---@field repository agentrun.Repository
---@field workdir string
---@field scratch agentrun.Scratch
---@field record_folder? string there, the agent's folder outlasts a killed agentrun
---@field open_box git.OpenBox
---@field signs_commits boolean the user's git would have, and the agent's does not
---@field is_lifted fun(file: string): boolean
---@field is_protected_on_request fun(file: string): boolean

---@class git.Guard
---@field is_private boolean known once the first sandbox is open
---@field before_merge? fun(): true?, string? is called before the user's folder is written
---@field after_merge? fun()
---@field site? git.Site nil if the agent cannot write a repository of the user's
---@field package before? git.Metadata
---@field package own? git.Private
---@field package arrivals git.Arrivals
---@field package has_begun? boolean
---@field package told table<string, true>
---@field package is_stranded? boolean the agent's folder holds work that could not be brought back
local Guard = {}
Guard.__index = Guard

---@param site? git.Site
---@return git.Guard
function guard.open(site)
  local arrivals = { made = {}, diverted = {} }
  return setmetatable({ site = site, is_private = false, told = {}, arrivals = arrivals }, Guard)
end

--- Calls `body` with the means to run git, in a sandbox that opens only if it is used.
---@param body fun(job: git.Job)
---@return git.Job
---@return string? failure
function Guard:with_git(body)
  local site = assert(self.site)
  local staging = path.join(site.scratch.path, "git-" .. system.random_hex(6))
  -- One that has become a link could lead anywhere.
  local folders = { staging, site.repository.common_dir, site.repository.git_dir }
  local writable = tables.collect(folders, function(folder)
    return files.resolve(folder) == folder and folder
  end)
  local tools <close> = git_tools.tools(site.open_box, { write = writable })
  local job = { tools = tools, staging = staging, notices = {}, refused = {}, damaged = {} }
  local _, message = failure.attempt("bring the run's work with git back", function()
    failure.need(fs.mkdir(staging))
    body(job)
    return true
  end)
  fs.remove_tree(staging)
  return job, message
end

--- The user's git folder as it was before the run.
---@return git.Metadata
function Guard:note()
  local folder = assert(self.site).repository.common_dir
  self.before = self.before
    or failure.unless("setup", failure.attempt("read the repository", metadata.read, folder))
  return self.before
end

--- Refs that are not in plain files cannot be merged here.
---@param state git.Metadata
---@return string[] prefixes
local function with_reftable(state)
  return tables.collect(tables.sorted_keys(state.parts), function(prefix)
    return tables.index_of(state.parts[prefix].others, "reftable") and prefix
  end)
end

--- For a back end that can mount. The agent's folder is made on first use.
---@return agentrun.StandIn?
function Guard:stand_in()
  local site = self.site
  if not site or with_reftable(self:note())[1] then
    return nil
  elseif not self.own then
    local folder = path.join(site.record_folder or site.scratch.path, "git")
    local doing = "give the agent a git folder of its own"
    local own, message = failure.attempt(doing, private.create, site, folder, self:note())
    if not own then
      fs.remove_tree(folder)
    end
    if site.record_folder and shortage.is_of_space(message) then
      local remedy = "%s; make room in %s, or set XDG_STATE_HOME to another folder"
      message = remedy:format(message, path.parent(site.record_folder))
    end
    self.own = failure.unless("sandbox", own, message)
  end
  return self.own:mounts()
end

--- Call it when a sandbox is open, before its first command.
---@param box agentrun.Box
---@return boolean has_just_begun
function Guard:begin(box)
  if self.has_begun or not self.site then
    return false
  end
  self.has_begun, self.is_private = true, box.stand_in_rules ~= nil
  for _, prefix in ipairs(with_reftable(self:note())) do
    local _, message = self:with_git(function(job)
      local store = git_store.new(job, self.before.folder, prefix)
      self.before.parts[prefix].listed_refs = store:list_refs()
    end)
    failure.unless("setup", not message, message)
  end
  return true
end

--- Whether the agent cannot reach a path of the user's git folder, so that any change to it is the
--- user's own, or has been brought back.
---@param name string
---@return boolean
function Guard:stands_in_for(name)
  return self.is_private and path.within(name, self.site.repository.common_dir)
end

--- Whether `bring_back` may have work to do. It does not wait.
---@return boolean
function Guard:has_news()
  if not self.is_private then
    return false
  end
  local news, message = failure.attempt("read", self.own.news, self.own)
  return news ~= nil or message ~= nil
end

--- Between the turns of a conversation: shows the agent what the user has done. It does not wait.
---@return string? failure
function Guard:catch_up()
  if self.is_private and not self:has_news() then
    return select(2, failure.attempt("update the agent's git folder", self.own.catch_up, self.own))
  end
end

---@param before git.Metadata
---@param after git.Metadata
---@return boolean
local function has_new_commit(before, after)
  for prefix, part in pairs(after.parts) do
    local old, new = metadata.log(before:part(prefix), "HEAD"), metadata.log(part, "HEAD")
    for _, line in ipairs(metadata.lines_beyond(new, old, "key")) do
      for _, pattern in ipairs(MAKING) do
        if line.message:find(pattern) then
          return true
        end
      end
    end
  end
  return false
end

---@package
---@param job git.Job
function Guard:settle(job)
  local signs = assert(self.site).signs_commits
  if not self.is_private then
    if signs and has_new_commit(self.before, metadata.read(self.before.folder)) then
      table.insert(job.notices, UNSIGNED)
    end
    mend.run(self.before, job, self.arrivals)
    return
  end
  local news = self.own:news()
  if news then
    if self.before_merge then
      failure.need(self.before_merge())
    end
    if signs and has_new_commit(self.own.base, news) then
      table.insert(job.notices, UNSIGNED)
    end
    merge.run(self.own, news, job)
    self.own.base = news
    if self.after_merge then
      self.after_merge()
    end
  end
end

--- It may be called at any time, and says each thing once.
---@return string[] notices
---@return string[] refused what the agent wrote that would make git run a program
---@return string? failure
function Guard:bring_back()
  if not self.has_begun or self.is_private and not self:has_news() then
    return {}, {}
  end
  local job, message = self:with_git(function(job)
    self:settle(job)
  end)
  if job.damaged[1] then
    message = "objects are missing or damaged for " .. table.concat(job.damaged, ", ")
  end
  if message and self.is_private then
    self.is_stranded = true
    if path.within(self.own.folder, self.site.scratch.path) then
      self.site.scratch:keep()
    end
    message = ("%s; the agent's git folder is kept as %s"):format(message, self.own.folder)
  end
  local function untold(sentence)
    local is_new = not self.told[sentence]
    self.told[sentence] = true
    return is_new and sentence or nil
  end
  return tables.collect(job.notices, untold), job.refused, message and untold(message)
end

function Guard:close()
  if self.own and not self.is_stranded then
    fs.remove_tree(self.own.folder)
  end
end

return guard
