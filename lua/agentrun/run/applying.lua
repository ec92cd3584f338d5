-- Merges a past run's patch into a checkout: whole or not at all, and so that it can be undone.

local autorun = require("agentrun.verdict.autorun")
local bases = require("agentrun.project.merge.bases")
local child = require("agentrun.core.child")
local claims = require("agentrun.project.claims")
local edits = require("agentrun.project.merge.edits")
local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local history = require("agentrun.run.history")
local lazy_require = require("agentrun.base.lazy_require")
local merge = require("agentrun.project.merge")
local origin = require("agentrun.run.history.origin")
local path = require("agentrun.base.path")
local protection = require("agentrun.project.protection.paths")
local quote = require("agentrun.project.git.quote")
local repositories = require("agentrun.project.git.repository")
local scratches = require("agentrun.base.scratch")
local signals = require("agentrun.base.signals")
local stream = require("agentrun.base.stream")
local tables = require("agentrun.base.tables")
local texts = require("agentrun.project.merge.texts")
local time = require("agentrun.base.time")
local undo_records = require("agentrun.project.undo.record")
local undos = require("agentrun.project.undo")
local write_merge = require("agentrun.project.merge.write")

local applications = lazy_require("agentrun.run.history.applications")

local need = failure.need

local applying = {}

local MAX_PATCH_BYTES = 1 << 30
local MILLISECOND_NS = 1000000

local CLEAR_THE_WAY = "Move that out of the way, and try again"
local UNDO_EARLIER = "Its patch includes that of run %s, so first run\n  agentrun undo %s"
local SETTLE_CONFLICTS = "Set your changes to these aside, or settle them by hand after\n"
  .. "  agentrun apply %s --allow-conflicts"

---@class agentrun.ApplyOptions
---@field root? string the top of the checkout; by default the one that the run worked on
---@field confirm? fun(doubts: string[]): true?, string? asked if there are any; none means yes
---@field allows_conflicts? boolean all else is then written, and lines that conflict are marked

--- Raises what forbids a merge, if anything does.
---@param reasons string[]
---@param remedy string
local function refuse(reasons, remedy)
  if reasons[1] then
    local text = "nothing was changed, because:\n  %s\n%s"
    failure.raise(failure.SYSTEM, text, table.concat(reasons, "\n  "), remedy)
  end
end

---@param past agentrun.PastRun
---@param root string
---@return merge.Outcome
local function work_out(past, root)
  local list = edits.read(need(files.read(need(origin.patch(past)), MAX_PATCH_BYTES)))
  need(fs.realpath(root) == root, root .. " is gone; run this in a checkout of the project")
  local scratch <close> = need(scratches.create(root))
  local git <close> = texts.open(need(scratch:folder("merge")), function(paths)
    return origin.open_box(root, paths)
  end, repositories.find(root))
  local started_ms = not past.base and time.parse_ms(past.started) or 0
  return merge.work_out(root, list, bases.read(past.folder), git, started_ms * MILLISECOND_NS)
end

--- The files that would make the user's own tools, git among them, run something.
---@param outcome merge.Outcome
---@return string[]
local function sensitive_names(outcome)
  local root = outcome.root
  local repository = repositories.find(root)
  local protected = tables.collect(protection.paths(root, repository), files.resolve)
  return tables.collect(outcome.files, function(file)
    local name = assert(path.relative(file.path, root))
    if repository and path.within(file.path, repository.common_dir) then
      edits.refuse("its patch names %s, which is one of git's own files", name)
    end
    local is_protected = path.base(name) == "agentrun.lua"
      or ("/" .. name .. "/"):find("/.agentrun/", 1, true)
      or tables.find(protected, function(place)
        return path.within(file.path, place) or path.within(place, file.path)
      end)
    local change = { path = name, kind = file.text and "modified" or "deleted" }
    return (is_protected or autorun.judge({ change }, root, root, {})) and quote(name)
  end)
end

--- The applications here that were killed while they wrote.
---@param root string
---@return agentrun.Application[]
local function cut_short(root)
  return tables.collect(applications.all(), function(application)
    return application.cwd == root and not application.status and application
  end)
end

--- That a run did not pass, if that is so.
---@param past agentrun.PastRun
---@return string?
function applying.doubt_about_verdict(past)
  local reason = past.reason and (" (%s)"):format(past.reason) or ""
  local doubt = ("it did not pass: its status is %s%s"):format(past.status, reason)
  return past.status ~= "finished" and doubt or nil
end

--- Why a person should look first.
---@param past agentrun.PastRun
---@param outcome merge.Outcome
---@param sensitive string[]
---@return string[]
local function doubts_about(past, outcome, sensitive)
  local doubts = { applying.doubt_about_verdict(past) }
  if not origin.is_same_project(past, outcome.root) then
    local text = "it worked in %s, and %s is not known to be the same project"
    table.insert(doubts, text:format(quote(past.cwd), quote(outcome.root)))
  end
  if sensitive[1] then
    local text = "it changes what is protected, or what your own tools run unasked: "
    table.insert(doubts, text .. table.concat(sensitive, ", "))
  end
  for _, application in ipairs(cut_short(outcome.root)) do
    local text = "run %s is only partly applied here; apply or undo that run first"
    table.insert(doubts, text:format(application.applied))
  end
  return doubts
end

--- Takes back what an application has written so far, and removes its record.
---@param application agentrun.Application
---@return true?, string?
local function take_back(application)
  local undo, message = undos.open(application, origin.open_box)
  if undo and not undo.record.is_undone then
    local plan
    plan, message = undo:plan()
    if plan then
      message = plan.conflicts[1] or select(2, undo:apply(plan, true))
    end
  end
  if message then
    local text = "run %s is partly applied (%s); agentrun undo %s takes that back"
    return nil, text:format(application.applied, message, application.applied)
  end
  fs.remove_tree(application.folder)
  return true
end

--- Deals with what was killed here, so that its undo will not be mixed up with this merge. An
--- earlier try with the same run is taken back; what another has written stays.
---@param run_id string
---@param root string
local function clear_up(run_id, root)
  for _, application in ipairs(cut_short(root)) do
    local undo = undos.open(application, origin.open_box)
    if application.applied == run_id or undo == false or undo and undo.record.is_undone then
      need(take_back(application))
    end
  end
  for _, id in ipairs(history.recorded_ids()) do
    local past = history.inspect(id)
    if past and past.status == "killed" and path.within(past.cwd, root) then
      undos.settle(past.folder)
    end
  end
end

--- Starts a process that waits until the pipe is closed, as it is when we are killed, and then
--- takes back an application that is not whole. It has the pipe in place of its standard output.
---@param application agentrun.Application
---@return agentrun.Stream? pipe none if it could not start; the next apply or undo then does that
local function post_guard(application)
  local reader, writer = fd.pipe()
  if not reader then
    return nil
  end
  child.start({
    arguments = { "__take-back", application.id },
    inherits_variables = true,
    folder = "/",
    stdout = reader,
    is_detached = true,
  })
  fd.close(reader)
  return stream.own(writer --[[@as integer]])
end

--- No signal that can be caught stops this halfway.
---@param past agentrun.PastRun
---@param outcome merge.Outcome
local function write(past, outcome)
  local _ <close> = signals.on_stop(function() end)
  local application = applications.begin(past.id, outcome.root)
  local _ <close> = post_guard(application)
  local conflicts, message =
    failure.attempt("write", write_merge, outcome, undo_records.folder(application.folder))
  if conflicts and not conflicts[1] then
    application.status = "finished"
    message = select(2, applications.save(application))
  end
  if not conflicts or conflicts[1] or message then
    local is_back, trouble = take_back(application)
    refuse(conflicts or {}, CLEAR_THE_WAY)
    failure.raise(failure.SYSTEM, "%s; %s", message, is_back and "nothing was changed" or trouble)
  end
end

---@param past agentrun.PastRun
---@param options agentrun.ApplyOptions
---@return merge.Outcome
local function apply(past, options)
  local root = options.root or origin.root(past)
  local _ <close>, in_use = claims.seize(root, "agentrun apply")
  need(not in_use, in_use)
  clear_up(past.id, root)
  local outcome = work_out(past, root)
  if outcome.conflicts[1] and not options.allows_conflicts then
    local earlier = applications.last_applied(past.continues, root)
    local remedy = earlier and UNDO_EARLIER:format(earlier.id, earlier.id)
    refuse(outcome.conflicts, remedy or SETTLE_CONFLICTS:format(past.id))
  end
  if not outcome.files[1] then
    return outcome
  end
  local sensitive = sensitive_names(outcome)
  local doubts = options.confirm and doubts_about(past, outcome, sensitive) or {}
  if doubts[1] then
    need(assert(options.confirm)(doubts))
  end
  write(past, outcome)
  return outcome
end

--- Merges a run into the user's checkout, under its lock. `agentrun undo` takes that back.
---@param past agentrun.PastRun
---@param options? agentrun.ApplyOptions
---@return merge.Outcome? outcome without files if there was nothing left to do
---@return string? message
function applying.apply(past, options)
  return failure.attempt("apply run " .. past.id, apply, past, options or {})
end

--- What the guard of an application does once that has ended.
---@param id string the application's
---@return true?, string?
function applying.take_back_if_cut_short(id)
  local application = applications.unfinished(id)
  if not application then
    return true
  end
  local _ <close>, in_use = claims.seize(application.cwd, "agentrun apply")
  if in_use then
    return nil, in_use
  end
  -- Another apply may have seen to it meanwhile.
  return not applications.unfinished(id) or take_back(application)
end

--- Merges a run into a folder of ours, such as a draft. There is no lock and no way back.
---@param past agentrun.PastRun
---@param root string a real path, which stands for the top of the project
---@return merge.Outcome?, string?
function applying.lay(past, root)
  return failure.attempt("take up the changes of run " .. past.id, function()
    local outcome = work_out(past, root)
    refuse(outcome.conflicts, SETTLE_CONFLICTS:format(past.id))
    local scratch <close> = need(scratches.create(root))
    refuse(write_merge(outcome, need(scratch:folder("undo"))), CLEAR_THE_WAY)
    return outcome
  end)
end

return applying
