-- agentrun runs: lists past runs, the newest first.

local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local field = require("agentrun.report.formats.common.field")
local files = require("agentrun.base.files")
local history = require("agentrun.run.history")
local host = require("agentrun.base.host")
local json = require("agentrun.core.json")
local layer = require("agentrun.config.layer")
local path = require("agentrun.base.path")
local print_table = require("agentrun.cli.print_table")
local repository = require("agentrun.project.git.repository")
local runtimes = require("agentrun.runtime")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local time = require("agentrun.base.time")
local units = require("agentrun.report.formats.common.units")

local DEFAULT_COUNT = 20
local MAX_FOLDER_COLUMNS = 24
local HEADINGS = { "ID", "STATUS", "RUNTIME", "MODEL", "TOOK", "COST", "WORKDIR", "PROMPT" }
local STATUSES =
  { "finished", "review", "failed", "limit", "timeout", "interrupted", "running", "killed" }
local SHAPE = json.shape({
  "id",
  "status",
  "reason",
  "evidence",
  "runtime",
  "model",
  "started",
  "duration_ms",
  "cost_usd",
  "batch",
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

---@param cost_usd? number
---@return string?
local function dollars(cost_usd)
  return units.figures({ cost_usd = cost_usd }).cost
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
    field.word(past.model) or "-",
    units.duration(field.number(duration_ms(past))) or "-",
    dollars(field.number(past.cost_usd)) or "-",
    short_folder(past.cwd),
    units.join(" ", field.word(past.batch) and ("[%s]"):format(past.batch), past.prompt),
  }
end

--- A run whose cost is not known is never taken for a free one.
---@param runs agentrun.PastRun[]
---@return string
local function total_of(runs)
  local sum_usd, unknown = 0, 0
  for _, past in ipairs(runs) do
    local cost_usd = field.number(past.cost_usd)
    sum_usd, unknown = sum_usd + (cost_usd or 0), unknown + (cost_usd and 0 or 1)
  end
  local count = units.plural(#runs, "run")
  if unknown == #runs then
    return ("%s, of unknown cost\n"):format(count)
  elseif unknown > 0 then
    return ("%s, at least %s (the cost of %d is unknown)\n"):format(
      count,
      dollars(sum_usd),
      unknown
    )
  end
  return ("%s, %s\n"):format(count, dollars(sum_usd))
end

--- A name that is no built-in runtime's may be that of a script's adapter.
---@param name string
---@return string
local function full_name(name)
  local is_built_in, runtime = pcall(runtimes.find, name, {})
  return is_built_in and runtime.name or name
end

---@param request agentrun.Request
---@return fun(past: agentrun.PastRun): boolean
local function filter_of(request)
  for _, status in ipairs(request.status or {}) do
    if not tables.index_of(STATUSES, status) then
      local remedy = layer.suggestion(status, STATUSES)
      failure.raise("usage", "--status: there is no status %s; %s", status, remedy)
    end
  end
  local runtime = request.runtime and full_name(request.runtime)
  local here = files.resolve(host.cwd)
  local root = request.here and (repository.project_root(repository.find(here)) or here)
  local earliest_ms = request.since and system.wall_ms() - request.since
  return function(past)
    return (not root or path.within(past.cwd, root))
      and (not earliest_ms or (time.parse_ms(past.started or "") or 0) >= earliest_ms)
      and (not request.status or tables.index_of(request.status, past.status) ~= nil)
      and (not runtime or past.runtime == runtime)
  end
end

---@param request agentrun.Request
---@return integer
return function(request)
  local is_wanted, ids = filter_of(request), history.recorded_ids()
  local room = (request.all or request.since) and #ids or DEFAULT_COUNT
  local runs, older = {}, 0
  for _, id in ipairs(ids) do
    local past, message = history.inspect(id)
    if #runs < room then
      console.err(message and ("agentrun: %s\n"):format(message))
      runs[#runs + 1] = past and is_wanted(past) and past or nil
    elseif past and is_wanted(past) then
      older = older + 1
    end
  end
  if request.json then
    console.out(json.encode(json.array(tables.collect(runs, as_json))) .. "\n")
  elseif runs[1] then
    print_table(HEADINGS, tables.collect(runs, cells_of))
    console.out(total_of(runs))
  else
    console.err(ids[1] and "No run matches.\n" or "No run is recorded yet.\n")
  end
  if older > 0 then
    console.err(("%s not shown; pass --all\n"):format(units.plural(older, "older run")))
  end
  return 0
end
