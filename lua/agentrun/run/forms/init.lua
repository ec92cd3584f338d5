-- The forms in which checks see the project: as it was before the agent, as the agent delivers it,
-- and any mix of the two.

local async = require("agentrun.base.async")
local catalog = require("agentrun.verdict.policy.catalog")
local checks = require("agentrun.verdict.checks")
local drafting = require("agentrun.run.drafting")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local hidden_tests = require("agentrun.run.forms.hidden_tests")
local host = require("agentrun.base.host")
local layers = require("agentrun.project.original.layers")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local form = lazy_require("agentrun.run.forms.form")
local mix = lazy_require("agentrun.project.original.mix")
local originals = lazy_require("agentrun.project.original")
local patience = lazy_require("agentrun.run.forms.patience")
local rewrites = lazy_require("agentrun.project.original.rewrites")

local forms = {}

--- What forms need of a checkout.
---@class forms.Site
---@field agent agentrun.RunSandbox
---@field context project.Context of the work root that the agent changes
---@field snapshot project.Snapshot
---@field before? project.Before
---@field seed string the checks' home as the setup left it, if there is one
---@field programs string[]
---@field needs agentrun.SandboxNeeds
---@field checks fun(): agentrun.RunSandbox the sandbox around the delivered work
---@field own_paths fun(): function? says where a change can be this run's

---@class forms.Request
---@field keeps? fun(change: original.Change): boolean? which changes; none by default
---@field files? table<string, string> texts to write over that, by path
---@field without_hidden? boolean

---@class agentrun.Forms
---@field runs_beside boolean forms cannot disturb each other or the workdir, so may run at once
---@field package run agentrun.RunState
---@field package site forms.Site
---@field package original project.Original
---@field package hidden original.Judged
---@field package befores table<agentrun.Entry, async.Future> each gives a Tried, or nil and why not
---@field package silences table<agentrun.Entry, async.Future> in this attempt
---@field package opened agentrun.Form[]
---@field package folders integer how many it has made
---@field package delivery? original.Delivery
---@field package delivered? forms.Place where checks see the agent's work
---@field package with_hidden? agentrun.Form takes the place of that, if there are hidden tests
local Forms = {}
Forms.__index = Forms

--- Whether a run has anything that may look at the project as it was.
---@param config agentrun.Configuration
---@return boolean
function forms.are_needed(config)
  local may_look_back = tables.find(config.values.policies, function(policy)
    return config.scripts[1] or catalog.looks_back(policy)
  end)
  return config.values.checks[1] ~= nil or may_look_back ~= nil
end

--- Calls `body`. If the system lets it down, the run ends.
---@generic T
---@param doing string
---@param body fun(...): T
---@param ... any
---@return T
local function must(doing, body, ...)
  return (failure.unless("setup", failure.attempt(doing, body, ...)))
end

---@package
---@param purpose string
---@return string
function Forms:new_folder(purpose)
  self.folders = self.folders + 1
  local scratch = self.site.agent.guarded.scratch
  return (failure.unless("sandbox", scratch:folder(("%s-%d"):format(purpose, self.folders))))
end

--- What the agent has changed, file by file, as at the end of its attempt.
---@return original.Change[]
function Forms:changes()
  return self.delivery and self.delivery.changes or {}
end

--- A regular file's content, unless it is over 8 MiB.
---@param name string from the work root
---@param side "before"|"after"
---@return string?
function Forms:read(name, side)
  return self.original:read(name, side == "after" and self.delivery or nil)
end

--- Whether the checks that have ended made a file, or its folder, on the old tree.
---@param name string from the work root
---@return boolean
function Forms:is_output(name)
  return path.is_listed(name, self.original.outputs)
end

--- The old tree's files that git does not ignore.
---@return string[]
function Forms:list_before()
  return self.original:list()
end

--- The files that --hidden-tests lays over the project.
---@return string[]
function Forms:list_hidden()
  return tables.sorted_keys(self.hidden)
end

---@param name string one of those
---@return string?
function Forms:read_hidden(name)
  return (files.read(path.join(self.hidden[name], name)))
end

---@param texts table<string, string>
---@param folder string
---@return original.Judged
local function write_texts(texts, folder)
  local written = {}
  failure.need(files.make_folders(folder))
  for name, text in pairs(texts) do
    local file = failure.need(fs.open_beneath(folder, name, "w", files.ORDINARY_FILE))
    failure.need(files.fill(file, text))
    written[name] = folder
  end
  return written
end

--- Opens the old tree, plus what the request adds.
---@param request forms.Request
---@return agentrun.Form
function Forms:open(request)
  local hidden = request.without_hidden and {} or self.hidden
  local opened = form.new(self.run, self:new_folder("form"))
  table.insert(self.opened, opened)
  local kept = tables.collect(self:changes(), function(change)
    return request.keeps and request.keeps(change) and change or nil
  end)
  local function make_draft(folder)
    return mix(self.original, folder, {
      delivery = self.delivery,
      kept = kept,
      over = tables.merge(hidden, write_texts(request.files or {}, path.join(folder, "given"))),
      pause = function()
        opened:check()
      end,
    })
  end
  return must("make a copy for the checks", function()
    opened:fill(self.site, make_draft)
    return opened
  end)
end

--- Gives for how many milliseconds a check may print nothing on a mixed form, if that gets known.
---@param entry agentrun.Entry
---@return async.Future
function Forms:silence_of(entry)
  self.silences[entry] = self.silences[entry] or async.future()
  return self.silences[entry]
end

---@package
---@param entry agentrun.Entry
---@param delivered agentrun.Tried
function Forms:limit_silence(entry, delivered)
  local silence, before = self:silence_of(entry), self.befores[entry]
  async.spawn(function()
    local old = before and before:await()
    local limit_ms = patience.limit(self.run.config.values.check_timeout, delivered, old)
    if limit_ms then
      silence:resolve(limit_ms)
    end
  end)
end

--- Starts the checks on the old tree, and waits for them unless they can run beside the agent.
function Forms:run_before()
  local all = self.run.config.settings.entries.checks
  local entries = tables.collect(
    tables.concat(checks.share(all, false), checks.share(all, true)),
    function(entry)
      return entry.value.before ~= false and entry
    end
  ) --[[@as agentrun.Entry[] ]]
  if not entries[1] then
    return
  end
  for _, entry in ipairs(entries) do
    self.befores[entry] = async.future()
  end
  local ended = async.spawn(function()
    local _, raised = xpcall(function()
      local old <close> = self:open({})
      local watch = rewrites.watch(old.confined.guarded.layout.work_root, old.judged)
      for _, entry in ipairs(entries) do
        local tried = old:try(entry, {})
        self.original.outputs = watch.stamps:added()
        self.befores[entry]:resolve(tried)
      end
    end, failure.trace)
    for _, entry in ipairs(entries) do
      self.befores[entry]:resolve(nil, raised)
    end
  end)
  if not self.runs_beside then
    ended:await()
    self:before(entries[#entries])
    self.run.stop:check()
  end
end

--- Waits for a check's run on the old tree. One with `before = false` has none.
---@param entry agentrun.Entry
---@return agentrun.Tried?
function Forms:before(entry)
  if not self.befores[entry] then
    return nil
  end
  local tried, raised = self.befores[entry]:await()
  return tried or error(raised, 0)
end

--- Takes note of the agent's work at the end of an attempt. Nothing may be running in it.
---@param measured project.Changes
function Forms:note_delivery(measured)
  local folder = self:new_folder("delivered")
  if self.with_hidden then
    self.with_hidden:close()
  end
  self.delivered, self.with_hidden, self.silences = nil, nil, {}
  self.delivery = must("keep the changes", self.original.delivery, self.original, measured, folder)
end

--- Names a new folder for the edits that are put back, which may be the user's own. It outlasts
--- the run: in its record, or else among the temporary files.
---@package
---@return string
function Forms:name_put_back()
  local record, scratch = self.run.history, self.site.agent.guarded.scratch
  local parent = record and record.folder or assert(path.parent(scratch.path))
  return path.join(parent, "agentrun-put-back-" .. system.random_hex(8))
end

--- The workdir, or the draft that stands for it. Only a clean one gets the hidden tests.
---@package
---@return forms.Place
function Forms:place_of_delivery()
  local confined = self.site.checks()
  local layer <close> = layers.open(confined.guarded.layout.work_root)
  for name, folder in pairs(self.hidden) do
    layer:put_fresh(folder, name)
  end
  local judged = self.original:judged(self:changes(), self.delivery and self.delivery.folder)
  local is_users = not confined.guarded.layout.draft
  return {
    confined = confined,
    judged = tables.merge(judged, self.hidden),
    own_paths = is_users and self.site.own_paths() or nil,
    name_keeper = is_users and function()
      return self:name_put_back()
    end or nil,
  }
end

--- A file that the agent added may be an output of the checks, which they are free to make anew.
--- Only their run on the old tree can tell, so it is waited for.
---@package
---@param name string from the work root
---@return boolean
function Forms:is_added_output(name)
  local change = self.delivery and self.delivery.by_path[name]
  if not (change and change.kind == "added") or self.hidden[name] then
    return false
  end
  for entry in pairs(self.befores) do
    self:before(entry)
  end
  return self:is_output(name)
end

--- Runs a check on the agent's work. Hidden tests never enter the workdir, where a cache or the
--- code under test could keep them.
---@param entry agentrun.Entry
---@return agentrun.Tried
function Forms:try_delivered(entry)
  local function all()
    return true
  end
  local options = {
    may_remake = function(name)
      return self:is_added_output(name)
    end,
  }
  local tried = must("run the checks", function()
    if next(self.hidden) and not self.run.config.values.clean_checks then
      self.with_hidden = self.with_hidden or self:open({ keeps = all })
      return self.with_hidden:try(entry, options)
    end
    self.delivered = self.delivered or self:place_of_delivery()
    return form.try_in(self.run, self.delivered, entry, options)
  end)
  self:limit_silence(entry, tried)
  return tried
end

function Forms:close()
  while self.opened[1] do
    table.remove(self.opened):close()
  end
end

--- Whether two of the run's sandboxes share no port, service, folder or allowance.
---@param run agentrun.RunState
---@param agent agentrun.RunSandbox
---@return boolean
local function are_apart(run, agent)
  local box, values = agent.box, run.config.values
  local shared_folder = tables.find(agent.guarded.layout.asked.allow_write, function(entry)
    return not path.within(files.resolve(entry.value), run.config.tree.root)
  end)
  return box.isolation.network
    and not (box.shares_loopback or values.host_ports[1] or shared_folder)
    and not (values.memory or values.pids)
end

--- Keeps the project as it stands, which is as the agent will find it.
---@param run agentrun.RunState
---@param site forms.Site
---@return agentrun.Forms
function forms.new(run, site)
  local guarded, asked = site.agent.guarded, drafting.selection(run.config)
  local self = setmetatable({ run = run, site = site, befores = {}, opened = {} }, Forms)
  self.folders, self.silences, self.runs_beside = 0, {}, are_apart(run, site.agent)
  local selection = {
    parent = guarded.layout.draft,
    except = { host.state_folder },
    without_ignored = run.config.values.clean_checks,
    named = tables.collect(asked.named or {}, function(name)
      return guarded:translate(name)
    end),
  }
  local folder = self:new_folder("original")
  self.original = must(
    "keep a copy of the project for the checks, in TMPDIR",
    originals.take,
    site.context,
    folder,
    site.snapshot,
    selection
  )
  if site.before then
    must("take the earlier runs out of the checks' copy", function()
      self.original:rewind(site.before)
      return true
    end)
  end
  guarded.scratch:holds_files(self.original.draft.copier.files)
  self.hidden = must("read the hidden tests", hidden_tests.save, run.config, guarded.scratch)
  return self
end

return forms
