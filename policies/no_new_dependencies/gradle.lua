-- Gradle's scripts in Groovy and Kotlin, its version catalogs, and its lock files.

local lpeg = require("lpeg")
local read = require("agentrun.policies.no_new_dependencies.read")

local P = lpeg.P

local tokenize = read.tokenizer("//" * (1 - P("\n")) ^ 0 + "/*" * (1 - P("*/")) ^ 0 * "*/")

local STATEMENT_ENDS = { ["\n"] = true, [";"] = true }
local ARGUMENT_ENDS = { ["\n"] = true, [";"] = true, [","] = true }
local BLOCKS = { dependencies = true, plugins = true, repositories = true }

--- Statements that only narrow what is declared, or hold a value for later.
local HARMLESS = " exclude version because transitive isTransitive project projects testFixtures "
  .. "strictly prefer require reject content val def "

--- GROUP:NAME, from "GROUP:NAME:VERSION" or from the arguments `group` and `name`.
---@param tokens string[]
---@param first integer
---@param last integer
---@return string[]
local function coordinates(tokens, first, last)
  local found, named = {}, {}
  for index = first, last do
    local text = read.string(tokens[index])
    found[#found + 1] = text and text:match("^[%w_.-]+:[%w_.-]+%f[:@%z]")
    if text and (tokens[index - 1] == ":" or tokens[index - 1] == "=") then
      named[tokens[index - 2]] = text
    end
  end
  if named.group and named.name then
    table.insert(found, named.group .. ":" .. named.name)
  end
  return found
end

---@param word string
---@return boolean
local function is_harmless(word)
  return HARMLESS:find(" " .. word .. " ", 1, true) ~= nil
end

--- A statement without a block. Its first word, the configuration, makes no difference.
---@param block string
---@param tokens string[]
---@param first integer
---@param last integer
---@param add dependencies.Add
local function declare(block, tokens, first, last, add)
  local start = first + (tokens[first + 1] == "(" and 2 or 1)
  local found = coordinates(tokens, first, last)
  if found[1] then
    for _, name in ipairs(found) do
      add(name)
    end
  elseif block == "plugins" and read.string(tokens[start]) then
    add("the plugin " .. read.string(tokens[start]))
  elseif block ~= "dependencies" then
    add(read.computed(tokens, first, last))
  elseif start <= last and not (is_harmless(tokens[first]) or is_harmless(tokens[start])) then
    add(read.computed(tokens, start, last))
  end
end

--- Reads the statements from `first` to the end of their block, and returns where that is.
---@param block? string
---@param tokens string[]
---@param first integer
---@param add dependencies.Add
---@return integer
local function read_block(block, tokens, first, add)
  local at = first
  while tokens[at] and tokens[at] ~= "}" do
    local last = math.max(read.expression_end(tokens, at, STATEMENT_ENDS), at)
    local brace = at
    while brace <= last and tokens[brace] ~= "{" do
      brace = brace + 1
    end
    if brace <= last then
      local name = tokens[brace - 1]
      if block == "dependencies" and tokens[at] ~= "if" and at < brace - 1 then
        declare(block, tokens, at, brace - 1, add)
      end
      last = read_block(BLOCKS[name] and name or block, tokens, brace + 1, add)
    elseif block and tokens[at]:find('^[%a_"`]') then
      declare(block, tokens, at, last, add)
    elseif tokens[at] == "apply" or tokens[at] == "dependencies" then
      add(read.computed(tokens, at, read.expression_end(tokens, at, ARGUMENT_ENDS)))
    end
    at = last + 1
  end
  return at
end

---@type dependencies.Reader
local function script(text, add)
  local tokens = tokenize(text)
  if tokens[read_block(nil, tokens, 1, add)] then
    error("a brace is closed that was not opened", 0)
  end
end

---@type dependencies.Reader
local function catalog(text, add)
  local root = read.toml(text)
  for _, library in pairs(read.at(root, "libraries")) do
    if type(library) == "string" then
      add(library:match("^[^:]*:?[^:]*"))
    else
      add(library.module or library.group .. ":" .. library.name)
    end
  end
  for _, plugin in pairs(read.at(root, "plugins")) do
    add("the plugin " .. (type(plugin) == "string" and plugin:match("^[^:]*") or plugin.id))
  end
end

---@type dependencies.Readers
return { ["[^/]%.gradle"] = script, ["%.gradle%.kts"] = script, ["%.versions%.toml"] = catalog }
