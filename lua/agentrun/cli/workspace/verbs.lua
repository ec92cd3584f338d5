-- The words that follow `agentrun workspace`, each a command of its own.

local tables = require("agentrun.base.tables")

-- stylua: ignore
local FIXED = {
  "backend", "container_image", "template", "pull", "memory", "pids", "cpus", "host_ports",
  "workspace_idle", "cwd", "config", "config_ref", "no_config", "trust_config", "profile", "rules",
  "platform_config",
}

local SANDBOX = { "limits", "sandbox", "network", "variables", "config" }

local ID = { name = "id", count = "?", help = "A workspace's id. By default, this checkout's." }
local PORT = { name = "port", count = "?", help = "The port inside the workspace." }
local JSON = { flag = "--json", help = "Print one JSON value." }

local HELP = {
  cwd = "A folder of the checkout. The current folder by default.",
  memory = "The memory for all runs and services together, such as 2G.",
}

---@param flag string
---@param help string
---@return table
local function named(flag, help)
  return { flag = flag, value = "NAME", help = help }
end

-- stylua: ignore
---@type table[]
local VERBS = {
  { name = "up", usage = "[options]", groups = SANDBOX, only = FIXED, own = { JSON },
    summary = "Make this checkout's workspace if it has none, and start it." },
  { name = "ls", usage = "[--json]", groups = {}, own = { JSON },
    summary = "List all workspaces." },
  { name = "show", usage = "[ID] [--json]", arguments = { ID }, own = { JSON },
    groups = { "config" }, only = { "cwd", "trust_config" },
    summary = "Describe a workspace, and what needs attention." },
  { name = "shell", usage = "[ID] [options] [-- COMMAND...]", arguments = { ID },
    groups = SANDBOX, except = { "workspace", "no_workspace" }, takes_rest = true,
    summary = "Open a shell in a workspace." },
  { name = "start", usage = "[ID] [options] [-- COMMAND...]", arguments = { ID },
    groups = SANDBOX,
    except = { "workspace", "no_workspace", "timeout", "idle_timeout", "host_auth" },
    own = { named("--service", "What to call the service. Its program's name by default.") },
    takes_rest = true,
    summary = "Start a workspace, or a background service in it." },
  { name = "logs", usage = "[ID] [--service NAME]", arguments = { ID },
    own = { named("--service", "Which service, if there are several.") },
    summary = "Print what a service has written." },
  { name = "ports", usage = "[ID] [--json]", arguments = { ID }, own = { JSON },
    summary = "List what listens in a workspace, and what is published." },
  { name = "publish", usage = "[ID] PORT [--at [ADDRESS:]PORT]", arguments = { ID, PORT },
    own = { JSON, { flag = "--at", value = "[ADDRESS:]PORT",
      help = "Where on the host, or only ADDRESS. By default a lasting port of 127.0.0.1." } },
    summary = "Make a port of a workspace reachable from the host." },
  { name = "unpublish", usage = "[ID] PORT", arguments = { ID, PORT },
    summary = "Take a published port back." },
  { name = "stop", usage = "[ID] [--service NAME] [--force]", arguments = { ID },
    own = { named("--service", "Stop only this service."),
      { flag = "--force", help = "End the runs that are active in it." } },
    summary = "Stop a workspace with its services, or one service. The home stays." },
  { name = "recreate", usage = "[ID] [options]", arguments = { ID }, groups = SANDBOX, only = FIXED,
    own = { JSON, { flag = "--clean", help = "Also empty its home." },
      { flag = "--forget-options", help = "Drop the options that it was made with." } },
    summary = "Start a workspace again with today's settings. The home and ports stay." },
  { name = "rm", usage = "[ID]", arguments = { ID },
    summary = "Remove a workspace with its home. The checkout stays." },
  { name = "__warden", usage = "ID", arguments = { ID }, groups = SANDBOX, only = { "pull" },
    summary = "Hold a workspace. The other commands start this.", is_hidden = true },
}

---@type agentrun.CommandSpec[]
return tables.collect(VERBS, function(verb)
  local where = not verb.groups and { groups = { "config" }, only = { "cwd" } } or {}
  return tables.merge(verb, where, {
    name = "workspace " .. verb.name,
    usage = ("workspace %s %s"):format(verb.name, verb.usage),
    module = "agentrun.cli.workspace",
    help = HELP,
    word = verb.name,
  })
end)
