-- agentrun runs: lists past runs, the newest first.

local console = require("agentrun.base.console")
local field = require("agentrun.report.formats.common.field")
local history = require("agentrun.run.history")
local host = require("agentrun.base.host")
local json = require("agentrun.core.json")
local path = require("agentrun.base.path")
local print_table = require("agentrun.cli.print_table")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local time = require("agentrun.base.time")
local units = require("agentrun.report.formats.common.units")

local DEFAULT_COUNT = 20
local MAX_FOLDER_COLUMNS = 24
local HEADINGS = { "ID", "STATUS", "RUNTIME", "TOOK", "WORKDIR", "PROMPT" }
local SHAPE = json.shape({
  "id",
  "status",
  "reason",
  "evidence",
  "runtime",
  "started",
  "duration_ms",
  "cwd",
  "prompt",
  "folder",
})

---@param past agentrun.PastRun
---@return integer?
local function duration_ms(past)
  local started_ms = past.status == "running" and time.parse_ms(past.started)
  return started_ms and system.wall_ms() - started_ms or past.duration_ms
end

---@param past agentrun.PastRun
---@return table
local function as_json(past)
  local fields = tables.merge(past, { duration_ms = duration_ms(past) })
  fields.version, fields.bytes = nil, nil
  return setmetatable(fields, SHAPE)
end

--- The end of a path says the most, so a long one loses its first folders.
---@param folder string
---@return string
local function short_folder(folder)
  local in_home = host.home and host.home ~= "/" and path.relative(folder, host.home)
  local shown = in_home and "~/" .. in_home or folder
  while #shown > MAX_FOLDER_COLUMNS and shown:find("/.*/") do
    shown = "…" .. shown:match("^[^/]*/[^/]*(/.*)$")
  end
  return shown
end

---@param past agentrun.PastRun
---@return string[]
local function cells_of(past)
  local has_cause = past.status == "failed" or past.status == "limit" or past.status == "review"
  local remark = has_cause and past.reason or past.evidence ~= "none" and field.word(past.evidence)
  return {
    past.id,
    remark and ("%s (%s)"):format(past.status, remark) or past.status,
    past.runtime or "",
    units.duration(field.number(duration_ms(past))) or "-",
    short_folder(past.cwd),
    past.prompt or "",
  }
end

---@param request agentrun.Request
---@return integer
return function(request)
  local ids = history.recorded_ids()
  local shown = table.move(ids, 1, request.all and #ids or DEFAULT_COUNT, 1, {})
  local runs = tables.collect(shown, function(id)
    local past, message = history.inspect(id)
    console.err(message and ("agentrun: %s\n"):format(message))
    return past
  end)
  if request.json then
    console.out(json.encode(json.array(tables.collect(runs, as_json))) .. "\n")
  elseif runs[1] then
    print_table(HEADINGS, tables.collect(runs, cells_of))
  elseif not ids[1] then
    console.err("No run is recorded yet.\n")
  end
  if #ids > #shown then
    console.err(("%s not shown; pass --all\n"):format(units.plural(#ids - #shown, "older run")))
  end
  return 0
end
