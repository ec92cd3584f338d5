-- agentrun apply [ID]: merges a past run's changes into the checkout.

local applying = require("agentrun.run.applying")
local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local fs = require("agentrun.core.fs")
local origin = require("agentrun.run.history.origin")
local path = require("agentrun.base.path")
local quote = require("agentrun.project.git.quote")
local user_agrees = require("agentrun.cli.agree")

local EXIT_DONE, EXIT_NOT_DONE = 0, 1

---@class cli.ApplyOptions
---@field id? string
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
    console.out(("  %-8s %s\n"):format(verb_for(file), name))
  end
  console.out("`agentrun undo` takes it back.\n")
end

---@param message string?
---@return integer exit_code
local function give_up(message)
  console.err(("agentrun: %s\n"):format(message))
  return EXIT_NOT_DONE
end

---@param options cli.ApplyOptions
---@return integer exit_code
return function(options)
  local here = fs.realpath(".") or "."
  local past, missing = origin.find(options.id, here)
  if not past then
    return give_up(missing)
  end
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
