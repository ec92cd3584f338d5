-- What the ecosystems' readers share. Each of these raises on what it cannot read.

local json = require("agentrun.json")
local lpeg = require("lpeg")

local C, Ct, P, R, S = lpeg.C, lpeg.Ct, lpeg.P, lpeg.R, lpeg.S

local read = { toml = require("agentrun.text.toml_reader") }

--- Notes one thing that a file declares: a package's name, or where packages come from.
---@alias dependencies.Add fun(name?: string)
---@alias dependencies.Reader fun(text: string, add: dependencies.Add)

--- Readers by a Lua pattern for the end of a file's path.
---@alias dependencies.Readers table<string, dependencies.Reader>

---@param text string
---@return table
function read.json(text)
  local value, problem = json.decode(text, true)
  if type(value) ~= "table" or json.is_array(value) then
    error(problem or "it is not a JSON object", 0)
  end
  return value
end

--- The table that the keys lead to, or an empty one.
---@param node any
---@param ... string
---@return table
function read.at(node, ...)
  for _, key in ipairs({ ... }) do
    node = node[key] or {}
    if type(node) ~= "table" then
      error(("%s is neither a list nor a table"):format(key), 0)
    end
  end
  return node
end

--- A package with the place that it comes from, if that is not the registry. A tag or a commit is
--- a version, and so is left out.
---@param name string
---@param source? string
---@return string
function read.from(name, source)
  if not source then
    return name
  end
  return ("%s from %s"):format(name, (source:gsub("[#?].*", "")))
end

---@param url string
---@return string
function read.registry(url)
  return "the registry " .. url:gsub("/+$", "")
end

--- Whether a name is one that `read.from` gave a source, or `read.registry` made.
---@param name string
---@return boolean
function read.names_source(name)
  return (name:find(" from ", 1, true) or name:find("^the registry ")) ~= nil
end

---@param line string
function read.refuse(line)
  error(("`%s` is not understood"):format(line:match("^%s*(.*)"):sub(1, 80)), 0)
end

--- Makes a function that splits a program into words, signs and line ends. A string is given with
--- a `"` before it, however it was quoted.
---@param comment any an LPeg pattern
---@return fun(text: string): string[]
function read.tokenizer(comment)
  local function quoted(quote, stop)
    return quote * C(("\\" * P(1) + (1 - (P(quote) + stop))) ^ 0) * quote / '"%1'
  end
  local long = quoted('"""', false) + quoted("'''", false)
  local word = C((R("az", "AZ", "09", "\128\255") + "_") ^ 1)
  local blank = S(" \t") + "\\\n" + comment
  local all = Ct((blank + long + quoted('"', "\n") + quoted("'", "\n") + word + C(1)) ^ 0)
  return function(text)
    return all:match(text)
  end
end

read.HASH_COMMENT = "#" * (1 - P("\n")) ^ 0

--- The text of a token that is a string.
---@param token? string
---@return string?
function read.string(token)
  return token and token:match('^"(.*)')
end

--- What a program computes cannot be known without running it. So the code itself stands for a
--- dependency, and new code of that kind fails.
---@param tokens string[]
---@param first integer
---@param last integer
---@return string
function read.computed(tokens, first, last)
  local code = {}
  for index = first, last do
    code[#code + 1] = tokens[index]:gsub('^"(.*)', '"%1"'):match("^[^\n,()].*")
  end
  return ("whatever `%s` gives"):format(table.concat(code, " "):gsub(" %. ", "."))
end

--- Where an expression ends: before one of `stops`, or a bracket that it has not opened.
---@param tokens string[]
---@param first integer
---@param stops table<string, true>
---@return integer last
function read.expression_end(tokens, first, stops)
  local depth = 0
  for index = first, #tokens do
    local token = tokens[index]
    local is_continued = token == "\n" and tokens[index - 1] == ","
    if token:find("^[(%[{]") then
      depth = depth + 1
    elseif token:find("^[)%]}]") then
      depth = depth - 1
    end
    if depth < 0 or depth == 0 and stops[token] and not is_continued then
      return index - 1
    end
  end
  if depth > 0 then
    error("a bracket is not closed", 0)
  end
  return #tokens
end

return read
