-- Why a command failed, if its sandbox or a missing dependency is to blame. One that fails by
-- itself, as a test does, has no cause here.

local hosts = require("agentrun.report.formats.common.hosts")
local places = require("agentrun.verdict.causes.places")
local shell = require("agentrun.base.text.shell")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")

local causes = {}

local MAX_OF_A_KIND = 3
local MAX_READ_BYTES = 8 << 10

local MISSING_PROGRAM = {
  "command not found: ([%w_./+-]+)",
  "([%w_./+-]+): command not found",
  "([%w_./+-]+): not found",
  "env: [^%w/]*([%w_./+-]+)[^%w:]*: No such file",
  "make[%[%]%d]*: ([%w_./+-]+): No such file",
}

--- A name that starts with a dot or a slash is a file of the project's, and no dependency.
local MISSING_MODULE = {
  "No module named '?([%w_][%w_.]*)",
  "Cannot find module '([%w@][%w_./@-]*)'",
  "Cannot find package '([%w@][%w_./@-]*)'",
  "module '([%w_][%w_.-]*)' not found",
  "cannot load such file %-%- ([%w_][%w_./-]*)",
  "Can't locate ([%w_][%w_./]*) in @INC",
  "no required module provides package ([%w][%w_./-]*)",
  "error while loading shared libraries: ([%w][%w_.+-]*)",
}

--- What clients say that do not ask the proxy, or have none to ask.
local UNRESOLVED_HOST = {
  "Could not resolve host: ([%w][%w.-]*)",
  "getaddrinfo E[%u_]+ ([%w][%w.-]*)",
  "unable to resolve host address [^%w]*([%w][%w.-]*)",
  "dial tcp: lookup ([%w][%w.-]*)",
  "UnknownHostException: ([%w][%w.-]*)",
}

---@class agentrun.Cause
---@field kind "hidden"|"host"|"read-only"|"program"|"module"|"rewrite"
---@field advice string a sentence with the remedy

---@class causes.Failure
---@field commands string[][] the words of each
---@field output string
---@field refused table[] the connections that the proxy refused meanwhile
---@field is_not_found? boolean its exit code is that of a shell which lacks a program
---@field is_setup? boolean

---@param patterns string[]
---@param output string
---@return string[]
local function captures(patterns, output)
  local found = {}
  for _, pattern in ipairs(patterns) do
    for name in output:gmatch(pattern) do
      found[#found + 1] = name
    end
  end
  return tables.unique(found)
end

---@param site causes.Site
---@param failed causes.Failure
---@return string[]
local function hidden_paths(site, failed)
  local named = {}
  local missing = tables.collect(captures(MISSING_PROGRAM, failed.output), function(program)
    return { program }
  end)
  for _, words in ipairs(tables.concat(failed.commands, missing)) do
    named = tables.concat(named, words[1] and places.in_command(site, words) or {})
  end
  named = tables.unique(tables.concat(named, places.in_text(site, failed.output)))
  return tables.collect(named, function(name)
    local hidden = places.to_show(site, name)
    local advice =
      "%s is hidden in the sandbox; if it holds no secret, show it with --allow-read %s."
    return hidden and advice:format(hidden, shell.quote(hidden)) or nil
  end)
end

---@param failed causes.Failure
---@return string[]
local function refused_hosts(failed)
  local unresolved = tables.collect(captures(UNRESOLVED_HOST, failed.output), function(name)
    return { host = name, port = 443 }
  end)
  return tables.collect(failed.refused[1] and failed.refused or unresolved, function(connection)
    local remedy = hosts.remedy(connection --[[@as table]])
    if remedy and failed.is_setup then
      remedy = remedy:gsub("^%-%-allow%-host", "--setup-host")
    end
    return remedy and ("%s was refused; allow it with %s."):format(connection.host, remedy) or nil
  end)
end

--- What ssh lacked. Its files are logins, which `hidden_paths` never offers.
---@param output string
---@return string[]
local function hidden_from_ssh(output)
  if output:find("Host key verification failed", 1, true) then
    return { "ssh could not verify the host; pass --allow-read ~/.ssh/known_hosts." }
  elseif output:find("Permission denied (publickey", 1, true) then
    return { "Your ssh keys are hidden; show one that the agent may have with --allow-read." }
  end
  return {}
end

---@param site causes.Site
---@param output string
---@return string[]
local function read_only_paths(site, output)
  local found, is_read_only = {}, false
  for line in output:gmatch("[^\n]+") do
    local says_so = line:lower():find("read-only file system", 1, true) ~= nil
    -- A back end that cannot mount refuses a write in other words.
    local is_denied = not site.confined.box.can.mount
      and (line:lower():find("permission denied") or line:lower():find("not permitted"))
    for _, name in ipairs((says_so or is_denied) and places.in_text(site, line) or {}) do
      local closed = places.to_open(site, name)
      local advice = "%s is read-only in the sandbox; open it with --allow-write %s."
      found[#found + 1] = closed and advice:format(closed, shell.quote(closed))
    end
    is_read_only = is_read_only or says_so
  end
  if is_read_only and not found[1] then
    return {
      "It wrote to a read-only path; have it write in the workdir, or see --allow-write.",
    }
  end
  return found
end

---@param failed causes.Failure
---@return string[]
local function missing_programs(failed)
  if not (failed.is_not_found or failed.output:find("Error 127")) then
    return {}
  end
  local names = captures(MISSING_PROGRAM, failed.output)
  return tables.collect(names[1] and names or { "that it runs" }, function(name)
    local advice = "The program %s was not found; install it, with --setup if the project brings "
      .. "it, or add its folder with --path."
    return advice:format(name)
  end)
end

---@param output string
---@return string[]
local function missing_modules(output)
  return tables.collect(captures(MISSING_MODULE, output), function(name)
    local advice = "The module %s was not found; if it is a dependency, install it first or with "
      .. "--setup."
    return advice:format(name)
  end)
end

---@param site causes.Site
---@param failure causes.Failure
---@return agentrun.Cause[]
function causes.find(site, failure)
  local output = terminal.clean(failure.output:sub(-MAX_READ_BYTES))
  local failed, found = tables.merge(failure, { output = output }), {}
  local function add(kind, sentences)
    for _, advice in ipairs(table.move(tables.unique(sentences), 1, MAX_OF_A_KIND, 1, {})) do
      found[#found + 1] = { kind = kind, advice = advice }
    end
  end
  local box = site.confined.box
  if box.can.confine and not box.container then
    add("hidden", hidden_paths(site, failed))
    add("hidden", hidden_from_ssh(output))
    add("read-only", read_only_paths(site, output))
  end
  if box.isolation.network then
    add("host", refused_hosts(failed))
  end
  -- What is hidden or could not be fetched also seems to be missing.
  if not found[1] then
    add("module", missing_modules(output))
  end
  if not found[1] then
    add("program", missing_programs(failed))
  end
  return found
end

--- Nil if there is no cause.
---@param found agentrun.Cause[]
---@return string?
function causes.advice(found)
  local sentences = tables.collect(found, function(cause)
    return cause.advice
  end)
  return sentences[1] and table.concat(sentences, " ") or nil
end

return causes
