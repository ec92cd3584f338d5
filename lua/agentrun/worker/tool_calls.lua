-- A judged run's tool calls, which the supervisor holds in pages until somebody looks.

local json = require("agentrun.core.json")

local tool_calls = {}

--- For each run whose `tools` has not been looked at yet, what gives a page of them.
---@type table<table, fun(number: integer): agentrun.Tool[]?>
local page_readers = setmetatable({}, { __mode = "k" })

--- Iterates like `ipairs(run.tools)`, but holds only one page of a long run at a time.
---@param run agentrun.Run
---@return fun(list: any, index: integer): integer?, agentrun.Tool
---@return any
---@return integer
function tool_calls.each(run)
  local read_page = page_readers[run]
  if not read_page or rawget(run, "tools") then
    return ipairs(run.tools)
  end
  local number, passed = 1, 0
  local page = read_page(number)
  local function next_call(_, index)
    if page and index == passed + #page then
      number, passed = number + 1, index
      page = read_page(number)
    end
    return page and index + 1, page and page[index + 1 - passed]
  end
  return next_call, nil, 0
end

--- Gives the run its `tools`, a plain list: at once if it is short, else when it is first read.
---@param context worker.Context
---@param run agentrun.Run with its methods
---@param page_count integer
function tool_calls.attach(context, run, page_count)
  page_readers[run] = function(number)
    if number <= page_count then
      local _, text = context.ask("tool_page", number)
      return (assert(json.decode(text, true)))
    end
  end
  local function fetch_all()
    local tools = page_count > 0 and json.array() or {}
    for index, tool in tool_calls.each(run) do
      tools[index] = tool
    end
    run.tools, page_readers[run] = tools, nil
    return tools
  end
  local metatable = getmetatable(run)
  local methods = metatable.__index
  function metatable.__index(_, key)
    return key == "tools" and page_readers[run] and fetch_all() or methods[key]
  end
  if page_count <= 1 then
    fetch_all()
  end
end

return tool_calls
