-- Protected files that differ between the user's branches. git cannot switch or merge past a
-- read-only one, so the agent may write it, and only a version that git took from a branch stays.

local checkout = require("agentrun.project.git_guard.checkout")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local lazy_require = require("agentrun.base.lazy_require")
local metadata = require("agentrun.project.git_guard.metadata")
local path = require("agentrun.base.path")
local protection = require("agentrun.project.protection.paths")
local saved_copy = require("agentrun.project.git_guard.saved_copy")
local tables = require("agentrun.base.tables")

local stores = lazy_require("agentrun.project.git_guard.store")

local branches = {}

---@class git.Branches
---@field package guard git.Guard
---@field package rules agentrun.Rules
---@field package names table<string, string> by path, its name in the repository
---@field package tips string[] the commits that the branches named before the run
---@field package start? string the commit that was checked out
---@field package released table<string, git.SavedCopy> by path, what it must come back to
local Branches = {}
Branches.__index = Branches

--- Asks git. A question that fails has no answer.
---@package
---@generic T
---@param question fun(store: git.Store): T
---@return T?
function Branches:ask(question)
  local answer
  self.guard:with_git(function(job)
    answer = question(stores.new(job, assert(self.guard.site).repository.git_dir, ""))
  end)
  return answer
end

--- What each revision has under a name: an object's id, or "missing".
---@param store git.Store
---@param revisions string[]
---@param name string
---@return string[]
local function versions(store, revisions, name)
  local lines, found = {}, {}
  for number, revision in ipairs(revisions) do
    lines[number] = ("%s:%s\n"):format(revision, name)
  end
  local ask = { "cat-file", "--batch-check=%(objectname)", stdin = table.concat(lines) }
  for line in store:run(ask):gmatch("[^\n]+") do
    table.insert(found, line:match("^%x+$") or "missing")
  end
  return found
end

--- Whether HEAD has a name as one of the branches has it, or as git merges that with the start.
---@package
---@param store git.Store
---@param name string
---@return boolean
function Branches:explains(store, name)
  local start, now = assert(self.start), versions(store, { "HEAD" }, name)[1]
  local of_tips = versions(store, self.tips, name)
  local gained = {}
  for id in store:run({ "rev-list", "HEAD", "--not", start }):gmatch("%x+") do
    gained[id] = true
  end
  -- On top of the start, going back to an older branch's version is an edit.
  local has_left = not store:is_ancestor(start, "HEAD")
  for number, tip in ipairs(self.tips) do
    if of_tips[number] == now and (gained[tip] or has_left and store:is_ancestor(tip, "HEAD")) then
      return true
    end
    local merged = gained[tip] and store:try({ "merge-tree", "--write-tree", start, tip })
    if merged and versions(store, { merged:match("%x+") }, name)[1] == now then
      return true
    end
  end
  return false
end

---@param name string
---@return integer
local function count_files(name)
  local status = fs.lstat(name)
  if not status or status.type ~= "directory" then
    return status and 1 or 0
  end
  local count = 0
  for _, inner in ipairs(files.names(name)) do
    count = count + count_files(path.join(name, inner))
  end
  return count
end

--- Whether the disk has just what HEAD has under a name, but for line endings.
---@param store git.Store
---@param root string
---@param name string
---@return boolean
local function is_checked_out(store, root, name)
  local listed, count = store:run({ "ls-tree", "-r", "-z", "--full-tree", "HEAD", "--", name }), 0
  for mode, id, entry in listed:gmatch("(%d+) %a+ (%x+)\t([^\0]*)\0") do
    local file = path.join(root, entry)
    local wanted = mode:find("^100") and store:run({ "cat-file", "blob", id })
    local text = wanted
      and fs.realpath(file) == file
      and files.read_beneath(root, entry, 2 * #wanted)
    if not text or text ~= wanted and text:gsub("\r\n", "\n") ~= wanted then
      return false
    end
    count = count + 1
  end
  return count == count_files(path.join(root, name))
end

--- Whether a protected path is as a switch or a merge has left it. The agent's work with git must
--- have been brought back.
---@param file string
---@return boolean
function Branches:accounts_for(file)
  local name = self.names[file]
  return name ~= nil
    and true
      == self:ask(function(store)
        local root = assert(self.guard.site).repository.root
        return self:explains(store, name) and is_checked_out(store, root, name)
      end)
end

--- Whether the agent may write some protected file.
---@return boolean
function Branches:releases_any()
  return next(self.released) ~= nil
end

--- Call it before a sandbox opens. Only the agent's may write the files.
---@param is_agents boolean
function Branches:prepare(is_agents)
  for file in pairs(self.released) do
    if is_agents or fs.realpath(file) ~= file then
      self.rules:unset(file)
    else
      self.rules:set("protect", file)
    end
  end
end

--- Undoes any other change to the files, and says what that was. Nothing may be running.
---@return string[]
function Branches:audit()
  local found = {}
  for _, file in ipairs(tables.sorted_keys(self.released)) do
    local saved = self.released[file]
    if saved:has_changed() and self:accounts_for(file) then
      saved:renew()
    elseif not saved:is_in_reach() then
      table.insert(found, file .. " (cannot be put back: its folder is gone)")
    elseif saved:has_changed() then
      table.insert(found, fs.lstat(file) and protection.move_aside(file) or file .. " (put back)")
      saved:restore()
    end
  end
  return found
end

---@package
function Branches:note_tips()
  local state, repository = self.guard:note(), assert(self.guard.site).repository
  local inner = assert(path.relative(repository.git_dir, repository.common_dir))
  local refs = metadata.refs(state:part(""))
  local branch, commit = checkout.head(state:part(inner == "." and "" or inner .. "/"))
  self.start = commit or refs[branch or ""]
  local tips = { self.start }
  for _, ref in ipairs(tables.sorted_keys(refs)) do
    if ref:find("^refs/heads/") or ref:find("^refs/remotes/") then
      table.insert(tips, refs[ref])
    end
  end
  self.tips = tables.unique(tips)
end

--- Whether a rule protects a path, and none says more about what is in it.
---@param rules agentrun.Rules
---@param file string
---@return boolean
local function is_simply_protected(rules, file)
  local rule = rules:governing(file)
  return rule ~= nil
    and rule.path == file
    and rule.intent == "protect"
    and not tables.find(rules:list(), function(other)
      return other.path ~= file and path.within(other.path, file)
    end)
end

---@param guard git.Guard
---@param rules agentrun.Rules the plan's
---@param candidates string[] protected paths, which need not exist
---@return git.Branches
function branches.open(guard, rules, candidates)
  local self = { guard = guard, rules = rules, names = {}, tips = {}, released = {} }
  setmetatable(self, Branches)
  local site = guard.site
  if site then
    self:note_tips()
  end
  if not (site and self.start and self.tips[2]) then
    return self
  end
  local present = {}
  for _, file in ipairs(tables.unique(candidates)) do
    local name = not file:find("[\r\n]") and path.relative(file, site.repository.root) or nil
    self.names[file] = name
    if name and is_simply_protected(rules, file) then
      table.insert(present, file)
    end
  end
  local differing = present[1]
    and self:ask(function(store)
      return tables.collect(present, function(file)
        return tables.unique(versions(store, self.tips, self.names[file]))[2] and file or nil
      end)
    end)
  for _, file in ipairs(differing or {}) do
    self.released[file] = saved_copy.take(file, site.scratch.path)
  end
  return self
end

return branches
