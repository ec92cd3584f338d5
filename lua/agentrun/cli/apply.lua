-- agentrun apply [ID]: merges a past run's changes into the checkout, or makes its branch.

local applying = require("agentrun.run.applying")
local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local fs = require("agentrun.core.fs")
local make_branch = require("agentrun.run.branch.from_record")
local origin = require("agentrun.run.history.origin")
local past_work = require("agentrun.cli.past_work")
local path = require("agentrun.base.path")
local quote = require("agentrun.project.git.quote")
local units = require("agentrun.report.formats.common.units")
local user_agrees = require("agentrun.cli.agree")
local works = require("agentrun.project.branch.work")

local EXIT_DONE, EXIT_NOT_DONE = 0, 1
local IS_DELIVERED = { finished = true, review = true }

---@class cli.ApplyOptions
---@field id? string
---@field branch? string
---@field yes? boolean
---@field allow_conflicts? boolean

---@param past agentrun.PastRun
---@param doubts string[]
---@return true?, string?
local function confirm(past, doubts)
  local listed = table.concat(doubts, "\n  ")
  if not fd.is_terminal(console.STDIN) then
    local text = "nothing was changed, because:\n  %s\nRead agentrun diff %s, then pass --yes"
    return nil, text:format(listed, past.id)
  end
  console.err(("Before you apply run %s:\n  %s\n"):format(past.id, listed))
  if not user_agrees() then
    return nil, "nothing was changed"
  end
  return true
end

---@param file merge.File
---@return string
local function verb_for(file)
  if not (file.text and file.now) then
    return file.text and "added" or "deleted"
  end
  return file.has_markers and "marked" or file.is_merged and "merged" or "modified"
end

---@param past agentrun.PastRun
---@param outcome merge.Outcome
local function tell(past, outcome)
  local root = quote(outcome.root)
  if not outcome.files[1] then
    if not outcome.conflicts[1] then
      console.out(("Run %s has no change that %s lacks.\n"):format(past.id, root))
    end
    return
  end
  console.out(("Applied run %s to %s:\n"):format(past.id, root))
  for _, file in ipairs(outcome.files) do
    local name = quote(assert(path.relative(file.path, outcome.root)))
    local former = file.former_name and (" (was %s)"):format(quote(file.former_name)) or ""
    console.out(("  %-8s %s%s\n"):format(verb_for(file), name, former))
  end
  console.out("`agentrun undo` takes it back.\n")
end

---@param message string?
---@return integer exit_code
local function give_up(message)
  console.err(("agentrun: %s\n"):format(message))
  return EXIT_NOT_DONE
end

--- Asks only about a run whose verdict would have given it no branch.
---@param past agentrun.PastRun
---@param options cli.ApplyOptions
---@return true?, string?
local function may_have_branch(past, options)
  if past.has_leak then
    local text = "run %s wrote a secret into its changes, so they cannot be committed. "
      .. "Read agentrun diff %s, then start a new run"
    return nil, text:format(past.id, past.id)
  elseif not works.is_kept(past.folder) then
    local text = "run %s has kept no commits. Switch to a new branch, run agentrun apply %s, "
      .. "and commit"
    return nil, text:format(past.id, past.id)
  elseif options.yes or IS_DELIVERED[past.status] or past.reason == "delivery" then
    return true
  end
  return confirm(past, { applying.doubt_about_verdict(past) })
end

---@param past agentrun.PastRun
---@param options cli.ApplyOptions
---@return integer exit_code
local function to_branch(past, options)
  local is_allowed, refusal = may_have_branch(past, options)
  if not is_allowed then
    return give_up(refusal)
  end
  local made, message = make_branch(past, assert(options.branch))
  if not made then
    return give_up(message)
  end
  local commits = units.plural(made.commits, made.signed and "signed commit" or "commit")
  console.out(("Run %s is on the branch %s, in %s.\n"):format(past.id, made.branch, commits))
  return EXIT_DONE
end

---@param past agentrun.PastRun
---@param here string
---@param options cli.ApplyOptions
---@return integer exit_code
local function to_checkout(past, here, options)
  local outcome, message = applying.apply(past, {
    root = origin.root_around(past, here),
    allows_conflicts = options.allow_conflicts,
    confirm = not options.yes and function(doubts)
      return confirm(past, doubts)
    end or nil,
  })
  if not outcome then
    return give_up(message)
  end
  tell(past, outcome)
  if outcome.conflicts[1] then
    local text = "these are left for you to settle:\n  %s\nagentrun diff %s shows what the run did"
    return give_up(text:format(table.concat(outcome.conflicts, "\n  "), past.id))
  end
  return EXIT_DONE
end

---@param options cli.ApplyOptions
---@return integer exit_code
return function(options)
  local here = fs.realpath(".") or "."
  local past, exit_code = past_work(options.id, here)
  if not past then
    return exit_code
  elseif past.status == "running" then
    return give_up(("run %s is still going; wait for it, or stop it"):format(past.id))
  end
  return options.branch and to_branch(past, options) or to_checkout(past, here, options)
end
