-- agentrun trust: shows what the project's agentrun.lua asks for, and remembers the user's yes.

local config = require("agentrun.config")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local layer = require("agentrun.config.layer")
local outcome = require("agentrun.cli.outcome")
local scopes = require("agentrun.run.scope")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")
local trust = require("agentrun.config.trust")

--- The words are the project's, so nothing in them may move the cursor or pose as another line.
---@param format string
---@param ... any
local function say(format, ...)
  local line = format:format(...):gsub("%c", function(control)
    return ("\\%d"):format(control:byte())
  end)
  console.out(terminal.clean(line) .. "\n")
end

---@param project agentrun.Project
---@param own agentrun.Layer
---@return agentrun.Privilege[]
local function privileges_of(project, own)
  local user, root, found = config.users_settings(project), project.tree.root, {}
  for _, file in ipairs(layer.with_extended({ own })) do
    found = tables.concat(found, file.reached or {}, trust.privileges(file, user, root))
    for _, name in ipairs(tables.sorted_keys(file.profiles)) do
      found = tables.concat(found, trust.privileges(file.profiles[name], user, root))
    end
  end
  return found
end

---@param privilege agentrun.Privilege
---@param is_new boolean
local function show(privilege, is_new)
  local source = privilege.layer
  local extra = privilege.text:find("= @") and "also with your tokens and local mirrors"
    or "also at a private address"
  if privilege.key == "env" or privilege.key == "setup" then
    extra = "also for your own checks"
  end
  local remarks = tables.concat(
    { source.script:place(privilege.key, source.profile) },
    { source.profile and "profile " .. source.profile },
    { privilege.optional and extra or nil },
    { not is_new and "already trusted" or nil }
  )
  say("  %s  (%s)", privilege.text, table.concat(remarks, ", "))
end

--- A repository may have several files and branches, so earlier grants stay.
---@param project agentrun.Project
local function grant(project)
  local root = project.tree.root
  local missing = "there is no agentrun.lua for %s; agentrun init writes one"
  local own = failure.unless("config", project.own, missing:format(project.workdir))
  local privileges, earlier = privileges_of(project, own), trust.granted(root)
  if not privileges[1] then
    return say("%s asks for nothing that needs your trust.", own.name)
  end
  local texts = tables.collect(privileges, function(privilege)
    return privilege.text
  end)
  local all = tables.unique(tables.concat(texts, earlier))
  failure.unless("config", trust.grant(root, all))

  say("%s asks for:", own.name)
  for _, privilege in ipairs(privileges) do
    show(privilege, not tables.index_of(earlier, privilege.text))
  end
  for _, text in ipairs(all) do
    if not tables.index_of(texts, text) then
      say("  %s  (no longer asked for, but trusted earlier)", text)
    end
  end
  say("Trusted in %s. Any other value asks again; agentrun trust --revoke takes it back.", root)
end

---@param root string
local function revoke(root)
  local granted = trust.granted(root)
  if not granted[1] then
    return say("Nothing is trusted in %s.", root)
  end
  failure.unless("config", trust.grant(root, {}))
  say("No longer trusted in %s:", root)
  for _, text in ipairs(granted) do
    say("  %s", text)
  end
end

---@param scope agentrun.Scope
local function decide(scope)
  local request = scope.request
  -- Taking trust back must work however broken the file is. Giving it begins with `extends`,
  -- since what those files ask for is to be listed too.
  local given = tables.merge(request.given, { no_config = request.revoke, trust_config = true })
  local project = config.discover(given, scope.workers:starter())
  scope.stop:check()
  if request.revoke then
    revoke(project.tree.root)
  else
    grant(project)
  end
end

---@param request agentrun.Request
---@return integer
return function(request)
  local scope = scopes.new(request)
  scope:attempt(decide, scope)
  return scope:leave(outcome(scope))
end
