-- What may come next on a command line, by the command and option tables. It reads nothing from
-- the project, so pressing Tab in a stranger's checkout runs none of its scripts.

local flags_of = require("agentrun.cli.flags")
local listing = require("agentrun.cli.listing")
local options = require("agentrun.config.options")
local tables = require("agentrun.base.tables")
local values = require("agentrun.cli.completion.values")

---@class completion.Candidate
---@field word string one that ends in = is not finished
---@field help? string

---@class completion.Offer
---@field kind "words"|"files"|"folders"|"command" what the shell should add to the candidates
---@field prefix string the start of the word that is settled, such as --format=
---@field candidates completion.Candidate[] for the rest of the word

---@class completion.Line
---@field operands string[]
---@field given table<string, boolean> by flag
---@field awaited? table the option whose value comes next
---@field is_past_options? boolean

---@param words string[]
---@param flags table<string, table>
---@param long table<string, string>
---@return completion.Line
local function read(words, flags, long)
  local line = { operands = {}, given = {} }
  for _, word in ipairs(words) do
    if word == "--" then
      line.is_past_options = true
      break
    elseif line.awaited then
      line.awaited = nil
    elseif word:find("^%-.") then
      local flag = long[word] or word
      line.given[flag:match("^[^=]*")] = true
      line.awaited = flags[flag] and flags[flag].value and flags[flag] or nil
    else
      table.insert(line.operands, word)
    end
  end
  return line
end

---@param flags table<string, table>
---@param line completion.Line
---@return completion.Offer
local function offer_flags(flags, line)
  local candidates = tables.collect(tables.sorted_keys(flags), function(flag)
    return (flags[flag].list or not line.given[flag]) and { word = flag, help = flags[flag].help }
  end)
  table.insert(candidates, { word = "--help", help = "List this command's options." })
  return values.offer(candidates)
end

---@param spec table one of parse.flags
---@param typed string
---@return completion.Offer
local function offer_value(spec, typed)
  local option = not spec.own and options.by_key[spec.key]
  return option and values.of_option(option, typed) or values.of_placeholder(spec.value)
end

--- The placeholders of a usage line that can stand for the next operand: in "[RUNTIME] FILE",
--- both for the first, and FILE for the second.
---@param command agentrun.CommandSpec
---@param form string
---@param operands string[] those before it
---@return string[]
local function placeholders(command, form, operands)
  local slots, found, count = {}, {}, #operands
  local usage = form
    :gsub("^%[?" .. command.name:gsub("%p", "%%%0") .. "%]?", "")
    :gsub("%b[]", function(part)
      return (part == "[options]" or part:find("^%[%-")) and "" or nil
    end)
    :gsub(" %-%-.*", "")
  for slot in usage:gmatch("%S+") do
    table.insert(slots, slot)
    if slot:find("^%l+$") and (operands[#slots] or slot) ~= slot then
      return {}
    end
  end
  local repeats = (slots[#slots] or ""):find("...", 1, true)
  for index = repeats and math.min(count + 1, #slots) or count + 1, #slots do
    table.insert(found, slots[index]:match("[%w|-]+"))
    if not slots[index]:find("^%[") then
      break
    end
  end
  return found
end

---@param command agentrun.CommandSpec
---@param operands string[]
---@return completion.Offer?
local function offer_operand(command, operands)
  local offer
  for _, form in ipairs(listing.forms(command)) do
    for _, placeholder in ipairs(placeholders(command, form, operands)) do
      local more = values.of_operand(placeholder, command)
      offer = offer or values.offer({})
      offer.candidates = tables.concat(offer.candidates, more.candidates)
      offer.kind = more.kind ~= "words" and more.kind or offer.kind
    end
  end
  return offer
end

---@param command agentrun.CommandSpec
---@param words string[] those between its name and the one being typed
---@param typed string
---@return completion.Offer
local function offer_within(command, words, typed)
  local flags, long = flags_of(command)
  local line = read(words, flags, long)
  local flag, value = typed:match("^(%-%-[^=]+)=(.*)")
  if line.is_past_options then
    return values.offer({}, command.usage:find("-- COMMAND", 1, true) and "command" or "files")
  elseif line.awaited then
    return offer_value(line.awaited, typed)
  elseif flags[flag] and flags[flag].value then
    local offer = offer_value(flags[flag], value)
    offer.prefix = flag .. "=" .. offer.prefix
    return offer
  end
  return not typed:find("^%-") and offer_operand(command, line.operands) or offer_flags(flags, line)
end

---@param parent? agentrun.CommandSpec
---@param typed string
---@return completion.Offer
local function offer_commands(parent, typed)
  if typed:find("^%-") then
    local version = not parent and { word = "--version", help = "Print the version." } or nil
    return values.offer({ { word = "--help", help = "List the commands." }, version })
  end
  local named = tables.collect(listing.under(parent), function(command)
    return { word = command.word or command.name, help = command.summary }
  end)
  local runtimes = tables.collect(parent and {} or require("agentrun.adapters"), function(name)
    return { word = name, help = ("Give one task to %s."):format(name) }
  end)
  return values.offer(tables.concat(runtimes, named))
end

---@param parent? agentrun.CommandSpec
---@param words string[] those between its name and the one being typed
---@param typed string
---@return completion.Offer
local function offer_under(parent, words, typed)
  if not words[1] then
    return offer_commands(parent, typed)
  end
  local commands = listing.under(parent)
  local named = tables.find(commands, function(command)
    return (command.word or command.name) == words[1]
      or tables.index_of(command.aliases or {}, words[1])
  end)
  if not named then
    return parent and values.offer({}) or offer_within(commands[1], words, typed)
  end
  return (named.verbs and offer_under or offer_within)(named, { table.unpack(words, 2) }, typed)
end

---@param words string[] those after "agentrun". The last is being typed, and may be empty.
---@return completion.Offer
return function(words)
  local typed = words[#words]
  local offer = offer_under(nil, { table.unpack(words, 1, #words - 1) }, typed)
  local rest = typed:sub(#offer.prefix + 1)
  offer.candidates = tables.collect(offer.candidates, function(candidate)
    return candidate.word:sub(1, #rest) == rest and candidate
  end)
  return offer
end
