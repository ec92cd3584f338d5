-- Adds up the model calls that the gateway has seen, and prices each.

local tables = require("agentrun.base.tables")
local usage = require("agentrun.events.usage")

local count = {}

--- Fewer than text usually has, so that a guess errs on the side of the limit.
local BYTES_PER_TOKEN = 3

local GENERATING_PATHS = { "/messages$", "/responses$", "/completions$", "generatecontent$" }

---@class count.Call
---@field is_turn boolean
---@field is_finished? boolean
---@field counts agentrun.Counts so far

---@class agentrun.GatewayCount
---@field calls integer that have been answered
---@field finished_calls integer
---@field turns integer the finished ones that were no subagent's
---@field broken_in_a_row integer calls that ended before the model had finished
---@field usage agentrun.Usage as the responses gave it
---@field guessed agentrun.Usage for the responses that gave none
---@field first_model? string
---@field latest_tokens integer of the call that was last heard of
---@field awaits_tools boolean the main agent's latest response has called one
---@field stop_reason? string of the main agent's latest response
---@field private book agentrun.PriceBook
---@field private open table<integer, count.Call> by number
---@field private side_calls count.Call[] those that the runtime has not reported
local Count = {}
Count.__index = Count

---@param book agentrun.PriceBook
---@return agentrun.GatewayCount
function count.new(book)
  return setmetatable({
    calls = 0,
    finished_calls = 0,
    turns = 0,
    broken_in_a_row = 0,
    usage = usage.new(),
    guessed = usage.new(),
    latest_tokens = 0,
    awaits_tools = false,
    book = book,
    open = {},
    side_calls = {},
  }, Count)
end

--- A route also carries requests that cost nothing, such as those that count tokens.
---@param call core.CallEvent
---@return boolean
local function is_generating(call)
  return call.counts ~= nil
    or call.text_bytes > 0
    or tables.find(GENERATING_PATHS, function(pattern)
        return call.path:lower():find(pattern)
      end)
      ~= nil
end

---@private
---@param call core.CallEvent
---@param model? string
function Count:close(call, model)
  self.broken_in_a_row = call.is_finished and 0 or self.broken_in_a_row + 1
  if call.is_whole and not call.counts and call.request_bytes > 0 then
    local guess = {
      input_tokens = call.request_bytes // BYTES_PER_TOKEN,
      output_tokens = call.text_bytes // BYTES_PER_TOKEN,
    }
    guess.cost_usd = self.book:cost(model or "unknown", guess)
    usage.add(self.guessed, guess, model)
  end
end

---@private
---@param is_turn boolean
---@return count.Call
function Count:begin(is_turn)
  local begun = { is_turn = is_turn, counts = {} }
  self.calls = self.calls + 1
  if is_turn then
    self.awaits_tools = false
  else
    table.insert(self.side_calls, begun)
  end
  return begun
end

---@param call core.CallEvent
---@param default_model? string for a response that names none
---@param has_subagent boolean whether a side call's header can be true
function Count:add(call, default_model, has_subagent)
  if not is_generating(call) then
    return
  end
  local model = call.model or default_model
  local known = self.open[call.number] or self:begin(call.is_turn or not has_subagent)
  self.open[call.number] = not call.has_ended and known or nil
  self.first_model = self.first_model or model
  if call.tool and known.is_turn then
    self.awaits_tools = true
  end
  if call.is_finished and not known.is_finished then
    known.is_finished, self.finished_calls = true, self.finished_calls + 1
    self.turns = self.turns + (known.is_turn and 1 or 0)
  end
  -- Gemini CLI streams its turns, and not the calls that it makes for itself.
  if call.is_finished and known.is_turn and not call.path:find(":generateContent", 1, true) then
    self.stop_reason = call.stop_reason
  end
  if call.has_ended then
    self:close(call, model)
  end
  if call.counts then
    local cost_usd = self.book:cost_of_call(model or "unknown", call)
    local counts = tables.merge(call.counts, { cost_usd = cost_usd })
    usage.add(self.usage, usage.difference(counts, known.counts), model)
    known.counts, self.latest_tokens = counts, usage.tokens(counts)
  end
end

--- Claude Code gives a subagent's call the output that it had when its stream began. The input
--- tells which of the gateway's calls it is.
---@param reported agentrun.Counts
function Count:complete_side_call(reported)
  for index, call in ipairs(self.side_calls) do
    local counts = call.counts
    if
      call.is_finished
      and counts.input_tokens == reported.input_tokens
      and counts.cache_read_tokens == reported.cache_read_tokens
      and counts.cache_write_tokens == reported.cache_write_tokens
    then
      reported.output_tokens = counts.output_tokens
      table.remove(self.side_calls, index)
      return
    end
  end
end

return count
