-- Worker methods that call a test runner's functions. What a check wrote is parsed only here.

local runners = {}

--- What the next `read` is given, but for the output, which serves all runners.
local held = { files = {}, reports = {} }
local output = ""

---@param context worker.Context
---@param request { handle: integer, arguments: any[] }
---@return { first: any, second: any }
function runners.call(context, request)
  local first, second = context.functions[request.handle](table.unpack(request.arguments))
  return { first = first, second = second }
end

---@param bytes string
function runners.hold_output(_, _, bytes)
  output = bytes
end

---@param file { list: "files"|"reports", path: string }
---@param bytes string
function runners.hold_file(_, file, bytes)
  table.insert(held[file.list], { path = file.path, text = bytes })
end

---@param context worker.Context
---@param request { handle?: integer, module?: string, seen: table }
---@return { tests?: table[], is_cut_short: boolean, settings?: string[] }
function runners.read(context, request)
  local seen = request.seen
  seen.output, seen.files, seen.reports = output, held.files, held.reports
  held = { files = {}, reports = {} }
  local read = request.module and require(request.module).read or context.functions[request.handle]
  local tests, is_cut_short, settings = read(seen)
  return { tests = tests or nil, is_cut_short = is_cut_short == true, settings = settings }
end

return runners
