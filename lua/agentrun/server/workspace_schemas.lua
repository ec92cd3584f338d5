-- The shapes of the workspace routes' bodies. A workspace is as `workspace show --json` prints it.

local schemas = require("agentrun.server.schemas")

local list, object, ref = schemas.list, schemas.object, schemas.ref
local STRING, INTEGER, BOOLEAN = schemas.STRING, schemas.INTEGER, schemas.BOOLEAN
local STRING_OR_NULL = { type = { "string", "null" } }
local NUMBER_OR_NULL = { type = { "number", "null" } }

---@type table<string, table>
return {
  Workspace = object({
    id = STRING,
    root = STRING,
    repository = STRING,
    home = STRING,
    created = STRING,
    state = { type = "string", enum = { "running", "stopped", "busy", "unknown" } },
    ended_by = STRING_OR_NULL,
    started = STRING_OR_NULL,
    pid = NUMBER_OR_NULL,
    backend = STRING_OR_NULL,
    image = STRING_OR_NULL,
    template = STRING_OR_NULL,
    idle_ms = NUMBER_OR_NULL,
    host_ports = list(INTEGER),
    memory_bytes = NUMBER_OR_NULL,
    memory_limit_bytes = NUMBER_OR_NULL,
    pids_limit = NUMBER_OR_NULL,
    cpus_limit = NUMBER_OR_NULL,
    disk_bytes = NUMBER_OR_NULL,
    runs = list(object({ run_id = STRING_OR_NULL, runtime = STRING_OR_NULL, started = STRING })),
    services = list(object({ name = STRING, state = STRING, exit_code = NUMBER_OR_NULL })),
    ports = list(object({
      port = INTEGER,
      listening = list(STRING),
      address = STRING_OR_NULL,
      host_port = NUMBER_OR_NULL,
      is_open = { type = { "boolean", "null" } },
    })),
    mounts = list(object({ path = STRING, access = STRING })),
    variables = list(STRING),
    mcp_servers = list(STRING),
    mcp_logins = list(object({
      name = STRING,
      url = STRING,
      state = {
        type = "string",
        enum = { "signed_in", "signed_out", "expired", "unreadable", "header" },
      },
    })),
    needs_recreate = BOOLEAN,
    attention = list(object({ code = STRING, message = STRING })),
  }),
  Workspaces = object({
    host = object({
      memory_bytes = NUMBER_OR_NULL,
      memory_available_bytes = NUMBER_OR_NULL,
      disk_bytes = NUMBER_OR_NULL,
      disk_used_bytes = NUMBER_OR_NULL,
      disk_available_bytes = NUMBER_OR_NULL,
    }),
    workspaces = list(ref("Workspace")),
  }),
  ServiceLog = object({ text = STRING }),
  WorkspaceStop = object({ ["force?"] = BOOLEAN }),
  WorkspaceRecreation = object({ ["clean?"] = BOOLEAN }),
  McpSignIn = object({ address = STRING }),
  PublishedPort = object({ port = INTEGER, address = STRING, host_port = INTEGER }),
}
