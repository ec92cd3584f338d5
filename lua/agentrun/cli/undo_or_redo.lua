-- What `undo` and `redo` share: choosing the run, showing the plan, and carrying it out.

local applications = require("agentrun.run.history.applications")
local claims = require("agentrun.project.claims")
local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local history = require("agentrun.run.history")
local lock = require("agentrun.base.lock")
local origin = require("agentrun.run.history.origin")
local path = require("agentrun.base.path")
local quote = require("agentrun.project.git.quote")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local undos = require("agentrun.project.undo")
local user_agrees = require("agentrun.cli.agree")

local EXIT_DONE, EXIT_NOT_DONE, EXIT_NO_SUCH_RUN = 0, 1, 2

local MEANWHILE = "Whatever else you changed while the run went on is among these: "
  .. "agentrun cannot tell it from the agent's work.\n"
local BESIDE = "So is the work of %s, which went on here at the same time.\n"
local WAY_BACK = "`agentrun redo %s` brings back all that this took, "
  .. "or with `--only PATH` one file or folder.\n"

---@class cli.UndoOptions
---@field id? string
---@field dry_run? boolean
---@field yes? boolean
---@field force? boolean
---@field discard? boolean
---@field only? string[] of a redo

---@param message string?
---@param exit_code? integer
---@return integer exit_code
local function give_up(message, exit_code)
  console.err(("agentrun: %s\n"):format(message))
  return exit_code or EXIT_NOT_DONE
end

---@param lines string[]
---@return string
local function indented(lines)
  return "\n  " .. table.concat(lines, "\n  ")
end

---@param run agentrun.PastRun
---@return undo.Undo|false? undo false if it never could change the workdir
---@return string? message
local function open(run)
  local function has_ended()
    return not (run.status == "running" and run.has_snapshot and history.is_running(run.id))
  end
  if not lock.wait(has_ended, system.monotonic_ms() + claims.DYING_MS, {}) then
    return nil, ("run %s is still going; stop it first"):format(run.id)
  end
  return undos.open(run, origin.open_box)
end

--- The newest run here whose changes still stand, so that each undo goes one step further back.
---@param folder string
---@return undo.Undo?, string?, integer? exit_code
local function latest_to_undo(folder)
  local newest
  for run in applications.with_runs_around(folder) do
    local undo, message = open(run)
    if message or undo and not (undo.record.is_undone or undo:is_empty()) then
      return undo or nil, message
    end
    newest = newest or undo
  end
  local missing = "no run to undo is recorded for %s (one on a copy or a branch changes nothing "
    .. "here until it is applied); agentrun runs lists them"
  return newest or nil, missing:format(folder), EXIT_NO_SUCH_RUN
end

---@param folder string
---@return undo.Undo?, string?, integer? exit_code
local function latest_undone(folder)
  local latest
  for run in applications.with_runs_around(folder) do
    local undo = undos.is_undone(run.folder) and open(run)
    if undo and undo:turned_at_s() > (latest and latest:turned_at_s() or 0) then
      latest = undo
    end
  end
  return latest, ("nothing has been undone in %s"):format(folder), EXIT_NO_SUCH_RUN
end

--- The latest time that a run was applied here; or anywhere, if it changed no workdir by itself.
---@param id string
---@param run agentrun.PastRun? nil if its own record is gone
---@param folder string
---@return agentrun.PastRun?
local function application_of(id, run, folder)
  local all = tables.collect(applications.all(), function(application)
    return application.applied == (run and run.id or id) and application
  end) --[[@as agentrun.Application[] ]]
  local here = tables.find(all, function(application)
    return path.within(folder, application.cwd)
  end)
  return here or not (run and run.has_snapshot) and all[1] or nil
end

---@param id string?
---@param is_redo boolean
---@return undo.Undo?, string?, integer? exit_code
local function choose(id, is_redo)
  local folder = fs.realpath(".") or "."
  if not id then
    return (is_redo and latest_undone or latest_to_undo)(folder)
  end
  local run, missing = history.find(id)
  run = application_of(id, run, folder) or run
  if not run then
    return nil, missing, EXIT_NO_SUCH_RUN
  end
  local undo, message = open(run)
  return undo or nil,
    message or ("run %s worked on a copy, or could not write; it has nothing to undo"):format(
      run.id
    )
end

---@param undo undo.Undo
---@param options cli.UndoOptions
---@return undo.Plan?, string?
local function plan_without_conflicts(undo, options)
  local plan, message = undo:plan(options.force)
  if plan and plan.conflicts[1] then
    local refusal = "nothing was changed, because since then:%s\nPut that right%s"
    local or_force = options.force and ""
      or ", or pass --force to go over it; what that takes is kept"
    return nil, refusal:format(indented(plan.conflicts), or_force)
  end
  return plan, message
end

---@param heading string
---@param items undo.Unsaved[]?
---@param plan undo.Plan
local function list_staying(heading, items, plan)
  local lines = tables.collect(items or {}, function(item)
    local remedy = item.remedy and "; " .. item.remedy or ""
    return ("%s (%s%s)"):format(plan:name_of(item.path), item.why, remedy)
  end)
  if lines[1] then
    console.out(("%s:%s\n"):format(heading, indented(lines)))
  end
end

---@param undo undo.Undo
---@param plan undo.Plan
local function show(undo, plan)
  local record = undo.record
  if undo.was_cut_short then
    console.out(("Run %s was cut short, so every change since its start counts.\n"):format(undo.id))
  end
  if plan:is_empty() and undo:losses()[1] then
    console.out(("Run %s changed nothing that undo can put back.\n"):format(undo.id))
  elseif plan:is_empty() then
    console.out(
      ("Run %s left nothing to %s.\n"):format(undo.id, record.is_undone and "redo" or "undo")
    )
  else
    local heading = record.is_undone and "Redoing" or "Undoing"
    console.out(
      ("%s run %s in %s will:%s\n"):format(
        heading,
        undo.id,
        quote(record.workdir),
        indented(plan.actions)
      )
    )
    console.out((record.is_undone or undo.is_of_apply) and "" or MEANWHILE)
    console.out(undo.beside and BESIDE:format(undo.beside) or "")
  end
  list_staying("These are yours, and stay unless you pass --force", plan.spared, plan)
  list_staying("These changed too, but were not saved, and are not restored", record.unsaved, plan)
end

---@param undo undo.Undo
---@param options cli.UndoOptions
local function tell_way_back(undo, options)
  if undo.record.is_undone then
    console.out("Redone.\n")
    return
  end
  local patch = path.join(path.join(history.folder, undo.id), history.PATCH)
  local has_patch = (fs.stat(patch) or { size = 0 }).size > 0
  console.out(has_patch and ("Undone. The changes are kept in %s\n"):format(patch) or "Undone.\n")
  if not options.discard then
    console.out(WAY_BACK:format(undo.id))
  end
end

---@param undo undo.Undo
---@param plan undo.Plan
---@param options cli.UndoOptions
---@return integer exit_code
local function carry_out(undo, plan, options)
  local should_ask = not (options.yes or plan:is_empty())
  if should_ask and undo.beside and not fd.is_terminal(0) then
    return give_up("nothing was changed, since that may take another run's work; --yes goes ahead")
  elseif should_ask and fd.is_terminal(0) then
    if not user_agrees() then
      return give_up("nothing was changed")
    end
    -- The files may have changed while the question waited.
    local fresh, message = plan_without_conflicts(undo, options)
    if not fresh then
      return give_up(message)
    end
    plan = fresh
  end
  local done, message = undo:apply(plan, options.discard)
  if not done then
    local if_full = options.discard and "" or ". On a full disk, --discard needs the least room"
    return give_up(("%s; mend that and try again%s"):format(message, if_full))
  end
  if not plan:is_empty() then
    tell_way_back(undo, options)
  end
  for _, note in ipairs(plan.notes) do
    console.out(note .. "\n")
  end
  if not plan:is_empty() then
    list_staying("Still as the run left them", undo:losses(), plan)
  end
  return EXIT_DONE
end

--- It keeps nothing, so it goes over no later change.
---@param undo undo.Undo
---@param options cli.UndoOptions
---@return integer exit_code
local function redo_part(undo, options)
  local plan, message = undo:plan_part(tables.collect(assert(options.only), function(name)
    local whole = path.absolute(name, fs.realpath(".") or "/")
    return path.join(files.resolve(path.parent(whole) or "/"), path.base(whole))
  end))
  if not plan then
    return give_up(message)
  elseif plan.conflicts[1] then
    local refusal = "nothing was changed, because since the undo:%s\nMove that aside first"
    return give_up(refusal:format(indented(plan.conflicts)))
  elseif plan:is_empty() then
    console.out("That is back already.\n")
    return EXIT_DONE
  end
  show(undo, plan)
  if options.dry_run then
    return EXIT_DONE
  end
  local done, problem = undo:apply_part(plan)
  if not done then
    return give_up(problem)
  end
  console.out("Brought back. The rest of the run stays undone.\n")
  return EXIT_DONE
end

---@param options cli.UndoOptions
---@param is_redo boolean
---@return integer exit_code
return function(options, is_redo)
  local undo, missing, exit_code = choose(options.id, is_redo)
  if not undo then
    return give_up(missing, exit_code)
  elseif is_redo and not undo.record.is_undone then
    console.out(("Run %s has not been undone.\n"):format(undo.id))
    return EXIT_DONE
  elseif undo.record.is_undone and not is_redo then
    local text = undo:has_steps() and "has been undone already; `agentrun redo` brings it back"
      or "changed nothing that undo can put back"
    console.out(("Run %s %s.\n"):format(undo.id, text))
    return EXIT_DONE
  end
  local _ <close>, in_use =
    claims.seize(undo.record.workdir, is_redo and "agentrun redo" or "agentrun undo")
  if in_use then
    return give_up(in_use)
  elseif (options.only or {})[1] then
    return redo_part(undo, options)
  end
  local plan, refusal = plan_without_conflicts(undo, options)
  if not plan then
    return give_up(refusal)
  end
  show(undo, plan)
  if options.dry_run or undo:is_empty() then
    return EXIT_DONE
  end
  return carry_out(undo, plan, options)
end
