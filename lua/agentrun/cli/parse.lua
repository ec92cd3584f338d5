-- Reads a command's arguments with argparse, by the option table.

local argparse = require("argparse")
local flags_of = require("agentrun.cli.flags")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local options = require("agentrun.config.options")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local parse = {}

---@param command agentrun.CommandSpec
---@param flags table<string, table>
---@return any
local function new_parser(command, flags)
  local parser = argparse("agentrun", command.summary):add_help(false)
  local function declare(flag)
    local spec = flags[flag]
    local element = spec.value and parser:option(flag):argname(spec.value) or parser:flag(flag)
    return element:target(flag):description(spec.help):count(spec.list and "*" or "0-1")
  end
  for _, argument in ipairs(command.arguments or {}) do
    parser:argument(argument.name, argument.help):args(argument.count)
  end
  for _, group in ipairs(options.groups) do
    local elements = tables.collect(group, function(option)
      return flags[option.flag] and not flags[option.flag].own and declare(option.flag)
    end)
    if elements[1] then
      parser:group(group.title, table.unpack(elements))
    end
  end
  for _, own in ipairs(command.own or {}) do
    if flags[own.flag] then
      declare(own.flag)
    end
  end
  return parser
end

---@param command agentrun.CommandSpec
---@param columns integer
---@return string
function parse.help(command, columns)
  local parser = new_parser(command, flags_of(command))
  parser:usage("Usage: agentrun " .. command.usage):help_max_width(columns)
  return parser:help_description_margin(30):get_help() .. "\n"
end

--- Joins each option to its value, which may begin with a dash but may not be another option.
---@param words string[]
---@param flags table<string, table>
---@param long table<string, string>
---@return string[] joined, string[] rest, string? mistake
local function join_values(words, flags, long)
  local joined, index, mistake = {}, 1, nil
  while words[index] and words[index] ~= "--" do
    local word, following = words[index]:gsub("^[^=]+", long, 1), words[index + 1]
    if not (flags[word] or {}).value then
      table.insert(joined, word)
    elseif following and following ~= "--" and not flags[following:match("^[^=]*")] then
      table.insert(joined, word .. "=" .. following)
      index = index + 1
    else
      local problem = "%s needs a value; write %s=VALUE if it looks like an option"
      mistake = mistake or problem:format(word, word)
    end
    index = index + 1
  end
  return joined, table.move(words, index + 1, #words, 1, {}), mistake
end

--- Declaring every option takes longer than parsing. Only a word that names none needs them all,
--- for the parser to suggest one.
---@param words string[]
---@param flags table<string, table>
---@return table<string, table>
local function flags_needed(words, flags)
  local needed = {}
  for _, word in ipairs(words) do
    local flag = word:match("^%-[^=]*")
    if flag and not flags[flag] then
      return flags
    elseif flag then
      needed[flag] = flags[flag]
    end
  end
  return needed
end

--- A command line that is wrong still names the outputs that are to hear of it.
---@param parser any
---@param words string[]
---@return table
local function parse_what_is_right(parser, words)
  local right = {}
  for _, word in ipairs(words) do
    table.insert(right, word)
    if not parser:pparse(word:find("^%-.") and { word } or right) then
      table.remove(right)
    end
  end
  return parser:parse(right)
end

--- The value of one of a command's own flags, in its final form.
---@param spec table
---@param typed any
---@return any, string?
local function own_value(spec, typed)
  typed = typed or spec.default
  if not (spec.type and typed) then
    return typed
  elseif typed == "0" and spec.may_be_zero then
    return 0
  end
  return values.parse[spec.type](typed, layer.new({ folder = host.cwd }), spec)
end

---@param command agentrun.CommandSpec
---@param words string[]
---@return agentrun.Request
function parse.request(command, words)
  command =
    tables.merge(command, { own = tables.concat(command.own or {}, command.internal or {}) })
  local flags, long = flags_of(command)
  local joined, rest, mistake = join_values(words, flags, long)
  local parser = new_parser(command, flags_needed(joined, flags))
  local is_right, parsed = parser:pparse(joined)
  if not is_right then
    local problem, suggestion = parsed:match("^([^\n]*)\n?(.*)$")
    local help = ("see agentrun %s --help"):format(command.name)
    mistake = mistake
      or ("%s; %s"):format(problem, suggestion ~= "" and suggestion:gsub("^D", "d") or help)
    parsed = parse_what_is_right(parser, joined)
  elseif rest[1] and not command.takes_rest then
    mistake = mistake or ("agentrun %s takes nothing after --"):format(command.name)
  end

  local request = { groups = command.groups, given = {}, args = rest }
  request.wants_help = tables.index_of(joined, "--help") or tables.index_of(joined, "-h")
  request.operands = tables.collect(joined, function(word)
    return not word:find("^%-") and word
  end)
  for _, argument in ipairs(command.arguments or {}) do
    request[argument.name] = parsed[argument.name]
  end
  for _, flag in ipairs(tables.sorted_keys(flags)) do
    local spec, typed, message = flags[flag], parsed[flag], nil
    if spec.list and not (typed and typed[1]) then
      typed = nil
    elseif spec.joins then
      typed = table.concat(typed, ",")
    end
    if spec.own then
      request[spec.key], message = own_value(spec, typed)
    else
      request.given[spec.key] = typed
    end
    mistake = mistake or message and ("%s: %s"):format(flag, message)
  end
  request.mistake = mistake
  return request
end

return parse
