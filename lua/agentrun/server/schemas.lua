-- The shapes of the server's bodies, in JSON Schema. Requests are checked against them, and the
-- OpenAPI document shows them. A request's unknown fields are ignored, as Sandbox Agent does.

local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local tables = require("agentrun.base.tables")

local json_schema = lazy_require("agentrun.base.text.json_schema")

local STRING, INTEGER, BOOLEAN = { type = "string" }, { type = "integer" }, { type = "boolean" }
local TEXT = { type = "string", minLength = 1 }
local ANYTHING, ANY_OBJECT = { description = "Any JSON value." }, { type = "object" }

local schemas = { STRING = STRING, INTEGER = INTEGER, BOOLEAN = BOOLEAN }

---@param name string
---@return table
local function ref(name)
  return { ["$ref"] = "#/components/schemas/" .. name }
end
schemas.ref = ref

--- A field whose name ends in ? may be missing.
---@param fields table<string, table>
---@return table
local function object(fields)
  local properties, required = {}, json.array()
  for _, name in ipairs(tables.sorted_keys(fields)) do
    properties[name:gsub("%?$", "")] = fields[name]
    required[#required + 1] = not name:find("%?$") and name or nil
  end
  return { type = "object", properties = properties, required = required }
end
schemas.object = object

---@param items table
---@return table
local function list(items)
  return { type = "array", items = items }
end
schemas.list = list

---@param values table
---@return table
local function map(values)
  return { type = "object", additionalProperties = values }
end

---@param ... string
---@return table
local function one_of(...)
  return { type = "string", enum = { ... } }
end

---@param schema table
---@return table
local function nullable(schema)
  return { anyOf = { schema, { type = "null" } } }
end

--- An object whose `type` field says which of some shapes it has.
---@param shapes table<string, table>
---@param common? table<string, table> the other fields of all
---@return table
local function tagged(shapes, common)
  local tags = tables.sorted_keys(shapes)
  local schema = object(tables.merge(common or {}, { type = one_of(table.unpack(tags)) }))
  schema.allOf = tables.collect(tags, function(tag)
    return { ["if"] = { properties = { type = { const = tag } } }, ["then"] = object(shapes[tag]) }
  end)
  return schema
end

local SETTINGS = {
  agent = TEXT,
  ["model?"] = TEXT,
  ["variant?"] = TEXT,
  ["directory?"] = STRING,
  ["title?"] = STRING,
  ["mcp?"] = ref("McpServers"),
  ["skills?"] = ref("Skills"),
}
local MODES = {
  agentMode = one_of("build", "plan"),
  permissionMode = one_of("default", "plan", "bypass", "acceptEdits"),
}
schemas.MODES, schemas.SETTINGS = MODES, tables.merge(SETTINGS, MODES)

local ITEM = object({ item = ref("Item") })
local TURN = object({ phase = STRING, ["turn_id?"] = STRING, ["metadata?"] = ANY_OBJECT })
local PERMISSION = object({
  permission_id = STRING,
  action = STRING,
  status = one_of("requested", "accept", "accept_for_session", "reject"),
  metadata = nullable(ANY_OBJECT),
})
local QUESTION = object({
  question_id = STRING,
  prompt = STRING,
  options = list(STRING),
  response = nullable(STRING),
  status = one_of("requested", "answered", "rejected"),
  ["questions?"] = list(ANY_OBJECT),
})
local ENTRY = {
  path = STRING,
  entryType = one_of("file", "directory"),
  size = INTEGER,
  modified = STRING,
}

---@type table<string, table>
schemas.by_name = {
  Problem = object({ type = STRING, title = STRING, status = INTEGER, detail = STRING }),
  Health = object({ status = one_of("ok"), version = STRING }),
  ServerInfo = object({ version = STRING, roots = list(STRING) }),

  Agent = object({
    id = STRING,
    installed = BOOLEAN,
    credentialsAvailable = BOOLEAN,
    capabilities = map(BOOLEAN),
    ["path?"] = STRING,
    ["version?"] = STRING,
  }),
  Agents = object({ agents = list(ref("Agent")) }),
  Install = object({ ["reinstall?"] = BOOLEAN, ["agentVersion?"] = TEXT }),
  Installed = object({ already_installed = BOOLEAN, artifacts = list(ANY_OBJECT) }),
  Modes = object({ modes = list(object({ id = STRING, name = STRING, description = STRING })) }),
  Models = object({ models = list(object({ id = STRING })), ["defaultModel?"] = STRING }),

  McpServers = map(tagged({
    ["local"] = {
      command = { anyOf = { TEXT, tables.merge(list(STRING), { minItems = 1 }) } },
      ["args?"] = list(STRING),
      ["env?"] = map(STRING),
      ["cwd?"] = STRING,
    },
    remote = { url = STRING, ["headers?"] = map(STRING), ["transport?"] = one_of("http") },
  }, { ["enabled?"] = BOOLEAN })),
  Skills = object({
    sources = list(object({
      type = one_of("local", "git", "github"),
      source = tables.merge(TEXT, { maxLength = 1000 }),
      ["skills?"] = list(STRING),
      ["ref?"] = TEXT,
      ["subpath?"] = TEXT,
    })),
  }),
  NewSession = object(tables.merge(SETTINGS, {
    ["agentMode?"] = STRING,
    ["permissionMode?"] = STRING,
    ["agentVersion?"] = TEXT,
  })),
  ModelChoice = object({ ["model?"] = TEXT }),
  Created = object({ healthy = BOOLEAN }),
  Session = object(tables.merge(SETTINGS, MODES, {
    sessionId = STRING,
    ended = BOOLEAN,
    eventCount = INTEGER,
    createdAt = INTEGER,
    updatedAt = INTEGER,
    ["nativeSessionId?"] = STRING,
    status = one_of("idle", "working", "asking", "checking", "stopping", "ended"),
    hasRun = BOOLEAN,
    runEventCount = INTEGER,
    ["verdict?"] = object({
      status = STRING,
      ["reason?"] = STRING,
      ["evidence?"] = STRING,
      ["evidenceDetail?"] = STRING,
    }),
  })),
  Sessions = object({ sessions = list(ref("Session")) }),
  Message = object({
    message = TEXT,
    ["attachments?"] = tables.merge(
      list(object({ path = TEXT, ["mime?"] = STRING, ["filename?"] = STRING })),
      { maxItems = 32 }
    ),
    ["id?"] = tables.merge(TEXT, { maxLength = 100 }),
    ["finish?"] = BOOLEAN,
  }),
  PermissionReply = object({
    reply = one_of("once", "run", "always", "reject"),
    ["message?"] = STRING,
  }),
  Answers = object({ answers = list(list(STRING)) }),
  ArchivedState = object({
    settings = object(tables.merge(SETTINGS, MODES)),
    created_ms = INTEGER,
    turn_ids = tables.merge(list(STRING), { maxItems = 100 }),
    ["has_ended?"] = BOOLEAN,
    ["native_id?"] = STRING,
    ["first_prompt?"] = STRING,
    ["verdict?"] = object({
      status = STRING,
      ["reason?"] = STRING,
      ["evidence?"] = STRING,
      ["evidence_detail?"] = STRING,
      number = { type = "integer", minimum = 1 },
      ["start?"] = INTEGER,
    }),
  }),

  Part = tagged({
    text = { text = STRING },
    reasoning = { text = STRING, visibility = one_of("public") },
    status = { label = STRING, detail = nullable(STRING) },
    tool_call = { name = STRING, arguments = STRING, call_id = STRING },
    tool_result = { call_id = STRING, output = STRING },
    file_ref = { path = STRING, action = one_of("read", "write", "patch") },
  }),
  Item = object({
    item_id = STRING,
    native_item_id = nullable(STRING),
    parent_id = nullable(STRING),
    kind = one_of("message", "tool_call", "tool_result", "status"),
    role = one_of("user", "assistant", "system", "tool"),
    status = one_of("in_progress", "completed", "failed"),
    content = list(ref("Part")),
  }),
  Event = tagged({
    ["session.started"] = { data = object({ metadata = ANY_OBJECT }) },
    ["session.ended"] = { data = object({ reason = STRING, terminated_by = STRING }) },
    ["turn.started"] = { data = TURN },
    ["turn.ended"] = { data = TURN },
    ["item.started"] = { data = ITEM },
    ["item.completed"] = { data = ITEM },
    ["item.delta"] = { data = object({ item_id = STRING, delta = STRING }) },
    error = { data = object({ message = STRING, code = nullable(STRING) }) },
    ["permission.requested"] = { data = PERMISSION },
    ["permission.resolved"] = { data = PERMISSION },
    ["question.requested"] = { data = QUESTION },
    ["question.resolved"] = { data = QUESTION },
    ["agent.unparsed"] = { data = object({ error = STRING, location = STRING }) },
  }, {
    event_id = STRING,
    sequence = INTEGER,
    time = { type = "string", format = "date-time" },
    session_id = STRING,
    native_session_id = nullable(STRING),
    synthetic = BOOLEAN,
    source = one_of("agent", "daemon"),
    run_sequence = nullable(INTEGER),
    raw = nullable(ref("RunEvent")),
  }),
  Events = object({ events = list(ref("Event")), hasMore = BOOLEAN }),
  RunEvent = object({ schema = INTEGER, type = STRING, time = STRING, sequence = INTEGER }),
  RunEvents = object({ events = list(ref("RunEvent")), hasMore = BOOLEAN }),

  JsonRpc = object({ ["method?"] = STRING, ["id?"] = ANYTHING }),
  AcpServers = object({
    servers = list(object({ serverId = STRING, agent = STRING, createdAtMs = INTEGER })),
  }),

  Entry = object(ENTRY),
  Entries = list(object(tables.merge(ENTRY, { name = STRING }))),
  Path = object({ path = STRING }),
  Written = object({ path = STRING, bytesWritten = INTEGER }),
  Move = object({ from = TEXT, to = TEXT, ["overwrite?"] = BOOLEAN }),
  Uploaded = object({ paths = list(STRING), truncated = BOOLEAN }),
  Command = object({
    command = TEXT,
    ["args?"] = list(STRING),
    ["cwd?"] = STRING,
    ["env?"] = map(STRING),
    ["timeoutMs?"] = { type = "integer", minimum = 1, maximum = 3600000 },
    ["maxOutputBytes?"] = { type = "integer", minimum = 0, maximum = 16 << 20 },
  }),
  Result = object({
    exitCode = nullable(INTEGER),
    timedOut = BOOLEAN,
    stdout = STRING,
    stderr = STRING,
    stdoutTruncated = BOOLEAN,
    stderrTruncated = BOOLEAN,
    durationMs = INTEGER,
  }),
}

--- The same schema with its references replaced by what they name. None refers to itself.
---@param schema any
---@return any
local function inline(schema)
  if type(schema) ~= "table" then
    return schema
  elseif schema["$ref"] then
    return inline(schemas.by_name[schema["$ref"]:match("[^/]*$")])
  end
  local copy = json.is_array(schema) and json.array() or {}
  for key, value in pairs(schema) do
    copy[key] = inline(value)
  end
  return copy
end

---@type table<string, fun(value: any): boolean, string?>
local validators = {}

--- Returns the value if it fits.
---@param name string
---@param value any
---@return any
function schemas.check(name, value)
  validators[name] = validators[name] or assert(json_schema.compile(inline(schemas.by_name[name])))
  local _, fault = validators[name](value == nil and json.null or value)
  return fault and failure.raise("invalid_request", "%s; /openapi.json describes %s", fault, name)
    or value
end

return schemas
