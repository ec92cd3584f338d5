-- What a configuration asks of the sandboxes around a workdir or its draft, and how one is opened.

local confinement = require("agentrun.sandbox.confinement")
local container = require("agentrun.config.container")
local environment = require("agentrun.config.environment")
local expand = require("agentrun.sandbox.expand")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git_settings = require("agentrun.project.git_guard.settings")
local guards = require("agentrun.project.protection.guard")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local nested = require("agentrun.project.protection.nested")
local own_toolchains = require("agentrun.config.toolchains")
local path = require("agentrun.base.path")
local paths = require("agentrun.config.paths")
local plans = require("agentrun.sandbox.plan")
local private_paths = require("agentrun.config.private_paths")
local protection = require("agentrun.project.protection.paths")
local repository = require("agentrun.project.git.repository")
local tables = require("agentrun.base.tables")
local tool_box = require("agentrun.project.git.tool_box")
local toolchain_needs = require("agentrun.sandbox.toolchains.needs")
local toolchains = require("agentrun.sandbox.toolchains")
local user_settings = require("agentrun.project.git.user_settings")

local overlay = lazy_require("agentrun.sandbox.overlay")

local layout = {}

local MAX_GIT_CONFIG_BYTES = 1 << 20

---@class layout.Request
---@field scratch string the temp folder
---@field programs? string[] those that must be able to run
---@field draft? project.Draft
---@field work_root? string the user's folder that commands may change, if not just the workdir
---@field own_files? string[] agentrun writes these while commands run
---@field unsaved? string[] what no undo could restore, and is therefore read-only
---@field first? agentrun.Layout the run's, made before the agent could move what the options name

---@class agentrun.Layout
---@field workdir string
---@field work_root string the folder that commands may change
---@field root string that of the user's project, or of its draft
---@field draft? project.Draft
---@field repository? agentrun.Repository
---@field plan agentrun.Plan
---@field asked agentrun.Paths
---@field public protected string[]
---@field own_files string[]
---@field snapshot? project.Snapshot the run's, if it has one before its first sandbox opens
---@field package scratch string
---@field package search_path string
---@field git_settings git.UserSettings
---@field package unsaved string[]
---@field package config agentrun.Configuration
---@field package open_globs string[] those of --allow-write
---@field package path_holders string[] globs for the files that name the project's own path
---@field globs string[] those of --protect
local Layout = {}
Layout.__index = Layout

--- The path here that stands for one in the user's own project.
---@param name string
---@return string
function Layout:translate(name)
  local inside = self.draft and path.relative(files.resolve(name), self.draft.of)
  return inside and path.absolute(inside, self.root) or name
end

--- A text with the paths that commands see, in place of ours.
---@param text string
---@return string
function Layout:as_shown(text)
  return self.draft and self.draft:as_shown(text) or text
end

--- The paths here for those of some entries, and for more.
---@package
---@param entries agentrun.Entry[]
---@param ... string[]
---@return string[]
function Layout:translate_all(entries, ...)
  local listed = tables.collect(entries, function(entry)
    return entry.value
  end)
  return tables.collect(tables.concat(listed, ...), function(name)
    return self:translate(name)
  end)
end

--- What --allow-write matches now. The workdir, or a folder above it, permits nothing in it.
---@return string[]
function Layout:permitted()
  return tables.collect(expand.all(self.open_globs), function(name)
    local real = files.resolve(name)
    return not path.within(self.workdir, real) and real
  end)
end

--- Whether the host replaces a protected path in the normal course of things.
---@param name string
---@return boolean
function Layout:is_replaceable(name)
  return tables.index_of(self.own_files, name) ~= nil
    or tables.index_of(self.unsaved, name) ~= nil
    or self.repository ~= nil and path.within(name, self.repository.common_dir)
end

--- Make it before the first command runs. One serves all the sandboxes of a layout.
---@return protection.Guard
function Layout:guard()
  nested.outwait_new_git(self.work_root, self.draft ~= nil)
  return guards.new({
    plan = self.plan,
    protected = self.protected,
    nested = nested.watch(self.work_root, self.repository),
    globs = self.globs,
    may_match = function(name)
      return tables.index_of(tables.concat(self.own_files, self:permitted()), name) ~= nil
    end,
  })
end

--- Where the user and the agent share git's configuration, a harmless setting may be the user's.
---@param found? agentrun.Repository
---@param name string
---@param before string
---@return boolean
local function is_harmless_setting(found, name, before)
  local folder = assert(path.parent(name))
  if not (found and path.base(name) == "config" and path.within(folder, found.common_dir)) then
    return false
  end
  local after = files.resolve(name) == name
    and files.read_beneath(folder, "config", MAX_GIT_CONFIG_BYTES)
  return after and git_settings.may_stay(before, after, found.root) or false
end

--- Without a sandbox, the operator cannot keep the agent from writing.
---@param settings agentrun.Settings
local function reject_unconfined(settings)
  for _, key in ipairs({ "read_only", "protect" }) do
    for _, entry in ipairs(settings.entries[key]) do
      if entry.value and entry.layer.rank > layer.RANK.project then
        layer.reject(entry.layer, key, "this needs a sandbox, and there is none; use --sandbox on")
      end
    end
  end
end

--- For a box that cannot keep protected paths read-only: the guard saves them, to undo a change.
---@private
---@param box agentrun.Box
---@param guard protection.Guard
function Layout:make_up_for(box, guard)
  local except = tables.collect(tables.concat(self.own_files, self.unsaved), fs.realpath)
  local asked = {}
  for _, entry in ipairs(self.asked.protect) do
    local real = fs.realpath(self:translate(entry.value))
    local unsaved = real
      and tables.find(self.unsaved, function(name)
        return path.within(name, real)
      end)
    if unsaved and box.can.confine then
      local message = "the %s back end could not put back %s, which the snapshot cannot hold; "
        .. "protect less, or use --policy forbid_paths"
      layer.reject(entry.layer, "protect", message, box.backend, unsaved)
    end
    local list = box.can.confine and asked or except
    list[#list + 1] = real
  end
  guard:back_up(except, function(name, before)
    return is_harmless_setting(self.repository, name, before)
  end, { paths = asked, folder = path.join(self.scratch, "protected"), snapshot = self.snapshot })
end

--- Readies the draft for a sandbox.
---@private
---@param choice sandbox.Choice
---@return sandbox.Move
function Layout:move_draft(choice)
  local setting = tables.merge(choice, {
    scratch = self.scratch,
    search_path = self.plan.search_path,
    project = self.config.tree.root,
  })
  local function can_overlay(lower)
    return not overlay.obstacle(setting, lower)
  end
  return (failure.unless("setup", assert(self.draft):move(can_overlay)))
end

--- Opens a sandbox. The configuration gives whatever the request leaves out.
---@param guard protection.Guard
---@param request table a part of a confinement.Request, with `folder` and `reach`
---@param lasting_home? string a workspace's, which the plan shows
---@return agentrun.Confinement
function Layout:open(guard, request, lasting_home)
  local config = self.config
  local defaults = {
    plan = self.plan,
    mode = config.values.sandbox,
    backend = config.values.backend,
    host_ports = config.values.host_ports,
    container = container.of(config.settings),
  }
  local whole = tables.merge(defaults, request)
  local inherited = host.env
  if config.values.sandbox ~= "off" then
    inherited = self.git_settings:without_signing(inherited)
  end
  whole.variables =
    tables.merge({ inherited = inherited, given = config.variables }, request.variables or {})
  self.plan.move = self.draft and self:move_draft(whole)
  function whole.on_open(box)
    if not box.can.confine then
      reject_unconfined(config.settings)
    end
    if self.draft then
      failure.unless("setup", self.draft:settle(box, self.path_holders))
    end
    if request.on_open then
      request.on_open(box)
    end
    if not box.isolation.protected then
      self:make_up_for(box, guard)
    end
    if self.plan.home and box.can.confine then
      local home = lasting_home or path.join(request.folder, "home")
      self.git_settings:write(home, lasting_home ~= nil)
    end
  end
  local opened = confinement.open(whole)
  if self.draft then
    self.draft:translate_variables(opened.environment)
  end
  return opened
end

--- What is protected, built in or by request, unless it has been made writable.
---@param self agentrun.Layout
---@return string[]
local function protected_paths(self)
  local lifted = tables.collect(self:translate_all(self.asked.allow_write), files.resolve)
  if self.draft and self.repository then
    -- No git on the host ever obeys a draft's settings or hooks.
    local git_dir = self.repository.common_dir
    lifted = tables.concat(lifted, { git_dir .. "/config", git_dir .. "/hooks" })
  end
  local built_in =
    tables.concat(protection.paths(self.workdir, self.repository), paths.of_scripts(self.config))
  return tables.collect(self:translate_all(self.asked.protect, built_in), function(name)
    return not (lifted[1] and tables.index_of(lifted, files.resolve(name))) and name
  end)
end

--- An image brings its own tools, and a workspace's home keeps its own caches.
---@param self agentrun.Layout
---@return toolchains.Needs
local function needs_of_tools(self)
  local config = self.config
  local uses = toolchains.used(config.tree.root, config.workdir, own_toolchains.of(config.layers))
  self.path_holders = self:translate_all({}, toolchains.path_holders(uses))
  local needs = toolchain_needs.of(uses, { config.tree.root, self.root }, config.grants.home_files)
  local values = config.values
  needs.is_offline = values.network == "none" and not (values.setup_host[1] or values.host_ports[1])
  if container.of(config.settings) then
    needs.shown, needs.reached, needs.caches = {}, {}, {}
  elseif values.workspace then
    needs.caches = {}
  end
  return needs
end

--- An agent may have written a draft's alternates, so only the project's own name its lenders.
---@param self agentrun.Layout
---@return plan.Checkout?
local function checkout_of(self)
  local checkout = tool_box.checkout(self.repository)
  if checkout and self.draft then
    local original = tool_box.checkout(self.config.repository)
    checkout.lenders = original and original.lenders or {}
  end
  return checkout
end

--- The hidden tests, and the files in which a later attempt could read what they printed.
---@param self agentrun.Layout
---@return string[]
local function telling_of_hidden_tests(self)
  local values = self.config.values
  local folders = values.hidden_tests or {}
  local outputs = folders[1] and (values.attempts or 1) > 1 and self.own_files or {}
  return tables.concat(
    folders,
    tables.collect(outputs, function(name)
      return files.is_file(name) and name
    end)
  )
end

---@param self agentrun.Layout
---@param request layout.Request
---@return agentrun.Plan
local function make_plan(self, request)
  local config, asked, draft = self.config, self.asked, self.draft
  local workspaces = host.state_folder and path.join(host.state_folder, "workspaces")
  local originals = draft and tables.concat({ draft.of }, draft.git.sealed_off) or {}
  local plan = plans.make({
    workdir = self.workdir,
    work_root = self.work_root,
    checkout = checkout_of(self),
    project = draft and config.tree.root or repository.project_root(self.repository),
    logins = private_paths.built_in(),
    scratch = request.scratch,
    search_path = self.search_path,
    programs = request.programs,
    toolchains = needs_of_tools(self),
    read_only = config.values.read_only,
    show_home = config.values.no_default_deny_read,
    allow_read = tables.concat(
      self:translate_all(asked.allow_read, self.git_settings:hook_paths()),
      draft
          and draft:lenders(tables.collect(asked.deny_read, function(entry)
            return files.resolve(entry.value)
          end))
        or {}
    ),
    allow_write = self:translate_all(asked.allow_write),
    protect = tables.concat(self.protected, self.own_files, self.unsaved),
    deny_read = self:translate_all(
      asked.deny_read,
      config.values.env_file,
      telling_of_hidden_tests(self)
    ),
    conceal = tables.concat(originals, { workspaces }, config.grants.hidden),
  })
  local harmless = self:translate_all({}, paths.harmless_env_files(config, asked.deny_read))
  plan.harmless = tables.collect(harmless, fs.realpath)
  return plan
end

---@param config agentrun.Configuration
---@param request layout.Request
---@return agentrun.Layout
function layout.new(config, request)
  local draft = request.draft
  local self = setmetatable({ config = config, draft = draft, asked = paths.of(config) }, Layout)
  if draft then
    self.root = draft.root
    self.workdir = self:translate(config.workdir)
    self.repository = repository.find(self.workdir)
  else
    self.root, self.workdir, self.repository = config.tree.root, config.workdir, config.repository
  end
  local first = request.first
  self.search_path = first and first.search_path or environment.search_path(config)
  self.asked.deny_read = tables.concat(first and first.asked.deny_read or {}, self.asked.deny_read)
  self.scratch = request.scratch
  self.work_root = request.work_root and self:translate(request.work_root) or self.workdir
  self.own_files, self.unsaved = request.own_files or {}, request.unsaved or {}
  self.globs = self:translate_all({}, paths.patterns(config, "protect"))
  self.open_globs = self:translate_all({}, paths.patterns(config, "allow_write"))
  self.git_settings = user_settings.read(config.repository, config.tree.root)
  self.protected = protected_paths(self)
  self.plan = make_plan(self, request)
  return self
end

return layout
