-- What an option's value or an operand may be.

local adapters = require("agentrun.adapters")
local catalog = require("agentrun.verdict.policy.catalog")
local env_file = require("agentrun.base.text.env_file")
local formats = require("agentrun.config.format_names")
local groups = require("agentrun.sandbox.network.groups")
local history = require("agentrun.run.history")
local host = require("agentrun.base.host")
local tables = require("agentrun.base.tables")

local values = {}

local MAX_RUNS = 20
local KINDS = { FILE = "files", PATH = "files", DIR = "folders" }
local TAKES_PAST_RUN =
  { show = true, continue = true, diff = true, apply = true, undo = true, redo = true }

---@param candidates completion.Candidate[]
---@param kind? "files"|"folders"|"command"
---@return completion.Offer
function values.offer(candidates, kind)
  return { kind = kind or "words", prefix = "", candidates = candidates }
end

---@param words string[]
---@param suffix? string
---@return completion.Offer
local function offer_words(words, suffix)
  return values.offer(tables.collect(words, function(word)
    return { word = word .. (suffix or "") }
  end))
end

---@return completion.Candidate[]
local function past_runs()
  return tables.collect(table.move(history.ids(), 1, MAX_RUNS, 1, {}), function(id)
    local past = history.inspect(id)
    return past and { word = id, help = ("%s: %s"):format(past.status, past.prompt or "") }
  end)
end

--- By what help calls the value. Capitals stand for something; "ID|last" also names a word.
---@param placeholder string
---@return completion.Offer
function values.of_placeholder(placeholder)
  local words = {}
  for word in placeholder:gmatch("[^|]+") do
    words[#words + 1] = word:match("^%l[%l%d-]*$")
  end
  return KINDS[placeholder] and values.offer({}, KINDS[placeholder]) or offer_words(words)
end

---@param placeholder string
---@param command agentrun.CommandSpec
---@return completion.Offer
function values.of_operand(placeholder, command)
  if placeholder == "RUNTIME" then
    return offer_words(adapters)
  elseif placeholder == "ID" and TAKES_PAST_RUN[command.name] then
    return values.offer(past_runs())
  end
  return values.of_placeholder(placeholder)
end

--- By an option's key, or else by its type.
---@type table<string, fun(typed: string): completion.Offer>
local special = {}

function special.format()
  return offer_words(formats)
end

function special.report(typed)
  local format = typed:match("^[%w_-]+=")
  return format and { kind = "files", prefix = format, candidates = {} }
    or offer_words(formats, "=")
end

function special.policy()
  return offer_words(catalog.names)
end

function special.host()
  return offer_words(groups.names)
end

function special.variable()
  local is_name = env_file.valid_name
  return offer_words(tables.collect(tables.sorted_keys(host.env), function(name)
    return is_name(name) and name
  end))
end

---@param option agentrun.Option
---@param typed string
---@return completion.Offer
function values.of_option(option, typed)
  local offer = special[option.key] or special[option.type]
  return offer and offer(typed)
    or option.choices and offer_words(option.choices)
    or values.of_placeholder(option.value)
end

return values
