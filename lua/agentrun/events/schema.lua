-- The event stream's schema: one row for each type of event, with its fields in order.
--
-- A field is `name:type`. The type is `text`, `number` (never negative), `flag`, `any` or one of
-- PARTS. After it, `[]` makes a list, `{}` a map by name, `?` allows null, and `!` says that no
-- empty value can stand in for it. Fields after `|` are written only where they are set.

local json = require("agentrun.core.json")

local schema = { VERSION = 1 }

---@class schema.Field
---@field name string
---@field type string without its `?` or `!`
---@field is_optional boolean
---@field is_vital boolean

---@class schema.Row
---@field [1] string the fields
---@field fixed? true measured from outside, or acted on by a conversation's user: hooks only see it
---@field from_adapter? true an adapter's call of this name becomes this event
---@field ended_by? string the type that must follow it, with the same id
---@field cut_off? table what that event says if the run has died first; by default, the verdict
---@field listed_in? string the list of the policies' `run` that gets its fields
---@field line? string for the plain formats, where `{name}` is a field and `{agent}` the speaker
---@field fields? schema.Field[] made from the first
---@field shape? table the metatable that writes them in order

local COUNTS = [[input_tokens:number? output_tokens:number? cache_read_tokens:number?
  cache_write_tokens:number? cost_usd:number? ]]

-- stylua: ignore
---@type table<string, schema.Row>
schema.EVENTS = {
  start = {
    [[runtime:text sandbox:text network:network deny_read:text[] model:text? cwd:text argv:text[]
      env:text[] run_id:text? version:text protocol:text? isolation:isolation
      credentials:credentials env_removed:text[] config:script[] notes:text[] ]],
    fixed = true,
  },
  prompt = { "text:text images:text[]" },
  text = { "parent:text? text:text", from_adapter = true },
  tool_start = {
    "id:text parent:text? name:text summary:text kind:text input:any?",
    ended_by = "tool", cut_off = { cut_off = true },
  },
  tool = {
    [[id:text parent:text? name:text summary:text denied:flag error:flag? kind:text output:text?
      duration_ms:number | cut_off:flag?]],
  },
  usage = { "parent:text? model:text? " .. COUNTS .. "context_tokens:number?" },
  subagent_start = {
    "id:text parent:text? number:number kind:text model:text? description:text",
    ended_by = "subagent_end", cut_off = { status = "failed" },
  },
  subagent_end = { "id:text status:text duration_ms:number usage:usage" },
  network = {
    "host:text port:number allowed:flag reason:text?",
    fixed = true, listed_in = "network",
  },
  notice = { "level:text code:text message:text", from_adapter = true },
  check = {
    [[name:text passed:flag detail:text duration_ms:number kind:text
      | failing:failing_test[]? excerpt:text? output:text?]],
    fixed = true,
  },
  tests = {
    [[summary:text evidence:text? counts:test_counts tests:test[] files:judging_file[]
      accepted:flag]],
    fixed = true,
  },
  changes = { "files:change[]!", fixed = true },
  delivery = {
    "branch:text commit:text base:text commits:number kept_commits:flag signed:flag",
    fixed = true,
  },
  ["end"] = {
    [[status:text exit_code:number? detail:text duration_ms:number usage:usage result:text?
      session_id:text? reason:text? retryable:flag overridden:text? advice:text? agent:verdict?
      gateway:gateway? reported_usage:usage? evidence:text? evidence_detail:text?
      | branch:text? task:text? resets_at:text? signal:number?]],
    fixed = true,
  },

  exchange_start = { "number:number id:text?", fixed = true, ended_by = "exchange_end" },
  text_delta = { "parent:text? text:text" },
  reasoning = { "parent:text? text:text" },
  permission_request = {
    "id:text tool_id:text? parent:text? name:text summary:text kind:text input:any?",
    fixed = true, ended_by = "permission", cut_off = { by = "withdrawn" },
    line = "[{agent}] asks to use {summary} ({id})",
  },
  permission = {
    "id:text tool_id:text? parent:text? name:text summary:text reply:text? by:text message:text?",
    fixed = true,
  },
  question = {
    "id:text questions:question[]",
    fixed = true, ended_by = "answer", cut_off = { by = "withdrawn" },
  },
  answer = { "id:text answers:text[][]? by:text", fixed = true },
  exchange_end = {
    [[number:number id:text? status:text reason:text? detail:text result:text? duration_ms:number
      usage:usage session_id:text?]],
    fixed = true,
  },
  error = {
    "code:text message:text line:number? id:text?",
    fixed = true, line = "[error] bad input: {message}",
  },
}

--- The objects inside events.
---@type table<string, schema.Row>
schema.PARTS = {
  counts = { COUNTS },
  usage = { COUNTS .. "by_model:counts{}" },
  network = { "mode:text allow:text[] enforced:flag" },
  isolation = { "writes:flag reads:flag network:flag processes:flag protected:flag" },
  credentials = { "mode:text? source:text?" },
  script = { "path:text sha256:text commit:text?" },
  change = {
    [[path:text! kind:text added_lines:number? removed_lines:number?
      | ignored:flag? rebuilt:flag? unread:flag?]],
  },
  test_counts = {
    [[fixed:number still_passing:number added:number proving:number broken:number
      still_failing:number skipped:number lost:number]],
  },
  test = {
    [[check:text id:text file:text? before:text? after:text? original:text? message:text?
      is_doubted:flag]],
  },
  failing_test = { "id:text file:text? message:text?" },
  judging_file = { "path:text kind:text role:text diff:text" },
  verdict = { "status:text reason:text? detail:text?" },
  gateway = {
    "calls:number turns:number? usage:usage estimated_tokens:number estimated_cost_usd:number?",
  },
  question = { "| text:text header:text? options:option[] multiple:flag?" },
  option = { "| label:text description:text?" },
}

---@param row schema.Row
---@param opening string the keys that are written before the row's own
local function parse(row, opening)
  row.fields = {}
  for name, field_type, mark in row[1]:gmatch("([%w_]+):([^%s?!]+)([?!]?)") do
    local field = { name = name, type = field_type }
    field.is_optional, field.is_vital = mark == "?", mark == "!"
    table.insert(row.fields, field)
  end
  local written = {}
  for name in (opening .. row[1]:match("[^|]*")):gmatch("([%w_]+):") do
    table.insert(written, name)
  end
  row.shape = json.shape(written)
end

for _, row in pairs(schema.EVENTS) do
  parse(row, "schema:number type:text time:text ")
end
for _, row in pairs(schema.PARTS) do
  parse(row, "")
end

--- Stands for a type that a later agentrun has added.
---@type schema.Row
schema.UNKNOWN = { "" }
parse(schema.UNKNOWN, "schema:number type:text time:text")

---@param event_type string
---@return schema.Row
function schema.row(event_type)
  return schema.EVENTS[event_type] or schema.UNKNOWN
end

return schema
