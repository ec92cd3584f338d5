-- The workspaces that a client may see and control: those whose checkout lies under a root. All is
-- done by `agentrun workspace`, so that its locks and its refusals hold here too.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local folders = require("agentrun.server.folders")
local json = require("agentrun.core.json")
local sandboxed = require("agentrun.server.sandboxed")
local store = require("agentrun.workspace.store")
local tables = require("agentrun.base.tables")

local workspaces = {}

local MAX_OUTPUT_BYTES = 16 << 20
local REFUSED = 2

local READS_SETTINGS = { show = true, start = true, recreate = true }

--- The command line's remedies, as a client can follow them.
local REMEDIES = {
  { "pass %-%-force to end it", "stop the workspace by force" },
  { "end it with agentrun workspace stop %-%-force", "stop the workspace by force" },
  { "choose another with %-%-at", "unpublish it, and publish it again" },
  { "; publish port (%d+) again", "; unpublish port %1, and publish it again" },
  { "see agentrun workspace logs %-%-service %S+", "see its log" },
  { "; agentrun workspace ports lists those that are", "" },
  { "run agentrun workspace recreate$", "recreate it" },
  { "run agentrun workspace stop$", "stop it" },
  { "run agentrun workspace rm ?%S*$", "remove it" },
}

---@param message string
---@return string
local function for_client(message)
  for _, remedy in ipairs(REMEDIES) do
    message = message:gsub(remedy[1], remedy[2])
  end
  return message
end

---@param printed table a workspace, or whatever else a verb has printed
---@return table
local function reworded(printed)
  for _, attention in ipairs(printed.attention or {}) do
    attention.message = for_client(attention.message)
  end
  return printed
end

--- Runs a verb of `agentrun workspace`, and returns what it prints.
---@param server server.Server
---@param ... string?
---@return string
local function run_verb(server, ...)
  local result = sandboxed.capture(server, { "workspace", ... }, { max_bytes = MAX_OUTPUT_BYTES })
  if result.exit_code ~= 0 then
    local code = result.exit_code == REFUSED and "conflict" or "unavailable"
    failure.raise(code, "%s", for_client((sandboxed.complaint(result):gsub("^agentrun: ", ""))))
  end
  return result.stdout
end

--- A checkout may since have been replaced by a link, so both of its names must be under a root.
---@param server server.Server
---@param checkout any
---@return boolean
local function is_ours(server, checkout)
  return type(checkout) == "string"
    and pcall(folders.root_of, server, checkout)
    and pcall(folders.root_of, server, files.resolve(checkout))
end

--- Another's workspace is refused just as one that does not exist.
---@param server server.Server
---@param id string
---@return string checkout
local function checkout_of(server, id)
  local record = tables.index_of(store.ids(), id) and store.at(id):try_read(store.RECORD)
  local missing = "there is no such workspace under the server's folders; /v1/workspaces lists them"
  failure.unless("not_found", record and is_ours(server, record.root), missing)
  return record.root
end

---@param server server.Server
---@return table
function workspaces.list(server)
  local listing = assert(json.decode(run_verb(server, "ls", "--json")))
  listing.workspaces = json.array(tables.collect(listing.workspaces, function(workspace)
    if not is_ours(server, workspace.root) then
      return nil
    end
    -- The server's trust holds only under its roots, so `ls` does not get it.
    local is_unread = server.options.given.trust_config
      and tables.find(workspace.attention, function(attention)
        return attention.code == "settings"
      end)
    return is_unread and workspaces.run(server, "show", workspace.id, "--json")
      or reworded(workspace)
  end))
  return listing
end

---@param server server.Server
---@param verb string
---@param id string a client's
---@param ... string? more words, none of them a client's own
---@return table? printed with --json
function workspaces.run(server, verb, id, ...)
  local checkout = checkout_of(server, id)
  if verb == "start" or verb == "recreate" then
    folders.configure(server, checkout) -- It refuses settings that would open a way to the server.
  end
  local is_trusted = READS_SETTINGS[verb] and server.options.given.trust_config
  local words = tables.concat({ verb, id }, { is_trusted and "--trust-config" or nil }, { ... })
  local output = run_verb(server, table.unpack(words))
  return ... == "--json" and reworded(assert(json.decode(output))) or nil
end

--- What a service has written.
---@param server server.Server
---@param id string a client's
---@param name string a client's
---@return string
function workspaces.log(server, id, name)
  local listed = assert(workspaces.run(server, "show", id, "--json")).services
  local found = tables.find(listed, function(service)
    return service.name == name
  end)
  failure.unless("not_found", found, "the workspace has no such service")
  return run_verb(server, "logs", id, "--service", name)
end

return workspaces
