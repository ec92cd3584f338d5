-- Worker methods that run an adapter: its command, and its mapping of the runtime's output.

local json = require("agentrun.core.json")
local line_cutter = require("agentrun.worker.line_cutter")
local new_out = require("agentrun.worker.out")

local adapter = {}

local MAX_SKIP_NOTICES = 100

local SKIPPED = {
  not_json = "is not a JSON object",
  too_long = "is longer than 64 MiB",
  too_deep = "is nested too deeply",
  truncated = "is cut off",
}

---@type agentrun.Adapter, agentrun.Adapter
local builtin, own
local state, reader, out, lines
local skipped = 0

--- A script's functions take the place of the built-in adapter's, which they get as an argument.
---@param context worker.Context
---@param request { mapping?: string, handles: table<string, integer>, state: table }
function adapter.select(context, request)
  builtin = request.mapping and require(request.mapping) or {}
  own = {}
  for name, handle in pairs(request.handles) do
    own[name] = context.functions[handle]
  end
  state, reader, out = request.state, json.reader(), new_out()
  lines = (own.map_line or builtin.map_line) and line_cutter.new()
end

--- JSON has no table that is both a list and a map, so the arguments get a field of their own.
---@param _ worker.Context
---@param task agentrun.Task
---@return table
function adapter.command(_, task)
  local command, refusal = (own.command or builtin.command)(task, builtin.command)
  if not command and type(refusal) == "string" then
    return { refusal = refusal }
  elseif type(command) ~= "table" then
    error("an adapter's command must return a list of arguments", 0)
  end
  state.protocol = command.protocol or state.protocol
  local stdin = command.stdin
  return {
    argv = table.move(command, 1, #command, 1, json.array()),
    env = command.env,
    files = command.files,
    stdin = type(stdin) == "table" and json.encode(stdin) .. "\n" or stdin,
    interactive = command.interactive,
    protocol = command.protocol,
  }
end

---@param line integer
---@param code core.SkipCode
---@param excerpt string
local function report_skip(line, code, excerpt)
  skipped = skipped + 1
  if skipped <= MAX_SKIP_NOTICES then
    local message = ("skipped line %d of the output, which %s: %s"):format(
      line,
      SKIPPED[code],
      excerpt
    )
    local last = skipped == MAX_SKIP_NOTICES and " (further ones are not reported)" or ""
    out:notice("warning", "skipped_line", message .. last)
  end
end

---@param context worker.Context
local function map_records(context)
  local map = own.map or builtin.map --[[@as agentrun.Map]]
  local builtin_map, begin_call = builtin.map, context.begin_call
  for record, line, code, excerpt in reader.next, reader do
    begin_call()
    if record then
      map(record, out, state, builtin_map)
    else
      report_skip(line, code, excerpt)
    end
  end
end

--- Each line that `map_line` leaves is mapped at once, so that the two keep the output's order.
---@param context worker.Context
---@param bytes? string nil at the end
local function map_lines(context, bytes)
  local map_line = assert(own.map_line or builtin.map_line)
  local map, cut = own.map or builtin.map, lines:cut(bytes)
  for index = 1, #cut do
    context.begin_call()
    local is_taken = map_line(cut[index], out, state, builtin.map_line) or not map
    reader:feed(is_taken and "\n" or cut[index] .. "\n")
    local record, line, code, excerpt = reader:next()
    if map and record then
      context.begin_call()
      map(record, out, state, builtin.map)
    elseif code then
      report_skip(assert(line), code, assert(excerpt))
    end
  end
end

---@param context worker.Context
local function map_rest(context)
  if lines then
    map_lines(context)
  end
  reader:finish()
  map_records(context)
  local finish = own.finish or builtin.finish
  if finish then
    finish(out, state, builtin.finish)
  end
end

--- What the adapter said before it raised still counts.
---@param context worker.Context
---@param step fun(context: worker.Context, argument: any)
---@param argument? any
---@return { calls: any[], failure?: string }
local function collect_calls(context, step, argument)
  local _, failure = xpcall(step, context.locate, context, argument)
  return { calls = out:take(), failure = failure }
end

---@param context worker.Context
---@param _ nil
---@param bytes string
---@return table
function adapter.feed(context, _, bytes)
  if lines then
    return collect_calls(context, map_lines, bytes)
  end
  reader:feed(bytes)
  return collect_calls(context, map_records)
end

---@param context worker.Context
---@return table
function adapter.finish(context)
  return collect_calls(context, map_rest)
end

---@param context worker.Context
---@param exit agentrun.Exit
---@return table
function adapter.exited(context, exit)
  return collect_calls(context, function()
    (own.exited or builtin.exited)(exit, out, state, builtin.exited)
  end)
end

---@param context worker.Context
---@param command agentrun.InputCommand
---@return table
function adapter.input(context, command)
  return collect_calls(context, function()
    assert(own.input or builtin.input)(command, out, state, builtin.input)
  end)
end

return adapter
